package object

import v1 "k8s.io/api/core/v1"

// Select adds to the pod's nodeSelector.
func (b *PodBuilder) Select(key, value string) *PodBuilder {
	if b.pod.Spec.NodeSelector == nil {
		b.pod.Spec.NodeSelector = map[string]string{}
	}
	b.pod.Spec.NodeSelector[key] = value
	return b
}

// Only selects one node.
func (b *PodBuilder) Only(node string) *PodBuilder { return b.Select(v1.LabelHostname, node) }

// Tolerate tolerates every taint with this key.
func (b *PodBuilder) Tolerate(key string) *PodBuilder {
	b.pod.Spec.Tolerations = append(b.pod.Spec.Tolerations, v1.Toleration{Key: key, Operator: v1.TolerationOpExists})
	return b
}

// Require replaces the pod's affinity with a required one for a node label.
func (b *PodBuilder) Require(key string, values ...string) *PodBuilder {
	b.pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{labelIn(key, values)}},
	}}
	return b
}

// Prefer replaces the pod's affinity with a preferred one for a node label.
func (b *PodBuilder) Prefer(key string, values ...string) *PodBuilder {
	b.pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{Weight: 1, Preference: labelIn(key, values)}},
	}}
	return b
}

// OnePerNode replaces the pod's affinity with a required anti-affinity to its copies.
func (b *PodBuilder) OnePerNode() *PodBuilder {
	b.pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{TopologyKey: v1.LabelHostname, LabelSelector: b.siblings()}},
	}}
	return b
}

// PreferSpreadOver asks that the pod's copies be spread evenly over a node label's values.
func (b *PodBuilder) PreferSpreadOver(key string) *PodBuilder {
	b.pod.Spec.TopologySpreadConstraints = append(b.pod.Spec.TopologySpreadConstraints, v1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: 1, WhenUnsatisfiable: v1.ScheduleAnyway, LabelSelector: b.siblings(),
	})
	return b
}

func labelIn(key string, values []string) v1.NodeSelectorTerm {
	return v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: key, Operator: v1.NodeSelectorOpIn, Values: values}}}
}
