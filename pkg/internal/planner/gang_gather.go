package planner

import (
	"iter"
	"slices"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
)

// gather picks a node for every member, if it is the gang's turn and all would fit on emptied nodes.
func (g *Gang) gather(leader *Pod, d *Decision) {
	if !g.mayGather(leader, d) || !g.couldMeetMinimum() {
		return
	}
	for _, domain := range g.roomiestDomains() {
		gathering := &gangGathering{gatherer: g.newGatherer(leader)}
		places := gathering.run(g, domain.name)
		d.Contends = d.Contends || gathering.contends()
		if len(places) == 0 {
			continue
		}
		if promised := gathering.promisedPlaces(leader, places); promised != nil {
			places = promised
		}
		gathering.takeTurn(leader, places, d)
		if d.Gathering.Node != "" {
			d.Gathered = places
		}
		return
	}
}

// promisedPlaces returns the places by which the gang has been promised a start, if they still
// hold and new ones would be no sooner. Members are placed greedily, so a new plan can be worse.
func (s *gangGathering) promisedPlaces(leader *Pod, planned []Place) []Place {
	promised := leader.Intent.Gathered
	isStale := func(place Place) bool {
		isMember := slices.ContainsFunc(planned, func(other Place) bool { return other.Request.Pod.UID == place.Request.Pod.UID })
		return !isMember || !place.Request.IsUnder(s.Ledger.Policy()) || s.Ledger.Node(place.Node.Name) != place.Node || s.pools[place.Node.Pool()] != open
	}
	if leader.Intent.StartBy.IsZero() || len(promised) != len(planned) || slices.ContainsFunc(promised, isStale) {
		return nil
	}
	before, holds := s.completion(promised)
	after, known := s.completion(planned)
	if !holds || known && !after.After(before) || !s.fitsOnceComplete(promised, before) {
		return nil
	}
	return promised
}

// gangGathering fills the closest nodes of one domain one after another, so that
// the nodes are ranked once for each kind of member, and not for each member.
type gangGathering struct {
	*gatherer
	trial *trial
	// kind is the key of the members that the ranking is for.
	kind string
	// node is the one that is being filled. The functions go on through the ranking, and end it.
	node *ledger.Node
	next func() (*ledger.Node, bool)
	stop func()
}

// run returns the places of the members with GPUs, or none if the gang cannot gather in the domain.
func (s *gangGathering) run(g *Gang, domain string) []Place {
	s.trial = g.newTrial(domain)
	defer s.trial.end()
	s.stop = func() {}
	defer func() { s.stop() }()
	plan := s.trial.placeEnough(g.members, s.choose)
	if !plan.IsComplete() {
		return nil
	}
	// Each member was judged beside the next ones in line, of which the plan may have left some out.
	var later int64
	for _, place := range slices.Backward(plan.Places) {
		place.Request.Beside = later
		later += s.trial.uncountedGPUs(place.Request)
	}
	return slices.DeleteFunc(plan.Places, func(p Place) bool { return !p.Request.WantsGPUs() })
}

func (s *gangGathering) choose(request *ledger.Request) *ledger.Node {
	member := s.evaluate(request)
	if node := s.trial.freeNode(request); !member.WantsGPUs() || node != nil && s.isOpen(member, node) {
		return node
	}
	if kind := s.trial.kindOf(request); kind != s.kind {
		s.stop()
		s.kind = kind
		s.next, s.stop = iter.Pull(s.closestFirst(member))
		s.node, _ = s.next()
	}
	passes, _ := s.trial.filtersFor(request)
	for ; s.node != nil; s.node, _ = s.next() {
		if lack := member.Lack(s.node); lack.IsMetBy(s.node, s.mayLeaveFor(member)) && passes(s.node, transient(s.node)) {
			return s.node
		}
	}
	return nil
}
