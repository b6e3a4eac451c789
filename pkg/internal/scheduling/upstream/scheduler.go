// Package upstream holds every wrapper of kube-scheduler's internals, so that
// there is one place to check when Kubernetes is upgraded. A wrapper embeds the
// interface that it wraps, and so would pass a new method through unseen:
// interfaces_test.go fails when one appears.
package upstream

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/podindex"
)

// Hooks are gpulane's part in a scheduling cycle.
type Hooks interface {
	// BetweenCycles is called on the scheduling goroutine before each pod is taken from the queue.
	BetweenCycles(ctx context.Context)
	// Ahead is asked about the pod that the queue hands out, and returns one that is to be tried before it, or nil.
	Ahead(ctx context.Context, pod *v1.Pod) *v1.Pod
	// SchedulePod takes the place of upstream's choice of a node.
	SchedulePod(ctx context.Context, profile framework.Framework, state fwk.CycleState, queued *framework.QueuedPodInfo) (scheduler.ScheduleResult, error)
	// HandleFailure takes the place of upstream's failure handler, and must call Requeue.
	HandleFailure(ctx context.Context, profile framework.Framework, queued *framework.QueuedPodInfo, status *fwk.Status, start time.Time)
	// MayPark reports whether a pod that is being requeued needs no events, since it will be retried by name.
	MayPark(uid types.UID) bool
	// Recovered is told of a panic in a pod's cycle, and returns the error with which that cycle ends.
	Recovered(ctx context.Context, pod *v1.Pod, value any) error
}

// Options are what differs between a live scheduler and an offline one.
type Options struct {
	Clock clock.PassiveClock
	// Events, if set, takes the events that never recur.
	Events events.EventSink
	// RemindAfter is the longest that a waiting pod goes untried.
	RemindAfter time.Duration
}

// Scheduler is upstream's scheduler with gpulane's hooks in its path. Upstream
// makes its plugins before itself, so they are given this while it is still
// empty, and may use it once TakeOver has returned.
type Scheduler struct {
	// PermitPlugin is the name of the plugin that has pods wait at Permit.
	PermitPlugin string

	inner  *scheduler.Scheduler
	hooks  Hooks
	logger klog.Logger
	// first is one of the profiles, which share their snapshot, informers and waiting pods.
	first framework.Framework
	// filtersOf has the names of each profile's filters.
	filtersOf map[string]sets.Set[string]
	snapshot  *schedulercache.Snapshot
	index     *podindex.Index
	// hasUnindexedProfile is set if a profile has upstream's own InterPodAffinity count pods.
	hasUnindexedProfile bool
	// plannedPods counts those that Filters.Assume has put in the snapshot.
	plannedPods int
	pods        corelisters.PodLister
	nodes       corelisters.NodeLister
	*Cache
	queue *queue

	// cycling guards the snapshot, and all that belongs to the scheduling goroutine. A live
	// scheduler holds it from when it takes a pod from the queue until it asks for the next.
	cycling sync.Mutex

	// These are upstream's own functions, which the hooks have replaced.
	schedulePod   func(context.Context, framework.Framework, fwk.CycleState, *framework.QueuedPodInfo) (scheduler.ScheduleResult, error)
	handleFailure scheduler.FailureHandlerFn
}

// TakeOver puts the hooks in the path of a scheduler whose informers have not started.
func (s *Scheduler) TakeOver(ctx context.Context, inner *scheduler.Scheduler, hooks Hooks, options Options) error {
	s.inner = inner
	s.hooks = hooks
	s.logger = klog.FromContext(ctx)
	if err := s.wrapProfiles(ctx, options.Events); err != nil {
		return err
	}
	s.first = inner.Profiles[slices.Min(slices.Collect(maps.Keys(inner.Profiles)))]
	s.filtersOf = map[string]sets.Set[string]{}
	for name, profile := range inner.Profiles {
		s.filtersOf[name] = sets.New[string]()
		for _, plugin := range profile.ListPlugins().Filter.Enabled {
			s.filtersOf[name].Insert(plugin.Name)
		}
	}
	s.snapshot = s.first.SnapshotSharedLister().(*schedulercache.Snapshot)
	s.index = podindex.New(s.snapshot)
	core := s.first.SharedInformerFactory().Core().V1()
	s.pods = core.Pods().Lister()
	s.nodes = core.Nodes().Lister()

	s.Cache = NewCache(inner.Cache, s.hasUnindexedProfile, s.boundPodReplaced)
	inner.Cache = s.Cache
	s.queue = newQueue(ctx, inner.SchedulingQueue, hooks.MayPark, options)
	s.queue.waitingPod = s.WaitingPod
	inner.SchedulingQueue = s.queue
	inner.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		s.OutsideCycle(func() { hooks.BetweenCycles(ctx) })
		return s.queue.popInOrder(logger, func(pod *v1.Pod) (ahead *v1.Pod) {
			s.OutsideCycle(func() { ahead = hooks.Ahead(ctx, pod) })
			return ahead
		})
	}
	s.schedulePod = inner.SchedulePod
	inner.SchedulePod = hooks.SchedulePod
	s.handleFailure = inner.FailureHandler
	inner.FailureHandler = func(ctx context.Context, profile framework.Framework, queued *framework.QueuedPodInfo, status *fwk.Status, _ *fwk.NominatingInfo, start time.Time) {
		hooks.HandleFailure(ctx, profile, queued, status, start)
	}
	return s.followReplacedPods(core.Pods())
}

// ScheduleWhileCurrent holds back each pod while the watch of pods cannot be
// trusted. It calls lead before the first: upstream has no callback for becoming
// the leader, but schedules only as the leader, and exits if it loses the lease.
func (s *Scheduler) ScheduleWhileCurrent(ctx context.Context, watch *PodWatch, server metadata.Interface, lead func()) {
	caches := caches{server: server, informer: s.first.SharedInformerFactory().Core().V1().Pods(), scheduler: s.Cache}
	begin := sync.OnceFunc(func() {
		go watch.mend(ctx, caches.catchUp)
		lead()
	})
	next, inCycle := s.inner.NextEntity, false
	s.inner.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		if inCycle {
			s.cycling.Unlock()
		}
		inCycle = true
		defer s.cycling.Lock()
		begin()
		watch.await(ctx)
		entity, err := next(logger)
		// The watch may have broken while the queue was empty.
		if queued, ok := entity.(*framework.QueuedPodInfo); ok && queued.Pod != nil && watch.await(ctx) && s.WaitingPod(queued.Pod) == nil {
			s.queue.Done(queued.Pod.UID)
			return nil, nil
		}
		return entity, err
	}
}

// OutsideCycle runs work that needs the snapshot or the ledger, on any goroutine. No pod is scheduled meanwhile.
func (s *Scheduler) OutsideCycle(work func()) {
	s.cycling.Lock()
	defer s.cycling.Unlock()
	work()
}

// Requeue has upstream put a pod that failed back in its queue, with room kept on
// a node or on none. Upstream's event and status update are left out, since their
// words cannot be changed and the update would hold up scheduling.
func (s *Scheduler) Requeue(ctx context.Context, profile framework.Framework, queued *framework.QueuedPodInfo, status *fwk.Status, nominated string, start time.Time) {
	nomination := &fwk.NominatingInfo{NominatingMode: fwk.ModeOverride, NominatedNodeName: nominated}
	s.handleFailure(ctx, silentProfile{profile}, queued, status, nomination, start)
}

// Retry has waiting pods tried again.
func (s *Scheduler) Retry(pods []*v1.Pod) {
	byUID := make(map[string]*v1.Pod, len(pods))
	for _, pod := range pods {
		byUID[string(pod.UID)] = pod
	}
	s.queue.Activate(s.logger, byUID)
}

// WaitingPod returns a pod as the informer has it now, or nil if it no longer waits.
func (s *Scheduler) WaitingPod(pod *v1.Pod) *v1.Pod {
	current, err := s.pods.Pods(pod.Namespace).Get(pod.Name)
	if err != nil || current.UID != pod.UID || !placement.IsWaiting(current) {
		return nil
	}
	return current
}

// Node returns a node as the informer has it now, or nil.
func (s *Scheduler) Node(name string) *v1.Node {
	// The only error is that there is no such node.
	node, _ := s.nodes.Get(name)
	return node
}

// Snapshot brings the scheduler's snapshot up to date between cycles, and returns its nodes.
func (s *Scheduler) Snapshot() ([]fwk.NodeInfo, error) {
	if err := s.UpdateSnapshot(s.logger, s.snapshot); err != nil {
		return nil, err
	}
	return s.snapshot.NodeInfos().List()
}

// DropNomination has upstream's filters stop counting a waiting pod on its nominated node.
func (s *Scheduler) DropNomination(pod *v1.Pod) { s.queue.DeleteNominatedPodIfExists(pod) }

// Allow ends the wait of a pod at Permit, for it to be bound.
func (s *Scheduler) Allow(pod *v1.Pod) {
	if waiting := s.first.GetWaitingPod(pod.UID); waiting != nil {
		waiting.Allow(s.PermitPlugin)
	}
}

// Reject ends the wait of a pod at Permit, for it to give up its node.
func (s *Scheduler) Reject(pod *v1.Pod, why string) {
	if waiting := s.first.GetWaitingPod(pod.UID); waiting != nil {
		waiting.Reject(s.PermitPlugin, why)
	}
}
