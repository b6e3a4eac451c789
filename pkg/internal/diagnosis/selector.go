package diagnosis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/phrase"
	"github.com/gpulane/gpulane/pkg/internal/typo"
)

// inNodeSelector is the term of a requirement that comes from spec.nodeSelector.
const inNodeSelector = -1

// requirement is one label of a node selector, or one expression of a required affinity.
type requirement struct {
	v1.NodeSelectorRequirement
	term    int
	onName  bool
	matcher *nodeaffinity.LazyErrorNodeSelector
}

func (r *requirement) String() string {
	if r.Operator == v1.NodeSelectorOpIn && len(r.Values) == 1 {
		return r.Key + "=" + r.Values[0]
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Key, r.Operator, phrase.List(r.Values, "or")))
}

// unmet is a requirement that a node fails, and what the node has instead.
type unmet struct {
	*requirement
	// key is the node's label that the requirement means: its own key, a near
	// miss of it, or nothing.
	key, value string
	nearly     bool
}

// selectorMiss is how a node fails a pod's selector and affinity.
type selectorMiss struct {
	unmet []unmet
	// nearly is set if every miss looks like a slip, not a choice.
	nearly  bool
	subject string
}

func (m *selectorMiss) isNear() bool { return m != nil && m.nearly }

// selectorReader takes a pod's selector apart. Upstream's matcher judges each part.
type selectorReader struct {
	catalogue *gpu.Catalogue
	labels    []*requirement
	terms     [][]*requirement
	// keys are the labels on whose values a miss depends.
	keys   []string
	byName bool
}

func newSelectorReader(catalogue *gpu.Catalogue, pod *v1.Pod) *selectorReader {
	s := &selectorReader{catalogue: catalogue}
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		expression := v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{pod.Spec.NodeSelector[key]}}
		s.labels = append(s.labels, s.newRequirement(expression, inNodeSelector, false))
	}
	if required := placement.RequiredAffinity(pod); required != nil {
		for i, term := range required.NodeSelectorTerms {
			var parts []*requirement
			for _, expression := range term.MatchExpressions {
				parts = append(parts, s.newRequirement(expression, i, false))
			}
			for _, expression := range term.MatchFields {
				parts = append(parts, s.newRequirement(expression, i, true))
			}
			// An empty term matches nothing, and so has nothing to correct.
			if len(parts) > 0 {
				s.terms = append(s.terms, parts)
			}
		}
	}
	return s
}

func (s *selectorReader) newRequirement(expression v1.NodeSelectorRequirement, term int, onName bool) *requirement {
	alone := v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{expression}}
	if onName {
		alone = v1.NodeSelectorTerm{MatchFields: alone.MatchExpressions}
		s.byName = true
	} else {
		s.keys = append(s.keys, expression.Key)
	}
	return &requirement{expression, term, onName, nodeaffinity.NewLazyErrorNodeSelector(&v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{alone}})}
}

// read returns how a node fails, by the affinity term that it comes closest to.
func (s *selectorReader) read(node *v1.Node) *selectorMiss {
	var closest []unmet
	for i, term := range s.terms {
		if failed := s.failures(node, term); i == 0 || farness(failed) < farness(closest) {
			closest = failed
		}
	}
	miss := &selectorMiss{unmet: append(s.failures(node, s.labels), closest...), nearly: true}
	for i := range miss.unmet {
		miss.nearly = miss.nearly && miss.unmet[i].nearly
		miss.subject += miss.unmet[i].facts() + "\n"
	}
	return miss
}

// farness scores how badly a node fails an affinity term. A near miss counts half.
func farness(failed []unmet) (total int) {
	for i := range failed {
		total += 2
		if failed[i].nearly {
			total--
		}
	}
	return total
}

func (s *selectorReader) failures(node *v1.Node, requirements []*requirement) (failed []unmet) {
	for _, r := range requirements {
		if matches, _ := r.matcher.Match(node); matches {
			continue
		}
		u := unmet{requirement: r}
		if value, labelled := node.Labels[r.Key]; r.onName {
			u.key = r.Key
			u.value = node.Name
		} else if labelled {
			u.key = r.Key
			u.value = value
			u.nearly = s.nearValue(r, value)
		} else if u.key = s.nearKey(r, node); u.key != "" {
			u.value = node.Labels[u.key]
			u.nearly = r.Operator == v1.NodeSelectorOpExists || s.nearValue(r, u.value)
			if !slices.Contains(s.keys, u.key) {
				s.keys = append(s.keys, u.key)
			}
		}
		failed = append(failed, u)
	}
	return failed
}

// nearValue reports whether a label's value is another spelling of a wanted one. It
// doesn't go by edit distance, since a100 and h100 are different wishes.
func (s *selectorReader) nearValue(r *requirement, actual string) bool {
	if r.Operator != v1.NodeSelectorOpIn {
		return false
	}
	have := words(actual)
	return slices.ContainsFunc(r.Values, func(wanted string) bool {
		want := words(wanted)
		return strings.Join(want, "") == strings.Join(have, "") || isSubset(want, have) || isSubset(have, want) || s.sameModel(wanted, actual)
	})
}

func (s *selectorReader) sameModel(a, b string) bool {
	first, ok := s.catalogue.ModelIn(a)
	second, _ := s.catalogue.ModelIn(b)
	return ok && first == second
}

func isSubset(some, all []string) bool {
	return len(some) > 0 && !slices.ContainsFunc(some, func(word string) bool { return !slices.Contains(all, word) })
}

// nearKey finds a misspelling of the key, or else another label that names the wanted model.
func (s *selectorReader) nearKey(r *requirement, node *v1.Node) string {
	keys := slices.Sorted(maps.Keys(node.Labels))
	if key, ok := typo.Closest(r.Key, keys); ok {
		return key
	}
	if r.Operator != v1.NodeSelectorOpIn {
		return ""
	}
	for _, key := range keys {
		value := node.Labels[key]
		sameName := key[strings.LastIndexByte(key, '/')+1:] == r.Key[strings.LastIndexByte(r.Key, '/')+1:]
		sameModel := key != v1.LabelHostname && slices.ContainsFunc(r.Values, func(wanted string) bool { return s.sameModel(wanted, value) })
		if sameName && s.nearValue(r, value) || sameModel {
			return key
		}
	}
	return ""
}

func (u *unmet) facts() string {
	switch {
	case u.onName:
		return "is not the node that the pod names, " + phrase.List(u.Values, "or")
	case u.key == "":
		return fmt.Sprintf("has no label %s; the pod wants %s", u.Key, u)
	case u.key != u.Key:
		return fmt.Sprintf("has no label %s, but has %s=%s; the pod wants %s", u.Key, u.key, u.value, u)
	case u.Operator == v1.NodeSelectorOpIn:
		return fmt.Sprintf("has %s=%s; the pod wants %s", u.key, u.value, phrase.List(u.Values, "or"))
	}
	return fmt.Sprintf("has %s=%s; the pod wants %s", u.key, u.value, u)
}

// replaceable reports whether the fix is to select the node's label, rather than
// to drop the requirement.
func (u *unmet) replaceable() bool {
	return !u.onName && u.key != "" && (u.Operator == v1.NodeSelectorOpIn || u.Operator == v1.NodeSelectorOpExists)
}

func (u *unmet) fix() string {
	if u.replaceable() {
		return "select " + u.key + "=" + u.value
	}
	return "drop the requirement on " + u.Key
}

// addMeantKeys adds to the selector's keys the label that each was meant to be, if no node has that
// key. Nodes that agree on the selector's keys share one answer, so the few with
// the right label would otherwise be lost among the rest.
func (e *examiner) addMeantKeys() {
	absent := slices.DeleteFunc(slices.Clone(e.selector.keys), e.anyNodeHas)
	if len(absent) == 0 {
		return
	}
	known := e.Ledger.LabelKeys().UnsortedList()
	for _, key := range absent {
		if meant, ok := typo.Closest(key, known); ok && !slices.Contains(e.selector.keys, meant) {
			e.selector.keys = append(e.selector.keys, meant)
		}
	}
}

func (e *examiner) anyNodeHas(key string) bool {
	// Listing every key is dear while nodes come and go, and most keys are on one of these few.
	isLabelled := func(node *ledger.Node) bool { return metav1.HasLabel(node.Object.ObjectMeta, key) }
	return slices.ContainsFunc(e.oneOfEachClass(), isLabelled) || e.Ledger.LabelKeys().Has(key)
}
