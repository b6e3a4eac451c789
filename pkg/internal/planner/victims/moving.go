package victims

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

// replacementRest is how long the replacement of a moved pod runs before it may be moved itself.
const replacementRest = time.Hour

// Moving has a search choose pods to move, in place of pods to evict. Whether their replacements have a place is for its caller to find.
type Moving struct {
	// MostGPUs is how many may move in all.
	MostGPUs int64
	// WithoutConsent ignores the lanes' movePolicy, for moves that are only suggested.
	WithoutConsent bool
	// Moved are the controllers of which the plan moves a pod already. It moves no second one.
	Moved sets.Set[types.UID]
	// Placeless are pods whose replacements have found no place. Neither they nor their replicas are to be chosen.
	Placeless []*ledger.Occupant
}

// Count takes the pods that one part of a plan moves out of what the rest may.
func (m *Moving) Count(moved []*ledger.Occupant) {
	for _, occupant := range moved {
		m.MostGPUs -= occupant.Demand.TotalGPUs()
		m.Moved.Insert(placement.ControllerOf(occupant.Pod))
	}
}

// Move makes this a search for pods to move, unless it is given nil.
func (s *Search) Move(moving *Moving) { s.judge.moving = moving }

func (j *judge) rightToMove(p *preemptor, occupant *ledger.Occupant, lane *policy.Lane) Right {
	consents := lane.Movable || j.moving.WithoutConsent
	if !consents || lane.Rank > p.lane.Rank || occupant.Demand.TotalGPUs() > j.moving.MostGPUs || !occupant.IsReplaceable() {
		return noRight
	}
	controller, now := placement.ControllerOf(occupant.Pod), j.conditions.Now
	if j.moving.Moved.Has(controller) || slices.ContainsFunc(j.moving.Placeless, occupant.IsReplicaOf) {
		return noRight
	}
	if j.conditions.IsMoving(controller) {
		j.spared.note(NoneInTheWay, now.Add(time.Minute))
		return noRight
	}
	if rested := occupant.StartedBy(now).Add(replacementRest); occupant.Pod.Annotations[v1alpha1.AnnotationReplacesMoved] != "" && now.Before(rested) {
		j.spared.note(TooYoung, rested)
		return noRight
	}
	return ToMove
}

// oneOf returns the allowance by which a plan moves only one of a controller's pods.
func (j *judge) oneOf(controller types.UID) *allowance {
	if j.controllers == nil {
		j.controllers = map[types.UID]*allowance{}
	}
	if j.controllers[controller] == nil {
		j.controllers[controller] = &allowance{left: 1}
	}
	return j.controllers[controller]
}
