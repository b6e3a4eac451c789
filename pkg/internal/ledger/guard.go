package ledger

import (
	"slices"

	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

// guard protects the ready slots of a pool's plain buffers from the pods of one lane.
type guard struct {
	index *slotIndex
	// keep is the count that each buffer must not fall below.
	keep slotCounts
	// wanted is what buffers ask for when slots are counted again.
	wanted slotCounts
	// crowding is the most slots that earlier buffers can cost each buffer.
	crowding slotCounts
	// own are the places of the lane's own ready slots.
	own []ownSlot
}

type ownSlot struct {
	buffer *policy.Buffer
	host   *state
}

// guardAgainst returns nil if a pod can harm no plain buffer. It may use up the slots of its own
// lane's buffers. The slot of a planned buffer may use up those of lower lanes.
func (x *slotIndex) guardAgainst(request *Request, rules *policy.Policy) *guard {
	if len(x.buffers) == 0 {
		return nil
	}
	var usable uint16
	for i := range x.buffers {
		lane := x.buffers[i].Lane
		if request.SlotOf == nil && lane == request.Lane || request.SlotOf != nil && rules.Lane(lane).Rank < rules.Lane(request.Lane).Rank {
			usable |= 1 << i
		}
	}
	g, known := x.guards[usable]
	if !known {
		g = x.newGuard(usable)
		x.guards[usable] = g
	}
	return g
}

func (x *slotIndex) newGuard(usable uint16) *guard {
	g := &guard{index: x, keep: x.ready, wanted: x.wanted}
	for i := range x.buffers {
		if usable&(1<<i) != 0 {
			g.keep[i] = 0
		}
	}
	if g.keep == (slotCounts{}) {
		return nil
	}
	if g.keep != x.ready {
		// The pod may use up its lane's slots, so they don't compete with the rest.
		g.wanted = g.keep
		x.fill(&x.wanted, nil, func(i int, host *Node, _ int64) {
			if slot := (ownSlot{&x.buffers[i], host.state}); usable&(1<<i) != 0 && !slices.Contains(g.own, slot) {
				g.own = append(g.own, slot)
			}
		})
	}
	for i := range x.buffers {
		for j := range i {
			g.crowding[i] += min(g.wanted[j], x.alone[j]) * displaces(&x.buffers[j], &x.buffers[i])
		}
	}
	return g
}

// displaces returns the most slots of b that one slot of a can take the room of.
func displaces(a, b *policy.Buffer) int64 {
	ratio := func(x, y int64) int64 {
		if y == 0 {
			return 0
		}
		return (x + y - 1) / y
	}
	const moreThanANodeHolds = 1 << 20
	return min(moreThanANodeHolds, max(ratio(a.GPUs, b.GPUs), ratio(a.MilliCPU, b.MilliCPU), ratio(a.Memory, b.Memory)))
}

// isSafeIn reports whether each buffer could do without any one node of a class, as it can in a pool with
// plenty of room. No pod can then harm it there, and a scan need not read the nodes' states.
func (g *guard) isSafeIn(c *class) bool {
	var mostFree int64
	for _, shelf := range c.shelves {
		mostFree = max(mostFree, c.countedOf(&shelf.free))
	}
	for i := range g.index.buffers {
		if !g.canSpare(i, mostFree/g.index.buffers[i].GPUs) {
			return false
		}
	}
	return true
}

// canSpare reports whether the i-th buffer is sure to stay as ready without the room for some slots.
func (g *guard) canSpare(i int, slots int64) bool {
	return g.keep[i] == 0 || g.index.alone[i]-slots-g.crowding[i] >= g.keep[i]
}

// harmed returns the index of a buffer that would lose a ready slot if the pod
// were placed on a node in that state, or -1.
func (g *guard) harmed(s *state, demand *gpu.Demand, units int64) int {
	x, before := g.index, s.space()
	after := before.without(demand, units)

	harmed, hostsAny, certain := -1, false, true
	for i := range x.buffers {
		had := before.slots(&x.buffers[i], i)
		hostsAny = hostsAny || had > 0
		if g.canSpare(i, had) {
			continue
		}
		left := x.alone[i] - had + after.slots(&x.buffers[i], i)
		if left < g.keep[i] && harmed < 0 {
			harmed = i
		}
		certain = certain && left-g.crowding[i] >= g.keep[i]
	}
	if !hostsAny || certain || g.fitsOwnSlot(s, demand, units) {
		return -1
	}
	if harmed >= 0 {
		return harmed
	}
	harmed = g.recount(&g.wanted, &move{s, after})
	// Leaving out the lane's own buffers moves the others, which can itself cost them a slot.
	if harmed >= 0 && len(g.own) > 0 && g.recount(&x.wanted, &move{s, after}) < 0 {
		return -1
	}
	return harmed
}

// recount returns the index of a buffer that falls short after the move, or -1.
func (g *guard) recount(wanted *slotCounts, moved *move) int {
	got := g.index.fill(wanted, moved, nil)
	for i := range g.index.buffers {
		if got[i] < g.keep[i] {
			return i
		}
	}
	return -1
}

// fitsOwnSlot reports whether the pod would take a ready slot of its own lane. Slots
// are counted greedily, so a recount could otherwise deny a pod the slot that was counted for it.
func (g *guard) fitsOwnSlot(s *state, demand *gpu.Demand, units int64) bool {
	for _, slot := range g.own {
		if withinShape(slot.buffer, demand, units) && slot.host.space() == s.space() {
			return true
		}
	}
	return false
}

func withinShape(buffer *policy.Buffer, demand *gpu.Demand, units int64) bool {
	return units <= buffer.GPUs && demand.MilliCPU <= buffer.MilliCPU && demand.Memory <= buffer.Memory
}
