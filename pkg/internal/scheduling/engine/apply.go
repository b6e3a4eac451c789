package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/gpulane/gpulane/pkg/internal/diagnosis"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/upstream"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/waitlist"
	"github.com/gpulane/gpulane/pkg/plugins/gpufit"
	"github.com/gpulane/gpulane/pkg/plugins/lanes"
	"github.com/gpulane/gpulane/pkg/plugins/warmbuffer"
)

// HandleFailure ends every cycle that has not bound its pod.
func (h hooks) HandleFailure(ctx context.Context, profile framework.Framework, queued *framework.QueuedPodInfo, status *fwk.Status, start time.Time) {
	fitErr, _ := errors.AsType[*framework.FitError](status.AsError())
	a := h.failed.Load()
	decided := a != nil && a.err == fitErr
	if decided {
		a.apply(ctx)
	} else {
		h.handleError(ctx, profile, queued.Pod, status)
	}
	h.Upstream.Requeue(ctx, profile, queued, status, h.KeptOn(queued.Pod), start)
	if !decided {
		// A pod that has met an error waits for its back-off, however low its tenant's share.
		h.Due.Remove(queued.Pod.UID)
	}
	if decided && (a.cycle.Decision.TakesEffectAtOnce() || a.isWithdrawn.Load()) {
		// A pod that is retried before it is back in the queue would back off, behind later pods.
		h.Upstream.Retry([]*v1.Pod{queued.Pod})
	}
	// Requeue comes first, so that a write which is made at once finds the pod in the queue.
	h.statuses.flush(queued.Pod.UID)
}

// apply carries out the decision for a pod that fits nowhere. What later cycles
// must know is recorded at once. The calls follow, off the scheduling goroutine.
func (a *attempt) apply(ctx context.Context) {
	defer func() {
		if value := recover(); value != nil {
			a.handleError(ctx, a.profile, a.queued.Pod, fwk.AsStatus(a.recovered(ctx, a.queued.Pod, value)))
		}
	}()
	pod, d := a.queued.Pod, &a.cycle.Decision
	if a.options.Diagnosed != nil {
		a.options.Diagnosed(a.report)
	}

	// 1. Say what should wake the pod, to the waitlist and to upstream's queue.
	entry, news := a.newEntry()
	a.Waitlist.File(entry, a.cycle.Epoch)
	a.setQueueingHints(entry)

	// 2. Keep or gather its room, and that of its gang.
	if d.Stalemate != nil {
		a.AddStalemate(d.Stalemate)
	}
	a.SetIntent(pod, d.Intent())
	if a.cycle.AwaitsGang() {
		a.tellGang()
	}

	// 3. Tell the pod.
	a.statuses.set(pod, a.report.Reason(), entry.Message)
	message := a.report.Message(diagnosis.EventLimit)
	if news {
		a.profile.EventRecorder().WithLogger(klog.FromContext(ctx)).Eventf(pod, nil, v1.EventTypeWarning, "FailedScheduling", "Scheduling", "%s", message)
	} else if a.queued.WasFlushedFromUnschedulable {
		// The periodic retry keeps the event from expiring.
		upstream.RecurringEvents(a.profile).WithLogger(klog.FromContext(ctx)).Eventf(pod, nil, v1.EventTypeWarning, "FailedScheduling", "Waiting", "%s", message)
	}

	if a.queued.Attempts <= 1 {
		a.wakeThoseAboveTheirShare()
	}

	// 4. Evict or move its victims.
	if len(d.Victims) > 0 {
		a.evict()
	}
}

// newEntry returns the pod's entry for the waitlist, and whether the pod has not been told the same before.
func (a *attempt) newEntry() (entry *waitlist.Entry, news bool) {
	pod, d := a.queued.Pod, &a.cycle.Decision
	entry = &waitlist.Entry{
		Pod:       pod,
		Wake:      d.Wake,
		Since:     ptr.Deref(a.queued.InitialAttemptTimestamp, a.began),
		TriedAt:   a.began,
		Node:      cmp.Or(d.Nominated(), d.Gathering.Node),
		RetryAt:   d.RetryAt,
		Substance: a.report.Substance(),
		Gist:      a.report.Gist(),
		Message:   a.report.Message(diagnosis.ConditionLimit),
		Code:      string(a.report.LeadingCode()),
		Mentions:  a.report.Mentions,
	}
	entry.IsAboveShare = a.report.Has(diagnosis.FairShareExceeded)
	if d.Nominated() != "" {
		entry.Awaits = sets.New[types.UID]()
		for _, occupant := range d.Awaited {
			entry.Awaits.Insert(occupant.Pod.UID)
		}
	}

	previous, _ := a.Waitlist.Lookup(pod.UID)
	if previous == nil {
		// After a restart, the pod's condition is all that says what it was told.
		_, told := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
		return entry, told == nil || told.Message != entry.Message
	}
	news = previous.Substance != entry.Substance
	entry.Corrects = entry.IsAboveShare != previous.IsAboveShare || !previous.Mentions.StillHold(a.cycle.Evaluation)
	// Counts are brought up to date only by the periodic retry.
	if !news && !entry.Corrects && !a.queued.WasFlushedFromUnschedulable {
		entry.Mentions = previous.Mentions
		entry.Message = previous.Message
		entry.Code = previous.Code
	}
	return entry, news
}

// setQueueingHints names the plugins whose hints upstream is to run for the pod.
func (a *attempt) setQueueingHints(entry *waitlist.Entry) {
	// GPUFit's hints cover changes to the pod and to nodes, which could help any pod.
	ours := sets.New(gpufit.Name)
	if len(entry.Limit)+len(entry.Share) > 0 {
		ours.Insert(lanes.Name)
	}
	if len(entry.Buffer) > 0 {
		ours.Insert(warmbuffer.Name)
	}
	found := &a.err.Diagnosis
	// Plugins that are pending requeue without back-off, which the waitlist makes safe.
	found.PendingPlugins = ours
	found.UnschedulablePlugins = found.UnschedulablePlugins.Union(entry.Plugins).Union(ours)
	// This is what upstream logs, and it spares a histogram of every node.
	found.PreFilterMsg = entry.Message
	found.PostFilterMsg = ""
}
