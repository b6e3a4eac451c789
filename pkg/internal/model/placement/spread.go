package placement

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"
)

// SpreadConstraints returns a pod's hard constraints, or its soft ones.
func SpreadConstraints(pod *v1.Pod, action v1.UnsatisfiableConstraintAction) (found []v1.TopologySpreadConstraint) {
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == action {
			found = append(found, constraint)
		}
	}
	return found
}

// SpreadTerms returns the SpreadTerm of each of a pod's hard constraints, or of its soft ones.
func SpreadTerms(pod *v1.Pod, action v1.UnsatisfiableConstraintAction) (terms []fwk.AffinityTerm) {
	for _, constraint := range SpreadConstraints(pod, action) {
		terms = append(terms, SpreadTerm(pod, &constraint))
	}
	return terms
}

// SpreadTerm returns a term for the pods that a constraint counts. It selects none if the selector cannot
// be parsed, which is for upstream's plugin to report. It leaves out matchLabelKeys, which only narrow it.
func SpreadTerm(pod *v1.Pod, constraint *v1.TopologySpreadConstraint) fwk.AffinityTerm {
	selector, err := metav1.LabelSelectorAsSelector(constraint.LabelSelector)
	if err != nil {
		selector = labels.Nothing()
	}
	return fwk.AffinityTerm{Namespaces: sets.New(pod.Namespace), Selector: selector, TopologyKey: constraint.TopologyKey, NamespaceSelector: labels.Nothing()}
}

// Honours reports whether a constraint leaves out the nodes that the pod doesn't select, and those whose taints it doesn't tolerate.
func Honours(constraint *v1.TopologySpreadConstraint) (affinity, taints bool) {
	affinity = ptr.Deref(constraint.NodeAffinityPolicy, v1.NodeInclusionPolicyHonor) == v1.NodeInclusionPolicyHonor
	taints = ptr.Deref(constraint.NodeTaintsPolicy, v1.NodeInclusionPolicyIgnore) == v1.NodeInclusionPolicyHonor
	return affinity, taints
}

// Counts reports whether one of the pod's hard spread constraints counts a node. As in upstream's plugin, that needs the keys of them all.
func (c *Constraints) Counts(constraint *v1.TopologySpreadConstraint, node *v1.Node) bool {
	for i := range c.pod.Spec.TopologySpreadConstraints {
		other := &c.pod.Spec.TopologySpreadConstraints[i]
		if other.WhenUnsatisfiable == v1.DoNotSchedule && !metav1.HasLabel(node.ObjectMeta, other.TopologyKey) {
			return false
		}
	}
	honoursAffinity, honoursTaints := Honours(constraint)
	isLeftOut := honoursAffinity && !c.Selects(node) || honoursTaints && len(c.Untolerated(node)) > 0
	return !isLeftOut
}
