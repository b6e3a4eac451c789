package integration

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/test/internal/object"
)

// The fleet is larger than the shortlist of 8, which packing fills with other nodes than these pods need.
func TestPlacementLooksBeyondTheShortlist(t *testing.T) {
	const nodes = 12
	c := newCluster(t)
	c.start(a100Nodes(nodes, 8)...)

	c.run("replicas are packed", func(c *cluster) {
		c.put(object.Pod("packed").GPUs(1).Deployment(3))
		c.wantEqual("nodes in use", len(c.wantApp("packed", 3, 0).ByNode()), 1)
	})
	c.run("preferred node affinity", func(c *cluster) {
		c.put(gpuPod().Prefer(v1.LabelHostname, "gpu-9"))
		c.wantOn("pod", "gpu-9")
	})
	c.run("ScheduleAnyway spread", func(c *cluster) {
		c.put(object.Pod("spread").GPUs(1).PreferSpreadOver(v1.LabelHostname).Times(nodes))
		c.wantEqual("nodes in use", len(c.wantApp("spread", nodes, 0).ByNode()), nodes)
	})
	c.run("required anti-affinity", func(c *cluster) {
		c.put(object.Pod("apart").GPUs(1).OnePerNode().Times(nodes + 1))
		apart := c.wantApp("apart", nodes, 1)
		c.wantEqual("nodes in use", len(apart.ByNode()), nodes)
		c.wantWaiting(apart.Waiting[0].Name, "anti-affinity")

		c.remove(apart.Running[0].Name)
		c.wantOn(apart.Waiting[0].Name, apart.Running[0].Spec.NodeName)
	})
}
