package ledger

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Discrepancies compares the ledger with one built afresh from the nodes with
// their pods, and the nominees. It returns what only one of them says, sorted.
func (l *Ledger) Discrepancies(nodes map[*v1.Node][]*v1.Pod, nominees []*v1.Pod) (onlyKept, onlyRebuilt []string) {
	rebuilt := l.Emptied()
	// No object has the lane of a pod that is still being bound.
	isAssumed := func(pod *v1.Pod) bool {
		occupant := l.placed[pod.UID]
		return occupant != nil && occupant.assumed && occupant.Pod == pod
	}
	for node, pods := range nodes {
		rebuilt.SetNode(node, slices.DeleteFunc(slices.Clone(pods), isAssumed))
		for _, pod := range pods {
			if isAssumed(pod) {
				rebuilt.Assume(pod, l.placed[pod.UID].lane)
			}
		}
	}
	rebuilt.SetNominations(nominees)
	rebuilt.Restore(l.Records())
	kept, fresh := l.statement(), rebuilt.statement()
	return sets.List(kept.Difference(fresh)), sets.List(fresh.Difference(kept))
}

// statement is every total and index, one to a line. It leaves out usable GPUs and
// prices, which lag by design, and the caches that are bounded.
func (l *Ledger) statement() sets.Set[string] {
	lines := sets.New[string]()
	say := func(format string, args ...any) { lines.Insert(fmt.Sprintf(format, args...)) }

	say("%d nodes in %d classes, %d draining; %d pods placed and %d nominated; %d claims",
		len(l.nodes), len(l.classes), len(l.draining), len(l.placed), len(l.nominated), len(l.claimedOn))
	for node := range l.EachNode {
		say("node %s: allocatable %v, free %v, ready %t, victims %v; one of %d in its state, of %d states", node.Name,
			node.Allocatable, node.Free(), node.ready, node.floor, len(node.state.nodes), len(node.class.stateByRoom))
		for occupant := range node.Occupants {
			say("node %s: pod %s/%s of lane %s holds %v", node.Name, occupant.namespace, occupant.Pod.Name, l.LaneOf(occupant), occupant.Demand)
		}
	}
	for _, pool := range l.Pools() {
		say("pool %s: %d nodes, capacity %d, used %d, evictable %d, owed %d, slots %v of %v", pool.Name,
			pool.Nodes, pool.Capacity, pool.Used, pool.evictable, pool.Owed(), pool.slots.ready, pool.slots.wanted)
		say("pool %s: by lane %v", pool.Name, pool.byLane)
		say("pool %s: by resource %v, corrected for shares by %v", pool.Name, pool.byResource, pool.corrections)
		for who, units := range pool.byTenant {
			say("pool %s: %+v holds %d", pool.Name, who, units)
		}
	}
	for key, members := range l.gangs {
		say("gang %+v: %d members", key, len(members))
	}
	for name, m := range l.mixes {
		if !slices.Equal(m.sorted, slices.SortedFunc(maps.Keys(m.held), compareShapes)) {
			say("mix of %s: its list of shapes has become %+v", name, m.sorted)
		}
		for s, units := range m.held {
			// A mix outlives its resource, with only the usual shape's one unit.
			if s != usualShape || units != 1 {
				say("mix of %s: %+v holds %d of %d", name, s, units, m.total)
			}
		}
		for key, c := range m.selections {
			say("mix of %s: %q holds %d", name, key, c.units)
		}
	}
	return lines
}
