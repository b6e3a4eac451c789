package integration

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/test/internal/stage"
)

// scatter leaves one GPU free on each of two nodes, beside a Deployment's replica and a bare pod. It returns the replica's name.
func (c *sharedCluster) scatter(config string) string {
	c.t.Helper()
	return c.scatterWithGrace(config, time.Second)
}

func (c *sharedCluster) scatterWithGrace(config string, grace time.Duration) string {
	c.t.Helper()
	c.startWithConfig(config, fixture.Lane("batch").Gathers(time.Second, time.Hour), fixture.Node("gpu-0").Cards(fixture.A100, 2))
	c.put(fixture.App("small").GPUs(1).Grace(grace).Deployment(1))
	replica := c.wantApp("small", 1, 0).Running[0]
	c.put(fixture.Node("gpu-1").Cards(fixture.A100, 2))
	c.occupy(fixture.Pod("bare").GPUs(1).Only("gpu-1"))
	return replica.Name
}

func movableBatch() *fixture.LaneBuilder {
	return fixture.Lane("batch").Movable().Gathers(time.Second, time.Hour)
}

func TestAPodIsMovedForALargerOneOnceItsLaneAllows(t *testing.T) {
	c := newSharedCluster(t)
	moved := c.scatter("")
	c.put(fixture.Pod("large").GPUs(2))
	c.wantWaiting("large", "[Fragmented]", "Room is being gathered")
	c.wantEvicted()

	c.put(movableBatch())
	c.wantOn("large", "gpu-0")
	victim := c.wantEvicted(moved)[0]
	c.wantEqual("the place that was kept", stage.Condition(victim, v1alpha1.PodMoving).Message, "gpu-1")
	replacement := c.wantApp("small", 1, 0).Running[0]
	c.wantEqual("the replacement's node", replacement.Spec.NodeName, "gpu-1")
	c.wantEqual("the pod that it replaces", replacement.Annotations[v1alpha1.AnnotationReplacesMoved], moved)
}

func TestAMovedPodThatIsStillStoppingSaysThatItHasBeenReplaced(t *testing.T) {
	c := newSharedCluster(t)
	moved := c.scatterWithGrace("", time.Hour)
	c.put(movableBatch(), fixture.Pod("large").GPUs(2))
	c.wantPod(moved, func(pod *v1.Pod) error {
		if condition := stage.Condition(pod, v1alpha1.PodMoving); condition.Reason != "Replaced" {
			return fmt.Errorf("its condition is %+v", condition)
		}
		return nil
	})
}

func TestAPodIsMovedForAWarmSlot(t *testing.T) {
	c := newSharedCluster(t)
	moved := c.scatter("")
	c.put(movableBatch(), fixture.Lane("interactive").Rank(100).Gathers(time.Second, time.Hour), fixture.Pool("a100").Buffer(chatPod().GPUs(2).Buffer(1)))
	c.wantPool("a100", stage.Figures(2, 1))
	c.wantEvicted(moved)
	c.wantEqual("the replacement's node", c.wantApp("small", 1, 0).Running[0].Spec.NodeName, "gpu-1")
}

func TestADryRunMovesNothing(t *testing.T) {
	c := newSharedCluster(t)
	moved := c.scatter(reclaimArgs("{dryRun: true}"))
	c.put(movableBatch(), fixture.Pod("large").GPUs(2))
	c.wantMention(c.wantEvent(moved, "WouldEvict"), "move")
	c.wantWaiting("large", "[Fragmented]")
	c.wantEvicted()
}
