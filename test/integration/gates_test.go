package integration

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/test/internal/object"
	"github.com/gpulane/gpulane/test/internal/stage"
)

// Kueue gates a pod until it has quota, then adds its flavour's labels and lifts the gate.
func TestGatedPodHoldsNothingUntilItIsAdmitted(t *testing.T) {
	c := newCluster(t)
	gated := object.Pod("queued").Lane("interactive").GPUs(1).With(func(pod *v1.Pod) {
		pod.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "kueue.x-k8s.io/admission"}}
	})
	c.start(
		object.Node("on-demand").GPUs(object.A100, 1), object.Node("spot").GPUs(object.A100, 1).Label("flavour", "spot"),
		object.Lane("interactive", 100).Gather(0, stage.DefaultPatience), object.Lane("batch", 0).Evictable(),
		object.Pool("a100").Guarantee("interactive", 1).Admit("batch"), gated)

	c.put(object.Pod("later").GPUs(1).Only("on-demand"), object.Pod("last").GPUs(1).Only("spot"))
	c.wantOn("later", "on-demand")
	c.wantOn("last", "spot")
	c.wantPool("a100", stage.Figures(2, 0), func(status v1alpha1.GPUPoolStatus) error {
		if status.WaitingPods != 0 {
			return fmt.Errorf("%d pods wait, want none", status.WaitingPods)
		}
		return nil
	})
	c.settle()
	c.wantEqual("the reason", stage.Scheduled(c.wantPod("queued", exists)).Reason, v1.PodReasonSchedulingGated)
	c.wantOn("last", "spot")

	c.remove("later", "last")
	c.patch("queued", `{"spec": {"schedulingGates": null, "nodeSelector": {"flavour": "spot"}}}`)
	c.wantOn("queued", "spot")
}
