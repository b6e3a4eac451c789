package planner

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/planner/victims"
)

// trial adds a gang's members to one domain in a transaction, one after another,
// so that each is judged by the same code as a pod on its own. It must be ended.
type trial struct {
	*Gang
	domain string
	// within, unless it is nil, has the only nodes with free room that the confined members may take.
	within *ledger.Scope
	txn    *ledger.Txn
	// gone are the pods that the trial has removed.
	gone []*ledger.Occupant
	// unassume takes the members out of upstream's view again.
	unassume []func()
	// refusers are upstream's plugins that have refused the current member a node.
	refusers sets.Set[string]
}

// chooser returns a member's node, or nil. The member has no room kept meanwhile.
type chooser func(member *ledger.Request) *ledger.Node

func (g *Gang) newTrial(domain string) *trial {
	return &trial{Gang: g, domain: domain, txn: g.begin()}
}

func (t *trial) end() {
	t.backTo(mark{})
	t.txn.RollBack()
}

// mark is a state of a trial, to which it can go back.
type mark struct {
	checkpoint ledger.Checkpoint
	assumed    int
}

func (t *trial) mark() mark { return mark{t.txn.Checkpoint(), len(t.unassume)} }

func (t *trial) backTo(m mark) {
	for _, undo := range slices.Backward(t.unassume[m.assumed:]) {
		undo()
	}
	t.unassume = t.unassume[:m.assumed]
	t.txn.RollBackTo(m.checkpoint)
}

func (t *trial) add(place Place) {
	t.txn.Nominate(place.Request, place.Node)
	if t.asksUpstream {
		t.unassume = append(t.unassume, t.Filters.Assume(place.Request.Pod, place.Node))
	}
}

func (t *trial) remove(occupants []*ledger.Occupant) {
	t.txn.Remove(occupants)
	t.gone = append(t.gone, occupants...)
}

// placeEnough seeks a node for one member after another, until there are enough or cannot be.
func (t *trial) placeEnough(members []*ledger.Request, choose chooser) *Plan {
	return t.place(members, choose, true)
}

// placeAsManyAsFit goes on in free room even when there cannot be enough, so that the gang can be told how near it comes.
func (t *trial) placeAsManyAsFit(members []*ledger.Request) *Plan {
	return t.place(members, t.freeNode, false)
}

func (t *trial) place(members []*ledger.Request, choose chooser, givesUp bool) *Plan {
	// uncounted[i] is the GPUs of members[:i] that the ledger doesn't count yet.
	uncounted := make([]int64, len(members)+1)
	for i, member := range members {
		uncounted[i+1] = uncounted[i] + t.uncountedGPUs(member)
	}

	plan, needed := &Plan{Domain: t.domain}, t.state.Needed
	refusedKinds := sets.New[string]()
	for i, member := range members {
		if needed == 0 || givesUp && needed > len(members)-i {
			break
		}
		if refusedKinds.Has(t.kindOf(member)) {
			continue
		}
		request := t.confine(member)
		request.Beside = uncounted[min(len(members), i+needed)] - uncounted[i+1]
		t.txn.DropNomination(request.Pod.UID)
		if node := t.chooseFor(request, choose); node != nil {
			plan.Places = append(plan.Places, Place{request, node})
			t.add(Place{request, node})
			needed--
			continue
		}
		refusedKinds.Insert(t.kindOf(member))
		if plan.Blocker == nil {
			plan.Blocker = request
			plan.Refusers = t.refusers
		}
	}
	if needed == 0 {
		plan.Blocker = nil
		plan.Refusers = nil
	}
	return plan
}

// uncountedGPUs returns those of a member that the ledger doesn't count yet.
func (t *trial) uncountedGPUs(member *ledger.Request) int64 {
	if t.isNominated(member) {
		return 0
	}
	return gpusOf(member)
}

// confine returns a copy of a member's request that selects the trial's domain, if the gang's topology is for it.
func (t *trial) confine(member *ledger.Request) *ledger.Request {
	request := *member
	if !t.isConfined(member) {
		return &request
	}
	request.Pod = t.group.Confine(member.Pod, t.domain)
	if request.Pod != member.Pod {
		request.Placement = placement.Of(request.Pod)
	}
	return &request
}

func (t *trial) chooseFor(request *ledger.Request, choose chooser) *ledger.Node {
	if !t.mayPlace(request) {
		return nil
	}
	return choose(request)
}

// mayPlace begins the search for a member's node, and reports whether there is any point in it.
func (t *trial) mayPlace(request *ledger.Request) bool {
	t.refusers = sets.New[string]()
	elsewhere := t.domain != "" && t.isConfined(request) && request.Pod.Spec.NodeSelector[t.group.TopologyKey] != t.domain
	return !elsewhere && len(request.Invalid) == 0 && (request.Claims == nil || request.Claims.Problem == nil)
}

// freeNode is the chooser of room that is there.
func (t *trial) freeNode(member *ledger.Request) *ledger.Node {
	for node := range t.freeNodes(member) {
		return node
	}
	return nil
}

// freeNodes yields the nodes that have room for a member: the one where it has room kept, and then the best first.
func (t *trial) freeNodes(member *ledger.Request) iter.Seq[*ledger.Node] {
	return func(yield func(*ledger.Node) bool) {
		passes, _ := t.filtersFor(member)
		kept := t.Ledger.Node(t.nominated[member.Pod.UID])
		if kept != nil && t.evaluate(member.NominatedTo(kept.Name)).Obstacles(kept) == 0 && passes(kept, nil) && !yield(kept) {
			return
		}
		evaluation := t.evaluate(member)
		if t.isConfined(member) {
			evaluation.Within(t.within)
		}
		for node := range evaluation.BestFirst {
			// A shortlist goes by classes, and not by whether a node has nominees.
			if node != kept && evaluation.Fit(node) == 0 && passes(node, nil) && !yield(node) {
				return
			}
		}
	}
}

// filtersFor returns tests of whether a member passes upstream's filters on a node without some victims, and whether it never could.
func (t *trial) filtersFor(member *ledger.Request) (passes victims.Filter, isRuledOut func(*ledger.Node) bool) {
	if !t.asksUpstream {
		return func(*ledger.Node, []*ledger.Occupant) bool { return true }, func(*ledger.Node) bool { return false }
	}
	filters := t.Filters.For(member, t.gone)
	refuses := func(status *fwk.Status) bool {
		if !status.IsSuccess() {
			t.refusers.Insert(status.Plugin())
		}
		return !status.IsSuccess()
	}
	// Most members pass on their first node, for which sorting the nodes into kinds would be wasted.
	passes = func(node *ledger.Node, victims []*ledger.Occupant) bool {
		isKnownToFail := len(t.refusers) > 0 && refuses(filters.LastingRefusal(node))
		return !isKnownToFail && !refuses(filters.Filter(node, victims))
	}
	return passes, func(node *ledger.Node) bool { return refuses(filters.LastingRefusal(node)) }
}
