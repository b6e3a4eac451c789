package ledger

import (
	"cmp"
	"slices"
	"strings"
)

// lastResort puts a node with a PreferNoSchedule taint behind every other.
const lastResort = 1 << 60

type candidate struct {
	node *Node
	cost int64
}

func compareCandidates(a, b candidate) int {
	return cmp.Or(cmp.Compare(a.cost, b.cost), strings.Compare(a.node.Name, b.node.Name))
}

// Shortlist returns the cheapest nodes in the whole cluster that have no
// obstacle: at most size, best first. If it is empty, every node has an obstacle.
func (a *Admission) Shortlist(size int) []*Node { return a.shortlist(size, false) }

func (a *Admission) shortlist(size int, onlyEntitled bool) []*Node {
	best := make([]candidate, 0, size+1)
	beats := func(c candidate) bool { return len(best) < size || compareCandidates(c, best[size-1]) < 0 }

	for i, c := range a.Ledger.classes {
		v := &a.verdicts[i]
		if v.obstacles != 0 || onlyEntitled && !v.entitled || !c.mayAccept(a.Placement) {
			continue
		}
		for _, s := range c.states {
			if !v.gpusFit(c, &s.free) || !a.hostFits(&s.free) {
				continue
			}
			// Dearer checks wait until the state is known to be worth them.
			cost := a.cost(s)
			if len(best) == size && cost > best[size-1].cost {
				continue
			}
			harms := !v.entitled && a.harmedBuffer(s) >= 0
			if harms && (a.nominated == nil || a.nominated.state != s) {
				continue
			}
			for _, node := range s.nodes {
				entry := candidate{node, cost}
				if !beats(entry) {
					break
				}
				entry.cost += a.surcharge(node)
				if a.Placement.Avoids(node.Object) {
					entry.cost += lastResort
				}
				if beats(entry) && (!harms || node == a.nominated) && a.HoldOn(node) == nil && a.Placement.Accepts(node.Object) {
					at, _ := slices.BinarySearchFunc(best, entry, compareCandidates)
					best = slices.Insert(best, at, entry)[:min(size, len(best)+1)]
				}
			}
		}
	}
	nodes := make([]*Node, len(best))
	for i := range best {
		nodes[i] = best[i].node
	}
	return nodes
}
