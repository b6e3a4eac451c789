package diagnosis

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/phrase"
)

// domain is the nodes that share the value of a topology label.
type domain struct{ key, value string }

func domainOf(node *ledger.Node, key string) (domain, bool) {
	value, labelled := node.Object.Labels[key]
	return domain{key, value}, labelled
}

// describe names the domain of a node that the message has mentioned already.
func (e *examiner) describe(d domain) string {
	switch {
	case d.key == v1.LabelHostname:
		return "on that node"
	case e.HideNodeDetails:
		return "in the same " + d.key
	}
	return fmt.Sprintf("in %s=%s", d.key, d.value)
}

// repulsion is the pods that one side's anti-affinity keeps apart from the waiting pod.
type repulsion struct {
	// keys are the topology keys of the terms that select any.
	keys     []string
	byDomain map[domain][]*ledger.Occupant
}

func (r *repulsion) add(occupant *ledger.Occupant, key string) {
	d, labelled := domainOf(occupant.Node, key)
	if !labelled {
		return
	}
	if !slices.Contains(r.keys, key) {
		r.keys = append(r.keys, key)
		slices.Sort(r.keys)
	}
	r.byDomain[d] = append(r.byDomain[d], occupant)
}

// around returns the pods that keep the waiting one off a node, and the domains that they share with it.
func (r *repulsion) around(node *ledger.Node) (found []*ledger.Occupant, shared []domain) {
	for _, key := range r.keys {
		if d, labelled := domainOf(node, key); labelled && len(r.byDomain[d]) > 0 {
			found = append(found, r.byDomain[d]...)
			shared = append(shared, d)
		}
	}
	return found, shared
}

func (e *examiner) selects(term *fwk.AffinityTerm, pod *v1.Pod) bool {
	if labels.MatchesNothing(term.NamespaceSelector) && !term.Namespaces.Has(pod.Namespace) {
		return false
	}
	// Labels rule out most pods, and are quicker to come by than a namespace's.
	return term.Selector.Matches(labels.Set(pod.Labels)) && term.Matches(pod, e.Ledger.Policy().NamespaceLabels(pod.Namespace))
}

// withNominees yields some of the index's nodes, and those on which room is kept, since the index has only running pods.
func (e *examiner) withNominees(indexed []fwk.NodeInfo) iter.Seq[*ledger.Node] {
	nodes := sets.New[*ledger.Node]()
	for _, info := range indexed {
		nodes.Insert(e.Ledger.Node(info.Node().Name))
	}
	for nominee := range e.Ledger.Nominees() {
		nodes.Insert(nominee.Node)
	}
	return slices.Values(slices.SortedFunc(maps.Keys(nodes), func(a, b *ledger.Node) int { return strings.Compare(a.Name, b.Name) }))
}

// avoided returns the pods that the pod's own anti-affinity selects.
func (e *examiner) avoided() *repulsion {
	if e.found.avoided != nil {
		return e.found.avoided
	}
	e.found.avoided = &repulsion{byDomain: map[domain][]*ledger.Occupant{}}
	// A term that cannot be parsed has been refused by the plugin's PreFilter.
	terms, _ := fwk.GetAffinityTerms(e.Pod, fwk.GetPodAntiAffinityTerms(e.Pod.Spec.Affinity))
	for i := range terms {
		for _, occupant := range podsWhere(e.withNominees(e.Pods.NodesSelectedBy(terms[i:i+1])), func(pod *v1.Pod) bool { return e.selects(&terms[i], pod) }) {
			e.found.avoided.add(occupant, terms[i].TopologyKey)
		}
	}
	return e.found.avoided
}

// avoiding returns the pods whose anti-affinity selects this one.
func (e *examiner) avoiding() *repulsion {
	if e.found.avoiding != nil {
		return e.found.avoiding
	}
	e.found.avoiding = &repulsion{byDomain: map[domain][]*ledger.Occupant{}}
	for _, occupant := range podsWhere(e.withNominees(e.Pods.NodesRepelling(e.Pod)), func(pod *v1.Pod) bool { return len(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) > 0 }) {
		terms, _ := fwk.GetAffinityTerms(occupant.Pod, fwk.GetPodAntiAffinityTerms(occupant.Pod.Spec.Affinity))
		for i := range terms {
			if e.selects(&terms[i], e.Pod) {
				e.found.avoiding.add(occupant, terms[i].TopologyKey)
			}
		}
	}
	return e.found.avoiding
}

func isOwnAntiAffinity(status *fwk.Status) bool {
	return slices.Contains(status.Reasons(), interpodaffinity.ErrReasonAntiAffinityRulesNotMatch)
}

// repellers returns the pods for whose sake the plugin has refused a node.
func (e *examiner) repellers(node *ledger.Node, status *fwk.Status) []*ledger.Occupant {
	side := e.avoiding
	if isOwnAntiAffinity(status) {
		side = e.avoided
	}
	found, _ := side().around(node)
	return found
}

func (e *examiner) affinityCauses(r *route, status *fwk.Status) []Cause {
	switch {
	case slices.Contains(status.Reasons(), interpodaffinity.ErrReasonAffinityRulesNotMatch):
		// The plugin stops at this, and would find the anti-affinity only after the fix.
		return slices.Concat(e.attractionCauses(r), e.avoidedCauses(r))
	case isOwnAntiAffinity(status):
		return e.avoidedCauses(r)
	}
	return e.avoidingCauses(r)
}

func (e *examiner) avoidedCauses(r *route) []Cause {
	holders, shared := e.avoided().around(r.node)
	if len(holders) == 0 {
		return nil
	}
	holders = slices.Compact(byName(holders))
	cause := Cause{
		Code: PodAffinityConflict,
		Facts: fmt.Sprintf("%s is ruled out by the pod's anti-affinity, which selects %s %s",
			e.where(r), e.namePods(holders), e.describe(shared[0])),
		Fix:     "make the anti-affinity preferred, or add a node in another " + shared[0].key,
		Edit:    func(pod *v1.Pod) { preferApart(pod, shared) },
		subject: "avoided " + shared[0].key,
	}
	if shared[0].key == v1.LabelHostname {
		cause.Fix = "make the anti-affinity preferred, or add a node"
	}
	return []Cause{e.heldBy(cause, e.longestTenure(holders))}
}

func (e *examiner) avoidingCauses(r *route) []Cause {
	holders, shared := e.avoiding().around(r.node)
	if len(holders) == 0 {
		return nil
	}
	holders = slices.Compact(byName(holders))
	var selector string
	if _, visible := e.podName(holders[0].Pod); visible {
		terms, _ := fwk.GetAffinityTerms(holders[0].Pod, fwk.GetPodAntiAffinityTerms(holders[0].Pod.Spec.Affinity))
		if at := slices.IndexFunc(terms, func(term fwk.AffinityTerm) bool { return e.selects(&term, e.Pod) }); at >= 0 {
			selector = " (" + describeSelector(terms[at].Selector) + ")"
		}
	}
	return []Cause{e.heldBy(Cause{
		Code: PodAffinityConflict,
		Facts: fmt.Sprintf("%s is ruled out by the anti-affinity of %s %s, which selects this pod%s",
			e.where(r), e.namePods(holders), e.describe(shared[0]), selector),
		Fix:     "narrow that anti-affinity, or give this pod labels that it doesn't select",
		subject: "avoiding " + shared[0].key,
	}, e.longestTenure(holders))}
}

// attractionCauses tells why a node is not near the pods that the pod's affinity selects.
func (e *examiner) attractionCauses(r *route) []Cause {
	terms, _ := fwk.GetAffinityTerms(e.Pod, fwk.GetPodAffinityTerms(e.Pod.Spec.Affinity))
	if len(terms) == 0 {
		return nil
	}
	// As in the plugin, a pod counts only if every term selects it.
	selectedByAll := func(pod *v1.Pod) bool {
		return !slices.ContainsFunc(terms, func(term fwk.AffinityTerm) bool { return !e.selects(&term, pod) })
	}
	var selectors []string
	for i := range terms {
		selectors = append(selectors, describeSelector(terms[i].Selector))
	}
	wanted := phrase.List(slices.Compact(selectors), "and")
	cause := Cause{Code: PodAffinityConflict, Edit: preferNear, subject: "near " + wanted}
	for i := range terms {
		if _, labelled := domainOf(r.node, terms[i].TopologyKey); !labelled {
			cause.Facts = fmt.Sprintf("%s has no label %s, which is the topologyKey of the pod's affinity to %s", e.where(r), terms[i].TopologyKey, wanted)
			cause.Fix = "correct the topologyKey, label the nodes, or make the affinity preferred"
			cause.subject += " unlabelled"
			return []Cause{cause}
		}
	}

	partners := byName(podsWhere(e.withNominees(e.Pods.NodesSelectedBy(terms[:1])), selectedByAll))
	if len(partners) == 0 {
		cause.Facts = fmt.Sprintf("the pod must run near a pod with %s, and no such pod has a node in the namespaces that its affinity covers", wanted)
		cause.Fix = "start that pod first, correct the affinity's selector or namespaces, or make it preferred"
		cause.subject += " none"
		return []Cause{cause}
	}
	partner := partners[0]
	key := terms[max(0, slices.IndexFunc(terms, func(term fwk.AffinityTerm) bool {
		return r.node.Object.Labels[term.TopologyKey] != partner.Node.Object.Labels[term.TopologyKey]
	}))].TopologyKey
	cause.Facts = fmt.Sprintf("the pod must share its %s with a pod that has %s, and %s does not: that is %s, %s",
		key, wanted, e.where(r), e.namePods(partners), e.whereabouts(partner, key))
	cause.Fix = "make the affinity preferred, or move that pod to where this one fits"
	// The first of a series of pods that select one another may go anywhere, and a nominee is about to start.
	cause.Passing = selectedByAll(e.Pod) && e.longestTenure(partners) == mayEnd ||
		slices.ContainsFunc(partners, func(o *ledger.Occupant) bool {
			return o.IsNominee() && o.Node.Object.Labels[key] == r.node.Object.Labels[key]
		})
	return []Cause{cause}
}

// whereabouts says where a pod runs, unless that is another tenant's business.
func (e *examiner) whereabouts(occupant *ledger.Occupant, key string) string {
	if _, visible := e.podName(occupant.Pod); !visible || e.HideNodeDetails {
		return "elsewhere"
	}
	where := "on " + occupant.Node.Name
	if d, labelled := domainOf(occupant.Node, key); labelled && key != v1.LabelHostname {
		where += " " + e.describe(d)
	}
	if e.WantsGPUs() && !occupant.Node.Inventory.HasGPUs() {
		where += ", a node without GPUs"
	}
	return where
}

// greatestWeight is the most that a preferred term may have.
const greatestWeight = 100

func preferNear(pod *v1.Pod) {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAffinity == nil {
		return
	}
	near := pod.Spec.Affinity.PodAffinity
	for _, term := range near.RequiredDuringSchedulingIgnoredDuringExecution {
		near.PreferredDuringSchedulingIgnoredDuringExecution = append(near.PreferredDuringSchedulingIgnoredDuringExecution,
			v1.WeightedPodAffinityTerm{Weight: greatestWeight, PodAffinityTerm: term})
	}
	near.RequiredDuringSchedulingIgnoredDuringExecution = nil
}

func preferApart(pod *v1.Pod, shared []domain) {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return
	}
	apart := pod.Spec.Affinity.PodAntiAffinity
	var kept []v1.PodAffinityTerm
	for _, term := range apart.RequiredDuringSchedulingIgnoredDuringExecution {
		if !slices.ContainsFunc(shared, func(d domain) bool { return d.key == term.TopologyKey }) {
			kept = append(kept, term)
			continue
		}
		apart.PreferredDuringSchedulingIgnoredDuringExecution = append(apart.PreferredDuringSchedulingIgnoredDuringExecution,
			v1.WeightedPodAffinityTerm{Weight: greatestWeight, PodAffinityTerm: term})
	}
	apart.RequiredDuringSchedulingIgnoredDuringExecution = kept
}
