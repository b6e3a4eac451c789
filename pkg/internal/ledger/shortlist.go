package ledger

import (
	"cmp"
	"math"
	"slices"
	"sort"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// standing orders nodes by what the pod asked for, then by cost. Less is better.
type standing struct {
	// dislike is for the node's labels and taints, crowding for the pods on it. preference is Evaluation.Preference.
	dislike, crowding, preference, cost int64
}

func (s standing) compare(other standing) int {
	switch {
	case s.dislike != other.dislike:
		return cmp.Compare(s.dislike, other.dislike)
	case s.crowding != other.crowding:
		return cmp.Compare(s.crowding, other.crowding)
	case s.preference != other.preference:
		return cmp.Compare(s.preference, other.preference)
	}
	return cmp.Compare(s.cost, other.cost)
}

type candidate struct {
	standing
	node *Node
}

func compareCandidates(a, b candidate) int {
	if order := a.compare(b.standing); order != 0 {
		return order
	}
	return compareNames(a.node, b.node)
}

func nodesOf(candidates []candidate) []*Node {
	nodes := make([]*Node, len(candidates))
	for i := range candidates {
		nodes[i] = candidates[i].node
	}
	return nodes
}

// ranking is the best candidates so far, best first.
type ranking struct {
	best []candidate
	size int
	// dislike and preference are the least in the class that is being ranked.
	dislike, preference int64
	// domains, if set, limits the ranking to one node of each of its numbers. leaders are those nodes.
	domains *View
	leaders map[int32]candidate
}

func (r *ranking) rulesOut(cost int64) bool {
	return len(r.best) == r.size && r.best[r.size-1].compare(standing{dislike: r.dislike, preference: r.preference, cost: cost}) < 0
}

func (r *ranking) admits(c candidate) bool {
	return len(r.best) < r.size || compareCandidates(c, r.best[r.size-1]) < 0
}

func (r *ranking) add(c candidate) {
	if r.domains != nil && !r.takeLead(c) {
		return
	}
	at, _ := slices.BinarySearchFunc(r.best, c, compareCandidates)
	r.best = slices.Insert(r.best, at, c)[:min(r.size, len(r.best)+1)]
}

// KeepApart has shortlists prefer the nodes that hold the fewest of some pods.
func (e *Evaluation) KeepApart(from func(*v1.Pod) bool) { e.apartFrom = from }

// PassOver has shortlists leave out some nodes, until it is called with nil. An empty one then proves nothing.
func (e *Evaluation) PassOver(isUseless func(*Node) bool) { e.isUseless = isUseless }

func (e *Evaluation) passesOver(node *Node) bool { return e.isUseless != nil && e.isUseless(node) }

// BestFirst yields the nodes that have no obstacle, best first. It ranks more of them only as they are asked for.
func (e *Evaluation) BestFirst(yield func(*Node) bool) {
	for told, size := 0, 1; ; size *= 16 {
		nodes := e.Shortlist(size)
		for ; told < len(nodes); told++ {
			if !yield(nodes[told]) {
				return
			}
		}
		if told < size {
			return
		}
	}
}

// Shortlist returns the best nodes in the whole cluster that have no obstacle:
// at most size, best first. If it is empty, every node has an obstacle.
func (e *Evaluation) Shortlist(size int) []*Node {
	if e.scope.isSmall() {
		return e.shortlistOfFew(size)
	}
	return e.shortlist(size, func(c *class) bool { return e.scope == nil || e.scope.classes.Has(c) })
}

// PoolsWithRoom returns the pools with a node that has no obstacle. The nil pool stands for the nodes without GPUs.
func (e *Evaluation) PoolsWithRoom() sets.Set[*Pool] {
	pools := sets.New[*Pool]()
	for {
		best := e.shortlist(1, func(c *class) bool { return !pools.Has(c.pool) })
		if len(best) == 0 {
			return pools
		}
		pools.Insert(best[0].Pool())
	}
}

func (e *Evaluation) shortlist(size int, among func(*class) bool) []*Node {
	return e.fill(&ranking{best: make([]candidate, 0, size+1), size: size}, among)
}

func (e *Evaluation) fill(r *ranking, among func(*class) bool) []*Node {
	for i, c := range e.Ledger.classes {
		v := &e.verdicts[i]
		if v.obstacles != 0 || !among(c) {
			continue
		}
		best := e.bestMatch(c)
		r.dislike = best.dislike
		r.preference = e.leastPreference(c)
		if best.obstacles != 0 {
			continue
		}
		for _, shelf := range c.shelves {
			if v.gpusFit(c, &shelf.free) {
				e.rankShelf(r, c, shelf)
			}
		}
	}
	return nodesOf(r.best)
}

// rankShelf goes through runs of states with equal usable GPUs, and leaves each as soon as a bound
// shows that the rest of it costs too much. So it reads few states, however many there are.
func (e *Evaluation) rankShelf(r *ranking, c *class, shelf *shelf) {
	for rest := shelf.states; len(rest) > 0; {
		usableGPUs := rest[0].usableGPUs
		if r.rulesOut(e.leastCost(c, shelf, e.leastLoss(c, shelf, usableGPUs, math.MaxInt64), 0)) {
			return
		}
		run := rest[:sort.Search(len(rest), func(i int) bool { return rest[i].usableGPUs > usableGPUs })]
		rest = rest[len(run):]
		loss := e.leastLoss(c, shelf, usableGPUs, run[len(run)-1].free.MilliCPU)
		for _, s := range run[sort.Search(len(run), func(i int) bool { return max(0, run[i].free.MilliCPU) >= e.Demand.MilliCPU }):] {
			if r.rulesOut(e.leastCost(c, shelf, loss, s.free.MilliCPU)) {
				break
			}
			if e.hostFits(&s.free) {
				e.rank(r, s)
			}
		}
	}
}

// rank adds a state's nodes to the ranking. It leaves the slower checks until the state is known to be good enough.
func (e *Evaluation) rank(r *ranking, s *state) {
	cost := e.cost(s)
	if r.rulesOut(cost) {
		return
	}
	harms := !e.verdicts[s.class.index].entitled && e.harmedBuffer(s) >= 0
	if harms && (e.nominated == nil || e.nominated.state != s) {
		return
	}
	for _, node := range s.nodes {
		if !r.admits(candidate{standing{dislike: r.dislike, preference: r.preference, cost: cost}, node}) {
			return
		}
		if e.scope != nil && !e.scope.has.Has(node) {
			continue
		}
		if e.match(node).obstacles != 0 || harms && node != e.nominated || e.ReservationOn(node) != nil {
			continue
		}
		if (s.besideSlots != nil || len(e.repulsions) > 0) && e.HarmedBuffer(node) != nil || len(e.refused) > 0 && e.refused.Has(Candidate{node: node}) {
			continue
		}
		if entry := e.candidate(node, cost); r.admits(entry) && !e.passesOver(node) {
			r.add(entry)
		}
	}
}

func (e *Evaluation) candidate(node *Node, cost int64) candidate {
	entry := candidate{standing{dislike: e.match(node).dislike, preference: e.Preference(node), cost: cost}, node}
	if e.apartFrom != nil {
		for _, occupant := range node.occupants {
			if e.apartFrom(occupant.Pod) {
				entry.crowding++
			}
		}
	}
	return entry
}
