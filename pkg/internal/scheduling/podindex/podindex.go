// Package podindex finds the few nodes whose pods matter to a pod's spreading and
// affinities, so that upstream's plugins need not read the others. It may name
// more nodes than matter, but never fewer: the plugins still do all the matching.
package podindex

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	// hostnames counts the nodes with each value of that label.
	hostnames map[string]int
	// repelling are the nodes with a pod that has a required anti-affinity.
	repelling sets.Set[*node]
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
	// byHost is set for a term whose topology key is the hostname.
	byHost bool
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
		snapshot:  snapshot,
		hostnames: map[string]int{},
		repelling: sets.New[*node](),
		nodes:     map[string]*node{},
		byEntry:   map[entry][]*node{},
		domains:   map[string][]*node{},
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
			x.countHostname(n.object, -1)
			x.countHostname(info.Node(), +1)
		}
		n.info = info
		n.object = info.Node()
		x.listBearers(n)
		x.listTerms(n)
	}
}

func (x *Index) forget(name string) {
	if n := x.nodes[name]; n != nil {
		delete(x.nodes, name)
		clear(x.domains)
		x.countHostname(n.object, -1)
	}
}

func (x *Index) countHostname(object *v1.Node, change int) {
	if object == nil || !metav1.HasLabel(object.ObjectMeta, v1.LabelHostname) {
		return
	}
	hostname := object.Labels[v1.LabelHostname]
	x.hostnames[hostname] += change
	if x.hostnames[hostname] == 0 {
		delete(x.hostnames, hostname)
	}
}

// HostnamesAreUnique reports whether each node has a hostname label of its own, as is usual. A term
// by hostname then bears only on the node that holds the other pod.
func (x *Index) HostnamesAreUnique() bool { return len(x.hostnames) == len(x.nodes) }

// HasRepeller reports whether any pod has a required anti-affinity.
func (x *Index) HasRepeller() bool { return len(x.repelling) > 0 }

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
			x.list(n, entry{role: bearer, mark: m})
		}
	}
}

func (x *Index) listTerms(n *node) {
	if len(n.info.GetPodsWithRequiredAntiAffinity()) > 0 {
		x.repelling.Insert(n)
	}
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
			x.list(n, entry{r, IsHostScoped(terms[i]), m})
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
	x.repelling.Delete(n)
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

// IsHostScoped reports whether a term's topology key is the hostname.
func IsHostScoped(term fwk.AffinityTerm) bool { return term.TopologyKey == v1.LabelHostname }

// PreferredTerms returns a pod's preferred affinities and anti-affinities, without their weights.
func PreferredTerms(pod fwk.PodInfo) (terms []fwk.AffinityTerm) {
	for _, term := range slices.Concat(pod.GetPreferredAffinityTerms(), pod.GetPreferredAntiAffinityTerms()) {
		terms = append(terms, term.AffinityTerm)
	}
	return terms
}
