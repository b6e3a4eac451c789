package tracker

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	fwk "k8s.io/kube-scheduler/framework"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/gpulane/gpulane/pkg/internal/gpu"
)

// Claims is what a pod asks for through Dynamic Resource Allocation.
type Claims struct {
	// GPU is a request for GPUs, which the ledger cannot count.
	GPU *ClaimRef
	// Classless is a request whose DeviceClass doesn't exist.
	Classless *ClaimRef
}

// ClaimRef names a request and its DeviceClass.
type ClaimRef struct {
	// Name is that of the claim, or of an extended resource that the class serves.
	Name, Class string
}

func readClaims(catalogue *gpu.Catalogue, dra fwk.SharedDRAManager, pod *v1.Pod) (claims Claims) {
	if dra == nil {
		return claims
	}
	for i := range pod.Spec.ResourceClaims {
		// Upstream's plugin holds a pod whose claim doesn't exist yet.
		name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i])
		if err != nil || name == nil {
			continue
		}
		claim, err := dra.ResourceClaims().Get(pod.Namespace, *name)
		if err != nil {
			continue
		}
		for _, request := range claim.Spec.Devices.Requests {
			if request.Exactly != nil {
				claims.note(catalogue, dra, ClaimRef{*name, request.Exactly.DeviceClassName}, request.Exactly.Selectors)
			}
			for _, option := range request.FirstAvailable {
				claims.note(catalogue, dra, ClaimRef{*name, option.DeviceClassName}, option.Selectors)
			}
		}
	}
	for _, containers := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			for name := range containers[i].Resources.Requests {
				if _, counted := catalogue.VendorOf(name); counted || !mayBeServedByClass(name) || dra.DeviceClassResolver() == nil {
					continue
				}
				if class := dra.DeviceClassResolver().GetDeviceClass(name); class != nil {
					claims.note(catalogue, dra, ClaimRef{string(name), class.Name}, nil)
				}
			}
		}
	}
	return claims
}

func mayBeServedByClass(name v1.ResourceName) bool {
	return strings.HasPrefix(string(name), resourceapi.ResourceDeviceClassPrefix) || v1helper.IsExtendedResourceName(name)
}

func (c *Claims) note(catalogue *gpu.Catalogue, dra fwk.SharedDRAManager, ref ClaimRef, selectors []resourceapi.DeviceSelector) {
	if class, err := dra.DeviceClasses().Get(ref.Class); err != nil {
		c.Classless = &ref
	} else {
		selectors = slices.Concat(selectors, class.Spec.Selectors)
	}
	if catalogue.IsGPUDriver(ref.Class) || slices.ContainsFunc(selectors, func(s resourceapi.DeviceSelector) bool { return namesGPUDriver(catalogue, s) }) {
		c.GPU = &ref
	}
}

// namesGPUDriver sees through a class that an administrator named freely.
func namesGPUDriver(catalogue *gpu.Catalogue, selector resourceapi.DeviceSelector) bool {
	return selector.CEL != nil && slices.ContainsFunc(
		strings.FieldsFunc(selector.CEL.Expression, func(r rune) bool { return r == '"' || r == '\'' }), catalogue.IsGPUDriver)
}
