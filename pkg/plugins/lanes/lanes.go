// Package lanes orders the queue by lane, keeps lanes and namespaces within
// their limits and clear of others' guarantees, and fixes a pod's lane when it is bound.
package lanes

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/doubt"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/tracker"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/waitlist"
)

// Name is the plugin's name in a scheduler configuration.
const Name = "Lanes"

var (
	_ fwk.PreEnqueuePlugin  = &plugin{}
	_ fwk.QueueSortPlugin   = &plugin{}
	_ fwk.PreFilterPlugin   = &plugin{}
	_ fwk.FilterPlugin      = &plugin{}
	_ fwk.ReservePlugin     = &plugin{}
	_ fwk.BindPlugin        = &plugin{}
	_ fwk.EnqueueExtensions = &plugin{}
)

var (
	excluded  = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were in a pool that is closed to the pod's lane")
	overLimit = fwk.NewStatus(fwk.Unschedulable, "node(s) were in a pool where the pod would pass a limit, or take room that is meant for others")
)

type plugin struct {
	handle  fwk.Handle
	tracker *tracker.Tracker
}

// New returns the plugin. Only gpulane's own scheduler can supply its tracker.
func New(handle fwk.Handle, shared *tracker.Tracker) fwk.Plugin {
	return &plugin{handle: handle, tracker: shared}
}

func (pl *plugin) Name() string { return Name }

func (pl *plugin) Less(a, b fwk.QueuedEntityInfo) bool {
	// Start-up refuses the feature that would queue anything but pods.
	first, second := a.(*framework.QueuedPodInfo), b.(*framework.QueuedPodInfo)
	if scheduler := pl.tracker.Scheduler; scheduler.IsPromoted(first.Pod) || scheduler.IsPromoted(second.Pod) {
		return !scheduler.IsPromoted(second.Pod)
	}
	rules := pl.tracker.Store.Policy()
	if order := rules.Compare(first.Pod, second.Pod); order != 0 {
		return order < 0
	}
	// Creation times are whole seconds; within one, the order of arrival decides.
	if order := ptr.Deref(first.InitialAttemptTimestamp, time.Time{}).Compare(ptr.Deref(second.InitialAttemptTimestamp, time.Time{})); order != 0 {
		return order < 0
	}
	// On a simulated clock those tie too, and a replay would then depend on the order of a map.
	return rules.CompareStrictly(first.Pod, second.Pod) < 0
}

// PreEnqueue holds no pod back. It is the one place where upstream tells of each pod that is due for a try.
func (pl *plugin) PreEnqueue(_ context.Context, pod *v1.Pod) *fwk.Status {
	pl.tracker.Due.Add(pod, pl.tracker.Store.Policy())
	return nil
}

func (pl *plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if cycle := pl.tracker.Begin(ctx, state, pod, nodes); cycle.Standing != policy.LaneOpen {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "the pod may not use lane "+cycle.Lane)
	}
	return nil, nil
}

func (pl *plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (pl *plugin) Filter(_ context.Context, state fwk.CycleState, _ *v1.Pod, info fwk.NodeInfo) *fwk.Status {
	cycle, node, err := tracker.Lookup(state, info)
	if err != nil {
		return fwk.AsStatus(err)
	}
	switch obstacles := cycle.Share(node); {
	case obstacles == 0:
		return nil
	case obstacles.Has(ledger.Excluded):
		return cycle.Reject(info, excluded)
	default:
		return cycle.Reject(info, overLimit)
	}
}

// Reserve charges the pod to the lane that it was judged in, whatever its label
// or its namespace's says by the time of the next cycle.
func (pl *plugin) Reserve(_ context.Context, state fwk.CycleState, assumed *v1.Pod, nodeName string) *fwk.Status {
	cycle, err := tracker.CycleOf(state)
	if err != nil {
		return fwk.AsStatus(err)
	}
	if err := pl.tracker.CheckAllocation(pl.handle.SharedDRAManager(), cycle, nodeName); err != nil {
		return fwk.AsStatus(err)
	}
	cycle.Ledger.Assume(assumed, cycle.Lane)
	pl.tracker.Waitlist.Leave(assumed.UID)
	return nil
}

// Unreserve has nothing to undo: the pod leaves the snapshot, which the ledger follows.
func (pl *plugin) Unreserve(context.Context, fwk.CycleState, *v1.Pod, string) {}

// Bind names the lane in the Binding, whose annotations the API server copies to
// the pod in the same write.
func (pl *plugin) Bind(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodeName string) *fwk.Status {
	cycle, err := tracker.CycleOf(state)
	if err != nil {
		return fwk.AsStatus(err)
	}
	pl.tracker.Marks.AwaitEvictionsFor(pod.UID)
	return fwk.AsStatus(doubt.Bind(ctx, pl.handle.ClientSet(), &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   pod.Namespace,
			Name:        pod.Name,
			UID:         pod.UID,
			Annotations: cycle.BindingAnnotations(),
		},
		Target: v1.ObjectReference{Kind: "Node", Name: nodeName},
	}))
}

// EventsToRegister leaves out policy and namespaces: their watcher wakes pods
// itself, once the change is in force.
func (pl *plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{
			Event:          fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete},
			QueueingHintFn: pl.tracker.PodHint(pl.shareFreed),
		},
		{
			Event:          fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Add},
			QueueingHintFn: pl.tracker.PodHint(guaranteeUsed),
		},
		{
			Event:          fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.Delete | fwk.UpdateNodeLabel | fwk.UpdateNodeAllocatable | fwk.UpdateNodeTaint | fwk.UpdateNodeCondition},
			QueueingHintFn: pl.tracker.NodeHint(poolChanged),
		},
	}, nil
}

func (pl *plugin) shareFreed(waiting *waitlist.Entry, gone *v1.Pod, on *tracker.Site) bool {
	return waiting.Share.Has(on.PoolName()) || waiting.Limit.Has(on.PoolName()) &&
		(gone.Namespace == waiting.Pod.Namespace || len(on.Pool.Groups) > 0 || pl.tracker.MayCountIn(gone, waiting.Like.Lane)) &&
		(on.Inventory.DRA || pl.countedAgainstLimits(gone, on))
}

func (pl *plugin) countedAgainstLimits(gone *v1.Pod, on *tracker.Site) bool {
	return slices.ContainsFunc(pl.tracker.Catalogue.ReadDemand(gone).GPUs, func(amount gpu.Amount) bool {
		return amount.Resource == on.Pool.Resource(&on.Inventory) || on.Pool.HasQuotaOn(amount.Resource)
	})
}

// guaranteeUsed helps because a pod that counts against two guarantees lowers
// what is owed by more than it takes. And one that takes part of the room that is
// reserved for another ends that reservation, which frees the rest. Any binding raises its tenant's share.
func guaranteeUsed(waiting *waitlist.Entry, _ *v1.Pod, on *tracker.Site) bool {
	return (waiting.Unlent || waiting.Yields || waiting.ComparesShares) && waiting.Share.Has(on.PoolName())
}

// poolChanged helps a pod at its limit only if a node leaves, and its pods with it.
func poolChanged(waiting *waitlist.Entry, before, after *tracker.Site) bool {
	if before != nil && waiting.Limit.Has(before.PoolName()) && (after == nil || after.PoolName() != before.PoolName()) {
		return true
	}
	return before.InAny(waiting.Share) || after.InAny(waiting.Share)
}
