package policy

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
)

const interactiveRank = 100

// Lane is a validated lane.
type Lane struct {
	Name string
	Rank int32
	// Namespaces selects who may use the lane.
	Namespaces labels.Selector
	// Invalid, if set, is why the lane admits nobody.
	Invalid error
}

func builtinLanes() map[string]*Lane {
	return map[string]*Lane{
		v1alpha1.LaneInteractive: {Name: v1alpha1.LaneInteractive, Rank: interactiveRank, Namespaces: labels.Everything()},
		v1alpha1.LaneBatch:       {Name: v1alpha1.LaneBatch, Namespaces: labels.Everything()},
	}
}

func compileLane(name string, spec *v1alpha1.LaneSpec, unreadable error) *Lane {
	lane := &Lane{Name: name, Rank: spec.Rank, Invalid: unreadable}
	var err error
	if lane.Namespaces, err = compileSelector(spec.NamespaceSelector); err != nil {
		lane.Invalid = fmt.Errorf("spec.namespaceSelector: %w", err)
	}
	return lane
}

// Admits reports whether a namespace with these labels may use the lane.
func (l *Lane) Admits(namespace labels.Set) bool {
	return l.Invalid == nil && l.Namespaces.Matches(namespace)
}

// compileSelector returns, along with any error, a selector of the terms that
// are valid. A broken pool thus keeps its nodes instead of opening them to all.
func compileSelector(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return labels.Everything(), nil
	}
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err == nil {
		return compiled, nil
	}
	valid := labels.Everything()
	keepIfValid := func(term metav1.LabelSelector) {
		if s, err := metav1.LabelSelectorAsSelector(&term); err == nil {
			requirements, _ := s.Requirements()
			valid = valid.Add(requirements...)
		}
	}
	for key, value := range selector.MatchLabels {
		keepIfValid(metav1.LabelSelector{MatchLabels: map[string]string{key: value}})
	}
	for i := range selector.MatchExpressions {
		keepIfValid(metav1.LabelSelector{MatchExpressions: selector.MatchExpressions[i : i+1]})
	}
	return valid, err
}
