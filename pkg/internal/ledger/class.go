package ledger

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/gpu"
)

// rememberedConstraints bounds a class's memory of selectors.
const rememberedConstraints = 512

// classKey is all that the rules see of a node, apart from its free room.
type classKey struct {
	pool    *Pool
	counted v1.ResourceName
	// warmFor has a bit for each of the pool's buffers that may have slots here.
	warmFor uint16
	device  gpu.Device
	offered [maxOffers]gpu.Offer
}

type class struct {
	classKey
	index  int
	offers []gpu.Offer
	// countedIndex is that of the pool's resource among the offers, or -1.
	countedIndex int
	appetites    []*appetite
	members      int
	// shelves are sorted, fewest free GPUs first.
	shelves     []*shelf
	stateByRoom map[Room]*state
	// acceptedBy remembers, by placement key, whether any member is accepted.
	acceptedBy map[string]bool
}

// shelf is the states of a class that have the same free GPUs. GPUs decide most
// of a placement's cost, so most shelves need never be opened.
type shelf struct {
	// free has only GPUs.
	free   Room
	states []*state
}

func (c *class) shelfAt(free *Room) (at int, found bool) {
	return slices.BinarySearchFunc(c.shelves, free, func(s *shelf, free *Room) int { return slices.Compare(s.free.gpus[:], free.gpus[:]) })
}

// state is the nodes of a class that have the same free room.
type state struct {
	free  Room
	class *class
	// nodes are sorted by name.
	nodes []*Node
	// index is the state's on its shelf.
	index int
	id    uint64
}

func (l *Ledger) classify(node *Node) {
	key := classKey{pool: l.poolOf(node), device: node.Inventory.Device}
	copy(key.offered[:], node.Inventory.Offers)
	if key.pool != nil {
		key.counted = key.pool.Resource(&node.Inventory)
		for i := range key.pool.Buffers {
			if key.pool.Buffers[i].CanUse(node.Object, key.counted) {
				key.warmFor |= 1 << i
			}
		}
	}
	c := l.classByKey[key]
	if c == nil {
		c = &class{classKey: key, index: len(l.classes), stateByRoom: map[Room]*state{}, acceptedBy: map[string]bool{}}
		c.offers = c.offered[:len(node.Inventory.Offers)]
		c.countedIndex = c.offerIndex(key.counted)
		for _, offer := range c.offers {
			c.appetites = append(c.appetites, l.appetiteFor(offer.Resource))
		}
		l.classes, l.classByKey[key] = append(l.classes, c), c
	}
	c.members++
	clear(c.acceptedBy)
	node.class = c
}

func (l *Ledger) declassify(node *Node) {
	c := node.class
	if c == nil {
		return
	}
	node.class = nil
	if c.members--; c.members == 0 {
		delete(l.classByKey, c.classKey)
		l.classes[len(l.classes)-1].index = c.index
		l.classes = swapOut(l.classes, c.index)
	}
}

func (l *Ledger) poolOf(node *Node) *Pool {
	rules := l.policy.PoolOf(node.Object, &node.Inventory)
	if rules == nil {
		return nil
	}
	key := poolKey{rules.Name, rules.Implicit}
	if l.pools[key] == nil {
		l.pools[key] = newPool(l, rules)
	}
	return l.pools[key]
}

func (c *class) offerIndex(name v1.ResourceName) int {
	for i := range c.offers {
		if c.offers[i].Resource == name {
			return i
		}
	}
	return -1
}

// countedOf returns the units of the pool's resource in a room.
func (c *class) countedOf(room *Room) int64 {
	if c.countedIndex < 0 {
		return 0
	}
	return int64(room.gpus[c.countedIndex])
}

// take takes the room of so many pods out of a room; a negative number gives it back.
func (c *class) take(room *Room, demand *gpu.Demand, pods int64) {
	room.MilliCPU -= pods * demand.MilliCPU
	room.Memory -= pods * demand.Memory
	room.Pods -= pods
	for _, amount := range demand.GPUs {
		if i := c.offerIndex(amount.Resource); i >= 0 {
			room.gpus[i] = clamp(int64(room.gpus[i]) - pods*int64(clamp(amount.Units)))
		}
	}
}

func (c *class) eachNode(yield func(*Node) bool) bool {
	for _, shelf := range c.shelves {
		for _, s := range shelf.states {
			for _, node := range s.nodes {
				if !yield(node) {
					return false
				}
			}
		}
	}
	return true
}

// mayAccept is false only if the pod's selector and tolerations accept no
// member. A selector usually names a model, and so rules out whole classes.
func (a *Admission) mayAccept(c *class) bool {
	accepted, known := c.acceptedBy[a.Placement.Key()]
	if !known {
		accepted = !c.eachNode(func(node *Node) bool { return a.welcome(node).obstacles != 0 })
		if len(c.acceptedBy) >= rememberedConstraints {
			clear(c.acceptedBy)
		}
		c.acceptedBy[a.Placement.Key()] = accepted
	}
	return accepted
}

func (l *Ledger) stateOf(c *class, free Room) *state {
	s := c.stateByRoom[free]
	if s == nil {
		l.statesMade++
		at, found := c.shelfAt(&free)
		if !found {
			c.shelves = slices.Insert(c.shelves, at, &shelf{free: Room{gpus: free.gpus}})
		}
		shelf := c.shelves[at]
		s = &state{free: free, class: c, index: len(shelf.states), id: l.statesMade}
		shelf.states, c.stateByRoom[free] = append(shelf.states, s), s
		if c.pool != nil {
			c.pool.slots.index(s)
		}
	}
	return s
}

func (s *state) add(node *Node) {
	at, _ := slices.BinarySearchFunc(s.nodes, node, compareNames)
	s.nodes = slices.Insert(s.nodes, at, node)
}

func (s *state) remove(node *Node) {
	at, _ := slices.BinarySearchFunc(s.nodes, node, compareNames)
	if s.nodes = slices.Delete(s.nodes, at, at+1); len(s.nodes) > 0 {
		return
	}
	c := s.class
	delete(c.stateByRoom, s.free)
	at, _ = c.shelfAt(&s.free)
	shelf := c.shelves[at]
	shelf.states[len(shelf.states)-1].index = s.index
	if shelf.states = swapOut(shelf.states, s.index); len(shelf.states) == 0 {
		c.shelves = slices.Delete(c.shelves, at, at+1)
	}
	if c.pool != nil {
		c.pool.slots.unindex(s)
	}
}

// swapOut removes an element by moving the last into its place.
func swapOut[T any](list []*T, i int) []*T {
	last := len(list) - 1
	list[i] = list[last]
	list[last] = nil
	return list[:last]
}
