package kubelet

import (
	"context"
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// kubelet looks after one node.
type kubelet struct {
	client kubernetes.Interface
	// wakeAfter asks for another sync.
	wakeAfter func(time.Duration)
	// admitted holds the pods that take room on the node.
	admitted map[types.UID]*lifetime
}

// sync brings the node, and the pods bound to it, up to the present.
func (k *kubelet) sync(ctx context.Context, node *v1.Node, pods []*v1.Pod) error {
	errs := []error{k.adopt(ctx, node)}

	var holders, arrivals []*v1.Pod
	admitted := make(map[types.UID]*lifetime, len(pods))
	for _, pod := range pods {
		life := k.admitted[pod.UID]
		switch {
		case podutil.IsPodTerminal(pod):
			errs = append(errs, k.removeIfDeleted(ctx, pod))
			continue
		case life == nil && pod.Status.Phase == v1.PodPending:
			arrivals = append(arrivals, pod)
			continue
		case life == nil: // A test wrote this pod's status before we could.
			life = &lifetime{startedAt: time.Now()}
		}
		admitted[pod.UID] = life
		holders = append(holders, pod)
		errs = append(errs, k.finishIfDue(ctx, pod, life))
	}
	k.admitted = admitted

	return errors.Join(append(errs, k.admit(ctx, node, holders, arrivals))...)
}

// adopt reports a node as Ready, unless it already says whether it is.
func (k *kubelet) adopt(ctx context.Context, node *v1.Node) error {
	if slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady }) {
		return nil
	}
	_, err := k.client.CoreV1().Nodes().UpdateStatus(ctx, readyNode(node), metav1.UpdateOptions{})
	return err
}

// admit starts or fails each arrival, oldest first as a real kubelet does.
func (k *kubelet) admit(ctx context.Context, node *v1.Node, holders, arrivals []*v1.Pod) error {
	if len(arrivals) == 0 {
		return nil
	}
	slices.SortFunc(arrivals, func(a, b *v1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	used := usage{}
	for _, pod := range holders {
		used.add(pod)
	}
	for _, pod := range arrivals {
		refusal, err := k.refusalOf(ctx, pod, node, used)
		if err != nil {
			return err
		}
		if refusal != nil {
			if err := k.writeStatus(ctx, refusedPod(pod, refusal)); err != nil {
				return err
			}
			continue
		}
		// This write comes back as an event, and that sync sets the pod's timer.
		if err := k.writeStatus(ctx, runningPod(pod)); err != nil {
			return err
		}
		k.admitted[pod.UID] = &lifetime{startedAt: time.Now()}
		used.add(pod)
	}
	return nil
}

// refusalOf returns nil if the pod may start.
func (k *kubelet) refusalOf(ctx context.Context, pod *v1.Pod, node *v1.Node, used usage) (*refusal, error) {
	if r := checkAnnotations(pod); r != nil {
		return r, nil
	}
	if used.checkRoom(pod, node) == nil {
		return nil, nil
	}
	// The scheduler may have seen the node grow before our cache has.
	node, err := k.client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return used.checkRoom(pod, node), nil
}

func (k *kubelet) finishIfDue(ctx context.Context, pod *v1.Pod, life *lifetime) error {
	life.observe(pod)
	end, ends := life.end(pod)
	if !ends {
		return nil
	}
	if left := time.Until(end.at); left > 0 {
		k.wakeAfter(left)
		return nil
	}
	return k.writeStatus(ctx, finishedPod(pod, end.exitCode))
}

// removeIfDeleted confirms a finished pod's deletion. With no grace left, only finalizers keep it.
func (k *kubelet) removeIfDeleted(ctx context.Context, pod *v1.Pod) error {
	if gracePeriod(pod) == 0 {
		return nil
	}
	return k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

func (k *kubelet) writeStatus(ctx context.Context, pod *v1.Pod) error {
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
