//go:build unix

package offline

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/diagnosis"
	"github.com/gpulane/gpulane/pkg/internal/fixture"
)

const (
	benchNodes = 5000
	// benchPods are taken in turn. The slowest case gets through them about once a second.
	benchPods = 50
)

// attemptFunc makes one scheduling attempt, and leaves the cluster as it found it.
type attemptFunc func(*testing.B, *Cluster, *v1.Pod)

func BenchmarkDecision(b *testing.B) {
	for _, tc := range []struct {
		name    string
		full    float64
		edit    func(*v1.Pod)
		attempt attemptFunc
	}{
		{"half-full", 0.5, nil, placeAndRemove},
		{"98%-full", 0.98, nil, placeAndRemove},
		{"no-room", 1, nil, failAndExplain},
		{"gathering", 1, markGathering, failAndExplain},
		{"no-match", 0.5, func(pod *v1.Pod) { pod.Spec.NodeSelector = map[string]string{fixture.ModelLabel: "B200"} }, failAndExplain},
	} {
		b.Run("case="+tc.name, func(b *testing.B) {
			fleet := fixture.Fleet{Nodes: benchNodes, Full: tc.full}
			pods := fleet.Arrivals(benchPods)
			if tc.edit != nil {
				for _, pod := range pods {
					tc.edit(pod)
				}
			}
			compare(b, fleet.Cluster().With(fleet.Policy()...), pods, tc.attempt)
		})
	}
	b.Run("case=preempting", func(b *testing.B) {
		cluster, pods := contested(fixture.Fleet{Nodes: benchNodes, Full: 1})
		compare(b, cluster, pods, chooseVictims)
	})
}

// markGathering makes the pod one that has waited long, whose attempt also picks a node to gather on.
func markGathering(pod *v1.Pod) {
	pod.Status.Conditions = []v1.PodCondition{{Type: v1alpha1.PodGathering, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()}}
}

// contested is a fleet whose interactive pods may evict the others: by lane for
// gpulane, by priority for stock. Batch has a guarantee, so that coverage is worked out.
func contested(fleet fixture.Fleet) (*fixture.Cluster, []*v1.Pod) {
	cluster, arrivals := fleet.Cluster().With(fleet.Policy()...).With(fixture.Lane(v1alpha1.LaneBatch)), fleet.Arrivals(benchPods)
	for _, lane := range cluster.Lanes {
		lane.Spec.EvictionPolicy = v1alpha1.EvictionAllowed
	}
	for _, pool := range cluster.Pools {
		batch := slices.IndexFunc(pool.Spec.Lanes, func(lane v1alpha1.PoolLane) bool { return lane.Name == v1alpha1.LaneBatch })
		pool.Spec.Lanes[batch].Guaranteed = *pool.Spec.Lanes[batch].Limit / 10
	}
	for _, pod := range arrivals {
		pod.Labels[v1alpha1.LabelLane] = v1alpha1.LaneInteractive
	}
	random := rand.New(rand.NewPCG(3, 3))
	for _, pod := range slices.Concat(cluster.Pods, arrivals) {
		pod.CreationTimestamp = metav1.NewTime(time.Now().Add(-time.Duration(random.IntN(86400)) * time.Second))
		pod.Status.StartTime, pod.Spec.Priority = &pod.CreationTimestamp, new(int32(0))
		if pod.Labels[v1alpha1.LabelLane] == v1alpha1.LaneInteractive {
			*pod.Spec.Priority = 1000
		}
	}
	return cluster, arrivals
}

// chooseVictims evicts nothing: gpulane only plans, and the pods that stock
// deletes are not in its fake API server.
func chooseVictims(b *testing.B, c *Cluster, pod *v1.Pod) {
	if c.engine != nil {
		if outcome, err := c.Try(b.Context(), pod); err != nil || outcome.Report == nil || len(outcome.Report.Victims) == 0 {
			b.Fatalf("no victims for pod %s: %v, %+v", pod.Name, err, outcome.Report)
		}
		return
	}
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
	if _, status := c.fallback.RunPostFilterPlugins(c.ctx, state, pod, fitErr.Diagnosis.NodeToStatus); !status.IsSuccess() {
		b.Fatalf("no victims for pod %s: %v", pod.Name, status)
	}
}

// compare runs both schedulers on the same cluster and pods. An op is one attempt.
func compare(b *testing.B, objects *fixture.Cluster, pods []*v1.Pod, attempt attemptFunc) {
	for _, name := range []string{"stock", "gpulane"} {
		b.Run("scheduler="+name, func(b *testing.B) {
			c, err := New(b.Context(), snapshotOf(objects), Options{Stock: name == "stock", Parallel: true})
			if err != nil {
				b.Fatal(err)
			}
			defer c.Close()
			// The first attempt reads every node, which a live scheduler does only once.
			attempt(b, c, pods[0])
			runtime.GC()

			b.ReportAllocs()
			before := cpuTime(b)
			for i := 0; b.Loop(); i++ {
				attempt(b, c, pods[i%len(pods)])
			}
			b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
		})
	}
}

func placeAndRemove(b *testing.B, c *Cluster, pod *v1.Pod) {
	outcome, err := c.Place(b.Context(), pod)
	if err != nil || outcome.Node == "" {
		b.Fatalf("pod %s was not placed: %v, %v", pod.Name, err, outcome.Report)
	}
	if err := c.RemovePod(pod); err != nil {
		b.Fatal(err)
	}
}

func failAndExplain(b *testing.B, c *Cluster, pod *v1.Pod) {
	outcome, err := c.Try(b.Context(), pod)
	if err != nil || outcome.Node != "" || outcome.Report.Message(diagnosis.ConditionLimit) == "" {
		b.Fatalf("pod %s was not refused with a reason: %v, %+v", pod.Name, err, outcome)
	}
}

// cpuTime is that of the whole process, so that it counts the goroutines that
// filter in parallel, and the garbage collector's.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
