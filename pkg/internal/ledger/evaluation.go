package ledger

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/internal/model/dra"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

// Evaluation is a pod judged against every class. It is valid until the ledger changes.
type Evaluation struct {
	*Request
	Ledger *Ledger

	verdicts []verdict
	view     *View
	// matches are indexed by the number that the view gives a node.
	matches []match
	// kept is the room that is left on the nodes whose reservations bind the pod.
	kept map[*Node]*keptRoom
	// avoided are the nodes whose reservations don't bind it. It takes them only if no other will do.
	avoided map[*Node]bool
	// nominated is the node where room is kept for the pod itself.
	nominated *Node
	// spreads is set if the pod's lane wants the emptiest node.
	spreads   bool
	apartFrom func(*v1.Pod) bool
	isUseless func(*Node) bool
	// refused are left out of shortlists, and so are the nodes outside the scope, if there is one.
	refused sets.Set[Candidate]
	scope   *Scope
	// prefersCached is set if it wants a node that holds these images, or runs its workload.
	prefersCached bool
	images        []string
	// repulsions are where it would spoil planned slots from afar. ignoresSlots is set by IgnoringSlots.
	repulsions   []repulsion
	ignoresSlots bool
}

// verdict is the part of an evaluation that is the same for every node of a class.
type verdict struct {
	obstacles Obstacles
	mismatch  gpu.Mismatch
	// gpus is the pod's demand in the order of the class's offers.
	gpus [maxOffers]int32
	// units is the pod's demand of the pool's resource, and fresh is as much of it
	// as would come out of the free room.
	units, fresh int64
	// grant is nil unless the pod has claims.
	grant *dra.Grant
	// joins is set if it would get a share of a GPU that is shared already.
	joins bool
	// secondBest is set if the pod should come here only if no other class will do.
	secondBest bool
	// overResourceQuota is set if it would pass a quota that names a resource.
	overResourceQuota bool
	guard             *guard
	// isHarmless is set if the guard has no objection to any node.
	isHarmless bool
	// entitled is set if the pod is within a guarantee, which outranks buffers and reservations.
	entitled     bool
	reservations *poolReservations
}

// mustAskGuard is false if the pod would harm no plain buffer on any node of the class.
func (v *verdict) mustAskGuard() bool { return v.guard != nil && !v.isHarmless }

// Evaluate judges a pod.
func (l *Ledger) Evaluate(request *Request) *Evaluation {
	l.settle()
	l.appraise()
	e := &Evaluation{Request: request, Ledger: l, verdicts: make([]verdict, len(l.classes))}
	e.nominated = l.nodes[request.Pod.Status.NominatedNodeName]
	lane := l.policy.Lane(request.Lane)
	e.spreads = lane.Spreads
	if lane.PrefersCached || request.SlotOf != nil && request.SlotOf.Workload != nil {
		e.preferCached()
	}
	e.findRepulsions()
	for i, c := range l.classes {
		v := &e.verdicts[i]
		most, fresh, sure := request.Demand, request.Demand, request.Demand
		if request.Claims == nil {
			v.obstacles, v.mismatch = request.Fit(c.offers)
		} else {
			v.grant = request.Claims.On(c.offers)
			v.obstacles, v.mismatch = request.fitGrant(v.grant, c.offers)
			most.GPUs = v.grant.Most
			fresh.GPUs = v.grant.Fresh
			sure.GPUs = v.grant.Sure
			v.joins = request.joins(c)
			if v.joins {
				fresh.GPUs = nil
			}
		}
		for j := range c.offers {
			v.gpus[j] = clamp(sure.Units(c.offers[j].Resource))
		}
		v.units = most.Units(c.counted)
		v.fresh = fresh.Units(c.counted)
		if b := request.SlotOf; b != nil {
			// Limits and guarantees decide how many slots a buffer has, and not where they are.
			if b.mayBeIn(c) && v.units > 0 {
				v.secondBest = e.isSecondBest(c)
				v.guard = b.Pool.slots.guardAgainst(request, l.policy)
			} else {
				v.obstacles |= LaneExcluded
			}
			continue
		}
		if c.pool == nil {
			continue
		}
		v.secondBest = e.isSecondBest(c)
		v.obstacles |= c.pool.judge(request, e.chargeIn(c))
		if v.obstacles.Has(NamespaceLimit) {
			_, v.overResourceQuota = c.pool.exceededResourceQuota(request.Pod.Namespace, request.Lane, most.GPUs)
		}
		v.entitled = v.units > 0 && c.pool.Entitles(request.Pod.Namespace, request.Lane, v.units+request.Beside)
		borrowed := v.units
		if request.System && v.units > 0 {
			// Its gang cannot be evicted either, though the other members' lane may allow that.
			borrowed += request.Beside
		}
		if !v.entitled && !v.obstacles.Has(Misfit|Excluded) && !c.pool.mayBorrow(request, borrowed) {
			v.obstacles |= Guaranteed
		}
		if !request.System {
			v.guard = c.pool.slots.guardAgainst(request, l.policy)
		}
		v.isHarmless = v.guard != nil && !v.obstacles.Has(Misfit|Excluded) && v.guard.isSafeIn(c)
	}
	return e
}

// Judge applies the pool's lanes and limits to a pod that takes so many units.
func (p *Pool) Judge(request *Request, units int64) Obstacles {
	return p.judge(request, charge{units: units, gpus: request.Demand.GPUs})
}

// QuotaExceededBy returns the quota for which Judge gives NamespaceLimit.
func (p *Pool) QuotaExceededBy(request *Request, units int64) (policy.Quota, bool) {
	return p.exceededQuota(request.Pod.Namespace, request.Lane, charge{units: units, gpus: request.Demand.GPUs})
}

func (p *Pool) judge(request *Request, more charge) (obstacles Obstacles) {
	if request.IsNodeAgent() {
		return 0
	}
	if p.Invalid != nil {
		return PoolInvalid
	}
	lane, admitted := p.Lane(request.Lane)
	if !admitted {
		return LaneExcluded
	}
	if p.wouldPass(lane.Limit, tenant{lane: request.Lane}, more) {
		obstacles |= LaneLimit
	}
	if _, exceeded := p.exceededQuota(request.Pod.Namespace, request.Lane, more); exceeded {
		obstacles |= NamespaceLimit
	}
	return obstacles
}

// Fit returns the obstacles in a node's devices and room.
func (e *Evaluation) Fit(node *Node) Obstacles {
	v := &e.verdicts[node.class.index]
	obstacles := v.obstacles & Misfit
	switch {
	case e.hostFits(&node.free):
	case e.Demand.MilliCPU > node.Allocatable.MilliCPU || e.Demand.Memory > node.Allocatable.Memory:
		obstacles |= TooLarge
	case !obstacles.Has(TooLarge):
		obstacles |= HostTaken
	}
	if !v.obstacles.Has(Misfit&^Unsuitable) && (!v.gpusFit(node.class, &node.free) || len(node.nominees) > 0 && !v.largestGrantFits(node.class, &node.free)) {
		obstacles |= GPUsTaken
	}
	return obstacles
}

// Units returns what the pod would count for in a node's pool.
func (e *Evaluation) Units(node *Node) int64 { return e.verdicts[node.class.index].units }

// Mismatch returns the requirements that a node's devices fail.
func (e *Evaluation) Mismatch(node *Node) gpu.Mismatch { return e.verdicts[node.class.index].mismatch }

// Share returns the obstacles in the lanes, limits and guarantees of a node's
// pool, and in the room that is reserved for others.
func (e *Evaluation) Share(node *Node) Obstacles {
	obstacles := e.verdicts[node.class.index].obstacles & (Excluded | OverLimit | Guaranteed)
	if reservation := e.ReservationOn(node); reservation != nil {
		obstacles |= reservation.Obstacle
	}
	return obstacles
}

// HarmedBuffer returns a buffer that would lose a ready slot to the pod, and may
// not, or nil. The pod must fit on the node.
func (e *Evaluation) HarmedBuffer(node *Node) *policy.Buffer {
	// Room that is kept for the pod was never counted as a slot for anyone else.
	if node == e.nominated || e.verdicts[node.class.index].entitled {
		return nil
	}
	return e.harmedOn(node)
}

// TakesSlot is true if the pod would cost a buffer that is closed to it a slot on a node, even if it has the right to.
func (e *Evaluation) TakesSlot(node *Node) bool { return e.harmedOn(node) != nil }

// harmedOn is HarmedBuffer, even if the pod has the right to that room.
func (e *Evaluation) harmedOn(node *Node) *policy.Buffer {
	if b := e.repelledBy(node); b != nil {
		return b.Buffer
	}
	if len(node.slots) > 0 {
		return e.harmedOnSlotHost(node)
	}
	if !e.verdicts[node.class.index].mustAskGuard() {
		return nil
	}
	return node.class.pool.bufferAt(e.harmedBuffer(node.state))
}

// Entitled reports whether the pod would be within a guarantee on a node.
func (e *Evaluation) Entitled(node *Node) bool { return e.verdicts[node.class.index].entitled }

// EntitledEverywhere reports whether the pod would be within a guarantee wherever it went.
func (e *Evaluation) EntitledEverywhere() bool {
	for i, c := range e.Ledger.classes {
		if !e.verdicts[i].entitled && e.isSelectable(c) {
			return false
		}
	}
	return true
}

// IsOwedToOthers reports whether the pod may not borrow in a node's pool.
func (e *Evaluation) IsOwedToOthers(node *Node) bool {
	return e.verdicts[node.class.index].obstacles.Has(Guaranteed)
}

// MeetsUnusedGuarantees reports whether IsOwedToOthers is true of any node.
func (e *Evaluation) MeetsUnusedGuarantees() bool {
	for i := range e.verdicts {
		if e.verdicts[i].obstacles.Has(Guaranteed) {
			return true
		}
	}
	return false
}

// Suited yields the GPU nodes that would take the pod if they were empty, limits aside.
func (e *Evaluation) Suited(yield func(*Node) bool) {
	suited := func(node *Node) bool {
		return e.Fit(node).Has(Misfit) || e.match(node).obstacles != 0 || yield(node)
	}
	for _, c := range e.Ledger.classes {
		if c.pool != nil && e.isSelectable(c) && !c.eachNode(suited) {
			return
		}
	}
}

// Selectable yields the nodes, with GPUs or without, of every class that the pod
// could use. It is quicker than EachNode where only those matter.
func (e *Evaluation) Selectable(yield func(*Node) bool) {
	for _, c := range e.Ledger.classes {
		if e.isSelectable(c) && !c.eachNode(yield) {
			return
		}
	}
}

func (e *Evaluation) isSelectable(c *class) bool {
	return !e.verdicts[c.index].obstacles.Has(Misfit|Excluded) && e.mayAccept(c)
}

// MayHarmBuffers is false if HarmedBuffer is nil on every node.
func (e *Evaluation) MayHarmBuffers() bool {
	for i := range e.verdicts {
		if e.verdicts[i].guard != nil && !e.verdicts[i].obstacles.Has(Misfit) {
			return true
		}
	}
	return len(e.Ledger.planned) > 0
}

// Warm returns the nodes, of those that may suit the pod, where it would take the room of a slot.
func (e *Evaluation) Warm() map[*Node]bool {
	nodes := map[*Node]bool{}
	for i, c := range e.Ledger.classes {
		if v := &e.verdicts[i]; !v.mustAskGuard() || v.entitled || !e.isSelectable(c) {
			continue
		}
		for _, shelf := range c.shelves {
			if c.countedOf(&shelf.free) <= 0 {
				continue
			}
			for _, s := range shelf.states {
				if e.harmedBuffer(s) < 0 {
					continue
				}
				for _, node := range s.nodes {
					nodes[node] = node != e.nominated
				}
			}
		}
	}
	for _, b := range e.Ledger.planned {
		for _, slot := range b.Slots {
			nodes[slot.Node] = e.HarmedBuffer(slot.Node) != nil
		}
	}
	return nodes
}

// Obstacles returns all that keeps the pod off a node, each judged on its own.
func (e *Evaluation) Obstacles(node *Node) Obstacles {
	obstacles := e.Fit(node)
	if !obstacles.Has(Misfit&^Unsuitable|NoRoom) && e.HarmedBuffer(node) != nil {
		obstacles |= WarmBuffer
	}
	return obstacles | e.Share(node) | e.match(node).obstacles
}

// SuitablePools returns the pools with a node whose devices, labels and taints
// suit the pod.
func (e *Evaluation) SuitablePools() map[*Pool]bool {
	pools := map[*Pool]bool{}
	for i, c := range e.Ledger.classes {
		if c.pool != nil && !pools[c.pool] && !e.verdicts[i].obstacles.Has(Misfit) && e.mayAccept(c) {
			pools[c.pool] = true
		}
	}
	return pools
}

// harmedBuffer returns the index of a plain buffer that the pod would harm on the nodes of a state, or -1. A node with
// planned slots is left to harmedOnSlotHost.
func (e *Evaluation) harmedBuffer(s *state) int {
	if v := &e.verdicts[s.class.index]; v.mustAskGuard() && s.besideSlots == nil {
		return v.guard.harmed(s, &e.Demand, v.fresh)
	}
	return -1
}

// hostFits lets a pod that asks for none of a resource onto a node that is
// overfull in it, as upstream does.
func (e *Evaluation) hostFits(free *Room) bool {
	return free.Pods > 0 && e.Demand.MilliCPU <= max(0, free.MilliCPU) && e.Demand.Memory <= max(0, free.Memory)
}

func (v *verdict) gpusFit(c *class, free *Room) bool {
	for i := range c.offers {
		if v.gpus[i] > max(0, free.gpus[i]) {
			return false
		}
	}
	return true
}
