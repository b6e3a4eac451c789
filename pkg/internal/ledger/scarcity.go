package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/gpu"
	"github.com/gpulane/gpulane/pkg/internal/placement"
)

const (
	// scarcityWeight is the price, in GPUs stranded, of a GPU whose choosers hold
	// as large a share of all GPUs as their share of the free ones.
	scarcityWeight = 10
	// highestScarcity keeps a price within its part of a cost.
	highestScarcity = 256
	// mostChoosers bounds the work of pricing. Those that hold the most count.
	mostChoosers = 32
)

// chooser is the pods that ask the same of a node's devices, labels and taints.
type chooser struct {
	key     string
	units   int64
	request *Request
}

func (l *Ledger) observeChoice(m *mix, holder *Holder, units int64) {
	if holder.chooser == nil {
		key := gpu.RequirementsKey(holder.Pod.Annotations) + placement.KeyOf(holder.Pod)
		if m.choosers[key] == nil {
			m.choosers[key] = &chooser{key: key, request: NewRequest(l.catalogue, l.policy, holder.Pod)}
		}
		holder.chooser = m.choosers[key]
	}
	if holder.chooser.units += units; holder.chooser.units == 0 {
		delete(m.choosers, holder.chooser.key)
	}
}

// price makes a class dear as far as pods need it: each chooser adds its share of
// the demand, divided by its share of the free units, to the classes that it accepts.
func (l *Ledger) price(name v1.ResourceName, m *mix) {
	type stock struct {
		*class
		offer          int
		free, scarcity int64
	}
	var stocks []*stock
	var free int64
	for _, c := range l.classes {
		if i := c.offerIndex(name); i >= 0 {
			stocks = append(stocks, &stock{class: c, offer: i, free: c.freeUnits(i)})
			free += stocks[len(stocks)-1].free
		}
	}
	choosers := slices.SortedFunc(maps.Values(m.choosers), func(a, b *chooser) int {
		return cmp.Or(cmp.Compare(b.units, a.units), strings.Compare(a.key, b.key))
	})
	var accepted []*stock
	for _, choosy := range choosers[:min(len(choosers), mostChoosers)] {
		a := Admission{Request: choosy.request, Ledger: l}
		var choice int64
		accepted = accepted[:0]
		for _, s := range stocks {
			if a.Needs.Check(s.offers[s.offer].Device) == 0 && a.mayAccept(s.class) {
				accepted, choice = append(accepted, s), choice+s.free
			}
		}
		if len(accepted) < len(stocks) {
			for _, s := range accepted {
				s.scarcity += choosy.units * wholeGPU / m.total * free / (choice + 1)
			}
		}
	}
	for _, s := range stocks {
		s.prices[s.offer] = scarcityWeight * min(s.scarcity, highestScarcity*wholeGPU)
	}
}

// freeUnits is the class's, of its i-th offer.
func (c *class) freeUnits(i int) (units int64) {
	for _, shelf := range c.shelves {
		units += shelf.nodes * int64(max(0, shelf.free.gpus[i]))
	}
	return units
}
