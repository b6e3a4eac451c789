package victims

import "github.com/gpulane/gpulane/pkg/internal/ledger"

// ForSlot returns the plan that gives a pool's i-th buffer one more slot at the
// least loss, and costs no other buffer one.
func ForSlot(book *ledger.Ledger, pool *ledger.Pool, i int, conditions *Conditions) (Plan, Spared, bool) {
	j, choice := newJudge(book, conditions), chooser{book: book}
	buffer := claim{lane: book.Policy().Lane(pool.Buffers[i].Lane)}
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
		j.spared.note(OverBudget, conditions.Now.Add(recheckAfter))
	}
	sortPlans(plans)

	before := make([]int64, len(pool.Buffers))
	for k := range before {
		before[k] = pool.ReadySlots(k)
	}
	for _, plan := range plans[:min(len(plans), triesPerPool)] {
		restore := book.SupposeGone(plan.Victims)
		gains := pool.ReadySlots(i) > before[i]
		for k := range before {
			gains = gains && pool.ReadySlots(k) >= before[k]
		}
		restore()
		if gains {
			return plan, j.spared, true
		}
	}
	return Plan{}, j.spared, false
}
