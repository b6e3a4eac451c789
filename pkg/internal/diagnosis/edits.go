package diagnosis

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpulane/gpulane/pkg/internal/placement"
)

// The functions here change a pod as a fix says. They are given the pod as its
// author wrote it, so they must not count on anything that admission adds.

func setLabel(pod *v1.Pod, key, value string) { metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value) }

// annotate removes the annotation if the value is empty.
func annotate(key, value string) func(*v1.Pod) {
	return func(pod *v1.Pod) {
		if delete(pod.Annotations, key); value != "" {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
		}
	}
}

func tolerate(pod *v1.Pod, taints []v1.Taint) {
	for _, taint := range taints {
		toleration := v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
		if taint.Value == "" {
			toleration.Operator = v1.TolerationOpExists
		}
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
	}
}

func eachResources(pod *v1.Pod, visit func(*v1.ResourceRequirements)) {
	for _, containers := range [][]v1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			visit(&containers[i].Resources)
		}
	}
}

func renameResource(pod *v1.Pod, from, to v1.ResourceName) {
	eachResources(pod, func(resources *v1.ResourceRequirements) {
		for _, amounts := range []v1.ResourceList{resources.Requests, resources.Limits} {
			if amount, set := amounts[from]; set {
				delete(amounts, from)
				amounts[to] = amount
			}
		}
	})
}

// lowerRequest takes the shortfall, in thousandths, from the container that asks for most.
func lowerRequest(pod *v1.Pod, name v1.ResourceName, shortfall int64) {
	asked := func(resources *v1.ResourceRequirements) int64 {
		amount, requested := resources.Requests[name]
		if !requested {
			amount = resources.Limits[name]
		}
		return amount.MilliValue()
	}
	largest := pod.Spec.Resources
	if largest == nil || asked(largest) == 0 {
		largest = &v1.ResourceRequirements{}
		eachResources(pod, func(resources *v1.ResourceRequirements) {
			if asked(resources) > asked(largest) {
				largest = resources
			}
		})
	}
	left := asked(largest) - shortfall
	if left <= 0 {
		return
	}
	if largest.Requests == nil {
		largest.Requests = v1.ResourceList{}
	}
	largest.Requests[name] = *quantityOf(name, left)
}

func quantityOf(name v1.ResourceName, thousandths int64) *resource.Quantity {
	if name == v1.ResourceCPU {
		return cpus(thousandths)
	}
	return bytes(thousandths / 1000)
}

// edit makes the pod select what the node has, or drops what the node lacks.
func (m *selectorMiss) edit(pod *v1.Pod) {
	for i := range m.unmet {
		u := &m.unmet[i]
		if u.term != inNodeSelector {
			u.editAffinity(pod)
			continue
		}
		if _, own := pod.Spec.NodeSelector[u.Key]; own {
			if delete(pod.Spec.NodeSelector, u.Key); u.replaceable() {
				pod.Spec.NodeSelector[u.key] = u.value
			}
		}
	}
}

func (u *unmet) editAffinity(pod *v1.Pod) {
	required := placement.RequiredAffinity(pod)
	if required == nil || u.term >= len(required.NodeSelectorTerms) {
		return
	}
	term := &required.NodeSelectorTerms[u.term]
	expressions := &term.MatchExpressions
	if u.onName {
		expressions = &term.MatchFields
	}
	at := slices.IndexFunc(*expressions, func(e v1.NodeSelectorRequirement) bool { return e.Key == u.Key && e.Operator == u.Operator })
	switch {
	case at < 0:
	case !u.replaceable():
		*expressions = slices.Delete(*expressions, at, at+1)
		if len(term.MatchExpressions)+len(term.MatchFields) == 0 {
			pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
		}
	default:
		expression := &(*expressions)[at]
		expression.Key = u.key
		if u.Operator == v1.NodeSelectorOpIn && !slices.Contains(expression.Values, u.value) {
			expression.Values = append(expression.Values, u.value)
		}
	}
}
