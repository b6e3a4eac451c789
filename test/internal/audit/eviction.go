package audit

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
)

// inFlight is how long a plan's evictions may take, while the scheduler goes on with other pods.
// A plan makes up to three calls in turn, and the API server takes about 100 ms over each.
const inFlight = time.Second

// checkEviction looks for a recent state in which a waiting pod or a slot needed the victim's room.
func (m *moment) checkEviction(victim *pod) error {
	lane := m.now.lanes[victim.lane]
	if lane.EvictionPolicy != v1alpha1.EvictionAllowed {
		return finding(needlessEviction, "%s is in lane %s, which allows no eviction", victim.name, victim.lane)
	}
	if ran := victim.evicted.Sub(victim.started); lane.MinRuntime != nil && ran < lane.MinRuntime.Duration {
		return finding(needlessEviction, "%s had run for %s of its lane's %s", victim.name, ran, lane.MinRuntime.Duration)
	}
	why, unseen := "there was no policy", m.unseen(m.at.Add(-inFlight))
	// Refill runs beside scheduling, so what the scheduler has seen says nothing of it.
	maybeForSlot := !slices.ContainsFunc(m.soon, func(e event) bool { return e.reclaimed == victim.uid })
	// kept has the node on which the scheduler may have kept room for each waiting pod.
	kept := map[string]string{}
	// Evictions are made in the background, so a pod may come within a guarantee after it has been chosen.
	hasBorrowed := false
	for s, later := range m.eachState {
		s.guessKept(kept, slices.Concat(later, m.soon))
		if running := s.pods[victim.name]; running == nil || running.node == "" || !s.hasWholePolicy() {
			continue
		}
		c, maybeForPod := newCase(s, victim, later, kept), len(later) <= unseen
		hasBorrowed = hasBorrowed || !c.isCovered()
		switch {
		case c.followsItsGang():
			return nil
		case !hasBorrowed && !c.isPastMaxRuntime():
			why = "it was within a guarantee"
		case maybeForSlot && c.isNeededByASlot(), maybeForPod && slices.ContainsFunc(s.waiting(), c.isNeededBy):
			return nil
		default:
			why = "no waiting pod or slot needed it"
		}
	}
	return finding(needlessEviction, "%s was evicted, but %s%s", victim.name, why, m.now)
}

// unseen returns how many of the recent events the scheduler may have missed, if it decided at a time. One that
// had bound a pod by then, or told it why it waits, had seen all up to that pod's creation.
func (m *moment) unseen(decided time.Time) int {
	unseen, created := len(m.recent), map[types.UID]int{}
	for i, e := range m.recent {
		switch {
		case e.node != nil || e.gone && (e.lane != nil || e.pool != nil):
			// These come by other watches.
			return len(m.recent)
		case e.pod == nil || m.early.pods[e.pod.name] != nil:
		case created[e.pod.uid] == 0:
			created[e.pod.uid] = i + 1
		case (e.pod.told || e.pod.node != "") && !e.seen.After(decided):
			unseen = min(unseen, len(m.recent)-created[e.pod.uid])
		}
	}
	return unseen
}

// guessKept adds the decisions that the API server may not show yet: the waiting pods that
// are about to be nominated, or to be bound where they could start now.
func (s *state) guessKept(kept map[string]string, later History) {
	for _, p := range s.pods {
		if p.node == "" && p.nominated != "" {
			kept[p.name] = p.nominated
		}
	}
	for _, e := range later {
		if e.pod == nil || kept[e.pod.name] != "" {
			continue
		}
		switch p := s.pods[e.pod.name]; {
		case p == nil || p.node != "":
		case e.pod.nominated != "":
			kept[p.name] = e.pod.nominated
		case e.pod.node != "" && s.admits(p, e.pod.node, s.isEntitled(p, p.gpus)):
			kept[p.name] = e.pod.node
		case e.gone && e.pod.node == "":
			// It may have been deleted while its binding was on its way.
			kept[p.name] = s.firstAdmitting(p, s.isEntitled(p, p.gpus))
		}
	}
}

// evictionCase is an eviction, as it would have looked in one state. Where the
// scheduler's view is not known, each question takes the view that favours it.
type evictionCase struct {
	victim *pod
	// later are the events between that state and the eviction.
	later History
	// crowded has every pod that may have counted, including those that room was kept for.
	crowded *state
	// coming is crowded without the pods evicted so far, and sparse has only those that surely stay.
	coming, sparse *state
}

func newCase(s *state, victim *pod, later History, kept map[string]string) *evictionCase {
	c := &evictionCase{victim: victim, later: later, crowded: s.clone()}
	for _, e := range later {
		if e.pod != nil && e.pod.isEvicted() && s.pods[e.pod.name] != nil {
			c.crowded.pods[e.pod.name] = e.pod
		}
	}
	c.sparse = c.crowded.without(func(p *pod) bool { return p.isEvicted() || p.node != "" && s.nodes[p.node] == nil })
	for name, node := range kept {
		if p := c.crowded.pods[name]; p != nil && p.node == "" && node != "" {
			c.crowded.bind(p, node)
		}
	}
	c.coming = c.crowded.without((*pod).isEvicted)
	return c
}

func (c *evictionCase) goesWithVictim(p *pod) bool {
	return p.name == c.victim.name || p.gang != "" && p.gang == c.victim.gang
}

// followsItsGang is true if a fellow member went first, and was judged for all.
func (c *evictionCase) followsItsGang() bool {
	return c.crowded.held(func(p *pod) bool { return c.goesWithVictim(p) && p.isEvicted() }) > 0
}

// isCovered reports whether the victim fits in a guarantee behind every pod that may be older.
func (c *evictionCase) isCovered() bool {
	return slices.ContainsFunc(c.crowded.shares(), func(h share) bool {
		return h.counts(c.victim) && h.guaranteed >= c.crowded.held(func(p *pod) bool {
			return h.counts(p) && (p.gang != "" || !p.created.After(c.victim.created))
		})
	})
}

func (c *evictionCase) isOutrankedBy(lane string) bool {
	return c.sparse.lanes[lane].Rank > c.sparse.lanes[c.victim.lane].Rank
}

func (c *evictionCase) isPastMaxRuntime() bool {
	most := c.sparse.lanes[c.victim.lane].MaxRuntime
	// Both times are rounded down to a second.
	return most != nil && c.victim.evicted.Sub(c.victim.started) >= most.Duration-time.Second
}

// givesWayTo reports whether a waiting pod, for so many GPUs with its gang, has any right to evict the victim.
func (c *evictionCase) givesWayTo(p *pod, gpus int64) bool {
	isNoHigher := c.sparse.lanes[c.victim.lane].Rank <= c.sparse.lanes[p.lane].Rank
	return c.isOutrankedBy(p.lane) || c.sparse.isEntitled(p, gpus) || isNoHigher && c.isPastMaxRuntime() || c.isFairFor(p, gpus)
}

// isFairFor reports whether the victim's namespace ends at or above the share that the waiting pod's then has.
func (c *evictionCase) isFairFor(p *pod, gpus int64) bool {
	if fair := c.sparse.pool.FairShare; fair == nil || !fair.Reclaim || p.lane != c.victim.lane || p.namespace == c.victim.namespace {
		return false
	}
	return c.coming.without(c.goesWithVictim).shareOf(c.victim, 0) >= c.sparse.shareOf(p, gpus)
}

// freesRoomFor reports whether the victim is on a node where evictions could free so many GPUs.
func (c *evictionCase) freesRoomFor(gpus int64) bool {
	s := c.sparse
	for name, n := range s.nodes {
		if s.held(func(p *pod) bool { return p.node == name && c.goesWithVictim(p) }) > 0 &&
			n.gpus-s.held(func(p *pod) bool { return p.node == name && !s.isEvictable(p) }) >= gpus {
			return true
		}
	}
	return false
}

func (c *evictionCase) isNeededByASlot() bool {
	buffer := c.sparse.buffer()
	return buffer.RefillPolicy == v1alpha1.RefillEvict && c.isOutrankedBy(buffer.Lane) &&
		c.coming.slotsFree() < c.sparse.slotsWanted() && c.freesRoomFor(int64(buffer.Shape.GPUs))
}

func (c *evictionCase) isNeededBy(unit []*pod) bool {
	first, gpus := unit[0], gpusOf(unit)
	if slices.ContainsFunc(c.later, func(e event) bool { return e.pod != nil && e.pod.uid == first.uid && e.pod.node != "" }) {
		return false
	}
	if !c.crowded.isComplete(unit) || !c.givesWayTo(first, gpus) {
		return false
	}
	isOwn := func(p *pod) bool { return slices.ContainsFunc(unit, func(own *pod) bool { return own.name == p.name }) }
	// No eviction gets a pod under a limit that running and nominated pods of other kinds have used up.
	fixed := c.sparse.without(c.sparse.isEvictable)
	for _, p := range c.sparse.pods {
		if n := fixed.nodes[p.nominated]; p.node == "" && n != nil && n.open && n.gpus > 0 && !isOwn(p) && !fixed.isEvictable(p) {
			fixed.bind(p, p.nominated)
		}
	}
	if len(fixed.limitsPassed(first, gpus)) > 0 {
		return false
	}
	others := c.coming.without(isOwn)
	// A plan clears room on one node. That its first victim's room could instead be a slot, and so free another node, is no fault.
	besidePlan := c.crowded.without(func(p *pod) bool { return isOwn(p) || p.isEvicted() && !c.mayBeInSamePlan(p) })
	hasPlace := others.hasPlaceFor(unit) && (others.free(c.victim.node) >= first.gpus || len(unit) > 1 || besidePlan.hasPlaceFor(unit))
	return !hasPlace && (c.freesRoomFor(first.gpus) ||
		slices.ContainsFunc(others.limitsPassed(first, gpus), func(h share) bool { return h.counts(c.victim) }))
}

func (c *evictionCase) mayBeInSamePlan(earlier *pod) bool {
	return earlier.node == c.victim.node && c.victim.evicted.Sub(earlier.evicted) <= inFlight
}
