// Package tracker is the state that gpulane's plugins share. It keeps the ledger
// in step with the scheduler's snapshot, remembers what was decided for each
// waiting pod, and judges each pod once for its cycle.
package tracker

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/ledger/poolstatus"
	"github.com/gpulane/gpulane/pkg/internal/model/dra"
	"github.com/gpulane/gpulane/pkg/internal/model/gang"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
	"github.com/gpulane/gpulane/pkg/internal/planner"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/eviction"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/fairqueue"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/roster"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/waitlist"
)

// Scheduler is what the tracker needs of upstream's scheduler. Package upstream describes the methods.
type Scheduler interface {
	Retry(pods []*v1.Pod)
	RetryAsArrivals(pods []*v1.Pod)
	IsPromoted(pod *v1.Pod) bool
	WaitingPod(pod *v1.Pod) *v1.Pod
	Node(name string) *v1.Node
	DropNomination(pod *v1.Pod)
	Reject(pod *v1.Pod, why string)
	ChangedNodes() (names sets.Set[string], known bool)
	GetNode(name string) (*framework.NodeInfo, error)
}

// Config is what a Tracker is made from.
type Config struct {
	Catalogue *gpu.Catalogue
	// Schedulers are the names of the profiles.
	Schedulers sets.Set[string]
	Scheduler  Scheduler
	Marks      *eviction.Marks
	// CountOrphans has the pods of a deleted node count against limits for as long as they exist.
	CountOrphans bool
	// CostLabels are the keys of the pod labels that the cost metrics carry.
	CostLabels []string
}

// Tracker serves every profile of one scheduler.
type Tracker struct {
	Config
	Store    *policy.Store
	Waitlist *waitlist.Waitlist
	Devices  *dra.Index
	Gangs    *roster.Roster
	// Due has the pods that are due for a try, by tenant.
	Due fairqueue.Queue
	// Refills says why the buffers that evict lack slots. It belongs to the leader's goroutine.
	Refills poolstatus.Refills
	// HintPanicked is told of a panic in a pod's queueing hint, after which the pod is retried.
	HintPanicked func(pod *v1.Pod, value any)

	// These belong to the scheduling goroutine.
	ledger *ledger.Ledger
	// seen follows the order of the snapshot's nodes, and places is its index.
	seen       []seenNode
	places     map[string]int
	records    records
	orphans    orphans
	stalemates []*planner.Stalemate
	contests   map[contestKey]*Contest

	selfCheckDue atomic.Bool
	pastUse      atomic.Pointer[ledger.PastUse]
	// announced is the policy for which waiting pods were last woken, or nil.
	announced  atomic.Pointer[policy.Policy]
	announcing sync.Mutex
	// followed is the policy that FollowSchedules last saw.
	followed atomic.Pointer[policy.Policy]

	mu      sync.Mutex
	backlog *backlog
	// moves are by the UID of the moved pod's controller.
	moves map[types.UID]*move
}

// New returns the tracker of an empty cluster.
func New(config Config) *Tracker {
	t := &Tracker{Config: config, Store: policy.NewStore(config.Catalogue), places: map[string]int{}}
	t.Refills = poolstatus.Refills{}
	t.HintPanicked = func(_ *v1.Pod, value any) { panic(value) }
	t.Store.FollowClock(config.Marks.Clock.Now)
	t.Waitlist = waitlist.New(config.Scheduler.Retry, t.StillWaits)
	t.Gangs = roster.New(roster.Config{
		Effects:    gangEffects{t.Scheduler, t},
		Clock:      config.Marks.Clock,
		Catalogue:  config.Catalogue,
		Schedulers: config.Schedulers,
		Node:       config.Scheduler.Node,
	})
	t.Devices = dra.NewIndex(config.Catalogue, config.Marks.Clock, t.devicesChanged)
	t.ledger = ledger.New(config.Catalogue, config.Schedulers, t.Store.Policy())
	t.ledger.FollowDevices(t.Devices)
	t.backlog = newBacklog(config.Catalogue, t.Devices)
	t.moves = map[types.UID]*move{}
	t.contests = map[contestKey]*Contest{}
	t.orphans.nodes = map[string]*ledger.Node{}
	return t
}

// StillWaits reports whether the informer has the pod as waiting.
func (t *Tracker) StillWaits(pod *v1.Pod) bool { return t.Scheduler.WaitingPod(pod) != nil }

// PodChanged follows a pod of any scheduler, which was before, or is now, or both.
// It is safe for concurrent use, as are the other methods in this file.
func (t *Tracker) PodChanged(before, now *v1.Pod) {
	// After a broken watch, a pod that was recreated looks like an update.
	if before != nil && (now == nil || now.UID != before.UID || placement.IsWaiting(before) && !placement.IsWaiting(now)) {
		t.stopsWaiting(before, now)
	}
	if before != nil && (now == nil || now.UID != before.UID) {
		t.noteGone(before)
	}
	if now != nil && (before == nil || before.DeletionTimestamp == nil) {
		t.recallMove(now)
	}
	if now != nil {
		t.forgetReplaced(now)
	}
	if now != nil && placement.IsWaiting(now) {
		t.handOverPlace(now)
		t.changeBacklog(now.UID, func() release { return releaseOf(t.backlog.set(now, t.Schedulers.Has(now.Spec.SchedulerName), nil)) })
	}
	t.memberChanged(before, now)
}

func (t *Tracker) stopsWaiting(before, now *v1.Pod) {
	// A pod that is bound where room was kept for it frees nothing.
	after := &waiter{}
	if now != nil && now.UID == before.UID {
		after.Nominated = now.Spec.NodeName
	}
	t.changeBacklog(before.UID, func() release { return releaseOf(t.backlog.remove(before.UID), after) })
	t.Waitlist.Leave(before.UID)
	t.Due.Remove(before.UID)
	t.endMove(before)
}

// SetIntent records what was decided for a waiting pod.
func (t *Tracker) SetIntent(pod *v1.Pod, intent planner.Intent) {
	t.changeBacklog(pod.UID, func() release {
		// This is asked under the lock, so a pod that is deleted after it will be seen by PodChanged.
		current := t.Scheduler.WaitingPod(pod)
		if current == nil {
			return release{}
		}
		return releaseOf(t.backlog.set(current, true, &intent))
	})
}

// Intent returns what was last decided for a waiting pod: by this process, or else as its status records.
func (t *Tracker) Intent(pod *v1.Pod) planner.Intent {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w := t.backlog.waiters[pod.UID]; w != nil && w.decided {
		return w.Intent
	}
	return intentOf(pod)
}

// KeptOn returns the node on which room is kept for a waiting pod, if any.
func (t *Tracker) KeptOn(pod *v1.Pod) string { return t.Intent(pod).Nominated }

// Keep keeps room for a waiting pod on a node, or on none, outside the pod's own cycle and in place of any that it gathers.
func (t *Tracker) Keep(pod *v1.Pod, node string) {
	if gang.IsPlaceholder(pod) {
		t.Gangs.KeepPlaceholder(pod, node)
		return
	}
	before := t.Intent(pod)
	if before.Nominated != node {
		// Upstream's filters would count the pod on the old node until its cycle, and wake nobody afterwards.
		t.Scheduler.DropNomination(pod)
	}
	t.SetIntent(pod, planner.Intent{Nominated: node, Gathering: before.Gathering.Stopped()})
}

// Nominees returns the pods for which room is kept.
func (t *Tracker) Nominees() []*v1.Pod {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.backlog.nominees))
}

func (t *Tracker) changeBacklog(uid types.UID, change func() release) {
	freed := func() release {
		t.mu.Lock()
		defer t.mu.Unlock()
		return change()
	}()
	t.wakeAfter(freed, uid)
}
