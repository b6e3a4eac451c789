package victims

import (
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

// preemptor is the pod or the buffer that room is made for in one pool, with what gives it the right to evict.
type preemptor struct {
	lane policy.Lane
	// entitled is set if it stays within a guarantee.
	entitled bool
	// pod is nil for a buffer.
	pod      *v1.Pod
	priority int32
	// fairness is nil unless it may evict to even out shares. No tenant of the pool has a share above highestShare.
	fairness     *fairness
	highestShare ledger.Share
}

// preemptorOn returns the pod as a preemptor in a node's pool.
func preemptorOn(pod *ledger.Evaluation, node *ledger.Node, entitled bool) preemptor {
	p := preemptor{lane: pod.Ledger.Policy().Lane(pod.Lane), highestShare: node.Pool().HighestShare()}
	if pod.SlotOf != nil {
		return p
	}
	p.entitled = entitled
	p.pod = pod.Pod
	p.priority = corev1helpers.PodPriority(pod.Pod)
	p.fairness = fairnessOf(pod, node)
	return p
}

// outranks reports whether a preemptor beats a pod, and whether it does so even if
// the pod is within a guarantee.
func (p *preemptor) outranks(occupant *ledger.Occupant, lane *policy.Lane) (beats, beatsGuarantee bool) {
	beatsGuarantee = p.pod != nil && lane.Name == p.lane.Name && p.priority > occupant.Priority && p.pod.Namespace == occupant.Pod.Namespace
	return beatsGuarantee || p.entitled || p.lane.Rank > lane.Rank, beatsGuarantee
}

// mayOutrank is a quick test for a whole node. If it is false, the preemptor outranks none of its pods.
func (p *preemptor) mayOutrank(floor ledger.VictimFloor) bool {
	return p.entitled || p.lane.Rank > floor.Rank || p.pod != nil && p.lane.Rank == floor.Rank && p.priority > floor.Priority
}

// outlasts reports whether the preemptor may evict a lane's pods once they are past its maxRuntime.
func (p *preemptor) outlasts(lane *policy.Lane) bool {
	return p.pod != nil && lane.MaxRuntime > 0 && p.lane.Rank >= lane.Rank
}

// mayOutlast is a quick test for a whole node. If it is false, the preemptor may evict none of its pods by their maxRuntime yet.
func (p *preemptor) mayOutlast(floor ledger.VictimFloor, now time.Time) bool {
	return p.pod != nil && floor.Expires != 0 && p.lane.Rank >= floor.Rank && now.UnixNano() >= floor.Expires
}

// Right is what lets a preemptor evict a pod.
type Right uint8

// The rights.
const (
	// ByPrecedence is a higher lane, a guarantee, or a higher priority in one namespace.
	ByPrecedence Right = iota
	// ByTakingCover is a higher priority over a covered pod, which holds only if the guarantee then covers the preemptor.
	ByTakingCover
	ByMaxRuntime
	ByShare
	ToMove
	noRight
)

// EvictsOnlyBy reports whether every victim goes by one right.
func (p *Plan) EvictsOnlyBy(right Right) bool {
	return !slices.ContainsFunc(p.Victims, func(victim *ledger.Occupant) bool { return p.Rights[victim] != right })
}

// rightOver returns what lets the preemptor evict a pod that has run since some time, and notes why if nothing does.
func (j *judge) rightOver(p *preemptor, occupant *ledger.Occupant, lane *policy.Lane, since time.Time) Right {
	now := j.conditions.Now
	switch {
	case j.moving != nil:
		return j.rightToMove(p, occupant, lane)
	case !j.book.Evictable(occupant):
		j.spared.note(NotEvictable, time.Time{})
		return noRight
	case p.pod != nil && occupant.IsFellowOf(p.pod):
		j.spared.note(OwnGang, time.Time{})
		return noRight
	}

	beats, beatsGuarantee := p.outranks(occupant, lane)
	var expiry time.Time
	if p.outlasts(lane) {
		expiry = since.Add(lane.MaxRuntime)
	}
	mustTakeCover := beatsGuarantee && j.isCovered(occupant) && j.isAwaitedByRival(p, occupant.Node.Pool())
	switch {
	case beatsGuarantee && !mustTakeCover:
		return ByPrecedence
	case !expiry.IsZero() && !now.Before(expiry):
		return ByMaxRuntime
	case mustTakeCover:
		return ByTakingCover
	case !beats && !p.fairness.concerns(occupant, lane) && !expiry.IsZero():
		j.spared.note(NotExpired, expiry)
		return noRight
	case !beats && !p.fairness.concerns(occupant, lane):
		j.spared.note(NotOutranked, time.Time{})
		return noRight
	case !beats && !p.fairness.hasSurplusFor(occupant):
		j.spared.note(NoHigherShare, expiry)
		return noRight
	case j.isCovered(occupant) || !p.entitled && j.isCoveredOnceShrunk(occupant):
		j.spared.note(WithinGuarantee, Earlier(expiry, now.Add(recheckAfter)))
		return noRight
	case beats:
		return ByPrecedence
	}
	if from := p.fairness.settlesAt(j.conditions); now.Before(from) {
		p.fairness.isPutOff = true
		j.spared.note(SharesUnsettled, Earlier(expiry, from))
		return noRight
	}
	return ByShare
}

// isAwaitedByRival reports whether a pod waits for a pool that could evict the preemptor as a borrower, and be evicted for
// a guarantee in its turn. If the preemptor displaced a covered pod only to borrow, the three would evict one another for ever.
func (j *judge) isAwaitedByRival(p *preemptor, pool *ledger.Pool) bool {
	if j.conditions.Demand == nil {
		return false
	}
	isAwaited, known := j.awaitedByRival[pool]
	if !known {
		isAwaited = slices.ContainsFunc(j.book.Policy().LaneNames(), func(lane string) bool { return j.hasRivalIn(lane, p, pool) })
		j.awaitedByRival[pool] = isAwaited
	}
	return isAwaited
}

func (j *judge) hasRivalIn(laneName string, p *preemptor, pool *ledger.Pool) bool {
	lane := j.book.Policy().Lane(laneName)
	isHigher, sharesFairly := lane.Rank > p.lane.Rank, lane.Name == p.lane.Name && p.fairness != nil
	if !lane.Evictable || !isHigher && !sharesFairly {
		return false
	}
	// A rival that has just been evicted waits again only once its controller has replaced it.
	namespaces := slices.AppendSeq(j.conditions.Returning(pool, lane.Name), maps.Keys(j.conditions.Demand(pool, lane.Name)))
	return slices.ContainsFunc(namespaces, func(namespace string) bool { return isHigher || namespace != p.pod.Namespace })
}

// Hold reports whether the rights over a plan's victims hold once a waiting pod has so many more units. The victims have been
// removed in a transaction. That final set is what counts: sparing a victim of the pod's own side raises what that side holds again.
func (r Rights) Hold(pod *ledger.Request, units int64) bool {
	for victim, right := range r {
		pool := victim.Node.Pool()
		if !victim.IsRemoved() || pool == nil {
			continue
		}
		if right == ByShare && !isFairTo(victim, pod, units) {
			return false
		}
		if right == ByTakingCover && !pool.StaysWithinGuarantee(pod.Pod.Namespace, pod.Lane, units) {
			return false
		}
	}
	return true
}

// Spared is why the victims stay if the rights don't hold. No event says when a rival stops waiting.
func (r Rights) Spared(now time.Time) Spared {
	for _, right := range r {
		if right == ByTakingCover {
			return Spared{Reason: WithinGuarantee, Until: now.Add(recheckAfter)}
		}
	}
	return Spared{Reason: TooFew}
}

// mayHaveRightOn is a quick test for a whole node, which notes why if it fails.
func (j *judge) mayHaveRightOn(node *ledger.Node, p *preemptor) bool {
	switch floor := node.VictimFloor(); {
	case j.moving != nil:
		return true
	case !floor.Any && node.IsOccupied():
		j.spared.note(NotEvictable, time.Time{})
		return false
	case !floor.Any || p.mayOutrank(floor) || p.mayOutlast(floor, j.conditions.Now) || p.fairness != nil && !p.fairness.isPutOff && p.lane.Rank == floor.Rank:
		return true
	case p.pod != nil && floor.Expires != 0 && p.lane.Rank >= floor.Rank:
		j.spared.note(NotExpired, time.Unix(0, floor.Expires))
		return false
	}
	j.spared.note(NotOutranked, time.Time{})
	return false
}

// Expiry returns when a waiting pod may evict an occupant by its lane's maxRuntime, and whether it ever may.
func Expiry(book *ledger.Ledger, pod *ledger.Request, occupant *ledger.Occupant, now time.Time) (time.Time, bool) {
	p, lane := preemptor{lane: book.Policy().Lane(pod.Lane), pod: pod.Pod}, book.Policy().Lane(book.LaneOf(occupant))
	if !book.Evictable(occupant) || !p.outlasts(&lane) {
		return time.Time{}, false
	}
	return occupant.StartedBy(now).Add(lane.MaxRuntime), true
}

// MayDisplace is false only if a waiting pod can never have an occupant evicted or moved, its maxRuntime aside.
func MayDisplace(book *ledger.Ledger, pod *ledger.Request, occupant *ledger.Occupant) bool {
	pool, lane := occupant.Node.Pool(), book.Policy().Lane(book.LaneOf(occupant))
	p := preemptor{lane: book.Policy().Lane(pod.Lane), pod: pod.Pod, priority: corev1helpers.PodPriority(pod.Pod)}
	p.entitled = pool.CouldEntitle(pod.Pod.Namespace, pod.Lane, pod.DemandOn(occupant.Node).Units(occupant.Node.Counted()))
	beats, _ := p.outranks(occupant, &lane)
	isRival := pool.FairShare != nil && pool.FairShare.Reclaim && lane.Name == pod.Lane && occupant.Pod.Namespace != pod.Pod.Namespace
	return book.Evictable(occupant) && (beats || isRival) || lane.Movable && occupant.IsReplaceable() && p.lane.Rank >= lane.Rank
}
