package roster

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/internal/model/gang"
)

// finished are a gang's members that have succeeded or failed. A PodGroup may serve one run of a
// workload after another, as it does for a CronJob, so they are counted by their run.
type finished struct {
	pods                            map[types.UID]*v1.Pod
	withGPUs                        sets.Set[types.UID]
	succeededByRun, unfinishedByRun map[string]int
}

func newFinished() finished {
	return finished{pods: map[types.UID]*v1.Pod{}, withGPUs: sets.New[types.UID](), succeededByRun: map[string]int{}, unfinishedByRun: map[string]int{}}
}

// isCurrent reports whether a run still has unfinished members. Nothing tells the runs of bare pods apart.
func (f *finished) isCurrent(run string) bool { return run == "" || f.unfinishedByRun[run] > 0 }

// succeeded counts those of the current runs.
func (f *finished) succeeded() (count int) {
	for run, pods := range f.succeededByRun {
		if f.isCurrent(run) {
			count += pods
		}
	}
	return count
}

// failed returns the names of those of the current runs.
func (f *finished) failed() (names []string) {
	for _, pod := range f.pods {
		if _, run := gang.RunOf(pod); pod.Status.Phase == v1.PodFailed && f.isCurrent(run) {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (f *finished) count(pod *v1.Pod, sign int) {
	f.pods[pod.UID] = pod
	if sign < 0 {
		delete(f.pods, pod.UID)
	}
	if _, run := gang.RunOf(pod); pod.Status.Phase == v1.PodSucceeded {
		addTo(f.succeededByRun, run, sign)
	}
}

// SetFinished follows a pod that has succeeded or failed. It does nothing for one that is in no gang.
func (r *Roster) SetFinished(pod *v1.Pod) {
	name, isMember := gang.Of(pod)
	// A pod that is told to stop may well exit with 0, though its work is not done.
	if !isMember || pod.DeletionTimestamp != nil {
		r.DeleteFinished(pod.UID)
		return
	}
	r.update(func(after *aftermath) {
		if r.finishedIn[pod.UID] != nil {
			return
		}
		r.remove(pod.UID, after)
		g := r.record(name)
		r.finishedIn[pod.UID] = g
		if r.usesGPUs(pod) {
			g.finished.withGPUs.Insert(pod.UID)
		}
		g.countFinished(pod, +1, after)
		r.reviewConfinement(g, after)
	})
}

// DeleteFinished follows a finished pod that has gone.
func (r *Roster) DeleteFinished(uid types.UID) {
	r.update(func(after *aftermath) {
		if g := r.finishedIn[uid]; g != nil {
			delete(r.finishedIn, uid)
			g.finished.withGPUs.Delete(uid)
			g.countFinished(g.finished.pods[uid], -1, after)
			r.reviewConfinement(g, after)
			r.dropIfEmpty(g)
		}
	})
}

func (g *record) countFinished(pod *v1.Pod, sign int, after *aftermath) {
	lacked := g.lacks()
	g.finished.count(pod, sign)
	g.settled = nil
	if g.lacks() != lacked {
		g.recount(lacked, after)
	}
}
