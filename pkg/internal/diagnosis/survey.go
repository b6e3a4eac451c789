package diagnosis

import (
	"math/bits"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
)

// These are the obstacles that only a diagnosis looks for. They take the highest bits, which the ledger leaves free.
const (
	// upstreamRejects means that a filter which the ledger doesn't mirror rejects the node.
	upstreamRejects ledger.Obstacles = 1 << (31 - iota)
	// outOfService means a cordon, or a taint that nobody should tolerate.
	outOfService
)

func countOf(obstacles ledger.Obstacles) int { return bits.OnesCount32(uint32(obstacles)) }

// distance is how far a node is from the kind that the pod was meant for. Only
// the nearest nodes are told of: that a CPU node has no GPU is noise.
type distance uint8

const (
	intended distance = iota
	tooSmall
	lesserDevice
	otherKind
	otherVendor
	noGPUs
)

// finding is what keeps the pod off one node.
type finding struct {
	node      *ledger.Node
	obstacles ledger.Obstacles
	distance  distance
	mismatch  gpu.Mismatch
	selector  *selectorMiss
	// upstream has the refusals of upstream's filters, and answer is equal for nodes that they refuse alike.
	upstream []*fwk.Status
	answer   string
}

// survey judges every node, and returns the nearest, in groups that are alike.
func (e *examiner) survey() []*route {
	keys := len(e.selector.keys)
	groups := e.nearest(e.group())
	if len(e.selector.keys) > keys {
		// A label that the selector misspells tells nodes apart too.
		groups = e.nearest(e.group())
	}
	return e.askUpstream(groups)
}

// oneOfEachClass returns a few nodes, among which is every model and GPU resource of the cluster.
func (e *examiner) oneOfEachClass() []*ledger.Node {
	return e.Ledger.OneOfEach(e.Ledger.View(nil, false))
}

// group judges one node of each kind, since a large cluster has few kinds.
func (e *examiner) group() (groups []*route) {
	type kind struct {
		obstacles     ledger.Obstacles
		hasSubstitute bool
	}
	// The groups' lists are parts of one, since letting each grow would cost as much as judging the nodes.
	listed := make([]*ledger.Node, 0, e.Ledger.NodeCount())
	var kinds []kind
	var kindOf []uint16
	for nodes := range e.Ledger.EachLikeness(e.Ledger.View(e.selector.keys, e.selector.byName)) {
		kindOf = slices.Grow(kindOf[:0], len(nodes))
		kinds = kinds[:0]
		for _, node := range nodes {
			k := kind{obstacles: e.Obstacles(node)}
			if k.obstacles.Has(ledger.NotOffered) {
				_, k.hasSubstitute = e.substitute(node)
			}
			// Like nodes differ in few ways, so a short list is quicker than a map.
			at := slices.Index(kinds, k)
			if at < 0 {
				at = len(kinds)
				kinds = append(kinds, k)
			}
			kindOf = append(kindOf, uint16(at))
		}
		for at, k := range kinds {
			first := len(listed)
			for i, node := range nodes {
				if int(kindOf[i]) == at {
					listed = append(listed, node)
				}
			}
			groups = append(groups, &route{finding: e.judge(listed[first], k.obstacles), nodes: slices.Clip(listed[first:])})
		}
	}
	// Nodes outside the domain of the pod's gang are left out, since the pod has no selector to correct for them.
	return slices.DeleteFunc(groups, func(group *route) bool { return e.domain != nil && !e.domain(group.node.Object) })
}

// nearest keeps the groups that are at the least distance from what the pod was meant for.
func (e *examiner) nearest(groups []*route) []*route {
	nearest, selectedModels := noGPUs, sets.New[string]()
	for _, group := range groups {
		if !group.obstacles.Has(ledger.NotSelected) {
			nearest = min(nearest, group.distance)
		}
	}
	for _, group := range groups {
		if model := group.node.Inventory.Device.Model; model != "" && group.distance == nearest && !group.obstacles.Has(ledger.NotSelected) {
			selectedModels.Insert(model)
		}
	}
	for _, group := range groups {
		if group.distance > nearest || !group.obstacles.Has(ledger.NotSelected) {
			continue
		}
		// A selector that rules a node out usually means to, unless it nearly
		// matches, or the node has idle GPUs of the very model that it selects.
		group.selector = e.selector.read(group.node.Object)
		idleTwin := e.WantsGPUs() && !group.obstacles.Has(ledger.Misfit|ledger.NoRoom) && selectedModels.Has(group.node.Inventory.Device.Model)
		if !group.selector.nearly && !idleTwin {
			group.distance = otherKind
		}
		nearest = min(nearest, group.distance)
	}
	return slices.DeleteFunc(groups, func(group *route) bool { return group.distance > nearest || nearest == noGPUs })
}

// judge turns the ledger's obstacles on a node into those that a reader is told of.
func (e *examiner) judge(node *ledger.Node, obstacles ledger.Obstacles) finding {
	f := finding{node: node, mismatch: e.Mismatch(node)}
	if obstacles.Has(ledger.GPUsTaken) {
		// The pods that hold the GPUs hold the CPU too: one cause, not two.
		obstacles &^= ledger.HostTaken
	}
	if obstacles.Has(ledger.Tainted | ledger.Cordoned) {
		obstacles = obstacles&^(ledger.Tainted|ledger.Cordoned) | e.taintObstacles(node.Object)
	}
	if obstacles.Has(ledger.TooLarge) {
		f.distance = tooSmall
	}
	if !e.WantsGPUs() && node.Inventory.HasGPUs() && obstacles.Has(ledger.Tainted|ledger.Excluded) {
		f.distance = otherKind
	}
	if obstacles.Has(ledger.NotOffered) {
		distance, mismatch := e.judgeUnoffered(node)
		f.distance = max(f.distance, distance)
		f.mismatch |= mismatch
		if f.mismatch != 0 {
			obstacles |= ledger.Unsuitable
		}
		if distance >= otherVendor {
			obstacles = ledger.NotOffered
		}
	}
	f.distance = max(f.distance, deviceDistance(f.mismatch))
	f.obstacles = obstacles
	return f
}

// judgeUnoffered judges a node that lacks the pod's resource by its hardware.
func (e *examiner) judgeUnoffered(node *ledger.Node) (distance, gpu.Mismatch) {
	if source := e.unserved(node); source != nil {
		return e.judgeUnserved(node, source)
	}
	inventory := &node.Inventory
	wanted, _ := e.Ledger.Catalogue().VendorOf(e.missingResource(node))
	switch {
	case !inventory.HasGPUs() && e.looksMeantForGPUs(node.Object):
		return intended, 0
	case !inventory.HasGPUs():
		return noGPUs, 0
	case inventory.Device.Vendor != wanted:
		return otherVendor, 0
	}
	// Labels come with the driver, so what is unknown yet is no cause of its own.
	mismatch := e.Needs.Check(inventory.Device) &^ gpu.NotExclusive
	distance := deviceDistance(mismatch)
	if _, idle := e.substitute(node); len(inventory.Offers) > 0 && !idle {
		distance = max(distance, tooSmall)
	}
	return distance, mismatch &^ gpu.AnyUnknown
}

// deviceDistance leaves out a device plugin's refusal, since such a node looks right to the pod's owner.
func deviceDistance(mismatch gpu.Mismatch) distance {
	switch {
	case mismatch&(gpu.WrongModel|gpu.ModelUnknown) != 0:
		return otherKind
	case mismatch&^gpu.AnyRefusal != 0:
		return lesserDevice
	}
	return intended
}
