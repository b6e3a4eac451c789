package eviction

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
)

// expectedBackFor is how long after a victim's grace period its replacement may still come. A Job backs off for up to six minutes.
const expectedBackFor = 10 * time.Minute

// tenant is a namespace in one lane of a pool.
type tenant struct{ pool, lane, namespace string }

// expectBack notes that an evicted pod's replacement is likely to wait for its pool soon. A moved pod's has its place already.
func (j *Job) expectBack(victim *v1.Pod) {
	pool := j.grounds.pools[victim.UID]
	if pool == "" || j.destinations[victim.UID] != "" {
		return
	}
	who := tenant{pool, j.grounds.rules.RequestedLane(victim), victim.Namespace}
	j.evictor.markExpected(who, placement.GracePeriod(victim)+expectedBackFor)
}

func (m *Marks) markExpected(who tenant, within time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.Clock.Now()
	maps.DeleteFunc(m.expectedUntil, func(_ tenant, until time.Time) bool { return !now.Before(until) })
	if until := now.Add(within); until.After(m.expectedUntil[who]) {
		m.expectedUntil[who] = until
	}
}

// returning implements victims.Conditions.Returning.
func (m *Marks) returning(pool *ledger.Pool, lane string) (namespaces []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.Clock.Now()
	for who, until := range m.expectedUntil {
		if who.pool == pool.Name && who.lane == lane && now.Before(until) {
			namespaces = append(namespaces, who.namespace)
		}
	}
	return namespaces
}
