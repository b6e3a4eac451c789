package planner

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
	"github.com/gpulane/gpulane/pkg/internal/planner/victims"
)

const (
	// mostMoveSearches bounds the searches for one pod, gang or slot. Each leaves out the pods that the last found no place for.
	mostMoveSearches = 3
	// mostMovePlans bounds the plans of one search whose replacements are tried.
	mostMovePlans = 16
)

// Move is a running pod that is evicted, and the free place that is kept for its replacement.
type Move struct {
	Pod *ledger.Occupant
	To  Place
}

// room is a way to make room by moving pods: the places that it is for, and the pods in their way.
type room struct {
	places []Place
	moved  []*ledger.Occupant
}

// mover seeks moves for one pod, gang or warm slot.
type mover struct {
	*Planner
	// gets is how many GPUs that is. Fewer must move.
	gets int64
	// rooms returns the ways to make room, the fewest moves first. It leaves the ledger as it was.
	rooms func(*victims.Moving) []room
	// gains, if set, has the last word, once the pods and their replacements have changed places in the ledger.
	gains func() bool
}

// find returns the first room whose pods all have other places now. It also reports whether any lacked only that.
func (m *mover) find(withoutConsent bool) (found room, moves []Move, lacksPlaces bool) {
	var placeless []*ledger.Occupant
	isPlaceless := func(pod *ledger.Occupant) bool { return slices.ContainsFunc(placeless, pod.IsReplicaOf) }
	for range mostMoveSearches {
		before := len(placeless)
		moving := &victims.Moving{MostGPUs: m.gets - 1, WithoutConsent: withoutConsent, Moved: sets.New[types.UID](), Placeless: placeless}
		for _, r := range m.rooms(moving) {
			if slices.ContainsFunc(r.moved, isPlaceless) {
				continue
			}
			moves, unplaced := m.placeReplacements(r)
			if moves != nil {
				return r, moves, false
			}
			lacksPlaces = true
			if unplaced != nil {
				placeless = append(placeless, unplaced)
			}
		}
		if len(placeless) == before {
			break
		}
	}
	return room{}, nil, lacksPlaces
}

// placeReplacements returns a move for each of a room's pods, or else none and the first pod whose replacement has no free place, if any.
func (m *mover) placeReplacements(r room) (moves []Move, unplaced *ledger.Occupant) {
	txn := m.Ledger.Begin()
	defer txn.RollBack()
	keep := func(place Place) (undo func()) {
		txn.Nominate(place.Request, place.Node)
		return m.Filters.Assume(place.Request.Pod, place.Node)
	}
	for _, place := range r.places {
		defer keep(place)()
	}
	txn.Remove(r.moved)
	largestFirst := slices.SortedStableFunc(slices.Values(r.moved), func(a, b *ledger.Occupant) int {
		return cmp.Compare(b.Demand.TotalGPUs(), a.Demand.TotalGPUs())
	})
	for _, pod := range largestFirst {
		replacement := m.Ledger.Request(placement.ReplacementOf(pod.Pod, m.Conditions.Now))
		node := m.freePlace(txn, replacement, r.moved)
		if node == nil {
			return nil, pod
		}
		moves = append(moves, Move{pod, Place{replacement, node}})
		defer keep(Place{replacement, node})()
	}
	if m.gains != nil && !m.gains() {
		return nil, nil
	}
	return moves, nil
}

// freePlace returns the best node that has room for a replacement now, or nil. The moved
// pods have been removed, so that none counts against a limit or a filter beside its own replacement.
func (m *mover) freePlace(txn *ledger.Txn, replacement *ledger.Request, moved []*ledger.Occupant) *ledger.Node {
	rules := m.Ledger.Policy()
	if len(replacement.Invalid) > 0 || rules.Lane(replacement.Lane).StandingOf(rules.NamespaceLabels(replacement.Pod.Namespace)) != policy.LaneOpen || m.Filters.HasExtender(replacement.Pod) {
		return nil
	}
	// Its place is kept before it exists, so nothing says that it will end in time to be lent gathered room.
	replacement.Lifetime = 0
	evaluation, filters := m.evaluate(replacement), m.Filters.For(replacement, moved)
	nodes := slices.DeleteFunc(evaluation.Shortlist(mostNodes), func(node *ledger.Node) bool {
		isVacated := slices.ContainsFunc(moved, func(pod *ledger.Occupant) bool { return pod.Node == node })
		return isVacated || !node.IsReady() || evaluation.Fit(node) != 0 || evaluation.IsGatheredOn(node)
	})
	for _, node := range nodes {
		if filters.Filter(node, nil).IsSuccess() && m.sparesSlots(txn, Place{replacement, node}, moved) {
			return node
		}
	}
	return nil
}

// sparesSlots reports whether a replacement's place can be kept from now on, while the moved pods are still
// there, at no buffer's cost. It may have the right to a slot, but using that would only have others evicted or moved.
func (m *mover) sparesSlots(txn *ledger.Txn, place Place, moved []*ledger.Occupant) bool {
	pool := place.Node.Pool()
	if len(m.Ledger.PlannedBuffers()) == 0 && (pool == nil || len(pool.Buffers) == 0) {
		return true
	}
	defer txn.RollBackTo(txn.Checkpoint())
	txn.Restore(moved)
	if m.Ledger.Evaluate(place.Request).TakesSlot(place.Node) {
		return false
	}
	if pool == nil {
		return true
	}
	before := pool.CountSlots()
	txn.Nominate(place.Request, place.Node)
	return pool.HasSlots(before)
}

// isFreeInAll is the quick test before a search: whether the cluster has so many GPUs free, however scattered.
func (p *Planner) isFreeInAll(gpus int64) bool {
	for node := range p.Ledger.EachNode {
		gpus -= node.IdleUnits()
		if gpus <= 0 {
			return true
		}
	}
	return false
}

// moveFor decides on moves for a waiting pod or gang, if it is time for them. In a preview it suggests those that are not made.
func (p *Planner) moveFor(pod *Pod, members []*ledger.Request, gets int64, d *Decision, rooms func(*preemption, *victims.Moving) []room) {
	why, barred := p.barredItself(pod.Pod, d)
	from := pod.Turn().CreationTimestamp.Add(p.Ledger.Policy().Lane(pod.Lane).GatherAfter)
	isDue := p.Ledger.Policy().AllowsMoves() && !barred
	var dueLater time.Time
	if isDue && p.Conditions.Now.Before(from) {
		d.retryBy(from)
		dueLater = from
		isDue = false
	}
	d.retryBy(why.Until)
	d.awaitsMoves = isDue
	if !isDue && p.Mode != Preview || !p.isFreeInAll(gets) {
		return
	}

	s := p.newPreemption(pod, members)
	others := *p
	// The pod gets its room elsewhere, so what it has gathered is free for the replacements.
	others.Reservations = slices.DeleteFunc(slices.Clone(p.Reservations), func(r *ledger.Reservation) bool {
		return r.Obstacle == ledger.Gathered && r.For.Turn().UID == pod.Turn().UID
	})
	m := &mover{Planner: &others, gets: gets, rooms: func(moving *victims.Moving) []room { return rooms(s, moving) }}
	if isDue {
		found, moves, lacksPlaces := m.find(false)
		if moves != nil {
			s.concludeMoves(d, found, moves, len(members) > 0)
			return
		}
		if lacksPlaces {
			// A place may come up on a node that is of no use to the pod itself, and so doesn't wake it.
			d.retryBy(p.Conditions.Now.Add(recheckAfter))
		}
	}
	if p.Mode == Preview {
		m.suggest(d, dueLater)
	}
}

func (s *preemption) concludeMoves(d *Decision, found room, moves []Move, forGang bool) {
	s.conclude(d, found.places, found.moved)
	d.Moves = moves
	switch {
	case forGang && d.DryRun:
		d.Node = found.places[0].Node.Name
	case forGang:
		d.Places = found.places
	default:
		d.KeepUntil = d.RetryAt
	}
}

// move seeks pods to move for a pod on its own.
func (p *Planner) move(pod *Pod, d *Decision) {
	p.moveFor(pod, nil, gpusOf(pod.Request), d, func(s *preemption, moving *victims.Moving) (rooms []room) {
		txn := p.Ledger.Begin()
		defer txn.RollBack()
		txn.Remove(s.leaving)
		search, filters := victims.ForPod(p.Ledger, s.evaluateAnew, s.leaving, p.Conditions), p.Filters.For(pod.Request, s.leaving)
		search.Move(moving)
		search.RuleOut(ruledOutBy(filters))
		tried := 0
		for plan := range search.Plans {
			passes := s.mayKeepRoomOn(plan.Node) && filters.Filter(plan.Node, plan.Victims).IsSuccess()
			if passes && len(plan.Victims) == 0 {
				// Its room is on its way with no move.
				return nil
			}
			if passes {
				rooms = append(rooms, room{[]Place{{pod.Request, plan.Node}}, plan.Victims})
			}
			tried++
			if len(rooms) == mostMovePlans || tried == mostNodes {
				break
			}
		}
		d.retryBy(search.Spared().Until)
		return rooms
	})
}

// move seeks pods to move for a whole gang, in the domains that have the most room first.
func (g *Gang) move(leader *Pod, d *Decision) {
	// If only some members are needed, they may be the smallest.
	var gets int64
	for _, member := range slices.SortedFunc(slices.Values(g.members), compareSizes)[:min(len(g.members), g.state.Needed)] {
		gets += gpusOf(member)
	}
	if gets == 0 {
		return
	}
	g.moveFor(leader, g.members, gets, d, func(s *preemption, moving *victims.Moving) (rooms []room) {
		domains := g.roomiestDomains()
		for _, domain := range domains[:min(len(domains), max(2, mostMembersPlanned/g.state.Needed))] {
			left := *moving
			left.Moved = moving.Moved.Clone()
			search := &gangSearch{preemption: s, mayEvict: true, decision: &Decision{}, moving: &left}
			places, moved := search.run(g, domain.name, g.members)
			d.retryBy(search.decision.RetryAt)
			if places != nil && len(moved) == 0 {
				// Its room is on its way with no move.
				return nil
			}
			if places != nil && g.mayKeep(places) {
				rooms = append(rooms, room{places, moved})
			}
		}
		slices.SortStableFunc(rooms, func(a, b room) int { return cmp.Compare(len(a.moved), len(b.moved)) })
		return rooms
	})
}
