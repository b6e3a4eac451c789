//go:build unix

package offline

import (
	"runtime"
	"syscall"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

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
