package planner

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/planner/lazysort"
)

// gather picks the node on which room is gathered for a pod, if it is its turn.
func (p *Planner) gather(pod *Pod, d *Decision) {
	if !p.mayGather(pod, d) {
		return
	}
	g := p.newGatherer(pod)
	filters := p.Filters.For(pod.Request, nil)
	for node := range g.closestFirst(g.evaluate(pod.Request)) {
		if filters.LastingRefusal(node) == nil && filters.Filter(node, transient(node)).IsSuccess() {
			g.takeTurn(pod, []Place{{pod.Request, node}}, d)
			break
		}
	}
	d.Contends = g.contends()
}

// access is whether a pod may gather in a pool.
type access uint8

const (
	// hopeless means that the pool would not take the pod even if it were empty, or while a stalemate lasts.
	hopeless access = iota + 1
	// taken means that it is an earlier pod's turn there.
	taken
	open
)

// gatherer ranks the nodes on which a pod, or the members of one gang, could gather room.
type gatherer struct {
	*Planner
	// current is the node on which room is being gathered already, if any.
	current string
	pools   map[*ledger.Pool]access
	// takesOver is set if the pod would come before an older one that gathers, whose
	// room it must leave alone until it gathers too. The planner lacks those reservations.
	takesOver bool
	// goesLast is set if the pod's last turn gained nothing. It then takes no other pod's.
	goesLast bool
	// turn is the one that it would gather in, and timeout its length.
	turn    Turn
	timeout time.Duration
}

func (p *Planner) newGatherer(pod *Pod) *gatherer {
	g := &gatherer{Planner: p, current: pod.Intent.Gathering.Node, pools: map[*ledger.Pool]access{}}
	g.goesLast = pod.Intent.Gathering.TimedOut() && !pod.Intent.Gathering.IsRecalled
	g.timeout = p.Ledger.Policy().Lane(pod.Lane).GatherTimeout
	g.turn = pod.Intent.Gathering.turnAt(p.Conditions.Now, g.timeout)
	isOvertaken := func(other *ledger.Reservation) bool {
		return other.Obstacle == ledger.Gathered && !g.isEarlier(other, pod.Evaluation) && pod.IsLaterPeerOf(other)
	}
	if g.current == "" && slices.ContainsFunc(p.Reservations, isOvertaken) {
		ahead := *p
		ahead.Reservations = slices.DeleteFunc(slices.Clone(p.Reservations), isOvertaken)
		g.Planner = &ahead
		g.takesOver = true
	}
	return g
}

// isOpen reports whether a pod may gather in a node's pool. The first pod that asks answers for its gang.
func (g *gatherer) isOpen(pod *ledger.Evaluation, node *ledger.Node) bool {
	if g.pools[node.Pool()] == 0 {
		g.pools[node.Pool()] = g.accessTo(pod, node)
	}
	return g.pools[node.Pool()] == open
}

func (g *gatherer) accessTo(pod *ledger.Evaluation, node *ledger.Node) access {
	if node.Pool() == nil || !node.Pool().CouldAdmit(pod.Request, pod.Units(node)+pod.Beside) || g.blockersHoldLimit(Place{pod.Request, node}) {
		return hopeless
	}
	own := ledger.GatheredFor(pod.Request, node)
	if slices.ContainsFunc(g.Reservations, func(other *ledger.Reservation) bool { return g.isEarlier(other, pod) && own.Rivals(other) }) {
		return taken
	}
	return open
}

// contends reports whether some pool would let the pod gather if it were first.
func (g *gatherer) contends() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(g.pools)), func(a access) bool { return a != hopeless })
}

// isEarlier reports whether a reservation gathers room for a pod that comes before this one.
func (g *gatherer) isEarlier(reservation *ledger.Reservation, pod *ledger.Evaluation) bool {
	return reservation.Obstacle == ledger.Gathered && (g.goesLast || reservation.Precedes(pod.Request))
}

// site is a node on which room could be gathered, and how far off that is.
type site struct {
	node *ledger.Node
	// complete is when known ends are sure to have made room there. It is zero unless that is before the turn could end.
	complete time.Time
	// moves is set unless room is being gathered here already.
	moves bool
	// gpus and host are what is lacking, the latter in thousandths of the request.
	gpus, host int64
}

func (g *gatherer) sites(pod *ledger.Evaluation) (found []site) {
	for node := range pod.Suited {
		isTaken := func(other *ledger.Reservation) bool { return other.KeepsRoomOn(node) && g.isEarlier(other, pod) }
		if !g.isOpen(pod, node) || slices.ContainsFunc(g.Reservations, isTaken) {
			continue
		}
		lack := pod.Lack(node)
		s := site{
			node:  node,
			moves: node.Name != g.current,
			gpus:  lack.TotalGPUs(),
			host:  1000*lack.MilliCPU/max(1, pod.Demand.MilliCPU) + lack.Memory/max(1, pod.Demand.Memory/1000),
		}
		if at, grace, known := g.completionOn(node, &lack, pod.Request); known && at.Add(grace).Before(g.turn.SureUntil(g.timeout)) {
			s.complete = at.Add(grace)
		}
		found = append(found, s)
	}
	return found
}

func compareSites(a, b *site) int {
	switch {
	// A start that may have been promised is not given up for a node that only seems closer.
	case !a.complete.Equal(b.complete):
		return cmp.Or(trueFirst(!a.complete.IsZero(), !b.complete.IsZero()), a.complete.Compare(b.complete))
	case a.gpus != b.gpus:
		return cmp.Compare(a.gpus, b.gpus)
	// Staying put wins a tie, since what was gathered would be lost.
	case a.moves && !b.moves:
		return 1
	case b.moves && !a.moves:
		return -1
	case a.host != b.host:
		return cmp.Compare(a.host, b.host)
	}
	return strings.Compare(a.node.Name, b.node.Name)
}

// closestFirst yields the nodes that would have room for a pod if their pods ended. Last come those where
// another scheduler's pods hold what is needed: no reservation binds the pods that follow those.
func (g *gatherer) closestFirst(pod *ledger.Evaluation) iter.Seq[*ledger.Node] {
	sites, mayLeave := g.sites(pod), g.mayLeaveFor(pod)
	isOursAndMayLeave := func(occupant *ledger.Occupant) bool { return occupant.Ours && mayLeave(occupant) }
	return func(yield func(*ledger.Node) bool) {
		for _, leaves := range []func(*ledger.Occupant) bool{isOursAndMayLeave, mayLeave} {
			for s := range lazysort.Ascending(sites, compareSites) {
				lack := pod.Lack(s.node)
				if lack.IsMet() && g.wasFruitless(s.node) {
					continue
				}
				if lack.IsMetBy(s.node, leaves) && !yield(s.node) {
					return
				}
			}
		}
	}
}

// mayLeaveFor returns a test of whether room is worth gathering against an occupant. A higher lane's pod
// with no known end tends to run for long, and is never moved for a lower lane.
func (g *gatherer) mayLeaveFor(pod *ledger.Evaluation) func(*ledger.Occupant) bool {
	rules := g.Ledger.Policy()
	rank := rules.Lane(pod.Lane).Rank
	return func(occupant *ledger.Occupant) bool {
		if !isTransient(occupant) || g.isBlocker(occupant) {
			return false
		}
		_, ends := occupant.KnownEnd(g.Conditions.Now)
		return ends || occupant.IsClaim() || rules.Lane(g.Ledger.LaneOf(occupant)).Rank <= rank
	}
}

// isTransient is false of the pods that an emptied node would still have.
func isTransient(occupant *ledger.Occupant) bool { return !occupant.System && !occupant.IsNominee() }

func transient(node *ledger.Node) []*ledger.Occupant {
	return slices.DeleteFunc(slices.Collect(node.Occupants), func(occupant *ledger.Occupant) bool { return !isTransient(occupant) })
}
