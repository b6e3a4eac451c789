package tracker_test

import (
	"errors"
	"fmt"
	"maps"
	"testing"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	"pgregory.net/rapid"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/upstream"
	"github.com/gpulane/gpulane/pkg/internal/testing/plugintest"
	"github.com/gpulane/gpulane/pkg/internal/testing/reference"
)

func TestSyncMissesNoChangeOfTheCache(outer *testing.T) {
	metrics.Register()
	logger := logr.Discard()
	reference.Check(outer, 100, func(t *rapid.T) {
		h, view := plugintest.New(outer, fixture.NewCluster()), schedulercache.NewEmptySnapshot()
		shared, cache := h.Tracker, upstream.NewCache(schedulercache.New(t.Context(), nil, false, false), true, nil)
		h.Cache = cache
		nodeName := rapid.SampledFrom([]string{"a", "b", "c"})
		nodes := map[string]*v1.Node{}
		// onPod draws a pod, and passes it with the cache's version of it, if any. The
		// cache refuses what makes no sense, which must leave the ledger right too.
		onPod := func(change func(pod, known *v1.Pod) error) func(*rapid.T) {
			return func(t *rapid.T) {
				pod := fixture.Pod(fmt.Sprint(rapid.IntRange(0, 3).Draw(t, "pod"))).GPUs(rapid.IntRange(1, 2).Draw(t, "gpus")).On(nodeName.Draw(t, "node")).Obj()
				known, err := cache.GetPod(pod)
				if err != nil {
					known = pod
				}
				t.Log(change(pod, known))
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"set node": func(t *rapid.T) {
				node := fixture.Node(nodeName.Draw(t, "node")).GPUs("A100", rapid.IntRange(8, 9).Draw(t, "gpus")).Label(v1.LabelTopologyZone, nodeName.Draw(t, "zone")).Obj()
				if old := nodes[node.Name]; old != nil {
					cache.UpdateNode(logger, old, node)
				} else {
					cache.AddNode(logger, node)
				}
				nodes[node.Name] = node
			},
			"remove node": func(t *rapid.T) {
				if node := nodes[nodeName.Draw(t, "node")]; node != nil {
					delete(nodes, node.Name)
					t.Log(cache.RemoveNode(logger, node))
				}
			},
			"assume":         onPod(func(pod, _ *v1.Pod) error { return cache.AssumePod(logger, pod) }),
			"add":            onPod(func(pod, _ *v1.Pod) error { return cache.AddPod(logger, pod) }),
			"forget":         onPod(func(_, known *v1.Pod) error { return cache.ForgetPod(logger, known) }),
			"remove assumed": onPod(func(_, known *v1.Pod) error { return cache.RemoveAssumedPod(logger, known) }),
			"remove":         onPod(func(_, known *v1.Pod) error { return cache.RemovePod(logger, known) }),
			"update": onPod(func(pod, known *v1.Pod) error {
				pod.Spec.NodeName = known.Spec.NodeName
				return cache.UpdatePod(logger, known, pod)
			}),
			"sync": func(t *rapid.T) {
				updateErr := cache.UpdateSnapshot(logger, view)
				infos, listErr := view.NodeInfos().List()
				if err := errors.Join(updateErr, listErr); err != nil {
					t.Fatal(err)
				}
				got, want := map[string]int64{}, map[string]int64{}
				for node := range shared.Sync(logger, infos, "").EachNode {
					got[node.Name] = node.Balance(fixture.NVIDIA)
				}
				for _, info := range infos {
					want[info.Node().Name] = info.GetAllocatable().GetScalarResources()[fixture.NVIDIA] - info.GetRequested().GetScalarResources()[fixture.NVIDIA]
				}
				if !maps.Equal(got, want) {
					t.Fatalf("the free GPUs are %v, want %v", got, want)
				}
			},
		})
	})
}
