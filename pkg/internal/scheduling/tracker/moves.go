package tracker

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/planner"
	"github.com/gpulane/gpulane/pkg/internal/planner/victims"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/eviction"
)

const (
	// placeKeptFor is how long, after a moved pod has gone, its controller may take to make the replacement.
	placeKeptFor = 5 * time.Minute
	// replacementAwaitedFor is how long a controller whose replacement has not been bound counts as having a pod on the move.
	replacementAwaitedFor = time.Hour
	// longestMarking is the most time between a pod's Moving condition and its eviction. An older one is of a move that was refused.
	longestMarking = time.Minute
)

// move is a pod that has been evicted to be moved, until its replacement is bound. First a nominee holds its
// place. Then either the replacement comes and takes that over, or the place is given up, and the controller is still awaited.
type move struct {
	moved *v1.Pod
	at    time.Time
	// goneBy is the end of the pod's grace period, or the time at which it went if that was sooner.
	goneBy time.Time
	// nominee is a made-up pod that holds the place for the replacement. It is nil once that has come, or is overdue.
	nominee     *v1.Pod
	replacement types.UID
	// isRecalled is set from when the move was read from its pod, after a restart, until it has been resumed.
	isRecalled bool
}

func newMove(moved *v1.Pod, node string, at time.Time) *move {
	return &move{moved: moved, at: at, goneBy: at.Add(placement.GracePeriod(moved)), nominee: ledger.NominatedTo(placement.ReplacementOf(moved, at), node)}
}

func (m *move) keptUntil() time.Time { return m.goneBy.Add(placeKeptFor) }

// KeepPlace keeps room on a node for the next pod of a moved pod's controller. It and the other methods of this file are safe for concurrent use.
func (t *Tracker) KeepPlace(moved *v1.Pod, node string) {
	m := newMove(moved, node, t.Marks.Clock.Now())
	t.changeBacklog(m.nominee.UID, func() release {
		t.moves[placement.ControllerOf(moved)] = m
		return releaseOf(t.backlog.set(m.nominee, false, nil))
	})
}

// DropPlace takes back KeepPlace, for a pod that stays after all.
func (t *Tracker) DropPlace(moved *v1.Pod) {
	t.changeBacklog(moved.UID, func() release {
		m := t.moves[placement.ControllerOf(moved)]
		if m == nil || m.moved.UID != moved.UID {
			return release{}
		}
		delete(t.moves, placement.ControllerOf(moved))
		return t.dropNominee(m)
	})
}

func (t *Tracker) dropNominee(m *move) release {
	if m.nominee == nil {
		return release{}
	}
	before := t.backlog.remove(m.nominee.UID)
	m.nominee = nil
	return releaseOf(before, &waiter{})
}

// IsMoving reports whether a controller has a pod on the move.
func (t *Tracker) IsMoving(controller types.UID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.moves[controller] != nil
}

// handOverPlace gives a pod that is seen for the first time the place that is kept for its controller, if there is one.
func (t *Tracker) handOverPlace(pod *v1.Pod) {
	t.changeBacklog(pod.UID, func() release {
		m := t.moves[placement.ControllerOf(pod)]
		if m == nil || m.isRecalled || t.backlog.waiters[pod.UID] != nil || !t.mayReplace(m, pod) || !t.StillWaits(pod) {
			return release{}
		}
		return t.handOver(m, pod)
	})
}

// ReplacedBy returns the name of the moved pod that a waiting one replaces, if any.
func (t *Tracker) ReplacedBy(pod *v1.Pod) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.moves[placement.ControllerOf(pod)]; m != nil && m.replacement == pod.UID {
		return m.moved.Name
	}
	return ""
}

func (t *Tracker) mayReplace(m *move, pod *v1.Pod) bool {
	return m.replacement == "" && pod.Namespace == m.moved.Namespace && t.Schedulers.Has(pod.Spec.SchedulerName)
}

func (t *Tracker) handOver(m *move, pod *v1.Pod) release {
	m.replacement = pod.UID
	nominee, rules := m.nominee, t.Store.Policy()
	freed := t.dropNominee(m)
	keyOf := func(pod *v1.Pod) string { return ledger.NewRequest(t.Catalogue, rules, pod).Key() }
	// Room that is kept passes buffers and reservations, so only a pod that asks for what was planned may have it.
	if nominee == nil || !placement.IsQueued(pod) || keyOf(pod) != keyOf(nominee) {
		return freed
	}
	t.backlog.set(pod, true, &planner.Intent{Nominated: nominee.Status.NominatedNodeName, KeepUntil: m.keptUntil()})
	return release{}
}

// noteGone is called for each pod that has gone. A long grace period that was not used is no reason to keep a place.
func (t *Tracker) noteGone(pod *v1.Pod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.moves[placement.ControllerOf(pod)]; m != nil && m.moved.UID == pod.UID {
		m.goneBy = victims.Earlier(m.goneBy, t.Marks.Clock.Now())
	}
}

// endMove is called for each pod that has stopped waiting.
func (t *Tracker) endMove(pod *v1.Pod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.moves[placement.ControllerOf(pod)]; m != nil && m.replacement == pod.UID {
		delete(t.moves, placement.ControllerOf(pod))
	}
}

// ReleaseOverduePlaces gives up on the replacements that have not come. It returns when to call again, or the zero time.
func (t *Tracker) ReleaseOverduePlaces() (next time.Time) {
	now := t.Marks.Clock.Now()
	t.changeBacklog("", func() (freed release) {
		for controller, m := range t.moves {
			switch {
			case m.nominee != nil && now.Before(m.keptUntil()):
				next = victims.Earlier(next, m.keptUntil())
			case m.nominee != nil:
				t.dropNominee(m)
				freed.anywhere = true
			case !now.Before(m.keptUntil().Add(replacementAwaitedFor)):
				delete(t.moves, controller)
			}
		}
		return freed
	})
	return next
}

// forgetReplaced drops a move that was recalled, once its pod says that the place is no longer kept.
func (t *Tracker) forgetReplaced(pod *v1.Pod) {
	if !eviction.IsReplaced(pod) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.moves[placement.ControllerOf(pod)]; m != nil && m.isRecalled && m.moved.UID == pod.UID {
		delete(t.moves, placement.ControllerOf(pod))
	}
}

// recallMove notes a move that another leader began, by the condition on its terminating pod.
func (t *Tracker) recallMove(pod *v1.Pod) {
	if pod.DeletionTimestamp == nil {
		return
	}
	_, condition := podutil.GetPodCondition(&pod.Status, v1alpha1.PodMoving)
	evictedAt := pod.DeletionTimestamp.Add(-placement.GracePeriod(pod))
	if condition == nil || condition.Status != v1.ConditionTrue || evictedAt.Sub(condition.LastTransitionTime.Time) > longestMarking {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// A standby sees every move of the leader's, and none of them ends for it.
	now := t.Marks.Clock.Now()
	maps.DeleteFunc(t.moves, func(_ types.UID, m *move) bool { return m.isRecalled && now.After(m.keptUntil()) })
	controller := placement.ControllerOf(pod)
	if known := t.moves[controller]; controller != "" && (known == nil || known.isRecalled) {
		t.moves[controller] = newMove(pod, condition.Message, condition.LastTransitionTime.Time)
		t.moves[controller].isRecalled = true
	}
}

// resumeMoves keeps the places of recalled moves again. It waits for the first cycle, by when every pod
// has been seen, since a replacement may have come or even been bound already. The lock is held.
func (t *Tracker) resumeMoves() {
	for controller, m := range t.moves {
		if !m.isRecalled {
			continue
		}
		m.isRecalled = false
		isNext := func(pod *v1.Pod) bool {
			isSibling := placement.ControllerOf(pod) == controller && pod.Namespace == m.moved.Namespace
			return isSibling && pod.UID != m.moved.UID && !pod.CreationTimestamp.Time.Before(m.at.Truncate(time.Second))
		}
		if t.Marks.Clock.Now().After(m.keptUntil()) || t.ledger.HasPlaced(isNext) {
			delete(t.moves, controller)
			continue
		}
		var next *v1.Pod
		for _, w := range t.backlog.waiters {
			if isNext(w.pod) && t.mayReplace(m, w.pod) && (next == nil || w.pod.CreationTimestamp.Before(&next.CreationTimestamp)) {
				next = w.pod
			}
		}
		t.backlog.set(m.nominee, false, nil)
		if next != nil {
			t.handOver(m, next)
		}
	}
}
