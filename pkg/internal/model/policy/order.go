package policy

import (
	"cmp"
	"math"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/kubernetes/pkg/apis/scheduling"
)

// IsSystem reports whether a pod is a DaemonSet's or system-critical. Such pods
// go first and ignore warm buffers.
func IsSystem(pod *v1.Pod) bool {
	if corev1helpers.PodPriority(pod) >= scheduling.SystemCriticalPriority {
		return true
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// Compare orders waiting pods: system pods, then by lane rank, priority and age.
// It is negative if a goes first.
func (p *Policy) Compare(a, b *v1.Pod) int {
	if c := cmp.Compare(p.queueRank(b), p.queueRank(a)); c != 0 {
		return c
	}
	if c := cmp.Compare(corev1helpers.PodPriority(b), corev1helpers.PodPriority(a)); c != 0 {
		return c
	}
	return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
}

// CompareStrictly is Compare with no ties, for where two pods must not both come first.
func (p *Policy) CompareStrictly(a, b *v1.Pod) int {
	return cmp.Or(p.Compare(a, b), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// HaveSameRank reports whether two waiting pods have one rank in the queue. A pod of a missing lane has no peer.
func (p *Policy) HaveSameRank(a, b *v1.Pod) bool {
	rank := p.queueRank(a)
	return rank != math.MinInt64 && rank == p.queueRank(b)
}

// queueRank is the rank of a pod's lane. System pods rank above every lane, and pods of a missing lane below.
func (p *Policy) queueRank(pod *v1.Pod) int64 {
	if IsSystem(pod) {
		return math.MaxInt64
	}
	if lane := p.lanes[p.RequestedLane(pod)]; lane != nil {
		return int64(lane.Rank)
	}
	return math.MinInt64
}
