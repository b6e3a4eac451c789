package ledger

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

// heldSlot is a planned buffer's slot, as its node knows it.
type heldSlot struct {
	Slot
	buffer *PlannedBuffer
	demand *gpu.Demand
}

func (b *PlannedBuffer) on(slot Slot) heldSlot {
	return heldSlot{slot, b, b.ReplicaOn(slot.Node).DemandOn(slot.Node)}
}

func (n *Node) dropSlot(b *PlannedBuffer, slot Slot) {
	at := slices.IndexFunc(n.slots, func(held heldSlot) bool { return held.buffer == b && held.IsSameAs(slot) })
	n.slots = slices.Delete(n.slots, at, at+1)
}

// LendsTo reports whether a pod may hold the room of the buffer's slots, which stay ready.
func (b *PlannedBuffer) LendsTo(occupant *Occupant) bool {
	return b.StartWithin > 0 && occupant.Ours && b.Pool.Lends(b.Buffer, occupant.Pod, b.Pool.ledger.LaneOf(occupant))
}

// HasBorrowerOn reports whether a node has a pod to which the buffer may lend.
func (b *PlannedBuffer) HasBorrowerOn(node *Node) bool {
	return node.floor.Any && slices.ContainsFunc(node.occupants, b.LendsTo)
}

// Borrowers returns the pods on a node to which the buffer may lend, even if a transaction has removed them.
func (b *PlannedBuffer) Borrowers(node *Node) (borrowers []*Occupant) {
	if b.StartWithin == 0 {
		return nil
	}
	for _, occupant := range node.occupants {
		if b.LendsTo(occupant) {
			borrowers = append(borrowers, occupant)
		}
	}
	return borrowers
}

// AllBorrowers is Borrowers for the whole pool.
func (b *PlannedBuffer) AllBorrowers() (borrowers []*Occupant) {
	for node := range b.Pool.EachNode {
		borrowers = append(borrowers, b.Borrowers(node)...)
	}
	return borrowers
}

// countsOn reports whether a slot may count on the room of a pod: of a borrower, or of one that it awaits.
func (h *heldSlot) countsOn(occupant *Occupant) bool {
	return h.buffer.LendsTo(occupant) || slices.Contains(h.Awaited, occupant.Pod.UID)
}

// slotsOf returns the node's slots of some buffers.
func (n *Node) slotsOf(some func(*PlannedBuffer) bool) []heldSlot {
	return slices.DeleteFunc(slices.Clone(n.slots), func(held heldSlot) bool { return !some(held.buffer) })
}

// freeRoomHeldBy returns how much of the node's free room some slots need. The newcomer, if
// any, is one more pod, which has not been taken out of the free room.
func (n *Node) freeRoomHeldBy(slots []heldSlot, newcomer *Occupant) (held Lack) {
	n.shareOut(slots, newcomer, func(_ *PlannedBuffer, need Lack) { held.add(&need.Demand, need.Pods) })
	return held
}

// shareOut tells how much free room is needed by each buffer's ready slots, and by its slots to come. They first take the
// room of the pods that they may count on. What they leave of such a pod's room is there for the next slots that count on it.
func (n *Node) shareOut(slots []heldSlot, newcomer *Occupant, tell func(b *PlannedBuffer, need Lack)) {
	var counted countedPods
	// On an overfull node the pods that are counted on must first make up for what is owed.
	overdraft := n.overdraft(slots)
	if slices.ContainsFunc(slots, func(slot heldSlot) bool { return slot.buffer.StartWithin > 0 }) {
		slots = slices.SortedStableFunc(slices.Values(slots), compareClaims)
	}
	for i := range slots {
		first := &slots[i]
		isAlike := func(other heldSlot) bool { return other.buffer == first.buffer && other.Coming == first.Coming }
		if slices.IndexFunc(slots, isAlike) < i {
			continue
		}
		var lack Lack
		for _, slot := range slots[i:] {
			if isAlike(slot) {
				lack.add(slot.demand, 1)
			}
		}
		lack.takeOver(&overdraft)
		countOn := func(occupant *Occupant) {
			if lack.IsEasedBy(occupant) && first.countsOn(occupant) {
				counted.ease(&lack, occupant)
			}
		}
		if first.Coming || first.buffer.StartWithin > 0 {
			for occupant := range n.Occupants {
				countOn(occupant)
			}
			if newcomer != nil {
				countOn(newcomer)
			}
		}
		tell(first.buffer, lack)
	}
}

// countedPods are the pods on whose room slots count.
type countedPods []countedPod

type countedPod struct {
	occupant *Occupant
	// left is the part of the pod's room that no slot counts on yet.
	left Lack
}

// ease meets as much of a lack as it can from what is left of a pod's room.
func (c *countedPods) ease(lack *Lack, occupant *Occupant) {
	at := slices.IndexFunc(*c, func(pod countedPod) bool { return pod.occupant == occupant })
	if at < 0 {
		at = len(*c)
		*c = append(*c, countedPod{occupant, Lack{occupant.Demand, 1}})
	}
	left, wanted := &(*c)[at].left, *lack
	lack.subtract(&left.Demand, left.Pods)
	left.subtract(&wanted.Demand, wanted.Pods)
}

// compareClaims orders slots for their pick of the borrowers. Higher lanes go first, since their slots are planned with no regard to the
// others. If the rest went by the order in which they were added, a slot that is planned again could find its borrower taken by a smaller one.
func compareClaims(a, b heldSlot) int {
	return cmp.Or(
		cmp.Compare(b.buffer.rank(), a.buffer.rank()),
		cmp.Compare(b.demand.TotalGPUs(), a.demand.TotalGPUs()),
		strings.Compare(a.buffer.Name, b.buffer.Name),
	)
}

// overdraft returns by how much the node is overfull, as it is while a nominee waits for its victims.
// Of the resources that a Room leaves out, it has those that some slots need.
func (n *Node) overdraft(slots []heldSlot) Lack {
	free := n.free
	owed := Lack{gpu.Demand{MilliCPU: max(0, -free.MilliCPU), Memory: max(0, -free.Memory)}, max(0, -free.Pods)}
	for i, offer := range n.class.offers {
		if free.gpus[i] < 0 {
			owed.GPUs = gpu.Sum(owed.GPUs, gpu.Amount{Resource: offer.Resource, Units: -int64(free.gpus[i])})
		}
	}
	var seen []v1.ResourceName
	for _, slot := range slots {
		for _, amount := range slot.demand.Others {
			if slices.Contains(seen, amount.Resource) {
				continue
			}
			seen = append(seen, amount.Resource)
			if balance, _ := n.balanceOf(amount.Resource); balance < 0 {
				owed.Others = gpu.Sum(owed.Others, gpu.Amount{Resource: amount.Resource, Units: -balance})
			}
		}
	}
	return owed
}

// hasFree reports whether so much of the node's room is free.
func (n *Node) hasFree(wanted *Lack) bool {
	lack := n.shortOf(wanted)
	return lack.IsMet()
}

// shortOf returns the part of some room that is not free on the node.
func (n *Node) shortOf(wanted *Lack) Lack {
	free := n.free
	free.floorAtZero()
	return n.lackIn(&free, &wanted.Demand, wanted.Pods)
}

func (b *PlannedBuffer) rank() int64 { return int64(b.Pool.ledger.policy.Lane(b.Lane).Rank) }

// yieldsTo reports whether the slots of another buffer come before this one's, or beside them.
func (b *PlannedBuffer) yieldsTo(other *PlannedBuffer) bool {
	return other.rank() >= b.rank()
}

// HasRoomOn reports whether the buffer's slots on a node still have their room.
func (b *PlannedBuffer) HasRoomOn(node *Node) bool {
	if !node.overReserved {
		return true
	}
	return b.keepsRoomAmong(node, node.slotsOf(b.yieldsTo))
}

// keepsRoomAmong reports whether the buffer's own slots, among some on a node, have their room. A replica that waits for borrowers
// holds free room meanwhile, which another buffer's slot may have needed. It is that slot which is lost, and not one in the borrowers' room.
func (b *PlannedBuffer) keepsRoomAmong(node *Node, slots []heldSlot) bool {
	var held, own Lack
	node.shareOut(slots, nil, func(of *PlannedBuffer, need Lack) {
		held.add(&need.Demand, need.Pods)
		if of == b {
			own.add(&need.Demand, need.Pods)
		}
	})
	short := node.shortOf(&held)
	return short.IsMet() || b.StartWithin > 0 && !short.overlaps(&own.Demand, own.Pods)
}

// HasRoomForSlot reports whether the ledger would let the buffer of a replica have one more slot. A
// slot that the buffer has had all along takes nothing from a plain buffer, even if that lacks slots.
func (e *Evaluation) HasRoomForSlot(slot Slot, isNew bool) bool {
	node, b := slot.Node, e.SlotOf
	if e.verdicts[node.class.index].obstacles != 0 || e.match(node).obstacles != 0 || e.repelledBy(node) != nil {
		return false
	}
	slots := append(node.slotsOf(b.yieldsTo), b.on(slot))
	if !isNew && !slot.Coming {
		return b.keepsRoomAmong(node, slots)
	}
	held := node.freeRoomHeldBy(slots, nil)
	return node.hasFree(&held) && (!isNew || e.harmedPlainBuffer(node, held) == nil)
}

// mustSpare reports whether a planned buffer's slots are closed to the pod, unless it borrows them.
func (e *Evaluation) mustSpare(b *PlannedBuffer) bool {
	if e.SlotOf != nil {
		return e.SlotOf.yieldsTo(b)
	}
	return !e.System && !e.ignoresSlots && !b.IsFor(e.Pod, e.Lane)
}

// IgnoringSlots returns the evaluation as it would be if no planned buffer had a slot.
func (e *Evaluation) IgnoringSlots() *Evaluation {
	ignoring := *e
	ignoring.ignoresSlots = true
	ignoring.repulsions = nil
	return &ignoring
}

// harmedOnSlotHost is harmedBuffer for a node that has planned slots.
func (e *Evaluation) harmedOnSlotHost(node *Node) *policy.Buffer {
	taken := e.heldAgainst(node)
	taken.add(e.DemandOn(node), 1)
	if closed := slices.IndexFunc(node.slots, e.isClosed); closed >= 0 && !node.hasFree(&taken) {
		return node.slots[closed].buffer.Buffer
	}
	return e.harmedPlainBuffer(node, taken)
}

func (e *Evaluation) isClosed(slot heldSlot) bool { return e.mustSpare(slot.buffer) }

// heldAgainst returns how much of a node's free room the slots that are closed to the pod would need once it was there.
func (e *Evaluation) heldAgainst(node *Node) Lack {
	// Most pods neither use nor borrow any slot, and for them the node has the answer.
	isSpecial := func(slot heldSlot) bool { return !e.isClosed(slot) || e.borrows(slot.buffer) }
	if !slices.ContainsFunc(node.slots, isSpecial) {
		return node.held
	}
	var newcomer *Occupant
	if e.SlotOf == nil {
		newcomer = &Occupant{Pod: e.Pod, Demand: *e.DemandOn(node), Ours: true, lane: e.Lane}
	}
	return node.freeRoomHeldBy(node.slotsOf(e.mustSpare), newcomer)
}

func (e *Evaluation) borrows(b *PlannedBuffer) bool {
	return b.StartWithin > 0 && e.SlotOf == nil && b.Pool.Lends(b.Buffer, e.Pod, e.Lane)
}

// harmedPlainBuffer returns a plain buffer that would lose a slot if so much of a node's free room were
// taken, in place of what planned slots hold of it now.
func (e *Evaluation) harmedPlainBuffer(node *Node, taken Lack) *policy.Buffer {
	guard := e.verdicts[node.class.index].guard
	taken.subtract(&node.held.Demand, node.held.Pods)
	if guard == nil || taken.IsMet() {
		return nil
	}
	return node.class.pool.bufferAt(guard.harmed(node.state, &taken.Demand, taken.Units(node.Counted())))
}

// OwnSlots returns the ready slots that the pod may use, of the first buffer that has any.
func (e *Evaluation) OwnSlots() (*PlannedBuffer, []Slot) {
	for _, b := range e.Ledger.planned {
		if ready := b.Ready(); len(ready) > 0 && b.IsFor(e.Pod, e.Lane) {
			return b, ready
		}
	}
	return nil, nil
}

// hasSlotOn reports whether one of the ready slots on a node is for the pod.
func (e *Evaluation) hasSlotOn(node *Node) bool {
	return slices.ContainsFunc(node.slots, func(held heldSlot) bool { return !held.Coming && held.buffer.IsFor(e.Pod, e.Lane) })
}

// repulsion is where a pod would keep a workload's replicas from their slots by other means than
// room: by a host port, by the anti-affinity of either, or by counting in their spreading.
type repulsion struct {
	buffer  *PlannedBuffer
	nodes   sets.Set[*Node]
	domains map[string]sets.Set[string]
}

// findRepulsions is called once, by Evaluate.
func (e *Evaluation) findRepulsions() {
	var own *placement.Neighbours
	for _, b := range e.Ledger.planned {
		if b.Neighbours == nil || len(b.Slots) == 0 || b == e.SlotOf {
			continue
		}
		if own == nil {
			own = e.Ledger.policy.NeighboursOf(e.Pod)
		}
		keys, sharesPort := b.Neighbours.KeysApartFrom(own), b.Neighbours.SharesPortWith(own)
		if e.SlotOf == nil {
			// Between two buffers this is left out, or workloads that spread together could not both have slots in a zone.
			keys = append(keys, b.Neighbours.KeysSpreadWith(own)...)
		}
		if (sharesPort || len(keys) > 0) && e.mustSpare(b) {
			e.repulsions = append(e.repulsions, newRepulsion(b, keys, sharesPort))
		}
	}
}

func newRepulsion(b *PlannedBuffer, keys []string, sharesPort bool) repulsion {
	r := repulsion{buffer: b, nodes: sets.New[*Node](), domains: map[string]sets.Set[string]{}}
	for _, key := range keys {
		r.domains[key] = sets.New[string]()
	}
	for _, slot := range b.Slots {
		if sharesPort {
			r.nodes.Insert(slot.Node)
		}
		for key, domains := range r.domains {
			if domain, labelled := slot.Node.Object.Labels[key]; labelled {
				domains.Insert(domain)
			}
		}
	}
	return r
}

// repelledBy returns a buffer whose slots the pod would spoil from a node, or nil.
func (e *Evaluation) repelledBy(node *Node) *PlannedBuffer {
	for i := range e.repulsions {
		r := &e.repulsions[i]
		if r.nodes.Has(node) {
			return r.buffer
		}
		for key, domains := range r.domains {
			if domain, labelled := node.Object.Labels[key]; labelled && domains.Has(domain) {
				return r.buffer
			}
		}
	}
	return nil
}

// Repels reports whether the pod could spoil a buffer's slots by other means than room.
func (e *Evaluation) Repels(b *PlannedBuffer) bool {
	return slices.ContainsFunc(e.repulsions, func(r repulsion) bool { return r.buffer == b })
}

// besideSlots returns what planned slots leave of some room on the node, for the plain buffers.
func (n *Node) besideSlots(room Room) *Room {
	if len(n.slots) > 0 {
		n.class.take(&room, &n.held.Demand, +1)
		room.Pods += 1 - n.held.Pods
	}
	return &room
}
