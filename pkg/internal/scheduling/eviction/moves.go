package eviction

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/planner"
)

// replaced is the reason that a moved pod's condition gets once its replacement waits no longer.
const replaced = "Replaced"

// Places is what the evictor needs of the tracker, which describes the methods.
type Places interface {
	KeepPlace(moved *v1.Pod, node string)
	DropPlace(moved *v1.Pod)
	IsMoving(controller types.UID) bool
}

// keepPlaces keeps the places of the replacements from now on, so that no later pod takes one.
func (j *Job) keepPlaces(moves []planner.Move) {
	j.destinations = map[types.UID]string{}
	for _, move := range moves {
		j.destinations[move.Pod.Pod.UID] = move.To.Node.Name
		j.evictor.Places.KeepPlace(move.Pod.Pod, move.To.Node.Name)
	}
}

// recordMoves writes each pod's destination in its status, where a new leader finds it for as long as the pod takes to stop.
func (j *Job) recordMoves(ctx context.Context) error {
	if len(j.destinations) == 0 {
		return nil
	}
	return j.evictor.Cluster.ForEach(j.victims, func(pod *v1.Pod) error {
		if err := j.evictor.Cluster.PatchStatus(ctx, pod, &j.marked(pod, v1.ConditionTrue, "PlaceKept").Status); err != nil {
			return fmt.Errorf("recording the move of pod %s: %w", klog.KObj(pod), err)
		}
		return nil
	})
}

// withdrawMoves follows a failure. A pod that stays must not be taken for a moved one if somebody then deletes it.
func (j *Job) withdrawMoves(ctx context.Context) {
	for _, pod := range j.victims {
		if j.destinations[pod.UID] == "" || j.evictor.isEvicted(pod) {
			continue
		}
		written, withdrawn := j.marked(pod, v1.ConditionTrue, "PlaceKept"), j.marked(pod, v1.ConditionFalse, "NotEvicted")
		if err := j.evictor.Cluster.PatchStatus(ctx, written, &withdrawn.Status); err != nil {
			klog.FromContext(ctx).V(2).Info("Cannot withdraw the record of a move", "pod", klog.KObj(pod), "err", err)
		}
	}
}

// RecordReplaced tells a later leader that no place is kept for a moved pod's replacement any more. If that has come and
// gone, nothing else would show it, and the place would be kept again at the cost of whoever has the room by then.
func (e *Evictor) RecordReplaced(ctx context.Context, moved *v1.Pod) {
	status := moved.Status.DeepCopy()
	_, condition := podutil.GetPodCondition(status, v1alpha1.PodMoving)
	if condition == nil {
		return
	}
	condition.Reason = replaced
	e.Cluster.Go(func() {
		if err := e.Cluster.PatchStatus(ctx, moved, status); err != nil {
			klog.FromContext(ctx).V(2).Info("Cannot record the end of a move", "pod", klog.KObj(moved), "err", err)
		}
	})
}

// IsReplaced reports whether a pod has the record that RecordReplaced makes.
func IsReplaced(pod *v1.Pod) bool {
	_, condition := podutil.GetPodCondition(&pod.Status, v1alpha1.PodMoving)
	return condition != nil && condition.Reason == replaced
}

// marked returns a copy of a pod with the condition of its move.
func (j *Job) marked(pod *v1.Pod, status v1.ConditionStatus, reason string) *v1.Pod {
	pod = pod.DeepCopy()
	others := slices.DeleteFunc(pod.Status.Conditions, func(condition v1.PodCondition) bool { return condition.Type == v1alpha1.PodMoving })
	pod.Status.Conditions = append(others, v1.PodCondition{
		Type:               v1alpha1.PodMoving,
		Status:             status,
		Reason:             reason,
		Message:            j.destinations[pod.UID],
		LastTransitionTime: metav1.NewTime(j.evictor.Clock.Now()),
	})
	return pod
}

// dropUnusedPlaces is for a job that has failed. The pods that it has evicted still need theirs.
func (j *Job) dropUnusedPlaces() {
	for _, pod := range j.victims {
		if j.destinations[pod.UID] != "" && !j.evictor.isEvicted(pod) {
			j.evictor.Places.DropPlace(pod)
		}
	}
}
