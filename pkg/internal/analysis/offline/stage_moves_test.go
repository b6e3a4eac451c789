package offline

import (
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/planner"
	"github.com/gpulane/gpulane/pkg/internal/testing/reference"
)

// keptPlaces returns the replacements that don't exist yet. A gate keeps the model from taking them for pods that wait.
func (s *stage) keptPlaces() (kept []*v1.Pod) {
	for _, nominee := range s.engine.Nominees() {
		if placement.IsReplacement(nominee) {
			gated := nominee.DeepCopy()
			gated.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "example.com/not-made-yet"}}
			kept = append(kept, gated)
		}
	}
	slices.SortFunc(kept, func(a, b *v1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return kept
}

// destinationOf returns the node on which a place is kept for a running pod's replacement, if any.
func (s *stage) destinationOf(pod *v1.Pod) string {
	for _, kept := range s.keptPlaces() {
		if kept.UID == placement.ReplacementOf(pod, time.Time{}).UID {
			return kept.Status.NominatedNodeName
		}
	}
	return ""
}

// noteMove adds a move to the round, which is judged as the cluster was before its place was kept.
func (s *stage) noteMove(pod *v1.Pod, destination string) {
	s.round.moves = append(s.round.moves, reference.Move{Pod: pod, Node: destination})
	s.round.before.Model = s.round.before.Without(placement.ReplacementOf(pod, time.Time{}))
	s.moving[reference.ControllerOf(pod)] = ""
}

func (s *stage) checkMoves(r round, pod *v1.Pod, decided *planner.Decision) error {
	switch {
	case r.stopped:
		return nil
	case len(decided.Places) > 0:
		return r.before.CheckMoves(s.placesOf(decided.Places), r.moves)
	}
	return r.before.CheckMoves([]reference.Place{{Pod: pod, Node: decided.Node}}, r.moves)
}

// noteArrival takes the next pod of a controller for the replacement, and shows the model the place that it has been handed.
func (s *stage) noteArrival(pod *v1.Pod) {
	controller := reference.ControllerOf(pod)
	if replacement, isMoving := s.moving[controller]; isMoving && replacement == "" && pod.Spec.NodeName == "" {
		s.moving[controller] = pod.Name
	}
	if node := s.engine.KeptOn(pod); node != "" && controller != "" && reference.GangOf(pod) == "" {
		s.must(s.SetPod(ledger.NominatedTo(pod, node)))
	}
}

// checkTurn holds what an attempt has decided of gathering to the model.
func (s *stage) checkTurn(pod *v1.Pod) {
	if s.unmodelled || s.cycle == nil {
		return
	}
	d := &s.cycle.Decision
	places := s.placesOf(d.Gathered)
	if d.Gathering.Node != "" && len(places) == 0 {
		places = []reference.Place{{Pod: pod, Node: d.Gathering.Node}}
	}
	if len(places) == 0 && s.cycle.Intent.Gathering.Since.IsZero() {
		return
	}
	m := s.moment()
	delete(m.Gathered, pod.Name)
	s.check("gathering for "+pod.Name, m, s.turns.Observe(m, pod, places, d.Gathering.Since, d.Stalemate != nil))
}
