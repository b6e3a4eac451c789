//go:build soak

package soak

import (
	"fmt"
	"math/rand/v2"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/test/internal/object"
)

const (
	nodes = 200
	// A wave is the pods that come, and later go, together.
	waveSize = 100
	// livingWaves ask for a few more GPUs than there are.
	livingWaves       = 10
	wavesPerNamespace = 10
	gangSize          = 4

	// poolLabel repeats the name of a node's pool.
	poolLabel = "soak.example/pool"
	waveLabel = "soak.example/wave"
)

// node is the n-th that the cluster ever has. It takes the place of the one of n-nodes.
func node(n int) *object.NodeBuilder {
	model, pool := object.A100, "a100"
	if n%4 == 0 {
		model, pool = object.H100, "h100"
	}
	return object.Node(nodeName(n)).GPUs(model, 8).CPU(96).Label(poolLabel, pool).Ready()
}

func nodeName(n int) string { return fmt.Sprint("gpu-", n) }

// policy differs a little in each revision.
func policy(revision int) []object.Builder {
	chat := object.Pod("chat").Lane("interactive").GPUs(1)
	priced := func(spec *v1alpha1.GPUPoolSpec) { spec.PricePerGPUHour = "2.50" }
	return []object.Builder{
		object.Lane("batch", 0).Evictable().Gather(time.Second, time.Minute),
		object.Pool("a100", "A100").Guarantee("interactive", 300).Limit("batch", int32(1000+revision%2)).Quota("*", 1100).EvictingBuffer(8, chat).With(priced),
		object.Pool("h100", "H100").Admit("interactive").Guarantee("batch", 100).Buffer(4, chat),
	}
}

func namespaceOf(wave int) string { return fmt.Sprint("team-", wave/wavesPerNamespace) }

func gangOf(wave int) string { return fmt.Sprint("gang-", wave) }

// podsOf draws a wave. Whatever could be a key in the scheduler is new each time.
func podsOf(wave int) []*v1.Pod {
	random := rand.New(rand.NewPCG(1, uint64(wave)))
	pods := make([]*v1.Pod, waveSize)
	for i := range pods {
		name := fmt.Sprintf("pod-%d-%d", wave, i)
		pod := object.Pod(name).GPUs([]int{1, 1, 1, 1, 1, 1, 2, 2, 2, 4}[random.IntN(10)])
		switch {
		case i < gangSize:
			pod = object.Member(gangOf(wave)).Named(name).GPUs(2)
		case i == 10:
			pod.Lane(name)
		case i == 20:
			pod.Select(name, "nowhere")
		case i == 30:
			pod.Models("H100," + name).Tolerate(name)
		case i == 40:
			pod.GPUs(8)
		case i == 50:
			pod.GPUs(0)
		case random.IntN(4) == 0:
			pod.Lane("interactive")
		}
		pods[i] = pod.In(namespaceOf(wave)).Grace(time.Second).Build()[0].(*v1.Pod)
		pods[i].Labels[waveLabel] = fmt.Sprint(wave)
		pods[i].Spec.Containers[0].Resources.Requests[v1.ResourceCPU] = *resource.NewMilliQuantity(1000+random.Int64N(8000), resource.DecimalSI)
	}
	return pods
}
