package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/test/internal/proxy"
	"github.com/gpulane/gpulane/test/internal/sandbox"
	"github.com/gpulane/gpulane/test/internal/stage"
)

const (
	idleBystanders    = 5
	bystanderInterval = 500 * time.Millisecond
	// A measurement lasts for shortestTrial, and up to longestTrial while preemptors wait or victims are still to be evicted.
	shortestTrial = 10 * time.Second
	longestTrial  = 45 * time.Second
	// lastCall is how long the load goes on after the last bystander, if any still waits.
	lastCall = 3 * time.Second
	// stopTime is how long a victim takes to stop.
	stopTime = time.Second
	// quietTime without a write shows that a scheduler has dealt with the waiting pods.
	quietTime = 1500 * time.Millisecond
)

// laneGuard is the admission policy that keeps pods from claiming a lane that gpulane did not assign.
const laneGuard = "guard-lanes.gpulane.dev"

// trial is one load under one scheduler, on a cluster of its own that has no kubelets.
type trial struct {
	*stage.Stage
	cast     cast
	plan     plan
	observer *observer
	proxy    *proxy.Proxy
	// start runs a scheduler behind the proxy, and scheduler is the last that it ran.
	start     func(context.Context) (*sandbox.Scheduler, error)
	scheduler *sandbox.Scheduler
	// bystanders is how many have been created.
	bystanders int
}

// arrival is a bystander, and when the call that created it began.
type arrival struct {
	name string
	at   time.Time
}

// measure runs one trial from start to end. binary is gpulane's scheduler.
func measure(ctx context.Context, l load, c cast, binary string) (o outcome, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := stage.Start(ctx, sandbox.Bare)
	if err != nil {
		return o, err
	}
	t := &trial{Stage: s, cast: c, plan: l.plan(c), observer: &observer{pods: map[string]*podRecord{}}}
	defer t.stop(cancel)
	if err := t.setScene(ctx); err != nil {
		return o, fmt.Errorf("setting the scene: %w", err)
	}
	if err := t.startScheduler(ctx, binary); err != nil {
		return o, err
	}

	o = outcome{load: l, scheduler: c.scheduler, preemptors: len(t.plan.preemptors), fewestVictims: t.plan.fewestVictims}
	t.proxy.SetLatency(l.latency)
	o.idle, err = t.measureIdle(ctx)
	if err != nil {
		return o, err
	}
	t.proxy.SetLatency(0)
	if err := t.queueWaitingPods(ctx); err != nil {
		return o, err
	}
	t.proxy.SetLatency(l.latency)
	if err := t.measureLoaded(ctx, &o); err != nil {
		return o, err
	}
	return o, stage.CheckLog(t.scheduler.Log())
}

// stop ends the watch before the cluster, and the cluster before the proxy, so that none retries in vain.
func (t *trial) stop(endWatch context.CancelFunc) {
	endWatch()
	t.Stop()
	if t.proxy != nil {
		t.proxy.Stop()
	}
}

func (t *trial) setScene(ctx context.Context) error {
	if err := t.ApplyPath(ctx, stage.PodGroupCRD); err != nil {
		return err
	}
	if err := createNodes(ctx, t.Stage, append(poolNodes(busyPool, t.plan.nodes), poolNodes(sparePool, spareNodes)...)); err != nil {
		return err
	}
	if err := t.Put(ctx, t.cast.policy()); err != nil {
		return err
	}
	if err := t.awaitGuard(ctx); err != nil {
		return err
	}
	// Creating pods already bound saves minutes, and this sandbox's guard would refuse those that have a lane.
	if err := t.Client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Delete(ctx, laneGuard, metav1.DeleteOptions{}); err != nil {
		return err
	}
	// Admission learns of that, and of priority classes, through caches.
	if err := t.Eventually(ctx, t.checkPodsAreAdmitted); err != nil {
		return err
	}
	if err := t.Put(ctx, t.plan.running); err != nil {
		return err
	}
	watcher, err := t.WatchPods(ctx)
	if err != nil {
		return err
	}
	go t.observer.follow(watcher, func(victim string) {
		time.AfterFunc(stopTime, func() { t.removeVictim(ctx, victim) })
	})
	return nil
}

// awaitGuard returns once the guard is in force. If it were deleted before, admission could still load it for a moment afterwards.
func (t *trial) awaitGuard(ctx context.Context) error {
	if t.cast.scheduler == stock {
		// Its pods have no lanes.
		return nil
	}
	return t.Eventually(ctx, func(ctx context.Context) error {
		if err := t.checkPodsAreAdmitted(ctx); err == nil || !strings.Contains(err.Error(), laneGuard) {
			return errors.Join(errors.New("the guard of lanes is not in force yet"), err)
		}
		return nil
	})
}

func (t *trial) checkPodsAreAdmitted(ctx context.Context) error {
	for _, lane := range []string{interactive, batch} {
		probe := t.cast.running("probe", 0, lane, 1, 0).Manifest()
		if _, err := t.Client.CoreV1().Pods(probe.Namespace).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
			return err
		}
	}
	return nil
}

// removeVictim does what a kubelet would once the pod has stopped.
func (t *trial) removeVictim(ctx context.Context, name string) {
	err := t.deletePod(ctx, name)
	if err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
		progress("Cannot remove the victim %s: %v", name, err)
	}
}

func (t *trial) deletePod(ctx context.Context, name string) error {
	return t.Client.CoreV1().Pods(v1.NamespaceDefault).Delete(ctx, name, *metav1.NewDeleteOptions(0))
}

func (t *trial) startScheduler(ctx context.Context, binary string) (err error) {
	if t.cast.scheduler == stock {
		err = t.connectStock()
	} else {
		err = t.connectGPULane(ctx, binary)
	}
	if err != nil {
		return err
	}
	t.proxy.JudgeWrites(t.observer.judge)
	t.scheduler, err = t.start(ctx)
	return err
}

// connectStock gives the proxy a copy of the administrator's kubeconfig to rewrite.
func (t *trial) connectStock() error {
	contents, err := os.ReadFile(t.Kubeconfig)
	if err != nil {
		return err
	}
	kubeconfig := filepath.Join(t.Dir, "stock-kubeconfig")
	if err := os.WriteFile(kubeconfig, contents, 0o600); err != nil {
		return err
	}
	t.start = func(ctx context.Context) (*sandbox.Scheduler, error) { return startStock(ctx, t.Stage, kubeconfig) }
	t.proxy, err = proxy.Start(kubeconfig)
	return err
}

func (t *trial) connectGPULane(ctx context.Context, binary string) error {
	between, config, err := t.StartProxy(ctx)
	if err != nil {
		return err
	}
	t.proxy = between
	options, err := t.ReplicaOptions(ctx, stage.Namespace, config)
	options.Binary = binary
	t.start = func(ctx context.Context) (*sandbox.Scheduler, error) { return t.Cluster.StartScheduler(ctx, options) }
	return err
}

func (t *trial) addBystander(ctx context.Context) (arrival, error) {
	pod := t.cast.bystander(t.bystanders)
	t.bystanders++
	a := arrival{name: pod.Obj().Name, at: time.Now()}
	return a, t.Put(ctx, pod)
}

func (t *trial) waitsOf(arrivals []arrival) waits {
	var times []time.Duration
	for _, a := range arrivals {
		if bound := t.observer.boundAt(a.name); !bound.IsZero() {
			times = append(times, bound.Sub(a.at))
		}
	}
	return newWaits(len(arrivals), times...)
}

// measureIdle places bystanders one after another. The first pays for the scheduler's start, and is left out.
func (t *trial) measureIdle(ctx context.Context) (waits, error) {
	var arrivals []arrival
	for range 1 + idleBystanders {
		a, err := t.addBystander(ctx)
		if err != nil {
			return waits{}, err
		}
		if _, err := t.AwaitPod(ctx, a.name, hasNode); err != nil {
			return waits{}, fmt.Errorf("on the idle cluster: %w", err)
		}
		arrivals = append(arrivals, a)
	}
	err := t.Await(ctx, "the watch to show the bindings", func() bool { return t.waitsOf(arrivals).allBound() })
	return t.waitsOf(arrivals[1:]), err
}

func hasNode(pod *v1.Pod) error {
	if pod.Spec.NodeName == "" {
		return fmt.Errorf("pod %s waits: %s", pod.Name, stage.Scheduled(pod).Message)
	}
	return nil
}

func (t *trial) queueWaitingPods(ctx context.Context) error {
	if len(t.plan.waiting) == 0 {
		return nil
	}
	if err := t.Put(ctx, t.plan.waiting); err != nil {
		return err
	}
	names := podNames(t.plan.waiting)
	return t.Eventually(ctx, func(context.Context) error {
		if refused := t.observer.count(names, isRefused); refused < len(names) {
			return fmt.Errorf("only %d of the %d waiting pods have been turned down", refused, len(names))
		}
		if t.observer.sinceLastWrite() < quietTime {
			return errors.New("the scheduler keeps writing to pods, though nothing changes")
		}
		return nil
	})
}

func podNames(pods fixture.Several) (names []string) {
	for _, pod := range fixture.NewCluster(pods).Pods {
		names = append(names, pod.Name)
	}
	return names
}

// measureLoaded sets the load going, and fills in what happens under it.
func (t *trial) measureLoaded(ctx context.Context, o *outcome) error {
	t.observer.resetCounts()
	cpuBefore, err := t.begin(ctx)
	if err != nil {
		return err
	}
	start := time.Now()
	preemptors := podNames(t.plan.preemptors)
	group, groupCtx := errgroup.WithContext(ctx)
	over := make(chan struct{})
	group.Go(func() error { return t.Put(groupCtx, t.plan.preemptors) })
	group.Go(func() error { return t.disturb(groupCtx, over) })
	group.Go(func() (err error) {
		defer close(over)
		o.loaded, err = t.sendBystanders(groupCtx, preemptors)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	o.duration = time.Since(start)
	cpuAfter, err := t.cpuTime()
	if err != nil {
		return err
	}
	o.cpu = cpuAfter - cpuBefore
	o.preemptorsBound = t.observer.count(preemptors, isBound)
	if bound := t.observer.count(podNames(t.plan.waiting), isBound); bound > 0 {
		return fmt.Errorf("%d pods were bound that the load needs to keep waiting", bound)
	}

	// A write in flight would count as one that changed nothing, so let the watch catch up.
	t.scheduler.Pause()
	time.Sleep(stopTime / 2)
	o.writes = t.observer.writes()
	return nil
}

// begin restarts the scheduler if the plan says so, and returns the CPU time that is not the load's.
func (t *trial) begin(ctx context.Context) (cpu time.Duration, err error) {
	if !t.plan.restart {
		return t.cpuTime()
	}
	t.scheduler.Kill()
	if err := errors.Join(stage.CheckLog(t.scheduler.Log()), t.FreeLease(ctx)); err != nil {
		return 0, err
	}
	t.scheduler, err = t.start(ctx)
	return 0, err
}

func (t *trial) cpuTime() (time.Duration, error) {
	process, err := procfs.NewProc(t.scheduler.PID())
	if err != nil {
		return 0, fmt.Errorf("the scheduler has gone: %w", err)
	}
	stat, err := process.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second)), err
}

func (t *trial) disturb(ctx context.Context, over <-chan struct{}) error {
	if t.plan.disturb == nil {
		return nil
	}
	ticker := time.NewTicker(t.plan.interval)
	defer ticker.Stop()
	for count := 0; ; count++ {
		if err := t.plan.disturb(ctx, t, count); err != nil {
			return err
		}
		select {
		case <-over:
			return nil
		case <-ticker.C:
		}
	}
}

// sendBystanders creates them at a steady pace, whether or not the earlier ones are bound.
func (t *trial) sendBystanders(ctx context.Context, preemptors []string) (waits, error) {
	start := time.Now()
	ticker := time.NewTicker(bystanderInterval)
	defer ticker.Stop()
	goesOn := func() bool {
		elapsed := time.Since(start)
		isBusy := t.observer.count(preemptors, isBound) < len(preemptors) || t.observer.writes().victims < t.plan.fewestVictims
		return elapsed < shortestTrial || elapsed < longestTrial && isBusy
	}
	var arrivals []arrival
	for ; goesOn(); <-ticker.C {
		a, err := t.addBystander(ctx)
		if err != nil {
			return waits{}, err
		}
		arrivals = append(arrivals, a)
	}
	// Running out of time is a result, which the count of bound pods shows.
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, lastCall, true, func(context.Context) (bool, error) {
		return t.waitsOf(arrivals).allBound(), nil
	})
	return t.waitsOf(arrivals), ctx.Err()
}
