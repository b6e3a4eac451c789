package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/gpulane/gpulane/pkg/internal/scheduling/doubt"
)

const (
	// callTimeout bounds one call, so that one which hangs gives way to others.
	callTimeout = 5 * time.Second
	// width is how many calls of one ForEach are under way at a time. Bindings share the
	// client's rate limit and the API server with them, and must not queue behind thousands.
	width = 16
	// evictionWidth is the same for all evictions together. One costs the API server several
	// reads and writes, and with 16 at a time a small server kept bindings waiting for over a second.
	evictionWidth = 4
)

type apiServer struct {
	client    kubernetes.Interface
	evictions *semaphore.Weighted
	evict     doubt.Eviction
}

// APIServer returns the live cluster.
func APIServer(client kubernetes.Interface) Cluster {
	c := &apiServer{client: client, evictions: semaphore.NewWeighted(evictionWidth)}
	c.evict = doubt.Evictions(client, c.postEviction)
	return c
}

func (*apiServer) Go(task func()) { go task() }

func (*apiServer) ForEach(pods []*v1.Pod, call func(*v1.Pod) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(width)
	for _, pod := range pods {
		group.Go(func() error {
			if failed.Err() != nil {
				return nil
			}
			return call(pod)
		})
	}
	return group.Wait()
}

func (c *apiServer) Evict(ctx context.Context, pod *v1.Pod, dryRun bool) error {
	if err := c.evictions.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.evictions.Release(1)
	return c.evict(ctx, pod, dryRun)
}

// postEviction uses the Eviction API, which enforces PodDisruptionBudgets and sets the pod's DisruptionTarget condition.
func (c *apiServer) postEviction(ctx context.Context, pod *v1.Pod, dryRun bool) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}
	if dryRun {
		eviction.DeleteOptions.DryRun = []string{metav1.DryRunAll}
	}
	// The typed client would sleep through the Retry-After of a refusal, ten times.
	return c.client.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").MaxRetries(0).Timeout(callTimeout).Body(eviction).Do(ctx).Error()
}

func (c *apiServer) DryRunBind(ctx context.Context, pod *v1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	binding := &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Target:     v1.ObjectReference{Kind: "Node", Name: pod.Spec.NodeName},
	}
	return doubt.Resend(func() error {
		return c.client.CoreV1().Pods(pod.Namespace).Bind(ctx, binding, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	})
}

// PatchStatus names the pod's version, so that a write which was held up cannot
// tell a pod that has been bound meanwhile that it is unschedulable.
func (c *apiServer) PatchStatus(ctx context.Context, pod *v1.Pod, status *v1.PodStatus) error {
	before, beforeErr := json.Marshal(v1.Pod{Status: pod.Status})
	after, afterErr := json.Marshal(v1.Pod{ObjectMeta: metav1.ObjectMeta{ResourceVersion: pod.ResourceVersion}, Status: *status})
	patch, patchErr := strategicpatch.CreateTwoWayMergePatch(before, after, v1.Pod{})
	if err := errors.Join(beforeErr, afterErr, patchErr); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := c.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

func (c *apiServer) Nominate(ctx context.Context, pod *v1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return doubt.Resend(func() error {
		return schedutil.PatchPodStatus(ctx, c.client, pod.Name, pod.Namespace, &v1.PodStatus{}, &v1.PodStatus{NominatedNodeName: pod.Spec.NodeName})
	})
}

func (c *apiServer) Deployment(ctx context.Context, name types.NamespacedName) (*appsv1.Deployment, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.client.AppsV1().Deployments(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
}
