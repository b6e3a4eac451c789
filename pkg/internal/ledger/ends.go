package ledger

import (
	"slices"
	"sort"
	"time"

	"github.com/gpulane/gpulane/pkg/internal/model/placement"
)

// A pod has a known end if it is terminating, or has a deadline, which its kubelet enforces.

// KnownEnd returns when the pod is sure to have gone, and whether there is such a time. One
// that has passed proves nothing any more, and neither does one on a node that is not Ready.
func (o *Occupant) KnownEnd(now time.Time) (end time.Time, known bool) {
	switch lifetime := placement.Lifetime(o.Pod); {
	case o.nominee || !o.Node.ready:
		return end, false
	case o.Pod.DeletionTimestamp != nil:
		end = o.Pod.DeletionTimestamp.Time
	case lifetime > 0:
		end = o.StartedBy(now).Add(lifetime)
	}
	return end, !end.Before(now)
}

// StartedBy returns when the pod began to run, or now if it is still being bound.
func (o *Occupant) StartedBy(now time.Time) time.Time {
	if started, bound := o.Started(); bound {
		return started
	}
	return now
}

// LackFor returns what the node is short of for some pods together, whatever is reserved there.
func (n *Node) LackFor(requests []*Request) Lack {
	var wanted Lack
	for _, request := range requests {
		wanted.add(request.DemandOn(n), 1)
	}
	return n.lackIn(&n.free, &wanted.Demand, wanted.Pods)
}

// Without returns what would still be lacking if a pod had gone.
func (l *Lack) Without(occupant *Occupant) Lack {
	left := *l
	left.subtract(&occupant.Demand, 1)
	return left
}

// MetAt returns the first time, from now on, by which enough of a node's pods have ended to meet the lack.
// The function says when a pod ends, if it does. MetAt returns false if those that do are too few.
func (l *Lack) MetAt(node *Node, now time.Time, endOf func(*Occupant) (time.Time, bool)) (time.Time, bool) {
	ends, times := map[*Occupant]time.Time{}, []time.Time{now}
	for occupant := range node.Occupants {
		if end, known := endOf(occupant); known {
			ends[occupant] = end
			if end.After(now) {
				times = append(times, end)
			}
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	at := sort.Search(len(times), func(i int) bool {
		return l.IsMetBy(node, func(occupant *Occupant) bool {
			end, known := ends[occupant]
			return known && !end.After(times[i])
		})
	})
	if at == len(times) {
		return time.Time{}, false
	}
	return times[at], true
}
