package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"

	"github.com/gpulane/gpulane/pkg/internal/planner"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/eviction"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/waitlist"
)

// evict marks the decision's victims now, so that no later plan counts them as staying, and evicts them in the background.
func (a *attempt) evict() {
	what := "pod"
	if a.cycle.AwaitsGang() {
		what = "gang"
	}
	preemptors := []types.UID{a.queued.Pod.UID}
	for _, place := range a.cycle.Decision.Places {
		preemptors = append(preemptors, place.Request.Pod.UID)
	}
	cause, purpose := eviction.Reclaim, fmt.Sprintf("make room for a %s of lane %s", what, a.cycle.Lane)
	if len(a.cycle.Decision.Moves) > 0 {
		cause = eviction.Move
		purpose = "move it, and so " + purpose
	}
	job, err := a.evictor.Mark(&a.cycle.Decision, cause, "to "+purpose, preemptors...)
	if err != nil {
		a.withdraw(err)
		return
	}
	job.SetPreemptor(a.queued.Pod)
	a.options.Cluster.Go(func() {
		if err := job.Run(a.ctx, a.decisionStands); err != nil {
			a.withdraw(err)
		}
	})
}

// decisionStands reports whether room is still kept where this attempt decided. By the
// time that a job runs, its pod may have been placed, deleted or given room elsewhere.
func (a *attempt) decisionStands() bool {
	pod, d := a.queued.Pod, &a.cycle.Decision
	isKeptOn := func(pod *v1.Pod, node string) bool { return a.StillWaits(pod) && a.KeptOn(pod) == node }
	if a.statuses.isForgotten(pod.UID) {
		return false
	}
	if len(d.Places) == 0 {
		return isKeptOn(pod, d.Node)
	}
	return slices.ContainsFunc(d.Places, func(place planner.Place) bool { return isKeptOn(place.Request.Pod, place.Node.Name) })
}

// withdraw takes back a decision whose victims have not all gone, and has it made again.
func (a *attempt) withdraw(why error) {
	pod := a.queued.Pod
	// The pod goes back to what held before this attempt, without any nomination.
	previous := a.cycle.Intent
	previous.Nominated = ""
	previous.StartBy = time.Time{}
	if !errors.Is(why, eviction.ErrOutdated) {
		utilruntime.HandleErrorWithContext(a.ctx, why, "Cannot reclaim room; will try again", "pod", klog.KObj(pod))
		previous.EvictAfter = a.clock.Now().Add(eviction.PauseAfterRefusal)
	}
	if a.decisionStands() {
		a.Keep(pod, "")
		for _, place := range a.cycle.Decision.Places {
			a.Keep(place.Request.Pod, "")
		}
		a.SetIntent(pod, previous)
	}
	a.isWithdrawn.Store(true)
	a.Upstream.Retry([]*v1.Pod{pod})
}

// wakeThoseAwaiting retries the pods that have counted on the room of victims which stay after all.
func (e *Engine) wakeThoseAwaiting(victims []*v1.Pod) {
	e.Waitlist.Wake(func(entry *waitlist.Entry) bool {
		return slices.ContainsFunc(victims, func(victim *v1.Pod) bool { return entry.Awaits.Has(victim.UID) })
	})
}
