package upstream

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/planner"
)

// mirrored are upstream's filters whose answer the ledger gives too.
var mirrored = sets.New(names.NodeAffinity, names.TaintToleration, names.NodeUnschedulable)

// Filters implements planner.Filters for one scheduling cycle. Nothing is reserved,
// so pods that are only assumed don't see one another's volumes or devices.
type Filters struct {
	ctx    context.Context
	search *Search
	ledger *ledger.Ledger
	// own are gpulane's plugins, for which the ledger answers.
	own sets.Set[string]
	// newState returns a state in which those don't begin a cycle of their own.
	newState func() fwk.CycleState
	assumed  sets.Set[types.UID]
}

var _ planner.Filters = &Filters{}

// Filters returns the filters of the search's profile, apart from gpulane's own.
func (s *Search) Filters(ctx context.Context, book *ledger.Ledger, own sets.Set[string], newState func() fwk.CycleState) *Filters {
	return &Filters{ctx: ctx, search: s, ledger: book, own: own, newState: newState}
}

// FiltersOutsideCycle returns filters for which no pod is being scheduled. Each pod is judged by the profile that it names.
func (s *Scheduler) FiltersOutsideCycle(ctx context.Context, book *ledger.Ledger, own sets.Set[string], newState func() fwk.CycleState) *Filters {
	search := &Search{scheduler: s, profile: s.first}
	return search.Filters(ctx, book, own, newState)
}

// BeyondLedger returns those of some plugins whose answer the ledger doesn't give.
func (f *Filters) BeyondLedger(plugins sets.Set[string]) sets.Set[string] {
	return plugins.Difference(f.own).Difference(mirrored)
}

// MayRefuse implements planner.Filters.
func (f *Filters) MayRefuse(request *ledger.Request) bool {
	return f.search.scheduler.hasRepeller() || f.ledger.HasRepellingNominee() || request.Claims != nil || placement.DependsOnOthers(request.Pod) || len(request.Demand.Others) > 0
}

// HasExtender implements planner.Filters.
func (f *Filters) HasExtender(pod *v1.Pod) bool {
	return slices.ContainsFunc(f.search.profile.Extenders(), func(e fwk.Extender) bool { return e.IsFilter() && e.IsInterested(pod) })
}

// Assume puts the pod in the scheduler's snapshot, whose generations stay as they are.
func (f *Filters) Assume(waiting *v1.Pod, node *ledger.Node) (undo func()) {
	pod, snapshot := *waiting, f.search.scheduler.snapshot
	pod.Spec.NodeName = node.Name
	f.report(snapshot.AssumePod(podInfoOf(&pod)))
	f.search.scheduler.unindexed.Insert(node.Name)
	if f.assumed == nil {
		f.assumed = sets.New[types.UID]()
	}
	f.assumed.Insert(pod.UID)
	f.search.scheduler.plannedPods++
	return func() {
		f.search.scheduler.plannedPods--
		f.assumed.Delete(pod.UID)
		f.report(snapshot.ForgetPod(klog.FromContext(f.ctx), &pod))
		f.search.scheduler.unindexed.Insert(node.Name)
		if info, err := snapshot.Get(node.Name); err == nil {
			keepSharedPorts(info, &pod)
		}
	}
}

// keepSharedPorts follows the removal of a pod from a node. Upstream keeps the node's host ports in a set, and so frees one
// that another pod has too. That cannot happen to real pods, but a pod that is only assumed may have the port of its victim.
func keepSharedPorts(info fwk.NodeInfo, removed *v1.Pod) {
	if len(schedutil.GetHostPorts(removed)) == 0 {
		return
	}
	for _, other := range info.GetPods() {
		for _, port := range schedutil.GetHostPorts(other.GetPod()) {
			info.GetUsedPorts().Add(port.HostIP, string(port.Protocol), port.HostPort)
		}
	}
}

func podInfoOf(pod *v1.Pod) *framework.PodInfo {
	// An affinity that cannot be parsed is left out, as it is in upstream's cache.
	info, _ := framework.NewPodInfo(pod)
	return info
}

// report logs a failure that would be a bug. The pod's own cycle has the last word anyway.
func (f *Filters) report(err error) {
	if err != nil {
		utilruntime.HandleErrorWithContext(f.ctx, err, "Cannot show upstream's filters a planned change")
	}
}

// For implements planner.Filters. Nothing is run until the first question.
func (f *Filters) For(request *ledger.Request, gone []*ledger.Occupant) planner.PodFilters {
	profile := f.search.profile
	if named, served := f.search.scheduler.inner.Profiles[request.Pod.Spec.SchedulerName]; served && request.SlotOf != nil {
		profile = named
	}
	return &podFilters{Filters: f, profile: profile, request: request, gone: gone, futures: map[bool]fwk.CycleState{}}
}

type podFilters struct {
	*Filters
	profile framework.Framework
	request *ledger.Request
	gone    []*ledger.Occupant

	// These are what the PreFilters made of the pod. The state is nil until they have run.
	state    fwk.CycleState
	narrowed *fwk.PreFilterResult
	status   *fwk.Status
	// futures are copies of the state without the pods that are gone, by whether they have the nominees.
	futures map[bool]fwk.CycleState
	// present is a copy that skips the filters which the ledger mirrors.
	present fwk.CycleState
	// kinds is nil until it is needed.
	kinds *kinds
}

func (p *podFilters) preFilter() {
	switch search := p.search; {
	case p.state != nil:
	case search.queued != nil && p.request.Pod.UID == search.queued.Pod.UID && len(p.assumed) == 0:
		// This is the pod of the cycle, whose PreFilters have seen this very snapshot.
		p.state = search.state
		p.narrowed = search.narrowed
	default:
		p.state = p.newState()
		p.narrowed, p.status, _ = p.profile.RunPreFilterPlugins(p.ctx, p.state, p.request.Pod)
	}
}

func (p *podFilters) Refusal() *fwk.Status {
	p.preFilter()
	if p.status.IsSuccess() {
		return nil
	}
	return p.status
}

func (p *podFilters) Filter(node *ledger.Node, victims []*ledger.Occupant) *fwk.Status {
	if refusal := p.Refusal(); refusal != nil {
		return refusal
	}
	if !p.narrowed.AllNodes() && !p.narrowed.NodeNames.Has(node.Name) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable).WithPlugin(names.NodeAffinity)
	}
	status := p.filter(node, victims, true)
	// A nominee may never start, so it can stand in a pod's way but cannot meet its affinity.
	if affinity := p.request.Pod.Spec.Affinity; status.IsSuccess() && affinity != nil && affinity.PodAffinity != nil {
		return p.filter(node, victims, false)
	}
	return status
}

func (p *podFilters) filter(node *ledger.Node, victims []*ledger.Occupant, withNominees bool) *fwk.Status {
	state := p.future(withNominees)
	// The plugins are told of a victim on any node, since its going may break the pod's affinity.
	for _, victim := range victims {
		p.tellRemoved(state, victim)
		defer p.tellAdded(state, victim)
	}
	if p.request.Claims != nil && p.request.Claims.On(node.Inventory.Offers).Proven {
		// The allocator cannot be asked about a node without its victims, and here the ledger's count answers for it.
		defer skip(state, names.DynamicResources)()
	}

	info := p.nodeInfo(node).Snapshot()
	for _, occupant := range slices.Concat(p.gone, victims) {
		if occupant.Node == node && isInSnapshot(occupant) {
			p.report(info.RemovePod(klog.FromContext(p.ctx), occupant.Pod))
			keepSharedPorts(info, occupant.Pod)
		}
	}
	for occupant := range node.Occupants {
		if withNominees && p.isUnseenNominee(occupant) && !slices.Contains(victims, occupant) {
			info.AddPodInfo(podInfoOf(occupant.Pod))
		}
	}
	return p.profile.RunFilterPlugins(p.ctx, state, p.request.Pod, info)
}

// future returns the state in which the plugins have counted the cluster as it will be.
func (p *podFilters) future(withNominees bool) fwk.CycleState {
	if state := p.futures[withNominees]; state != nil {
		return state
	}
	p.preFilter()
	counted, mayRefuse := p.state, p.MayRefuse(p.request)
	if mayRefuse && withNominees {
		counted = p.preFilterBesideNominees()
	}
	state := cloneSkipping(counted, p.own)
	if mayRefuse {
		for _, occupant := range p.gone {
			p.tellRemoved(state, occupant)
		}
	}
	p.futures[withNominees] = state
	return state
}

// preFilterBesideNominees runs the PreFilters again, with the nominees in the snapshot.
// Their AddPod would not do: PodTopologySpread tracks only its two emptiest domains,
// and loses the minimum once pods have been added to both.
func (p *podFilters) preFilterBesideNominees() fwk.CycleState {
	nominees := slices.DeleteFunc(slices.Collect(p.ledger.Nominees()), func(nominee *ledger.Occupant) bool { return !p.isUnseenNominee(nominee) })
	if len(nominees) == 0 {
		return p.state
	}
	for _, nominee := range nominees {
		defer p.Assume(nominee.Pod, nominee.Node)()
	}
	state := p.newState()
	if _, status, _ := p.profile.RunPreFilterPlugins(p.ctx, state, p.request.Pod); !status.IsSuccess() {
		return p.state
	}
	return state
}

func cloneSkipping(state fwk.CycleState, plugins sets.Set[string]) fwk.CycleState {
	clone := state.Clone()
	clone.SetSkipFilterPlugins(state.GetSkipFilterPlugins().Union(plugins))
	return clone
}

// isUnseenNominee reports whether room is kept for another pod, which the snapshot lacks.
func (p *podFilters) isUnseenNominee(occupant *ledger.Occupant) bool {
	return occupant.IsNominee() && occupant.Pod.UID != p.request.Pod.UID && !p.assumed.Has(occupant.Pod.UID)
}

// isInSnapshot is false of the victims that are not pods.
func isInSnapshot(victim *ledger.Occupant) bool { return !victim.IsClaim() && !victim.IsPlaceholder() }

func (p *podFilters) tellAdded(state fwk.CycleState, occupant *ledger.Occupant) {
	p.tell(p.profile.RunPreFilterExtensionAddPod, state, occupant)
}

func (p *podFilters) tellRemoved(state fwk.CycleState, occupant *ledger.Occupant) {
	p.tell(p.profile.RunPreFilterExtensionRemovePod, state, occupant)
}

// extension tells the plugins that a pod has come to a node, or has gone from it.
type extension func(ctx context.Context, state fwk.CycleState, waiting *v1.Pod, other fwk.PodInfo, node fwk.NodeInfo) *fwk.Status

func (p *podFilters) tell(run extension, state fwk.CycleState, occupant *ledger.Occupant) {
	if !isInSnapshot(occupant) {
		return
	}
	if occupant.Pod.DeletionTimestamp != nil {
		// PodTopologySpread has not counted a terminating pod, but would subtract it all the same.
		defer skip(state, names.PodTopologySpread)()
	}
	p.report(run(p.ctx, state, p.request.Pod, podInfoOf(occupant.Pod), p.nodeInfo(occupant.Node)).AsError())
}

// skip has a plugin left out of a state's filters and extensions, until undo is called.
func skip(state fwk.CycleState, plugin string) (undo func()) {
	skipped := state.GetSkipFilterPlugins()
	state.SetSkipFilterPlugins(skipped.Clone().Insert(plugin))
	return func() { state.SetSkipFilterPlugins(skipped) }
}

func (p *podFilters) nodeInfo(node *ledger.Node) fwk.NodeInfo {
	// The ledger follows the snapshot, so that has each of its nodes.
	info, _ := p.search.scheduler.snapshot.Get(node.Name)
	return info
}

func (p *podFilters) presentState() fwk.CycleState {
	if p.present == nil {
		p.preFilter()
		p.present = cloneSkipping(p.state, p.own.Union(mirrored))
		if len(p.request.Demand.Others) == 0 {
			p.present.GetSkipFilterPlugins().Insert(names.NodeResourcesFit)
		}
	}
	return p.present
}

func (p *podFilters) Rejections(node *ledger.Node) (statuses []*fwk.Status) {
	// The framework stops at a node's first rejection, so each filter that rejects is then skipped.
	skipped := p.presentState().GetSkipFilterPlugins()
	for {
		status := p.profile.RunFilterPlugins(p.ctx, p.present, p.request.Pod, p.nodeInfo(node))
		if !status.IsRejected() {
			break
		}
		statuses = append(statuses, status)
		skipped.Insert(status.Plugin())
	}
	for _, status := range statuses {
		skipped.Delete(status.Plugin())
	}
	return statuses
}
