package offline

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/policy"
	"github.com/gpulane/gpulane/pkg/internal/snapshot"
)

// servedObjects are those that upstream's plugins read through informers. Nodes
// and pods go straight to the scheduler's cache, which is far quicker.
func servedObjects(objects *snapshot.Snapshot) (served []runtime.Object) {
	for object := range objects.Objects() {
		switch object.(type) {
		case *v1.Node, *v1.Pod, *v1alpha1.Lane, *v1alpha1.GPUPool, *batchv1.Job, *batchv1.CronJob, *appsv1.DaemonSet:
		default:
			served = append(served, object)
		}
	}
	return served
}

func (c *Cluster) load(objects *snapshot.Snapshot) error {
	if store := c.Policy(); store != nil {
		for _, namespace := range objects.Namespaces {
			store.SetNamespace(namespace)
		}
		for _, lane := range objects.Lanes {
			store.SetLane(lane, nil)
		}
		for _, pool := range objects.Pools {
			store.SetPool(pool, nil)
		}
	}
	var errs []error
	for _, node := range objects.Nodes {
		errs = append(errs, c.SetNode(node))
	}
	for _, pod := range objects.Pods {
		errs = append(errs, c.SetPod(pod))
	}
	return errors.Join(errs...)
}

// Policy returns the lanes, pools and namespaces, to read or edit. It is nil for
// the stock scheduler.
func (c *Cluster) Policy() *policy.Store {
	if c.engine == nil {
		return nil
	}
	return c.engine.Store
}

// Ledger returns gpulane's record of the cluster as it is now. It holds until
// the next call of any method.
func (c *Cluster) Ledger() (*ledger.Ledger, error) {
	if c.engine == nil {
		return nil, errors.New("the stock scheduler keeps no ledger")
	}
	if err := c.scheduler.Cache.UpdateSnapshot(c.logger, c.view); err != nil {
		return nil, err
	}
	nodes, err := c.view.NodeInfos().List()
	if err != nil {
		return nil, err
	}
	return c.engine.Sync(c.logger, nodes, ""), nil
}

// SetNode adds or replaces a node.
func (c *Cluster) SetNode(node *v1.Node) error {
	old, exists, err := c.nodes.Get(node)
	if err != nil {
		return err
	}
	if exists {
		c.scheduler.Cache.UpdateNode(c.logger, old.(*v1.Node), node)
	} else {
		c.scheduler.Cache.AddNode(c.logger, node)
	}
	return c.nodes.Update(node)
}

// RemoveNode takes away a node. Its pods hold nothing until it comes back.
func (c *Cluster) RemoveNode(node *v1.Node) error {
	return errors.Join(c.scheduler.Cache.RemoveNode(c.logger, node), c.nodes.Delete(node))
}

// SetPod adds or replaces a pod, as a watch would: a bound one holds its room, a
// nominated one has room kept, and a finished one is gone.
func (c *Cluster) SetPod(pod *v1.Pod) error {
	if err := c.RemovePod(pod); err != nil || podutil.IsPodTerminal(pod) {
		return err
	}
	if err := c.pods.Add(pod); err != nil {
		return err
	}
	if pod.Spec.NodeName != "" {
		return c.scheduler.Cache.AddPod(c.logger, pod)
	}
	if c.engine != nil {
		c.engine.PodChanged(pod)
	}
	if _, ours := c.scheduler.Profiles[pod.Spec.SchedulerName]; !ours || pod.Status.NominatedNodeName == "" {
		return nil
	}
	info, err := framework.NewPodInfo(pod)
	c.scheduler.SchedulingQueue.AddNominatedPod(c.logger, info, &fwk.NominatingInfo{NominatingMode: fwk.ModeNoop})
	return err
}

// RemovePod takes away the pod of that namespace and name, if there is one.
func (c *Cluster) RemovePod(pod *v1.Pod) error {
	object, exists, err := c.pods.Get(pod)
	if !exists {
		return err
	}
	old := object.(*v1.Pod)
	if old.Spec.NodeName != "" {
		return errors.Join(c.scheduler.Cache.RemovePod(c.logger, old), c.pods.Delete(old))
	}
	c.scheduler.SchedulingQueue.DeleteNominatedPodIfExists(old)
	if c.engine != nil {
		c.engine.PodGone(old)
	}
	return c.pods.Delete(old)
}
