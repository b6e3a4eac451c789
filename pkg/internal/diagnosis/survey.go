package diagnosis

import (
	"context"
	"math/bits"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/gpu"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/victims"
	"github.com/gpulane/gpulane/pkg/internal/waitlist"
)

// hindrance is the ledger's obstacles, and those that only a diagnosis looks for.
type hindrance ledger.Obstacles

const (
	// upstreamRejects: a filter that the ledger doesn't mirror.
	upstreamRejects ledger.Obstacles = 1 << (31 - iota)
	// outOfService: a cordon, or a taint that nobody should tolerate.
	outOfService
)

func (h hindrance) has(some ledger.Obstacles) bool { return ledger.Obstacles(h).Has(some) }
func (h hindrance) count() int                     { return bits.OnesCount32(uint32(h)) }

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
	hindrance hindrance
	distance  distance
	mismatch  gpu.Mismatch
	selector  *selectorMiss
	upstream  []*fwk.Status
}

// survey judges every node, and returns the nearest.
func (e *examiner) survey(ctx context.Context) []finding {
	e.report.Blockers = waitlist.Blockers{Room: sets.New[string](), Limit: sets.New[string](), Buffer: sets.New[string](), Share: sets.New[string]()}
	var near, unselected []finding
	nearest := noGPUs
	selectedModels := sets.New[string]()

	for node := range e.Ledger.EachNode {
		obstacles := e.Obstacles(node)
		e.noteBlocker(node, obstacles)
		f := e.judge(node, obstacles)
		switch {
		case f.distance > nearest:
		case obstacles.Has(ledger.NotSelected) && f.distance <= otherKind:
			unselected = append(unselected, f)
		default:
			if f.distance < nearest {
				nearest, near = f.distance, near[:0]
			}
			near = append(near, f)
			if model := node.Inventory.Device.Model; model != "" && !obstacles.Has(ledger.NotSelected) {
				selectedModels.Insert(model)
			}
		}
	}
	for _, f := range unselected {
		if f.distance > nearest {
			continue
		}
		// A selector that rules a node out usually means to, unless it nearly
		// matches, or the node has idle GPUs of the very model that it selects.
		f.selector = e.selector.read(f.node.Object, f.node.Inventory.Device.Model)
		idleTwin := e.WantsGPUs() && !f.hindrance.has(ledger.Misfit|ledger.NoRoom) && selectedModels.Has(f.node.Inventory.Device.Model)
		if !f.selector.nearly && !idleTwin {
			f.distance = otherKind
		}
		if f.distance < nearest {
			nearest, near = f.distance, near[:0]
		}
		if f.distance == nearest {
			near = append(near, f)
		}
	}
	if nearest == noGPUs {
		return nil
	}
	e.askUpstream(ctx, near)
	return near
}

func (e *examiner) noteBlocker(node *ledger.Node, obstacles ledger.Obstacles) {
	if obstacles.Has(ledger.Misfit | ledger.Excluded | ledger.Unplaceable) {
		return
	}
	var pool string
	if node.Pool() != nil {
		pool = node.Pool().Name
	}
	blockers := &e.report.Blockers
	if obstacles.Has(ledger.Guaranteed | ledger.Gathered) {
		blockers.Share.Insert(pool)
		blockers.Yields = blockers.Yields || e.HoldOn(node) != nil
	}
	if node.Pool() != e.lastBlocked {
		// The pod may come within its guarantee, or another lose the cover of one.
		if e.lastBlocked = node.Pool(); e.lastBlocked != nil && e.WantsGPUs() &&
			(e.lastBlocked.HasGuaranteeFor(e.Pod.Namespace, e.Lane) || e.Remedy.Spared >= victims.Stuck) {
			blockers.Share.Insert(pool)
		}
	}
	switch {
	case obstacles.Has(ledger.OverLimit):
		blockers.Limit.Insert(pool)
	case obstacles.Has(ledger.NoRoom):
		blockers.Room.Insert(pool)
	case obstacles.Has(ledger.WarmBuffer):
		blockers.Buffer.Insert(pool)
	}
}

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
		if f.mismatch |= mismatch; f.mismatch != 0 {
			obstacles |= ledger.Unsuitable
		}
		if distance >= otherVendor {
			obstacles = ledger.NotOffered
		}
	}
	f.distance = max(f.distance, deviceDistance(f.mismatch))
	f.hindrance = hindrance(obstacles)
	return f
}

// judgeUnoffered judges a node that lacks the pod's resource by its hardware.
func (e *examiner) judgeUnoffered(node *ledger.Node) (distance, gpu.Mismatch) {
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

func deviceDistance(mismatch gpu.Mismatch) distance {
	switch {
	case mismatch&(gpu.WrongModel|gpu.ModelUnknown) != 0:
		return otherKind
	case mismatch != 0:
		return lesserDevice
	}
	return intended
}
