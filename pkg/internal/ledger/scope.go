package ledger

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// fewNodes is the size of a scope up to which ranking its nodes is quicker than going through the shelves.
const fewNodes = 256

// Scope is the part of the cluster to which a gang would like to keep. It is valid until a node changes.
type Scope struct {
	nodes []*Node
	// classes and has are set for a large scope only.
	classes sets.Set[*class]
	has     sets.Set[*Node]
}

// NewScope returns the scope of some nodes.
func NewScope(nodes []*Node) *Scope {
	s := &Scope{nodes: nodes}
	if len(nodes) > fewNodes {
		s.has = sets.New(nodes...)
		s.classes = sets.New[*class]()
		for _, node := range nodes {
			s.classes.Insert(node.class)
		}
	}
	return s
}

// Within has shortlists leave out the nodes that are not in a scope.
func (e *Evaluation) Within(scope *Scope) { e.scope = scope }

func (s *Scope) isSmall() bool { return s != nil && s.has == nil }

// shortlistOfFew is Shortlist for a small scope.
func (e *Evaluation) shortlistOfFew(size int) []*Node {
	r := ranking{best: make([]candidate, 0, size+1), size: size}
	for _, node := range e.scope.nodes {
		if !e.verdicts[node.class.index].gpusFit(node.class, &node.free) {
			continue
		}
		if entry := e.candidate(node, e.cost(node.state)); r.admits(entry) && e.Obstacles(node) == 0 && !e.passesOver(node) {
			r.add(entry)
		}
	}
	return nodesOf(r.best)
}

// ModelsWithRoom returns the models of the nodes that have no obstacle, in the order in which the pod would take them.
func (e *Evaluation) ModelsWithRoom() (models []string) {
	for {
		best := e.shortlist(1, func(c *class) bool { return !slices.Contains(models, c.device.Model) })
		if len(best) == 0 {
			return models
		}
		models = append(models, best[0].Model())
	}
}
