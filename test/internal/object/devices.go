package object

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The vendors' DRA drivers. Each installs a DeviceClass of its own name.
const (
	NVIDIADriver = "gpu.nvidia.com"
	AMDDriver    = "gpu.amd.com"
	IntelDriver  = "gpu.intel.com"
)

// Device is a GPU as its vendor's DRA driver describes it.
type Device struct {
	driver, memory string
	attributes     map[resourceapi.QualifiedName]string
}

// Devices for Slice.
var (
	A100Device   = Device{NVIDIADriver, "80Gi", map[resourceapi.QualifiedName]string{"type": "gpu", "productName": "NVIDIA A100-SXM4-80GB"}}
	MI300XDevice = Device{AMDDriver, "196592Mi", map[resourceapi.QualifiedName]string{"type": "amdgpu", "productName": "AMD_Instinct_MI300X_OAM"}}
	B60Device    = Device{IntelDriver, "24480Mi", map[resourceapi.QualifiedName]string{"type": "gpu", "model": "B60", "driver": "xe"}}
)

func deviceType(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: resourceapi.SchemeGroupVersion.String(), Kind: kind}
}

// Slice publishes a node's devices, named gpu-0, gpu-1 and so on.
func Slice(node string, like Device, count int) Builder {
	slice := &resourceapi.ResourceSlice{
		TypeMeta: deviceType("ResourceSlice"), ObjectMeta: metav1.ObjectMeta{Name: node},
		Spec: resourceapi.ResourceSliceSpec{Driver: like.driver, NodeName: &node, Pool: resourceapi.ResourcePool{Name: node, ResourceSliceCount: 1}},
	}
	attributes := map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{}
	for name, value := range like.attributes {
		attributes[name] = resourceapi.DeviceAttribute{StringValue: &value}
	}
	for i := range count {
		slice.Spec.Devices = append(slice.Spec.Devices, resourceapi.Device{
			Name: fmt.Sprint("gpu-", i), Attributes: attributes,
			Capacity: map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{"memory": {Value: resource.MustParse(like.memory)}},
		})
	}
	return finished{slice}
}

// DeviceClass is a driver's class. It stands for the extended resource, unless that is empty.
func DeviceClass(driver string, serves v1.ResourceName) Builder {
	class := &resourceapi.DeviceClass{TypeMeta: deviceType("DeviceClass"), ObjectMeta: metav1.ObjectMeta{Name: driver}}
	class.Spec.Selectors = []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", driver)}}}
	if serves != "" {
		class.Spec.ExtendedResourceName = new(string(serves))
	}
	return finished{class}
}

func claimOf(class string, count int64) resourceapi.ResourceClaimSpec {
	request := resourceapi.DeviceRequest{Name: "gpu", Exactly: &resourceapi.ExactDeviceRequest{DeviceClassName: class, Count: count}}
	return resourceapi.ResourceClaimSpec{Devices: resourceapi.DeviceClaim{Requests: []resourceapi.DeviceRequest{request}}}
}

// Claim is a claim in the default namespace.
func Claim(name, class string, count int64) Builder {
	return finished{&resourceapi.ResourceClaim{TypeMeta: deviceType("ResourceClaim"), ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: claimOf(class, count)}}
}

// ClaimTemplate is a template of such claims.
func ClaimTemplate(name, class string, count int64) Builder {
	return finished{&resourceapi.ResourceClaimTemplate{
		TypeMeta: deviceType("ResourceClaimTemplate"), ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: resourceapi.ResourceClaimTemplateSpec{Spec: claimOf(class, count)},
	}}
}

// Uses has the pod use a claim.
func (b *PodBuilder) Uses(claim string) *PodBuilder {
	b.pod.Spec.ResourceClaims = append(b.pod.Spec.ResourceClaims, v1.PodResourceClaim{Name: "gpu", ResourceClaimName: &claim})
	return b
}

// ClaimsFrom gives the pod a claim of its own.
func (b *PodBuilder) ClaimsFrom(template string) *PodBuilder {
	b.pod.Spec.ResourceClaims = append(b.pod.Spec.ResourceClaims, v1.PodResourceClaim{Name: "gpu", ResourceClaimTemplateName: &template})
	return b
}
