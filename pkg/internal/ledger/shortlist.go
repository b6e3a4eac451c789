package ledger

import (
	"cmp"
	"slices"
)

// lastResort puts a node with a PreferNoSchedule taint behind every other.
const lastResort = 1 << 60

type candidate struct {
	node *Node
	cost int64
}

func compareCandidates(a, b candidate) int {
	if a.cost != b.cost {
		return cmp.Compare(a.cost, b.cost)
	}
	return compareNames(a.node, b.node)
}

// ranking is the best candidates so far, best first.
type ranking struct {
	best []candidate
	size int
}

func (r *ranking) rulesOut(cost int64) bool {
	return len(r.best) == r.size && cost > r.best[r.size-1].cost
}

func (r *ranking) admits(c candidate) bool {
	return len(r.best) < r.size || compareCandidates(c, r.best[r.size-1]) < 0
}

func (r *ranking) add(c candidate) {
	at, _ := slices.BinarySearchFunc(r.best, c, compareCandidates)
	r.best = slices.Insert(r.best, at, c)[:min(r.size, len(r.best)+1)]
}

// Shortlist returns the cheapest nodes in the whole cluster that have no
// obstacle: at most size, best first. If it is empty, every node has an obstacle.
func (a *Admission) Shortlist(size int) []*Node { return a.shortlist(size, false) }

func (a *Admission) shortlist(size int, onlyEntitled bool) []*Node {
	r := ranking{make([]candidate, 0, size+1), size}
	for i, c := range a.Ledger.classes {
		v := &a.verdicts[i]
		if v.obstacles != 0 || onlyEntitled && !v.entitled || !a.mayAccept(c) {
			continue
		}
		for _, shelf := range c.shelves {
			if !v.gpusFit(c, &shelf.free) || r.rulesOut(a.leastCost(c, shelf)) {
				continue
			}
			for _, s := range shelf.states {
				if a.hostFits(&s.free) {
					a.rank(&r, s)
				}
			}
		}
	}
	nodes := make([]*Node, len(r.best))
	for i := range r.best {
		nodes[i] = r.best[i].node
	}
	return nodes
}

// rank leaves the dearer checks until the state is known to be worth them.
func (a *Admission) rank(r *ranking, s *state) {
	cost := a.cost(s)
	if r.rulesOut(cost) {
		return
	}
	harms := !a.verdicts[s.class.index].entitled && a.harmedBuffer(s) >= 0
	if harms && (a.nominated == nil || a.nominated.state != s) {
		return
	}
	for _, node := range s.nodes {
		entry := candidate{node, cost}
		if !r.admits(entry) {
			return
		}
		welcome := a.welcome(node)
		if welcome.obstacles != 0 || harms && node != a.nominated || a.HoldOn(node) != nil {
			continue
		}
		if entry.cost += a.surcharge(node); welcome.avoided {
			entry.cost += lastResort
		}
		if r.admits(entry) {
			r.add(entry)
		}
	}
}
