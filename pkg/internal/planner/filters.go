package planner

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/planner/victims"
)

// Filters is the one way to ask upstream's plugins what the ledger cannot answer:
// about affinities, spreading, ports, volumes, claims and other resources.
type Filters interface {
	// For returns the filters for one pod, in a cluster that some pods have left.
	For(request *ledger.Request, gone []*ledger.Occupant) PodFilters
	// Assume has the filters of other pods see a waiting pod on a node, until undo is called.
	Assume(pod *v1.Pod, node *ledger.Node) (undo func())
	// MayRefuse is false if the ledger gives the same answers for a pod as the filters would.
	MayRefuse(request *ledger.Request) bool
	// HasExtender reports whether a scheduler extender filters nodes for a pod.
	HasExtender(pod *v1.Pod) bool
}

// PodFilters are upstream's filters for one pod.
type PodFilters interface {
	// Refusal returns the status of a PreFilter that rejects the pod, or nil.
	Refusal() *fwk.Status
	// Filter judges the pod on a node as it will be once some victims have gone too,
	// and every pod for which room is kept has started.
	Filter(node *ledger.Node, victims []*ledger.Occupant) *fwk.Status
	// Rejections returns the status of each filter that rejects the pod on a node as
	// it is now, leaving out the filters whose answer the ledger gives.
	Rejections(node *ledger.Node) []*fwk.Status
	// Kind returns a number that nodes share only if their Rejections are the same, but for
	// what those say of the resources that the ledger counts. It is 0 for a node that may be like no other.
	Kind(node *ledger.Node) int32
	// LastingRefusal returns a status only if Filter refuses a node whichever pods go. It asks about one node of each kind, and so is quick.
	LastingRefusal(node *ledger.Node) *fwk.Status
	// RefusesAllNodesForGood is true only if each node that suits the pod has a LastingRefusal.
	RefusesAllNodesForGood(pod *ledger.Evaluation) bool
}

func passing(filters PodFilters) victims.Filter {
	return func(node *ledger.Node, gone []*ledger.Occupant) bool { return filters.Filter(node, gone).IsSuccess() }
}

func ruledOutBy(filters PodFilters) func(*ledger.Node) bool {
	return func(node *ledger.Node) bool { return filters.LastingRefusal(node) != nil }
}
