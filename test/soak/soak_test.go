//go:build soak

// Package soak runs one scheduler process through very many pods, and looks for
// what it has kept of them.
package soak

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gpulane/gpulane/test/internal/sandbox"
	"github.com/gpulane/gpulane/test/internal/stage"
)

const mostGrowth = 1.10

var pods = flag.Int("pods", 100_000, "how many pods to create; the heap is first measured after a fifth")

func TestSoak(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(sandbox.Build(ctx, sandbox.ControlPlaneBinary, sandbox.SchedulerBinary))
	s, err := stage.Start(ctx, sandbox.Bare)
	must(err)
	defer s.Stop()
	load, err := startTraffic(ctx, s)
	must(err)
	options, err := s.ReplicaOptions(ctx, stage.Namespace, "")
	must(err)
	options.Args = append(options.Args, "--authorization-always-allow-paths="+sandbox.HeapPath)
	scheduler, err := s.Cluster.StartScheduler(ctx, options)
	must(err)

	var heaps []int64
	for _, goal := range []int{*pods / 5, *pods} {
		began := time.Now()
		must(load.runTo(ctx, goal))
		must(load.checkPools(ctx))
		heap, profile, err := scheduler.Heap(ctx)
		must(err)
		heaps = append(heaps, heap)
		t.Logf("%d pods, after %s: %+v", goal, time.Since(began).Round(time.Second), load.outcomes())
		t.Logf("the heap is %.2f MiB, profiled in %s", float64(heap)/(1<<20), keep(t, goal, profile))
		must(s.CheckLedger(ctx, scheduler))
	}

	if growth := float64(heaps[1]) / float64(heaps[0]); growth > mostGrowth {
		t.Errorf("the heap grew %.3f times, want at most %.2f", growth, mostGrowth)
	}
	if got := load.outcomes(); got.Bound < *pods/2 || min(got.Waited, got.Evicted, got.GangMembersBound) == 0 {
		t.Errorf("the traffic has not been through every path: %+v", got)
	}
	must(stage.CheckLog(scheduler.Log()))
}

// keep saves a heap profile, as text with its stacks, beside the binaries.
func keep(t *testing.T, pods int, profile string) string {
	path, err := sandbox.Binary(fmt.Sprintf("soak-%d.heap", pods))
	if err == nil {
		err = os.WriteFile(path, []byte(profile), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join("bin", filepath.Base(path))
}
