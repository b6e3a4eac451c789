package ledger

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/model/gang"
)

// gangKey identifies a running gang. It includes the lane, or a pod of a lane that
// cannot be evicted could shield a gang by wearing its label.
type gangKey struct {
	gang.Name
	lane string
}

// countInGang adds an occupant to its gang, if it has one, or takes it out.
func (l *Ledger) countInGang(occupant *Occupant, sign int64) {
	if sign > 0 && occupant.Ours && occupant.Pod.DeletionTimestamp == nil && !occupant.isYetToStart() {
		if name, isMember := gang.Of(occupant.Pod); isMember {
			occupant.gang = &gangKey{name, occupant.lane}
		}
	}
	switch key := occupant.gang; {
	case key == nil:
	case sign > 0:
		l.gangs[*key] = append(l.gangs[*key], occupant)
	case len(l.gangs[*key]) == 1:
		delete(l.gangs, *key)
	default:
		at := slices.Index(l.gangs[*key], occupant)
		l.gangs[*key] = slices.Delete(l.gangs[*key], at, at+1)
	}
}

// IsPlaceholder reports whether the occupant is room that is kept for a worker which doesn't exist yet.
func (o *Occupant) IsPlaceholder() bool { return o.nominee && gang.IsPlaceholder(o.Pod) }

// isYetToStart is true of a nominee, unless that is a placeholder whose leader has started. Such room
// may be kept for minutes, so it is reclaimed as the worker would be, and is no shelter from eviction.
func (o *Occupant) isYetToStart() bool {
	return o.nominee && (o.started.IsZero() || !o.IsPlaceholder())
}

// Gang returns the name of the gang that the occupant runs in, and whether there is one.
func (o *Occupant) Gang() (gang.Name, bool) {
	if o.gang == nil {
		return gang.Name{}, false
	}
	return o.gang.Name, true
}

// IsFellowOf reports whether the occupant is in a waiting pod's gang.
func (o *Occupant) IsFellowOf(pod *v1.Pod) bool {
	if o.gang == nil {
		return false
	}
	name, _ := gang.Of(pod)
	return o.gang.Name == name
}

// Fellows returns the members of an occupant's gang that no transaction has removed.
func (l *Ledger) Fellows(member *Occupant) []*Occupant {
	return slices.DeleteFunc(slices.Clone(l.gangs[*member.gang]), (*Occupant).IsRemoved)
}

// Turn returns the pod whose place in the queue is the request's.
func (r *Request) Turn() *v1.Pod {
	if r.Leader != nil {
		return r.Leader
	}
	return r.Pod
}

// Places returns how many such pods a node has room for: now, and if it were empty.
func (e *Evaluation) Places(node *Node) (free, emptied int64) {
	return e.placesIn(node, &node.free), e.placesIn(node, &node.Allocatable)
}

// PlacesWithout returns how many such pods a node would have room for if some pods
// were gone. Those that are on other nodes make no difference.
func (e *Evaluation) PlacesWithout(node *Node, gone []*Occupant) int64 {
	room := node.Free()
	for _, occupant := range gone {
		if occupant.Node == node {
			node.class.occupy(&room, occupant, -1)
		}
	}
	return e.placesIn(node, &room)
}

func (e *Evaluation) placesIn(node *Node, room *Room) int64 {
	times := func(has, takes int64) int64 {
		if takes == 0 {
			return math.MaxInt32
		}
		return min(max(0, has)/takes, math.MaxInt32)
	}
	places := min(times(room.Pods, 1), times(room.MilliCPU, e.Demand.MilliCPU), times(room.Memory, e.Demand.Memory))
	for i := range node.class.offers {
		places = min(places, times(int64(room.gpus[i]), int64(e.verdicts[node.class.index].gpus[i])))
	}
	return places
}

// Also returns the reservation for a later member of the same gang, in the same pool.
func (r *Reservation) Also(member *Request, node *Node) *Reservation {
	return &Reservation{Node: node, Obstacle: Gathered, For: member, over: r.over, overGroupOnly: r.overGroupOnly}
}
