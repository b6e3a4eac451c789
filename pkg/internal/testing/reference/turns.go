package reference

import (
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/internal/fixture"
)

// Turns follows the decisions on gathering through a history, and holds them to the rules of renewal.
// It knows when a turn has surely gained and when it surely has not, and leaves the rest to the scheduler.
type Turns struct {
	byPod map[string]*pastTurn
	// stalemates have the pods that surely blocked a fruitless turn, and all that ran at its end.
	stalemates []stalemate
}

type pastTurn struct {
	since  time.Time
	places []Place
	// fewest is the least that the pod has ever lacked of GPUs, or 0 if that has once been hard to say.
	fewest int64
	grew   bool
	// scene is the cluster at the start of the turn, and is empty once that has changed.
	scene string
}

type stalemate struct{ blockers, running []*v1.Pod }

// Observe judges a decision for a pod, made at a moment. It has no places if it gathers nothing.
func (t *Turns) Observe(m Moment, object *v1.Pod, places []Place, since time.Time, timesOut bool) error {
	if t.byPod == nil {
		t.byPod = map[string]*pastTurn{}
	}
	unfinished := slices.DeleteFunc(slices.Clone(m.cluster.Pods), func(p *v1.Pod) bool { return p.Status.Phase == v1.PodSucceeded || p.Status.Phase == v1.PodFailed })
	t.stalemates = slices.DeleteFunc(t.stalemates, func(s stalemate) bool { return len(fixture.Without(s.running, unfinished)) > 0 })
	past := t.byPod[object.Name]
	if timesOut && past != nil && past.places != nil {
		if past.grew {
			return errors.New("a turn in which the room reached a new high is not renewed")
		}
		t.noteStalemate(m, past)
	}
	if len(places) == 0 {
		// After a restart this may be the first that is seen of a turn, whose highest mark is then unknown if it goes on.
		t.byPod[object.Name] = &pastTurn{}
		return nil
	}

	lacking, scene := m.lackingGPUs(places), m.scene()+fmt.Sprint(places)
	switch {
	case past == nil:
		past = &pastTurn{since: since, fewest: lacking, scene: scene}
		if !GatheringSince(object).IsZero() {
			// The scheduler has been restarted during this turn, and its first attempt may not have been seen.
			past.scene = ""
			past.fewest = 0
		}
		t.byPod[object.Name] = past
	case !since.Equal(past.since) && past.scene == scene:
		return errors.New("a turn in which nothing has changed is renewed")
	case !since.Equal(past.since):
		past.since = since
		past.grew = false
		past.scene = scene
		if m.Now.Sub(since) >= time.Second || past.places == nil {
			// This may be an interrupted turn that goes on, and has gained before.
			past.scene = ""
		}
	case past.scene != scene:
		past.scene = ""
		past.grew = past.grew || lacking > 0 && lacking < past.fewest
	}
	past.fewest = min(past.fewest, lacking)
	past.places = places
	return t.checkAgainst(m, places)
}

// lackingGPUs is 0 if a limit, or a pod with a deadline, has a part in how near the room is.
func (m Moment) lackingGPUs(places []Place) (lacking int64) {
	after := m.Model
	for _, place := range places {
		if b := after.binding(place.Pod, place.Node); !withinLaneLimit(b) || !withinQuotas(b) || len(place.Pod.Spec.ResourceClaims) > 0 {
			return 0
		}
		after = after.After(place.Pod, place.Node)
	}
	for _, n := range after.nodes {
		if !slices.ContainsFunc(places, func(place Place) bool { return place.Node == n.Name }) {
			continue
		}
		if slices.ContainsFunc(n.holders, func(p *pod) bool { return p.Spec.ActiveDeadlineSeconds != nil }) {
			return 0
		}
		lacking += max(0, -n.free(n.counted()).gpus)
	}
	return lacking
}

// scene is equal for moments at which the same pods hold the same nodes, and wait, under the same policy.
func (m Moment) scene() string {
	var parts []string
	for _, p := range m.cluster.Pods {
		parts = append(parts, fmt.Sprint(p.Name, p.Status.Phase == v1.PodSucceeded, p.Status.Phase == v1.PodFailed, holdsRoomOn(p), m.Gathered[p.Name], p.DeletionTimestamp, p.Spec.ActiveDeadlineSeconds != nil && m.Now.After(startOf(p))))
	}
	return fmt.Sprint(parts, m.cluster.Nodes, m.cluster.Lanes, m.cluster.Pools, m.cluster.Namespaces)
}

func (t *Turns) noteStalemate(m Moment, past *pastTurn) {
	// With one node, and one pod, the places are surely those of the attempt that ended the turn.
	if len(m.nodes) > 1 || len(past.places) > 1 || m.node(past.places[0].Node) == nil || m.lackingGPUs(past.places) == 0 {
		return
	}
	var s stalemate
	for _, holder := range m.nodes[0].holders {
		if holder.Spec.NodeName == "" {
			continue
		}
		s.running = append(s.running, holder.Pod)
		if len(holder.GPUs) > 0 && !startOf(holder.Pod).After(past.since) {
			s.blockers = append(s.blockers, holder.Pod)
		}
	}
	t.stalemates = append(t.stalemates, s)
}

// checkAgainst finds a pod that stays in the way of some places, and against which no room may be gathered.
func (t *Turns) checkAgainst(m Moment, places []Place) error {
	rank := int64(m.lane(m.RequestedLane(places[0].Pod)).Rank)
	isHigherAndEndless := func(p *v1.Pod) bool {
		lane := m.lane(m.countedLane(p))
		return p.Spec.NodeName != "" && lane != nil && int64(lane.Rank) > rank && p.DeletionTimestamp == nil && p.Spec.ActiveDeadlineSeconds == nil
	}
	if !m.Without(slices.DeleteFunc(slices.Clone(m.cluster.Pods), isHigherAndEndless)...).holdsAll(places) {
		return errors.New("room is gathered against a higher lane's pod that has no known end")
	}
	for _, s := range t.stalemates {
		if !m.Without(fixture.Without(m.cluster.Pods, s.blockers)...).holdsAll(places) {
			return errors.New("room is gathered against the pods that blocked a fruitless turn")
		}
	}
	return nil
}
