package ledger

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
)

// rememberedConstraints is the most selectors whose match a class remembers.
const rememberedConstraints = 512

// classKey is all that the rules see of a node, apart from its free room.
type classKey struct {
	pool    *Pool
	counted v1.ResourceName
	// warmFor has a bit for each of the pool's plain buffers that may have slots here, and plannedFor for each planned one.
	warmFor, plannedFor uint16
	device              gpu.Device
	offered             [maxOffers]gpu.Offer
	// sharing is set on a node whose DRA shares leave part of a GPU. What is left is its own, so it is alone in its class.
	sharing *Node
}

// class is the nodes that the rules cannot tell apart, except by their free room.
type class struct {
	classKey
	index  int
	offers []gpu.Offer
	// countedIndex is that of the pool's resource among the offers, or -1.
	countedIndex int
	// mixes and prices follow the order of the offers.
	mixes  []*mix
	prices [maxOffers]int64
	// nodes are sorted by name.
	nodes []*Node
	// shelves are sorted, fewest free GPUs first.
	shelves     []*shelf
	stateByRoom map[Room]*state
	// bestMatches remembers, for each selector and set of tolerations, the best match among the class's nodes.
	bestMatches map[string]match
}

// shelf is the states of a class that have the same free GPUs. GPUs decide most
// of a placement's cost, so most shelves need never be opened.
type shelf struct {
	// free has only GPUs.
	free  Room
	nodes int64
	// states are in the order of compareOnShelf.
	states []*state
}

func compareOnShelf(a, b *state) int {
	switch {
	case a.usableGPUs != b.usableGPUs:
		return cmp.Compare(a.usableGPUs, b.usableGPUs)
	case a.free.MilliCPU != b.free.MilliCPU:
		return cmp.Compare(a.free.MilliCPU, b.free.MilliCPU)
	}
	return cmp.Compare(a.id, b.id)
}

func (c *class) shelfAt(free *Room) (at int, found bool) {
	return slices.BinarySearchFunc(c.shelves, free, func(s *shelf, free *Room) int { return slices.Compare(s.free.gpus[:], free.gpus[:]) })
}

// state is the nodes of a class that have the same free room. A node with planned slots has a state of its own.
type state struct {
	// usableGPUs are the free GPUs, each weighted by the share of the cluster's pods that could use it. See mix.go.
	usableGPUs int64
	free       Room
	class      *class
	shelf      *shelf
	// nodes are sorted by name.
	nodes []*Node
	id    uint64
	// besideSlots is what planned slots leave of the free room. It is nil if there are none.
	besideSlots *Room
}

// classify puts a node in its class, which it makes if there is none yet.
func (l *Ledger) classify(node *Node) {
	key := classKey{pool: l.poolOf(node), device: node.Inventory.Device}
	copy(key.offered[:], node.Inventory.Offers)
	if node.hasShares {
		key.sharing = node
	}
	if key.pool != nil {
		key.counted = key.pool.Resource(&node.Inventory)
		for i := range key.pool.Buffers {
			if key.pool.Buffers[i].CanUse(node.Object, key.counted) && key.suitsSlots(&key.pool.Buffers[i]) {
				key.warmFor |= 1 << i
			}
		}
		key.plannedFor = key.warmFor & key.pool.plannedMask
		key.warmFor &^= key.plannedFor
	}
	c := l.classByKey[key]
	if c == nil {
		c = &class{classKey: key, index: len(l.classes), stateByRoom: map[Room]*state{}, bestMatches: map[string]match{}}
		c.offers = c.offered[:len(node.Inventory.Offers)]
		c.countedIndex = c.offerIndex(key.counted)
		for _, offer := range c.offers {
			c.mixes = append(c.mixes, l.mixOf(offer.Resource))
		}
		l.classes = append(l.classes, c)
		l.classByKey[key] = c
		l.appraised = false
	}
	at, _ := slices.BinarySearchFunc(c.nodes, node, compareNames)
	c.nodes = slices.Insert(c.nodes, at, node)
	l.layout++
	l.drift++
	clear(c.bestMatches)
	node.class = c
}

func (l *Ledger) declassify(node *Node) {
	c := node.class
	if c == nil {
		return
	}
	node.class = nil
	l.layout++
	l.drift++
	clear(c.bestMatches)
	at, _ := slices.BinarySearchFunc(c.nodes, node, compareNames)
	c.nodes = slices.Delete(c.nodes, at, at+1)
	if len(c.nodes) == 0 {
		delete(l.classByKey, c.classKey)
		last := len(l.classes) - 1
		l.classes[last].index = c.index
		l.classes[c.index] = l.classes[last]
		l.classes = slices.Delete(l.classes, last, last+1)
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
	for _, node := range c.nodes {
		if !yield(node) {
			return false
		}
	}
	return true
}

// mayAccept is false only if the pod's selector and tolerations accept no
// member. A selector usually names a model, and so rules out whole classes.
func (e *Evaluation) mayAccept(c *class) bool { return e.bestMatch(c).obstacles == 0 }

func (e *Evaluation) bestMatch(c *class) match {
	best, known := c.bestMatches[e.Placement.Key()]
	if known {
		return best
	}
	c.eachNode(func(node *Node) bool {
		if w := e.match(node); !best.known || w.obstacles == 0 && (best.obstacles != 0 || w.dislike < best.dislike) {
			best = w
		}
		return best.obstacles != 0 || best.dislike > 0
	})
	if len(c.bestMatches) >= rememberedConstraints {
		clear(c.bestMatches)
	}
	c.bestMatches[e.Placement.Key()] = best
	return best
}

// stateOf returns the state of a node, which it makes if there is none yet.
func (l *Ledger) stateOf(node *Node) *state {
	c, free := node.class, node.free
	if len(node.slots) > 0 {
		return l.newState(c, free, node.besideSlots(free))
	}
	s := c.stateByRoom[free]
	if s == nil {
		s = l.newState(c, free, nil)
		c.stateByRoom[free] = s
	}
	return s
}

func (l *Ledger) newState(c *class, free Room, besideSlots *Room) *state {
	l.statesMade++
	at, found := c.shelfAt(&free)
	if !found {
		c.shelves = slices.Insert(c.shelves, at, &shelf{free: Room{gpus: free.gpus}})
	}
	shelf := c.shelves[at]
	s := &state{usableGPUs: c.usableGPUs(&free), free: free, class: c, shelf: shelf, id: l.statesMade, besideSlots: besideSlots}
	at, _ = slices.BinarySearchFunc(shelf.states, s, compareOnShelf)
	shelf.states = slices.Insert(shelf.states, at, s)
	if c.pool != nil {
		c.pool.slots.index(s)
	}
	return s
}

func (s *state) add(node *Node) {
	at, _ := slices.BinarySearchFunc(s.nodes, node, compareNames)
	s.nodes = slices.Insert(s.nodes, at, node)
	s.shelf.nodes++
}

func (s *state) remove(node *Node) {
	at, _ := slices.BinarySearchFunc(s.nodes, node, compareNames)
	s.shelf.nodes--
	if at == 0 {
		// Placement takes the first node of a state, which may have thousands, so those are not moved up.
		s.nodes = s.nodes[1:]
	} else {
		s.nodes = slices.Delete(s.nodes, at, at+1)
	}
	if len(s.nodes) > 0 {
		return
	}
	c := s.class
	if s.besideSlots == nil {
		delete(c.stateByRoom, s.free)
	}
	at, _ = slices.BinarySearchFunc(s.shelf.states, s, compareOnShelf)
	s.shelf.states = slices.Delete(s.shelf.states, at, at+1)
	if len(s.shelf.states) == 0 {
		at, _ = c.shelfAt(&s.free)
		c.shelves = slices.Delete(c.shelves, at, at+1)
	}
	if c.pool != nil {
		c.pool.slots.unindex(s)
	}
}
