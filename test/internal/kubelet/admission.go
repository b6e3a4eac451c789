package kubelet

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
)

// refusal is why a pod is failed instead of started.
type refusal struct {
	reason  string
	message string
}

// checkAnnotations refuses a malformed duration, which would otherwise be a pod that silently never ends.
func checkAnnotations(pod *v1.Pod) *refusal {
	for _, key := range []string{annotationRunFor, annotationStopAfter, annotationHangFor} {
		value, present := pod.Annotations[key]
		if _, valid := annotatedDuration(pod, key); present && !valid {
			return &refusal{
				reason:  "InvalidSandboxAnnotation",
				message: fmt.Sprintf("%s is %q; want a duration such as 30s", key, value),
			}
		}
	}
	return nil
}

// usage is the sum of the requests of a node's pods.
type usage v1.ResourceList

func (u usage) add(pod *v1.Pod) {
	for name, request := range requestsOf(pod) {
		total := u[name]
		total.Add(request)
		u[name] = total
	}
}

// checkRoom refuses a pod that would overfill the node.
func (u usage) checkRoom(pod *v1.Pod, node *v1.Node) *refusal {
	requests := requestsOf(pod)
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		request, used := requests[name], u[name]
		allocatable, listed := node.Status.Allocatable[name]
		// A real kubelet also passes over extended resources that it doesn't list: DRA may provide them.
		if request.IsZero() || (!listed && v1helper.IsExtendedResourceName(name)) {
			continue
		}
		total := used.DeepCopy()
		total.Add(request)
		if total.Cmp(allocatable) > 0 {
			return &refusal{
				reason:  "OutOf" + string(name),
				message: fmt.Sprintf("the pod requests %s %s, and %s of the node's %s are in use", &request, name, &used, &allocatable),
			}
		}
	}
	return nil
}

func requestsOf(pod *v1.Pod) v1.ResourceList {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	requests[v1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}
