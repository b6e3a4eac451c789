package integration

import (
	"testing"

	"github.com/gpulane/gpulane/test/internal/object"
)

func TestIncidentIsToldInOneMessage(t *testing.T) {
	c := newCluster(t)
	c.start(object.Incident()...)
	c.put(object.IncidentPod().Deployment(2))

	causes := []string{"[GPUsBusy] gpu-1", "[GPUsStranded] gpu-2", "[SelectorMismatch] gpu-3", "[ScaleUpMismatch]"}
	for _, pod := range c.wantApp("chat", 0, 2).Waiting {
		message := c.wantWaiting(pod.Name, causes...)
		c.wantMention(message, "2 A100 GPUs are idle", "nvidia-a100", "free 6 cpu")
		c.wantNoMention(message, "cpu-1", "cpu-2", "nightly-training", "log-agent")
		c.wantMention(c.wantEvent(pod.Name, "FailedScheduling"), causes...)
	}

	// Each fix that the message gives frees one GPU.
	c.remove("platform/log-agent")
	c.wantEqual("replicas", c.wantApp("chat", 1, 1).ByNode(), map[string]int{"gpu-2": 1})
	c.put(object.Node("gpu-3").CPU(12).GPUs(object.A100, 1).Label("accelerator", "a100"))
	c.wantEqual("replicas", c.wantApp("chat", 2, 0).ByNode(), map[string]int{"gpu-2": 1, "gpu-3": 1})
}

func TestMessagesNameOnlyPodsOfTheSameNamespace(t *testing.T) {
	c := newCluster(t)
	c.start(
		object.Namespace("research"), object.Node("gpu-1").GPUs(object.A100, 2),
		object.Pod("secret-project").In("research").GPUs(1).AlreadyOn("gpu-1"),
		object.Pod("neighbour").GPUs(1).AlreadyOn("gpu-1"),
		gpuPod(),
	)
	c.wantNoMention(c.wantWaiting("pod", "[GPUsBusy]", "neighbour"), "secret-project")
	c.wantNoMention(c.wantEvent("pod", "FailedScheduling"), "secret-project")
}

func TestSmallerNodesAreNotToldAsLikeTheLargest(t *testing.T) {
	c := newCluster(t)
	c.start(object.Node("large").GPUs(object.A100, 8), object.Node("small").GPUs(object.A100, 1), object.Pod("pod").GPUs(9))
	c.wantNoMention(c.wantWaiting("pod", "[RequestExceedsNode]", "large", "has 8 nvidia.com/gpu"), "more like it")
}

// A pool that lists an unknown lane is invalid, so that advice would stop everyone.
func TestUnknownLaneIsNotRecommendedToAPool(t *testing.T) {
	c := newCluster(t)
	c.start(object.Node("gpu-1").GPUs(object.A100, 1), object.Pool("a100").Admit("batch"), gpuPod().Lane("bacth"))
	c.wantNoMention(c.wantHeld("pod", "[UnknownLane]"), "add bacth to the pool")
}

func TestHideNodeDetails(t *testing.T) {
	c := newCluster(t)
	c.put(object.Incident()...)
	c.startWithConfig(fitArgs("{hideNodeDetails: true}"),
		object.Node("gpu-4").GPUs(object.H100, 1).Taint("reserved-for", "acme"),
		object.IncidentPod(), gpuPod().Models("H100"))

	details := []string{"gpu-1", "gpu-2", "gpu-3", "gpu-4", "nvidia-a100", "a100-new", "reserved-for", "acme"}
	for pod, causes := range map[string][]string{
		"chat": {"[GPUsBusy]", "[GPUsStranded]", "[SelectorMismatch]", "[ScaleUpMismatch]"},
		"pod":  {"[TaintNotTolerated]"},
	} {
		c.wantNoMention(c.wantWaiting(pod, causes...), details...)
		c.wantNoMention(c.wantEvent(pod, "FailedScheduling"), details...)
	}
}

func TestRolloutThatWaitsForItsOwnGPU(t *testing.T) {
	c := newCluster(t)
	chat := object.Pod("chat").GPUs(1)
	c.start(object.Node("gpu-1").GPUs(object.A100, 1), chat.Deployment(1))
	c.wantApp("chat", 1, 0)

	c.put(chat.Annotate("revision", "2").Deployment(1))
	c.wantWaiting(c.wantApp("chat", 1, 1).Waiting[0].Name, "Needs a change.", "[RolloutDeadlock]")
}
