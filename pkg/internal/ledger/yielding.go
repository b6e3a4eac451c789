package ledger

import (
	"slices"

	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
)

// keptRoom is what the reservations on a node leave.
type keptRoom struct {
	left Room
	// others are what the reservations need of the resources that a Room leaves out.
	others      []gpu.Amount
	reservation *Reservation
}

// poolReservations is what reservations mean for the rest of their pool.
type poolReservations struct {
	limits []Limit
	// promised are the units that waiting pods will take by right of a guarantee.
	promised int64
	// overLimit is a reservation whose pod needs what is left of a limit that it shares with this one.
	overLimit *Reservation
	// displaced counts the slots on gathered room. As many must be left elsewhere,
	// or the buffer would keep the gathered room from its pod.
	displaced slotCounts
	displacer *Reservation
}

// Respect makes the evaluation honour those of the reservations that bind its pod.
func (e *Evaluation) Respect(reservations []*Reservation) {
	isOwn := func(reservation *Reservation) bool {
		return reservation.Obstacle == Gathered && reservation.For.Turn().UID == e.Turn().UID
	}
	gathers := slices.ContainsFunc(reservations, isOwn)
	for _, reservation := range reservations {
		if isOwn(reservation) {
			continue
		}
		if e.isBoundBy(reservation, gathers) {
			e.bind(reservation)
		} else if reservation.Obstacle == Gathered {
			if e.avoided == nil {
				e.avoided = map[*Node]bool{}
			}
			e.avoided[reservation.Node] = true
		}
	}
}

// isBoundBy reports whether the pod must leave a reservation's room alone. It follows
// the order of the promises: guarantee, warm buffer, gathering, rank, fair share.
func (e *Evaluation) isBoundBy(reservation *Reservation, gathers bool) bool {
	v, pool := e.verdictBeside(reservation), reservation.Node.Pool()
	if e.System || v.entitled {
		return false
	}
	switch reservation.Obstacle {
	case WarmBuffer:
		return reservation.Buffer.Lane != e.Lane
	case Gathered:
		for i := range pool.Buffers {
			if buffer := &pool.Buffers[i]; buffer.IsFor(e.Pod, e.Lane) && pool.ReadySlots(i) > 0 && v.units > 0 && withinShape(buffer, &e.Demand, v.units) {
				return false
			}
		}
		if e.Lifetime > 0 && e.Lifetime <= reservation.LendsFor {
			return false
		}
		// Between two gatherers only the order of turns decides, or each could wait for the other.
		return reservation.Precedes(e.Request) || !gathers && e.IsLaterPeerOf(reservation)
	default:
		return true
	}
}

// verdictBeside is the verdict on a reservation's node. A reservation bears on its whole pool,
// so a pod whose claims that node cannot serve is judged by a node that can.
func (e *Evaluation) verdictBeside(reservation *Reservation) *verdict {
	own := &e.verdicts[reservation.Node.class.index]
	for i := 0; own.units == 0 && e.Claims != nil && i < len(e.verdicts); i++ {
		if e.Ledger.classes[i].pool == reservation.Node.Pool() && e.verdicts[i].units > 0 {
			return &e.verdicts[i]
		}
	}
	return own
}

// IsLaterPeerOf reports whether the pod is of the same rank as one that gathers, and is younger or of another
// tenant. It leaves priority and shares out, since gathering comes before those: they count only once the pod gathers too.
func (e *Evaluation) IsLaterPeerOf(gathering *Reservation) bool {
	// A gang has the place of its first member.
	own, theirs := e.Turn(), gathering.For.Turn()
	isYounger := own.CreationTimestamp.After(theirs.CreationTimestamp.Time)
	return (isYounger || gathering.isContested) && e.Ledger.policy.HaveSameRank(own, theirs)
}

func (e *Evaluation) bind(reservation *Reservation) {
	reservations := e.reservationsIn(reservation.Node.Pool())
	if reservation.For != nil {
		e.keepShare(reservation, reservations)
	}
	if reservation.over == 0 {
		e.keepRoom(reservation, reservations)
	}
}

// keepShare keeps what the reservation's pod needs of the limits that it shares with
// this one, and of what may be lent for good.
func (e *Evaluation) keepShare(reservation *Reservation, reservations *poolReservations) {
	units := e.verdictBeside(reservation).units
	if units == 0 || reservations.overLimit != nil {
		return
	}
	for i := range reservations.limits {
		limit := &reservations.limits[i]
		if !limit.Counts(reservation.For.Pod.Namespace, reservation.For.Lane) || !reservation.keepsShareOf(limit) {
			continue
		}
		limit.Left -= reservation.units() + reservation.unplaced
		if units > limit.Left {
			reservations.overLimit = reservation
		}
	}
	if reservation.Obstacle == Guaranteed {
		pool := reservation.Node.Pool()
		reservations.promised += reservation.units() + reservation.unplaced
		if reservation.unplaced > 0 && units > pool.Capacity-pool.Used-reservations.promised {
			reservations.overLimit = reservation
		}
	}
	if reservation.Obstacle == Gathered && reservation.over == 0 && !reservation.Node.Pool().mayBorrowBeside(e.Request, units, reservation) {
		reservations.overLimit = reservation
	}
}

func (e *Evaluation) keepRoom(reservation *Reservation, reservations *poolReservations) {
	node := reservation.Node
	if e.kept == nil {
		e.kept = map[*Node]*keptRoom{}
	}
	if e.kept[node] == nil {
		e.kept[node] = &keptRoom{left: node.Free(), reservation: reservation}
	}
	left := &e.kept[node].left
	before := *left
	if buffer := reservation.Buffer; buffer != nil {
		shape := gpu.Demand{MilliCPU: buffer.MilliCPU, Memory: buffer.Memory, GPUs: []gpu.Amount{{Resource: node.Counted(), Units: buffer.GPUs}}}
		node.class.take(left, &shape, reservation.slots)
		for _, occupant := range reservation.leaving {
			node.class.occupy(left, occupant, -1)
		}
		// What the leaving pods give back beyond the slots is not free yet, so it makes up for no other reservation.
		left.limitTo(&before)
		return
	}
	node.class.take(left, reservation.For.DemandOn(node), +1)
	e.kept[node].others = gpu.Sum(e.kept[node].others, reservation.For.Demand.Others...)
	for i, buffer := range node.Pool().Buffers {
		if reservation.Obstacle == Gathered && buffer.Lane != reservation.For.Lane && buffer.Lane != e.Lane {
			reservations.displaced[i] += node.slotsIn(&before, i) - node.slotsIn(left, i)
			reservations.displacer = reservation
		}
	}
}

func (e *Evaluation) reservationsIn(pool *Pool) (reservations *poolReservations) {
	for i, c := range e.Ledger.classes {
		if c.pool != pool {
			continue
		}
		if e.verdicts[i].reservations != nil {
			return e.verdicts[i].reservations
		}
		if reservations == nil {
			reservations = &poolReservations{limits: pool.Limits(e.Pod.Namespace, e.Lane)}
		}
		e.verdicts[i].reservations = reservations
	}
	return reservations
}

// LeavesRoomOn reports whether a reservation on a node binds the pod.
func (e *Evaluation) LeavesRoomOn(node *Node) bool { return e.kept[node] != nil }

// YieldsInPoolOf reports whether any reservation in a node's pool binds the pod. One on another
// node may keep the pod off this one too, by its part of a limit, of a loan or of a buffer's slots.
func (e *Evaluation) YieldsInPoolOf(node *Node) bool {
	return e.verdicts[node.class.index].reservations != nil
}

// IsGatheredOn reports whether room on a node is gathered for a pod that this one could take it from.
func (e *Evaluation) IsGatheredOn(node *Node) bool { return e.avoided[node] }

// IsGuaranteedToOthers reports whether a waiting pod within its guarantee is about to
// take free room on a node, or the rest of a limit there, that this pod would compete for.
func (e *Evaluation) IsGuaranteedToOthers(node *Node) bool {
	// Such reservations are made first, so each is the one that its node or limit remembers.
	if kept := e.kept[node]; kept != nil && kept.reservation.Obstacle == Guaranteed {
		return true
	}
	inPool := e.verdicts[node.class.index].reservations
	return inPool != nil && inPool.overLimit != nil && inPool.overLimit.Obstacle == Guaranteed
}

// ReservationOn returns a reservation that keeps the pod off a node where it would fit, or nil.
func (e *Evaluation) ReservationOn(node *Node) *Reservation {
	v := &e.verdicts[node.class.index]
	if v.reservations == nil || node == e.nominated || v.obstacles.Has(OverLimit|Guaranteed) || e.Fit(node) != 0 {
		return nil
	}
	if e.hasSlotOn(node) && !e.IsGuaranteedToOthers(node) {
		return nil
	}
	if kept := e.kept[node]; kept != nil && !e.fitsBeside(kept, node) {
		return kept.reservation
	}
	if v.reservations.overLimit != nil || v.reservations.displacer == nil {
		return v.reservations.overLimit
	}
	x, before := &node.Pool().slots, node.state.space()
	if kept := e.kept[node]; kept != nil {
		// The slots on the reserved room are counted as displaced already, and cannot be lost twice.
		before = node.class.spaceOf(node.besideSlots(kept.left))
	}
	after := before.without(&e.Demand, v.fresh)
	for i := range x.buffers {
		lost := before.slots(&x.buffers[i], i) - after.slots(&x.buffers[i], i)
		if displaced := v.reservations.displaced[i]; displaced > 0 && lost > 0 && x.alone[i]-displaced-lost < x.ready[i] {
			return v.reservations.displacer
		}
	}
	return nil
}

// fitsBeside reports whether the pod fits in what reservations leave of a node.
func (e *Evaluation) fitsBeside(kept *keptRoom, node *Node) bool {
	v := &e.verdicts[node.class.index]
	takesReserved := func(amount gpu.Amount) bool {
		reserved := gpu.UnitsOf(kept.others, amount.Resource)
		balance, known := node.balanceOf(amount.Resource)
		return reserved > 0 && known && amount.Units > balance-reserved
	}
	return e.hostFits(&kept.left) && v.gpusFit(node.class, &kept.left) && v.largestGrantFits(node.class, &kept.left) &&
		!slices.ContainsFunc(e.Demand.Others, takesReserved)
}
