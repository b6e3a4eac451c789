package eviction

import (
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/planner"
)

const (
	// informerLag is the longest that an eviction may take to show in the cache.
	informerLag = time.Minute
	// retryRefusedAfter is how long a pod is left alone after a refusal.
	retryRefusedAfter = 15 * time.Second
	// longestBindingDelay is how long an eviction that hangs may hold up the pod that no longer needs it.
	longestBindingDelay = time.Second
	// memory is how long refusals and dry-run reports are remembered.
	memory = 30 * time.Minute
)

// Marks remembers what the informers cannot show: evictions that are under way or
// just made, and evictions that were refused. It is safe for concurrent use.
type Marks struct {
	Settings
	Clock clock.PassiveClock

	mu sync.Mutex
	// pending has the job of each victim that is still to be evicted.
	pending                    map[types.UID]*Job
	evicted, refused, reported map[types.UID]time.Time
	// expectedUntil has the tenants that have lately lost a pod.
	expectedUntil map[tenant]time.Time
}

// NewMarks returns a memory with nothing in it.
func NewMarks(settings Settings, clock clock.PassiveClock) *Marks {
	return &Marks{
		Settings:      settings,
		Clock:         clock,
		pending:       map[types.UID]*Job{},
		evicted:       map[types.UID]time.Time{},
		refused:       map[types.UID]time.Time{},
		reported:      map[types.UID]time.Time{},
		expectedUntil: map[tenant]time.Time{},
	}
}

// Outlook says which pods are leaving now.
func (m *Marks) Outlook() ledger.Outlook {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.Clock.Now()
	forgetBefore(m.evicted, now.Add(-informerLag))
	leaving := slices.AppendSeq(slices.Collect(maps.Keys(m.pending)), maps.Keys(m.evicted))
	return ledger.Outlook{Now: now, StuckAfter: m.StuckAfter, Evicted: leaving}
}

// pendingVictims returns the pods that are marked, and still to be evicted.
func (m *Marks) pendingVictims() (pods []*v1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for job := range sets.New(slices.Collect(maps.Values(m.pending))...) {
		for _, pod := range job.victims {
			if m.pending[pod.UID] == job {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// refusals returns when each pod's eviction was last refused.
func (m *Marks) refusals() map[types.UID]time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	forgetBefore(m.refused, m.Clock.Now().Add(-memory))
	forgetBefore(m.reported, m.Clock.Now().Add(-memory))
	return maps.Clone(m.refused)
}

// markPending marks all of a job's victims as leaving, or none if one is another
// job's. It also notes which unfinished jobs this one must follow.
func (m *Marks) markPending(job *Job, d *planner.Decision) (marked bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.ContainsFunc(job.victims, func(pod *v1.Pod) bool { return m.pending[pod.UID] != nil || !m.evicted[pod.UID].IsZero() }) {
		return false
	}
	job.countsOn = sets.New[*Job]()
	for _, occupant := range d.Awaited {
		pod := occupant.Pod
		if other := m.pending[pod.UID]; other != nil {
			job.countsOn.Insert(other)
		} else if pod.DeletionTimestamp == nil && !occupant.IsPlaceholder() && m.evicted[pod.UID].IsZero() && !slices.Contains(job.victims, pod) {
			// Another job had marked this pod, and has failed since the decision was made.
			return false
		}
	}
	job.earlier = job.countsOn.Clone()
	for _, other := range m.pending {
		// Were the spare room to appear first, an earlier plan would go on to evict beside room that its pod could have.
		if d.LeavesSpare && other.pools.Intersection(job.pools).Len() > 0 {
			job.earlier.Insert(other)
		}
	}
	for _, pod := range job.victims {
		m.pending[pod.UID] = job
	}
	return true
}

// AwaitEvictionsFor returns once no job evicts for a pod any more, or after a bounded time. A pod that has found
// other room waits for that before it is bound, so that nothing is evicted for a pod that already has its node.
func (m *Marks) AwaitEvictionsFor(preemptor types.UID) {
	m.mu.Lock()
	jobs := sets.New(slices.Collect(maps.Values(m.pending))...)
	m.mu.Unlock()
	for job := range jobs {
		if !slices.Contains(job.preemptors, preemptor) {
			continue
		}
		select {
		case <-job.done:
		case <-time.After(longestBindingDelay):
			return
		}
	}
}

// AwaitEvictions returns once the jobs that are now evicting pods on a node have ended.
func (m *Marks) AwaitEvictions(node string) {
	m.mu.Lock()
	jobs := slices.Collect(maps.Values(m.pending))
	m.mu.Unlock()
	for _, job := range jobs {
		if job.nodes.Has(node) {
			<-job.done
		}
	}
}

// release unmarks those of a job's victims that it has not evicted.
func (m *Marks) release(job *Job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, pod := range job.victims {
		if m.pending[pod.UID] == job {
			delete(m.pending, pod.UID)
		}
	}
}

func (m *Marks) markEvicted(pod *v1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.pending, pod.UID)
	m.evicted[pod.UID] = m.Clock.Now()
}

func (m *Marks) isEvicted(pod *v1.Pod) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.evicted[pod.UID].IsZero()
}

func (m *Marks) markRefused(pod *v1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refused[pod.UID] = m.Clock.Now()
}

// markReported returns false if the pod has been reported already.
func (m *Marks) markReported(pod *v1.Pod) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.reported[pod.UID].IsZero() {
		return false
	}
	m.reported[pod.UID] = m.Clock.Now()
	return true
}

func forgetBefore(record map[types.UID]time.Time, cutoff time.Time) {
	maps.DeleteFunc(record, func(_ types.UID, at time.Time) bool { return at.Before(cutoff) })
}
