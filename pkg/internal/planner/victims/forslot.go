package victims

import (
	"iter"
	"slices"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
)

// ForSlots returns plans that give a pool's i-th buffer the slots that it lacks,
// and draws their victims from the budgets. It starts no plan once it has so many
// victims. No victim is needless, as one could be if each slot were evicted for
// before the next was planned.
func ForSlots(book *ledger.Ledger, pool *ledger.Pool, i, most int, conditions *Conditions) (plans []Plan, spared Spared) {
	txn := book.Begin()
	defer txn.RollBack()
	remove := func(group []*ledger.Occupant) {
		txn.Remove(group)
		conditions.Draw(group, +1)
	}
	putBack := func(group []*ledger.Occupant) {
		txn.Restore(group)
		conditions.Draw(group, -1)
	}

	for chosen := 0; chosen < most && pool.MissingSlots(i) > 0; {
		plan, why, found := forSlot(book, pool, i, conditions)
		spared = why
		if !found {
			break
		}
		plans = append(plans, plan)
		chosen += len(plan.Victims)
		remove(plan.Victims)
	}

	reached, groups := pool.CountSlots(), GroupsOfPlans(book, conditions, plans)
	// Later plans lose more, so their victims are the first to be reprieved.
	for at := range slices.Backward(plans) {
		needed := Reprieve(groups[at], putBack, remove, func([]*ledger.Occupant) bool { return pool.HasSlots(reached) })
		plans[at].Victims = slices.Concat(needed...)
	}
	return slices.DeleteFunc(plans, func(plan Plan) bool { return len(plan.Victims) == 0 }), spared
}

// hasSlotsWithout reports whether a pool's buffers would have at least so many ready slots if some pods were gone.
func hasSlotsWithout(book *ledger.Ledger, pool *ledger.Pool, least []int64, gone []*ledger.Occupant) bool {
	txn := book.Begin()
	defer txn.RollBack()
	txn.Remove(gone)
	return pool.HasSlots(least)
}

// forSlot returns the plan that gives a pool's i-th buffer one more slot at the
// least loss, and costs no other buffer one.
func forSlot(book *ledger.Ledger, pool *ledger.Pool, i int, conditions *Conditions) (Plan, Spared, bool) {
	j := newJudge(book, conditions)
	for plan := range j.plansForSlot(pool, i) {
		return plan, j.spared, true
	}
	return Plan{}, j.spared, false
}

// MovesForSlot returns the plans by which moving pods would give a pool's i-th buffer one more slot, the fewest moves first.
func MovesForSlot(book *ledger.Ledger, pool *ledger.Pool, i int, conditions *Conditions, moving *Moving) []Plan {
	j := newJudge(book, conditions)
	j.moving = moving
	return slices.Collect(j.plansForSlot(pool, i))
}

func (j *judge) plansForSlot(pool *ledger.Pool, i int) iter.Seq[Plan] {
	choice, buffer := chooser{book: j.book, moving: j.moving}, preemptor{lane: j.book.Policy().Lane(pool.Buffers[i].Lane)}
	var plans []Plan
	var candidates []candidate
	for node := range pool.EachNode {
		if node.Slots(i) >= node.MostSlots(i) {
			continue
		}
		candidates = j.candidatesOn(node, &buffer, candidates[:0])
		if plan, found := choice.choose(&need{node: node, lack: node.LackForSlot(i)}, candidates); found {
			plans = append(plans, plan)
		}
	}
	if choice.overBudget {
		j.spared.note(OverBudget, j.conditions.Now.Add(recheckAfter))
	}
	slices.SortFunc(plans, comparePlans)
	wanted := pool.CountSlots()
	wanted[i]++
	return func(yield func(Plan) bool) {
		for _, plan := range plans[:min(len(plans), triesPerPool)] {
			if hasSlotsWithout(j.book, pool, wanted, plan.Victims) && j.withinBudgets(plan.Victims) && !yield(plan) {
				return
			}
		}
	}
}
