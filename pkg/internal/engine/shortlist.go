package engine

import (
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/diagnosis"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
)

// shortlistSize leaves upstream's filters and scores some choice, at a cost
// that grows with every node.
const shortlistSize = 8

// prefiltered is a profile whose PreFilters have run, and gave this result.
type prefiltered struct {
	framework.Framework
	result  *fwk.PreFilterResult
	plugins sets.Set[string]
}

func (p *prefiltered) RunPreFilterPlugins(context.Context, fwk.CycleState, *v1.Pod) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string]) {
	return p.result, nil, p.plugins
}

// schedulePod runs upstream's algorithm on the ledger's shortlist and, if no
// node of it passes, on the whole cluster.
func (e *Engine) schedulePod(ctx context.Context, profile framework.Framework, state fwk.CycleState, queued *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
	pod := queued.Pod
	nodes, err := profile.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return scheduler.ScheduleResult{}, err
	}
	narrowed, status, narrowedBy := profile.RunPreFilterPlugins(ctx, state, pod)
	if !status.IsSuccess() && !status.IsRejected() {
		return scheduler.ScheduleResult{}, status.AsError()
	}
	attempt := &diagnosis.Attempt{Handle: profile, State: state, Cycle: e.Begin(ctx, state, pod, nodes), OwnFilters: ownFilters}
	if attempt.Cycle.Refused = status.IsRejected(); attempt.Cycle.Refused {
		return e.fail(attempt, unscanned(pod, len(nodes), status))
	}

	shortlist := attempt.Cycle.Shortlist(shortlistSize)
	if len(shortlist) == 0 {
		// The ledger has judged every node, so a scan could only agree.
		return e.fail(attempt, unscanned(pod, len(nodes), nil))
	}
	if narrowed.AllNodes() && !e.bypassesShortlist(attempt.Cycle.Request) {
		names := make(sets.Set[string], len(shortlist))
		for _, node := range shortlist {
			names.Insert(node.Name)
		}
		result, err := e.scan(ctx, &prefiltered{Framework: profile, result: &fwk.PreFilterResult{NodeNames: names}}, state, queued)
		if _, noneFits := errors.AsType[*framework.FitError](err); !noneFits {
			return result, err
		}
	}
	result, err := e.scan(ctx, &prefiltered{profile, narrowed, narrowedBy}, state, queued)
	if fitErr, noneFits := errors.AsType[*framework.FitError](err); noneFits {
		return e.fail(attempt, fitErr)
	}
	return result, err
}

// unscanned is the error of an attempt that ended before any Filter ran.
func unscanned(pod *v1.Pod, nodes int, refusal *fwk.Status) *framework.FitError {
	err := &framework.FitError{Pod: pod, NumAllNodes: nodes, Diagnosis: framework.Diagnosis{NodeToStatus: framework.NewDefaultNodeToStatus()}}
	if refusal != nil {
		err.Diagnosis.NodeToStatus.SetAbsentNodesStatus(refusal)
		err.Diagnosis.AddPluginStatus(refusal)
	}
	return err
}

// bypassesShortlist is true if something that the ledger cannot rank may decide
// where the pod goes.
func (e *Engine) bypassesShortlist(request *ledger.Request) bool {
	pod := request.Pod
	return pod.Status.NominatedNodeName != "" || request.Claims != nil && request.Claims.Prefers ||
		e.opinionated.Has(pod.Spec.SchedulerName) || prefersSomeNodes(pod.Spec.Affinity) || prefersSpreading(pod.Spec.TopologySpreadConstraints)
}

func prefersSomeNodes(affinity *v1.Affinity) bool {
	if affinity == nil {
		return false
	}
	return affinity.NodeAffinity != nil && len(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
		affinity.PodAffinity != nil && len(affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
		affinity.PodAntiAffinity != nil && len(affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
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
			return prefersSomeNodes(&v1.Affinity{NodeAffinity: args.AddedAffinity})
		}
		return false
	})
}
