package integration

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/test/internal/object"
	"github.com/gpulane/gpulane/test/internal/sandbox"
	"github.com/gpulane/gpulane/test/internal/stage"
)

// a100sThroughDRA is the node dra-0, NVIDIA's class, and the template one-gpu.
func a100sThroughDRA(gpus int) []object.Builder {
	return []object.Builder{
		object.Node("dra-0"), object.Slice("dra-0", object.A100Device, gpus),
		object.DeviceClass(object.NVIDIADriver, object.NVIDIA), object.ClaimTemplate("one-gpu", object.NVIDIADriver, 1),
	}
}

func TestDRAServesEachVendor(t *testing.T) {
	c := newCluster(t)
	c.start()
	for _, vendor := range []struct {
		name, driver, model, memory string
		device                      object.Device
	}{
		{"nvidia", object.NVIDIADriver, "A100", "80GB", object.A100Device},
		{"amd", object.AMDDriver, "MI300X", "192GB", object.MI300XDevice},
		{"intel", object.IntelDriver, "B60", "24GB", object.B60Device},
	} {
		c.run(vendor.name, func(c *cluster) {
			pod := func(suffix string) *object.PodBuilder {
				return object.Pod(vendor.name + suffix).ClaimsFrom(vendor.name)
			}
			// Each missing piece is named, and the pod is retried when it comes.
			c.put(object.Node(vendor.name), pod("").Models(vendor.model).Annotate(v1alpha1.AnnotationMinGPUMemory, vendor.memory))
			c.wantWaiting(vendor.name, "[ResourceClaimMissing]")
			c.put(object.ClaimTemplate(vendor.name, vendor.driver, 1))
			c.wantWaiting(vendor.name, "[DeviceClassMissing]", vendor.driver)
			c.put(object.DeviceClass(vendor.driver, ""))
			c.wantWaiting(vendor.name, "[DRADriverMissing]")
			c.put(object.Slice(vendor.name, vendor.device, 1))
			c.wantOn(vendor.name, vendor.name)

			c.put(pod("-other").Models("H100"), pod("-next"))
			c.wantWaiting(vendor.name+"-other", "[ModelMismatch]", "has "+vendor.model)
			c.wantWaiting(vendor.name+"-next", "[GPUsBusy]")
			c.finish(vendor.name)
			c.wantOn(vendor.name+"-next", vendor.name)
		})
	}
}

func TestDRALimitAndBufferSpanBothKindsOfNode(t *testing.T) {
	c := newCluster(t)
	c.put(a100sThroughDRA(4)...)
	c.start(object.Node("plugin-0").GPUs(object.A100, 2), object.Claim("shared", object.NVIDIADriver, 1),
		object.Pool("a100", "A100").Admit("interactive").Limit("batch", 3))

	// An extended resource and its generated claim count once, and so does a shared claim.
	c.occupy(backlogPod().Named("plugin").Only("plugin-0"), backlogPod().Named("extended").Only("dra-0"))
	c.put(object.Pod("sharer").Uses("shared").Times(3))
	c.wantApp("sharer", 3, 0)
	c.wantEqual("the pool's capacity", c.wantPool("a100", stage.Figures(3, 0)).Capacity, int64(6))
	c.put(object.Pod("claimant").ClaimsFrom("one-gpu").Times(3))
	for _, pod := range c.wantApp("claimant", 0, 3).Waiting {
		c.wantHeld(pod.Name, "[LaneLimitReached]", "holds 3 of the 3")
	}

	// One of the two slots is the device plugin's last GPU, so claims get one of the other two.
	c.put(object.Pool("a100", "A100").Buffer(2, chatPod()))
	c.wantWaiting(c.wantApp("claimant", 1, 2).Waiting[0].Name, "[WarmBufferProtected]")
	c.wantPool("a100", stage.Figures(4, 2))
	c.put(chatPod().Times(2))
	c.wantEqual("the interactive pods", c.wantApp("chat", 2, 0).ByNode(), map[string]int{"dra-0": 1, "plugin-0": 1})
}

func TestDRATaintedDevicesAreNotFree(t *testing.T) {
	c := newCluster(t)
	c.apply(`{apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule, metadata: {name: repair}, spec: {deviceSelector: {device: gpu-1}, taint: {key: repair, effect: NoSchedule}}}`)
	c.put(a100sThroughDRA(2)...)
	c.start(object.Pod("pair").GPUs(2))
	c.wantWaiting("pair", "[DevicesUnhealthy]", "1 are tainted")
	c.deleteObject(stage.DeviceTaintRules, "repair")
	c.wantOn("pair", "dra-0")
}

func TestDRAReclaimAndRefill(t *testing.T) {
	c := newSharedCluster(t)
	c.put(a100sThroughDRA(3)...)
	c.start()
	claimant := func(n int) *object.PodBuilder {
		return object.Pod("train").Named(fmt.Sprint("train-", n)).Priority(priority(n)).Grace(time.Hour).ClaimsFrom("one-gpu")
	}
	c.occupy(claimant(1), trainer(2), claimant(3))

	c.put(object.Pod("chat").Lane("interactive").ClaimsFrom("one-gpu"))
	c.wantRoomKept("chat", "dra-0")
	// The victim's claim outlasts it by a moment, in which nobody else may go.
	c.remove("train-1")
	c.wantOn("chat", "dra-0")
	c.wantEvicted("train-1")

	c.put(object.Pool("a100").EvictingBuffer(1, chatPod()))
	c.wantEvicted("train-1", "train-2")
	c.remove("train-2")
	c.wantPool("a100", stage.Figures(2, 1))
	c.wantEvicted("train-1", "train-2")
}

func TestDRAExamplesDoWhatTheySay(t *testing.T) {
	c := newCluster(t)
	c.must(c.ApplyPath(t.Context(), "manifests/examples/dra"))
	c.start()
	c.wantOn("claimed", "dra-1")
	c.wantOn("requested", "dra-1")

	c.wantMention(c.wantCLI(0, "nodes"), "dra-1", "H100", "through DRA")
	c.wantMention(c.wantCLI(1, "explain", "-f", c.example("dra/too-many/job.yaml")), "2 of 3 replicas fit", "[GPUsBusy]")
}

func (c *cluster) example(name string) string {
	c.t.Helper()
	root, err := sandbox.Root()
	c.must(err)
	return filepath.Join(root, "manifests", "examples", name)
}
