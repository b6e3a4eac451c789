package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/test/internal/sandbox"
	"github.com/gpulane/gpulane/test/internal/stage"
)

// stockConfig is stock at its fastest: no limit on its client, and batching not ruled out.
const stockConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: %q, qps: 5000, burst: 5000}
profiles:
- pluginConfig:
  - {name: PodTopologySpread, args: {defaultingType: List}}
`

// settleTime lets a scheduler finish with events and status updates, which are part of its cost.
const settleTime = 3 * time.Second

// parallelCalls is how many objects are created or deleted at a time.
const parallelCalls = 8

// reading is what one scheduler spent on the pods of one case.
type reading struct{ cpuMillisPerPod, podsPerSecond, peakMiB float64 }

// median returns that of one measure among some readings.
func median(readings []reading, of func(reading) float64) float64 {
	sorted := slices.SortedFunc(slices.Values(readings), func(a, b reading) int { return cmp.Compare(of(a), of(b)) })
	return (of(sorted[(len(sorted)-1)/2]) + of(sorted[len(sorted)/2])) / 2
}

func runLive(ctx context.Context, flags *flag.FlagSet, args []string) error {
	nodes := flags.Int("nodes", 5000, "nodes in the fleet")
	pods := flags.Int("pods", 5000, "pods that each scheduler places in each case")
	crowd := flags.Int("crowd", 50000, "pods in all in the last case, which is for memory; 0 leaves it out")
	rounds := flags.Int("rounds", 1, "times to measure each case, with the two schedulers in turn; the table has the medians")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *rounds < 1 {
		return fmt.Errorf("-rounds is %d, but must be at least 1", *rounds)
	}
	s, err := stage.Start(ctx, sandbox.Bare)
	if err != nil {
		return err
	}
	defer s.Stop()
	progress("Creating %d nodes", *nodes)
	if err := errors.Join(createNodes(ctx, s, fleet(*nodes)), s.Put(ctx, pools(*nodes))); err != nil {
		return err
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CASE\tMEASURE\tSTOCK\tGPULANE\tGPULANE/STOCK")
	compare := func(name string, shape shapeFunc, create createFunc) error {
		readings := map[string][]reading{}
		for range *rounds {
			for _, scheduler := range []string{v1.DefaultSchedulerName, v1alpha1.SchedulerName} {
				r, err := measurePlacing(ctx, s, scheduler, arrivals(*pods, scheduler, shape), create)
				if err != nil {
					return fmt.Errorf("%s pods, %s: %w", name, scheduler, err)
				}
				progress("%s pods, %s: %+v", name, scheduler, r)
				readings[scheduler] = append(readings[scheduler], r)
			}
		}
		row := func(measure string, of func(reading) float64) {
			stock, ours := median(readings[v1.DefaultSchedulerName], of), median(readings[v1alpha1.SchedulerName], of)
			fmt.Fprintf(table, "%s\t%s\t%.2f\t%.2f\t%.3f\n", name, measure, stock, ours, ours/stock)
		}
		row("CPU ms a pod", func(r reading) float64 { return r.cpuMillisPerPod })
		row("pods a second", func(r reading) float64 { return r.podsPerSecond })
		row("peak MiB", func(r reading) float64 { return r.peakMiB })
		return nil
	}
	if err := errors.Join(compare("mixed", mixed, inABurst), compare("trickling", mixed, oneAtATime), compare("identical", identical, inABurst)); err != nil {
		return err
	}
	if *crowd > *pods {
		progress("Creating %d running pods", *crowd-*pods)
		if err := s.Put(ctx, residents(*crowd-*pods, *nodes)); err != nil {
			return err
		}
		if err := compare("crowded", mixed, inABurst); err != nil {
			return err
		}
	}
	return table.Flush()
}

// createNodes spares them the discovery, status write and wait that Put would spend on each.
func createNodes(ctx context.Context, s *stage.Stage, nodes fixture.Several) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for _, node := range fixture.Manifests(nodes) {
		group.Go(func() error {
			_, err := s.Client.CoreV1().Nodes().Create(ctx, node.(*v1.Node), metav1.CreateOptions{})
			return err
		})
	}
	return group.Wait()
}

// createFunc is how pods arrive.
type createFunc func(context.Context, *stage.Stage, fixture.Several) error

func inABurst(ctx context.Context, s *stage.Stage, pods fixture.Several) error {
	return s.Put(ctx, pods)
}

// oneAtATime creates each pod once the call for the last has returned, so that the scheduler has to wake for each.
func oneAtATime(ctx context.Context, s *stage.Stage, pods fixture.Several) error {
	return s.Put(ctx, pods...)
}

// measurePlacing starts a scheduler, has it place the pods, and leaves the cluster as it was.
func measurePlacing(ctx context.Context, s *stage.Stage, name string, pods fixture.Several, create createFunc) (r reading, err error) {
	scheduler, err := startScheduler(ctx, s, name)
	if err != nil {
		return r, err
	}
	defer scheduler.Stop()
	process, err := procfs.NewProc(scheduler.PID())
	if err != nil {
		return r, err
	}
	// Once it has placed one pod, start-up is over.
	if _, err := place(ctx, s, arrivals(1, name, func(pod *fixture.PodBuilder, random *rand.Rand) { identical(pod.Named("first"), random) }), inABurst); err != nil {
		return r, err
	}
	before, beforeErr := process.Stat()
	took, err := place(ctx, s, pods, create)
	after, afterErr := process.Stat()
	status, statusErr := process.NewStatus()
	if err := errors.Join(err, beforeErr, afterErr, statusErr, stage.CheckLog(scheduler.Log())); err != nil {
		return r, err
	}
	count := float64(len(pods))
	r = reading{1000 * (after.CPUTime() - before.CPUTime()) / count, count / took.Seconds(), float64(status.VmHWM >> 20)}
	scheduler.Stop()
	return r, removeMeasured(ctx, s)
}

func startScheduler(ctx context.Context, s *stage.Stage, name string) (*sandbox.Scheduler, error) {
	if name == v1alpha1.SchedulerName {
		return s.StartScheduler(ctx, "")
	}
	return startStock(ctx, s, s.Kubeconfig)
}

func startStock(ctx context.Context, s *stage.Stage, kubeconfig string) (*sandbox.Scheduler, error) {
	path := filepath.Join(s.Dir, "stock.yaml")
	if err := os.WriteFile(path, fmt.Appendf(nil, stockConfig, kubeconfig), 0o600); err != nil {
		return nil, err
	}
	return s.Cluster.StartScheduler(ctx, sandbox.SchedulerOptions{Binary: sandbox.StockSchedulerBinary, Args: []string{"--config=" + path}})
}

const measured = fixture.AppLabel + "=" + measuredApp

// place creates pods, and returns how long it took until all were bound.
func place(ctx context.Context, s *stage.Stage, pods fixture.Several, create createFunc) (time.Duration, error) {
	start := time.Now()
	if err := create(ctx, s, pods); err != nil {
		return 0, err
	}
	err := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, 20*time.Minute, true, func(ctx context.Context) (bool, error) {
		waiting, err := s.Client.CoreV1().Pods(v1.NamespaceDefault).List(ctx, metav1.ListOptions{LabelSelector: measured, FieldSelector: "spec.nodeName=", Limit: 1})
		if err != nil || len(waiting.Items) == 0 {
			return true, err
		}
		if refusal := stage.Scheduled(&waiting.Items[0]); refusal.Status == v1.ConditionFalse {
			return false, fmt.Errorf("pod %s was turned down: %s", waiting.Items[0].Name, refusal.Message)
		}
		return false, nil
	})
	took := time.Since(start)
	time.Sleep(settleTime)
	return took, err
}

// removeMeasured asks again if a request runs out of time.
func removeMeasured(ctx context.Context, s *stage.Stage) error {
	return wait.PollUntilContextTimeout(ctx, time.Second, 20*time.Minute, true, func(ctx context.Context) (bool, error) {
		err := s.Client.CoreV1().Pods(v1.NamespaceDefault).DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{LabelSelector: measured})
		if apierrors.IsTimeout(err) {
			return false, nil
		}
		return true, err
	})
}
