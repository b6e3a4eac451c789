package ledger

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// BestOfEachDomain is a shortlist of one for each value of some node labels, for
// a pod to which it matters which domain it is in.
func (e *Evaluation) BestOfEachDomain(keys []string) []*Node {
	domains, possible := e.Ledger.View(keys, false), sets.New[int32]()
	selectorKeys, byName := e.Placement.LabelKeys()
	for nodes := range e.Ledger.EachLikeness(e.Ledger.View(slices.Concat(keys, selectorKeys), byName)) {
		if e.verdicts[nodes[0].class.index].obstacles == 0 && e.match(nodes[0]).obstacles == 0 {
			possible.Insert(domains.Number(nodes[0]))
		}
	}
	// Once every domain that the pod could be in has a node, the worst of those bounds the search.
	r := &ranking{size: len(possible), domains: domains, leaders: map[int32]candidate{}}
	return e.fill(r, func(*class) bool { return true })
}

// takeLead reports whether a candidate is the best of its domain so far. If so, the one that was leaves the ranking.
func (r *ranking) takeLead(c candidate) bool {
	domain := r.domains.Number(c.node)
	if leader, hasLeader := r.leaders[domain]; hasLeader {
		if compareCandidates(c, leader) > 0 {
			return false
		}
		at, _ := slices.BinarySearchFunc(r.best, leader, compareCandidates)
		r.best = slices.Delete(r.best, at, at+1)
	}
	r.leaders[domain] = c
	return true
}

// BestOfEachPull is BestOfEachDomain among a few nodes, for a pod that is drawn to some of the pods on them. It has
// a node for each domain and each sum of its pods' pulls, since nodes that differ in neither are as good to the pod.
func (e *Evaluation) BestOfEachPull(nodes []*Node, keys []string, pull func(*v1.Pod) int64) []*Node {
	type kind struct {
		domain int32
		pull   int64
	}
	domains, best := e.Ledger.View(keys, false), map[kind]candidate{}
	for _, node := range nodes {
		if e.Obstacles(node) != 0 || e.passesOver(node) {
			continue
		}
		k := kind{domain: domains.Number(node)}
		for _, occupant := range node.occupants {
			k.pull += pull(occupant.Pod)
		}
		entry := e.candidate(node, e.cost(node.state))
		if rival, hasRival := best[k]; !hasRival || compareCandidates(entry, rival) < 0 {
			best[k] = entry
		}
	}
	return nodesOf(slices.SortedFunc(maps.Values(best), compareCandidates))
}
