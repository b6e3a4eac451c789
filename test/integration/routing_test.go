package integration

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/test/internal/object"
)

// route is where a pod is sent, and the keys of the NoSchedule taints that it tolerates.
type route struct {
	Scheduler string
	Taints    []string
}

func (u *tenant) routeOf(builder *object.PodBuilder) (r route) {
	u.c.t.Helper()
	pod, err := u.try(builder)
	u.c.must(err)
	r.Scheduler = pod.Spec.SchedulerName
	for _, toleration := range pod.Spec.Tolerations {
		if toleration.Effect != v1.TaintEffectNoExecute {
			r.Taints = append(r.Taints, toleration.Key)
		}
	}
	slices.Sort(r.Taints)
	return r
}

func (u *tenant) isRouted() bool {
	pod, err := u.try(stockPod().GPUs(1))
	return err == nil && pod.Spec.SchedulerName == v1alpha1.SchedulerName
}

func TestRoutingSendsGPUPodsToGpulane(t *testing.T) {
	c := newCluster(t)
	user := c.underPolicy("route-gpu-pods", (*tenant).isRouted)

	ours := func(taints ...string) route { return route{v1alpha1.SchedulerName, taints} }
	untouched := route{Scheduler: v1.DefaultSchedulerName}
	twice := func(pod *v1.Pod) {
		second := pod.Spec.Containers[0]
		second.Name = "second"
		pod.Spec.Containers = append(pod.Spec.Containers, second)
	}
	for name, tc := range map[string]struct {
		pod  *object.PodBuilder
		want route
	}{
		"NVIDIA":            {stockPod().GPUs(1), ours("nvidia.com/gpu")},
		"two containers":    {stockPod().GPUs(1).With(twice), ours("nvidia.com/gpu")},
		"an init container": {stockPod().Limit("amd.com/gpu", 1).With(onlyAtStart), ours("amd.com/gpu")},
		"Intel":             {stockPod().Limit("gpu.intel.com/i915", 1), ours("gpu.intel.com/i915")},
		"a MIG slice":       {stockPod().Limit("nvidia.com/mig-1g.5gb", 1), ours("nvidia.com/gpu", "nvidia.com/mig-1g.5gb")},
		"a claim":           {stockPod().With(withClaim), ours()},
		"ours already":      {gpuPod(), ours("nvidia.com/gpu")},
		"tolerant already":  {stockPod().GPUs(1).With(tolerating(v1.Toleration{Key: "nvidia.com/gpu", Operator: v1.TolerationOpExists})), ours("nvidia.com/gpu")},
		"no GPU":            {stockPod().CPU(1), untouched},
		"0 GPUs":            {stockPod().GPUs(0), untouched},
		"on a node":         {stockPod().GPUs(1).With(skippingSchedulers), untouched},
		"another scheduler": {gpuPod().With(scheduledBy("volcano")), route{Scheduler: "volcano"}},
	} {
		c.run(name, func(c *cluster) { c.wantEqual("the route", user.routeOf(tc.pod), tc.want) })
	}

	c.start(object.Node("gpu-0").GPUs(object.A100, 2).Taint("nvidia.com/gpu", "present"), stockPod().In(user.namespace).GPUs(1).Deployment(2))
	c.wantEqual("the replicas", c.wantApp("pod", 2, 0).ByNode(), map[string]int{"gpu-0": 2})
}
