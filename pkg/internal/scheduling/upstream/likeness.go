package upstream

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/podindex"
)

// A pod that upstream's filters refuse is often refused by thousands of nodes for one reason: they lack
// its network device, or lie in the wrong zone. So the filters are asked about one node of each kind.

// filtersOfKinds are the filters whose answer can depend on a node's labels and size alone. NodeName has no say about a waiting pod.
var filtersOfKinds = sets.New(names.PodTopologySpread, names.InterPodAffinity, names.NodeResourcesFit, names.NodeName)

// kinds sorts nodes by what those filters read of them for one pod: its topology keys, and the other resources that it asks for.
type kinds struct {
	// view is nil if the filters have nothing to check.
	view *ledger.View
	// isAllThatIsRead is set if no filter reads anything else, such as the pods on the node itself.
	isAllThatIsRead bool
	// affinityRefusalLasts is set if the view has the keys of the pod's affinity, and no pod's going could meet that.
	affinityRefusalLasts bool
	// answers are indexed by the view's numbers.
	answers []*answer
}

// answer is what the filters say of the first node of a kind that they are asked about.
type answer struct {
	rejections []*fwk.Status
	// isCommon is set if they would say the same of every node of the kind.
	isCommon bool
	// lasting is a rejection that holds for all those nodes, whichever pods go. It may be nil.
	lasting *fwk.Status
}

func (p *podFilters) nodeKinds() *kinds {
	if p.kinds == nil {
		p.kinds = p.sortNodes()
	}
	return p.kinds
}

func (p *podFilters) sortNodes() *kinds {
	pod, k := p.request.Pod, &kinds{}
	if !p.MayRefuse(p.request) || p.Refusal() != nil {
		return k
	}
	info := podInfoOf(pod)
	terms := slices.Concat(placement.SpreadTerms(pod, v1.DoNotSchedule), requiredTerms(info), p.repellingTerms())
	keys := sets.New[string]()
	for i := range terms {
		keys.Insert(terms[i].TopologyKey)
	}

	active := p.search.scheduler.filtersOf[p.profile.ProfileName()].Difference(p.presentState().GetSkipFilterPlugins())
	isSpreadByDefault := active.Has(names.PodTopologySpread) && len(pod.Spec.TopologySpreadConstraints) == 0
	k.isAllThatIsRead = filtersOfKinds.IsSuperset(active) && !isSpreadByDefault && !keys.Has(v1.LabelHostname)
	// The first pod of a kind may start anywhere, so the going of its last fellow could meet its affinity.
	namespace := p.ledger.Policy().NamespaceLabels(pod.Namespace)
	k.affinityRefusalLasts = !slices.ContainsFunc(info.RequiredAffinityTerms, func(term fwk.AffinityTerm) bool {
		return podindex.IsHostScoped(term) || term.Matches(pod, namespace)
	})
	// By its hostname each node would be a kind of its own.
	k.view = p.ledger.View(keys.Delete(v1.LabelHostname).UnsortedList(), false, gpu.NamesOf(p.request.Demand.Others)...)
	return k
}

// repellingTerms returns the required anti-affinities of other pods that may select this one. The PreFilters may have seen nominees too.
func (p *podFilters) repellingTerms() (terms []fwk.AffinityTerm) {
	pod := p.request.Pod
	read := func(other fwk.PodInfo) {
		for _, term := range other.GetRequiredAntiAffinityTerms() {
			if term.Selector.Matches(labels.Set(pod.Labels)) {
				terms = append(terms, term)
			}
		}
	}
	for _, node := range p.search.scheduler.NodesRepelling(pod) {
		for _, other := range node.GetPodsWithRequiredAntiAffinity() {
			read(other)
		}
	}
	for nominee := range p.ledger.RepellingNominees {
		read(podInfoOf(nominee.Pod))
	}
	return terms
}

// answerFor returns nil if the filters have nothing to check.
func (p *podFilters) answerFor(node *ledger.Node) (kind int32, _ *answer) {
	k := p.nodeKinds()
	if k.view == nil {
		return 0, nil
	}
	kind = k.view.Number(node)
	if int(kind) >= len(k.answers) {
		k.answers = append(k.answers, make([]*answer, int(kind)+1-len(k.answers))...)
	}
	if k.answers[kind] == nil {
		k.answers[kind] = p.ask(node)
	}
	return kind, k.answers[kind]
}

func (p *podFilters) ask(node *ledger.Node) *answer {
	allocatable := p.nodeInfo(node).Node().Status.Allocatable
	couldHave := func(wanted gpu.Amount) bool { return allocatable.Name(wanted.Resource, "").Value() >= wanted.Units }
	// What is left of a resource differs from node to node, unless none has enough of it at all.
	a := &answer{rejections: p.Rejections(node), isCommon: p.kinds.isAllThatIsRead && !slices.ContainsFunc(p.request.Demand.Others, couldHave)}
	lasts := func(status *fwk.Status) bool {
		if status.Code() != fwk.UnschedulableAndUnresolvable {
			return false
		}
		switch status.Plugin() {
		case names.NodeResourcesFit:
			return slices.ContainsFunc(p.request.Demand.Others, func(wanted gpu.Amount) bool {
				return !couldHave(wanted) && slices.Contains(status.Reasons(), "Insufficient "+string(wanted.Resource))
			})
		case names.PodTopologySpread:
			return slices.ContainsFunc(placement.SpreadConstraints(p.request.Pod, v1.DoNotSchedule), func(c v1.TopologySpreadConstraint) bool {
				return c.TopologyKey != v1.LabelHostname && !metav1.HasLabel(node.Object.ObjectMeta, c.TopologyKey)
			})
		case names.InterPodAffinity:
			return p.kinds.affinityRefusalLasts
		}
		return false
	}
	if at := slices.IndexFunc(a.rejections, lasts); at >= 0 {
		a.lasting = a.rejections[at]
	}
	return a
}

// Kind implements planner.PodFilters.
func (p *podFilters) Kind(node *ledger.Node) int32 {
	if kind, a := p.answerFor(node); a != nil && a.isCommon {
		return kind
	}
	return 0
}

// LastingRefusal implements planner.PodFilters.
func (p *podFilters) LastingRefusal(node *ledger.Node) *fwk.Status {
	if _, a := p.answerFor(node); a != nil {
		return a.lasting
	}
	return nil
}

// RefusesAllNodesForGood implements planner.PodFilters.
func (p *podFilters) RefusesAllNodesForGood(pod *ledger.Evaluation) bool {
	view := p.nodeKinds().view
	if view == nil {
		return false
	}
	for nodes := range pod.EachSelectableLikeness(view) {
		if p.LastingRefusal(nodes[0]) == nil {
			return false
		}
	}
	return true
}

// RefusedEverywhere returns the error with which a scan of the cluster would end, if one node of
// each kind is enough to show that. Otherwise it returns nil, and only a scan can tell.
func (f *Filters) RefusedEverywhere(pod *ledger.Evaluation) *framework.FitError {
	p := f.For(pod.Request, nil).(*podFilters)
	view := p.nodeKinds().view
	if view == nil {
		return nil
	}
	found := framework.Diagnosis{NodeToStatus: framework.NewDefaultNodeToStatus()}
	for nodes := range pod.EachSelectableLikeness(view) {
		open := slices.IndexFunc(nodes, func(node *ledger.Node) bool { return pod.Obstacles(node) == 0 })
		if open < 0 {
			continue
		}
		switch _, a := p.answerFor(nodes[open]); {
		case a.lasting != nil:
			found.AddPluginStatus(a.lasting)
		case a.isCommon && len(a.rejections) > 0:
			found.AddPluginStatus(a.rejections[0])
		default:
			return nil
		}
	}
	return &framework.FitError{Pod: pod.Pod, NumAllNodes: pod.Ledger.NodeCount(), Diagnosis: found}
}
