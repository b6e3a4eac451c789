package object

import (
	"maps"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// NodeBuilder builds a Node.
type NodeBuilder struct{ node v1.Node }

// Node starts a node with 64 CPUs, 512Gi of memory and no GPUs.
func Node(name string) *NodeBuilder {
	return &NodeBuilder{v1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelHostname: name}},
		Status: v1.NodeStatus{Capacity: v1.ResourceList{
			v1.ResourceCPU:    resource.MustParse("64"),
			v1.ResourceMemory: resource.MustParse("512Gi"),
			v1.ResourcePods:   resource.MustParse("110"),
		}},
	}}
}

// GPUs adds devices, with their vendor's labels.
func (b *NodeBuilder) GPUs(model Model, count int) *NodeBuilder {
	maps.Copy(b.node.Labels, model.labels)
	if model.countLabel != "" {
		b.Label(model.countLabel, strconv.Itoa(count))
	}
	return b.Offer(model.resource, count)
}

// TimeSliced advertises each of the node's NVIDIA GPUs several times.
func (b *NodeBuilder) TimeSliced(replicas int) *NodeBuilder {
	devices := b.node.Status.Capacity[NVIDIA]
	return b.Offer(NVIDIA, int(devices.Value())*replicas).
		Label("nvidia.com/gpu.replicas", strconv.Itoa(replicas)).
		Label("nvidia.com/gpu.sharing-strategy", "time-slicing")
}

// Offer advertises a resource, and adds no label.
func (b *NodeBuilder) Offer(name v1.ResourceName, units int) *NodeBuilder {
	b.node.Status.Capacity[name] = count(units)
	return b
}

// CPU sets the node's CPUs.
func (b *NodeBuilder) CPU(cpus int) *NodeBuilder { return b.Offer(v1.ResourceCPU, cpus) }

// Ready gives the node the condition that a kubelet would, for a cluster that has none.
func (b *NodeBuilder) Ready() *NodeBuilder {
	b.node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}}
	return b
}

// Label sets a label.
func (b *NodeBuilder) Label(key, value string) *NodeBuilder {
	b.node.Labels[key] = value
	return b
}

// Taint adds a NoSchedule taint.
func (b *NodeBuilder) Taint(key, value string) *NodeBuilder {
	b.node.Spec.Taints = append(b.node.Spec.Taints, v1.Taint{Key: key, Value: value, Effect: v1.TaintEffectNoSchedule})
	return b
}

// Build implements Builder.
func (b *NodeBuilder) Build() []runtime.Object { return []runtime.Object{b.build()} }

func (b *NodeBuilder) build() *v1.Node {
	node := b.node.DeepCopy()
	node.Status.Allocatable = node.Status.Capacity
	return node
}

func count(units int) resource.Quantity {
	return *resource.NewQuantity(int64(units), resource.DecimalSI)
}
