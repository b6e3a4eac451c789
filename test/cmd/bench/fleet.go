package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/test/internal/object"
)

const (
	groupLabel = "example.com/node-group"
	// measuredApp labels the pods that a scheduler is to place.
	measuredApp = "measured"
)

// nodeGroup is a kind of node. A fleet has each in turn.
type nodeGroup struct {
	model    string
	labels   object.Model
	resource v1.ResourceName
	gpus     int
}

var nodeGroups = []nodeGroup{
	{"H100", object.H100, object.NVIDIA, 8},
	{"A100", object.A100, object.NVIDIA, 8},
	{"A10", object.A10, object.NVIDIA, 4},
	{"T4", object.T4, object.NVIDIA, 4},
	{"MI300X", object.MI300X, object.AMD, 8},
}

// many is a builder whose objects are created side by side.
type many []object.Builder

func (m many) Build() (objects []runtime.Object) {
	for _, builder := range m {
		objects = append(objects, builder.Build()...)
	}
	return objects
}

func nodeName(i int) string { return fmt.Sprintf("gpu-%05d", i) }

func fleet(size int) (nodes many) {
	for i := range size {
		group := nodeGroups[i%len(nodeGroups)]
		node := object.Node(nodeName(i)).GPUs(group.labels, group.gpus).Taint(string(group.resource), "").
			Label(groupLabel, group.model).Label(v1.LabelTopologyZone, fmt.Sprint("zone-", i%3))
		for j := range 10 {
			node.Label(fmt.Sprint("example.com/label-", j), fmt.Sprint(i%(j+2)))
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// pools have a limit and a quota that are checked but never reached, and a warm buffer.
func pools(nodes int) (all many) {
	for _, group := range nodeGroups {
		capacity := int32(nodes / len(nodeGroups) * group.gpus)
		all = append(all, object.Pool(strings.ToLower(group.model), group.model).
			Admit(v1alpha1.LaneInteractive).Limit(v1alpha1.LaneBatch, capacity*9/10).Quota(v1.NamespaceDefault, capacity*95/100).
			Buffer(1+capacity/500, object.Pod("chat").Lane(v1alpha1.LaneInteractive).GPUs(1).CPU(4).Memory("16Gi")))
	}
	return all
}

// shapeFunc gives a pod its requests.
type shapeFunc func(*object.PodBuilder, *rand.Rand)

func identical(pod *object.PodBuilder, _ *rand.Rand) {
	pod.GPUs(1).CPU(4).Memory("16Gi").Tolerate(string(object.NVIDIA))
}

func mixed(pod *object.PodBuilder, random *rand.Rand) {
	group := nodeGroups[random.IntN(len(nodeGroups))]
	// Stock spreads, and would soon have no place for a larger pod.
	gpus := 1 + random.IntN(group.gpus/4)
	pod.Limit(group.resource, gpus).CPU(gpus*(1+random.IntN(7))).Memory(fmt.Sprintf("%dGi", gpus*(8+random.IntN(48)))).
		Select(groupLabel, group.model).Tolerate(string(group.resource)).Lane([]string{v1alpha1.LaneInteractive, v1alpha1.LaneBatch}[random.IntN(2)])
}

func arrivals(count int, scheduler string, shape shapeFunc) (pods many) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range count {
		pod := object.Pod(measuredApp).Named(fmt.Sprint(scheduler, "-", i)).With(func(pod *v1.Pod) { pod.Spec.SchedulerName = scheduler })
		shape(pod, random)
		pods = append(pods, pod)
	}
	return pods
}

// residents are pods that are on their nodes already. The first two on each hold a GPU.
func residents(count, nodes int) (pods many) {
	for i := range count {
		group := nodeGroups[i%nodes%len(nodeGroups)]
		pod := object.Pod("resident").Named(fmt.Sprint("resident-", i)).CPU(1).Memory(fmt.Sprintf("%dMi", 512+i%1021)).
			Tolerate(string(group.resource)).AlreadyOn(nodeName(i % nodes))
		if i < 2*nodes {
			pod.Limit(group.resource, 1)
		}
		pods = append(pods, pod)
	}
	return pods
}
