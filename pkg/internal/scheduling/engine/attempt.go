package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/diagnosis"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gang"
	"github.com/gpulane/gpulane/pkg/internal/planner"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/tracker"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/upstream"
)

// attempt is one try at placing a pod. It reads and decides, and changes nothing:
// upstream binds the pod if it fits, and HandleFailure applies the decision if not.
type attempt struct {
	*Engine
	profile framework.Framework
	queued  *framework.QueuedPodInfo
	mode    planner.Mode
	wording diagnosis.Options
	began   time.Time

	cycle   *tracker.Cycle
	search  *upstream.Search
	filters *upstream.Filters
	// gang is nil unless this attempt plans for the pod's gang, and dismissed is set if a quick test has spared it the search.
	gang      *planner.Gang
	dismissed bool
	// refusal is the status of the PreFilter that rejected the pod, if any.
	refusal *fwk.Status

	// These are set if the pod fits nowhere.
	err    *framework.FitError
	report *diagnosis.Report
	// isWithdrawn is set, on any goroutine, once the decision has been taken back.
	isWithdrawn atomic.Bool
}

// SchedulePod is the scheduler's attempt for a pod from its queue.
func (h hooks) SchedulePod(ctx context.Context, profile framework.Framework, state fwk.CycleState, queued *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
	a := &attempt{Engine: h.Engine, profile: profile, queued: queued, mode: h.evictor.Mode(), wording: h.wording, began: h.clock.Now()}
	h.Due.Remove(queued.Pod.UID)
	result, err := a.run(ctx, state)
	if a.err != nil {
		h.failed.Store(a)
	}
	if err == nil {
		h.statuses.forget(queued.Pod.UID)
	}
	if err == nil && a.cycle.AwaitsGang() {
		h.atPermit = queued.Pod
		a.tellOfMixedModels(ctx)
	}
	// A pod that takes the room which was kept for it is quick, and does not count as a retry.
	retriedOrFailed := err != nil || queued.Attempts > 1 && a.cycle.Intent.Nominated == ""
	h.overtaking.noteAttempt(a.began, retriedOrFailed)
	return result, err
}

// Preview makes an attempt whose outcome is only shown: it returns the pod's node,
// or else its report. The state can go on to Reserve, and has the decision in its cycle.
func (e *Engine) Preview(ctx context.Context, profile framework.Framework, state fwk.CycleState, pod *framework.PodInfo, wording diagnosis.Options) (scheduler.ScheduleResult, *diagnosis.Report, error) {
	a := &attempt{Engine: e, profile: profile, queued: &framework.QueuedPodInfo{PodInfo: pod}, mode: planner.Preview, wording: wording}
	result, err := a.run(ctx, state)
	if a.err != nil {
		return scheduler.ScheduleResult{EvaluatedNodes: a.err.Diagnosis.NodeToStatus.Len()}, a.report, nil
	}
	return result, nil, err
}

// run is the whole of an attempt.
func (a *attempt) run(ctx context.Context, state fwk.CycleState) (result scheduler.ScheduleResult, err error) {
	pod := a.queued.Pod
	defer func() {
		if value := recover(); value != nil {
			err = a.recovered(ctx, pod, value)
		}
	}()

	// 1. Bring the ledger and its planned slots up to date, and judge the pod against it.
	nodes, err := a.profile.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return result, err
	}
	a.keepRoomForLoneLeaders(ctx, nodes)
	if a.Store.Policy().HasPlannedBuffers() {
		a.arrangeSlots(ctx, nodes)
	}
	a.cycle = a.Begin(ctx, state, pod, nodes)
	defer a.cycle.End()

	// 2. Run the PreFilters, any of which may refuse the pod outright.
	var status *fwk.Status
	a.search, status = a.Upstream.PreFilter(ctx, a.profile, state, a.queued, a.nomineesToSpare())
	if !status.IsSuccess() && !status.IsRejected() {
		return result, status.AsError()
	}
	a.filters = a.search.Filters(ctx, a.cycle.Ledger, ownFilterSet, a.cycle.NewState)

	// 3. If the pod's gang lacks members, find room for all of them.
	if m := a.cycle.Gang; status.IsSuccess() && m != nil && m.Stage == gang.Planning {
		status = a.fitGang()
	}

	// 4. Choose a node.
	if status.IsSuccess() {
		result, err = a.chooseNode(ctx, len(nodes))
	} else {
		a.refusal = status
		err = unscanned(pod, len(nodes), status)
	}
	fitErr, fitsNowhere := errors.AsType[*framework.FitError](err)
	if !fitsNowhere {
		return result, err
	}

	// 5. Decide what is to be done for a pod that fits nowhere.
	a.cycle.Decision = a.decide(&fitErr.Diagnosis)

	// 6. Say why it waits.
	a.report = a.diagnose(&fitErr.Diagnosis)
	a.err = fitErr
	return result, fitErr
}

// nomineesToSpare are those that the pod could keep from their room by an anti-affinity. Pods for
// which room is kept, and the members of a gang, have been planned beside the nominees already.
func (a *attempt) nomineesToSpare() []*ledger.Occupant {
	if a.cycle.System || a.cycle.Intent.Nominated != "" || a.cycle.AwaitsGang() {
		return nil
	}
	return a.cycle.NomineesApart()
}

func (a *attempt) planner() *planner.Planner {
	conditions := a.evictor.Conditions()
	// A preview shows what evictions for fairness will do, and not the moments before they begin.
	if a.mode != planner.Preview {
		conditions.Demand = a.Demand
	}
	return &planner.Planner{
		Ledger:       a.cycle.Ledger,
		Filters:      a.filters,
		Reservations: a.cycle.Reservations,
		Stalemates:   a.Stalemates(a.cycle.Ledger),
		Conditions:   conditions,
		Mode:         a.mode,
	}
}

func (a *attempt) decide(found *framework.Diagnosis) planner.Decision {
	cycle := a.cycle
	pod := &planner.Pod{
		Evaluation: cycle.Evaluation,
		Intent:     cycle.Intent,
		Standing:   cycle.Standing,
		Refused:    a.refusal != nil,
		Refusers:   a.filters.BeyondLedger(found.UnschedulablePlugins),
		Statuses:   found.NodeToStatus,
	}
	if cycle.AwaitsGang() {
		return a.planner().ForMember(pod, cycle.Gang, a.gang, cycle.Plan)
	}
	return a.planner().ForPod(pod)
}

func (a *attempt) diagnose(found *framework.Diagnosis) *diagnosis.Report {
	cycle := a.cycle
	if a.verdictStands() {
		return cycle.Verdict.Report
	}
	if a.dismissed {
		// There is news to tell, which takes the count of the members that fit.
		cycle.Plan = a.gang.Fit(a.Devices)
	}
	core := a.informers.Core().V1()
	failure := diagnosis.Attempt{
		Evaluation:       cycle.Evaluation,
		Standing:         cycle.Standing,
		Refused:          a.refusal != nil,
		Filters:          a.filters.For(cycle.Request, nil),
		Concerns:         a.search.Concerns,
		Pods:             a.Upstream,
		Statuses:         found.NodeToStatus,
		OwnFilters:       ownFilterSet,
		Member:           cycle.Gang,
		Gang:             a.gang,
		Plan:             cycle.Plan,
		Decision:         &cycle.Decision,
		Preview:          a.mode == planner.Preview,
		Now:              a.clock.Now(),
		VolumeClaims:     core.PersistentVolumeClaims().Lister(),
		Volumes:          core.PersistentVolumes().Lister(),
		StorageClasses:   a.informers.Storage().V1().StorageClasses().Lister(),
		CSINodes:         a.informers.Storage().V1().CSINodes().Lister(),
		KeepsOldReplicas: a.deployments.keepsOldReplicas,
		Contest: func(pool *ledger.Pool) (map[string]ledger.Demand, func() ledger.Division) {
			contest := a.Contest(pool, cycle.Lane)
			return contest.Demand, contest.Division
		},
	}
	if a.refusal != nil && !ownFilterSet.Has(a.refusal.Plugin()) {
		failure.Refusal = a.refusal
	}
	return diagnosis.Diagnose(failure, a.wording)
}

// unscanned is the error of an attempt that ended before any Filter ran.
func unscanned(pod *v1.Pod, nodes int, refusal *fwk.Status) *framework.FitError {
	err := &framework.FitError{Pod: pod, NumAllNodes: nodes, Diagnosis: framework.Diagnosis{NodeToStatus: framework.NewDefaultNodeToStatus()}}
	if refusal != nil {
		err.Diagnosis.NodeToStatus.SetAbsentNodesStatus(refusal)
		err.Diagnosis.AddPluginStatus(refusal)
	}
	return err
}
