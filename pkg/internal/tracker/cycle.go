package tracker

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
)

const stateKey fwk.StateKey = "gpulane"

// LaneStanding is whether a pod may use the lane that it asks for.
type LaneStanding uint8

// The standings.
const (
	LaneOpen LaneStanding = iota
	// LaneUnknown: there is no such lane.
	LaneUnknown
	// LaneClosed: the lane doesn't admit the pod's namespace.
	LaneClosed
	// NamespaceUnseen: the pod's watch has outrun that of its namespace.
	NamespaceUnseen
)

// Cycle is a pod, judged for one scheduling cycle.
type Cycle struct {
	*ledger.Admission
	Standing LaneStanding
	Claims   Claims
	// Epoch is the waitlist's, from before anything was read.
	Epoch uint64
}

// Clone returns the cycle itself, which nothing changes.
func (c *Cycle) Clone() fwk.StateData { return c }

// Begin judges a pod, unless another plugin already has in this cycle.
func (t *Tracker) Begin(ctx context.Context, handle fwk.Handle, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) *Cycle {
	if cycle, err := CycleOf(state); err == nil {
		return cycle
	}
	cycle := &Cycle{Epoch: t.Waitlist.Epoch(), Claims: readClaims(t.Catalogue, handle.SharedDRAManager(), pod)}
	namespace, seen := t.Store.Namespace(pod.Namespace)
	book := t.Sync(klog.FromContext(ctx), nodes, pod.UID)
	cycle.Admission = book.Admit(ledger.NewRequest(t.Catalogue, book.Policy(), pod))

	switch lane := book.Policy().Lane(cycle.Lane); {
	case cycle.IsNodeAgent():
	case !seen:
		cycle.Standing = NamespaceUnseen
	case lane == nil:
		cycle.Standing = LaneUnknown
	case !lane.Admits(namespace):
		cycle.Standing = LaneClosed
	}
	state.Write(stateKey, cycle)
	return cycle
}

// CycleOf returns the cycle that Begin stored.
func CycleOf(state fwk.CycleState) (*Cycle, error) {
	data, err := state.Read(stateKey)
	if err != nil {
		return nil, fmt.Errorf("reading %q from the cycle state: %w", stateKey, err)
	}
	return data.(*Cycle), nil
}

// Lookup returns the cycle, and the ledger's record of a node.
func Lookup(state fwk.CycleState, info fwk.NodeInfo) (*Cycle, *ledger.Node, error) {
	cycle, err := CycleOf(state)
	if err != nil {
		return nil, nil, err
	}
	node := cycle.Ledger.Node(info.Node().Name)
	if node == nil {
		return nil, nil, fmt.Errorf("node %q is not in the ledger", info.Node().Name)
	}
	return cycle, node, nil
}
