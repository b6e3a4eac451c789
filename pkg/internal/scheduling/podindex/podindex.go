// Package podindex finds the few nodes whose pods matter to a pod's spreading and
// affinities, so that upstream's plugins need not read the others. It may name
// more nodes than matter, but never fewer: the plugins still do all the matching.
package podindex

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// mostShapes bounds what pods' selectors can make the index hold. A selector of any further shape is
// shown every node, and the index then starts afresh, so that shapes which are no longer asked for make way.
const mostShapes = 64

// Index follows the scheduler's snapshot, and like it is not safe for concurrent use.
type Index struct {
	snapshot fwk.NodeInfoLister
	nodes    map[string]*node
	// byEntry has the nodes under each entry, in no order.
	byEntry map[entry][]*node
	// shapes are those of the marks that selectors have asked for. Pods are indexed by no others, since most labels are never selected on.
	shapes []shape
	// domains remembers what oneOfEachDomain has found, until a node's labels or taints change.
	domains map[string][]*node
	// queries counts the lists that have been made.
	queries uint64
}

// role is why a node is listed under a mark.
type role uint8

const (
	// bearer is for a pod that has the mark.
	bearer role = iota
	// repeller is for a pod with a required anti-affinity for pods that have it.
	repeller
	// scorer is for a pod with any other term for them, which changes their scores.
	scorer
)

type entry struct {
	role role
	mark
}

type node struct {
	info fwk.NodeInfo
	// object is the Node as of the last Refresh. The snapshot changes info in place.
	object  *v1.Node
	entries []entry
	// listedIn is the last query whose list has the node.
	listedIn uint64
}

// New returns an empty index. Refresh must be told of every node of the snapshot.
func New(snapshot fwk.NodeInfoLister) *Index {
	return &Index{
		snapshot: snapshot,
		nodes:    map[string]*node{},
		byEntry:  map[entry][]*node{},
		domains:  map[string][]*node{},
	}
}

// Refresh reads again the nodes that have come, gone or changed in the snapshot, or whose pods have.
func (x *Index) Refresh(changed sets.Set[string]) {
	for name := range changed {
		n := x.nodes[name]
		if n != nil {
			x.unlist(n)
		}
		// The only error is that there is no such node.
		info, err := x.snapshot.Get(name)
		if err != nil {
			x.forget(name)
			continue
		}
		if n == nil {
			n = &node{}
			x.nodes[name] = n
		}
		if !isInSameDomains(n.object, info.Node()) {
			clear(x.domains)
		}
		n.info = info
		n.object = info.Node()
		x.listBearers(n)
		x.listTerms(n)
	}
}

func (x *Index) forget(name string) {
	if x.nodes[name] != nil {
		delete(x.nodes, name)
		clear(x.domains)
	}
}

func isInSameDomains(before, after *v1.Node) bool {
	return before == after || before != nil && maps.Equal(before.Labels, after.Labels) && equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints)
}

func (x *Index) listBearers(n *node) {
	for _, s := range x.shapes {
		x.listBearersOf(n, s)
	}
}

func (x *Index) listBearersOf(n *node, s shape) {
	for _, pod := range n.info.GetPods() {
		if m, isMarked := s.markOf(pod.GetPod()); isMarked {
			x.list(n, entry{bearer, m})
		}
	}
}

func (x *Index) listTerms(n *node) {
	for _, pod := range n.info.GetPodsWithAffinity() {
		x.listUnder(n, repeller, pod.GetRequiredAntiAffinityTerms())
		x.listUnder(n, scorer, pod.GetRequiredAffinityTerms())
		x.listUnder(n, scorer, PreferredTerms(pod))
	}
}

func (x *Index) listUnder(n *node, r role, terms []fwk.AffinityTerm) {
	for i := range terms {
		// Any of the term's conditions will do, and the first is among the narrowest.
		for _, m := range conditionsOf(&terms[i])[0] {
			x.list(n, entry{r, m})
		}
	}
}

// list may be called again with the same node and entry, as long as no other node is listed in between.
func (x *Index) list(n *node, e entry) {
	listed := x.byEntry[e]
	if len(listed) > 0 && listed[len(listed)-1] == n {
		return
	}
	x.byEntry[e] = append(listed, n)
	n.entries = append(n.entries, e)
}

func (x *Index) unlist(n *node) {
	for _, e := range n.entries {
		listed := x.byEntry[e]
		last := len(listed) - 1
		if last == 0 {
			delete(x.byEntry, e)
			continue
		}
		listed[slices.Index(listed, n)] = listed[last]
		x.byEntry[e] = slices.Delete(listed, last, last+1)
	}
	n.entries = n.entries[:0]
}

// cover has pods indexed by the marks of a shape, and reports whether they are.
func (x *Index) cover(s shape) bool {
	if slices.Contains(x.shapes, s) {
		return true
	}
	if len(x.shapes) == mostShapes {
		return false
	}
	x.shapes = append(x.shapes, s)
	for _, n := range x.nodes {
		x.listBearersOf(n, s)
	}
	return true
}

// dropShapes leaves only the entries for pods' terms.
func (x *Index) dropShapes() {
	x.shapes = nil
	x.byEntry = map[entry][]*node{}
	for _, n := range x.nodes {
		n.entries = nil
		x.listTerms(n)
	}
}

// PreferredTerms returns a pod's preferred affinities and anti-affinities, without their weights.
func PreferredTerms(pod fwk.PodInfo) (terms []fwk.AffinityTerm) {
	for _, term := range slices.Concat(pod.GetPreferredAffinityTerms(), pod.GetPreferredAntiAffinityTerms()) {
		terms = append(terms, term.AffinityTerm)
	}
	return terms
}
