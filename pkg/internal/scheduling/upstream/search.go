package upstream

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

// Search runs upstream's Filter and Score for one pod, on some nodes or on all,
// any number of times after one run of the PreFilters.
type Search struct {
	scheduler *Scheduler
	profile   framework.Framework
	state     fwk.CycleState
	queued    *framework.QueuedPodInfo
	// narrowed are the nodes that the PreFilters leave, and narrowedBy the plugins that ruled out the rest.
	narrowed   *fwk.PreFilterResult
	narrowedBy sets.Set[string]
}

// PreFilter runs a pod's PreFilters, as if some nominees were running. The status is theirs. Upstream
// itself adds nominees only on the node that it filters, and only if the PreFilter has found a reason to filter.
func (s *Scheduler) PreFilter(ctx context.Context, profile framework.Framework, state fwk.CycleState, queued *framework.QueuedPodInfo, nominees []*ledger.Occupant) (*Search, *fwk.Status) {
	// A profile may never ask the index, whose list of changes would then keep the name of every node that there ever was.
	s.refreshIndex()
	if len(nominees) > 0 {
		shown := s.FiltersOutsideCycle(ctx, nil, nil, nil)
		for _, nominee := range nominees {
			defer shown.Assume(nominee.Pod, nominee.Node)()
		}
	}
	narrowed, status, narrowedBy := profile.RunPreFilterPlugins(ctx, state, queued.Pod)
	return &Search{scheduler: s, profile: profile, state: state, queued: queued, narrowed: narrowed, narrowedBy: narrowedBy}, status
}

// IsNarrowed reports whether a PreFilter has ruled out some nodes.
func (s *Search) IsNarrowed() bool { return !s.narrowed.AllNodes() }

// Among chooses among a few nodes. Room is kept for the pod on the node called nominated, if on any.
func (s *Search) Among(ctx context.Context, nodes sets.Set[string], nominated string) (scheduler.ScheduleResult, error) {
	return s.run(ctx, &searchProfile{Framework: s.profile, nodes: s.narrowed.Merge(&fwk.PreFilterResult{NodeNames: nodes}), nominated: nominated})
}

// Everywhere is Among for all nodes.
func (s *Search) Everywhere(ctx context.Context, nominated string) (scheduler.ScheduleResult, error) {
	return s.run(ctx, &searchProfile{Framework: s.profile, nodes: s.narrowed, narrowedBy: s.narrowedBy, nominated: nominated, inParallel: true})
}

func (s *Search) run(ctx context.Context, profile *searchProfile) (scheduler.ScheduleResult, error) {
	// Upstream tries the node in the pod's status first, and the status may be behind.
	queued, info := *s.queued, *s.queued.PodInfo
	info.Pod = ledger.NominatedTo(info.Pod, profile.nominated)
	queued.PodInfo = &info
	return s.scheduler.schedulePod(ctx, profile, s.state, &queued)
}

// searchProfile is a profile whose PreFilters have run, and left some nodes.
type searchProfile struct {
	framework.Framework
	nodes      *fwk.PreFilterResult
	narrowedBy sets.Set[string]
	nominated  string
	// inParallel is false for a few nodes, for which goroutines would cost more than the work.
	inParallel bool
}

func (p *searchProfile) RunPreFilterPlugins(context.Context, fwk.CycleState, *v1.Pod) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string]) {
	return p.nodes, nil, p.narrowedBy
}

// RunFilterPluginsWithNominatedPods leaves out the other nominees of the pod's own
// node, which were all planned beside one another. Upstream counts only the nominees
// of one node, so replicas that share a node would each see their zone as too full.
//
// Elsewhere upstream counts only the nominees of the pod's priority or higher. Room is kept by lane,
// whatever the priorities, so it is shown a pod of the lowest. No filter reads that otherwise.
func (p *searchProfile) RunFilterPluginsWithNominatedPods(ctx context.Context, state fwk.CycleState, pod *v1.Pod, info fwk.NodeInfo) *fwk.Status {
	if p.nominated != "" && info.Node().Name == p.nominated {
		return p.RunFilterPlugins(ctx, state, pod, info)
	}
	if !policy.IsSystem(pod) && len(p.NominatedPodsForNode(info.Node().Name)) > 0 {
		lowest := *pod
		lowest.Spec.Priority = new(int32(math.MinInt32))
		pod = &lowest
	}
	return p.Framework.RunFilterPluginsWithNominatedPods(ctx, state, pod, info)
}

func (p *searchProfile) Parallelizer() fwk.Parallelizer { return p }

// Until passes a panic on to the scheduling goroutine, where it can be recovered from.
func (p *searchProfile) Until(ctx context.Context, pieces int, work workqueue.DoWorkPieceFunc, operation string) {
	if !p.inParallel {
		for i := 0; i < pieces && ctx.Err() == nil; i++ {
			work(i)
		}
		return
	}
	var failure atomic.Pointer[string]
	p.Framework.Parallelizer().Until(ctx, pieces, func(piece int) {
		defer func() {
			if value := recover(); value != nil && failure.Load() == nil {
				failure.Store(new(fmt.Sprintf("%v\n%s", value, debug.Stack())))
			}
		}()
		work(piece)
	}, operation)
	if message := failure.Load(); message != nil {
		panic(*message)
	}
}

// Concerns reports whether a plugin's PreFilter has found anything for its Filter to check.
func (s *Search) Concerns(plugin string) bool { return !s.state.GetSkipFilterPlugins().Has(plugin) }

// HasPortInUse reports whether any of some host ports is taken on a node.
func (s *Scheduler) HasPortInUse(node string, ports []v1.ContainerPort) bool {
	if len(ports) == 0 {
		return false
	}
	// The ledger follows the snapshot, so that has each of its nodes.
	info, _ := s.snapshot.Get(node)
	return placement.AnyIsTaken(ports, info.GetUsedPorts())
}
