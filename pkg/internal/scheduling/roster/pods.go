package roster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/model/dra"
	"github.com/gpulane/gpulane/pkg/internal/model/gang"
)

// SetPod follows an unfinished member of a gang, of any scheduler.
func (r *Roster) SetPod(pod *v1.Pod) { r.update(func(after *aftermath) { r.setPod(pod, after) }) }

// DeletePod follows an unfinished pod that has gone, finished or left its gang.
func (r *Roster) DeletePod(uid types.UID) { r.update(func(after *aftermath) { r.remove(uid, after) }) }

func (r *Roster) setPod(pod *v1.Pod, after *aftermath) {
	if g := r.gangOf[pod.UID]; g != nil && isBeforeUngating(pod, g.member(pod.UID)) {
		// The pod's cycle has overtaken the watch. To go back would cost its gang the room that it has been given.
		return
	}
	name, _ := gang.Of(pod)
	if g := r.gangOf[pod.UID]; g != nil && (g.name != name || gang.WorkerIndex(g.member(pod.UID)) != gang.WorkerIndex(pod)) {
		r.remove(pod.UID, after)
	}
	if r.finishedIn[pod.UID] != nil {
		// Finished pods come by another watch, which has overtaken this one.
		return
	}
	g := r.record(name)
	if r.gangOf[pod.UID] == nil {
		r.gangOf[pod.UID] = g
		g.changedAt = later(g.changedAt, pod.CreationTimestamp.Time)
		if r.usesGPUs(pod) {
			g.withGPUs.Insert(pod.UID)
		}
	}
	r.replace(g, pod.UID, pod, after)
}

// isBeforeUngating reports whether one copy of a pod has a scheduling gate that the other has
// lost. The first is then the older, since gates can be lifted and never added.
func isBeforeUngating(pod, other *v1.Pod) bool {
	return len(pod.Spec.SchedulingGates) > 0 && len(other.Spec.SchedulingGates) == 0
}

func (r *Roster) remove(uid types.UID, after *aftermath) {
	g := r.gangOf[uid]
	if g == nil {
		return
	}
	delete(r.gangOf, uid)
	g.withGPUs.Delete(uid)
	g.changedAt = later(g.changedAt, r.Clock.Now())
	r.replace(g, uid, nil, after)
	r.dropIfEmpty(g)
}

func (r *Roster) usesGPUs(pod *v1.Pod) bool {
	demand := r.Catalogue.ReadDemand(pod)
	return gang.UsesGPUs(pod, &demand)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// standing is what a member is to its gang.
type standing uint8

const (
	absent standing = iota
	waiting
	bound
	foreign
	unplaceable
)

// standingOf takes nil for a pod that has gone.
func (r *Roster) standingOf(pod *v1.Pod) standing {
	if pod == nil {
		return absent
	}
	isOurs, hasNode := r.Schedulers.Has(pod.Spec.SchedulerName), pod.Spec.NodeName != ""
	switch {
	case pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 || !isOurs && !hasNode:
		return unplaceable
	case !isOurs:
		return foreign
	case hasNode:
		return bound
	}
	return waiting
}

// member returns nil if the gang has no such unfinished pod.
func (g *record) member(uid types.UID) *v1.Pod {
	return cmp.Or(g.waiting[uid], g.bound[uid], g.foreign[uid], g.unplaceable[uid])
}

// replace records what has become of a member, which is nil if it has gone, and has those tried again whom that concerns.
func (r *Roster) replace(g *record, uid types.UID, pod *v1.Pod, after *aftermath) {
	before, lacked := g.member(uid), g.lacks()
	was, is := r.standingOf(before), r.standingOf(pod)
	if was == waiting && is != waiting && is != bound && g.attempt.includes(uid) {
		g.abandon("its member "+before.Name+" has gone", after)
	}
	// The writes of members' statuses, of which there is one for each, change nothing that matters here.
	isNews := was != is || !asksTheSame(before, pod) || is == unplaceable && obstacleOf(before) != obstacleOf(pod)
	declarations := len(g.declarations)
	g.count(before, was, -1)
	g.count(pod, is, +1)
	if !isNews {
		return
	}

	g.first = nil
	g.settled = nil
	g.reviewOldest(uid, pod, is)
	r.followLeader(g, before, pod, after)
	if is != waiting {
		g.reserved.Delete(uid)
		g.settle(uid, after)
	}
	// The rules may have changed if the member has been edited, or was the first or the last to declare something.
	if was == is || len(g.declarations) != declarations {
		r.resolve(g, after)
	}
	isNewcomer := was != waiting && is == waiting
	if isNewcomer {
		// The queue has a handler of its own, and may have had the pod tried before it counted here.
		after.retry = append(after.retry, pod)
	}
	switch {
	case g.lacks() != lacked:
		g.recount(lacked, after)
	case isNewcomer:
		// It will speak for the rest.
		g.verdict = nil
	case g.lacks() > 0 && g.attempt == nil:
		g.reconsider(after)
	}
	r.reviewConfinement(g, after)
	if was == bound || is == bound {
		g.reviewLanes(after)
	}
	if len(g.waiting) == 0 {
		g.told = ""
		g.setback = setback{}
	}
}

// count adds a member to every map and count that has those of its standing, or takes it out.
func (g *record) count(pod *v1.Pod, s standing, sign int) {
	if s == absent {
		return
	}
	members := [...]map[types.UID]*v1.Pod{waiting: g.waiting, bound: g.bound, foreign: g.foreign, unplaceable: g.unplaceable}[s]
	members[pod.UID] = pod
	if sign < 0 {
		delete(members, pod.UID)
	}
	_, run := gang.RunOf(pod)
	addTo(g.finished.unfinishedByRun, run, sign)
	if s == unplaceable && sign > 0 {
		g.obstacles[obstacleOf(pod)].Insert(pod.Name)
	} else if s == unplaceable {
		g.obstacles[obstacleOf(pod)].Delete(pod.Name)
	}
	if s == waiting {
		addTo(g.laneLabels, pod.Labels[v1alpha1.LabelLane], sign)
	}
	if s == waiting || s == bound {
		addTo(g.declarations, g.name.DeclarationOf(pod), sign)
	}
	if s != unplaceable && g.name.Source == gang.LeaderWorkerSet {
		g.workers.count(pod, sign)
	}
}

// addTo changes a count, and keeps none that is zero.
func addTo[Key comparable](counts map[Key]int, key Key, amount int) {
	counts[key] += amount
	if counts[key] == 0 {
		delete(counts, key)
	}
}

// reviewOldest forgets the oldest member and the anchor if a change to a member may have replaced them.
func (g *record) reviewOldest(uid types.UID, pod *v1.Pod, s standing) {
	isReplaced := func(known *v1.Pod) bool {
		return known != nil && (known.UID == uid || (s == bound || s == foreign) && olderFirst(pod, known) < 0)
	}
	if isReplaced(g.oldest) {
		g.oldest = nil
	}
	if isReplaced(g.anchor) {
		g.anchor = nil
	}
}

// recount follows a change in how many members the gang lacks.
func (g *record) recount(lacked int, after *aftermath) {
	if g.lacks() > lacked {
		g.abandon("it has lost a member that was running", after)
	}
	g.verdict = nil
	g.told = ""
	if (g.lacks() == 0) != (lacked == 0) {
		// Pods that were placed alone are a gang again, or the reverse.
		after.retry = append(after.retry, g.waiters("")...)
	} else if g.attempt == nil {
		g.reconsider(after)
	}
}

func asksTheSame(a, b *v1.Pod) bool {
	return a.Generation == b.Generation && a.Labels[v1alpha1.LabelLane] == b.Labels[v1alpha1.LabelLane] &&
		maps.Equal(a.Annotations, b.Annotations) && slices.Equal(dra.ClaimsOf(a), dra.ClaimsOf(b))
}
