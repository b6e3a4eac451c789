package ledger

import (
	"cmp"
	"math/bits"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
)

const (
	// wholeGPU is the weight of a free GPU that every pod of the mix could use.
	wholeGPU = 1 << 12
	// mixSize is about how many shapes stand for all pods.
	mixSize = 16
	// staleShare says when the mix is worked out again: once one in so many pods or nodes has changed.
	staleShare = 64
)

// usualShape is in every mix, so that there is one before there are pods.
var usualShape = shape{units: 1, milliCPU: 4000, memory: 16 << 30}

type shape struct{ units, milliCPU, memory int64 }

func compareShapes(a, b shape) int {
	return cmp.Or(cmp.Compare(a.units, b.units), cmp.Compare(a.milliCPU, b.milliCPU), cmp.Compare(a.memory, b.memory))
}

type weightedShape struct {
	shape
	weight int64
}

// mix is the pods that hold one GPU resource, taken as a forecast of those to come.
type mix struct {
	// held is the units that pods of each shape hold, and total their sum.
	held  map[shape]int64
	total int64
	// sorted has the keys of held. Sorting them at each appraisal would take a tenth of a decision's time.
	sorted []shape
	// selections are the same pods, grouped by the nodes that they would accept.
	selections map[string]*selection
	// shapes summarise held as of the last appraisal, fewest units first. Their
	// weights add up to about wholeGPU.
	shapes []weightedShape
}

func (l *Ledger) mixOf(name v1.ResourceName) *mix {
	if l.mixes[name] == nil {
		l.mixes[name] = &mix{held: map[shape]int64{usualShape: 1}, total: 1, sorted: []shape{usualShape}, selections: map[string]*selection{}}
	}
	return l.mixes[name]
}

// countInMix adds a placed pod to the mix, or takes it out.
func (l *Ledger) countInMix(occupant *Occupant, sign int64) {
	if len(occupant.Demand.GPUs) == 0 {
		return
	}
	amount := occupant.Demand.GPUs[0]
	m, units := l.mixOf(amount.Resource), int64(clamp(amount.Units))
	m.count(shape{units, roughly(occupant.Demand.MilliCPU), roughly(occupant.Demand.Memory)}, sign*units)
	l.countSelection(m, occupant, sign*units)
}

func (m *mix) count(s shape, units int64) {
	add(m.held, s, units)
	m.total += units
	if len(m.held) == len(m.sorted) {
		return
	}
	// The shape has had its first pod, or has lost its last.
	if at, isListed := slices.BinarySearchFunc(m.sorted, s, compareShapes); isListed {
		m.sorted = slices.Delete(m.sorted, at, at+1)
	} else {
		m.sorted = slices.Insert(m.sorted, at, s)
	}
}

// roughly rounds down by less than a sixteenth, so that there are few shapes to sort.
func roughly(amount int64) int64 {
	dropped := max(0, bits.Len64(uint64(amount))-5)
	return amount >> dropped << dropped
}

// summarise merges neighbouring shapes of one size into the commonest of them.
// A size is never merged away, however rare: the large ones need the most care.
func (m *mix) summarise() {
	m.shapes = m.shapes[:0]
	var commonest shape
	var most, sum int64
	for i, next := range m.sorted {
		held := m.held[next]
		sum += held
		if held >= most {
			commonest = next
			most = held
		}
		if sum*mixSize >= m.total || i == len(m.sorted)-1 || m.sorted[i+1].units != next.units {
			m.shapes = append(m.shapes, weightedShape{commonest, max(1, sum*wholeGPU/m.total)})
			most = 0
			sum = 0
		}
	}
}

// usableGPUs returns some free units, each weighted by the share of the mix that would fit in the room.
func (m *mix) usableGPUs(units, milliCPU, memory int64) (usableGPUs int64) {
	for i := range m.shapes {
		s := &m.shapes[i]
		if s.units > units {
			break
		}
		if s.milliCPU <= milliCPU && s.memory <= memory {
			usableGPUs += s.weight
		}
	}
	return usableGPUs * units
}

// usableGPUs returns those of all the GPU resources in a room.
func (c *class) usableGPUs(room *Room) (usableGPUs int64) {
	if room.Pods <= 0 {
		return 0
	}
	for i, m := range c.mixes {
		usableGPUs += m.usableGPUs(int64(room.gpus[i]), max(0, room.MilliCPU), max(0, room.Memory))
	}
	return usableGPUs
}

// appraise brings usable GPUs and prices up to date, if they are stale. Doing so for
// every change would cost a pass over the cluster for every pod.
func (l *Ledger) appraise() {
	if l.appraised && l.drift*staleShare <= len(l.nodes)+len(l.placed) {
		return
	}
	l.appraised = true
	l.drift = 0
	for name, m := range l.mixes {
		m.summarise()
		l.price(name, m)
	}
	for _, c := range l.classes {
		if len(c.offers) == 0 {
			continue
		}
		for _, shelf := range c.shelves {
			for _, s := range shelf.states {
				s.usableGPUs = c.usableGPUs(&s.free)
			}
			slices.SortFunc(shelf.states, compareOnShelf)
		}
	}
}

func sameDemand(a, b *gpu.Demand) bool {
	return a.MilliCPU == b.MilliCPU && a.Memory == b.Memory && slices.Equal(a.GPUs, b.GPUs)
}
