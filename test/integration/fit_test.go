package integration

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/test/internal/object"
)

func TestEverydayManifestsNeedOnlyTheSchedulerName(t *testing.T) {
	const gke = "cloud.google.com/gke-accelerator"
	c := newCluster(t)
	c.start(
		object.Node("cpu"),
		object.Node("v100").Offer(object.NVIDIA, 1).Label("accelerator", "nvidia-tesla-v100"),
		object.Node("gke").Offer(object.NVIDIA, 1).Label(gke, "nvidia-tesla-t4").Taint("nvidia.com/gpu", "present"),
		object.Node("eks").Offer(object.NVIDIA, 1).Label(v1.LabelInstanceTypeStable, "g5.xlarge"),
		object.Node("platform").Offer(object.NVIDIA, 1).Label("elastisys.io/node-type", "gpu").Taint("elastisys.io/node-type", "gpu"),
		object.Node("operator").GPUs(object.A100, 8),
		object.Node("amd").GPUs(object.MI300X, 8),
		object.Node("intel").GPUs(object.Flex170, 2),
	)
	for _, tc := range []struct {
		name string
		pod  *object.PodBuilder
		// Either the pod runs on node, or it waits with cause.
		node, cause string
	}{
		{name: "accelerator selector", pod: gpuPod().Select("accelerator", "nvidia-tesla-v100"), node: "v100"},
		{name: "GKE selector and toleration", pod: gpuPod().Select(gke, "nvidia-tesla-t4").Tolerate("nvidia.com/gpu"), node: "gke"},
		{name: "GKE selector without toleration", pod: gpuPod().Select(gke, "nvidia-tesla-t4"), cause: "[TaintNotTolerated]"},
		{name: "affinity on gpu.present", pod: gpuPod().Require("nvidia.com/gpu.present", "true"), node: "operator"},
		{name: "affinity on instance type", pod: gpuPod().Require(v1.LabelInstanceTypeStable, "g5.xlarge", "g5.2xlarge"), node: "eks"},
		{name: "platform label and toleration", pod: gpuPod().Require("elastisys.io/node-type", "gpu").Tolerate("elastisys.io/node-type"), node: "platform"},
		{name: "platform label without toleration", pod: gpuPod().Require("elastisys.io/node-type", "gpu"), cause: "[TaintNotTolerated]"},
		{name: "several GPUs by a limit alone", pod: object.Pod("pod").GPUs(8), node: "operator"},
		{name: "more GPUs than any node has", pod: object.Pod("pod").GPUs(9), cause: "[RequestExceedsNode]"},
		{name: "AMD", pod: object.Pod("pod").Limit(object.AMD, 2), node: "amd"},
		{name: "Intel", pod: object.Pod("pod").Limit(object.Intel, 1), node: "intel"},
		{name: "no GPU", pod: object.Pod("pod").CPU(1), node: "cpu"},
	} {
		c.run(tc.name, func(c *cluster) { c.wantOutcome(tc.pod, tc.node, tc.cause) })
	}
}

func TestAnnotationsChooseTheDevice(t *testing.T) {
	c := newCluster(t)
	c.start(
		object.Node("t4-shared").GPUs(object.T4, 1).TimeSliced(4),
		object.Node("a10").GPUs(object.A10, 1),
		object.Node("a100").GPUs(object.A100, 1),
		object.Node("h100").GPUs(object.H100, 1),
		object.Node("unlabelled").Offer(object.NVIDIA, 1),
		object.Node("amd").GPUs(object.MI300X, 1),
		object.Node("intel").GPUs(object.Flex170, 1),
	)
	const (
		memory    = v1alpha1.AnnotationMinGPUMemory
		compute   = v1alpha1.AnnotationMinComputeCapability
		backend   = v1alpha1.AnnotationBackend
		exclusive = v1alpha1.AnnotationExclusive
	)
	for _, tc := range []struct {
		name        string
		pod         *object.PodBuilder
		node, cause string
	}{
		{name: "A10 is not A100", pod: gpuPod().Models("a10"), node: "a10"},
		{name: "any of the models", pod: gpuPod().Models("B200,H100"), node: "h100"},
		{name: "absent model", pod: gpuPod().Models("L40S"), cause: "[ModelMismatch]"},
		{name: "memory as sold", pod: gpuPod().Models("A10,H100").Annotate(memory, "80GB"), node: "h100"},
		{name: "memory as reported", pod: gpuPod().Annotate(memory, "80Gi"), node: "a100"},
		{name: "too much memory", pod: gpuPod().Annotate(memory, "141GB"), cause: "[GPUMemoryTooSmall]"},
		{name: "compute capability", pod: gpuPod().Annotate(compute, "8.9"), node: "h100"},
		{name: "too high a capability", pod: gpuPod().Annotate(compute, "10.0"), cause: "[ComputeCapabilityTooLow]"},
		{name: "cuda", pod: gpuPod().Models("A100").Annotate(backend, "cuda"), node: "a100"},
		{name: "hip", pod: object.Pod("pod").Limit(object.AMD, 1).Annotate(backend, "hip"), node: "amd"},
		{name: "sycl", pod: object.Pod("pod").Limit(object.Intel, 1).Annotate(backend, "sycl"), node: "intel"},
		{name: "vulkan", pod: object.Pod("pod").Limit(object.AMD, 1).Annotate(backend, "vulkan"), node: "amd"},
		{name: "another vendor's backend", pod: gpuPod().Annotate(backend, "hip"), cause: "[BackendMismatch]"},
		{name: "a share will do", pod: gpuPod().Models("T4"), node: "t4-shared"},
		{name: "exclusive", pod: gpuPod().Models("T4,H100").Annotate(exclusive, "true"), node: "h100"},
		{name: "only shares", pod: gpuPod().Models("T4").Annotate(exclusive, "true"), cause: "[NotExclusive]"},
		{name: "unrevealed property", pod: gpuPod().Select(v1.LabelHostname, "unlabelled").Annotate(memory, "8GB"), cause: "[PropertyUnknown]"},
	} {
		c.run(tc.name, func(c *cluster) { c.wantOutcome(tc.pod, tc.node, tc.cause) })
	}
}

func TestNodeIsReadyBeforeItsDevicePlugin(t *testing.T) {
	c := newCluster(t)
	node := object.Node("gpu-1").Label("accelerator", "nvidia-tesla-v100")
	c.start(node, gpuPod())
	c.wantWaiting("pod", "May clear by itself.", "[DevicePluginMissing]", "gpu-1")

	c.put(node.Offer(object.NVIDIA, 1))
	c.wantOn("pod", "gpu-1")
}

func gpuPod() *object.PodBuilder { return object.Pod("pod").GPUs(1) }

// wantOutcome tries a pod named "pod", which must run on node or else wait with cause.
func (c *cluster) wantOutcome(pod *object.PodBuilder, node, cause string) {
	c.t.Helper()
	c.put(pod)
	defer c.remove("pod")
	if node != "" {
		c.wantOn("pod", node)
	} else {
		c.wantWaiting("pod", "Needs a change.", cause)
	}
}
