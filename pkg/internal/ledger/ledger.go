// Package ledger records who holds what, by node, pool, lane and namespace, and
// judges a pod against that record. It is the one implementation of the rules of
// fit, limits and warm buffers.
//
// Nodes that the rules cannot tell apart form a class, and nodes of a class with
// the same free room form a state. A pod is judged once for each class, so that
// judging a node only compares integers.
//
// A Ledger is not safe for concurrent use. The methods of an Evaluation that
// Filter and Score call (Fit, Share, HarmedBuffer and Cost) may be called by many
// goroutines until the Ledger next changes.
package ledger

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/internal/model/dra"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

// Ledger is the record of a cluster.
type Ledger struct {
	catalogue *gpu.Catalogue
	// schedulers are the scheduler names whose pods are gpulane's own.
	schedulers sets.Set[string]
	policy     *policy.Policy

	nodes      map[string]*Node
	placed     map[types.UID]*Occupant
	nominated  map[types.UID]*Occupant
	pools      map[poolKey]*Pool
	classes    []*class
	classByKey map[classKey]*class
	mixes      map[v1.ResourceName]*mix
	// drift counts the changes since appraise last worked out usable GPUs and prices.
	drift     int
	appraised bool
	// draining are the GPU nodes with a terminating pod.
	draining     map[*Node]bool
	views        map[string]*View
	statesMade   uint64
	changedPools []*Pool

	// devices is nil if the ledger knows nothing of DRA.
	devices    *dra.Index
	deviceFeed *dra.Feed
	// claimedOn has the node of each claim that an occupant uses.
	claimedOn map[types.UID]*Node
	gangs     map[gangKey][]*Occupant
	// nominations are all that the ledger has been told of, and unreviewed are the
	// pods whose nominations may have come into effect or gone out of it.
	nominations map[types.UID]*v1.Pod
	unreviewed  []types.UID
	// repelling are the nominees that have a required anti-affinity.
	repelling sets.Set[types.UID]
	// planned are the planned buffers of all pools. lastLifted is the nomination that went out of effect last.
	planned       []*PlannedBuffer
	lastLifted    nomination
	pastUse       *PastUse
	suitabilities suitabilities

	// txn is the innermost open transaction, if any.
	txn *Txn
	// layout counts the changes to the policy and to the nodes themselves.
	layout uint64
	// labelKeys remembers what LabelKeys has found at one layout.
	labelKeys       sets.Set[string]
	labelKeysLayout uint64
}

// New returns the ledger of an empty cluster.
func New(catalogue *gpu.Catalogue, schedulers sets.Set[string], rules *policy.Policy) *Ledger {
	l := &Ledger{
		catalogue:   catalogue,
		schedulers:  schedulers,
		nodes:       map[string]*Node{},
		placed:      map[types.UID]*Occupant{},
		gangs:       map[gangKey][]*Occupant{},
		nominated:   map[types.UID]*Occupant{},
		nominations: map[types.UID]*v1.Pod{},
		repelling:   sets.New[types.UID](),
		views:       map[string]*View{},
		mixes:       map[v1.ResourceName]*mix{},
	}
	l.SetPolicy(rules)
	return l
}

// Emptied returns a new ledger of an empty cluster, to use in place of this one.
func (l *Ledger) Emptied() *Ledger {
	emptied := New(l.catalogue, l.schedulers, l.policy)
	emptied.devices = l.devices
	emptied.deviceFeed = l.deviceFeed
	emptied.claimedOn = map[types.UID]*Node{}
	emptied.layout = l.layout + 1
	return emptied
}

// Layout returns a number that changes whenever the policy or a node does, and
// stays the same while pods only come and go.
func (l *Ledger) Layout() uint64 { return l.layout }

// Catalogue returns the catalogue by which the ledger reads nodes and pods.
func (l *Ledger) Catalogue() *gpu.Catalogue { return l.catalogue }

// Policy returns the policy in force.
func (l *Ledger) Policy() *policy.Policy { return l.policy }

// SetPolicy puts a policy in force, and counts everything again if it has been edited.
func (l *Ledger) SetPolicy(rules *policy.Policy) {
	if rules == l.policy {
		return
	}
	l.mustBeOutsideTxn()
	if rules.DiffersOnlyInSizes(l.policy) {
		l.resizeBuffers(rules)
		return
	}
	records := l.Records()
	l.policy = rules
	l.planned = nil
	l.classes = nil
	l.classByKey = map[classKey]*class{}
	l.changedPools = nil
	l.draining = map[*Node]bool{}
	l.pools = map[poolKey]*Pool{}
	for _, pool := range rules.Pools() {
		l.pools[poolKey{name: pool.Name}] = newPool(l, pool)
	}
	for _, node := range l.Nodes() {
		node.slots = nil
		l.classify(node)
		l.chargeClaims(node)
		l.enter(node)
	}
	l.reviewWholeGPUs()
	l.Restore(records)
}

// resizeBuffers follows a schedule. Nothing that is kept for a node depends on a buffer's size, so no node is read.
func (l *Ledger) resizeBuffers(rules *policy.Policy) {
	l.policy = rules
	l.layout++
	for _, resized := range rules.Pools() {
		pool := l.pools[poolKey{name: resized.Name}]
		pool.Pool = resized
		pool.slots.buffers = resized.Buffers
		pool.changes++
		for i, b := range pool.planned {
			if b != nil {
				b.Buffer = &resized.Buffers[i]
			}
		}
		pool.touch()
	}
}

// Node returns the node of that name, or nil.
func (l *Ledger) Node(name string) *Node { return l.nodes[name] }

// IsPlaced reports whether a pod is bound or assumed.
func (l *Ledger) IsPlaced(uid types.UID) bool { return l.placed[uid] != nil }

// HasPlaced reports whether any pod that is bound or assumed passes a test.
func (l *Ledger) HasPlaced(passes func(*v1.Pod) bool) bool {
	for _, occupant := range l.placed {
		if passes(occupant.Pod) {
			return true
		}
	}
	return false
}

// NodeCount returns how many nodes there are.
func (l *Ledger) NodeCount() int { return len(l.nodes) }

// Nodes returns all nodes, sorted by name.
func (l *Ledger) Nodes() []*Node { return slices.SortedFunc(maps.Values(l.nodes), compareNames) }

// EachNode yields all nodes, in no particular order.
func (l *Ledger) EachNode(yield func(*Node) bool) {
	for _, class := range l.classes {
		if !class.eachNode(yield) {
			return
		}
	}
}

// Pools returns the operator's pools in order of precedence, then the implicit
// ones by name.
func (l *Ledger) Pools() []*Pool {
	l.settle()
	var pools, implicit []*Pool
	for _, pool := range l.policy.Pools() {
		pools = append(pools, l.pools[poolKey{name: pool.Name}])
	}
	for _, pool := range l.pools {
		if pool.Implicit && pool.Nodes > 0 {
			implicit = append(implicit, pool)
		}
	}
	slices.SortFunc(implicit, func(a, b *Pool) int { return strings.Compare(a.Name, b.Name) })
	return append(pools, implicit...)
}

// PoolsWithTemplates returns the pools that describe nodes which an autoscaler can add.
func (l *Ledger) PoolsWithTemplates() (pools []*Pool) {
	l.settle()
	for _, pool := range l.policy.Pools() {
		if len(pool.Templates) > 0 {
			pools = append(pools, l.pools[poolKey{name: pool.Name}])
		}
	}
	return pools
}

// SetNode records a node and every unfinished pod on it. It returns the
// malformed labels that the node did not have before.
func (l *Ledger) SetNode(object *v1.Node, pods []*v1.Pod) []gpu.Problem {
	l.mustBeOutsideTxn()
	l.pruneViews()
	node := l.nodes[object.Name]
	alike := node != nil && schedulesAlike(node.Object, object)
	if node != nil && node.Object != object {
		node.images = nil
	}
	switch {
	case node == nil:
		node = &Node{Name: object.Name}
		l.nodes[object.Name] = node
		for uid, pod := range l.nominations {
			if pod.Status.NominatedNodeName == node.Name {
				l.reviewNomination(uid)
			}
		}
	case alike && node.hasExactly(pods):
		node.Object = object
		return nil
	default:
		l.leave(node)
	}
	var problems []gpu.Problem
	if !alike {
		known := node.Inventory.Problems
		l.declassify(node)
		node.read(l, object)
		l.classify(node)
		problems = slices.DeleteFunc(slices.Clone(node.Inventory.Problems), func(p gpu.Problem) bool { return slices.Contains(known, p) })
	}
	node.Object = object
	before := node.occupants
	l.setOccupants(node, pods)
	l.chargeClaims(node)
	l.enter(node)
	if !alike {
		l.reviewWholeGPUs()
		l.nodeChanged(node)
	}
	l.occupantsChanged(node, before)
	return problems
}

// RemoveNode forgets a node and the pods on it.
func (l *Ledger) RemoveNode(name string) {
	l.mustBeOutsideTxn()
	node := l.nodes[name]
	if node == nil {
		return
	}
	l.nodeChanged(node)
	l.dropSlotsOn(node)
	l.leave(node)
	l.declassify(node)
	before := node.occupants
	l.setOccupants(node, nil)
	l.occupantsChanged(node, before)
	l.forgetClaims(node)
	for _, nominee := range node.nominees {
		delete(l.nominated, nominee.Pod.UID)
		l.repelling.Delete(nominee.Pod.UID)
		l.countInGang(nominee, -1)
	}
	delete(l.nodes, name)
	l.reviewWholeGPUs()
}

// Assume records a pod that is about to be bound, in the lane that its Binding
// will name. SetNode keeps that lane for as long as it is given the same pointer.
func (l *Ledger) Assume(pod *v1.Pod, lane string) {
	l.mustBeOutsideTxn()
	node := l.nodes[pod.Spec.NodeName]
	if node == nil || l.placed[pod.UID] != nil {
		return
	}
	occupant := l.newOccupant(pod, node)
	occupant.lane = lane
	occupant.assumed = true
	l.placed[pod.UID] = occupant
	l.reviewNomination(pod.UID)
	l.countInMix(occupant, +1)
	l.countInGang(occupant, +1)
	l.drift++
	l.editWithClaims(node, func() { node.occupants = append(node.occupants, occupant) })
	l.podArrived(occupant)
}

// setOccupants replaces a node's occupants, parsing only the pods that are new.
func (l *Ledger) setOccupants(node *Node, pods []*v1.Pod) {
	occupants := make([]*Occupant, len(pods))
	for i, pod := range pods {
		known := l.placed[pod.UID]
		occupants[i] = known
		if known == nil || known.Pod != pod || known.Node != node {
			occupants[i] = l.newOccupant(pod, node)
			l.countInMix(occupants[i], +1)
			l.countInGang(occupants[i], +1)
			if known == nil || known.selection != occupants[i].selection || !sameDemand(&known.Demand, &occupants[i].Demand) {
				l.drift++
			}
		}
	}
	l.drift += max(0, len(node.occupants)-len(occupants))
	for _, occupant := range node.occupants {
		if !slices.Contains(occupants, occupant) {
			l.countInMix(occupant, -1)
			l.countInGang(occupant, -1)
		}
		// A pod assumed here may since have been recorded on another node.
		if l.placed[occupant.Pod.UID] == occupant {
			delete(l.placed, occupant.Pod.UID)
			l.reviewNomination(occupant.Pod.UID)
		}
	}
	for _, occupant := range occupants {
		l.placed[occupant.Pod.UID] = occupant
		l.reviewNomination(occupant.Pod.UID)
	}
	node.occupants = occupants
}

// edit changes who is on a node, keeping every total in step.
func (l *Ledger) edit(node *Node, change func()) {
	l.leave(node)
	change()
	l.enter(node)
}

// enter adds a node to every total, and leave takes it out again.
func (l *Ledger) enter(node *Node) {
	node.free = node.freeRoom()
	node.held = Lack{}
	if len(node.slots) > 0 {
		node.held = node.freeRoomHeldBy(node.slots, nil)
	}
	node.overReserved = len(node.slots) > 0 && !node.hasFree(&node.held)
	node.state = l.stateOf(node)
	node.state.add(node)
	node.floor = l.victimFloor(node)
	l.count(node, +1)
}

func (l *Ledger) leave(node *Node) {
	l.count(node, -1)
	node.state.remove(node)
	node.state = nil
}

func (l *Ledger) count(node *Node, sign int64) {
	pool := node.class.pool
	if pool == nil {
		return
	}
	if l.txn == nil {
		pool.changes++
	}
	pool.Nodes += sign
	pool.Capacity += sign * node.class.countedOf(&node.Allocatable)
	pool.slots.count(node.state, sign)
	pool.noteChangeOn(node)
	delete(l.draining, node)
	for occupant := range node.Occupants {
		if sign > 0 && occupant.Pod.DeletionTimestamp != nil {
			l.draining[node] = true
		}
		pool.Used += sign * occupant.Uses(node.class.counted)
		pool.countShares(occupant, sign)
		pool.countLimitedResources(occupant, sign)
		if len(occupant.Demand.GPUs) > 0 && !occupant.IsClaim() {
			units := sign * occupant.Demand.Units(node.class.counted)
			pool.charge(occupant.namespace, l.LaneOf(occupant), units)
			if l.Evictable(occupant) {
				pool.evictable += units
			}
		}
	}
	pool.touch()
}

// settle recounts the warm slots of the pools that changed.
func (l *Ledger) settle() {
	for _, pool := range l.changedPools {
		pool.changed = false
		pool.recountSlots()
	}
	l.changedPools = l.changedPools[:0]
}
