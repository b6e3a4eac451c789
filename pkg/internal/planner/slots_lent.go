package planner

import (
	"slices"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/planner/victims"
)

// takeBackLentSlot evicts borrowers for a user of a buffer that lends its slots. Other victims
// might lose less, but only these are sure to have gone within the buffer's startWithin.
func (s *preemption) takeBackLentSlot(d *Decision) bool {
	buffer, slots := s.pod.OwnSlots()
	if buffer == nil || buffer.StartWithin == 0 {
		return false
	}
	isBorrower := func(occupant *ledger.Occupant) bool {
		return occupant.Node.Pool() == buffer.Pool && buffer.LendsTo(occupant)
	}
	leavingSoon := slices.DeleteFunc(slices.Clone(s.leaving), func(occupant *ledger.Occupant) bool { return !isBorrower(occupant) })
	txn := s.Ledger.Begin()
	defer txn.RollBack()
	txn.Remove(leavingSoon)
	// The pod's next attempt keeps the room only if it passes without the other leaving pods too, so this one asks the same.
	passesSoon, passesLater := passing(s.Filters.For(s.pod.Request, leavingSoon)), passing(s.Filters.For(s.pod.Request, s.leaving))
	passes := func(node *ledger.Node, gone []*ledger.Occupant) bool {
		return passesSoon(node, gone) && (len(leavingSoon) == len(s.leaving) || passesLater(node, without(gone, s.leaving)))
	}
	for _, node := range nodesToSearch(buffer, slots) {
		search := victims.ForPod(s.Ledger, s.evaluateAnew, leavingSoon, s.Conditions)
		search.Narrow(node, isBorrower)
		if plan := s.cheapestOfBorrowers(search, passes, slots); plan.Node != nil {
			s.conclude(d, []Place{{s.pod.Request, plan.Node}}, plan.Victims)
			d.KeepUntil = d.RetryAt
			return true
		}
	}
	return false
}

// awaitsFellowReplica reports whether the pod has a ready slot that may pass its spreading only once another replica has
// started, whose borrowers are stopping or have gone. Evicting other pods for it would be slower, and could hold up that replica too.
func (s *preemption) awaitsFellowReplica(d *Decision) bool {
	buffer, _ := s.pod.OwnSlots()
	if buffer == nil || buffer.StartWithin == 0 || buffer.Neighbours == nil || buffer.Neighbours.IsZero() {
		return false
	}
	for nominee := range s.Ledger.Nominees() {
		isItsBorrower := func(occupant *ledger.Occupant) bool { return occupant.Node == nominee.Node && buffer.LendsTo(occupant) }
		if buffer.IsFor(nominee.Pod, s.Ledger.LaneOf(nominee)) && (slices.ContainsFunc(s.leaving, isItsBorrower) || s.isAboutToStart(nominee)) {
			d.retryBy(s.Conditions.Now.Add(buffer.StartWithin))
			return true
		}
	}
	return false
}

// isAboutToStart reports whether a nominee waits for nothing but its turn in the queue. The replacement of a moved pod may never come.
func (s *preemption) isAboutToStart(nominee *ledger.Occupant) bool {
	request := s.Ledger.Request(nominee.Pod)
	return !placement.IsReplacement(nominee.Pod) && len(s.inTheWay(Place{request, nominee.Node})) == 0 &&
		len(s.Filters.For(request, nil).Rejections(nominee.Node)) == 0
}

// nodesToSearch returns the slots' nodes in order if replicas bear on one another. Otherwise any
// borrower will do, and the youngest lose the least, so it returns only nil, which stands for all nodes.
func nodesToSearch(buffer *ledger.PlannedBuffer, slots []ledger.Slot) (nodes []*ledger.Node) {
	if buffer.Neighbours == nil || buffer.Neighbours.IsZero() {
		return []*ledger.Node{nil}
	}
	for _, slot := range slots {
		nodes = append(nodes, slot.Node)
	}
	return slices.Compact(nodes)
}

// cheapestOfBorrowers returns a plan whose Node is nil if there is none.
func (s *preemption) cheapestOfBorrowers(search *victims.Search, passes victims.Filter, slots []ledger.Slot) victims.Plan {
	// The pod has a right to its own slot, even if keeping that room costs another buffer one until the borrowers have gone.
	allowed := func(node *ledger.Node) bool {
		isOwn := slices.ContainsFunc(slots, func(slot ledger.Slot) bool { return slot.Node == node })
		return s.mayKeepRoomOn(node) || isOwn && !s.present.IsGuaranteedToOthers(node)
	}
	for plan := range search.Plans {
		awaitsSomeone := len(plan.Victims)+len(s.inTheWay(Place{s.pod.Request, plan.Node})) > 0
		if awaitsSomeone && allowed(plan.Node) && passes(plan.Node, plan.Victims) {
			return plan
		}
	}
	return search.ForFilters(passes, allowed, victims.Plan{})
}
