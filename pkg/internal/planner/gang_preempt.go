package planner

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/planner/victims"
)

// mostMembersPlanned bounds the comparison of domains, each of which costs a search for every member.
const mostMembersPlanned = 128

// preempt seeks room for a whole gang, in the domain where that loses the least. It evicts only
// if every member then has a place.
func (g *Gang) preempt(leader *Pod, d *Decision) {
	hasRoomKept, barred := len(g.nominated) > 0, false
	for _, member := range g.members {
		if why, isBarred := g.barred(member.Pod, d); isBarred {
			d.spare(why)
			barred = true
			break
		}
	}
	if barred && !hasRoomKept {
		return
	}

	s := g.newPreemption(leader, g.members)
	s.retryWhenStuck(d, s.leaving)
	places, chosen := g.cheapestRoom(s, !barred, d)
	switch {
	case places == nil:
	case len(chosen) == 0 && !hasRoomKept:
		// Room that others leave by themselves is not kept for a gang that could not have taken it.
	case slices.ContainsFunc(places, func(place Place) bool { return s.isLateOn(place.Node) }):
		// The room that it gathers is sure to be complete sooner.
	case !g.mayKeep(places):
		d.Spared = victims.WouldBeWarm
	default:
		s.conclude(d, places, chosen)
		if d.DryRun {
			d.Node = places[0].Node.Name
		} else {
			d.Places = places
		}
	}
}

// cheapestRoom tries the domains that seem cheapest first, until no other could be cheaper. A gang that has room kept stays where it is.
func (g *Gang) cheapestRoom(s *preemption, mayEvict bool, d *Decision) (places []Place, chosen []*ledger.Occupant) {
	domains := g.roomiestDomains()
	var least map[string]int64
	if len(domains) > 1 {
		txn := g.Ledger.Begin()
		txn.Remove(s.leaving)
		least = g.leastToEvict()
		txn.RollBack()
		slices.SortStableFunc(domains, func(a, b domain) int {
			return cmp.Or(trueFirst(a.kept, b.kept), cmp.Compare(least[a.name], least[b.name]))
		})
	}
	orders, plansLeft := slices.Collect(g.orders), max(2, mostMembersPlanned/g.state.Needed)
	for _, domain := range domains {
		if places != nil && (plansLeft == 0 || least[domain.name] > gpusHeldBy(chosen)) {
			break
		}
		for _, members := range orders {
			search := &gangSearch{preemption: s, mayEvict: mayEvict, decision: d}
			found, needed := search.run(g, domain.name, members)
			if found == nil {
				continue
			}
			if domain.kept || len(needed) == 0 {
				d.Rights = search.rights
				return found, needed
			}
			if places == nil || victims.LosesLess(g.Ledger, g.Conditions.Now, needed, chosen) {
				places = found
				chosen = needed
				d.Rights = search.rights
			}
			plansLeft--
			break
		}
	}
	return places, chosen
}

func gpusHeldBy(occupants []*ledger.Occupant) (gpus int64) {
	for _, occupant := range occupants {
		gpus += occupant.Demand.TotalGPUs()
	}
	return gpus
}

// gangSearch is one try at making room for a gang, in one domain.
type gangSearch struct {
	*preemption
	trial    *trial
	mayEvict bool
	// decision is told why pods are spared.
	decision *Decision
	chosen   []*ledger.Occupant
	rights   victims.Rights
	// moving is set if the chosen pods are to be moved. It has what may still move.
	moving *victims.Moving
}

// run returns no places unless the whole gang fits once the leaving pods and the victims have gone.
func (s *gangSearch) run(g *Gang, domain string, members []*ledger.Request) (places []Place, chosen []*ledger.Occupant) {
	t := g.newTrial(domain)
	defer t.end()
	s.trial = t
	s.rights = victims.Rights{}
	t.remove(s.leaving)
	defer s.Conditions.HoldCover()()
	if s.moving == nil && s.isHopeless() {
		return nil, nil
	}

	plan := t.placeEnough(members, s.choose)
	// The search in the next domain starts with the disruption budgets as they were.
	s.Conditions.Draw(s.chosen, -1)
	if plan.IsComplete() && len(s.chosen) > 0 {
		if slices.ContainsFunc(plan.Places, hasUnprovenClaims) {
			s.decision.Spared = victims.DevicesUnproven
			return nil, nil
		}
		isNeedless := func(group []*ledger.Occupant) bool { return s.fitsBeside(group, plan.Places) }
		s.chosen = slices.Concat(victims.Reprieve(victims.Groups(s.Ledger, s.Conditions, s.chosen), t.txn.Restore, t.txn.Remove, isNeedless)...)
	}
	t.checkMinimum(plan)
	if plan.IsComplete() && !s.rights.Hold(plan.Places[0].Request, 0) {
		s.decision.spare(s.rights.Spared(s.Conditions.Now))
		return nil, nil
	}
	if !plan.IsComplete() {
		if len(s.chosen) > 0 {
			s.decision.spare(victims.Spared{Reason: victims.TooFew})
		}
		return nil, nil
	}
	return plan.Places, s.chosen
}

// isHopeless is the quick test before the search: it is true if the largest
// members would lack places even with every eligible victim gone.
func (s *gangSearch) isHopeless() bool {
	t := s.trial
	if len(t.nominated) > 0 || !t.largest.WantsGPUs() {
		return false
	}
	places, spared := victims.MostPlaces(s.Ledger.Evaluate(t.confine(t.largest)), s.Conditions)
	if places >= t.largestCount {
		return false
	}
	s.decision.spare(spared)
	return true
}

// choose is the chooser of free room, or else of the room that is cheapest to make.
func (s *gangSearch) choose(member *ledger.Request) *ledger.Node {
	t := s.trial
	if node := t.freeNode(member); node != nil || !s.mayEvict || !member.WantsGPUs() {
		return node
	}
	passes, isRuledOut := t.filtersFor(member)
	search := victims.ForPod(s.Ledger, func() *ledger.Evaluation { return s.evaluate(member) }, s.leaving, s.Conditions)
	search.Move(s.moving)
	search.RuleOut(isRuledOut)
	for plan := range search.Plans {
		switch {
		case len(plan.Victims) == 0 || s.isLateOn(plan.Node):
		case s.isPremature(plan.Node):
			s.decision.spare(victims.Spared{Reason: victims.WouldBeWarm})
		case !passes(plan.Node, plan.Victims):
			s.decision.spare(victims.Spared{Reason: victims.WouldNotFit})
		default:
			return s.adopt(plan)
		}
	}
	if search.HasRuledOut() {
		s.decision.spare(victims.Spared{Reason: victims.WouldNotFit})
	}
	if t.asksUpstream && s.moving == nil {
		if plan := search.ForFilters(passes, s.mayKeepRoomOn, victims.Plan{}); plan.Node != nil {
			return s.adopt(plan)
		}
	}
	s.decision.spare(search.Spared())
	return nil
}

// adopt adds a plan's victims to the gang's, and returns its node.
func (s *gangSearch) adopt(plan victims.Plan) *ledger.Node {
	s.chosen = append(s.chosen, plan.Victims...)
	maps.Copy(s.rights, plan.Rights)
	if s.moving != nil {
		s.moving.Count(plan.Victims)
	}
	s.Conditions.Draw(plan.Victims, +1)
	s.trial.remove(plan.Victims)
	return plan.Node
}

// fitsBeside reports whether the members keep their places with a group of victims put back.
func (s *gangSearch) fitsBeside(group []*ledger.Occupant, places []Place) bool {
	nodes := sets.New[*ledger.Node]()
	for _, victim := range group {
		nodes.Insert(victim.Node)
	}
	// One member in each pool answers for its limits and buffers.
	asked := sets.New[*ledger.Pool]()
	for _, place := range places {
		isNeighbour := nodes.Has(place.Node)
		if isNeighbour && s.trial.asksUpstream {
			// Upstream's filters passed the member without this neighbour, and cannot be asked again.
			return false
		}
		if (isNeighbour || !asked.Has(place.Node.Pool())) && !s.stillFits(place) {
			return false
		}
		asked.Insert(place.Node.Pool())
	}
	return true
}

func (s *gangSearch) stillFits(place Place) bool {
	txn := s.trial.txn
	defer txn.RollBackTo(txn.Checkpoint())
	txn.DropNomination(place.Request.Pod.UID)
	request := *place.Request
	request.Beside = 0
	return s.evaluate(&request).Obstacles(place.Node) == 0
}

// mayKeep reports whether the gang's room can be kept from now on, while its
// victims are still there, at no cost to a buffer or a guarantee.
func (g *Gang) mayKeep(places []Place) bool {
	txn := g.begin()
	defer txn.RollBack()
	for _, place := range places {
		pod := place.Request.Pod
		if g.nominated[pod.UID] != place.Node.Name {
			txn.DropNomination(pod.UID)
			member := g.evaluate(place.Request)
			if member.HarmedBuffer(place.Node) != nil || member.IsOwedToOthers(place.Node) || member.IsGuaranteedToOthers(place.Node) {
				return false
			}
		}
		txn.Nominate(place.Request, place.Node)
	}
	return true
}
