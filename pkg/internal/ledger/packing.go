package ledger

import (
	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/gpu"
)

// Until pods say otherwise, a GPU is taken to need this much beside it.
const (
	usualMilliCPU = 4000
	usualMemory   = 16 << 30
)

// appetite is the CPU and memory that the cluster's pods use beside each unit
// of a GPU resource.
type appetite struct {
	units, milliCPU, memory     int64
	unitsPerMilli, unitsPerByte float64
}

func (l *Ledger) appetiteFor(name v1.ResourceName) *appetite {
	if l.appetites[name] == nil {
		l.appetites[name] = &appetite{}
		l.appetites[name].observe(&gpu.Demand{MilliCPU: usualMilliCPU, Memory: usualMemory, GPUs: []gpu.Amount{{Units: 1}}}, +1)
	}
	return l.appetites[name]
}

func (p *appetite) observe(demand *gpu.Demand, sign int64) {
	p.units += sign * demand.GPUs[0].Units
	p.milliCPU += sign * demand.MilliCPU
	p.memory += sign * demand.Memory
	p.unitsPerMilli = float64(p.units) / float64(p.milliCPU)
	p.unitsPerByte = float64(p.units) / float64(p.memory)
}

// stranded counts the free units that have too little beside them for an
// average pod, and once more those with too little even for a lean one.
func (p *appetite) stranded(units, milliCPU, memory, pods int64) int64 {
	const leanness = 4
	if pods <= 0 {
		return 2 * units
	}
	served := max(0, min(float64(milliCPU)*p.unitsPerMilli, float64(memory)*p.unitsPerByte))
	if served >= float64(units) {
		return 0
	}
	return units - int64(served) + max(0, units-int64(served*leanness))
}

// Cost is what placing the pod on a node costs the pods still to come; lower is
// better. The pod must fit on the node.
func (a *Admission) Cost(node *Node) int64 { return a.cost(node.state) + a.surcharge(node) }

// othersRoom outweighs all packing: it is the cost of room that is meant for
// others, to a pod that has the right to take it anyway.
const othersRoom = 1 << 55

func (a *Admission) surcharge(node *Node) int64 {
	if len(a.shunned) > 0 && a.shunned[node] || a.verdicts[node.class.index].entitled && a.harmedBuffer(node.state) >= 0 {
		return othersRoom
	}
	return 0
}

// cost weighs, in this order: a pod without GPUs on a GPU node; GPUs stranded;
// a whole node broken into; GPUs left over; CPU left over.
func (a *Admission) cost(s *state) int64 {
	c, v, free := s.class, &a.verdicts[s.class.index], &s.free
	var stranded int64
	for i := range c.offers {
		before := int64(max(0, free.gpus[i]))
		stranded += c.appetites[i].stranded(before-int64(v.gpus[i]), free.MilliCPU-a.Demand.MilliCPU, free.Memory-a.Demand.Memory, free.Pods-1) -
			c.appetites[i].stranded(before, free.MilliCPU, free.Memory, free.Pods)
	}
	return a.weigh(c, free, max(0, stranded), max(0, free.MilliCPU-a.Demand.MilliCPU))
}

// leastCost is what no state on a shelf costs less than.
func (a *Admission) leastCost(c *class, s *shelf) int64 { return a.weigh(c, &s.free, 0, 0) }

func (a *Admission) weigh(c *class, free *Room, stranded, milliCPULeft int64) int64 {
	var intrudes, opens, left int64
	if c.pool != nil && !a.WantsGPUs() {
		intrudes = 1
	}
	for i := range c.offers {
		before := int64(max(0, free.gpus[i]))
		after := before - int64(a.verdicts[c.index].gpus[i])
		if before == c.offers[i].Units && after > 0 {
			opens = 1
		}
		left += after
	}
	cost := appendField(intrudes, stranded, 12)
	cost = appendField(cost, opens, 1)
	cost = appendField(cost, left, 12)
	return appendField(cost, milliCPULeft, 24)
}

// appendField makes value the next, less significant, part of a sort key.
func appendField(key, value int64, bits uint) int64 { return key<<bits | min(value, 1<<bits-1) }
