package engine

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/gpulane/gpulane/pkg/internal/diagnosis"
)

// teller is the profile as upstream's failure handler sees it. That handler has
// no way to change its reason or the start of its message, so the teller takes
// over its event and its status update, and leaves it the queue.
type teller struct {
	framework.Framework
	ctx     context.Context
	report  *diagnosis.Report
	message string
	// news is set if the pod has not been told this before.
	news bool
	// reminder is set on the periodic retry, which keeps the event from expiring.
	reminder bool
}

// EventRecorder discards upstream's event.
func (t *teller) EventRecorder() events.EventRecorderLogger { return &events.FakeRecorder{} }

// APICacher is how upstream is made to hand over the status update.
func (t *teller) APICacher() fwk.APICacher { return statusWriter{teller: t} }

type statusWriter struct {
	// The failure handler calls nothing but PatchPodStatus.
	fwk.APICacher
	teller *teller
}

func (w statusWriter) PatchPodStatus(pod *v1.Pod, conditions []*v1.PodCondition, nomination *fwk.NominatingInfo) (<-chan error, error) {
	w.teller.recordEvent(pod)
	return nil, w.teller.patchStatus(pod, *conditions[0], nomination)
}

func (t *teller) recordEvent(pod *v1.Pod) {
	if !t.news && !t.reminder {
		return
	}
	// Events that differ only in their text are merged, so news must not share a
	// reminder's action.
	action := "Scheduling"
	if !t.news {
		action = "Waiting"
	}
	t.Framework.EventRecorder().WithLogger(klog.FromContext(t.ctx)).
		Eventf(pod, nil, v1.EventTypeWarning, "FailedScheduling", action, "%s", t.report.Message(diagnosis.EventLimit))
}

func (t *teller) patchStatus(pod *v1.Pod, condition v1.PodCondition, nomination *fwk.NominatingInfo) error {
	condition.Reason, condition.Message = t.report.Reason(), t.message
	status := pod.Status.DeepCopy()
	if nomination.Mode() == fwk.ModeOverride {
		status.NominatedNodeName = nomination.NominatedNodeName
	}
	changed := podutil.UpdatePodCondition(status, &condition)
	if !changed && !t.news && status.NominatedNodeName == pod.Status.NominatedNodeName {
		return nil
	}
	// The informer may not have our last write yet, so the patch holds the whole condition.
	base := pod.Status.DeepCopy()
	base.Conditions = slices.DeleteFunc(base.Conditions, func(c v1.PodCondition) bool { return c.Type == v1.PodScheduled })
	return schedutil.PatchPodStatus(t.ctx, t.ClientSet(), pod.Name, pod.Namespace, base, status)
}
