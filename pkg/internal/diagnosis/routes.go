package diagnosis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
)

// route is a group of nodes that are blocked alike, so that one set of fixes
// would open them all. Its finding is that of the closest.
type route struct {
	finding
	nodes []*ledger.Node
}

// routeKey is equal for groups of nodes that would be described in the same words.
type routeKey struct {
	obstacles                  ledger.Obstacles
	mismatch                   gpu.Mismatch
	device                     gpu.Device
	pool                       *ledger.Pool
	taints, selector, upstream string
	offers                     int
	dra, cordoned              bool
}

// closestRoutes returns the routes that need the fewest fixes, best first.
func (e *examiner) closestRoutes() []*route {
	groups := e.survey()
	fewest := e.worthTelling(groups)

	var routes []*route
	byKey := map[routeKey]*route{}
	for _, group := range groups {
		if !slices.Contains(fewest, group.obstacles) {
			continue
		}
		// A group's nodes are sorted by name, so the first of the closest is the one that closer would choose.
		group.node = slices.MinFunc(group.nodes, func(a, b *ledger.Node) int { return e.compareFit(group.obstacles, a, b) })
		key := e.keyOf(&group.finding)
		r := byKey[key]
		if r == nil {
			routes = append(routes, group)
			byKey[key] = group
			continue
		}
		r.nodes = append(r.nodes, group.nodes...)
		if e.closer(r.obstacles, group.node, r.node) < 0 {
			r.finding = group.finding
		}
	}
	routes = e.splitByPluginState(routes)
	for _, r := range routes {
		e.preferVacatable(r)
	}
	slices.SortFunc(routes, func(a, b *route) int {
		return cmp.Or(
			cmp.Compare(countOf(a.obstacles), countOf(b.obstacles)),
			cmp.Compare(usefulness(a.obstacles), usefulness(b.obstacles)),
			compareTrueFirst(a.selector.isNear(), b.selector.isNear()),
			cmp.Compare(nearMiss(b), nearMiss(a)),
			cmp.Compare(len(b.nodes), len(a.nodes)),
			e.closer(a.obstacles&b.obstacles, a.node, b.node),
		)
	})
	return routes
}

// worthTelling returns the least sets of obstacles and, if waiting would clear none of those, the least that it may clear.
func (e *examiner) worthTelling(groups []*route) []ledger.Obstacles {
	fewest := minimal(groups)
	var mayClear []*route
	for _, group := range groups {
		if group.obstacles.Has(ledger.Misfit|ledger.Excluded|ledger.NotSelected|ledger.Tainted) ||
			!slices.ContainsFunc(group.nodes, func(node *ledger.Node) bool { return e.mayBeVacated(group, node) }) {
			continue
		}
		if slices.Contains(fewest, group.obstacles) {
			return fewest
		}
		mayClear = append(mayClear, group)
	}
	return append(fewest, minimal(mayClear)...)
}

// preferVacatable has a route described by a node whose pods can end, if it has one.
func (e *examiner) preferVacatable(r *route) {
	if e.mayBeVacated(r, r.node) {
		return
	}
	var vacatable []*ledger.Node
	for _, node := range r.nodes {
		if e.mayBeVacated(r, node) {
			vacatable = append(vacatable, node)
		}
	}
	if len(vacatable) > 0 {
		r.node = slices.MinFunc(vacatable, func(a, b *ledger.Node) int { return e.closer(r.obstacles, a, b) })
	}
}

// nearMiss is higher the closer a device comes to the memory or compute capability wanted.
func nearMiss(r *route) int64 {
	switch device := &r.node.Inventory.Device; {
	case r.mismatch&gpu.MemoryTooSmall != 0:
		return device.MemoryMiB
	case r.mismatch&gpu.ComputeTooLow != 0:
		return int64(100*device.Compute.Major + device.Compute.Minor)
	}
	return 0
}

// minimal returns the groups' sets of obstacles, without those that contain another.
// Clearing such a set would take all the fixes of the smaller one, and more.
func minimal(groups []*route) []ledger.Obstacles {
	var all []ledger.Obstacles
	for _, group := range groups {
		if obstacles := group.obstacles; !slices.Contains(all, obstacles) {
			all = append(all, obstacles)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(obstacles ledger.Obstacles) bool {
		return slices.ContainsFunc(all, func(lesser ledger.Obstacles) bool { return lesser != obstacles && lesser&obstacles == lesser })
	})
}

func (e *examiner) keyOf(f *finding) routeKey {
	key := routeKey{obstacles: f.obstacles, mismatch: f.mismatch}
	if f.obstacles.Has(ledger.Unsuitable) {
		key.device = f.node.Inventory.Device
	}
	if f.obstacles.Has(ledger.NotOffered) {
		key.offers = min(1, len(f.node.Inventory.Offers))
		key.device.Vendor = f.node.Inventory.Device.Vendor
		key.dra = f.node.Inventory.DRA
	}
	if f.obstacles.Has(ledger.Excluded | ledger.OverLimit | ledger.WarmBuffer | ledger.Guaranteed | ledger.Gathered) {
		key.pool = f.node.Pool()
	}
	if f.obstacles.Has(ledger.Tainted | outOfService) {
		taints := e.Placement.Untolerated(f.node.Object)
		if !f.obstacles.Has(ledger.Tainted) {
			taints = withoutValues(taints)
		}
		key.taints = taintKeys(taints)
		key.cordoned = e.Placement.Cordoned(f.node.Object)
	}
	if f.selector != nil {
		key.selector = f.selector.subject
	}
	key.upstream = f.answer
	return key
}

// closer is compareFit, with ties broken by name.
func (e *examiner) closer(obstacles ledger.Obstacles, a, b *ledger.Node) int {
	return cmp.Or(e.compareFit(obstacles, a, b), strings.Compare(a.Name, b.Name))
}

// compareFit orders nodes with the same obstacles by how nearly the pod fits them: the
// largest first if the pod is too large, and else the emptiest.
func (e *examiner) compareFit(obstacles ledger.Obstacles, a, b *ledger.Node) int {
	if obstacles.Has(ledger.TooLarge) {
		if c := cmp.Compare(e.excess(a), e.excess(b)); c != 0 {
			return c
		}
	}
	if obstacles.Has(ledger.GPUsTaken) {
		name := e.resource()
		if c := cmp.Compare(b.FreeUnits(name), a.FreeUnits(name)); c != 0 {
			return c
		}
	}
	if obstacles.Has(ledger.HostTaken) {
		if c := cmp.Compare(e.hostShortfall(a), e.hostShortfall(b)); c != 0 {
			return c
		}
	}
	for i := 0; obstacles.Has(upstreamRejects) && i < len(e.Demand.Others) && !e.haveEqualAmounts(a, b); i++ {
		wanted := e.Demand.Others[i]
		if c := cmp.Compare(min(wanted.Units, allocatableOf(b, wanted.Resource)), min(wanted.Units, allocatableOf(a, wanted.Resource))); c != 0 {
			return c
		}
	}
	return 0
}

// haveEqualAmounts reports whether two nodes offer as much of each of the pod's other resources. It spares reading either.
func (e *examiner) haveEqualAmounts(a, b *ledger.Node) bool {
	if e.amounts == nil {
		e.amounts = e.Ledger.View(nil, false, gpu.NamesOf(e.Demand.Others)...)
	}
	return e.amounts.Number(a) == e.amounts.Number(b)
}

// excess is the part of its request that the pod would have to give up to fit on the empty node.
func (e *examiner) excess(node *ledger.Node) float64 {
	beyond := func(wanted, most int64) float64 { return float64(max(0, wanted-most)) / float64(max(1, wanted)) }
	part := beyond(e.Demand.MilliCPU, node.Allocatable.MilliCPU) + beyond(e.Demand.Memory, node.Allocatable.Memory)
	for _, offer := range node.Inventory.Offers {
		part += beyond(e.Demand.Units(offer.Resource), max(offer.Units, offer.Capacity))
	}
	return part
}

// usefulness ranks obstacles for the reader, lowest first. What explains an idle GPU
// comes first, since it surprises nobody that other GPUs are busy.
func usefulness(obstacles ledger.Obstacles) int {
	return slices.IndexFunc([]ledger.Obstacles{
		ledger.OverLimit | ledger.WarmBuffer | ledger.PoolInvalid | ledger.Guaranteed | ledger.Gathered,
		ledger.HostTaken,
		ledger.TooLarge | ledger.NotOffered | ledger.Unhealthy,
		ledger.NotSelected | ledger.Tainted | upstreamRejects,
		ledger.Unsuitable | ledger.LaneExcluded | outOfService,
		ledger.GPUsTaken,
	}, obstacles.Has)
}

func compareTrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
