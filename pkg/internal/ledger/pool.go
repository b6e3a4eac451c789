package ledger

import (
	"maps"
	"slices"

	"github.com/gpulane/gpulane/pkg/internal/policy"
)

// poolKey keeps a GPUPool apart from an implicit pool of the same name.
type poolKey struct {
	name     string
	implicit bool
}

// tenant is a namespace in one lane or, if the lane is empty, in all.
type tenant struct{ namespace, lane string }

// Pool is a pool's rules and its use, in units of its resource.
type Pool struct {
	*policy.Pool
	Nodes, Capacity, Used int64

	byLane   map[string]int64
	byTenant map[tenant]int64
	slots    slotIndex
	changed  bool
}

func newPool(rules *policy.Pool) *Pool {
	return &Pool{Pool: rules, byLane: map[string]int64{}, byTenant: map[tenant]int64{}, slots: newSlotIndex(rules.Buffers)}
}

// UsedBy returns what a lane holds.
func (p *Pool) UsedBy(lane string) int64 { return p.byLane[lane] }

// LanesInUse returns the lanes that hold anything, sorted.
func (p *Pool) LanesInUse() []string { return slices.Sorted(maps.Keys(p.byLane)) }

// UsedUnder returns what a namespace holds against one of its quotas.
func (p *Pool) UsedUnder(quota policy.Quota, namespace string) int64 {
	return p.byTenant[tenant{namespace, quota.Lane}]
}

// ReadySlots returns the ready slots of the pool's i-th buffer.
func (p *Pool) ReadySlots(i int) int64 { return p.slots.ready[i] }

// ExceededQuota returns a quota that more units would take a namespace past.
func (p *Pool) ExceededQuota(namespace, lane string, units int64) (policy.Quota, bool) {
	for _, quota := range p.Quotas(namespace) {
		if quota.Covers(lane) && exceeds(p.UsedUnder(quota, namespace), units, quota.Limit) {
			return quota, true
		}
	}
	return policy.Quota{}, false
}

func exceeds(used, units, limit int64) bool {
	return units > 0 && limit != policy.Unlimited && units > limit-used
}

func (p *Pool) charge(namespace, lane string, units int64) {
	if units == 0 {
		return
	}
	p.Used += units
	add(p.byLane, lane, units)
	if p.HasQuotas() {
		add(p.byTenant, tenant{namespace, lane}, units)
		add(p.byTenant, tenant{namespace: namespace}, units)
	}
}

func add[K comparable](totals map[K]int64, key K, units int64) {
	if totals[key] += units; totals[key] == 0 {
		delete(totals, key)
	}
}

// recountSlots gives each buffer its slots in turn, up to what its lane's limit
// leaves after the lane's earlier buffers.
func (p *Pool) recountSlots() {
	s := &p.slots
	s.wanted, s.ready = slotCounts{}, slotCounts{}
	clear(s.guards)
	for i := range p.Buffers {
		buffer := &p.Buffers[i]
		lane, _ := p.Lane(buffer.Lane)
		left := lane.Limit - p.byLane[buffer.Lane]
		for j := range i {
			if p.Buffers[j].Lane == buffer.Lane {
				left -= s.ready[j] * p.Buffers[j].GPUs
			}
		}
		s.wanted[i] = max(0, min(buffer.Replicas, left/buffer.GPUs))
		s.ready = s.fill(&s.wanted, nil, nil)
	}
}
