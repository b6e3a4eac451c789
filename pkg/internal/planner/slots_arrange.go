package planner

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
)

// recheckVolumesAfter is how often the slots of a workload with volumes or DRA devices are
// checked again. Changes to those don't reach the ledger.
const recheckVolumesAfter = 30 * time.Second

// ArrangeSlots decides where a planned buffer's slots are to be: where they are, as far as
// that still works, then in free or lent room, and then in room that is on its way.
func (p *Planner) ArrangeSlots(buffer *ledger.PlannedBuffer) ledger.Arrangement {
	t := p.newSlotTrial(buffer)
	defer t.end()
	t.arrange(buffer.IsStale())
	return buffer.Arrangement
}

// slotTrial adds a buffer's slots to the ledger one after another, in a transaction. Each is judged
// as a replica would be that came after those of the earlier slots. It must be ended.
type slotTrial struct {
	*Planner
	buffer *ledger.PlannedBuffer
	txn    *ledger.Txn
	// leaving are the pods that slots to come may count on, sorted by node. Only a buffer that awaits room has such slots.
	leaving []*ledger.Occupant
	// refused and refusal become the arrangement's. ownsRefused is set once the set has been copied.
	refused     sets.Set[ledger.Candidate]
	ownsRefused bool
	refusal     string
	// unassume takes the slots that upstream's filters have been shown out of their view again.
	unassume []func()
	filters  map[filtersKey]PodFilters
	// partners is the answer of transientPartners, once hasListedPartners is set.
	partners          []*ledger.Occupant
	hasListedPartners bool
}

type filtersKey struct {
	replica         *ledger.Request
	coming          bool
	withoutPartners bool
}

func (p *Planner) newSlotTrial(buffer *ledger.PlannedBuffer) *slotTrial {
	return &slotTrial{Planner: p, buffer: buffer, txn: p.Ledger.Begin(), refused: buffer.Refused, refusal: buffer.Refusal}
}

func (t *slotTrial) end() {
	t.hideSlots()
	t.txn.RollBack()
}

func (t *slotTrial) hideSlots() {
	for _, undo := range slices.Backward(t.unassume) {
		undo()
	}
	t.unassume = nil
	t.filters = nil
}

// arrange leaves the buffer's new arrangement in the transaction.
func (t *slotTrial) arrange(isStale bool) {
	b := t.buffer
	if allowed := b.CountAllowed(); allowed != b.Allowed {
		t.change(func(a *ledger.Arrangement) { a.Allowed = allowed })
	}
	if b.AwaitsRoom && len(b.Ready()) < b.Wanted() {
		t.leaving = t.Ledger.Leaving(&t.Conditions.Outlook)
	}
	isStale = isStale || t.isCheckDue()
	if isStale || !t.slotsStand() || t.hasCandidate() {
		t.rearrange(isStale)
	}
}

func (t *slotTrial) change(edit func(*ledger.Arrangement)) {
	arrangement := t.buffer.Arrangement
	edit(&arrangement)
	t.txn.Arrange(t.buffer, arrangement)
}

func (t *slotTrial) isCheckDue() bool {
	return t.buffer.Workload != nil && t.Conditions.Now.Sub(t.buffer.CheckedAt) >= recheckVolumesAfter &&
		slices.ContainsFunc(t.buffer.EveryReplica(), func(replica *ledger.Request) bool {
			return replica.Claims != nil || placement.HasVolumeClaims(replica.Pod)
		})
}

// slotsStand reports whether the ledger has nothing against the slots as they are.
func (t *slotTrial) slotsStand() bool {
	b := t.buffer
	return len(b.Slots) <= b.Wanted() && !slices.ContainsFunc(b.Slots, func(slot ledger.Slot) bool {
		return !b.HasRoomOn(slot.Node) || slot.Coming && !slot.IsSameAs(t.comingOn(slot.Node)) || t.isStuckOn(slot.Node)
	})
}

// isStuckOn reports whether a node could not be trusted to stop the borrowers of a slot.
func (t *slotTrial) isStuckOn(node *ledger.Node) bool {
	return t.buffer.StartWithin > 0 && t.Ledger.HasStuckPod(node, &t.Conditions.Outlook)
}

// hasCandidate reports whether the ledger has room for a slot that the buffer lacks, and that has not been refused.
func (t *slotTrial) hasCandidate() bool {
	b := t.buffer
	if len(b.Ready()) < b.Wanted() && b.MayHaveNewRoom() && isAny(t.readyCandidates) {
		return true
	}
	return len(b.Slots) < b.Wanted() && isAny(t.comingCandidates)
}

func isAny(slots iter.Seq[ledger.Slot]) bool {
	for range slots {
		return true
	}
	return false
}

// rearrange plans again every slot that may have been disturbed, and tries the nodes that had slots first.
func (t *slotTrial) rearrange(isStale bool) {
	b := t.buffer
	previous, wanted := b.Slots, b.Wanted()
	// Upstream's filters would say what they said, unless the slots bear on one another.
	trusted := !isStale && !t.slotsInteract()
	if !trusted {
		t.refused = nil
		t.refusal = ""
	}
	var standing []ledger.Slot
	if trusted {
		standing, previous = t.undisturbed(wanted)
	}
	t.change(func(a *ledger.Arrangement) { a.Slots = standing })

	previous = t.addAgain(previous, wanted, func(slot ledger.Slot) (ledger.Slot, bool) {
		return ledger.Slot{Node: slot.Node}, trusted && !slot.Coming
	})
	t.addNew(t.readyCandidates, wanted)
	if b.AwaitsRoom && len(b.Slots) < wanted {
		t.leaving = t.Ledger.Leaving(&t.Conditions.Outlook)
		t.addAgain(previous, wanted, func(slot ledger.Slot) (ledger.Slot, bool) { return t.comingOn(slot.Node), false })
		t.addNew(t.comingCandidates, wanted)
	}
	if whole := int(b.RoundDownToGroups(int64(len(b.Slots)))); whole < len(b.Slots) {
		// Room for a part of a group would start nothing. What was refused beside that part may pass without it.
		t.change(func(a *ledger.Arrangement) { a.Slots = a.Slots[:whole] })
		t.refused = nil
	}
	t.change(func(a *ledger.Arrangement) {
		a.Refused = t.refused
		a.Refusal = t.refusal
		if !trusted {
			a.CheckedAt = t.Conditions.Now
		}
	})
}

// undisturbed parts the slots into as many as are wanted of those that are ready and have their room, and the rest.
func (t *slotTrial) undisturbed(wanted int) (standing, rest []ledger.Slot) {
	for _, slot := range t.buffer.Slots {
		if len(standing) < wanted && !slot.Coming && t.buffer.HasRoomOn(slot.Node) && !t.isStuckOn(slot.Node) {
			standing = append(standing, slot)
		} else {
			rest = append(rest, slot)
		}
	}
	return standing, rest
}

// slotsInteract reports whether one of the buffer's slots may change where upstream's filters allow the next.
func (t *slotTrial) slotsInteract() bool {
	b := t.buffer
	return b.Workload != nil && (!b.Neighbours.IsZero() || placement.HasVolumeClaims(b.Replica("")))
}

// addAgain adds a slot on the node of each of some earlier ones, and returns those for which it could not.
// With spreading one slot may have to follow another, so it goes through them until it adds none.
func (t *slotTrial) addAgain(earlier []ledger.Slot, wanted int, remake func(ledger.Slot) (slot ledger.Slot, isKnownToPass bool)) []ledger.Slot {
	left := slices.Clone(earlier)
	replicas := map[*ledger.Request]*ledger.Evaluation{}
	for before := -1; before != len(left); {
		before = len(left)
		left = slices.DeleteFunc(left, func(old ledger.Slot) bool {
			if len(t.buffer.Slots) >= wanted || !t.buffer.CouldBeOn(old.Node) {
				return false
			}
			replica := t.buffer.ReplicaOn(old.Node)
			if replicas[replica] == nil {
				replicas[replica] = t.Ledger.Evaluate(replica)
			}
			slot, isKnownToPass := remake(old)
			if !replicas[replica].HasRoomForSlot(slot, false) || t.isStuckOn(slot.Node) || !isKnownToPass && !t.passes(slot) {
				return false
			}
			t.add(slot)
			return true
		})
	}
	return left
}

// addNew adds the first candidate that passes upstream's filters, for as long as there is one.
func (t *slotTrial) addNew(candidates iter.Seq[ledger.Slot], wanted int) {
	for len(t.buffer.Slots) < wanted {
		slot, found := t.firstPassing(candidates)
		if !found {
			return
		}
		t.add(slot)
	}
}

func (t *slotTrial) firstPassing(candidates iter.Seq[ledger.Slot]) (ledger.Slot, bool) {
	for slot := range candidates {
		if t.passes(slot) {
			return slot, true
		}
	}
	return ledger.Slot{}, false
}

func (t *slotTrial) add(slot ledger.Slot) {
	t.change(func(a *ledger.Arrangement) { a.Slots = append(slices.Clip(a.Slots), slot) })
	if !t.slotsInteract() {
		return
	}
	t.filters = nil
	// A slot to come changes nothing for the ready ones, which all go before it.
	t.refused = t.refused.Clone()
	t.ownsRefused = true
	maps.DeleteFunc(t.refused, func(candidate ledger.Candidate, _ sets.Empty) bool { return candidate.IsComing() == slot.Coming })
}

// readyCandidates yields the slots that the ledger has room for now: in free room, best first, and then in lent room.
func (t *slotTrial) readyCandidates(yield func(ledger.Slot) bool) {
	b := t.buffer
	for _, request := range b.EveryReplica() {
		replica := t.Ledger.Evaluate(request)
		offer := func(node *ledger.Node) (more bool) {
			slot := ledger.Slot{Node: node}
			return t.refused.Has(slot.Candidate()) || t.isStuckOn(node) || !replica.HasRoomForSlot(slot, true) || yield(slot)
		}
		// The ranking must not change while it is read, as it would if it followed new refusals.
		replica.SkipRefused(t.refused)
		t.ownsRefused = false
		for node := range replica.BestFirst {
			if !offer(node) {
				return
			}
		}
		for _, node := range lendingNodes(replica) {
			if !offer(node) {
				return
			}
		}
	}
}

// lendingNodes returns the nodes with pods to which a replica's buffer may lend, the preferred ones first.
func lendingNodes(replica *ledger.Evaluation) (nodes []*ledger.Node) {
	if replica.SlotOf.StartWithin == 0 {
		return nil
	}
	for node := range replica.Suited {
		if replica.SlotOf.HasBorrowerOn(node) {
			nodes = append(nodes, node)
		}
	}
	slices.SortFunc(nodes, func(a, b *ledger.Node) int {
		return cmp.Or(cmp.Compare(replica.Preference(a), replica.Preference(b)), cmp.Compare(a.Name, b.Name))
	})
	return nodes
}

// comingCandidates yields the slots that the ledger will have room for once the leaving pods have gone.
func (t *slotTrial) comingCandidates(yield func(ledger.Slot) bool) {
	if len(t.leaving) == 0 {
		return
	}
	for _, request := range t.buffer.EveryReplica() {
		replica := t.Ledger.Evaluate(request)
		for i, occupant := range t.leaving {
			if i > 0 && t.leaving[i-1].Node == occupant.Node || occupant.Node.Pool() != t.buffer.Pool {
				continue
			}
			slot := t.comingOn(occupant.Node)
			if !t.refused.Has(slot.Candidate()) && !t.isStuckOn(slot.Node) && replica.HasRoomForSlot(slot, true) && !yield(slot) {
				return
			}
		}
	}
}

// comingOn returns a slot that counts on all the pods that are leaving a node.
func (t *slotTrial) comingOn(node *ledger.Node) ledger.Slot {
	slot := ledger.Slot{Node: node, Coming: true}
	at, _ := slices.BinarySearchFunc(t.leaving, node.Name, func(occupant *ledger.Occupant, name string) int { return cmp.Compare(occupant.Node.Name, name) })
	for ; at < len(t.leaving) && t.leaving[at].Node == node; at++ {
		slot.Awaited = append(slot.Awaited, t.leaving[at].Pod.UID)
	}
	return slot
}

// passes asks upstream's filters about one more slot, and remembers a refusal.
func (t *slotTrial) passes(slot ledger.Slot) bool {
	status := t.filter(slot.Node, slot.Coming, nil)
	if status.IsSuccess() {
		return true
	}
	if !t.ownsRefused || t.refused == nil {
		t.refused = t.refused.Clone()
		t.ownsRefused = true
	}
	t.refused.Insert(slot.Candidate())
	t.refusal = status.Message()
	return false
}

// filter judges the next replica on a node, without the buffer's borrowers there, and without some victims.
func (t *slotTrial) filter(node *ledger.Node, coming bool, victims []*ledger.Occupant) *fwk.Status {
	t.showSlots()
	key := filtersKey{replica: t.buffer.ReplicaOn(node), coming: coming}
	var gone []*ledger.Occupant
	if coming {
		gone = t.leaving
	}
	removed := union(t.buffer.Borrowers(node), victims)
	status := t.filterWithout(key, gone, node, removed)
	if !status.IsSuccess() || len(t.transientPartners()) == 0 {
		return status
	}
	// A borrower on another node may be evicted for another replica, and a pod that is leaving may
	// have gone before the slot's own borrowers have. Either can stand in a slot's way, but cannot meet its affinity.
	key.withoutPartners = true
	return t.filterWithout(key, union(gone, t.transientPartners()), node, removed)
}

// filterWithout judges a replica without some pods anywhere, which must be the same for each use of a key, and without some more for this node.
func (t *slotTrial) filterWithout(key filtersKey, gone []*ledger.Occupant, node *ledger.Node, removed []*ledger.Occupant) *fwk.Status {
	if t.filters == nil {
		t.filters = map[filtersKey]PodFilters{}
	}
	if t.filters[key] == nil {
		t.filters[key] = t.Filters.For(key.replica, gone)
	}
	return t.filters[key].Filter(node, without(removed, gone))
}

// transientPartners returns the borrowers in the whole pool, and the leaving pods anywhere, that might meet the workload's required affinity.
func (t *slotTrial) transientPartners() []*ledger.Occupant {
	b := t.buffer
	if t.hasListedPartners || b.StartWithin == 0 || b.Workload == nil {
		return t.partners
	}
	t.hasListedPartners = true
	if len(fwk.GetPodAffinityTerms(b.Replica("").Spec.Affinity)) == 0 {
		return nil
	}
	t.partners = slices.DeleteFunc(union(b.AllBorrowers(), t.Ledger.Leaving(&t.Conditions.Outlook)), func(occupant *ledger.Occupant) bool {
		return !b.Neighbours.Concerns(t.Ledger.Policy().NeighboursOf(occupant.Pod))
	})
	return t.partners
}

func without(some, others []*ledger.Occupant) []*ledger.Occupant {
	return slices.DeleteFunc(slices.Clone(some), func(occupant *ledger.Occupant) bool { return slices.Contains(others, occupant) })
}

func union(some, others []*ledger.Occupant) []*ledger.Occupant {
	return append(without(some, others), others...)
}

// showSlots has upstream's filters see a replica in each slot so far.
func (t *slotTrial) showSlots() {
	if !t.slotsInteract() {
		return
	}
	for i := len(t.unassume); i < len(t.buffer.Slots); i++ {
		node := t.buffer.Slots[i].Node
		pod := *t.buffer.ReplicaOn(node).Pod
		pod.UID += types.UID("/" + strconv.Itoa(i))
		t.unassume = append(t.unassume, t.Filters.Assume(&pod, node))
	}
}
