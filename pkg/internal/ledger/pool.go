package ledger

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

// poolKey keeps a GPUPool apart from an implicit pool of the same name.
type poolKey struct {
	name     string
	implicit bool
}

// Pool is a pool's rules and its use, in units of its resource.
type Pool struct {
	*policy.Pool
	Nodes, Capacity, Used int64

	ledger *Ledger
	// evictable is what is held by pods that may be victims, guarantees aside.
	evictable int64
	// coverage and seniority are nil until they are asked for.
	coverage  *Coverage
	seniority *seniority
	byLane    map[string]int64
	byTenant  map[tenant]int64
	// heldShares is empty unless the pool is shared by weights.
	heldShares heldShares
	debts      debts
	slots      slotIndex
	changed    bool
	// planned has the pool's planned buffers, at their places among all, and plannedMask a bit for each.
	planned     [policy.MaxBuffers]*PlannedBuffer
	plannedMask uint16
	// changes counts the changes to the pool's nodes and pods, those of transactions aside.
	changes uint64

	byResource map[resourceUse]int64
	// corrections are included in byLane and byTenant. See shares.go.
	corrections map[tenant]gpu.Portion
	// hasWholeGPUs is kept only for a pool with buffers.
	hasWholeGPUs bool
}

func newPool(l *Ledger, rules *policy.Pool) *Pool {
	p := &Pool{Pool: rules, ledger: l, byLane: map[string]int64{}, byTenant: map[tenant]int64{}, slots: newSlotIndex(rules.Buffers)}
	p.byResource = map[resourceUse]int64{}
	p.corrections = map[tenant]gpu.Portion{}
	for i := range rules.Buffers {
		if rules.Buffers[i].Planned {
			p.planned[i] = &PlannedBuffer{Buffer: &rules.Buffers[i], Pool: p, index: i, replicas: map[v1.ResourceName]*Request{}, stale: true}
			p.plannedMask |= 1 << i
			l.planned = append(l.planned, p.planned[i])
		}
	}
	p.openDebts()
	p.touch()
	return p
}

// touch has the pool's slots counted again before they are next read.
func (p *Pool) touch() {
	if !p.changed {
		p.changed = true
		p.ledger.changedPools = append(p.ledger.changedPools, p)
	}
}

// Changes returns a number that stays the same for as long as the pool's nodes and pods do.
func (p *Pool) Changes() uint64 { return p.changes }

// UsedBy returns what a lane holds.
func (p *Pool) UsedBy(lane string) int64 { return p.byLane[lane] }

// LanesInUse returns the lanes that hold anything, sorted.
func (p *Pool) LanesInUse() []string { return slices.Sorted(maps.Keys(p.byLane)) }

// ReadySlots returns the ready slots of the pool's i-th buffer.
func (p *Pool) ReadySlots(i int) int64 {
	if b := p.planned[i]; b != nil {
		return b.RoundDownToGroups(min(int64(len(b.Ready())), p.slots.wantedWithinLimits[i]))
	}
	return p.slots.ready[i]
}

// bufferAt returns the i-th buffer, or nil if i is -1.
func (p *Pool) bufferAt(i int) *policy.Buffer {
	if i < 0 {
		return nil
	}
	return &p.Buffers[i]
}

// MissingSlots returns how many more slots the i-th buffer wants, within the limits.
func (p *Pool) MissingSlots(i int) int64 { return p.slots.wantedWithinLimits[i] - p.ReadySlots(i) }

// SlotsToEvictFor is MissingSlots, less those that a planned buffer has to come. For a
// plain one, the caller removes the leaving pods instead.
func (p *Pool) SlotsToEvictFor(i int) int64 {
	if b := p.planned[i]; b != nil {
		return int64(max(0, b.Wanted()-len(b.Slots)))
	}
	return p.MissingSlots(i)
}

// EachNode yields the pool's nodes, in no particular order.
func (p *Pool) EachNode(yield func(*Node) bool) {
	for _, c := range p.ledger.classes {
		if c.pool == p && !c.eachNode(yield) {
			return
		}
	}
}

// CouldAdmit reports whether the pool, emptied, would give a pod so many units:
// within its limits, and beside other lanes' buffers and guarantees.
func (p *Pool) CouldAdmit(request *Request, units int64) bool {
	namespace, lane := request.Pod.Namespace, request.Lane
	if slices.ContainsFunc(p.Limits(namespace, lane), func(limit Limit) bool { return units > limit.most }) || p.outgrowsResourceQuota(request) {
		return false
	}
	if units == 0 || p.CouldEntitle(namespace, lane, units) {
		return true
	}
	var warm, owed int64
	for i := range p.Buffers {
		if buffer := &p.Buffers[i]; !buffer.IsFor(request.Pod, lane) && !request.System && buffer.Invalid == nil && !p.Lends(buffer, request.Pod, lane) {
			warm += buffer.Replicas * buffer.GPUs
		}
	}
	if !p.ledger.canBeEvicted(request) {
		owed = p.owedBeside(request, units, p.closedDebts().whole, nothingUsed)
	}
	return units+max(warm, owed) <= p.Capacity
}

func exceeds(used, units, limit int64) bool {
	return units > 0 && limit != policy.Unlimited && units > limit-used
}

// recountSlots gives each buffer its slots in turn, up to what its lane's limit
// leaves after the lane's earlier buffers.
func (p *Pool) recountSlots() {
	s := &p.slots
	s.wanted = slotCounts{}
	s.ready = slotCounts{}
	clear(s.guards)
	for i := range p.Buffers {
		buffer := &p.Buffers[i]
		lane, _ := p.Lane(buffer.Lane)
		left := lane.Limit - p.byLane[buffer.Lane]
		for j := range i {
			if p.Buffers[j].Lane == buffer.Lane {
				left -= p.ReadySlots(j) * p.Buffers[j].GPUs
			}
		}
		wanted := buffer.Replicas
		if lane.Limit != policy.Unlimited {
			wanted = max(0, min(wanted, left/buffer.GPUs))
		}
		if b := p.planned[i]; b != nil {
			s.wantedWithinLimits[i] = b.RoundDownToGroups(min(wanted, b.Allowed))
			continue
		}
		s.wantedWithinLimits[i] = wanted
		s.wanted[i] = wanted
		s.ready = s.fill(&s.wanted, nil, nil)
	}
}
