package ledger

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
)

// Lack is what a node is short of. Each amount is 0 or more.
type Lack struct {
	gpu.Demand
	Pods int64
}

// IsMet reports whether nothing is lacking.
func (l *Lack) IsMet() bool {
	return l.MilliCPU <= 0 && l.Memory <= 0 && l.Pods <= 0 && len(l.GPUs) == 0 && len(l.Others) == 0
}

// add and subtract leave the slices that the lack had as they are.
func (l *Lack) add(demand *gpu.Demand, pods int64) {
	l.MilliCPU += demand.MilliCPU
	l.Memory += demand.Memory
	l.Pods += pods
	l.GPUs = plus(l.GPUs, demand.GPUs)
	l.Others = plus(l.Others, demand.Others)
}

func (l *Lack) subtract(demand *gpu.Demand, pods int64) {
	l.MilliCPU = max(0, l.MilliCPU-demand.MilliCPU)
	l.Memory = max(0, l.Memory-demand.Memory)
	l.Pods = max(0, l.Pods-pods)
	l.GPUs = less(l.GPUs, demand.GPUs)
	l.Others = less(l.Others, demand.Others)
}

func plus(amounts, more []gpu.Amount) []gpu.Amount {
	switch {
	case len(amounts) == 0:
		return more
	case len(more) == 0:
		return amounts
	}
	return gpu.Sum(amounts, more...)
}

func less(amounts, taken []gpu.Amount) (left []gpu.Amount) {
	for _, amount := range amounts {
		amount.Units -= gpu.UnitsOf(taken, amount.Resource)
		if amount.Units > 0 {
			left = append(left, amount)
		}
	}
	return left
}

// takeOver moves here the parts of another lack that are of a resource which this one lacks too.
func (l *Lack) takeOver(other *Lack) {
	if other.IsMet() {
		return
	}
	shared := Lack{Pods: other.Pods}
	if l.MilliCPU > 0 {
		shared.MilliCPU = other.MilliCPU
	}
	if l.Memory > 0 {
		shared.Memory = other.Memory
	}
	shared.GPUs = slices.DeleteFunc(slices.Clone(other.GPUs), func(amount gpu.Amount) bool { return l.Units(amount.Resource) == 0 })
	shared.Others = slices.DeleteFunc(slices.Clone(other.Others), func(amount gpu.Amount) bool { return gpu.UnitsOf(l.Others, amount.Resource) == 0 })
	l.add(&shared.Demand, shared.Pods)
	other.subtract(&shared.Demand, shared.Pods)
}

// IsEasedBy reports whether a pod holds some of what is lacking.
func (l *Lack) IsEasedBy(occupant *Occupant) bool { return l.overlaps(&occupant.Demand, 1) }

// overlaps reports whether some room has any of what is lacking.
func (l *Lack) overlaps(held *gpu.Demand, pods int64) bool {
	overlap := func(lacking, held []gpu.Amount) bool {
		return slices.ContainsFunc(lacking, func(amount gpu.Amount) bool { return gpu.UnitsOf(held, amount.Resource) > 0 })
	}
	return min(l.Pods, pods) > 0 || min(l.MilliCPU, held.MilliCPU) > 0 || min(l.Memory, held.Memory) > 0 || overlap(l.GPUs, held.GPUs) || overlap(l.Others, held.Others)
}

// IsMetBy reports whether some of a node's pods hold all that is lacking.
func (l *Lack) IsMetBy(node *Node, some func(*Occupant) bool) bool {
	var held Room
	others := l.Others
	for occupant := range node.Occupants {
		if some(occupant) {
			node.class.occupy(&held, occupant, -1)
			others = less(others, occupant.Demand.Others)
		}
	}
	left := lackIn(node.class, &held, &l.Demand, l.Pods)
	return left.IsMet() && len(others) == 0
}

// Lack returns what a node that suits the pod is short of. Room that is reserved
// for others is not free.
func (e *Evaluation) Lack(node *Node) Lack {
	free := &node.free
	if kept := e.kept[node]; kept != nil && node != e.nominated {
		free = &kept.left
	}
	wanted := Lack{e.Demand, 1}
	if grant := e.Grant(node); grant != nil {
		wanted.GPUs = grant.Sure
	}
	if len(node.slots) > 0 && node != e.nominated && !e.Entitled(node) {
		held := e.heldAgainst(node)
		wanted.add(&held.Demand, held.Pods)
	}
	return node.lackIn(free, &wanted.Demand, wanted.Pods)
}

// LeastLackOfGPUs is at most the GPUs of Lack, and much quicker to work out.
func (e *Evaluation) LeastLackOfGPUs(node *Node) (units int64) {
	if e.Claims != nil || e.kept[node] != nil {
		return 0
	}
	for i, wanted := range e.verdicts[node.class.index].gpus[:len(node.class.offers)] {
		units += int64(max(0, wanted-max(0, node.free.gpus[i])))
	}
	return units
}

// lackIn also counts the resources that a Room leaves out.
func (n *Node) lackIn(free *Room, wanted *gpu.Demand, pods int64) Lack {
	lack := lackIn(n.class, free, wanted, pods)
	for _, amount := range wanted.Others {
		if short := n.missingUnits(amount); short > 0 {
			lack.Others = append(lack.Others, gpu.Amount{Resource: amount.Resource, Units: short})
		}
	}
	return lack
}

// balanceOf returns how much of one of a Demand's Others nobody holds. Few pods ask for
// those, so it is worked out when asked for. It is not known if the node doesn't advertise the
// resource, since DRA may serve it then. Upstream's filters always have the last word.
func (n *Node) balanceOf(name v1.ResourceName) (balance int64, known bool) {
	balance = n.allocatableOf(name)
	if balance == 0 {
		return 0, false
	}
	for occupant := range n.Occupants {
		balance -= gpu.UnitsOf(occupant.Demand.Others, name)
	}
	return balance, true
}

// HasTooLittleOf reports whether the node advertises one of a Demand's Others, and has too little of it left.
func (n *Node) HasTooLittleOf(wanted gpu.Amount) bool { return n.missingUnits(wanted) > 0 }

func (n *Node) missingUnits(wanted gpu.Amount) int64 {
	balance, known := n.balanceOf(wanted.Resource)
	if !known {
		return 0
	}
	return max(0, wanted.Units-balance)
}

func (n *Node) allocatableOf(name v1.ResourceName) int64 {
	quantity := n.Object.Status.Allocatable[name]
	return quantity.Value()
}

// LackForSlot returns what a node that could host its pool's i-th buffer is
// short of for one more slot.
func (n *Node) LackForSlot(i int) Lack {
	buffer, slots := &n.Pool().Buffers[i], n.Slots(i)+1
	return lackIn(n.class, n.besideSlots(n.free), &gpu.Demand{
		MilliCPU: slots * buffer.MilliCPU,
		Memory:   slots * buffer.Memory,
		GPUs:     []gpu.Amount{{Resource: n.Counted(), Units: slots * buffer.GPUs}},
	}, slots)
}

func lackIn(c *class, free *Room, wanted *gpu.Demand, pods int64) Lack {
	short := func(wanted, free int64) int64 {
		if wanted == 0 {
			return 0
		}
		return max(0, wanted-free)
	}
	lack := Lack{gpu.Demand{MilliCPU: short(wanted.MilliCPU, free.MilliCPU), Memory: short(wanted.Memory, free.Memory)}, short(pods, free.Pods)}
	for _, amount := range wanted.GPUs {
		units := amount.Units
		if i := c.offerIndex(amount.Resource); i >= 0 {
			units = short(units, int64(free.gpus[i]))
		}
		if units > 0 {
			lack.GPUs = append(lack.GPUs, gpu.Amount{Resource: amount.Resource, Units: units})
		}
	}
	return lack
}
