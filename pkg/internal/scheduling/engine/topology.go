package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/podindex"
)

// topology is what a pod asks of where other pods and its volumes are. It only
// steers the shortlist; upstream's plugins filter and score.
type topology struct {
	// apart match the pods that it would not share a node with.
	apart []fwk.AffinityTerm
	// beside match those that it would share one with.
	beside []fwk.WeightedAffinityTerm
	// keys are the node labels whose domains may differ for it.
	keys []string
	// prefersDomains is set if some domains score higher, not just if some are ruled out.
	prefersDomains bool
}

func topologyOf(info fwk.PodInfo) *topology {
	t, pod := &topology{}, info.GetPod()
	for i := range pod.Spec.TopologySpreadConstraints {
		constraint := &pod.Spec.TopologySpreadConstraints[i]
		soft := constraint.WhenUnsatisfiable == v1.ScheduleAnyway
		// With a larger skew, a node that has such a pod may be as good as any.
		if soft || constraint.MaxSkew == 1 {
			t.avoid(placement.SpreadTerm(pod, constraint), soft)
		} else {
			t.addKey(constraint.TopologyKey, soft)
		}
	}
	for _, term := range info.GetRequiredAntiAffinityTerms() {
		t.avoid(term, false)
	}
	for _, term := range info.GetPreferredAntiAffinityTerms() {
		t.avoid(term.AffinityTerm, true)
	}
	for _, term := range info.GetRequiredAffinityTerms() {
		t.join(fwk.WeightedAffinityTerm{AffinityTerm: term, Weight: 1}, false)
	}
	for _, term := range info.GetPreferredAffinityTerms() {
		t.join(term, true)
	}
	if placement.HasVolumeClaims(pod) {
		t.addKey(v1.LabelTopologyZone, false)
	}
	return t
}

// isByNode is true of a term whose pods the shortlist can find on a node by itself. Namespaces' labels are for upstream's plugin to read.
func isByNode(term *fwk.AffinityTerm) bool {
	return podindex.IsHostScoped(*term) && !podindex.SelectsNamespacesByLabel(term)
}

func (t *topology) avoid(term fwk.AffinityTerm, soft bool) {
	if isByNode(&term) {
		t.apart = append(t.apart, term)
	} else {
		t.addKey(term.TopologyKey, soft)
	}
}

func (t *topology) join(term fwk.WeightedAffinityTerm, soft bool) {
	if isByNode(&term.AffinityTerm) {
		t.beside = append(t.beside, term)
		t.prefersDomains = t.prefersDomains || soft
	} else {
		t.addKey(term.TopologyKey, soft)
	}
}

func (t *topology) addKey(key string, soft bool) {
	t.keys = append(t.keys, key)
	t.prefersDomains = t.prefersDomains || soft
}

func (t *topology) avoids(other *v1.Pod) bool {
	return slices.ContainsFunc(t.apart, func(term fwk.AffinityTerm) bool { return term.Matches(other, nil) })
}

// pullOf returns the weight of the terms by which the pod would share a node with another.
func (t *topology) pullOf(other *v1.Pod) (weight int64) {
	for i := range t.beside {
		if t.beside[i].Matches(other, nil) {
			weight += int64(t.beside[i].Weight)
		}
	}
	return weight
}
