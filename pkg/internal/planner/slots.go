package planner

import (
	"cmp"
	"slices"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/planner/victims"
)

// mostSlotsAtOnce bounds the slots of a planned buffer that one call evicts for, since scheduling waits meanwhile.
const mostSlotsAtOnce = 16

// ForSlots decides whom to evict so that a pool's i-th warm buffer gets the slots
// that it lacks. There is one decision for each slot, and no further one once they
// have so many victims. The caller has removed the leaving pods in a transaction.
// It also says why other pods were spared.
func (p *Planner) ForSlots(pool *ledger.Pool, i, mostVictims int, leaving []*ledger.Occupant) (decisions []Decision, spared victims.Spared) {
	var plans []victims.Plan
	if buffer := pool.Planned(i); buffer != nil {
		plans, spared = p.forPlannedSlots(buffer, mostVictims, leaving)
	} else {
		plans, spared = victims.ForSlots(p.Ledger, pool, i, mostVictims, p.Conditions)
	}
	for _, plan := range plans {
		inTheWay := slices.DeleteFunc(slices.Clone(leaving), func(occupant *ledger.Occupant) bool { return occupant.Node != plan.Node })
		decisions = append(decisions, Decision{
			Node: plan.Node.Name, Victims: plan.Victims, Awaited: append(inTheWay, plan.Victims...), LeavesSpare: true, DryRun: p.Mode != Apply,
		})
	}
	return decisions, spared
}

// forPlannedSlots evicts for each missing slot as for a replica, but with the rights of a buffer.
func (p *Planner) forPlannedSlots(b *ledger.PlannedBuffer, mostVictims int, leaving []*ledger.Occupant) (plans []victims.Plan, spared victims.Spared) {
	t := p.newSlotTrial(b)
	defer t.end()
	t.leaving = slices.Clone(leaving)
	// The borrowers are evicted only once a replica has come, so their room is as good as free.
	borrowers := slices.DeleteFunc(b.AllBorrowers(), (*ledger.Occupant).IsRemoved)
	t.txn.Remove(borrowers)
	// These mark the last time that the slots came to hold one more whole replica. Nothing is evicted for a part of one.
	wholePlans, whole, slots := 0, t.txn.Checkpoint(), int64(-1)
	for chosen := 0; ; {
		// An earlier plan's victims may have left room for this slot too.
		t.addNew(t.comingCandidates, b.Wanted())
		if b.PodsPerReplica > 1 {
			// Free room that was too little for a group is a part of the next.
			t.addNew(t.readyCandidates, b.Wanted())
		}
		if reached := b.RoundDownToGroups(int64(len(b.Slots))); reached > slots {
			slots = reached
			wholePlans = len(plans)
			whole = t.txn.Checkpoint()
			if len(b.Slots) >= b.Wanted() || chosen >= mostVictims || len(plans) >= mostSlotsAtOnce {
				break
			}
		}
		var plan victims.Plan
		plan, spared = t.cheapestPlan(borrowers)
		if plan.Node == nil {
			break
		}
		plans = append(plans, plan)
		chosen += len(plan.Victims)
		t.Conditions.Draw(plan.Victims, +1)
		t.txn.Remove(plan.Victims)
		t.leave(plan.Victims)
		t.add(t.comingOn(plan.Node))
	}
	for _, plan := range plans[wholePlans:] {
		t.Conditions.Draw(plan.Victims, -1)
	}
	t.txn.RollBackTo(whole)
	return t.withoutNeedlessVictims(plans[:wholePlans]), spared
}

// leave adds victims to the leaving pods, which stay sorted by node.
func (t *slotTrial) leave(chosen []*ledger.Occupant) {
	t.leaving = slices.Concat(t.leaving, chosen)
	slices.SortStableFunc(t.leaving, func(a, b *ledger.Occupant) int { return cmp.Compare(a.Node.Name, b.Node.Name) })
	t.filters = nil
}

// sparesOtherBuffers reports whether a node would have a slot once some victims have gone, with the borrowers that the
// search has removed back in place. Their room is free to this buffer alone, so another's slot cannot make way by moving there.
func (t *slotTrial) sparesOtherBuffers(node *ledger.Node, chosen, borrowers []*ledger.Occupant) bool {
	if len(borrowers) == 0 || len(t.buffer.Pool.Buffers) == 1 {
		return true
	}
	txn := t.Ledger.Begin()
	defer txn.RollBack()
	txn.Restore(borrowers)
	txn.Remove(chosen)
	return t.Ledger.Evaluate(t.buffer.ReplicaOn(node)).HasRoomForSlot(t.comingOn(node), true)
}

// cheapestPlan returns the victims for one more slot. Its Node is nil if there are none.
func (t *slotTrial) cheapestPlan(borrowers []*ledger.Occupant) (plan victims.Plan, spared victims.Spared) {
	b := t.buffer
	var refusal string
	passes := func(node *ledger.Node, chosen []*ledger.Occupant) bool {
		status := t.filter(node, true, chosen)
		if !status.IsSuccess() {
			refusal = status.Message()
		}
		return status.IsSuccess() && t.sparesOtherBuffers(node, chosen, borrowers)
	}
	isWithinBound := func(plan victims.Plan) bool {
		return len(plan.Victims) > 0 && gpusHeldBy(plan.Victims) <= b.MaxSlotGPUs*b.PodsPerReplica
	}
	for _, replica := range b.EveryReplica() {
		search := victims.ForPod(t.Ledger, func() *ledger.Evaluation { return t.Ledger.Evaluate(replica) }, nil, t.Conditions)
		filtered := false
		for candidate := range search.Plans {
			if isWithinBound(candidate) && passes(candidate.Node, candidate.Victims) {
				plan = candidate
				break
			}
			filtered = true
		}
		if filtered || len(t.refused) > 0 {
			if widened := search.ForFilters(passes, b.CouldBeOn, plan); isWithinBound(widened) {
				plan = widened
			}
		}
		spared = search.Spared()
		if refusal != "" && spared.Reason < victims.WithinGuarantee {
			spared.Reason = victims.WouldNotFit
			spared.Refusal = refusal
		}
		if plan.Node != nil {
			break
		}
	}
	return plan, spared
}

// withoutNeedlessVictims spares those whose room a later plan's victims free too.
func (t *slotTrial) withoutNeedlessVictims(plans []victims.Plan) []victims.Plan {
	b := t.buffer
	// The slots now count on no pod, so that one which is put back takes its room from them.
	t.change(func(a *ledger.Arrangement) {
		a.Slots = slices.Clone(a.Slots)
		for i := range a.Slots {
			a.Slots[i].Awaited = nil
		}
	})
	remove := func(group []*ledger.Occupant) {
		t.txn.Remove(group)
		t.Conditions.Draw(group, +1)
	}
	putBack := func(group []*ledger.Occupant) {
		t.txn.Restore(group)
		t.Conditions.Draw(group, -1)
	}
	isNeeded := func(victim *ledger.Occupant) bool {
		return !b.HasRoomOn(victim.Node) || b.Neighbours != nil && b.Neighbours.Concerns(t.Ledger.Policy().NeighboursOf(victim.Pod))
	}
	// The victims of the last plan on each node are all needed, and may have been chosen to spare another buffer.
	for at, groups := range victims.GroupsOfPlans(t.Ledger, t.Conditions, plans) {
		if slices.ContainsFunc(plans[at+1:], func(later victims.Plan) bool { return later.Node == plans[at].Node }) {
			groups = victims.Reprieve(groups, putBack, remove, func(group []*ledger.Occupant) bool { return !slices.ContainsFunc(group, isNeeded) })
		}
		plans[at].Victims = slices.Concat(groups...)
	}
	return slices.DeleteFunc(plans, func(plan victims.Plan) bool { return len(plan.Victims) == 0 })
}
