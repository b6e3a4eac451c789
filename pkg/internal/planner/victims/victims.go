// Package victims decides which pods may be evicted, and which of them would
// lose the least. It evicts nothing.
//
// Its callers first remove the leaving pods in a transaction, so that nothing is evicted for
// room that is already on its way.
package victims

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gang"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
)

// recheckAfter is when to look again at what changes without an event: budgets,
// and who is within a guarantee.
const recheckAfter = 10 * time.Second

// Budget is a PodDisruptionBudget as it stands.
type Budget struct {
	Allowed int32
}

// Conditions are what the choice depends on, beside the ledger.
type Conditions struct {
	ledger.Outlook
	// Budget returns the budget that a pod's eviction would draw on, or nil.
	// Pods under one budget get the same pointer.
	Budget func(*v1.Pod) *Budget
	// RefusedUntil returns when a pod whose eviction was refused may be tried again.
	RefusedUntil func(*v1.Pod) time.Time
	// Minimum returns how many of a gang's members that gpulane has placed must stay for the gang to go on.
	Minimum func(gang.Name) int
	// Demand returns what waits in a lane of a pool, by namespace. If it is nil, no right to evict depends on who else waits.
	Demand func(pool *ledger.Pool, lane string) map[string]ledger.Demand
	// Returning returns the namespaces in a lane of a pool that have lately had a pod evicted, whose replacement may be yet to come.
	Returning func(pool *ledger.Pool, lane string) []string
	// IsMoving reports whether a controller has a pod on the move.
	IsMoving func(controller types.UID) bool
	// GoneBy, if set, is when the pods in the way must have gone. One that may take longer to stop is no victim.
	GoneBy time.Time

	// heldCovers is nil except during HoldCover.
	heldCovers covers
}

// IsTooLate reports whether a pod that stops at some time would miss GoneBy.
func (c *Conditions) IsTooLate(stop time.Time) bool {
	return !c.GoneBy.IsZero() && stop.After(c.GoneBy)
}

// Draw takes victims out of their budgets, or with a negative sign puts them back.
func (c *Conditions) Draw(victims []*ledger.Occupant, sign int32) {
	for _, victim := range victims {
		if budget := c.Budget(victim.Pod); budget != nil {
			budget.Allowed -= sign
		}
	}
}

// Plan is a node, and the pods to evict to make room on it. Some may be on other
// nodes, if a limit is what they stand in the way of.
type Plan struct {
	Node    *ledger.Node
	Victims []*ledger.Occupant
	Rights  Rights

	loss loss
}

// add makes a candidate's pods victims.
func (p *Plan) add(c *candidate) {
	p.Victims = slices.AppendSeq(p.Victims, c.eachPod)
	if c.right == ByPrecedence {
		return
	}
	if p.Rights == nil {
		p.Rights = Rights{}
	}
	for victim := range c.eachPod {
		p.Rights[victim] = c.right
	}
}

// Rights says what lets each victim go. It leaves out those that go ByPrecedence, which is the zero Right.
type Rights map[*ledger.Occupant]Right

// judge applies the rules of eviction, and notes why pods were spared.
type judge struct {
	book       *ledger.Ledger
	conditions *Conditions
	covers     covers
	groups     map[groupKey]candidate
	gangs      map[gang.Name]*runningGang
	spared     Spared
	// awaitedByRival remembers isAwaitedByRival.
	awaitedByRival map[*ledger.Pool]bool
	// only, if set, narrows the pods that may be victims.
	only func(*ledger.Occupant) bool
	// moving is set if they are to be moved, and controllers then has an allowance for each of theirs.
	moving      *Moving
	controllers map[types.UID]*allowance
}

func newJudge(book *ledger.Ledger, conditions *Conditions) *judge {
	return &judge{
		book:       book,
		conditions: conditions,
		covers:     conditions.coversOfSearch(),
		groups:     map[groupKey]candidate{},
		gangs:      map[gang.Name]*runningGang{},

		awaitedByRival: map[*ledger.Pool]bool{},
	}
}

// consider returns the occupant as a candidate, if the preemptor may evict it now. Its
// running time counts from the given time, or from its own start if that is zero.
func (j *judge) consider(p *preemptor, occupant *ledger.Occupant, since time.Time) (candidate, bool) {
	if j.only != nil && !j.only(occupant) {
		j.spared.note(NotEvictable, time.Time{})
		return candidate{}, false
	}
	lane, now := j.book.Policy().Lane(j.book.LaneOf(occupant)), j.conditions.Now
	since = Earlier(since, occupant.StartedBy(now))
	by := j.rightOver(p, occupant, &lane, since)
	if by == noRight {
		return candidate{}, false
	}
	if _, bound := occupant.Started(); !bound {
		j.spared.note(TooYoung, now.Add(time.Second))
		return candidate{}, false
	}
	// A kubelet's clock may run ahead, which must not shield a pod with no minRuntime.
	if max(0, now.Sub(since)) < lane.MinRuntime {
		j.spared.note(TooYoung, since.Add(lane.MinRuntime))
		return candidate{}, false
	}
	if until := j.conditions.RefusedUntil(occupant.Pod); until.After(now) {
		j.spared.note(Refused, until)
		return candidate{}, false
	}
	if j.conditions.IsTooLate(now.Add(placement.GracePeriod(occupant.Pod))) {
		j.spared.note(NoneInTheWay, j.conditions.GoneBy)
		return candidate{}, false
	}
	budget := j.conditions.Budget(occupant.Pod)
	if budget != nil && budget.Allowed <= 0 {
		j.spared.note(OverBudget, now.Add(recheckAfter))
		return candidate{}, false
	}

	c := candidate{Occupant: occupant, loss: lossOf(occupant, &lane, occupant.Node.Pool().HeldShare(occupant.Pod.Namespace, lane.Name), now), budget: budget, draws: 1, right: by}
	switch by {
	case ByShare:
		c.loss.forFairness = true
		c.loss.fairShare = c.loss.share
		c.allowance = p.fairness.surplusOf(occupant.Pod.Namespace)
		c.uses = unitsOf(occupant)
	case ToMove:
		c.loss.moves = 1
		c.allowance = j.oneOf(placement.ControllerOf(occupant.Pod))
		c.uses = 1
	}
	return c, true
}

func (j *judge) isCovered(occupant *ledger.Occupant) bool {
	pool := occupant.Node.Pool()
	if pool == nil || !pool.HasGuaranteeFor(occupant.Pod.Namespace, j.book.LaneOf(occupant)) {
		return false
	}
	return j.covers.in(pool).coverage.Covers(occupant)
}

// stopsPods is false of a node whose kubelet may never finish an eviction.
func (j *judge) stopsPods(node *ledger.Node) bool {
	return node.IsReady() && !j.book.HasStuckPod(node, &j.conditions.Outlook)
}

// awaitNominees has the search repeated while room is kept for a pod that the preemptor could evict once it has started. No event says when that is.
func (j *judge) awaitNominees(p *preemptor) {
	for nominee := range j.book.Nominees() {
		lane := j.book.Policy().Lane(j.book.LaneOf(nominee))
		if beats, _ := p.outranks(nominee, &lane); (beats || p.outlasts(&lane)) && lane.Evictable && nominee.Ours {
			j.spared.note(NoneInTheWay, j.conditions.Now.Add(recheckAfter))
			return
		}
	}
}

// candidatesOn appends the pods on a node that the preemptor may evict. A member of a
// gang may be in several candidates: on its own, and with the rest of its gang.
func (j *judge) candidatesOn(node *ledger.Node, p *preemptor, candidates []candidate) []candidate {
	if !j.stopsPods(node) {
		j.spared.note(Stuck, j.conditions.Now.Add(recheckAfter))
		return candidates
	}
	if !j.mayHaveRightOn(node, p) {
		return candidates
	}
	from := len(candidates)
	for occupant := range node.Occupants {
		if found, eligible := j.considerAlone(p, occupant); eligible {
			candidates = append(candidates, found)
		}
		if found, eligible := j.considerWhole(p, occupant); eligible && !slices.ContainsFunc(candidates[from:], found.isSameAs) {
			candidates = append(candidates, found)
		}
	}
	return candidates
}
