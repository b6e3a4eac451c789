package diagnosis

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/internal/typo"
)

// watchMeantKeys finds the label that a key was meant to be, if no node has that
// key. Nodes that agree on the selector's keys share one answer, so the few with
// the right label would otherwise be lost among the rest.
func (e *examiner) watchMeantKeys() {
	absent := slices.DeleteFunc(slices.Clone(e.selector.keys), e.anyNodeHas)
	if len(absent) == 0 {
		return
	}
	present := sets.New[string]()
	for node := range e.Ledger.EachNode {
		for key := range node.Object.Labels {
			present.Insert(key)
		}
	}
	known := present.UnsortedList()
	for _, key := range absent {
		if meant, ok := typo.Closest(key, known); ok && !slices.Contains(e.selector.keys, meant) {
			e.selector.keys = append(e.selector.keys, meant)
		}
	}
}

func (e *examiner) anyNodeHas(key string) bool {
	for node := range e.Ledger.EachNode {
		if _, labelled := node.Object.Labels[key]; labelled {
			return true
		}
	}
	return false
}
