package victims

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
)

// triesPerPool bounds the plans that are tried and fail in a pool. What makes
// them fail, such as a buffer that lacks slots, holds for the whole pool.
const triesPerPool = 32

// rounds are how many plans are sought, in turn. One of the first nearly always does,
// and once there are so many, nodes that cannot better them are passed over.
var rounds = []int{4, 32, math.MaxInt}

// Search is the ways to make room for one pod.
type Search struct {
	judge    *judge
	evaluate func() *ledger.Evaluation
	leaving  []*ledger.Occupant
	// node, if set, is the only one that is searched.
	node *ledger.Node
	// isRuledOut is true of a node that the pod could not have even if it were empty. hasRuledOut is set once that has cost a plan.
	isRuledOut  func(*ledger.Node) bool
	hasRuledOut bool
}

// poolSearch is what is the same for every node of a pool.
type poolSearch struct {
	preemptor preemptor
	// limits are those that the pod would pass, and relief the pods that could go instead.
	limits []ledger.Limit
	relief []candidate
	closed bool
}

// ForPod plans for every node that suits a pod. The function evaluate judges the
// pod against the ledger as it is when called. A plan needs no victims where
// the leaving pods make room.
func ForPod(book *ledger.Ledger, evaluate func() *ledger.Evaluation, leaving []*ledger.Occupant, conditions *Conditions) *Search {
	return &Search{judge: newJudge(book, conditions), evaluate: evaluate, leaving: leaving, isRuledOut: func(*ledger.Node) bool { return false }}
}

// Narrow confines the search to some pods and, unless it is nil, to one node.
func (s *Search) Narrow(node *ledger.Node, only func(*ledger.Occupant) bool) {
	s.node = node
	s.judge.only = only
}

// RuleOut leaves out the nodes that upstream's filters refuse whichever pods go.
func (s *Search) RuleOut(isRuledOut func(*ledger.Node) bool) { s.isRuledOut = isRuledOut }

// HasRuledOut reports whether there would have been a plan for such a node.
func (s *Search) HasRuledOut() bool { return s.hasRuledOut }

// nodes yields those that are to be searched.
func (s *Search) nodes(pod *ledger.Evaluation) iter.Seq[*ledger.Node] {
	if s.node == nil {
		return pod.Suited
	}
	if pod.Obstacles(s.node).Has(ledger.Misfit | ledger.Excluded | ledger.Unplaceable) {
		return slices.Values([]*ledger.Node{})
	}
	return slices.Values([]*ledger.Node{s.node})
}

// best returns the plans that lose the least, in order: those without victims,
// and at most so many with. It reports whether there may be more.
func (s *Search) best(most int) (plans []Plan, more bool) {
	pod, conditions := s.evaluate(), s.judge.conditions
	pools := map[*ledger.Pool]*poolSearch{}
	choice := chooser{book: pod.Ledger, moving: s.judge.moving}
	var candidates []candidate
	var waits []Plan

	for node := range s.nodes(pod) {
		pool := pools[node.Pool()]
		if pool == nil {
			pool = s.searchPool(pod, node, pod.Units(node))
			pools[node.Pool()] = pool
		}
		if pool.closed || s.hasRuledOut && s.isRuledOut(node) {
			continue
		}
		cannotBetter := func(gpus int64) bool {
			return len(plans) == most && len(pool.limits) == 0 && s.judge.losesMore(node, gpus, &pool.preemptor, &plans[most-1].loss)
		}
		if least := pod.LeastLackOfGPUs(node); least > 0 && cannotBetter(least) {
			continue
		}
		n := need{node: node, lack: pod.Lack(node), limits: pool.limits, units: pod.Units(node)}
		needsNoVictim := n.lack.IsMet() && len(n.limits) == 0
		if needsNoVictim && s.isRuledOut(node) {
			s.hasRuledOut = s.hasRuledOut || s.outranksAny(&pool.preemptor, node)
			continue
		}
		if needsNoVictim {
			waits = append(waits, Plan{Node: node, loss: noLoss})
			continue
		}
		// In a busy cluster most nodes are full, and more would have to move than the pod gets.
		if moving := s.judge.moving; moving != nil && n.lack.TotalGPUs() > moving.MostGPUs {
			continue
		}
		if cannotBetter(n.lack.TotalGPUs()) {
			continue
		}
		candidates = s.candidatesFor(node, pool, candidates[:0])
		if len(candidates) == 0 {
			continue
		}
		switch plan, found := choice.choose(&n, candidates); {
		case !found:
			s.judge.spared.note(TooFew, time.Time{})
		case s.isRuledOut(node):
			s.hasRuledOut = true
		default:
			plans = keepBest(plans, plan, most)
		}
	}
	if choice.overBudget {
		s.judge.spared.note(OverBudget, conditions.Now.Add(recheckAfter))
	}
	more = len(plans) == most
	// Room on its way is kept only for a pod that could have taken room by force.
	// Any other would be jumping the queue.
	for _, plan := range waits {
		if len(plans) > 0 || s.outranksAny(&pools[plan.Node.Pool()].preemptor, plan.Node) {
			plans = append(plans, plan)
		}
	}
	slices.SortFunc(plans, comparePlans)
	return plans, more
}

// keepBest adds a plan to at most so many. They are sorted once there are that many.
func keepBest(plans []Plan, plan Plan, most int) []Plan {
	if len(plans) == most {
		at, _ := slices.BinarySearchFunc(plans, plan, comparePlans)
		return slices.Insert(plans, at, plan)[:most]
	}
	plans = append(plans, plan)
	if len(plans) == most {
		slices.SortFunc(plans, comparePlans)
	}
	return plans
}

// candidatesFor appends the pods that could go to make room on a node: its own, and those that relieve a limit.
func (s *Search) candidatesFor(node *ledger.Node, pool *poolSearch, candidates []candidate) []candidate {
	candidates = s.judge.candidatesOn(node, &pool.preemptor, candidates)
	for _, other := range pool.relief {
		if !other.isOn(node) {
			candidates = append(candidates, other)
		}
	}
	return candidates
}

// all yields every plan in order, but searches in full only if the first are not enough.
func (s *Search) all(yield func(Plan) bool) {
	told := 0
	for _, most := range rounds {
		plans, more := s.best(most)
		for ; told < len(plans); told++ {
			if !yield(plans[told]) {
				return
			}
		}
		if !more {
			return
		}
	}
}

func (s *Search) searchPool(pod *ledger.Evaluation, node *ledger.Node, units int64) *poolSearch {
	pool := &poolSearch{preemptor: preemptorOn(pod, node, pod.Entitled(node))}
	// Evicting borrowers leaves no more to lend for good than there was.
	pool.closed = pod.IsOwedToOthers(node)
	if pool.closed || pod.SlotOf != nil {
		return pool
	}
	s.judge.awaitNominees(&pool.preemptor)
	var short int64
	for _, limit := range node.Pool().Limits(pod.Pod.Namespace, pod.Lane) {
		if limit.Left < 0 && units > 0 {
			s.judge.spared.note(LimitLowered, time.Time{})
			pool.closed = true
			return pool
		}
		if units > max(0, limit.Left) {
			pool.limits = append(pool.limits, limit)
			short = max(short, units-limit.Left)
		}
	}
	// A moved pod's replacement counts against the same limits.
	pool.closed = len(pool.limits) > 0 && s.judge.moving != nil
	if len(pool.limits) > 0 && !pool.closed {
		pool.relief = s.relief(node.Pool(), pool, short)
	}
	return pool
}

// relief returns the pods, anywhere in the pool, that could best make way under
// its limits: for each limit and size of pod, the cheapest that would be enough.
func (s *Search) relief(pool *ledger.Pool, search *poolSearch, short int64) []candidate {
	var all []candidate
	for node := range pool.EachNode {
		all = s.judge.candidatesOn(node, &search.preemptor, all)
	}
	slices.SortFunc(all, compareCandidates)
	all = slices.CompactFunc(all, func(a, b candidate) bool { return a.isSameAs(b) })
	type kind struct {
		limit  int
		units  int64
		budget *Budget
		// shrinks is set for a gang's single members, of which only so many may go.
		shrinks   *runningGang
		allowance *allowance
	}
	freed := map[kind]int64{}
	return slices.DeleteFunc(all, func(c candidate) bool {
		useful := false
		for i, limit := range search.limits {
			key := kind{limit: i, units: c.relieves(s.judge.book, pool, limit), budget: c.budget, allowance: c.allowance}
			if c.extent == onePod {
				key.shrinks = c.gang
			}
			if key.units > 0 && freed[key] < short {
				freed[key] += key.units
				useful = true
			}
		}
		return !useful
	})
}

func (s *Search) outranksAny(p *preemptor, node *ledger.Node) bool {
	book := s.judge.book
	return slices.ContainsFunc(s.leaving, func(occupant *ledger.Occupant) bool {
		if occupant.Node.Pool() != node.Pool() || !book.Evictable(occupant) {
			return false
		}
		lane := book.Policy().Lane(book.LaneOf(occupant))
		beats, _ := p.outranks(occupant, &lane)
		return beats
	})
}

// Plans yields the plans after which the ledger would place the pod, least loss first.
func (s *Search) Plans(yield func(Plan) bool) {
	failures := map[*ledger.Pool]int{}
	for plan := range s.all {
		if failures[plan.Node.Pool()] >= triesPerPool || !s.judge.withinBudgets(plan.Victims) {
			continue
		}
		obstacles := s.obstaclesAfter(plan)
		if obstacles == 0 {
			plan = s.withoutNeedless(plan)
			if s.rightsHold(plan) && !yield(plan) {
				return
			}
			continue
		}
		// Plans without victims must not use up the tries of those that follow.
		if len(plan.Victims) > 0 {
			failures[plan.Node.Pool()]++
			s.judge.spared.note(reasonOf(obstacles), s.judge.conditions.Now.Add(recheckAfter))
		}
	}
}

// withoutNeedless reprieves the victims that the chooser cannot know to be needless. Evicting pods of its
// own lane or namespace may bring a pod within its guarantee, and it then need not leave reserved room free.
func (s *Search) withoutNeedless(plan Plan) Plan {
	if len(plan.Victims) < 2 || !plan.Node.Pool().HasGuarantees() || !s.evaluate().LeavesRoomOn(plan.Node) {
		return plan
	}
	groups := Groups(s.judge.book, s.judge.conditions, plan.Victims)
	txn := s.judge.book.Begin()
	defer txn.RollBack()
	txn.Remove(plan.Victims)
	needed := Reprieve(groups, txn.Restore, txn.Remove, func([]*ledger.Occupant) bool { return s.evaluate().Obstacles(plan.Node) == 0 })
	plan.Victims = slices.Concat(needed...)
	return plan
}

// rightsHold checks the rights that depend on the whole of a plan.
func (s *Search) rightsHold(plan Plan) bool {
	if len(plan.Rights) == 0 {
		return true
	}
	pod := s.evaluate()
	units := pod.Units(plan.Node) + pod.Beside
	txn := s.judge.book.Begin()
	defer txn.RollBack()
	txn.Remove(plan.Victims)
	if plan.Rights.Hold(pod.Request, units) {
		return true
	}
	why := plan.Rights.Spared(s.judge.conditions.Now)
	s.judge.spared.note(why.Reason, why.Until)
	return false
}

// obstaclesAfter returns what would still keep the pod off a plan's node once its victims had gone.
func (s *Search) obstaclesAfter(plan Plan) ledger.Obstacles {
	txn := s.judge.book.Begin()
	defer txn.RollBack()
	txn.Remove(plan.Victims)
	return s.evaluate().Obstacles(plan.Node)
}

func reasonOf(obstacles ledger.Obstacles) Reason {
	if obstacles.Has(ledger.WarmBuffer) {
		return WouldBeWarm
	}
	return WouldNotFit
}

// Spared is why the search gave no plan, or no more.
func (s *Search) Spared() Spared { return s.judge.spared }
