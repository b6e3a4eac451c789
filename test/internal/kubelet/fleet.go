// Package kubelet simulates a kubelet for every Node of a cluster. It runs no
// containers: it moves pods through the phases, at the times, that a scheduler
// would see. It writes only on a transition, so status edits by tests last.
package kubelet

import (
	"context"
	"fmt"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

const (
	workers     = 16
	indexByNode = "node"
)

// fleet drives all kubelets from one pair of watches. Its queue holds node
// names, so each kubelet is run by one worker at a time.
type fleet struct {
	client kubernetes.Interface
	nodes  corelisters.NodeLister
	pods   cache.Indexer
	queue  workqueue.TypedRateLimitingInterface[string]

	mu       sync.Mutex
	kubelets map[string]*kubelet
}

// Run simulates the kubelets of all nodes, present and future, until ctx ends.
func Run(ctx context.Context, client kubernetes.Interface) error {
	nodes := coreinformers.NewNodeInformer(client, 0, cache.Indexers{})
	pods := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0,
		cache.Indexers{indexByNode: func(obj any) ([]string, error) { return []string{nodeNameOf(obj)}, nil }},
		func(opts *metav1.ListOptions) { opts.FieldSelector = "spec.nodeName!=" })
	f := &fleet{
		client: client,
		nodes:  corelisters.NewNodeLister(nodes.GetIndexer()),
		pods:   pods.GetIndexer(),
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[string](5*time.Millisecond, time.Second)),
		kubelets: map[string]*kubelet{},
	}

	enqueue := func(obj any) { f.queue.Add(nodeNameOf(obj)) }
	handler := cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, obj any) { enqueue(obj) },
		DeleteFunc: enqueue,
	}
	for _, informer := range []cache.SharedIndexInformer{nodes, pods} {
		if _, err := informer.AddEventHandler(handler); err != nil {
			return fmt.Errorf("adding an event handler: %w", err)
		}
		go informer.RunWithContext(ctx)
	}

	context.AfterFunc(ctx, f.queue.ShutDown)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() { f.work(ctx) })
	}
	running.Wait()
	return nil
}

func nodeNameOf(obj any) string {
	switch obj := obj.(type) {
	case *v1.Node:
		return obj.Name
	case *v1.Pod:
		return obj.Spec.NodeName
	case cache.DeletedFinalStateUnknown:
		return nodeNameOf(obj.Obj)
	default:
		return ""
	}
}

func (f *fleet) work(ctx context.Context) {
	for {
		name, shutDown := f.queue.Get()
		if shutDown {
			return
		}
		if err := f.sync(ctx, name); err != nil {
			// These two only mean that the cache is behind.
			if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				klog.FromContext(ctx).Error(err, "Simulated kubelet will retry", "node", name)
			}
			f.queue.AddRateLimited(name)
		} else {
			f.queue.Forget(name)
		}
		f.queue.Done(name)
	}
}

func (f *fleet) sync(ctx context.Context, name string) error {
	node, err := f.nodes.Get(name)
	if apierrors.IsNotFound(err) {
		f.dropKubelet(name)
		return nil
	}
	if err != nil {
		return err
	}
	objects, err := f.pods.ByIndex(indexByNode, name)
	if err != nil {
		return err
	}
	pods := make([]*v1.Pod, len(objects))
	for i, obj := range objects {
		pods[i] = obj.(*v1.Pod)
	}
	return f.kubeletFor(name).sync(ctx, node, pods)
}

func (f *fleet) kubeletFor(name string) *kubelet {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.kubelets[name] == nil {
		f.kubelets[name] = &kubelet{
			client:    f.client,
			wakeAfter: func(delay time.Duration) { f.queue.AddAfter(name, delay) },
		}
	}
	return f.kubelets[name]
}

func (f *fleet) dropKubelet(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.kubelets, name)
}
