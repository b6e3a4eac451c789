package upstream

import (
	"errors"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// Cache is the scheduler's cache, with a record of the nodes that change. The
// snapshot has no such list, and looking at every node would cost more than a decision.
type Cache struct {
	schedulercache.Cache
	replaced func(before, after *v1.Pod)
	// needsAffinityLists is set if some profile reads the snapshot's lists of the nodes whose pods have affinities.
	needsAffinityLists bool

	// mu spans each change and its record, so that a snapshot has both or neither.
	mu      sync.Mutex
	changed sets.Set[string]
	// hasMetAffinity is set once a pod with a pod affinity or anti-affinity has been added.
	hasMetAffinity bool
	// unsynced have changed in the snapshot, but not yet in the ledger, and unindexed
	// not yet in the index of pods. They belong to the scheduling goroutine.
	unsynced, unindexed sets.Set[string]
}

// NewCache wraps a cache that has no object yet. It calls replaced when a bound pod has been replaced by another of its name.
func NewCache(inner schedulercache.Cache, needsAffinityLists bool, replaced func(before, after *v1.Pod)) *Cache {
	return &Cache{
		Cache:              inner,
		replaced:           replaced,
		needsAffinityLists: needsAffinityLists,
		changed:            sets.New[string](),
		unsynced:           sets.New[string](),
		unindexed:          sets.New[string](),
	}
}

// change records a node, and returns the function to call once it has changed.
func (c *Cache) change(node string) (done func()) {
	c.mu.Lock()
	c.changed.Insert(node)
	return c.mu.Unlock
}

// changePod also records the node where the cache has the pod, which may be another.
func (c *Cache) changePod(pod *v1.Pod) (done func()) {
	done = c.change(pod.Spec.NodeName)
	if known, err := c.GetPod(pod); err == nil {
		c.changed.Insert(known.Spec.NodeName)
	}
	return done
}

// UpdateSnapshot also passes on the record so far to ChangedNodes.
func (c *Cache) UpdateSnapshot(logger klog.Logger, snapshot *schedulercache.Snapshot) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.changed {
		c.unsynced.Insert(name)
		c.unindexed.Insert(name)
		if c.hasMetAffinity && !c.needsAffinityLists {
			c.copyPodsWithAffinity(name, snapshot)
		}
	}
	// Ranging over a map that was once large stays slow.
	c.changed = sets.New[string]()
	return c.Cache.UpdateSnapshot(logger, snapshot)
}

// copyPodsWithAffinity leaves the snapshot's lists of nodes stale, on purpose. Upstream makes them anew from every node whenever
// it sees that one has gained its first pod with an affinity, or lost its last, and that costs more than a decision. With
// those pods copied to the snapshot's node beforehand, it sees no such change.
func (c *Cache) copyPodsWithAffinity(name string, snapshot *schedulercache.Snapshot) {
	before, beforeErr := snapshot.Get(name)
	after, afterErr := c.GetNode(name)
	if beforeErr != nil || afterErr != nil {
		// The node has come or gone, so all lists are made anew in any case.
		return
	}
	info := before.(*framework.NodeInfo)
	info.PodsWithAffinity = after.PodsWithAffinity
	info.PodsWithRequiredAntiAffinity = after.PodsWithRequiredAntiAffinity
	info.PodsWithRequiredNonHostScopedAntiAffinity = after.PodsWithRequiredNonHostScopedAntiAffinity
}

func (c *Cache) noteAffinity(pod *v1.Pod) {
	if affinity := pod.Spec.Affinity; affinity != nil && (affinity.PodAffinity != nil || affinity.PodAntiAffinity != nil) {
		c.hasMetAffinity = true
	}
}

// AssumePod also records the node.
func (c *Cache) AssumePod(logger klog.Logger, pod *v1.Pod) error {
	defer c.change(pod.Spec.NodeName)()
	c.noteAffinity(pod)
	return c.Cache.AssumePod(logger, pod)
}

// ForgetPod also records the node.
func (c *Cache) ForgetPod(logger klog.Logger, pod *v1.Pod) error {
	defer c.change(pod.Spec.NodeName)()
	return c.Cache.ForgetPod(logger, pod)
}

// RemoveAssumedPod also records the node.
func (c *Cache) RemoveAssumedPod(logger klog.Logger, pod *v1.Pod) error {
	defer c.change(pod.Spec.NodeName)()
	return c.Cache.RemoveAssumedPod(logger, pod)
}

// AddPod also records the node.
func (c *Cache) AddPod(logger klog.Logger, pod *v1.Pod) error {
	defer c.changePod(pod)()
	c.noteAffinity(pod)
	return c.Cache.AddPod(logger, pod)
}

// UpdatePod also records the node.
func (c *Cache) UpdatePod(logger klog.Logger, before, after *v1.Pod) error {
	if before.UID == after.UID {
		defer c.change(after.Spec.NodeName)()
		return c.Cache.UpdatePod(logger, before, after)
	}
	var addErr error
	if after.Spec.NodeName != "" {
		addErr = c.AddPod(logger, after)
	}
	removeErr := c.RemovePod(logger, before)
	c.replaced(before, after)
	return errors.Join(addErr, removeErr)
}

// RemovePod also records the node.
func (c *Cache) RemovePod(logger klog.Logger, pod *v1.Pod) error {
	defer c.changePod(pod)()
	return c.Cache.RemovePod(logger, pod)
}

// AddNode also records the node.
func (c *Cache) AddNode(logger klog.Logger, node *v1.Node) {
	defer c.change(node.Name)()
	c.Cache.AddNode(logger, node)
}

// UpdateNode also records the node.
func (c *Cache) UpdateNode(logger klog.Logger, before, after *v1.Node) {
	defer c.change(after.Name)()
	c.Cache.UpdateNode(logger, before, after)
}

// RemoveNode also records the node.
func (c *Cache) RemoveNode(logger klog.Logger, node *v1.Node) error {
	defer c.change(node.Name)()
	return c.Cache.RemoveNode(logger, node)
}

// ChangedNodes returns the nodes that have changed in the snapshot since it was last called.
func (c *Cache) ChangedNodes() (names sets.Set[string], known bool) {
	names = c.unsynced
	c.unsynced = sets.New[string]()
	return names, true
}

func (c *Cache) takeUnindexed() sets.Set[string] {
	names := c.unindexed
	if len(names) == 0 {
		return nil
	}
	c.unindexed = sets.New[string]()
	return names
}
