package engine

import (
	"context"
	"errors"
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/planner"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/metrics"
)

// runnersUp is the size of the shortlist that is tried if the best node fails
// one of upstream's filters. Each node of it costs as much as choosing them all.
const runnersUp = 16

// chooseNode tries the place that is meant for the pod, then the best free room, and last the room of slots that can move.
func (a *attempt) chooseNode(ctx context.Context, allNodes int) (scheduler.ScheduleResult, error) {
	cycle, nominated := a.cycle, a.cycle.Pod.Status.NominatedNodeName
	if m := cycle.Gang; m != nil && m.Node != "" {
		if result, err := a.search.Among(ctx, sets.New(m.Node), nominated); !fitsNone(err) {
			a.took(metrics.Shortlisted)
			return result, err
		}
	}
	around := topologyOf(a.queued.PodInfo)
	if result, placed, err := a.toOwnSlot(ctx, around); placed {
		a.took(metrics.Shortlisted)
		return result, err
	}
	result, err := a.chooseFreeRoom(ctx, around, allNodes)
	if !fitsNone(err) {
		return result, err
	}
	if moved, placed, err := a.besideMovedSlots(ctx); placed {
		return moved, err
	}
	return result, err
}

// chooseFreeRoom runs upstream's algorithm on the ledger's shortlist and, if no node of it passes, on the whole cluster.
func (a *attempt) chooseFreeRoom(ctx context.Context, around *topology, allNodes int) (scheduler.ScheduleResult, error) {
	cycle, nominated := a.cycle, a.cycle.Pod.Status.NominatedNodeName
	if len(around.apart) > 0 {
		cycle.KeepApart(around.avoids)
	}
	best := cycle.Shortlist(1)
	if len(best) == 0 {
		// The ledger has judged every node, so a scan could only agree.
		return scheduler.ScheduleResult{}, unscanned(a.queued.Pod, allNodes, nil)
	}

	path := metrics.Bypassed
	if !a.search.IsNarrowed() && !a.bypassesShortlist(cycle.Request) {
		for kind, shortlist := range a.shortlists(best, around) {
			if result, err := a.search.Among(ctx, namesOf(shortlist), nominated); !fitsNone(err) {
				a.took(kind)
				return result, err
			}
		}
		path = metrics.FellBack
	}
	if refused := a.filters.RefusedEverywhere(cycle.Evaluation); refused != nil {
		return scheduler.ScheduleResult{}, refused
	}
	a.took(path)
	return a.search.Everywhere(ctx, nominated)
}

func fitsNone(err error) bool {
	_, is := errors.AsType[*framework.FitError](err)
	return is
}

func (e *Engine) took(path metrics.Path) {
	e.Paths[path]++
	metrics.Searched(path)
}

// shortlists yields the ones to try, in turn.
func (a *attempt) shortlists(best []*ledger.Node, around *topology) iter.Seq2[metrics.Path, []*ledger.Node] {
	return func(yield func(metrics.Path, []*ledger.Node) bool) {
		cycle := a.cycle
		filters := a.filters.For(cycle.Request, nil)
		isUseless := a.uselessNodes(filters)
		cycle.PassOver(isUseless)
		defer cycle.PassOver(nil)
		if isUseless != nil && isUseless(best[0]) {
			// If no node has the pod's other resources, the next shortlist would read them all, and come back empty.
			if len(cycle.Demand.Others) > 0 && filters.RefusesAllNodesForGood(cycle.Evaluation) {
				return
			}
			best = cycle.Shortlist(1)
		}
		if len(best) == 0 {
			return
		}
		if !around.prefersDomains && (!yield(metrics.Shortlisted, best) || !yield(metrics.Shortlisted, cycle.Shortlist(runnersUp))) {
			return
		}
		if len(around.keys) > 0 || len(around.beside) > 0 {
			yield(metrics.ByDomain, append(cycle.BestOfEachDomain(around.keys), a.bestBesideOthers(around)...))
		}
	}
}

// uselessNodes returns a quick test for the nodes on which the pod's host ports are taken, or that lack its other
// resources. Packing would otherwise offer those first, time and again. It returns nil if the pod has neither.
func (a *attempt) uselessNodes(filters planner.PodFilters) func(*ledger.Node) bool {
	ports, others := schedutil.GetHostPorts(a.cycle.Pod), a.cycle.Demand.Others
	if len(ports) == 0 && len(others) == 0 {
		return nil
	}
	return func(node *ledger.Node) bool {
		// Only upstream knows whether a node must advertise a resource: DRA may serve it, or the profile ignore it.
		if len(others) > 0 && filters.LastingRefusal(node) != nil {
			return true
		}
		return slices.ContainsFunc(others, node.HasTooLittleOf) || a.Upstream.HasPortInUse(node.Name, ports)
	}
}

// bestBesideOthers returns the best of the nodes that hold pods which the pod would share a node with.
func (a *attempt) bestBesideOthers(around *topology) []*ledger.Node {
	var terms []fwk.AffinityTerm
	for _, term := range around.beside {
		terms = append(terms, term.AffinityTerm)
	}
	var nodes []*ledger.Node
	for _, info := range a.Upstream.NodesSelectedBy(terms) {
		nodes = append(nodes, a.cycle.Ledger.Node(info.Node().Name))
	}
	return a.cycle.BestOfEachPull(nodes, around.keys, around.pullOf)
}

func namesOf(nodes []*ledger.Node) sets.Set[string] {
	set := make(sets.Set[string], len(nodes))
	for _, node := range nodes {
		set.Insert(node.Name)
	}
	return set
}

// bypassesShortlist is true if something that the ledger cannot rank may decide
// where the pod goes.
func (e *Engine) bypassesShortlist(request *ledger.Request) bool {
	return request.Pod.Status.NominatedNodeName != "" || request.Claims != nil && request.Claims.Prefers || e.scoresAllNodes.Has(request.Pod.Spec.SchedulerName)
}

// scoresBeyondLedger is true of a profile that an operator has given a score
// which the shortlist would overrule.
func scoresBeyondLedger(plugins *config.Plugins) bool {
	return slices.ContainsFunc(plugins.Score.Enabled, func(plugin config.Plugin) bool {
		return plugin.Name == names.NodeResourcesFit || plugin.Name == names.NodeResourcesBalancedAllocation ||
			plugin.Name == names.ImageLocality && plugin.Weight > 1
	})
}

func prefersSpreading(constraints []v1.TopologySpreadConstraint) bool {
	return slices.ContainsFunc(constraints, func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == v1.ScheduleAnyway })
}

func prefersForEveryPod(profile *config.KubeSchedulerProfile) bool {
	return slices.ContainsFunc(profile.PluginConfig, func(plugin config.PluginConfig) bool {
		switch args := plugin.Args.(type) {
		case *config.PodTopologySpreadArgs:
			return args.DefaultingType == config.SystemDefaulting || prefersSpreading(args.DefaultConstraints)
		case *config.NodeAffinityArgs:
			return args.AddedAffinity != nil && len(args.AddedAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
		}
		return false
	})
}
