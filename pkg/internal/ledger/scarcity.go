package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
)

const (
	// scarcityWeight is the price of a GPU, in GPUs stranded, if the pods that need its
	// kind hold the same share of all GPUs as that kind has of the free ones.
	scarcityWeight = 10
	// highestScarcity keeps a price within its part of a cost.
	highestScarcity = 256
	// unseenDemand is the units that every model is taken to be needed for, once
	// any is. A rare one would otherwise be given away before the first pod that needs it came.
	unseenDemand = 2
	// mostSelections bounds the work of pricing. The selections that hold the most GPUs are counted.
	mostSelections = 32
)

// selection is the pods that ask the same of a node's devices, labels and taints.
type selection struct {
	key     string
	units   int64
	request *Request
}

func (l *Ledger) countSelection(m *mix, occupant *Occupant, units int64) {
	if occupant.selection == nil {
		key := selectionKeyOf(occupant.Pod)
		if m.selections[key] == nil {
			m.selections[key] = &selection{key: key, request: NewRequest(l.catalogue, l.policy, occupant.Pod)}
		}
		occupant.selection = m.selections[key]
	}
	occupant.selection.units += units
	if occupant.selection.units == 0 {
		delete(m.selections, occupant.selection.key)
	}
}

// selectionKeyOf is equal for pods that would accept the same nodes.
func selectionKeyOf(pod *v1.Pod) string {
	return gpu.RequirementsKey(pod.Annotations) + placement.KeyOf(pod)
}

// stock is a class's units of one resource.
type stock struct {
	*class
	offer          int
	free, scarcity int64
}

// price makes a class expensive as far as pods need it. Each selection adds its share of
// the demand, divided by its share of the free units, to the classes that it accepts.
func (l *Ledger) price(name v1.ResourceName, m *mix) {
	var stocks []*stock
	byModel := map[string][]*stock{}
	for _, c := range l.classes {
		if i := c.offerIndex(name); i >= 0 {
			s, model := &stock{class: c, offer: i, free: c.freeUnits(i)}, c.offers[i].Device.Model
			stocks = append(stocks, s)
			byModel[model] = append(byModel[model], s)
		}
	}
	free, anySelective := freeIn(stocks), false
	demand := func(units int64, accepted []*stock) {
		scarcity := units * wholeGPU / m.total * free / (freeIn(accepted) + 1)
		for _, s := range accepted {
			s.scarcity += scarcity
		}
	}
	selections := slices.SortedFunc(maps.Values(m.selections), func(a, b *selection) int {
		return cmp.Or(cmp.Compare(b.units, a.units), strings.Compare(a.key, b.key))
	})
	for _, pods := range selections[:min(len(selections), mostSelections)] {
		e := Evaluation{Request: pods.request, Ledger: l}
		accepted := slices.DeleteFunc(slices.Clone(stocks), func(s *stock) bool {
			return e.Needs.Check(s.offers[s.offer].Device) != 0 || !e.mayAccept(s.class)
		})
		if len(accepted) < len(stocks) {
			anySelective = true
			demand(pods.units, accepted)
		}
	}
	if anySelective {
		for _, model := range byModel {
			demand(unseenDemand, model)
		}
	}
	for _, s := range stocks {
		s.prices[s.offer] = scarcityWeight * min(s.scarcity, highestScarcity*wholeGPU)
	}
}

func freeIn(stocks []*stock) (units int64) {
	for _, s := range stocks {
		units += s.free
	}
	return units
}

// freeUnits returns the free units of the class's i-th offer, on all its nodes.
func (c *class) freeUnits(i int) (units int64) {
	for _, shelf := range c.shelves {
		units += shelf.nodes * int64(max(0, shelf.free.gpus[i]))
	}
	return units
}
