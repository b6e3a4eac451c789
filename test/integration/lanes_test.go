package integration

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/test/internal/object"
)

func (c *cluster) wantLane(ref, lane string) {
	c.t.Helper()
	c.wantEqual("the assigned lane of "+ref, c.wantRunning(ref).Annotations[v1alpha1.AnnotationAssignedLane], lane)
}

func TestLaneIsWrittenAtBinding(t *testing.T) {
	c := newCluster(t)
	c.start(
		object.Node("gpu-1").GPUs(object.A100, 8), object.Lane("embeddings", 50),
		object.Namespace("search").Label(v1alpha1.LabelDefaultLane, "embeddings"),
		object.Pod("plain").GPUs(1),
		object.Pod("labelled").GPUs(1).Lane("embeddings"),
		object.Pod("by-namespace").In("search").GPUs(1),
		object.Pod("label-wins").In("search").GPUs(1).Lane("interactive"),
		object.Pod("forged").GPUs(1).Annotate(v1alpha1.AnnotationAssignedLane, "interactive"),
	)
	c.wantLane("plain", "batch")
	c.wantLane("labelled", "embeddings")
	c.wantLane("search/by-namespace", "embeddings")
	c.wantLane("search/label-wins", "interactive")
	c.wantLane("forged", "batch")
}

func TestNeitherForgingNorRelabellingEscapesALimit(t *testing.T) {
	c := newCluster(t)
	c.start(object.Node("gpu-1").GPUs(object.A100, 8), object.Pool("a100").Admit("interactive").Limit("batch", 1), object.Pod("first").GPUs(1))
	c.wantLane("first", "batch")

	c.patch("first", `{"metadata": {"labels": {"gpulane.dev/lane": "interactive"}}}`)
	c.put(object.Pod("forged").GPUs(1).Annotate(v1alpha1.AnnotationAssignedLane, "interactive"))
	c.wantHeld("forged", "[LaneLimitReached] lane batch holds 1 of the 1")
}

func TestLaneAdmitsOnlySelectedNamespaces(t *testing.T) {
	c := newCluster(t)
	c.start(
		object.Node("gpu-1").GPUs(object.A100, 8), object.Lane("experiments", -10).ForNamespaces("team", "research"),
		object.Namespace("research").Label("team", "research"), object.Namespace("sales"),
		gpuPod().In("research").Lane("experiments"), gpuPod().In("sales").Lane("experiments"),
	)
	c.wantLane("research/pod", "experiments")
	c.wantHeld("sales/pod", "[LaneNotAllowed]", "team=research")

	c.put(object.Namespace("sales").Label("team", "research"))
	c.wantLane("sales/pod", "experiments")
}

func TestDedicatedPoolIsClosedToOtherLanes(t *testing.T) {
	c := newCluster(t)
	c.start(
		object.Node("h100").GPUs(object.H100, 8), object.Node("t4").GPUs(object.T4, 1),
		object.Pool("serving", "H100").Admit("interactive"),
		object.Pod("any-model").GPUs(1), object.Pod("trespasser").GPUs(1).Models("H100"),
		object.Pod("chat").GPUs(1).Models("H100").Lane("interactive"),
	)
	c.wantOn("any-model", "t4")
	c.wantOn("chat", "h100")
	c.wantHeld("trespasser", "[LaneNotAllowed] pool serving admits only lane interactive")
}

func TestOtherSchedulersPodsCountInTheirNamespacesDefaultLane(t *testing.T) {
	c := newCluster(t)
	c.start(
		object.Node("gpu-1").GPUs(object.A100, 8), object.Lane("embeddings", 50),
		object.Namespace("search").Label(v1alpha1.LabelDefaultLane, "embeddings"),
		object.Pool("a100").Limit("embeddings", 2).Admit("batch").Quota("search", 2),
		object.Pod("foreign").In("search").GPUs(2).Lane("batch").AlreadyOn("gpu-1"),
		object.Pod("same-lane").GPUs(1).Lane("embeddings"),
		object.Pod("same-namespace").In("search").GPUs(1).Lane("batch"),
	)
	c.wantHeld("same-lane", "[LaneLimitReached] lane embeddings holds 2 of the 2")
	c.wantHeld("search/same-namespace", "[NamespaceLimitReached] namespace search holds 2 of the 2")

	c.remove("search/foreign")
	c.wantRunning("same-lane")
	c.wantRunning("search/same-namespace")
}

func TestPolicyChangesReachWaitingPods(t *testing.T) {
	chat := object.Pod("chat").Lane("interactive").GPUs(1)
	pool := func(limit, slots int32) object.Builder {
		return object.Pool("a100").Admit("interactive").Limit("embeddings", limit).Buffer(slots, chat)
	}
	c := newCluster(t)
	c.start(object.Node("gpu-1").GPUs(object.A100, 8), pool(2, 2), object.Pod("index").Lane("embeddings").GPUs(1).Times(9))
	wantIndex := func(running int, reason func(string, ...string) string, cause string) {
		t.Helper()
		for _, pod := range c.wantApp("index", running, 9-running).Waiting {
			reason(pod.Name, cause)
		}
	}
	wantIndex(0, c.wantHeld, "[UnknownLane]")

	c.put(object.Lane("embeddings", 50))
	wantIndex(2, c.wantHeld, "[LaneLimitReached]")

	c.put(pool(100, 2))
	wantIndex(6, c.wantWaiting, "[WarmBufferProtected]")

	c.put(pool(100, 1))
	wantIndex(7, c.wantWaiting, "[WarmBufferProtected]")

	// A lower limit evicts nothing.
	c.put(pool(1, 0))
	wantIndex(7, c.wantHeld, "[LaneLimitReached]")

	c.must(c.Dynamic.Resource(v1alpha1.GPUPoolResource).Delete(t.Context(), "a100", metav1.DeleteOptions{}))
	wantIndex(8, c.wantWaiting, "[GPUsBusy]")
}
