package ledger

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// maxViews is the most sets of label keys that are remembered. Pods select on few.
const maxViews = 32

// View numbers nodes by what a selector on some label keys can see of them:
// those labels, their taints and their cordon. Asking one node of each number
// spares reading the labels of thousands, which is most of the cost of a scan.
type View struct {
	keys []string
	// resources are those whose allocatable amounts it sees too.
	resources []v1.ResourceName
	// byName tells every node apart.
	byName  bool
	index   int
	numbers map[string]int32
	// parts remembers what partsOf has found, for as long as the ledger has this layout.
	parts  map[*class][][]*Node
	layout uint64
}

// Likeness is equal for nodes that differ, to a view, only in who holds their room.
type Likeness struct {
	class  *class
	number int32
}

// View returns the view by some label keys, by how much nodes have of some resources
// and, if byName, by their names. It is valid until a node or its pods next change.
func (l *Ledger) View(keys []string, byName bool, resources ...v1.ResourceName) *View {
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	name := strings.Join(keys, ",")
	if byName {
		name += " by name"
	}
	for _, resource := range resources {
		name += " with " + string(resource)
	}
	view := l.views[name]
	if view == nil {
		view = &View{keys: keys, resources: resources, byName: byName, index: len(l.views), numbers: map[string]int32{}}
		l.views[name] = view
	}
	if view.parts == nil || view.layout != l.layout {
		view.parts = map[*class][][]*Node{}
		view.layout = l.layout
	}
	return view
}

// EachLikeness yields all nodes, in lists of one Likeness that are sorted by name. The caller must not change them.
func (l *Ledger) EachLikeness(view *View) iter.Seq[[]*Node] {
	return l.eachLikeness(view, func(*class) bool { return true })
}

// EachSelectableLikeness is EachLikeness for the nodes that Selectable yields.
func (e *Evaluation) EachSelectableLikeness(view *View) iter.Seq[[]*Node] {
	return e.Ledger.eachLikeness(view, e.isSelectable)
}

func (l *Ledger) eachLikeness(view *View, among func(*class) bool) iter.Seq[[]*Node] {
	return func(yield func([]*Node) bool) {
		for _, c := range l.classes {
			if !among(c) {
				continue
			}
			for _, nodes := range view.partsOf(c) {
				if !yield(nodes) {
					return
				}
			}
		}
	}
}

// OneOfEach returns the first by name of the nodes of each Likeness.
func (l *Ledger) OneOfEach(view *View) (first []*Node) {
	for nodes := range l.EachLikeness(view) {
		first = append(first, nodes[0])
	}
	return first
}

// partsOf returns the nodes of a class, in a list for each number.
func (v *View) partsOf(c *class) [][]*Node {
	if parts := v.parts[c]; parts != nil {
		return parts
	}
	var parts [][]*Node
	places := map[int32]int{}
	for _, node := range c.nodes {
		at, isKnown := places[v.Number(node)]
		if !isKnown {
			at = len(parts)
			places[v.Number(node)] = at
			parts = append(parts, nil)
		}
		parts[at] = append(parts[at], node)
	}
	v.parts[c] = parts
	return parts
}

// LabelKeys returns those of all nodes. The caller must not change the set.
func (l *Ledger) LabelKeys() sets.Set[string] {
	if l.labelKeys != nil && l.labelKeysLayout == l.layout {
		return l.labelKeys
	}
	l.labelKeys = sets.New[string]()
	l.labelKeysLayout = l.layout
	for node := range l.EachNode {
		for key := range node.Object.Labels {
			l.labelKeys.Insert(key)
		}
	}
	return l.labelKeys
}

// pruneViews starts afresh if there are too many views, or numbers of nodes that are gone.
func (l *Ledger) pruneViews() {
	stale := len(l.views) > maxViews
	for _, view := range l.views {
		stale = stale || len(view.numbers) > 2*len(l.nodes)+64
	}
	if stale {
		l.views = map[string]*View{}
		for _, node := range l.nodes {
			node.numbers = [maxViews]int32{}
		}
	}
}

// Likeness returns a key that is equal for nodes which the view, and the rules, treat alike.
func (v *View) Likeness(node *Node) Likeness { return Likeness{node.class, v.Number(node)} }

// Number returns 1 or more, and the same for nodes that look alike in the view.
func (v *View) Number(node *Node) int32 {
	if v.index >= maxViews {
		return v.read(node.Object)
	}
	if node.numbers[v.index] == 0 {
		node.numbers[v.index] = v.read(node.Object)
	}
	return node.numbers[v.index]
}

func (v *View) read(node *v1.Node) int32 {
	seen := make([]byte, 0, 256)
	if v.byName {
		seen = append(seen, node.Name...)
	}
	if node.Spec.Unschedulable {
		seen = append(seen, '!')
	}
	for _, key := range v.keys {
		seen = append(seen, ',')
		if value, labelled := node.Labels[key]; labelled {
			seen = append(append(seen, '='), value...)
		}
	}
	for _, resource := range v.resources {
		amount := node.Status.Allocatable[resource]
		seen = strconv.AppendInt(append(seen, ' '), amount.Value(), 10)
	}
	for _, taint := range node.Spec.Taints {
		seen = append(append(seen, ';'), taint.ToString()...)
	}
	if v.numbers[string(seen)] == 0 {
		v.numbers[string(seen)] = int32(len(v.numbers) + 1)
	}
	return v.numbers[string(seen)]
}

// match is what a pod's selector and tolerations make of a node: whether they rule it
// out, and how far its preferences are against it.
type match struct {
	known     bool
	obstacles Obstacles
	dislike   int64
}

func (e *Evaluation) match(node *Node) match {
	if e.view == nil {
		e.view = e.Ledger.View(e.Placement.LabelKeys())
	}
	number := int(e.view.Number(node))
	if number >= len(e.matches) {
		e.matches = append(e.matches, make([]match, len(e.view.numbers)+1-len(e.matches))...)
	}
	if !e.matches[number].known {
		e.matches[number] = match{true, e.Placeable(node.Object), e.Placement.Dislike(node.Object)}
	}
	return e.matches[number]
}
