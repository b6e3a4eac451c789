package reference

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
)

// precedence is all that comes before one waiting pod or gang, beside what is bound or
// kept already. The pod is owed any place that would be left if those had their room.
type precedence struct {
	turns []turn
	// guaranteed are the waiting pods that have free places within their guarantees.
	guaranteed map[*v1.Pod]sets.Set[string]
	// filling are the nodes on which a slot of another lane may be half free.
	filling sets.Set[string]
	// forGang is set if a member's being within a guarantee says nothing yet, since only the whole gang can be.
	forGang bool
	// keptOn is the node whose room is the pod's own, against all of these. It is empty while victims may still be leaving.
	keptOn string
}

// precedenceOver takes a pod, or the first member of a gang.
func (m Moment) precedenceOver(object *v1.Pod) precedence {
	p := precedence{turns: m.turnsBefore(object), guaranteed: map[*v1.Pod]sets.Set[string]{}, filling: sets.New[string](), forGang: m.AwaitsGang(object)}
	if len(m.leaving()) == 0 {
		p.keptOn = object.Status.NominatedNodeName
	}
	others := m.Without(object)
	for _, other := range others.Waiting() {
		if places := others.guaranteedPlaces(other); places.Len() > 0 {
			p.guaranteed[other] = places
		}
	}
	for _, leaving := range m.leaving() {
		n := m.Soon().Without(object).node(leaving.Spec.NodeName)
		if n == nil || n.pool == nil {
			continue
		}
		allowsMoves := slices.ContainsFunc(m.cluster.Lanes, func(lane *v1alpha1.Lane) bool { return lane.Spec.MovePolicy == v1alpha1.MoveAllowed })
		for _, buffer := range m.buffers(n.pool) {
			awaitsRoom := buffer.RefillPolicy == v1alpha1.RefillEvict || allowsMoves
			if awaitsRoom && buffer.Lane != m.RequestedLane(object) && n.free(n.counted()).holds(shapeOf(buffer)) && others.readySlots(n.pool)[buffer.Name] < int64(buffer.Replicas) {
				p.filling.Insert(n.Name)
			}
		}
	}
	return p
}

// guaranteedPlaces returns the nodes on which a pod with no room kept would be allowed within its guarantee.
// Borrowers don't leave room for the members of gangs.
func (m *Model) guaranteedPlaces(object *v1.Pod) sets.Set[string] {
	places := sets.New[string]()
	if object.Status.NominatedNodeName != "" || GangOf(object) != "" {
		return places
	}
	for _, n := range m.nodes {
		if (binding{m, m.waiter(object), n}).withinGuarantee() && m.binding(object, n.Name).isAllowed() {
			places.Insert(n.Name)
		}
	}
	return places
}

// leaves reports whether the rules allow a binding, and nothing that comes first may stand in its way.
func (p precedence) leaves(b binding) bool {
	switch {
	case !b.isAllowed():
		return false
	case b.pod.isSystem() || p.keptOn == b.node.Name || b.withinGuarantee() && !p.forGang:
		return true
	case p.filling.Has(b.node.Name):
		return false
	}
	// All of these count against limits, but only some take room.
	var counted, placed []Place
	for other, nodes := range p.guaranteed {
		// Which of its places it takes is the scheduler's choice, so it may be this one.
		place := Place{other, b.node.Name}
		if !nodes.Has(place.Node) {
			place.Node = slices.Min(nodes.UnsortedList())
		}
		if slices.ContainsFunc(p.turns, func(t turn) bool { return t.pod.UID == other.UID }) {
			// Until it is tried, it has the room that it gathers too, and that place must not stand in for this one.
			place.Pod = other.DeepCopy()
			place.Pod.Name += "-entitled"
			place.Pod.UID += "-entitled"
		}
		placed = append(placed, place)
	}
	for _, t := range p.turns {
		switch {
		case b.fitsOwnSlot():
		case t.keepsRoom():
			// Each may be the first to be placed, and must then still be able to borrow.
			if slices.ContainsFunc(t.places, func(place Place) bool {
				return !lendable(b.After(place.Pod, place.Node).binding(b.pod.Pod, b.node.Name))
			}) {
				return false
			}
			placed = append(placed, t.places...)
		default:
			counted = append(counted, t.places...)
		}
	}
	if len(counted)+len(placed) == 0 {
		return true
	}
	beside := b.afterAll(placed).binding(b.pod.Pod, b.node.Name)
	if pool := b.node.pool; pool != nil && len(b.buffers(pool)) > 1 && !beside.readySlots(pool).covers(b.readySlots(pool)) {
		// Those pods wait for a buffer's room. What they would leave of it may seem free, but that buffer needs it.
		return false
	}
	charged := beside.afterAll(counted).binding(b.pod.Pod, b.node.Name)
	return beside.isAllowed() && withinLaneLimit(charged) && withinQuotas(charged)
}

// owed returns the nodes that are left to the pod in some state of the cluster.
func (p precedence) owed(m *Model, object *v1.Pod) (nodes []string) {
	for _, n := range m.nodes {
		if p.leaves(m.binding(object, n.Name)) {
			nodes = append(nodes, n.Name)
		}
	}
	return nodes
}
