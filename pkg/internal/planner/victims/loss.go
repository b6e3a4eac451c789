package victims

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

// loss is what evicting some pods destroys. Less is better, in the order of the fields. Victims come
// from the highest share first, so the lower of two shares is the greater loss.
type loss struct {
	// forFairness is set if only its tenant's share lets some victim go, and fairShare is then the lowest of those shares.
	forFairness bool
	fairShare   ledger.Share
	// moves counts the pods that are moved.
	moves int
	gpus  int64
	rank  int32
	// share is the lowest among the victims' tenants. It is the same for all in a pool that is not shared by weights.
	share    ledger.Share
	priority int32
	seconds  int64
	pods     int
}

var (
	noShare = ledger.Share{Top: math.Inf(1)}
	noLoss  = loss{rank: math.MinInt32, share: noShare, priority: math.MinInt32}
)

func (l loss) plus(other loss) loss {
	if other.forFairness && (!l.forFairness || other.fairShare.Compare(l.fairShare) < 0) {
		l.forFairness = true
		l.fairShare = other.fairShare
	}
	if other.share.Compare(l.share) < 0 {
		l.share = other.share
	}
	l.moves += other.moves
	l.gpus += other.gpus
	l.rank = max(l.rank, other.rank)
	l.priority = max(l.priority, other.priority)
	l.seconds += other.seconds
	l.pods += other.pods
	return l
}

func (l loss) compare(other loss) int {
	switch {
	case l.forFairness && !other.forFairness:
		return 1
	case other.forFairness && !l.forFairness:
		return -1
	case l.fairShare != other.fairShare:
		return other.fairShare.Compare(l.fairShare)
	case l.moves != other.moves:
		return cmp.Compare(l.moves, other.moves)
	case l.gpus != other.gpus:
		return cmp.Compare(l.gpus, other.gpus)
	case l.rank != other.rank:
		return cmp.Compare(l.rank, other.rank)
	case l.share != other.share:
		return other.share.Compare(l.share)
	case l.priority != other.priority:
		return cmp.Compare(l.priority, other.priority)
	case l.seconds != other.seconds:
		return cmp.Compare(l.seconds, other.seconds)
	}
	return cmp.Compare(l.pods, other.pods)
}

// LosesLess reports whether evicting some pods destroys less than evicting others.
func LosesLess(book *ledger.Ledger, now time.Time, some, others []*ledger.Occupant) bool {
	total := func(occupants []*ledger.Occupant) loss {
		sum := noLoss
		for _, occupant := range occupants {
			lane := book.Policy().Lane(book.LaneOf(occupant))
			sum = sum.plus(lossOf(occupant, &lane, occupant.Node.Pool().HeldShare(occupant.Pod.Namespace, lane.Name), now))
		}
		return sum
	}
	return total(some).compare(total(others)) < 0
}

func lossOf(occupant *ledger.Occupant, lane *policy.Lane, share ledger.Share, now time.Time) loss {
	started, _ := occupant.Started()
	running := max(0, now.Sub(started))
	return loss{gpus: occupant.Demand.TotalGPUs(), rank: lane.Rank, share: share, priority: occupant.Priority, seconds: int64(running / time.Second), pods: 1}
}

// losesMore reports whether every plan for a node that lacks so many GPUs is sure to lose more than a given loss, if no limit is in the way.
func (j *judge) losesMore(node *ledger.Node, gpus int64, p *preemptor, than *loss) bool {
	if j.leastLoss(node, gpus, p, p.highestShare).compare(*than) > 0 {
		return true
	}
	if p.highestShare == (ledger.Share{}) {
		return false
	}
	// Few nodes have a pod of the tenant with the pool's highest share.
	return j.leastLoss(node, gpus, p, node.Pool().HighestShareOn(node)).compare(*than) > 0
}

// leastLoss is what no plan for a node loses less than, if none of its tenants has more than a given share.
func (j *judge) leastLoss(node *ledger.Node, gpus int64, p *preemptor, highest ledger.Share) loss {
	if j.moving != nil {
		least := noLoss
		least.moves = 1
		least.gpus = gpus
		return least
	}
	floor, now := node.VictimFloor(), j.conditions.Now
	least := loss{gpus: gpus, rank: floor.Rank, share: highest, priority: floor.Priority, seconds: int64(floor.RunningFor(now) / time.Second)}
	if p.fairness != nil && !p.mayOutrank(floor) && !p.mayOutlast(floor, now) {
		least.forFairness = true
		least.fairShare = highest
	}
	return least
}

func comparePlans(a, b Plan) int {
	if order := a.loss.compare(b.loss); order != 0 {
		return order
	}
	return strings.Compare(a.Node.Name, b.Node.Name)
}
