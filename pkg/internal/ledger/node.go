package ledger

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unique"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/gpulane/gpulane/pkg/internal/model/gang"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

// maxOffers is the most GPU resources that are scheduled on one node: more than
// whole GPUs and every MIG profile of one model together.
const maxOffers = 12

// Room is an amount of each resource on a node.
type Room struct {
	MilliCPU, Memory, Pods int64
	// gpus follows the order of the node's offers.
	gpus [maxOffers]int32
}

// limitTo lowers each amount to at most that of another room on the same node.
func (r *Room) limitTo(most *Room) {
	r.MilliCPU = min(r.MilliCPU, most.MilliCPU)
	r.Memory = min(r.Memory, most.Memory)
	r.Pods = min(r.Pods, most.Pods)
	for i := range r.gpus {
		r.gpus[i] = min(r.gpus[i], most.gpus[i])
	}
}

func (r *Room) floorAtZero() {
	r.MilliCPU = max(0, r.MilliCPU)
	r.Memory = max(0, r.Memory)
	r.Pods = max(0, r.Pods)
	for i := range r.gpus {
		r.gpus[i] = max(0, r.gpus[i])
	}
}

// Node is a node, and who holds its room.
type Node struct {
	// These come first, and so lie together, since a scan reads little else.
	class *class
	// slots are those of planned buffers.
	slots    []heldSlot
	nominees []*Occupant
	state    *state
	// free is the same as the state's, which can be chosen only once held is known.
	free  Room
	floor VictimFloor
	ready bool
	// numbers are the node's in each view, or 0 if not worked out yet.
	numbers [maxViews]int32

	Name        string
	Object      *v1.Node
	Allocatable Room
	Inventory   gpu.Inventory

	occupants []*Occupant
	// held is what the slots need of the free room. overReserved is set if that is more than there is.
	held         Lack
	overReserved bool
	// images remembers which of the images that were asked about are in the Object's status.
	images map[string]bool
	// claimed is set while DRA has a part in the node's GPUs. claims are then those
	// of its pods, and leftovers stand in for those that have none.
	claimed   bool
	claims    []types.UID
	leftovers []*Occupant
	// hasShares is set while a claim has only a part of one of its GPUs.
	hasShares bool
}

// Occupant is a pod that holds room on a node: bound, assumed, terminating or nominated.
type Occupant struct {
	Pod      *v1.Pod
	Node     *Node
	Demand   gpu.Demand
	Priority int32
	// Ours is false for the pods of other schedulers.
	Ours   bool
	System bool

	// lane is empty if the pod counts in its namespace's default lane. It and the
	// namespace are interned, so that a pass over all pods need not visit them.
	lane, namespace string
	created         int64
	started         time.Time
	selection       *selection
	nominee         bool
	// hasEnd is set if the pod is terminating or has a deadline.
	hasEnd bool
	// assumed is set until the binding has been seen.
	assumed bool
	// absent is set while a transaction has removed the pod.
	absent bool
	// dra is nil unless the node is claimed.
	dra *claimed
	// gang is nil unless the pod has started, and goes with others.
	gang *gangKey
}

// IsNominee reports whether the pod is not on the node yet, but has room kept there.
func (o *Occupant) IsNominee() bool { return o.nominee }

// Started returns when the pod began to run; false if it is still being bound.
func (o *Occupant) Started() (time.Time, bool) {
	if o.started.IsZero() {
		return o.Pod.CreationTimestamp.Time, !o.assumed
	}
	return o.started, true
}

// StartOf returns when a pod started or else was bound, or the zero time if its status doesn't say.
func StartOf(pod *v1.Pod) time.Time {
	if start := pod.Status.StartTime; start != nil {
		return start.Time
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == v1.PodScheduled && condition.Status == v1.ConditionTrue {
			return condition.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

func (l *Ledger) newOccupant(pod *v1.Pod, node *Node) *Occupant {
	return l.occupantWith(pod, node, l.catalogue.ReadDemand(pod))
}

func (l *Ledger) occupantWith(pod *v1.Pod, node *Node, demand gpu.Demand) *Occupant {
	occupant := &Occupant{Pod: pod, Node: node, Demand: demand, Ours: l.schedulers.Has(pod.Spec.SchedulerName), System: policy.IsSystem(pod)}
	occupant.Priority = corev1helpers.PodPriority(pod)
	occupant.started = StartOf(pod)
	occupant.nominee = pod.Spec.NodeName == ""
	occupant.hasEnd = pod.DeletionTimestamp != nil || pod.Spec.ActiveDeadlineSeconds != nil
	occupant.namespace = unique.Make(pod.Namespace).Value()
	occupant.created = pod.CreationTimestamp.UnixNano()
	if occupant.Ours {
		occupant.lane = unique.Make(policy.NamedLane(pod)).Value()
	}
	return occupant
}

// LaneOf returns the lane that an occupant counts in.
func (l *Ledger) LaneOf(occupant *Occupant) string {
	if occupant.lane != "" {
		return occupant.lane
	}
	return l.policy.DefaultLane(occupant.namespace)
}

// Evictable reports whether an occupant is of a kind that may be a victim.
func (l *Ledger) Evictable(occupant *Occupant) bool {
	if !occupant.Ours || occupant.System || occupant.isYetToStart() {
		return false
	}
	return l.policy.Lane(l.LaneOf(occupant)).Evictable
}

// IsReplicaOf reports whether two pods have one controller, and ask for the same room in the same lane and on the same nodes.
func (o *Occupant) IsReplicaOf(other *Occupant) bool {
	if placement.ControllerOf(o.Pod) != placement.ControllerOf(other.Pod) || o.lane != other.lane {
		return false
	}
	isSameSize := sameDemand(&o.Demand, &other.Demand) && slices.Equal(o.Demand.Others, other.Demand.Others)
	return isSameSize && selectionKeyOf(o.Pod) == selectionKeyOf(other.Pod)
}

// IsReplaceable reports whether an occupant is of a kind that could be moved, if its lane allows that. The
// replacement of a pod with DRA devices gets claims of its own, which cannot be planned before they exist.
func (o *Occupant) IsReplaceable() bool {
	if !o.Ours || o.System || o.nominee || o.IsClaim() || o.Pod.DeletionTimestamp != nil {
		return false
	}
	_, isMember := gang.Of(o.Pod)
	hasClaims := len(o.Pod.Spec.ResourceClaims) > 0 || o.Pod.Status.ExtendedResourceClaimStatus != nil
	return !isMember && !hasClaims && placement.ControllerOf(o.Pod) != ""
}

// Occupants yields the pods that hold room on the node.
func (n *Node) Occupants(yield func(*Occupant) bool) {
	for _, group := range [...][]*Occupant{n.occupants, n.nominees, n.leftovers} {
		for _, occupant := range group {
			if !occupant.absent && !yield(occupant) {
				return
			}
		}
	}
}

// IsOccupied reports whether any pod holds room on the node.
func (n *Node) IsOccupied() bool { return n.free.Pods < n.Allocatable.Pods }

// IsReady reports whether the node's Ready condition is true.
func (n *Node) IsReady() bool { return n.ready }

// Pool returns the node's pool, or nil if it has no GPUs.
func (n *Node) Pool() *Pool { return n.class.pool }

// Model returns that of the node's GPUs. It is empty if that is unknown, or there are none.
func (n *Node) Model() string { return n.class.device.Model }

// Offers returns those of the node's Inventory. They are its class's copy, which a scan has at hand.
func (n *Node) Offers() []gpu.Offer { return n.class.offers }

// Offer returns the one for a resource, or nil. The caller must not change it.
func (n *Node) Offer(name v1.ResourceName) *gpu.Offer {
	if i := n.class.offerIndex(name); i >= 0 {
		return &n.class.offers[i]
	}
	return nil
}

// Counted returns the resource that the node's pool counts here.
func (n *Node) Counted() v1.ResourceName { return n.class.counted }

// Free returns the room that nobody holds. It is negative where the node is overfull.
func (n *Node) Free() Room { return n.free }

// FreeUnits returns how many units of a GPU resource nobody holds.
func (n *Node) FreeUnits(name v1.ResourceName) int64 { return max(0, n.Balance(name)) }

// CouldHost reports whether the node, if it were empty, would have a slot of its
// pool's i-th buffer.
func (n *Node) CouldHost(i int) bool {
	if b := n.Pool().Planned(i); b != nil {
		return b.CouldHost(n)
	}
	return n.MostSlots(i) > 0
}

// MostSlots is what Slots would be if the node were empty.
func (n *Node) MostSlots(i int) int64 {
	space := n.class.spaceOf(&n.Allocatable)
	return space.slots(&n.class.pool.Buffers[i], i)
}

// Slots returns how many slots of its pool's i-th buffer, a plain one, the node has room for,
// were that the only buffer.
func (n *Node) Slots(i int) int64 { return n.slotsIn(&n.free, i) }

func (n *Node) slotsIn(room *Room, i int) int64 {
	space := n.class.spaceOf(n.besideSlots(*room))
	return space.slots(&n.class.pool.Buffers[i], i)
}

// Balance is FreeUnits, but negative where the node is overfull.
func (n *Node) Balance(name v1.ResourceName) int64 {
	if i := n.class.offerIndex(name); i >= 0 {
		return int64(n.free.gpus[i])
	}
	return 0
}

func (n *Node) read(l *Ledger, object *v1.Node) {
	n.Object = object
	n.ready = nodeutil.IsNodeReady(object)
	n.numbers = [maxViews]int32{}
	n.Inventory = l.catalogue.ReadNode(object)
	l.devices.ReadNode(object, &n.Inventory)
	n.hasShares = l.devices.HasShares(object.Name)
	n.Inventory.Offers = n.Inventory.Offers[:min(len(n.Inventory.Offers), maxOffers)]
	allocatable := object.Status.Allocatable
	n.Allocatable = Room{MilliCPU: allocatable.Cpu().MilliValue(), Memory: allocatable.Memory().Value(), Pods: allocatable.Pods().Value()}
	for i, offer := range n.Inventory.Offers {
		n.Allocatable.gpus[i] = clamp(offer.Units)
	}
}

func (n *Node) freeRoom() Room {
	free := n.Allocatable
	for occupant := range n.Occupants {
		n.class.occupy(&free, occupant, +1)
	}
	return free
}

func (n *Node) hasExactly(pods []*v1.Pod) bool {
	return slices.EqualFunc(n.occupants, pods, func(occupant *Occupant, pod *v1.Pod) bool { return occupant.Pod == pod })
}

// schedulesAlike is true across a heartbeat, which need not be parsed again.
func schedulesAlike(a, b *v1.Node) bool {
	return a == b || maps.Equal(a.Labels, b.Labels) &&
		gpu.RunsHAMi(a) == gpu.RunsHAMi(b) &&
		a.Spec.Unschedulable == b.Spec.Unschedulable &&
		slices.Equal(a.Spec.Taints, b.Spec.Taints) &&
		nodeutil.IsNodeReady(a) == nodeutil.IsNodeReady(b) &&
		maps.EqualFunc(a.Status.Allocatable, b.Status.Allocatable, resource.Quantity.Equal) &&
		maps.EqualFunc(a.Status.Capacity, b.Status.Capacity, resource.Quantity.Equal)
}

func compareNames(a, b *Node) int { return strings.Compare(a.Name, b.Name) }

// clamp keeps an absurd count from wrapping round into one that fits.
func clamp(units int64) int32 { return int32(max(-math.MaxInt32, min(units, math.MaxInt32))) }
