package policy

import (
	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/placement"
)

// Buffer is a validated warm buffer.
type Buffer struct {
	Name     string
	Lane     string
	Replicas int64
	// Evicts is whether pods are evicted to refill it.
	Evicts bool
	// GPUs, MilliCPU and Memory are the shape of one slot.
	GPUs, MilliCPU, Memory int64

	tolerations []v1.Toleration
}

// CanUse reports whether room on a node can be a slot of the buffer.
func (b *Buffer) CanUse(node *v1.Node, counted v1.ResourceName) bool {
	if node.Spec.Unschedulable || !placement.IsReady(node) {
		return false
	}
	for _, taint := range placement.Untolerated(node, b.tolerations) {
		if taint.Key != string(counted) {
			return false
		}
	}
	return true
}
