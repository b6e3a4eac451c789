// Package eviction is the one place where pods are evicted. A decision's victims
// are first marked, which is quick and makes every later plan count them as
// leaving. The calls then follow, off the scheduling goroutine.
package eviction

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gang"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
	"github.com/gpulane/gpulane/pkg/internal/planner"
	"github.com/gpulane/gpulane/pkg/internal/planner/victims"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/cluster"
)

// PauseAfterRefusal is how long to wait, after a refusal, before other victims are tried for the same purpose.
const PauseAfterRefusal = time.Second

// ErrOutdated means that a decision no longer holds, through no fault of its victims. It should be made again.
var ErrOutdated = errors.New("the cluster has changed since the victims were chosen")

// Settings are the operator's.
type Settings struct {
	// DryRun reports evictions instead of making them.
	DryRun bool
	// StuckAfter is how long past its grace period a victim is waited for.
	StuckAfter time.Duration
}

// Gangs is what the evictor needs of the roster, which describes the methods.
type Gangs interface {
	Minimum(name gang.Name) int
	KeepPlaceholder(placeholder *v1.Pod, node string)
	RestorePlaceholder(placeholder *v1.Pod)
}

// Evictor is safe for concurrent use.
type Evictor struct {
	*Marks
	Cluster  cluster.Cluster
	Budgets  policylisters.PodDisruptionBudgetLister
	Recorder events.EventRecorder
	Gangs    Gangs
	Places   Places
	Store    *policy.Store
	// Observe and Noticed may be nil.
	Observe Observer
	Noticed func(Notice)
	// Failed, if set, is told the victims of each job that has not evicted them all.
	Failed func(victims []*v1.Pod)
}

func (e *Evictor) observe(victim *v1.Pod, cause Cause, result Result) {
	if e.Observe != nil {
		e.Observe(victim, cause, result)
	}
}

// Mode returns what will become of the planner's decisions.
func (e *Evictor) Mode() planner.Mode {
	if e.DryRun {
		return planner.DryRun
	}
	return planner.Apply
}

// Conditions are those for one search for victims.
func (e *Evictor) Conditions() *victims.Conditions {
	refused := e.refusals()
	return &victims.Conditions{
		Outlook:   e.Outlook(),
		Budget:    newBudgets(e.Budgets, e.pendingVictims()).of,
		Minimum:   func(name gang.Name) int { return e.Gangs.Minimum(name) },
		IsMoving:  func(controller types.UID) bool { return e.Places.IsMoving(controller) },
		Returning: e.returning,
		RefusedUntil: func(pod *v1.Pod) time.Time {
			if at, was := refused[pod.UID]; was {
				return at.Add(retryRefusedAfter)
			}
			return time.Time{}
		},
	}
}

// Job is the evictions of one decision.
type Job struct {
	evictor *Evictor
	victims []*v1.Pod
	// placeholders are the victims that are no pods.
	placeholders []*v1.Pod
	cause        Cause
	purpose      string
	grounds      grounds
	// destinations has, if the victims are moved, the node of each one's replacement.
	destinations map[types.UID]string
	// preemptors are the waiting pods that the room is for.
	preemptors []types.UID
	// nodes and pools name those of the victims.
	nodes, pools sets.Set[string]
	// earlier are the jobs that must end first. This one fails with those whose victims' room it counts on.
	earlier, countsOn sets.Set[*Job]
	// done is closed once err is set.
	done chan struct{}
	err  error
}

// Mark records a decision's victims as leaving, and returns the job that evicts
// them, which must be run. The purpose is a phrase such as "to make room for a pod
// of lane x". Mark fails with ErrOutdated if a victim has been marked since the
// decision was made, so that no pod is evicted twice, or if a pod that it counts on is to stay after all.
func (e *Evictor) Mark(d *planner.Decision, cause Cause, purpose string, preemptors ...types.UID) (*Job, error) {
	pods := slices.DeleteFunc(slices.Clone(d.Victims), (*ledger.Occupant).IsPlaceholder)
	job := &Job{evictor: e, victims: e.likeliestRefusalFirst(pods), cause: cause, purpose: purpose, done: make(chan struct{})}
	if e.DryRun {
		return job, nil
	}
	job.preemptors = preemptors
	job.grounds = groundsOf(d, e.Store.Policy())
	job.nodes = sets.New[string]()
	job.pools = sets.New[string]()
	for _, victim := range d.Victims {
		job.nodes.Insert(victim.Node.Name)
		if pool := victim.Node.Pool(); pool != nil {
			job.pools.Insert(pool.Name)
		}
	}
	if !e.markPending(job, d) {
		return nil, ErrOutdated
	}
	job.keepPlaces(d.Moves)
	for _, victim := range d.Victims {
		if victim.IsPlaceholder() {
			// There is no pod to evict, so its room is free at once.
			e.Gangs.KeepPlaceholder(victim.Pod, "")
			job.placeholders = append(job.placeholders, victim.Pod)
		}
	}
	return job, nil
}

// Run evicts the victims, and stops at the first refusal. Since a part of a plan
// helps nobody, it first makes what checks it can that all will go, and asks
// isWanted whether their room is still needed.
func (j *Job) Run(ctx context.Context, isWanted func() bool) error {
	defer close(j.done)
	if j.evictor.DryRun {
		j.report(ctx)
		return nil
	}
	j.finish(j.evictAll(ctx, isWanted))
	if j.err != nil {
		j.withdrawMoves(ctx)
	}
	return j.err
}

// Cancel takes the place of Run, and evicts nothing.
func (j *Job) Cancel() {
	defer close(j.done)
	j.finish(ErrOutdated)
}

func (j *Job) finish(err error) {
	j.err = err
	j.evictor.release(j)
	if err != nil {
		j.dropUnusedPlaces()
		for _, placeholder := range j.placeholders {
			j.evictor.Gangs.RestorePlaceholder(placeholder)
		}
	}
	if err != nil && j.evictor.Failed != nil {
		j.evictor.Failed(j.victims)
	}
}

func (j *Job) evictAll(ctx context.Context, isWanted func() bool) error {
	for earlier := range j.earlier {
		<-earlier.done
		if earlier.err != nil && j.countsOn.Has(earlier) {
			return ErrOutdated
		}
	}
	if len(j.victims) == 0 {
		return nil
	}
	first, rest := j.victims[0], j.victims[1:]
	if err := j.evictor.Cluster.ForEach(rest, func(pod *v1.Pod) error { return j.call(ctx, pod, true) }); err != nil {
		return err
	}
	if err := j.recordMoves(ctx); err != nil {
		return err
	}
	if !isWanted() {
		return ErrOutdated
	}
	// The first needs no dry run, since no other goes until it has.
	if err := j.call(ctx, first, false); err != nil {
		return err
	}
	evict := func(pod *v1.Pod) error { return j.call(ctx, pod, false) }
	if len(rest) == 0 || isWanted() {
		return j.evictor.Cluster.ForEach(rest, evict)
	}
	// The room has been found elsewhere during that call. Only a gang that has begun to fall still goes.
	fellows := slices.DeleteFunc(slices.Clone(rest), func(pod *v1.Pod) bool { return !areFellows(first, pod) })
	return cmp.Or(j.evictor.Cluster.ForEach(fellows, evict), ErrOutdated)
}

func areFellows(a, b *v1.Pod) bool {
	name, isMember := gang.Of(a)
	other, _ := gang.Of(b)
	return isMember && name == other
}

func (j *Job) call(ctx context.Context, pod *v1.Pod, dryRun bool) error {
	e := j.evictor
	err := e.Cluster.Evict(ctx, pod, dryRun)
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		e.markRefused(pod)
		e.observe(pod, j.cause, resultOf(err))
		return fmt.Errorf("evicting pod %s: %w", klog.KObj(pod), err)
	case dryRun:
		return nil
	}
	j.expectBack(pod)
	e.markEvicted(pod)
	if err == nil {
		e.observe(pod, j.cause, Evicted)
		klog.FromContext(ctx).Info("Evicted a pod", "victim", klog.KObj(pod), "node", pod.Spec.NodeName, "purpose", j.purpose)
		e.Recorder.Eventf(pod, nil, v1.EventTypeNormal, "Preempted", "Preempting", "Evicted by gpulane %s", j.purpose)
		j.notify(pod)
	}
	return nil
}

func (j *Job) report(ctx context.Context) {
	for _, pod := range j.victims {
		if j.evictor.markReported(pod) {
			j.evictor.observe(pod, j.cause, OnlyReported)
			klog.FromContext(ctx).Info("Would evict a pod, but this is a dry run", "victim", klog.KObj(pod), "node", pod.Spec.NodeName, "purpose", j.purpose)
			j.evictor.Recorder.Eventf(pod, nil, v1.EventTypeNormal, "WouldEvict", "Preempting", "gpulane would evict this pod %s, but is in dry-run mode", j.purpose)
		}
	}
}

// likeliestRefusalFirst keeps a pod that is refused again and again from costing
// its fellow victims each time.
func (e *Evictor) likeliestRefusalFirst(occupants []*ledger.Occupant) []*v1.Pod {
	pods := make([]*v1.Pod, len(occupants))
	for i, occupant := range occupants {
		pods[i] = occupant.Pod
	}
	budgets, refused := newBudgets(e.Budgets, nil), e.refusals()
	unguarded := func(pod *v1.Pod) int {
		if budgets.of(pod) == nil {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(pods, func(a, b *v1.Pod) int {
		return cmp.Or(refused[b.UID].Compare(refused[a.UID]), cmp.Compare(unguarded(a), unguarded(b)))
	})
	return pods
}
