package roster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/diagnosis"
	"github.com/gpulane/gpulane/pkg/internal/model/gang"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
	"github.com/gpulane/gpulane/pkg/internal/planner"
)

// Verdict is why a gang waits. One member finds it, and the others are told.
type Verdict struct {
	Report *diagnosis.Report
	// Plan is how much of the gang fitted, if it was planned.
	Plan *planner.Plan
	// Decision is the leader's, or nil if another member found the verdict.
	Decision *planner.Decision
	// Layout is that of the ledger at the time.
	Layout uint64
}

// Enter begins the cycle of a member of a gang, and returns the verdict on the gang
// if that still holds. The roster may not have seen the pod yet, or the lifting of its last gate; exists
// says that it will be told when the pod goes. It comes before the cycle reads what room is kept.
func (r *Roster) Enter(pod *v1.Pod, rules *policy.Policy, exists func(*v1.Pod) bool) (m *gang.Member, verdict *Verdict) {
	m = &gang.Member{}
	m.Name, _ = gang.Of(pod)
	r.update(func(after *aftermath) {
		if known := r.gangOf[pod.UID]; (known == nil || isBeforeUngating(known.member(pod.UID), pod)) && exists(pod) {
			r.setPod(pod, after)
			// Whatever that has changed, this very cycle sees it.
			after.retry = slices.DeleteFunc(after.retry, func(other *v1.Pod) bool { return other.UID == pod.UID })
		}
		g := r.record(m.Name)
		defer r.dropIfEmpty(g)
		g.handOver(after)
		m.Group = g.group
		if g.waiting[pod.UID] == nil {
			m.Group = gang.Resolve(g.name, g.podGroup, append(slices.Collect(maps.Keys(g.declarations)), g.name.DeclarationOf(pod)))
		}
		placeholders := r.countedPlaceholders(g)
		g.locate(m)
		g.confinedTo = r.confinementOf(m)
		switch {
		case g.attempt.includes(pod.UID) && !g.attempt.released:
			m.Stage = gang.Starting
			m.Node = g.attempt.nodes[pod.UID]
			m.Domain = g.attempt.domain
		case g.attempt != nil && !g.attempt.released:
			m.Stage = gang.Behind
		default:
			g.setStage(m, pod, placeholders, rules, r.Clock.Now())
			verdict = g.setRole(m, pod, placeholders, rules)
		}
		if m.Stage <= gang.TooFew {
			g.workers.keepNone(after)
		}
	})
	return m, verdict
}

// setStage doesn't read the members, so that a gang of thousands doesn't cost each of them as much.
func (g *record) setStage(m *gang.Member, pod *v1.Pod, placeholders []*v1.Pod, rules *policy.Policy, now time.Time) {
	if m.Group == nil {
		m.Stage = gang.NoGroup
		return
	}
	m.Present = g.present()
	m.Needed = m.Group.MinMember - m.Present
	m.Count = len(g.waiting) + len(placeholders)
	if g.waiting[pod.UID] == nil {
		m.Count++
	}
	if m.Count < m.Needed {
		m.Absence = g.absence(m.Group.MinMember, now)
		if !m.Absence.MayEnd() && g.mayHaveShrunk() {
			m.Needed = m.Count
		}
	}
	switch lanes := g.lanes(pod, placeholders, rules); {
	case m.Group.Invalid != nil:
		m.Stage = gang.Malformed
	case len(lanes) > 1:
		m.Stage = gang.MixedLanes
		m.Lanes = sets.List(lanes)
		g.hasMixedLanes = true
	case m.Needed <= 0:
		m.Stage = gang.Started
	case len(g.reserved) > 0:
		m.Stage = gang.Behind
	case m.Count < m.Needed:
		m.Stage = gang.TooFew
		if g.waiting[g.timekeeper] == nil {
			g.timekeeper = pod.UID
		}
		m.KeepsTime = g.timekeeper == pod.UID
	case now.Before(g.setback.Until):
		m.Stage = gang.SetBack
		m.Setback = g.setback.Setback
	default:
		m.Stage = gang.Planning
	}
}

// mayHaveShrunk reports whether the gang has started before, and has a PodGroup. Operators scale
// such a gang down without lowering its minimum, and the members that exist are then all that will come.
func (g *record) mayHaveShrunk() bool {
	return g.name.HasPodGroup() && len(g.bound)+g.finished.succeeded() > 0
}

// lanes returns those of the members that a pod would be placed with, or beside.
func (g *record) lanes(pod *v1.Pod, placeholders []*v1.Pod, rules *policy.Policy) sets.Set[string] {
	lanes := sets.New(rules.RequestedLane(pod))
	if g.placed() > 0 {
		lanes.Insert(g.runningLane(rules))
	}
	if g.group != nil && g.lacks() == 0 {
		return lanes
	}
	// The roster's copy of the pod itself may be older.
	labels := maps.Clone(g.laneLabels)
	if known := g.waiting[pod.UID]; known != nil {
		addTo(labels, known.Labels[v1alpha1.LabelLane], -1)
	}
	for label := range labels {
		lanes.Insert(cmp.Or(label, rules.DefaultLane(pod.Namespace)))
	}
	if len(placeholders) > 0 {
		lanes.Insert(rules.RequestedLane(placeholders[0]))
	}
	return lanes
}

// reviewLanes has the waiting members tried again if one was refused for its lane. It follows a change to the
// members that run, since they decide the gang's lane, and no event on a node says that they have changed.
func (g *record) reviewLanes(after *aftermath) {
	if !g.hasMixedLanes {
		return
	}
	g.hasMixedLanes = false
	after.retry = append(after.retry, g.waiters("")...)
}

// setRole says whether the pod leads its gang, and whether it must plan or only be told the verdict.
func (g *record) setRole(m *gang.Member, pod *v1.Pod, placeholders []*v1.Pod, rules *policy.Policy) (verdict *Verdict) {
	if m.Stage < gang.SetBack || m.Stage == gang.Started {
		return nil
	}
	leader := g.leader(rules)
	m.Leads = leader == nil || leader.UID == pod.UID || rules.CompareStrictly(pod, leader) < 0
	if m.Stage == gang.Planning {
		verdict = g.verdict
	}
	// What kept one member out, such as a volume, is for that member to notice.
	if verdict != nil && !m.Leads && (!verdict.Plan.IsBlocked() || verdict.Plan.Blocker.Pod.UID != pod.UID) {
		m.Stage = gang.Judged
	}
	if m.Leads || m.Stage == gang.Planning {
		members := maps.Clone(g.waiting)
		members[pod.UID] = pod
		m.Waiting = append(slices.SortedFunc(maps.Values(members), rules.CompareStrictly), placeholders...)
	}
	return verdict
}

// leader returns the waiting member that is first in the queue, or nil if there is none.
func (g *record) leader(rules *policy.Policy) *v1.Pod {
	if (g.first == nil || g.firstBy != rules) && len(g.waiting) > 0 {
		g.first = slices.MinFunc(slices.Collect(maps.Values(g.waiting)), rules.CompareStrictly)
		g.firstBy = rules
	}
	return g.first
}

// runningLane returns the lane of a gang that has members placed.
func (g *record) runningLane(rules *policy.Policy) string {
	if len(g.bound) == 0 {
		return g.attempt.lane
	}
	if g.oldest == nil {
		g.oldest = slices.MinFunc(slices.Collect(maps.Values(g.bound)), olderFirst)
	}
	return rules.LaneOf(g.oldest)
}

func olderFirst(a, b *v1.Pod) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), byName(a, b))
}

// Record keeps what a member's failed cycle found, for the others to be told. A
// nil verdict is a failure that says nothing of them.
func (r *Roster) Record(m *gang.Member, pod *v1.Pod, verdict *Verdict) {
	r.update(func(after *aftermath) {
		g := r.gangs[m.Name]
		switch {
		case g == nil || g.group != nil && g.lacks() == 0 || m.Stage == gang.Behind || m.Stage == gang.Judged || m.Stage > gang.Planning:
		case m.Stage == gang.Planning && !m.Leads:
			// Only the leader can add what is being done about it.
			after.retry = m.Waiting[:1]
			if verdict != nil {
				g.verdict = verdict
				g.told = ""
			}
		case verdict != nil:
			if m.Stage == gang.Planning {
				g.verdict = verdict
			}
			if substance := verdict.Report.Substance(); substance != g.told {
				g.told = substance
				after.retry = g.waiters(pod.UID)
			}
		}
	})
}
