package ledger

import (
	"cmp"
	"time"

	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

// Reservation is room on a node that some pods must leave alone, though nobody holds
// it yet. Unlike a nomination it binds only those, and is no part of any total.
type Reservation struct {
	Node *Node
	// Obstacle is Guaranteed, Gathered or WarmBuffer.
	Obstacle Obstacles
	// For is the waiting pod, or else Buffer is the buffer, that the room is for.
	For    *Request
	Buffer *policy.Buffer

	// over are the limits that keep the pod waiting. Only they are gathered then:
	// room would stand idle for as long as they last.
	over Obstacles
	// overGroupOnly is set if, of the pod's quotas, only its group's is in the way.
	overGroupOnly bool
	// isContested is set if the pod that is being scheduled is another tenant of the same lane, in a pool
	// that is shared by weights. fairOrder is negative if, at equal rank, the reservation's pod has the lower share.
	isContested bool
	fairOrder   int
	// Until is when gathered room lapses, unless its turn is renewed.
	Until time.Time
	// LendsFor is for how long from now the gathered room cannot be complete. A pod that is sure to end sooner may use it.
	LendsFor time.Duration
	// unplaced are the units of more such pods, for which no node was sought.
	unplaced int64
	// slots is how many of the buffer's slots are reserved. The leaving pods will give back a part of their room.
	slots   int64
	leaving []*Occupant
}

// GatheredFor returns the reservation that gathers room for a pod on a node.
func GatheredFor(request *Request, node *Node) *Reservation {
	reservation := &Reservation{Node: node, Obstacle: Gathered, For: request}
	reservation.over = node.Pool().Judge(request, reservation.units()+request.Beside) & OverLimit
	if reservation.over.Has(NamespaceLimit) {
		quota, _ := node.Pool().QuotaExceededBy(request, reservation.units()+request.Beside)
		reservation.overGroupOnly = quota.IsGroup
	}
	return reservation
}

// WeighAgainst compares the shares of the reservation's pod and of the pod that is being scheduled. That is done
// once, before any search, since a gang's share would rise with each member that a plan adds.
func (r *Reservation) WeighAgainst(pod *Request) {
	pool := r.Node.Pool()
	// Shares order lanes of equal rank too. Were age to decide between those, three pods could each come before the next.
	if pool.FairShare == nil || policy.IsSystem(pod.Turn()) || !r.For.rules.HaveSameRank(r.For.Turn(), pod.Turn()) {
		return
	}
	r.isContested = r.For.Lane == pod.Lane && r.For.Pod.Namespace != pod.Pod.Namespace
	r.fairOrder = pool.Order(r.For.Pod.Namespace, r.For.Lane).Compare(pool.Order(pod.Pod.Namespace, pod.Lane))
}

// Precedes reports whether the reservation's pod has its turn to gather before the pod that is
// being scheduled. Shares count only if the reservation has been weighed against that pod.
func (r *Reservation) Precedes(pod *Request) bool {
	return cmp.Or(r.fairOrder, pod.rules.CompareStrictly(r.For.Turn(), pod.Turn())) < 0
}

// keepsShareOf reports whether the reservation's pod has its part of a limit kept. One that a
// narrower quota holds doesn't, since that part would stand idle for as long as the quota does.
func (r *Reservation) keepsShareOf(limit *Limit) bool {
	return !r.over.Has(NamespaceLimit) || limit.scope.namespace != "" || limit.scope.group != "" && r.overGroupOnly
}

// IsOverLimit reports whether a limit keeps the reservation's pod waiting.
func (r *Reservation) IsOverLimit() bool { return r.over != 0 }

// KeepsRoomOn is false on every node while a limit keeps the reservation's pod waiting.
func (r *Reservation) KeepsRoomOn(node *Node) bool { return r.Node == node && r.over == 0 }

// Leaving returns the pods whose room a reservation for a buffer counts on.
func (r *Reservation) Leaving() []*Occupant { return r.leaving }

// Rivals reports whether two gatherings may not go on at once: there is one for
// each pool and lane, beside one for each namespace that waits for its own quota.
func (r *Reservation) Rivals(other *Reservation) bool {
	return other.Obstacle == Gathered && r.Node.Pool() == other.Node.Pool() && r.For.Lane == other.For.Lane && r.over.Has(NamespaceLimit) == other.over.Has(NamespaceLimit) &&
		(!r.over.Has(NamespaceLimit) || r.For.Pod.Namespace == other.For.Pod.Namespace)
}

// GuaranteedTo returns the reservation on the free room that a waiting pod would take
// by right of a guarantee, after earlier reservations. It is nil if there is none.
func (l *Ledger) GuaranteedTo(request *Request, earlier []*Reservation) *Reservation {
	e := l.Evaluate(request)
	for i, c := range l.classes {
		if v := &e.verdicts[i]; v.entitled {
			v.entitled = c.pool.entitles(request.Pod.Namespace, request.Lane, v.units, promised(c.pool, earlier))
		}
	}
	for _, reservation := range earlier {
		e.bind(reservation)
	}
	if nodes := e.shortlist(1, func(c *class) bool { return e.verdicts[c.index].entitled }); len(nodes) > 0 {
		return &Reservation{Node: nodes[0], Obstacle: Guaranteed, For: request}
	}
	return nil
}

// StandFor makes the last of some reservations stand for so many pods in all, as far as
// their guarantee goes.
func (r *Reservation) StandFor(pods int64, reservations []*Reservation) {
	pool, promises := r.Node.Pool(), promised(r.Node.Pool(), reservations)
	pool.eachGuarantee(r.For.Pod.Namespace, r.For.Lane, func(scope tenant, guaranteed int64) {
		left := (guaranteed - pool.usedBy(scope) - promises[scope]) / r.units()
		r.unplaced = max(r.unplaced, min(pods-1, left)*r.units())
	})
}

// MayBeEntitled is a quick test, false only if GuaranteedTo would return nil.
func (l *Ledger) MayBeEntitled(request *Request) bool {
	if request.Claims != nil {
		return request.Claims.Problem == nil
	}
	for _, pool := range l.policy.Pools() {
		for _, amount := range request.Demand.GPUs {
			if l.pools[poolKey{name: pool.Name}].Entitles(request.Pod.Namespace, request.Lane, amount.Units) {
				return true
			}
		}
	}
	return false
}

func promised(pool *Pool, reservations []*Reservation) map[tenant]int64 {
	units := map[tenant]int64{}
	for _, reservation := range reservations {
		if reservation.Node.Pool() == pool {
			namespace, lane := reservation.For.Pod.Namespace, reservation.For.Lane
			promise := func(scope tenant) { units[scope] += reservation.units() + reservation.unplaced }
			promise(tenant{lane: lane})
			pool.eachTenant(namespace, lane, promise)
		}
	}
	return units
}

func (r *Reservation) units() int64 { return r.For.DemandOn(r.Node).Units(r.Node.Counted()) }

// AwaitsRefill reports whether a plain buffer that awaits room lacks slots.
func (l *Ledger) AwaitsRefill() bool {
	l.settle()
	for _, rules := range l.policy.Pools() {
		for i := range rules.Buffers {
			if rules.Buffers[i].AwaitsRoom && !rules.Buffers[i].Planned && l.pools[poolKey{name: rules.Name}].MissingSlots(i) > 0 {
				return true
			}
		}
	}
	return false
}

// SlotsToCome returns the reservations on room that will be a slot of such a
// buffer once the node's leaving pods have gone. Without them, the first
// victim's GPU would be taken before the second victim had stopped.
func (l *Ledger) SlotsToCome(leaving []*Occupant) (reservations []*Reservation) {
	l.settle()
	coming := map[*policy.Buffer]int64{}
	for len(leaving) > 0 {
		node, n := leaving[0].Node, 1
		for n < len(leaving) && leaving[n].Node == node {
			n++
		}
		future := node.Free()
		for _, occupant := range leaving[:n] {
			node.class.occupy(&future, occupant, -1)
		}
		for i := 0; node.Pool() != nil && i < len(node.Pool().Buffers); i++ {
			buffer, now := &node.Pool().Buffers[i], node.Slots(i)
			if more := min(node.slotsIn(&future, i)-now, node.Pool().MissingSlots(i)-coming[buffer]); buffer.AwaitsRoom && more > 0 {
				coming[buffer] += more
				reservations = append(reservations, &Reservation{Node: node, Obstacle: WarmBuffer, Buffer: buffer, slots: now + more, leaving: leaving[:n]})
				break
			}
		}
		leaving = leaving[n:]
	}
	return reservations
}
