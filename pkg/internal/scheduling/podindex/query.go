package podindex

import (
	"fmt"
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/gpulane/gpulane/pkg/internal/model/placement"
)

// rememberedDomains is the most kinds of constraint whose domains are remembered.
const rememberedDomains = 128

// Query collects nodes, each of them once. It is valid until the next is begun.
type Query struct {
	index *Index
	Nodes []fwk.NodeInfo
}

// Query begins an empty list.
func (x *Index) Query() *Query {
	if len(x.shapes) == mostShapes {
		x.dropShapes()
	}
	x.queries++
	return &Query{index: x}
}

func (q *Query) add(nodes []*node) {
	for _, n := range nodes {
		if n.listedIn != q.index.queries {
			n.listedIn = q.index.queries
			q.Nodes = append(q.Nodes, n.info)
		}
	}
}

// Selected adds the nodes of the pods that any of some terms may select.
func (q *Query) Selected(terms []fwk.AffinityTerm) *Query {
	for i := range terms {
		narrowest, isIndexed := q.index.narrowest(conditionsOf(&terms[i]))
		if !isIndexed {
			q.add(slices.Collect(maps.Values(q.index.nodes)))
			break
		}
		for _, m := range narrowest {
			q.add(q.index.byEntry[entry{role: bearer, mark: m}])
		}
	}
	return q
}

// narrowest returns the condition that is met on the fewest nodes, of those by which pods are indexed.
func (x *Index) narrowest(conditions []condition) (best condition, isIndexed bool) {
	fewest := 0
	for _, c := range conditions {
		if len(c) > 0 && !x.cover(c[0].shape()) {
			continue
		}
		count := 0
		for _, m := range c {
			count += len(x.byEntry[entry{role: bearer, mark: m}])
		}
		if !isIndexed || count < fewest {
			best = c
			fewest = count
			isIndexed = true
		}
	}
	return best, isIndexed
}

// Repelling adds the nodes of the pods whose required anti-affinity may select a pod.
func (q *Query) Repelling(pod *v1.Pod) *Query { return q.seeking(pod, repeller, math.MaxInt) }

// RepellingBeyondHost is Repelling for the terms that are not host-scoped. It also adds a node
// for the host-scoped ones, if there are any, so that upstream's PreFilter doesn't have its Filter skipped.
func (q *Query) RepellingBeyondHost(pod *v1.Pod) *Query { return q.seeking(pod, repeller, 1) }

// Scoring adds the nodes of the pods whose other terms may select a pod.
func (q *Query) Scoring(pod *v1.Pod) *Query { return q.seeking(pod, scorer, math.MaxInt) }

// ScoringBeyondHost is Scoring for the terms that are not host-scoped.
func (q *Query) ScoringBeyondHost(pod *v1.Pod) *Query { return q.seeking(pod, scorer, 0) }

func (q *Query) seeking(pod *v1.Pod, r role, mostByHost int) *Query {
	if len(q.index.byEntry) == 0 {
		return q
	}
	for m := range marksOf(pod) {
		byHost := q.index.byEntry[entry{role: r, byHost: true, mark: m}]
		q.add(byHost[:min(mostByHost, len(byHost))])
		q.add(q.index.byEntry[entry{role: r, mark: m}])
	}
	return q
}

// Including adds some nodes of the snapshot.
func (q *Query) Including(nodes []fwk.NodeInfo) *Query {
	for _, info := range nodes {
		q.add([]*node{q.index.nodes[info.Node().Name]})
	}
	return q
}

// EmptyDomains adds nodes that stand for the domains of a pod's hard spread constraints in which it has
// no fellows. The list must have the nodes of those already. An empty domain matters only by being there, so it is
// enough to show minDomains of them, and the two emptiest that upstream's plugin keeps track of.
func (q *Query) EmptyDomains(pod *v1.Pod) *Query {
	hard := placement.SpreadConstraints(pod, v1.DoNotSchedule)
	mostOccupied := len(q.Nodes)
	for i := range hard {
		nodes := q.index.oneOfEachDomain(pod, hard, &hard[i])
		enough := mostOccupied + max(2, int(ptr.Deref(hard[i].MinDomains, 0)))
		q.add(nodes[:min(len(nodes), enough)])
	}
	return q
}

// oneOfEachDomain returns a node for each value of a constraint's key, of those that the constraint counts.
func (x *Index) oneOfEachDomain(pod *v1.Pod, hard []v1.TopologySpreadConstraint, constraint *v1.TopologySpreadConstraint) []*node {
	keys := make([]string, len(hard))
	for i := range hard {
		keys[i] = hard[i].TopologyKey
	}
	rules := placement.Of(pod)
	honoursAffinity, honoursTaints := placement.Honours(constraint)
	question := fmt.Sprint(constraint.TopologyKey, keys, honoursAffinity, honoursTaints, rules.Key())
	if found, isKnown := x.domains[question]; isKnown {
		return found
	}

	var found []*node
	seen := sets.New[string]()
	// The snapshot's order is the same on every run, and its list cannot fail.
	all, _ := x.snapshot.List()
	for _, info := range all {
		object := info.Node()
		domain := object.Labels[constraint.TopologyKey]
		if !seen.Has(domain) && rules.Counts(constraint, object) {
			seen.Insert(domain)
			found = append(found, x.nodes[object.Name])
		}
	}
	if len(x.domains) == rememberedDomains {
		clear(x.domains)
	}
	x.domains[question] = found
	return found
}
