package eviction

import (
	"maps"
	"time"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

// expectedBackFor is how long after a victim's grace period its replacement may still come. A Job backs off for up to six minutes.
const expectedBackFor = 10 * time.Minute

// tenant is a namespace in one lane of a pool.
type tenant struct{ pool, lane, namespace string }

// expectBack notes that replacements of some victims are likely to wait for their pools soon.
func (m *Marks) expectBack(victims []*ledger.Occupant, rules *policy.Policy) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.Clock.Now()
	maps.DeleteFunc(m.expectedUntil, func(_ tenant, until time.Time) bool { return !now.Before(until) })
	for _, victim := range victims {
		pool := victim.Node.Pool()
		if pool == nil {
			continue
		}
		who, until := tenant{pool.Name, rules.RequestedLane(victim.Pod), victim.Pod.Namespace}, now.Add(placement.GracePeriod(victim.Pod)+expectedBackFor)
		if until.After(m.expectedUntil[who]) {
			m.expectedUntil[who] = until
		}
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
