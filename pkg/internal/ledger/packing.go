package ledger

import "math"

// Cost is what placing the pod on a node costs the pods still to come; lower is
// better. The pod must fit on the node.
func (a *Admission) Cost(node *Node) int64 { return a.cost(node.state) + a.surcharge(node) }

// othersRoom outweighs all packing: it is the cost of room that is meant for
// others, to a pod that has the right to take it anyway.
const othersRoom = 1 << 61

func (a *Admission) surcharge(node *Node) int64 {
	if len(a.shunned) > 0 && a.shunned[node] || a.verdicts[node.class.index].entitled && a.harmedBuffer(node.state) >= 0 {
		return othersRoom
	}
	return 0
}

// cost is fragmentation gradient descent: the worth that the node's free GPUs
// lose, which is the GPUs taken plus the growth in those that the mix cannot use.
func (a *Admission) cost(s *state) int64 {
	after := a.roomAfter(s.class, &s.free)
	if a.spreads {
		return a.weighSpread(s.class, &s.free, after.MilliCPU)
	}
	return a.weigh(s.class, &s.free, s.worth-s.class.worth(&after), after.MilliCPU)
}

func (a *Admission) roomAfter(c *class, free *Room) Room {
	after := Room{free.MilliCPU - a.Demand.MilliCPU, free.Memory - a.Demand.Memory, free.Pods - 1, free.gpus}
	for i := range c.offers {
		after.gpus[i] -= a.verdicts[c.index].gpus[i]
	}
	return after
}

// leastLoss is a bound for the states of one shelf and worth that have at most
// so much CPU free. With any CPU, it never falls as worth rises.
func (a *Admission) leastLoss(c *class, shelf *shelf, worth, milliCPU int64) int64 {
	// The GPUs that the pod takes lose all their worth, whatever it leaves.
	taken := worth
	for i := range c.offers {
		if free := int64(shelf.free.gpus[i]); free > 0 {
			taken = min(taken, worth*int64(a.verdicts[c.index].gpus[i])/free)
		}
	}
	best := a.roomAfter(c, &Room{milliCPU, math.MaxInt64, math.MaxInt64, shelf.free.gpus})
	return max(taken, worth-c.worth(&best))
}

// leastCost is a bound for the states of a shelf that lose at least so much, and
// have at least so much CPU free.
func (a *Admission) leastCost(c *class, shelf *shelf, loss, milliCPU int64) int64 {
	if a.spreads {
		return a.weighSpread(c, &shelf.free, math.MaxInt64)
	}
	return a.weigh(c, &shelf.free, loss, milliCPU-a.Demand.MilliCPU)
}

// weigh orders by: a pod without GPUs on a GPU node; worth lost, plus the price
// of the GPUs taken; a whole node broken into; GPUs left over; CPU left over.
func (a *Admission) weigh(c *class, free *Room, loss, milliCPULeft int64) int64 {
	var opens, left int64
	for i := range c.offers {
		before, taken := int64(max(0, free.gpus[i])), int64(a.verdicts[c.index].gpus[i])
		if before == c.offers[i].Units && before > taken {
			opens = 1
		}
		left, loss = left+before-taken, loss+taken*c.prices[i]
	}
	cost := appendField(a.intrusion(c), loss, 29)
	cost = appendField(cost, opens, 1)
	cost = appendField(cost, left, 9)
	return appendField(cost, milliCPULeft, cpuBits)
}

// weighSpread orders by: a pod without GPUs on a GPU node; GPUs held there; most CPU left over.
func (a *Admission) weighSpread(c *class, free *Room, milliCPULeft int64) int64 {
	var held int64
	for i := range c.offers {
		held += c.offers[i].Units - int64(free.gpus[i])
	}
	return appendField(appendField(a.intrusion(c), held, 39), 1<<cpuBits-1-milliCPULeft, cpuBits)
}

func (a *Admission) intrusion(c *class) int64 {
	if c.pool != nil && !a.WantsGPUs() {
		return 1
	}
	return 0
}

// cpuBits holds the thousandths of a thousand CPUs.
const cpuBits = 20

// appendField makes value the next, less significant, part of a sort key.
func appendField(key, value int64, bits uint) int64 { return key<<bits | max(0, min(value, 1<<bits-1)) }
