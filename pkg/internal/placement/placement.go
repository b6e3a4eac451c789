// Package placement asks, with upstream's own matchers, whether a pod's
// selector, required affinity and tolerations accept a node. It lets the ledger
// and the diagnosis ask outside a Filter; upstream's plugins still enforce them.
package placement

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/features"
)

// Constraints are a pod's demands on a node's labels and taints.
type Constraints struct {
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []v1.Toleration
	key         string
	selector    *v1.PodSpec
}

// Of reads a pod's constraints.
func Of(pod *v1.Pod) *Constraints {
	relevant := v1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	if required := RequiredAffinity(pod); required != nil {
		relevant.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	}
	// The generated marshaller sorts maps, and cannot fail on these fields.
	key, _ := relevant.Marshal()
	return &Constraints{affinity: nodeaffinity.GetRequiredNodeAffinity(pod), tolerations: pod.Spec.Tolerations, key: string(key), selector: &relevant}
}

// RequiredAffinity returns a pod's required node affinity, or nil.
func RequiredAffinity(pod *v1.Pod) *v1.NodeSelector {
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		return affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// Key is equal for pods with the same constraints.
func (c *Constraints) Key() string { return c.key }

// LabelKeys returns the keys of the labels that Selects reads, and whether it
// reads the node's name.
func (c *Constraints) LabelKeys() (keys []string, byName bool) {
	keys = slices.Collect(maps.Keys(c.selector.NodeSelector))
	if affinity := c.selector.Affinity; affinity != nil {
		for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			byName = byName || len(term.MatchFields) > 0
			for _, expression := range term.MatchExpressions {
				keys = append(keys, expression.Key)
			}
		}
	}
	return keys, byName
}

// Selects reports whether the node matches the selector and required affinity.
func (c *Constraints) Selects(node *v1.Node) bool {
	// Upstream too takes a term that it cannot parse as no match.
	matches, _ := c.affinity.Match(node)
	return matches
}

// Cordoned reports whether a cordon keeps the pod off the node.
func (c *Constraints) Cordoned(node *v1.Node) bool {
	return node.Spec.Unschedulable &&
		!tolerates(c.tolerations, &v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule})
}

// Untolerated returns the taints that keep the pod off the node.
func (c *Constraints) Untolerated(node *v1.Node) []v1.Taint { return Untolerated(node, c.tolerations) }

// Avoids reports whether a PreferNoSchedule taint makes the node a last resort.
func (c *Constraints) Avoids(node *v1.Node) bool {
	for i := range node.Spec.Taints {
		if taint := &node.Spec.Taints[i]; taint.Effect == v1.TaintEffectPreferNoSchedule && !tolerates(c.tolerations, taint) {
			return true
		}
	}
	return false
}

// Untolerated returns the node's hard taints that none of the tolerations match.
func Untolerated(node *v1.Node, tolerations []v1.Toleration) []v1.Taint {
	var taints []v1.Taint
	for i := range node.Spec.Taints {
		if taint := &node.Spec.Taints[i]; taint.Effect != v1.TaintEffectPreferNoSchedule && !tolerates(tolerations, taint) {
			taints = append(taints, *taint)
		}
	}
	return taints
}

func tolerates(tolerations []v1.Toleration, taint *v1.Taint) bool {
	// The gate is costly to read, and matters only to Lt and Gt.
	compares := false
	for i := range tolerations {
		if operator := tolerations[i].Operator; operator == v1.TolerationOpLt || operator == v1.TolerationOpGt {
			compares = utilfeature.DefaultFeatureGate.Enabled(features.TaintTolerationComparisonOperators)
		}
	}
	return corev1helpers.TolerationsTolerateTaint(klog.Background(), tolerations, taint, compares)
}

// IsReady reports whether the node's Ready condition is true.
func IsReady(node *v1.Node) bool {
	for i := range node.Status.Conditions {
		if condition := &node.Status.Conditions[i]; condition.Type == v1.NodeReady {
			return condition.Status == v1.ConditionTrue
		}
	}
	return false
}
