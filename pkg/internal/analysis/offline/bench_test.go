package offline

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/analysis/snapshot"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/metrics"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/tracker"
	"github.com/gpulane/gpulane/pkg/internal/testing/cputime"
)

const (
	// benchPods are taken in turn. The slowest case gets through them about once a second.
	benchPods = 50
	// benchLifetime is how many later pods arrive before a pod ends.
	benchLifetime = 8
)

// attemptFunc makes the n-th scheduling attempt, for a copy of a pod.
type attemptFunc func(b *testing.B, c *Cluster, pod *v1.Pod, n int)

func BenchmarkDecision(b *testing.B) {
	for _, tc := range slices.Concat(placedCases, otherCases) {
		b.Run("case="+tc.name, func(b *testing.B) {
			objects, pods := tc.build()
			for _, name := range []string{"stock", "gpulane"} {
				b.Run("scheduler="+name, func(b *testing.B) { measure(b, objects, Options{Stock: name == "stock", Live: true}, pods, tc.attempt) })
			}
		})
	}
}

// BenchmarkScale has gpulane place each kind of pod on a small cluster and on a large one.
func BenchmarkScale(b *testing.B) {
	for _, tc := range placedCases {
		for _, tc.nodes = range []int{1000, 15000} {
			b.Run(fmt.Sprintf("case=%s/nodes=%d", tc.name, tc.nodes), func(b *testing.B) {
				objects, pods := tc.build()
				measure(b, objects, Options{Live: true}, pods, tc.attempt)
			})
		}
	}
}

// measure reports on an op that is one attempt.
func measure(b *testing.B, objects *snapshot.Snapshot, options Options, pods []*v1.Pod, attempt attemptFunc) {
	c, err := New(b.Context(), objects, options)
	if err != nil {
		b.Fatal(err)
	}
	defer c.Close()
	next := func(n int) {
		pod := *c.adopt(pods[n%len(pods)])
		pod.Name = "pod-" + strconv.Itoa(n)
		pod.UID = types.UID(pod.Name)
		attempt(b, c, &pod, n)
	}
	// The first attempt reads every node, which a live scheduler does only once.
	next(0)
	runtime.GC()

	b.ReportAllocs()
	defer cputime.Start(b)()
	for n := 1; b.Loop(); n++ {
		next(n)
	}
	if c.engine != nil {
		b.ReportMetric(100*float64(c.engine.Paths[metrics.Bypassed]+c.engine.Paths[metrics.FellBack])/float64(b.N+1), "%full-scans")
	}
}

// queueAndSchedule takes a pod through the queue, which is where stock's batching starts.
func queueAndSchedule(b *testing.B, c *Cluster, pod *v1.Pod) (placed bool) {
	if err := errors.Join(c.SetPod(pod), c.scheduleNext(c.ctx)); err != nil {
		b.Fatal(err)
	}
	return c.Pod(pod.Namespace, pod.Name).Spec.NodeName != ""
}

// lastPlaced are the last pods that comeAndGo placed.
var lastPlaced [benchLifetime]*v1.Pod

func comeAndGo(b *testing.B, c *Cluster, pod *v1.Pod, n int) {
	if !queueAndSchedule(b, c, pod) {
		b.Fatalf("pod %d was not placed: %+v", n, c.Pod(pod.Namespace, pod.Name).Status.Conditions)
	}
	if n >= benchLifetime {
		if err := c.RemovePod(lastPlaced[n%benchLifetime]); err != nil {
			b.Fatal(err)
		}
	}
	lastPlaced[n%benchLifetime] = pod
}

// waitInVain includes PostFilter and the failure handler, and so gpulane's diagnosis.
func waitInVain(b *testing.B, c *Cluster, pod *v1.Pod, n int) {
	if queueAndSchedule(b, c, pod) || c.Pod(pod.Namespace, pod.Name).Status.NominatedNodeName != "" {
		b.Fatalf("pod %d was given room", n)
	}
	if err := c.RemovePod(pod); err != nil {
		b.Fatal(err)
	}
}

// chooseVictims is the scheduler's own attempt up to the first eviction. It makes none: gpulane
// applies its decision only in the failure handler, and the pods that stock deletes are not in its fake API server.
func chooseVictims(b *testing.B, c *Cluster, pod *v1.Pod, _ int) {
	state := framework.NewCycleState()
	info, err := framework.NewPodInfo(pod)
	if err = errors.Join(err, c.pods.Update(pod), c.scheduler.Cache.UpdateSnapshot(c.logger, c.view)); err != nil {
		b.Fatal(err)
	}
	_, err = c.scheduler.SchedulePod(c.ctx, c.fallback, state, &framework.QueuedPodInfo{PodInfo: info})
	fitErr, noneFits := errors.AsType[*framework.FitError](err)
	if !noneFits {
		b.Fatalf("pod %s needs no victims: %v", pod.Name, err)
	}
	_, status := c.fallback.RunPostFilterPlugins(c.ctx, state, pod, fitErr.Diagnosis.NodeToStatus)
	hasVictims := status.IsSuccess()
	if cycle, err := tracker.CycleOf(state); err == nil {
		hasVictims = len(cycle.Decision.Victims) > 0
	}
	if !hasVictims {
		b.Fatalf("no victims for pod %s: %v", pod.Name, status)
	}
}

// chooseMoves has gpulane plan a move. Stock makes none, and its attempt fails.
func chooseMoves(b *testing.B, c *Cluster, pod *v1.Pod, n int) {
	if c.engine == nil {
		waitInVain(b, c, pod, n)
		return
	}
	chooseVictims(b, c, pod, n)
}

// chooseVictimsForGang has gpulane plan for all members in one attempt. Stock makes an attempt for each.
func chooseVictimsForGang(b *testing.B, c *Cluster, template *v1.Pod, n int) {
	s := &stage{Cluster: c, t: b}
	members := make([]v1.Pod, benchGangSize)
	for i := range members {
		members[i] = *template
		members[i].Name += "-" + strconv.Itoa(i)
		members[i].UID = types.UID(members[i].Name)
		s.must(c.SetPod(&members[i]))
	}
	for i := range members {
		if i == 0 || c.engine == nil {
			chooseVictims(b, c, &members[i], n)
		}
	}
	for i := range members {
		s.must(c.RemovePod(&members[i]))
	}
}
