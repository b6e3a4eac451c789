package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/test/internal/object"
)

// laneUses is a check for wantPool.
func laneUses(lane string, gpus int64) func(v1alpha1.GPUPoolStatus) error {
	return func(status v1alpha1.GPUPoolStatus) error {
		for _, use := range status.Lanes {
			if use.Name == lane && use.Used == gpus {
				return nil
			}
		}
		return fmt.Errorf("lanes use %+v, want %d GPUs for %s", status.Lanes, gpus, lane)
	}
}

func TestGuaranteeIsLentOnlyToPodsThatCanBeEvicted(t *testing.T) {
	c := newSharedCluster(t)
	c.start(object.Node("gpu-0").GPUs(object.A100, 4), object.Lane("embeddings", 50),
		object.Pool("a100").Guarantee("interactive", 3).Admit("embeddings").Admit("batch"))
	c.put(object.Pod("index").Lane("embeddings").GPUs(1).Times(2))
	c.wantWaiting(c.wantApp("index", 1, 1).Waiting[0].Name, "[GuaranteeProtected]")

	c.occupy(trainer(1).Grace(time.Second), trainer(2), trainer(3))
	c.occupy(chatPod())
	c.wantPool("a100", statusIs(v1alpha1.GPUPoolStatus{
		ObservedGeneration: 1, Nodes: 1, Capacity: 4, Used: 4, Lent: 2, WaitingPods: 1,
		Lanes: []v1alpha1.LaneUse{
			{Name: "batch", Used: 2, Borrowed: 2},
			{Name: "embeddings", Used: 1, Borrowed: 1, WaitingPods: 1},
			{Name: "interactive", Used: 1, Guaranteed: 3, Lent: 2},
		},
	}))
	c.wantEvicted("train-1")
}

func TestNamespaceReclaimsItsGuaranteeAndKeepsIt(t *testing.T) {
	study := func(name string) *object.PodBuilder { return object.Pod(name).In("research").GPUs(1) }
	c := newSharedCluster(t)
	c.start(object.Namespace("research"), object.Node("gpu-0").GPUs(object.A100, 2), object.Pool("a100").GuaranteeNamespace("research", 1))
	c.occupy(trainer(1).Grace(time.Second), trainer(2).Grace(time.Second))

	c.occupy(study("covered"))
	c.put(study("extra"))
	c.wantWaiting("research/extra", "[GPUsBusy]")
	c.wantEvicted("train-1")

	// The covered pod has the lowest priority, yet a higher lane passes over it.
	c.occupy(chatPod())
	c.put(chatPod().Named("second"))
	c.wantWaiting("second", "[GuaranteeProtected]")
	c.wantEvicted("train-1", "train-2")
}

func TestGuaranteeGetsTheNextFreeGPUBehindABacklog(t *testing.T) {
	c := newSharedCluster(t)
	// minRuntime rules out reclaim.
	c.start(object.Lane("batch", 0).Evictable().MinRuntime(time.Hour), object.Namespace("research"),
		object.Node("gpu-0").GPUs(object.A100, 2), object.Pool("a100").GuaranteeNamespace("research", 1))
	c.occupy(trainer(1), trainer(2))
	// Ages are whole seconds, so only a priority puts all of the backlog ahead for certain.
	c.put(backlogPod().Priority(priority(1)).Times(1000), object.Pod("study").In("research").GPUs(1))
	c.wantWaiting("research/study")

	c.finish("train-1")
	c.wantOn("research/study", "gpu-0")
	c.finish("train-2")
	c.wantApp("backlog", 1, 999)
	c.wantEvicted()
}
