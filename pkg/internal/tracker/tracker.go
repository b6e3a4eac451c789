// Package tracker is the state that gpulane's plugins share. It keeps the ledger
// in step with the scheduler's snapshot, and judges each pod once for its cycle.
package tracker

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/gpu"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/policy"
	"github.com/gpulane/gpulane/pkg/internal/waitlist"
)

// Tracker serves every profile of one scheduler.
type Tracker struct {
	Catalogue *gpu.Catalogue
	Store     *policy.Store
	Waitlist  *waitlist.Waitlist
	// Schedulers are the names of the profiles.
	Schedulers sets.Set[string]

	// ledger and seen belong to the scheduling goroutine.
	ledger *ledger.Ledger
	// seen follows the order of the snapshot's nodes.
	seen []seenNode

	mu        sync.Mutex
	nominated map[types.UID]*v1.Pod
}

type seenNode struct {
	name       string
	generation int64
}

// New returns a tracker for the profiles of the given names.
func New(catalogue *gpu.Catalogue, store *policy.Store, waiting *waitlist.Waitlist, schedulers sets.Set[string]) *Tracker {
	return &Tracker{
		Catalogue:  catalogue,
		Store:      store,
		Waitlist:   waiting,
		Schedulers: schedulers,
		ledger:     ledger.New(catalogue, schedulers, store.Policy()),
		nominated:  map[types.UID]*v1.Pod{},
	}
}

// PodChanged follows a pod of any scheduler. It is safe for concurrent use.
func (t *Tracker) PodChanged(pod *v1.Pod) {
	if !IsWaiting(pod) {
		t.PodGone(pod)
		return
	}
	t.setNomination(pod, pod.Status.NominatedNodeName != "")
}

// PodGone follows a pod that no longer waits. It is safe for concurrent use.
func (t *Tracker) PodGone(pod *v1.Pod) {
	t.setNomination(pod, false)
	t.Waitlist.Leave(pod.UID)
}

// IsWaiting reports whether a pod still needs a node.
func IsWaiting(pod *v1.Pod) bool { return pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil }

func (t *Tracker) setNomination(pod *v1.Pod, nominated bool) {
	t.mu.Lock()
	old := t.nominated[pod.UID]
	if nominated {
		t.nominated[pod.UID] = pod
	} else {
		delete(t.nominated, pod.UID)
	}
	t.mu.Unlock()

	// The queue has no event for other schedulers' nominations.
	if old != nil && old.Status.NominatedNodeName != pod.Spec.NodeName &&
		(!nominated || old.Status.NominatedNodeName != pod.Status.NominatedNodeName) {
		t.Waitlist.Wake(func(_ *waitlist.Entry, first bool) bool { return first })
	}
}

// Sync brings the ledger up to date with a snapshot, and returns it. Room that
// is kept for the pod being scheduled, if any, counts as free.
func (t *Tracker) Sync(logger klog.Logger, nodes []fwk.NodeInfo, scheduling types.UID) *ledger.Ledger {
	t.ledger.SetPolicy(t.Store.Policy())
	t.syncNodes(logger, nodes)

	t.mu.Lock()
	nominated := slices.Collect(maps.Values(t.nominated))
	t.mu.Unlock()
	nominated = slices.DeleteFunc(nominated, func(pod *v1.Pod) bool { return pod.UID == scheduling })
	slices.SortFunc(nominated, func(a, b *v1.Pod) int { return cmp.Compare(a.UID, b.UID) })
	t.ledger.SetNominations(nominated)
	return t.ledger
}

// syncNodes relies on generations being unique across nodes: the snapshot has no
// list of changes, and reuses its pointers.
func (t *Tracker) syncNodes(logger klog.Logger, nodes []fwk.NodeInfo) {
	displaced := sets.New[string]()
	for len(t.seen) > len(nodes) {
		displaced.Insert(t.seen[len(t.seen)-1].name)
		t.seen = t.seen[:len(t.seen)-1]
	}
	t.seen = append(t.seen, make([]seenNode, len(nodes)-len(t.seen))...)

	var pods []*v1.Pod
	var arrived []string
	for i, info := range nodes {
		generation := info.GetGeneration()
		if t.seen[i].generation == generation {
			continue
		}
		node := info.Node()
		if t.seen[i].name != node.Name {
			displaced.Insert(t.seen[i].name)
			arrived = append(arrived, node.Name)
		}
		t.seen[i] = seenNode{node.Name, generation}

		pods = pods[:0]
		for _, pod := range info.GetPods() {
			pods = append(pods, pod.GetPod())
		}
		for _, problem := range t.ledger.SetNode(node, pods) {
			logger.Info("Ignoring a malformed GPU label; the property is unknown",
				"node", klog.KObj(node), "label", problem.Label, "value", problem.Value, "why", problem.Why)
		}
	}
	for name := range displaced.Delete(arrived...) {
		t.ledger.RemoveNode(name)
	}
}
