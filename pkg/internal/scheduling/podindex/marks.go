package podindex

import (
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/selection"
	fwk "k8s.io/kube-scheduler/framework"
)

// anything stands for every namespace, label key or label value. It is not a valid one itself.
const anything = "*"

// mark is a label of a pod in a namespace. Each part may be anything.
type mark struct{ namespace, key, value string }

// shape is which parts of a pod a mark reads.
type shape struct {
	key                    string
	anyNamespace, anyValue bool
}

func (m mark) shape() shape {
	return shape{key: m.key, anyNamespace: m.namespace == anything, anyValue: m.value == anything}
}

// markOf returns a pod's mark of this shape. It has none if it lacks the label.
func (s shape) markOf(pod *v1.Pod) (m mark, isMarked bool) {
	value, isLabelled := pod.Labels[s.key]
	m = mark{pod.Namespace, s.key, value}
	if s.anyNamespace {
		m.namespace = anything
	}
	if s.anyValue {
		m.value = anything
	}
	return m, isLabelled || s.key == anything
}

// marksOf yields a pod's marks of every shape.
func marksOf(pod *v1.Pod) iter.Seq[mark] {
	return func(yield func(mark) bool) {
		inBoth := func(key, value string) bool {
			return yield(mark{pod.Namespace, key, value}) && yield(mark{anything, key, value})
		}
		if !inBoth(anything, anything) {
			return
		}
		for key, value := range pod.Labels {
			if !inBoth(key, value) || !inBoth(key, anything) {
				return
			}
		}
	}
}

// condition is some marks of one shape. A pod meets it by having any of them.
type condition []mark

// conditionsOf returns one or more conditions, each of which every pod that a term
// selects must meet. Those that name values come first.
func conditionsOf(term *fwk.AffinityTerm) []condition {
	requirements, selectsPods := term.Selector.Requirements()
	if !selectsPods {
		return []condition{nil}
	}
	var byValue, byKey []condition
	for i := range requirements {
		switch r := &requirements[i]; r.Operator() {
		case selection.In, selection.Equals, selection.DoubleEquals:
			byValue = append(byValue, conditionIn(term, r.Key(), r.ValuesUnsorted()...))
		case selection.Exists:
			byKey = append(byKey, conditionIn(term, r.Key(), anything))
		default:
			// A pod may meet the other operators by having no label at all.
		}
	}
	if len(byValue)+len(byKey) == 0 {
		return []condition{conditionIn(term, anything, anything)}
	}
	return slices.Concat(byValue, byKey)
}

func conditionIn(term *fwk.AffinityTerm, key string, values ...string) (c condition) {
	namespaces := term.Namespaces.UnsortedList()
	// Namespaces' labels are for upstream's plugin to read.
	if SelectsNamespacesByLabel(term) {
		namespaces = []string{anything}
	}
	for _, namespace := range namespaces {
		for _, value := range values {
			c = append(c, mark{namespace, key, value})
		}
	}
	return c
}

// SelectsNamespacesByLabel is false of a term that is only for the namespaces which it names.
func SelectsNamespacesByLabel(term *fwk.AffinityTerm) bool {
	if term.NamespaceSelector == nil {
		return false
	}
	_, selectsAny := term.NamespaceSelector.Requirements()
	return selectsAny
}
