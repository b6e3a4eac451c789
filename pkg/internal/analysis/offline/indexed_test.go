package offline

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"pgregory.net/rapid"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/engine"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/tracker"
	"github.com/gpulane/gpulane/pkg/internal/testing/reference"
)

// twoProfiles share one snapshot. The second has upstream's plugins read every node.
const twoProfiles = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: indexed
- schedulerName: full-scan
  plugins:
    multiPoint:
      disabled: [{name: IndexedPodTopologySpread}, {name: IndexedInterPodAffinity}]
`

var (
	someTopologyKey = rapid.SampledFrom([]string{v1.LabelHostname, v1.LabelTopologyZone, v1.LabelTopologyZone, "rack"})
	someLabelKey    = rapid.SampledFrom([]string{"app", "tier"})
	someLabelValue  = rapid.SampledFrom([]string{"a", "b", "c"})
	someNamespace   = rapid.SampledFrom([]string{"red", "red", "blue", "green"})
)

func drawSelector(t *rapid.T) *metav1.LabelSelector {
	if oneIn(t, 12, "no selector") {
		return nil
	}
	selector := &metav1.LabelSelector{}
	if !oneIn(t, 3, "no labels") {
		selector.MatchLabels = map[string]string{someLabelKey.Draw(t, "key"): someLabelValue.Draw(t, "value")}
	}
	if oneIn(t, 3, "expression") {
		expression := metav1.LabelSelectorRequirement{Key: someLabelKey.Draw(t, "key")}
		expression.Operator = rapid.SampledFrom([]metav1.LabelSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}).Draw(t, "operator")
		if expression.Operator == "In" || expression.Operator == "NotIn" {
			expression.Values = rapid.SliceOfNDistinct(someLabelValue, 1, 2, rapid.ID).Draw(t, "values")
		}
		selector.MatchExpressions = append(selector.MatchExpressions, expression)
	}
	return selector
}

func drawTerms(t *rapid.T, what string) (required []v1.PodAffinityTerm, preferred []v1.WeightedPodAffinityTerm) {
	for range rapid.SampledFrom([]int{0, 0, 1, 1, 2}).Draw(t, what) {
		term := v1.PodAffinityTerm{LabelSelector: drawSelector(t), TopologyKey: someTopologyKey.Draw(t, "topology")}
		switch rapid.IntRange(0, 5).Draw(t, "namespaces") {
		case 3:
			term.Namespaces = []string{"red", "blue"}
		case 4:
			term.NamespaceSelector = &metav1.LabelSelector{}
		case 5:
			term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"warm": "true"}}
		}
		if rapid.Bool().Draw(t, "required") {
			required = append(required, term)
		} else {
			preferred = append(preferred, v1.WeightedPodAffinityTerm{Weight: rapid.Int32Range(1, 100).Draw(t, "weight"), PodAffinityTerm: term})
		}
	}
	return required, preferred
}

func drawConstraint(t *rapid.T) v1.TopologySpreadConstraint {
	policies := rapid.SampledFrom([]*v1.NodeInclusionPolicy{nil, new(v1.NodeInclusionPolicyHonor), new(v1.NodeInclusionPolicyIgnore)})
	constraint := v1.TopologySpreadConstraint{
		MaxSkew:            rapid.Int32Range(1, 2).Draw(t, "skew"),
		TopologyKey:        someTopologyKey.Draw(t, "topology"),
		WhenUnsatisfiable:  rapid.SampledFrom([]v1.UnsatisfiableConstraintAction{v1.DoNotSchedule, v1.ScheduleAnyway}).Draw(t, "action"),
		LabelSelector:      drawSelector(t),
		NodeAffinityPolicy: policies.Draw(t, "affinity policy"),
		NodeTaintsPolicy:   policies.Draw(t, "taints policy"),
	}
	if constraint.WhenUnsatisfiable == v1.DoNotSchedule && oneIn(t, 3, "has minDomains") {
		constraint.MinDomains = new(rapid.Int32Range(1, 8).Draw(t, "minDomains"))
	}
	if oneIn(t, 5, "matchLabelKeys") {
		constraint.MatchLabelKeys = []string{"tier"}
	}
	return constraint
}

// neighbourhood is a cluster whose pods have every kind of rule about one another.
type neighbourhood struct {
	*Cluster
	nodes   map[string]*v1.Node
	running []*v1.Pod
	// replica is judged at every step, so that what the index remembers of its domains is put to use.
	replica *v1.Pod
	created int
	// unscored are left out of Score, as if a filter had refused them.
	unscored sets.Set[string]
	// hasOddHosts is set if nodes may share a hostname label, or lack it.
	hasOddHosts bool
}

func (h *neighbourhood) drawPod(t *rapid.T) *fixture.PodBuilder {
	h.created++
	pod := fixture.Pod("pod-" + strconv.Itoa(h.created)).Scheduler("indexed").Namespace(someNamespace.Draw(t, "namespace")).GPUs(1)
	for key, value := range rapid.MapOfN(someLabelKey, someLabelValue, 0, 2).Draw(t, "labels") {
		pod.Label(key, value)
	}
	if oneIn(t, 4, "selects") {
		pod.Select("rack", "1")
	}
	if oneIn(t, 2, "tolerates") {
		pod.Tolerate("dedicated")
	}
	if oneIn(t, 4, "efa") {
		pod.Request(fixture.EFA, rapid.IntRange(1, 2).Draw(t, "devices"))
	}
	if oneIn(t, 8, "port") {
		pod.HostPort(8000)
	}
	return pod.Edit(func(pod *v1.Pod) {
		near, apart := &v1.PodAffinity{}, &v1.PodAntiAffinity{}
		near.RequiredDuringSchedulingIgnoredDuringExecution, near.PreferredDuringSchedulingIgnoredDuringExecution = drawTerms(t, "affinities")
		apart.RequiredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution = drawTerms(t, "anti-affinities")
		pod.Spec.Affinity = &v1.Affinity{PodAffinity: near, PodAntiAffinity: apart}
		pod.Spec.TopologySpreadConstraints = rapid.SliceOfN(rapid.Custom(drawConstraint), 0, 2).Draw(t, "constraints")
	})
}

// drawReplica returns a pod that must be spread among its own kind, and asks nothing else of others.
func drawReplica(t *rapid.T) *v1.Pod {
	pod := fixture.Pod("replica").Scheduler("indexed").Namespace("red").Label("app", "a").GPUs(1).SpreadOver(someTopologyKey.Draw(t, "topology"), "app").Obj()
	pod.Spec.TopologySpreadConstraints[0].MinDomains = new(rapid.Int32Range(1, 6).Draw(t, "minDomains"))
	return pod
}

// startReplicas puts one on the first node of each domain, so that the emptiest has a pod.
func (h *neighbourhood) startReplicas(t *rapid.T) {
	seen := sets.New[string]()
	for _, name := range slices.Sorted(maps.Keys(h.nodes)) {
		if domain := h.nodes[name].Labels[h.replica.Spec.TopologySpreadConstraints[0].TopologyKey]; !seen.Has(domain) {
			seen.Insert(domain)
			h.created++
			pod := fixture.Pod("pod-"+strconv.Itoa(h.created)).Namespace("red").Label("app", "a").On(name).Obj()
			h.running = append(h.running, pod)
			failOn(t, h.SetPod(pod))
		}
	}
}

func (h *neighbourhood) someNode(t *rapid.T) string {
	return rapid.SampledFrom(slices.Sorted(maps.Keys(h.nodes))).Draw(t, "node")
}

func failOn(t *rapid.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// setNode adds a node, or changes one.
func (h *neighbourhood) setNode(t *rapid.T) {
	node := a100s("n"+strconv.Itoa(rapid.IntRange(0, 13).Draw(t, "name")), 4)
	if !oneIn(t, 6, "no zone") {
		node.Zone(someLabelValue.Draw(t, "zone"))
	}
	if !oneIn(t, 3, "no rack") {
		node.Label("rack", strconv.Itoa(rapid.IntRange(0, 4).Draw(t, "rack")))
	}
	if oneIn(t, 4, "tainted") {
		node.TaintedWith("dedicated", "some")
	}
	if oneIn(t, 3, "efa") {
		node.Offer(fixture.EFA, rapid.IntRange(1, 2).Draw(t, "devices"))
	}
	switch {
	case h.hasOddHosts && oneIn(t, 3, "shares a hostname"):
		node.Label(v1.LabelHostname, "n0")
	case h.hasOddHosts && oneIn(t, 8, "no hostname"):
		delete(node.Obj().Labels, v1.LabelHostname)
	}
	h.nodes[node.Obj().Name] = node.Obj()
	failOn(t, h.SetNode(node.Obj()))
}

func (h *neighbourhood) removeNode(t *rapid.T) {
	if name := h.someNode(t); len(h.nodes) > 1 {
		failOn(t, h.RemoveNode(h.nodes[name]))
		delete(h.nodes, name)
	}
}

func (h *neighbourhood) startPod(t *rapid.T) {
	pod := h.drawPod(t).On(h.someNode(t))
	if oneIn(t, 8, "terminating") {
		pod.Terminating()
	}
	h.running = append(h.running, pod.Obj())
	failOn(t, h.SetPod(pod.Obj()))
}

func (h *neighbourhood) relabelOrEndPod(t *rapid.T) {
	if len(h.running) == 0 {
		return
	}
	at := rapid.IntRange(0, len(h.running)-1).Draw(t, "pod")
	pod := h.running[at].DeepCopy()
	if rapid.Bool().Draw(t, "ends") {
		h.running = slices.Delete(h.running, at, at+1)
		failOn(t, h.RemovePod(pod))
		return
	}
	pod.Labels = map[string]string{someLabelKey.Draw(t, "key"): someLabelValue.Draw(t, "value")}
	h.running[at] = pod
	failOn(t, h.SetPod(pod))
}

// judgement is what one profile makes of a pod, by node. It also asks what each node would be without its own pods.
type judgement struct {
	Refusal                 string
	Filtered, WithoutItsOwn map[string]string
	Scores                  map[string][]fwk.PluginScore
}

// wordsOf leaves out the reasons of NodeResourcesFit. They come in any order, and tell of the GPUs too, for which the ledger answers.
func wordsOf(status *fwk.Status) string {
	switch {
	case status.IsSuccess():
		return ""
	case status.Plugin() == names.NodeResourcesFit:
		return status.Plugin()
	}
	return status.Plugin() + ": " + status.Message()
}

func (h *neighbourhood) judge(t *rapid.T, profileName string, book *ledger.Ledger, pod *v1.Pod) judgement {
	profile, state := h.scheduler.Profiles[profileName], tracker.StateOutsideCycle(book)
	if _, status, _ := profile.RunPreFilterPlugins(h.ctx, state, pod); !status.IsSuccess() {
		return judgement{Refusal: status.Message()}
	}
	j := judgement{Filtered: map[string]string{}, WithoutItsOwn: map[string]string{}, Scores: map[string][]fwk.PluginScore{}}
	state.GetSkipFilterPlugins().Insert("GPUFit", "Lanes", "WarmBuffer", "Gang")
	nodes, err := h.view.List()
	failOn(t, err)
	for _, node := range nodes {
		j.Filtered[node.Node().Name] = wordsOf(profile.RunFilterPlugins(h.ctx, state, pod, node))
		emptied, empty := state.Clone(), node.Snapshot()
		for _, other := range node.GetPods() {
			failOn(t, empty.RemovePod(h.logger, other.GetPod()), profile.RunPreFilterExtensionRemovePod(h.ctx, emptied, pod, other, empty).AsError())
		}
		j.WithoutItsOwn[node.Node().Name] = wordsOf(profile.RunFilterPlugins(h.ctx, emptied, pod, empty))
	}
	// Only the nodes that pass are scored, and the pods on the others still count.
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node fwk.NodeInfo) bool { return h.unscored.Has(node.Node().Name) })
	if len(nodes) == 0 {
		return j
	}
	failOn(t, profile.RunPreScorePlugins(h.ctx, state, pod, nodes).AsError())
	state.GetSkipScorePlugins().Insert("GPUFit")
	scores, status := profile.RunScorePlugins(h.ctx, state, pod, nodes)
	failOn(t, status.AsError())
	for _, score := range scores {
		// A plugin that is skipped does the same as one that gives each node 0.
		j.Scores[score.Name] = slices.DeleteFunc(score.Scores, func(score fwk.PluginScore) bool { return score.Score == 0 })
	}
	return j
}

// compareProfiles also shows both a pod that is only planned, as a gang's search does.
func (h *neighbourhood) compareProfiles(t *rapid.T) {
	p, err := h.planner()
	failOn(t, err)
	if oneIn(t, 3, "beside a planned pod") {
		defer p.Filters.Assume(h.drawPod(t).Obj(), p.Ledger.Node(h.someNode(t)))()
	}
	h.unscored = sets.New(rapid.SliceOfN(rapid.Custom(h.someNode), 0, 6).Draw(t, "unscored")...)
	for _, pod := range []*v1.Pod{h.drawPod(t).Obj(), h.replica} {
		if difference := cmp.Diff(h.judge(t, "full-scan", p.Ledger, pod), h.judge(t, "indexed", p.Ledger, pod)); difference != "" {
			t.Fatalf("the index has changed upstream's answers for %s (-full scan, +indexed):\n%s", pod.Name, difference)
		}
	}
}

// compareKinds checks what is concluded from one node of a kind against each of the others.
func (h *neighbourhood) compareKinds(t *rapid.T) {
	p, err := h.planner()
	failOn(t, err)
	pod := p.Ledger.Evaluate(p.Ledger.Request(h.drawPod(t).Obj()))
	filters, said := p.Filters.For(pod.Request, nil), map[int32]string{}
	for node := range pod.Suited {
		if filters.RefusesAllNodesForGood(pod) && filters.LastingRefusal(node) == nil {
			t.Fatalf("all nodes are ruled out, but %s is not", node.Name)
		}
	}
	for _, node := range p.Ledger.Nodes() {
		if refusal := filters.LastingRefusal(node); refusal != nil {
			gone := slices.Collect(node.Occupants)
			if oneIn(t, 2, "every pod goes") {
				gone = nil
				for other := range p.Ledger.EachNode {
					gone = slices.AppendSeq(gone, other.Occupants)
				}
			}
			if filters.Filter(node, gone).IsSuccess() {
				t.Fatalf("%s is ruled out (%s), but would pass without %d pods", node.Name, refusal.Message(), len(gone))
			}
		}
		var answer string
		for _, status := range filters.Rejections(node) {
			answer += wordsOf(status)
		}
		kind := filters.Kind(node)
		if first, isKnown := said[kind]; kind != 0 && isKnown && first != answer {
			t.Fatalf("%s is told %q, and a node like it %q", node.Name, answer, first)
		}
		said[kind] = answer
	}
}

// comparePlacements wants a pod placed on a node that a full scan accepts, whenever there is one.
func (h *neighbourhood) comparePlacements(t *rapid.T) {
	pod := h.drawPod(t).Obj()
	book, err := h.Ledger()
	failOn(t, err)
	evaluation := book.Evaluate(book.Request(pod))
	var accepted []string
	for name, refusal := range h.judge(t, "full-scan", book, pod).Filtered {
		if refusal == "" && evaluation.Obstacles(book.Node(name)) == 0 {
			accepted = append(accepted, name)
		}
	}
	outcome, err := h.attempt(h.ctx, framework.NewCycleState(), pod)
	failOn(t, err)
	if (len(accepted) > 0 || outcome.Node != "") && !slices.Contains(accepted, outcome.Node) {
		t.Fatalf("the pod goes to %q, and a full scan accepts %v: %+v", outcome.Node, accepted, outcome.Report)
	}
}

// selectOnManyKeys fills the index with the shapes of one selector, so that it has to start afresh.
func (h *neighbourhood) selectOnManyKeys(t *rapid.T) {
	pod := h.drawPod(t).Avoid("a", v1.LabelTopologyZone).Obj()
	terms := pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	for i := range rapid.IntRange(58, 66).Draw(t, "keys") {
		terms[len(terms)-1].LabelSelector.MatchLabels["key-"+strconv.Itoa(i)] = "a"
	}
	_, err := h.Try(h.ctx, pod)
	failOn(t, err)
}

func TestAResourceThatTheProfileIgnoresKeepsAPodOnTheShortlist(t *testing.T) {
	cfg, err := engine.LoadConfig("")
	if err != nil {
		t.Fatal(err)
	}
	for _, plugin := range cfg.Profiles[0].PluginConfig {
		if args, isFit := plugin.Args.(*config.NodeResourcesFitArgs); isFit {
			args.IgnoredResources = []string{string(fixture.EFA)}
		}
	}
	c := startBare(t, Options{Config: cfg}, a100s("a", 8), a100s("b", 8), batch("x", 7).On("b"))
	defer c.Close()
	outcome, err := c.Try(t.Context(), batch("new", 1).Request(fixture.EFA, 1).Obj())
	if err != nil || outcome.Node != "b" || outcome.Evaluated != 1 {
		t.Errorf("got %+v and %v, want node b, and no other tried", outcome, err)
	}
}

func TestFastPathAcceptsAndScoresAsAFullScan(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(twoProfiles), 0o600); err != nil {
		t.Fatal(err)
	}
	reference.Check(t, 150, func(t *rapid.T) {
		cfg, err := engine.LoadConfig(path)
		failOn(t, err)
		namespaces := fixture.NewCluster(fixture.Namespace("red").Label("warm", "true"), fixture.Namespace("blue"), fixture.Namespace("green").Label("warm", "true"))
		c, err := New(t.Context(), snapshotOf(namespaces), Options{Config: cfg})
		failOn(t, err)
		defer c.Close()
		h := &neighbourhood{Cluster: c, nodes: map[string]*v1.Node{}, replica: drawReplica(t), hasOddHosts: oneIn(t, 3, "odd hosts")}
		for range rapid.IntRange(1, 20).Draw(t, "nodes") {
			h.setNode(t)
		}
		t.Repeat(map[string]func(*rapid.T){
			"set a node":    h.setNode,
			"remove a node": h.removeNode,
			"start a pod":   h.startPod,
			"start another": h.startPod,
			"scale up":      h.startReplicas,
			"change a pod":  h.relabelOrEndPod,
			"many keys":     h.selectOnManyKeys,
			"kinds":         h.compareKinds,
			"placements":    h.comparePlacements,
			"":              h.compareProfiles,
		})
	})
}
