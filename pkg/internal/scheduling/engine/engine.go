// Package engine turns upstream's scheduler into gpulane. It runs each pod's
// attempt (attempt.go), and applies what the planner decides for a pod that
// doesn't fit (apply.go). No call to the API server is made on the scheduling goroutine.
package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/utils/clock"

	"github.com/gpulane/gpulane/pkg/internal/diagnosis"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/cluster"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/eviction"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/metrics"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/refill"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/tracker"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/upstream"
)

// wakeInterval is how soon a pod whose time has come is retried.
const wakeInterval = 200 * time.Millisecond

// Options are what an engine is given beside its plugins and its scheduler.
type Options struct {
	Cluster cluster.Cluster
	// Events and RemindAfter are as in upstream.Options.
	Events      events.EventSink
	RemindAfter time.Duration
	// Evicted, if set, is told what came of each eviction.
	Evicted eviction.Observer
	// Noticed, if set, is told why each evicted pod had to go.
	Noticed func(eviction.Notice)
	// Diagnosed, if set, sees what each pod that failed is about to be told.
	Diagnosed func(*diagnosis.Report)
	// Panicked, if set, is told of each panic that has been recovered from.
	Panicked func(value any)
}

// Engine is gpulane's part of one scheduler.
type Engine struct {
	*tracker.Tracker
	Upstream *upstream.Scheduler
	// Refiller is for whoever leads.
	Refiller *refill.Refiller
	// Synced are all true once the tracker has seen every pod and device.
	Synced []cache.InformerSynced
	// Paths counts the attempts that took each. It belongs to the scheduling goroutine.
	Paths map[metrics.Path]int64

	// ctx outlasts the cycles, as the calls that they start must.
	ctx       context.Context
	options   Options
	clock     clock.PassiveClock
	informers informers.SharedInformerFactory
	wording   diagnosis.Options
	// scoresAllNodes are the profiles that have a soft preference for every pod, which a shortlist would overrule.
	scoresAllNodes sets.Set[string]

	evictor     *eviction.Evictor
	statuses    *statusWriter
	deployments *deployments
	overtaking  overtaking
	// refillRestsUntil is when planned buffers may next be refilled. It belongs to the leader's goroutine.
	refillRestsUntil time.Time
	// atPermit is the gang member that the last cycle sent to Permit, if any. It belongs to the scheduling goroutine.
	atPermit *v1.Pod
	// failed is the last failed attempt. Binding goroutines read it too, to find that it isn't theirs.
	failed atomic.Pointer[attempt]
}

// New takes over a scheduler that was made with the plugins' registry, and whose informers have not started.
func New(ctx context.Context, plugins *Plugins, sched *scheduler.Scheduler, options Options) (*Engine, error) {
	e := &Engine{
		Tracker:        plugins.Tracker,
		Upstream:       plugins.scheduler,
		Paths:          map[metrics.Path]int64{},
		ctx:            ctx,
		options:        options,
		clock:          plugins.Marks.Clock,
		wording:        diagnosis.Options{HideNodeDetails: plugins.settings.fit.HideNodeDetails},
		scoresAllNodes: sets.New[string](),
	}
	for _, configured := range plugins.config.Profiles {
		name := configured.SchedulerName
		enabled := sched.Profiles[name].ListPlugins()
		if err := checkPlugins(enabled); err != nil {
			return nil, fmt.Errorf("profile %s: %w", name, err)
		}
		if len(plugins.config.Extenders) > 0 || prefersForEveryPod(&configured) || scoresBeyondLedger(enabled) {
			e.scoresAllNodes.Insert(name)
		}
	}
	if err := e.Upstream.TakeOver(ctx, sched, hooks{e}, upstream.Options{Clock: e.clock, Events: options.Events, RemindAfter: options.RemindAfter}); err != nil {
		return nil, err
	}

	first := sched.Profiles[sets.List(e.Schedulers)[0]]
	e.informers = first.SharedInformerFactory()
	e.evictor = &eviction.Evictor{
		Marks:    e.Marks,
		Cluster:  options.Cluster,
		Budgets:  e.informers.Policy().V1().PodDisruptionBudgets().Lister(),
		Recorder: first.EventRecorder(),
		Gangs:    e.Gangs,
		Places:   e.Tracker,
		Store:    e.Store,
		Observe:  options.Evicted,
		Noticed:  options.Noticed,
		Failed:   e.wakeThoseAwaiting,
	}
	e.HintPanicked = func(pod *v1.Pod, value any) {
		e.reportPanic(klog.FromContext(ctx).WithValues("pod", klog.KObj(pod)), value)
	}
	e.Refiller = refill.New(e.evictor, plugins.settings.refillPerMinute, e.Refills)
	e.statuses = newStatusWriter(ctx, options.Cluster, e.Tracker)
	e.deployments = newDeployments(ctx, options.Cluster, e.Waitlist)
	return e, e.follow(ctx)
}

// follow feeds the tracker what the snapshot lacks: devices, nominations, gangs, and the pods that stop waiting.
func (e *Engine) follow(ctx context.Context) error {
	pods, err := e.informers.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { e.PodChanged(nil, obj.(*v1.Pod)) },
		UpdateFunc: func(before, after any) { e.PodChanged(before.(*v1.Pod), after.(*v1.Pod)) },
		DeleteFunc: func(obj any) {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = tombstone.Obj
			}
			e.PodChanged(obj.(*v1.Pod), nil)
		},
	})
	if err != nil {
		return fmt.Errorf("watching pods: %w", err)
	}
	budgets, err := e.followBudgets()
	if err != nil {
		return fmt.Errorf("watching disruption budgets: %w", err)
	}
	devices, err := upstream.FollowDevices(ctx, e.informers, e.Devices)
	e.Synced = append(devices, pods.HasSynced, budgets.HasSynced)
	return err
}

// PodChanged follows a pod of any scheduler, which was before, or is now, or both.
func (e *Engine) PodChanged(before, now *v1.Pod) {
	stopsWaiting := before != nil && placement.IsWaiting(before) && (now == nil || now.UID != before.UID || !placement.IsWaiting(now))
	if !stopsWaiting {
		e.Tracker.PodChanged(before, now)
		return
	}
	// The tracker is about to forget the move.
	movedName := e.ReplacedBy(before)
	e.Tracker.PodChanged(before, now)
	e.statuses.forget(before.UID)
	if movedName != "" {
		e.recordReplaced(before.Namespace, movedName)
	}
}

func (e *Engine) recordReplaced(namespace, name string) {
	// The only error is that the pod has gone, and its record of the move with it.
	if moved, err := e.informers.Core().V1().Pods().Lister().Pods(namespace).Get(name); err == nil {
		e.evictor.RecordReplaced(e.ctx, moved)
	}
}

// WakeOnTime retries each pod whose time has come, until the context ends.
func (e *Engine) WakeOnTime(ctx context.Context) {
	wait.Until(func() {
		e.FollowSchedules()
		e.Gangs.ReleaseOverdue()
		e.ReleaseOverduePlaces()
		e.Waitlist.WakeDue(e.clock.Now())
	}, wakeInterval, ctx.Done())
}

// hooks are the engine as upstream's cycle calls it.
type hooks struct{ *Engine }

func (h hooks) BetweenCycles(ctx context.Context) {
	h.repeatMissedRejection()
	h.StartGangs()
	h.letArrivalOvertake(ctx)
}

func (h hooks) MayPark(uid types.UID) bool { return h.Waitlist.IsBehind(uid) }
