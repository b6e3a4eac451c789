package victims

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
)

// mostFilterPlans is how many plans ForFilters compares. Each asks upstream's filters once for every pod that it may evict.
const mostFilterPlans = 16

// Filter reports whether the pod would pass upstream's filters on a node without some victims.
type Filter func(node *ledger.Node, victims []*ledger.Occupant) bool

// ForFilters finds the victims that the ledger cannot know of: the holder of a host port, or a
// pod that an anti-affinity or a spreading rule counts. As stock preemption does, it removes every
// eligible pod of a node, and then puts back each one that the pod can do without.
//
// It returns the plan that loses the least, of those on allowed nodes and a rival. A plan with no Node is none.
func (s *Search) ForFilters(passes Filter, allowed func(*ledger.Node) bool, rival Plan) Plan {
	pod, best, found := s.evaluate(), rival, 0
	pools := map[*ledger.Pool]*poolSearch{}
	for node := range s.nodes(pod) {
		if s.isRuledOut(node) {
			continue
		}
		if pools[node.Pool()] == nil {
			pools[node.Pool()] = s.searchPool(pod, node, pod.Units(node))
		}
		pool := pools[node.Pool()]
		if pool.closed || !node.VictimFloor().Any || !allowed(node) {
			continue
		}
		n := need{node: node, lack: pod.Lack(node)}
		if best.Node != nil && s.judge.leastLoss(node, n.lack.TotalGPUs(), &pool.preemptor, pool.preemptor.highestShare).compare(best.loss) >= 0 {
			continue
		}
		plan, works := s.leastReprievingPlan(&n, s.candidatesFor(node, pool, nil), passes)
		if !works {
			continue
		}
		if best.Node == nil || plan.loss.compare(best.loss) < 0 {
			best = plan
		}
		found++
		if found == mostFilterPlans {
			break
		}
	}
	return best
}

// leastReprievingPlan tries each extent to which the candidates' gangs could go.
func (s *Search) leastReprievingPlan(n *need, candidates []candidate, passes Filter) (best Plan, works bool) {
	extents := sets.New(onePod)
	for i := range candidates {
		if candidates[i].gang != nil {
			extents.Insert(candidates[i].extent)
		}
	}
	for _, most := range sets.List(extents) {
		if plan, found := s.reprievingPlan(n, disjoint(candidates, most), passes); found && (best.Node == nil || plan.loss.compare(best.loss) < 0) {
			best = plan
		}
	}
	return best, best.Node != nil
}

// reprievingPlan returns false unless the pod fits without all the candidates, and needs some of them gone.
func (s *Search) reprievingPlan(n *need, candidates []candidate, passes Filter) (plan Plan, works bool) {
	gone := podsOf(candidates)
	isCandidate := func(occupant *ledger.Occupant) bool { return slices.Contains(gone, occupant) }
	if len(gone) == 0 || !n.lack.IsMetBy(n.node, isCandidate) || !passes(n.node, gone) {
		return Plan{}, false
	}
	txn := s.judge.book.Begin()
	defer txn.RollBack()
	txn.Remove(gone)
	if obstacles := s.evaluate().Obstacles(n.node); obstacles != 0 {
		s.judge.spared.note(reasonOf(obstacles), s.judge.conditions.Now.Add(recheckAfter))
		return Plan{}, false
	}
	// Pods under a disruption budget are the first to be put back, and then those that would lose the most.
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.budgetDraws(), a.budgetDraws()), compareCandidates(b, a))
	})
	remove := func(c candidate) {
		txn.Remove(slices.Collect(c.eachPod))
		gone = slices.AppendSeq(gone, c.eachPod)
	}
	putBack := func(c candidate) {
		pods := slices.Collect(c.eachPod)
		txn.Restore(pods)
		gone = slices.DeleteFunc(gone, func(occupant *ledger.Occupant) bool { return slices.Contains(pods, occupant) })
	}
	needed := Reprieve(candidates, putBack, remove, func(candidate) bool { return s.evaluate().Obstacles(n.node) == 0 && passes(n.node, gone) })
	plan = Plan{Node: n.node, loss: noLoss}
	for i := range needed {
		plan.add(&needed[i])
		plan.loss = plan.loss.plus(needed[i].loss)
	}
	return plan, len(needed) > 0 && s.judge.withinBudgets(plan.Victims) && s.rightsHold(plan)
}

func (c *candidate) budgetDraws() int32 {
	if c.budget == nil {
		return 0
	}
	return c.draws
}

func podsOf(candidates []candidate) (pods []*ledger.Occupant) {
	for i := range candidates {
		pods = slices.AppendSeq(pods, candidates[i].eachPod)
	}
	return pods
}
