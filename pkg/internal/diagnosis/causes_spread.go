package diagnosis

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
)

// spreading is one of the pod's hard spread constraints, with the counts that upstream's
// plugin keeps to itself. It only words a refusal that the plugin has made.
type spreading struct {
	*v1.TopologySpreadConstraint
	selector labels.Selector
	domains  map[string]*spreadDomain
	// emptiest is the first by name of the domains with the fewest pods.
	emptiest *spreadDomain
	// most is how many pods a domain may have before the waiting one joins it.
	most int
}

type spreadDomain struct {
	name string
	pods []*ledger.Occupant
	// staying counts the pods that cannot end, and tenure is theirs.
	staying int
	tenure  tenure
	// suits is set if the pod could run on one of its nodes, were that empty.
	suits bool
}

func (e *examiner) spreadings() []*spreading {
	if e.found.spreadings != nil {
		return e.found.spreadings
	}
	all, keys := []*spreading{}, []string{}
	for _, constraint := range placement.SpreadConstraints(e.Pod, v1.DoNotSchedule) {
		all = append(all, &spreading{TopologySpreadConstraint: &constraint, selector: placement.SpreadTerm(e.Pod, &constraint).Selector, domains: map[string]*spreadDomain{}})
		keys = append(keys, constraint.TopologyKey)
	}
	selectorKeys, byName := e.Placement.LabelKeys()
	for nodes := range e.Ledger.EachLikeness(e.Ledger.View(append(keys, selectorKeys...), byName)) {
		for _, s := range all {
			if e.Placement.Counts(s.TopologySpreadConstraint, nodes[0].Object) {
				d := s.domainOf(nodes[0])
				d.suits = d.suits || slices.ContainsFunc(nodes, e.suits)
			}
		}
	}
	for node := range e.withNominees(e.Pods.NodesSelectedBy(placement.SpreadTerms(e.Pod, v1.DoNotSchedule))) {
		for _, s := range all {
			if e.Placement.Counts(s.TopologySpreadConstraint, node.Object) {
				e.count(s, node)
			}
		}
	}
	for _, s := range all {
		s.conclude(e.Pod)
	}
	e.found.spreadings = all
	return all
}

func (s *spreading) covers(node *ledger.Node) bool {
	_, labelled := node.Object.Labels[s.TopologyKey]
	return labelled
}

// domainOf returns a node's domain, which it adds if it is new.
func (s *spreading) domainOf(node *ledger.Node) *spreadDomain {
	name := node.Object.Labels[s.TopologyKey]
	if s.domains[name] == nil {
		s.domains[name] = &spreadDomain{name: name}
	}
	return s.domains[name]
}

func (e *examiner) suits(node *ledger.Node) bool {
	return !e.Obstacles(node).Has(ledger.Misfit | ledger.Excluded | ledger.Unplaceable)
}

func (e *examiner) count(s *spreading, node *ledger.Node) {
	d := s.domainOf(node)
	for occupant := range node.Occupants {
		pod := occupant.Pod
		if pod.Namespace != e.Pod.Namespace || pod.DeletionTimestamp != nil || occupant.IsClaim() || s.selector.Empty() || !s.selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		d.pods = append(d.pods, occupant)
		if tenure := e.tenureOf(pod); tenure != mayEnd {
			d.staying++
			d.tenure = max(d.tenure, tenure)
		}
	}
}

func (s *spreading) conclude(pod *v1.Pod) {
	for _, d := range s.domains {
		if s.emptiest == nil || len(d.pods) < len(s.emptiest.pods) || len(d.pods) == len(s.emptiest.pods) && d.name < s.emptiest.name {
			s.emptiest = d
		}
	}
	s.most = int(s.MaxSkew)
	if !s.lacksDomains() {
		s.most += len(s.emptiest.pods)
	}
	if s.selector.Matches(labels.Set(pod.Labels)) {
		s.most--
	}
}

// lacksDomains reports whether minDomains has the plugin take the emptiest domain to have no pods.
func (s *spreading) lacksDomains() bool {
	return len(s.domains) < max(1, int(ptr.Deref(s.MinDomains, 1)))
}

// mayEvenOut reports whether a node's domain would take the pod once those of its pods that can end have.
func (s *spreading) mayEvenOut(node *ledger.Node) bool {
	d := s.domains[node.Object.Labels[s.TopologyKey]]
	return s.covers(node) && (d == nil || d.staying <= s.most)
}

func (e *examiner) spreadCauses(r *route) (causes []Cause) {
	for _, s := range e.spreadings() {
		key := s.TopologyKey
		cause := Cause{Code: TopologySpreadConflict, Edit: func(pod *v1.Pod) { spreadAnyway(pod, key) }, subject: key}
		switch d := s.domains[r.node.Object.Labels[key]]; {
		case !s.covers(r.node):
			cause.Facts = fmt.Sprintf("%s has no label %s, over which the pod must be spread", e.where(r), key)
			cause.Fix = "correct the topologyKey, label the nodes, or set whenUnsatisfiable: ScheduleAnyway"
			cause.subject += " unlabelled"
			causes = append(causes, cause)
		case d != nil && len(d.pods) > s.most:
			causes = append(causes, e.skewed(cause, r, s, d))
		}
	}
	return causes
}

func (e *examiner) skewed(cause Cause, r *route, s *spreading, crowded *spreadDomain) Cause {
	key := s.TopologyKey
	cause.Facts = fmt.Sprintf("%s would break maxSkew %d over %s: the pods with %s number %d %s (%s)", e.where(r), s.MaxSkew, key,
		describeSelector(s.selector), len(crowded.pods), e.describe(domain{key, crowded.name}), e.namePods(byName(crowded.pods)))
	emptiest := s.emptiest.name
	if e.HideNodeDetails {
		emptiest = "the emptiest"
	}
	cause.Fix = "set whenUnsatisfiable: ScheduleAnyway, or "
	switch {
	case s.lacksDomains():
		cause.Facts += fmt.Sprintf(", and minDomains wants %d domains where there are %d", ptr.Deref(s.MinDomains, 1), len(s.domains))
		cause.Fix += "lower minDomains"
	case s.emptiest.suits:
		cause.Facts += fmt.Sprintf(", and %d in %s", len(s.emptiest.pods), emptiest)
		cause.Fix += "make room in " + emptiest
	default:
		cause.Facts += fmt.Sprintf(", and %d in %s, which counts though none of its nodes suits the pod", len(s.emptiest.pods), emptiest)
		cause.Fix += "leave such nodes out by a nodeSelector or by nodeTaintsPolicy: Honor"
	}
	if s.mayEvenOut(r.node) {
		return e.heldBy(cause, mayEnd)
	}
	return e.heldBy(cause, crowded.tenure)
}

func spreadAnyway(pod *v1.Pod, key string) {
	for i := range pod.Spec.TopologySpreadConstraints {
		if constraint := &pod.Spec.TopologySpreadConstraints[i]; constraint.TopologyKey == key {
			constraint.WhenUnsatisfiable = v1.ScheduleAnyway
			// The API server allows minDomains only on a hard constraint.
			constraint.MinDomains = nil
		}
	}
}
