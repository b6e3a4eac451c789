package tracker

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gang"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
	"github.com/gpulane/gpulane/pkg/internal/planner"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/roster"
)

const stateKey fwk.StateKey = "gpulane"

// Cycle is a pod, judged for one scheduling cycle. It is what the plugins read.
type Cycle struct {
	*ledger.Evaluation
	Standing policy.Standing
	// Epoch is the waitlist's, from before anything was read.
	Epoch uint64
	// Intent is that of the pod's last attempt.
	Intent planner.Intent
	// Reservations are the room that is meant for others, whether or not it binds this pod.
	Reservations []*ledger.Reservation
	// Gang is nil unless the pod is in one, and Verdict unless that gang is known not to fit.
	Gang    *gang.Member
	Verdict *roster.Verdict
	// Plan is nil unless this cycle has planned for the gang.
	Plan *planner.Plan
	// Decision is set if the pod fits nowhere.
	Decision planner.Decision

	// replaces is the name of the moved pod that this one replaces, if any.
	replaces string
	// txn holds what is true only for this pod's attempt, if anything is.
	txn     *ledger.Txn
	records records
}

// Clone returns the cycle itself, which no Filter changes.
func (c *Cycle) Clone() fwk.StateData { return c }

// BindingAnnotations returns what the pod's Binding records on it.
func (c *Cycle) BindingAnnotations() map[string]string {
	annotations := map[string]string{v1alpha1.AnnotationAssignedLane: c.Lane}
	// A pod that comes with the annotation has it blanked, or a template could shield every replica from moves.
	if c.replaces != "" || c.Pod.Annotations[v1alpha1.AnnotationReplacesMoved] != "" {
		annotations[v1alpha1.AnnotationReplacesMoved] = c.replaces
	}
	return annotations
}

// Begin judges a pod, unless that has been done in this cycle. The engine calls it
// first, and ends the cycle; the PreFilters then find that one.
func (t *Tracker) Begin(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) *Cycle {
	if cycle, err := CycleOf(state); err == nil {
		return cycle
	}
	cycle := &Cycle{Epoch: t.Waitlist.Epoch()}
	if isInGang(pod) {
		cycle.Gang, cycle.Verdict = t.Gangs.Enter(pod, t.Store.Policy(), t.StillWaits)
	}
	// The queue may have had the pod from its informer before the tracker has.
	t.handOverPlace(pod)
	// This is read before the policy, which then knows the namespace's default lane.
	_, namespaceSeen := t.Store.Namespace(pod.Namespace)
	book := t.Sync(klog.FromContext(ctx), nodes, pod.UID)
	cycle.Intent = t.Intent(pod)
	cycle.replaces = t.ReplacedBy(pod)
	request := cycle.requestOf(book, pod)
	switch {
	case request.IsNodeAgent() && !cycle.AwaitsGang():
		cycle.passKeptRoom(book, pod)
	case request.IsNodeAgent() && !cycle.plansForOthersThanAgents(book):
		// No lane holds these, but they pass no kept room, which includes that of their own gang.
	case namespaceSeen:
		cycle.Standing = t.standing(book, request)
	default:
		cycle.Standing = policy.NamespaceUnseen
	}
	cycle.Evaluation = book.Evaluate(request)
	cycle.records = t.records
	cycle.Reservations = t.reservationsAgainst(cycle.Evaluation, cycle.AwaitsGang())
	cycle.Respect(cycle.Reservations)
	state.Write(stateKey, cycle)
	return cycle
}

// passKeptRoom lets a node agent take room that is only promised, which must not keep
// a node from its device plugin. Upstream's filters count gpulane's nominees of the
// agent's priority or higher whatever the ledger says, so those stay.
func (c *Cycle) passKeptRoom(book *ledger.Ledger, agent *v1.Pod) {
	c.txn = book.Begin()
	for _, nominee := range slices.Collect(book.Nominees()) {
		if !nominee.Ours || nominee.Priority < corev1helpers.PodPriority(agent) {
			c.txn.DropNomination(nominee.Pod.UID)
		}
	}
}

// plansForOthersThanAgents reports whether the cycle may place a member of its gang that needs an open lane.
func (c *Cycle) plansForOthersThanAgents(book *ledger.Ledger) bool {
	return slices.ContainsFunc(c.Gang.Waiting, func(member *v1.Pod) bool { return !book.Request(member).IsNodeAgent() })
}

// End undoes what the cycle has supposed of the ledger. It comes once a node has
// been chosen or a decision made, and before either is acted on.
func (c *Cycle) End() {
	if c.txn != nil {
		c.txn.RollBack()
		c.txn = nil
	}
}

// AwaitsGang reports whether the pod is placed only with others, if at all.
func (c *Cycle) AwaitsGang() bool { return c.Gang != nil && c.Gang.Stage != gang.Started }

// TakePlace judges the pod again as every later member of its gang will be: on the
// node that a complete plan gives it, beside the room of the others.
func (c *Cycle) TakePlace(node string) {
	m := c.Gang
	m.Node = node
	m.Domain = ""
	if m.Confines(c.Pod, &c.Demand) {
		m.Domain = c.Plan.Domain
	}
	if c.txn == nil {
		c.txn = c.Ledger.Begin()
	}
	// A member that the plan leaves out gives up its room.
	for _, member := range m.Waiting {
		c.txn.DropNomination(member.UID)
	}
	for _, place := range c.Plan.Places {
		if place.Request.Pod.UID != c.Pod.UID {
			c.txn.Nominate(place.Request, place.Node)
		}
	}
	request := c.Ledger.Request(m.Group.Confine(ledger.NominatedTo(c.Pod, node), m.Domain))
	request.Leader = m.Waiting[0]
	c.Evaluation = c.Ledger.Evaluate(request)
	c.Respect(c.Reservations)
}

// NewState returns a state for running the PreFilters of another pod, in which our plugins find this cycle and begin none.
func (c *Cycle) NewState() fwk.CycleState {
	state := framework.NewCycleState()
	state.Write(stateKey, c)
	return state
}

func (t *Tracker) standing(book *ledger.Ledger, request *ledger.Request) policy.Standing {
	namespace, _ := t.Store.Namespace(request.Pod.Namespace)
	return book.Policy().Lane(request.Lane).StandingOf(namespace)
}

// CycleOf returns the cycle that Begin stored.
func CycleOf(state fwk.CycleState) (*Cycle, error) {
	data, err := state.Read(stateKey)
	if err != nil {
		return nil, fmt.Errorf("reading %q from the cycle state: %w", stateKey, err)
	}
	return data.(*Cycle), nil
}
