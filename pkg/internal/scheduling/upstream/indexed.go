package upstream

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/util/workqueue"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/podindex"
)

// Upstream's PodTopologySpread and InterPodAffinity read every node's pods at PreFilter and PreScore. These
// two plugins take their place at those points. Each runs a second instance of upstream's plugin, and shows it
// only the nodes that matter. What that leaves in the cycle's state gets the same answers from upstream's Filter and Score.
const (
	IndexedSpread   = "Indexed" + names.PodTopologySpread
	IndexedAffinity = "Indexed" + names.InterPodAffinity
)

// fewNodes is the most that are counted without goroutines, which would cost more than the work.
const fewNodes = 1000

// IndexedPlugins returns the factories of those plugins, which take the arguments of upstream's.
func (s *Scheduler) IndexedPlugins(profiles []config.KubeSchedulerProfile) frameworkruntime.Registry {
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	// The fast path is wrong for some pods and clusters, so PreFilter chooses it each time, whatever the gate says.
	features.EnableInterPodAffinityHostnameFastPath = false
	s.hasUnindexedProfile = slices.ContainsFunc(profiles, readsAffinityLists)
	return frameworkruntime.Registry{
		IndexedSpread: func(ctx context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
			args := argsOf(profiles, handle.ProfileName(), names.PodTopologySpread)
			shown, err := s.newIndexed(ctx, args, handle, frameworkruntime.FactoryAdapter(features, podtopologyspread.New))
			if err != nil {
				return nil, err
			}
			spreadArgs := args.(*config.PodTopologySpreadArgs)
			return &indexedSpread{shown, spreadArgs.DefaultingType == config.SystemDefaulting || len(spreadArgs.DefaultConstraints) > 0}, nil
		},
		IndexedAffinity: func(ctx context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
			args := argsOf(profiles, handle.ProfileName(), names.InterPodAffinity)
			withFastPath := features
			withFastPath.EnableInterPodAffinityHostnameFastPath = true
			shown, err := s.newIndexed(ctx, args, handle, frameworkruntime.FactoryAdapter(features, interpodaffinity.New))
			fastPath, fastPathErr := s.newIndexed(ctx, args, handle, frameworkruntime.FactoryAdapter(withFastPath, interpodaffinity.New))
			return &indexedAffinity{shown, fastPath}, cmp.Or(err, fastPathErr)
		},
	}
}

// readsAffinityLists is true of a profile in which upstream's own InterPodAffinity may count pods.
func readsAffinityLists(profile config.KubeSchedulerProfile) bool {
	isUpstreams := func(plugin config.Plugin) bool { return plugin.Name == names.InterPodAffinity }
	return slices.ContainsFunc([]config.PluginSet{profile.Plugins.PreFilter, profile.Plugins.PreScore}, func(set config.PluginSet) bool {
		return slices.ContainsFunc(set.Enabled, isUpstreams) || !slices.ContainsFunc(set.Disabled, isUpstreams)
	})
}

func argsOf(profiles []config.KubeSchedulerProfile, profileName, pluginName string) runtime.Object {
	for i := range profiles {
		for _, plugin := range profiles[i].PluginConfig {
			if profiles[i].SchedulerName == profileName && plugin.Name == pluginName {
				return plugin.Args
			}
		}
	}
	return nil
}

// counter is the part of upstream's plugins that counts pods.
type counter interface {
	fwk.PreFilterPlugin
	fwk.PreScorePlugin
}

// indexed is what the two plugins share. It keeps the name of upstream's plugin, by which
// the framework knows which Filter and Score to skip if there is nothing to count.
type indexed struct {
	counter
	scheduler *Scheduler
	// shown is the cluster as the counter sees it.
	shown *shownNodes
}

func (s *Scheduler) newIndexed(ctx context.Context, args runtime.Object, handle fwk.Handle, factory frameworkruntime.PluginFactory) (indexed, error) {
	shown := &shownNodes{SharedLister: handle.SnapshotSharedLister()}
	plugin, err := factory(ctx, args, showingHandle{handle, shown})
	if err != nil {
		return indexed{}, err
	}
	return indexed{plugin.(counter), s, shown}, nil
}

// EventsToRegister leaves the events to the instance that filters. Without this method the framework would register them all.
func (indexed) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) { return nil, nil }

type indexedSpread struct {
	indexed
	// hasDefaults is set if the profile spreads pods that have no constraints. Upstream works out their selectors, so it is shown every node.
	hasDefaults bool
}

func (p *indexedSpread) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if !p.usesDefaults(pod) {
		nodes = p.scheduler.query().Selected(placement.SpreadTerms(pod, v1.DoNotSchedule)).EmptyDomains(pod).Nodes
	}
	return p.counter.PreFilter(ctx, state, pod, nodes)
}

func (p *indexedSpread) PreScore(ctx context.Context, state fwk.CycleState, pod *v1.Pod, feasible []fwk.NodeInfo) *fwk.Status {
	if p.usesDefaults(pod) {
		// A snapshot's list cannot fail.
		p.shown.nodes, _ = p.scheduler.snapshot.List()
	} else {
		p.shown.nodes = p.scheduler.NodesSelectedBy(placement.SpreadTerms(pod, v1.ScheduleAnyway))
	}
	// Upstream skips its Score in a cluster with no nodes. It would still put the nodes that lack a topology key last.
	if len(p.shown.nodes) == 0 {
		p.shown.nodes = feasible[:min(1, len(feasible))]
	}
	return p.counter.PreScore(ctx, state, pod, feasible)
}

func (p *indexedSpread) usesDefaults(pod *v1.Pod) bool {
	return p.hasDefaults && len(pod.Spec.TopologySpreadConstraints) == 0
}

type indexedAffinity struct {
	indexed
	// fastPath has upstream's feature InterPodAffinityHostnameFastPath on. It counts nothing
	// for an anti-affinity by hostname, and has Filter read the pods of the node in hand instead.
	fastPath indexed
}

func (p *indexedAffinity) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	s, info := p.scheduler, podInfoOf(pod)
	// A pod that is only planned may have left its node by the time of Filter, so it must be counted now.
	// A required affinity gains nothing, since upstream must still learn whether any pod in the cluster meets it.
	if s.hostnamesAreUnique() && s.plannedPods == 0 && len(info.RequiredAffinityTerms) == 0 {
		p.fastPath.shown.nodes = s.query().RepellingBeyondHost(pod).Nodes
		return p.fastPath.PreFilter(ctx, state, pod, s.NodesSelectedBy(slices.DeleteFunc(requiredTerms(info), podindex.IsHostScoped)))
	}
	p.shown.nodes = s.NodesRepelling(pod)
	return p.counter.PreFilter(ctx, state, pod, s.NodesSelectedBy(requiredTerms(info)))
}

func (p *indexedAffinity) PreScore(ctx context.Context, state fwk.CycleState, pod *v1.Pod, feasible []fwk.NodeInfo) *fwk.Status {
	s, terms := p.scheduler, podindex.PreferredTerms(podInfoOf(pod))
	if s.hostnamesAreUnique() {
		// A term by hostname changes the score of one node, which matters only if that is feasible.
		p.shown.nodes = s.query().Selected(slices.DeleteFunc(terms, podindex.IsHostScoped)).ScoringBeyondHost(pod).Including(feasible).Nodes
	} else {
		p.shown.nodes = s.query().Selected(terms).Scoring(pod).Nodes
	}
	return p.counter.PreScore(ctx, state, pod, feasible)
}

func requiredTerms(pod *framework.PodInfo) []fwk.AffinityTerm {
	return slices.Concat(pod.RequiredAffinityTerms, pod.RequiredAntiAffinityTerms)
}

func (s *Scheduler) refreshIndex() { s.index.Refresh(s.takeUnindexed()) }

func (s *Scheduler) hostnamesAreUnique() bool {
	s.refreshIndex()
	return s.index.HostnamesAreUnique()
}

func (s *Scheduler) hasRepeller() bool {
	s.refreshIndex()
	return s.index.HasRepeller()
}

// query brings the index up to date with the snapshot, and begins a list of nodes.
func (s *Scheduler) query() *podindex.Query {
	s.refreshIndex()
	return s.index.Query()
}

// NodesSelectedBy returns the nodes that may hold a pod which any of some terms selects.
func (s *Scheduler) NodesSelectedBy(terms []fwk.AffinityTerm) []fwk.NodeInfo {
	return s.query().Selected(terms).Nodes
}

// NodesRepelling returns the nodes that may hold a pod whose required anti-affinity selects another.
func (s *Scheduler) NodesRepelling(pod *v1.Pod) []fwk.NodeInfo { return s.query().Repelling(pod).Nodes }

// showingHandle is the framework as a counter sees it.
type showingHandle struct {
	fwk.Handle
	shown *shownNodes
}

func (h showingHandle) SnapshotSharedLister() fwk.SharedLister { return h.shown }

func (h showingHandle) Parallelizer() fwk.Parallelizer { return h }

func (h showingHandle) Until(ctx context.Context, pieces int, work workqueue.DoWorkPieceFunc, operation string) {
	if pieces > fewNodes {
		h.Handle.Parallelizer().Until(ctx, pieces, work, operation)
		return
	}
	for i := range pieces {
		work(i)
	}
}

// shownNodes answers every request for a list of nodes with those that matter to the pod in hand.
type shownNodes struct {
	fwk.SharedLister
	nodes []fwk.NodeInfo
}

func (s *shownNodes) NodeInfos() fwk.NodeInfoLister { return s }

func (s *shownNodes) Get(name string) (fwk.NodeInfo, error) {
	return s.SharedLister.NodeInfos().Get(name)
}

func (s *shownNodes) List() ([]fwk.NodeInfo, error) { return s.nodes, nil }

func (s *shownNodes) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) { return s.nodes, nil }

func (s *shownNodes) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) {
	return s.nodes, nil
}

func (s *shownNodes) HavePodsWithRequiredNonHostScopedAntiAffinityList() ([]fwk.NodeInfo, error) {
	return s.nodes, nil
}
