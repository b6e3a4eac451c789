package planner

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/planner/victims"
)

// preemption is one search for room, for a pod or for a gang. It looks at the
// cluster as it will be once the leaving pods have gone, so that nothing is evicted
// for room that is on its way. Its fields are what it needs to know of the present.
type preemption struct {
	*Planner
	pod *Pod
	// leaving are the pods that are terminating or being evicted, and not stuck.
	leaving []*ledger.Occupant
	// limits are those that bind the pod in the leaving pods' pools.
	limits map[*ledger.Pool][]ledger.Limit
	// nominees are the waiting pods that the limits count already.
	nominees sets.Set[types.UID]
	// present is the pod's evaluation with no room kept for it, and warm are the nodes on which it would take a slot.
	present *ledger.Evaluation
	warm    map[*ledger.Node]bool
}

func (p *Planner) newPreemption(pod *Pod, members []*ledger.Request) *preemption {
	s := &preemption{
		Planner:  p,
		pod:      pod,
		leaving:  p.Ledger.Leaving(&p.Conditions.Outlook),
		limits:   map[*ledger.Pool][]ledger.Limit{},
		nominees: sets.New[types.UID](),
		present:  p.evaluate(pod.NominatedTo("")),
	}
	s.warm = s.present.Warm()
	for _, occupant := range s.leaving {
		if pool := occupant.Node.Pool(); pool != nil && s.limits[pool] == nil {
			s.limits[pool] = pool.Limits(pod.Pod.Namespace, pod.Lane)
		}
	}
	for _, member := range members {
		if p.Ledger.NominatedNode(member.Pod) != "" {
			s.nominees.Insert(member.Pod.UID)
		}
	}
	return s
}

// barred returns why nothing may be evicted for a pod, whatever the cluster holds, if that is so.
func (p *Planner) barred(pod *v1.Pod, d *Decision) (why victims.Spared, barred bool) {
	if !p.Ledger.Policy().AllowsEviction() {
		return victims.Spared{Reason: victims.NoLaneAllows}, true
	}
	return p.barredItself(pod, d)
}

// barredItself is the part of barred that holds for moves too.
func (p *Planner) barredItself(pod *v1.Pod, d *Decision) (why victims.Spared, barred bool) {
	switch {
	case ptr.Deref(pod.Spec.PreemptionPolicy, "") == v1.PreemptNever:
		return victims.Spared{Reason: victims.NeverPreempts}, true
	case p.Filters.HasExtender(pod):
		// An extender cannot be asked about a node without its victims, so they might go for nothing.
		return victims.Spared{Reason: victims.HasExtender}, true
	case !d.EvictAfter.IsZero():
		return victims.Spared{Reason: victims.Refused, Until: d.EvictAfter}, true
	}
	return victims.Spared{}, false
}

// isPremature reports whether keeping room on a node would break a promise now,
// even if it would not once pods have gone.
func (s *preemption) isPremature(node *ledger.Node) bool {
	return s.warm[node] || s.present.IsOwedToOthers(node) || s.present.ExceedsResourceQuota(node)
}

// isLateOn reports whether a pod that is leaving a node may stop only after the start that has been promised.
func (s *preemption) isLateOn(node *ledger.Node) bool {
	return !s.Conditions.GoneBy.IsZero() && slices.ContainsFunc(s.leaving, func(occupant *ledger.Occupant) bool {
		return occupant.Node == node && s.Conditions.IsTooLate(s.goneBy([]*ledger.Occupant{occupant}))
	})
}

// yieldsToLowerShare reports whether room that others leave on a node is to go to whoever is first once it is free.
// Otherwise a tenant could claim all such room by a pod of high priority, and one of its own that this could evict.
func (s *preemption) yieldsToLowerShare(node *ledger.Node) bool {
	pool := node.Pool()
	if pool == nil || pool.FairShare == nil || s.Conditions.Demand == nil || s.pod.System || s.present.Entitled(node) {
		return false
	}
	own, ranking := pool.Order(s.pod.Pod.Namespace, s.pod.Lane), pool.Ranking(s.pod.Lane)
	for namespace := range s.Conditions.Demand(pool, s.pod.Lane) {
		if share, isAsLow := ranking.AtMost(namespace, own); isAsLow && share != own {
			return true
		}
	}
	return false
}

// inTheWay returns the leaving pods that must have gone before some places can be
// taken: those on the places' nodes, and those that use up a limit which the places would pass.
func (s *preemption) inTheWay(places ...Place) (awaited []*ledger.Occupant) {
	if len(s.leaving) == 0 {
		return nil
	}
	nodes, units := sets.New[*ledger.Node](), map[*ledger.Pool]int64{}
	for _, place := range places {
		nodes.Insert(place.Node)
		if !s.nominees.Has(place.Request.Pod.UID) {
			units[place.Node.Pool()] += place.Request.DemandOn(place.Node).Units(place.Node.Counted())
		}
	}
	for _, occupant := range s.leaving {
		wanted, inPool := units[occupant.Node.Pool()]
		usesUp := func(limit ledger.Limit) bool {
			return wanted > max(0, limit.Left) && limit.Counts(occupant.Pod.Namespace, s.Ledger.LaneOf(occupant))
		}
		if nodes.Has(occupant.Node) || inPool && slices.ContainsFunc(s.limits[occupant.Node.Pool()], usesUp) {
			awaited = append(awaited, occupant)
		}
	}
	return awaited
}

// conclude decides to evict some victims, if any, and to keep the places until the pods in their way have gone.
func (s *preemption) conclude(d *Decision, places []Place, chosen []*ledger.Occupant) {
	d.Node = NodeOf(places, s.pod.Pod.UID)
	d.Victims = chosen
	d.Awaited = append(s.inTheWay(places...), chosen...)
	var spare int64
	for _, victim := range chosen {
		spare += victim.Demand.Units(victim.Node.Counted())
	}
	for _, place := range places {
		spare -= gpusOf(place.Request)
	}
	d.LeavesSpare = spare > 0
	d.DryRun = len(chosen) > 0 && s.Mode != Apply
	s.retryWhenStuck(d, d.Awaited)
	if !d.DryRun {
		d.StartBy = s.goneBy(d.Awaited)
	}
}

// goneBy returns when some pods that are leaving, or are evicted now, are sure to have gone. It is the zero time if one is overdue.
func (s *preemption) goneBy(awaited []*ledger.Occupant) (last time.Time) {
	for _, occupant := range awaited {
		end := s.Conditions.Now.Add(placement.GracePeriod(occupant.Pod))
		if occupant.Pod.DeletionTimestamp != nil {
			end = occupant.Pod.DeletionTimestamp.Time
		}
		if end.Before(s.Conditions.Now) || occupant.IsClaim() {
			return time.Time{}
		}
		last = later(last, end)
	}
	return last
}

// retryWhenStuck has the pod tried again when one of some leaving pods can no longer be counted on.
func (s *preemption) retryWhenStuck(d *Decision, leaving []*ledger.Occupant) {
	for _, occupant := range leaving {
		d.retryBy(s.Conditions.GiveUpOn(occupant))
	}
}

// preempt seeks room for a pod on its own: the room that is kept for it already, or else the cheapest to make.
func (p *Planner) preempt(pod *Pod, d *Decision) {
	why, barred := p.barred(pod.Pod, d)
	d.spare(why)
	if barred && pod.Intent.Nominated == "" {
		return
	}
	// No victim could lift such a refusal, so the search would read every node for nothing.
	if pod.Intent.Nominated == "" && len(pod.Refusers) > 0 && p.Filters.For(pod.Request, nil).RefusesAllNodesForGood(pod.Evaluation) {
		d.spare(victims.Spared{Reason: victims.WouldNotFit})
		return
	}
	s := p.newPreemption(pod, nil)
	if !barred && pod.Intent.Nominated == "" && (s.takeBackLentSlot(d) || s.awaitsFellowReplica(d)) {
		return
	}
	txn := p.Ledger.Begin()
	defer txn.RollBack()
	txn.Remove(s.leaving)
	filters := p.Filters.For(pod.Request, s.leaving)

	// Room that is on its way stays the pod's, even if the policy has changed since.
	if node := p.Ledger.Node(pod.Intent.Nominated); node != nil && s.mayGoOnWaitingFor(node, filters) {
		s.conclude(d, []Place{{pod.Request, node}}, nil)
		d.KeepUntil = pod.Intent.KeepUntil
		if len(d.Awaited) == 0 {
			d.retryBy(d.KeepUntil)
		}
		return
	}
	if barred {
		return
	}
	plan, spared := s.cheapestPlan(filters)
	if plan.Node == nil {
		d.spare(spared)
		s.retryWhenStuck(d, s.leaving)
		return
	}
	s.conclude(d, []Place{{pod.Request, plan.Node}}, plan.Victims)
	d.Rights = plan.Rights
	d.KeepUntil = d.RetryAt
	txn.Restore(s.leaving)
	d.fitsOnceKept = pod.Intent.Nominated == "" && len(plan.Victims) == 0 && s.evaluateAnew().ReservationOn(plan.Node) != nil
}

// mayGoOnWaitingFor reports whether the pod will fit on its nominated node, and has a reason not to yet.
func (s *preemption) mayGoOnWaitingFor(node *ledger.Node, filters PodFilters) bool {
	if s.evaluate(s.pod.NominatedTo(node.Name)).Obstacles(node) != 0 || !filters.Filter(node, nil).IsSuccess() {
		return false
	}
	// Replicas that spread over zones must start in turn, though their victims stop in any order.
	awaitsOthers := s.Conditions.Now.Before(s.pod.Intent.KeepUntil) && s.pod.Refusers.HasAny(names.PodTopologySpread, names.InterPodAffinity)
	return awaitsOthers || len(s.inTheWay(Place{s.pod.Request, node})) > 0
}

// evaluateAnew judges the pod against the ledger as it is now, with no room kept for it.
func (s *preemption) evaluateAnew() *ledger.Evaluation { return s.evaluate(s.pod.NominatedTo("")) }

// cheapestPlan returns the plan that loses the least, of those after which the
// pod passes upstream's filters. If there is none, its Node is nil.
func (s *preemption) cheapestPlan(filters PodFilters) (victims.Plan, victims.Spared) {
	search, passes := victims.ForPod(s.Ledger, s.evaluateAnew, s.leaving, s.Conditions), passing(filters)
	search.RuleOut(ruledOutBy(filters))
	var best victims.Plan
	filtered, roomIsComing, roomComesLate := false, false, false
	for plan := range search.Plans {
		evicts := len(plan.Victims) > 0
		if evicts && roomIsComing {
			break
		}
		switch {
		case s.present.IsGuaranteedToOthers(plan.Node):
			// Room is kept from now on, which would cost that pod its place. This one is tried again once it is bound.
			return victims.Plan{}, victims.Spared{Reason: victims.WithinGuarantee}
		case s.isLateOn(plan.Node):
			roomComesLate = roomComesLate || !evicts
		case roomComesLate && !plan.EvictsOnlyBy(victims.ByMaxRuntime):
			// The promise counts on no other evictions, so these would be made for room that comes anyway.
		case s.isPremature(plan.Node):
			roomIsComing = roomIsComing || !evicts
		case !evicts && len(s.inTheWay(Place{s.pod.Request, plan.Node})) > 0 && s.yieldsToLowerShare(plan.Node):
			roomIsComing = true
		case !evicts && len(s.inTheWay(Place{s.pod.Request, plan.Node})) == 0:
			// There is nobody to wait for. Either upstream's filters have just refused the node, or
			// the pod must yield to another until the leaving pods have brought it within its guarantee, or made enough for both.
			roomIsComing = roomIsComing || s.opensOnceGone(plan.Node) && passes(plan.Node, nil)
		case passes(plan.Node, plan.Victims):
			best = plan
		default:
			filtered = true
		}
		if best.Node != nil {
			break
		}
	}
	filtered = filtered || search.HasRuledOut()
	hasNoVictims := best.Node != nil && len(best.Victims) == 0
	if (filtered || len(s.pod.Refusers) > 0 || len(s.pod.Demand.Others) > 0) && !roomIsComing && !roomComesLate && !hasNoVictims {
		best = search.ForFilters(passes, s.mayKeepRoomOn, best)
	}
	if best.Node != nil {
		return best, victims.Spared{}
	}
	spared := search.Spared()
	if filtered {
		spared.Reason = victims.WouldNotFit
	}
	if (filtered || spared.Reason == victims.NoneInTheWay) && isUnprovenAnywhere(s.pod) {
		spared.Reason = victims.DevicesUnproven
	}
	return victims.Plan{}, spared
}

// opensOnceGone reports whether the policy keeps the pod off a node only while the leaving pods, which have been removed, are there.
func (s *preemption) opensOnceGone(node *ledger.Node) bool {
	return len(s.leaving) > 0 && s.present.YieldsInPoolOf(node) && s.evaluateAnew().Obstacles(node) == 0
}

func (s *preemption) mayKeepRoomOn(node *ledger.Node) bool {
	return !s.isPremature(node) && !s.isLateOn(node) && !s.present.IsGuaranteedToOthers(node)
}
