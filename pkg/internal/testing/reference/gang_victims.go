package reference

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/internal/fixture"
)

// goesWith reports whether two running pods are the same, or in one gang.
func goesWith(a, b *v1.Pod) bool {
	return a.UID == b.UID || GangOf(a) != "" && GangOf(a) == GangOf(b) && a.DeletionTimestamp == nil && b.DeletionTimestamp == nil
}

func (m *Model) hasGPUs(p *v1.Pod) bool { return len(m.demandOf(p).GPUs) > 0 }

// onlyShrinks reports whether a victim's gang can do without all of its members that are victims.
func (m *Model) onlyShrinks(victim *v1.Pod, victims []*v1.Pod) bool {
	lost := slices.DeleteFunc(slices.Clone(victims), func(p *v1.Pod) bool { return !goesWith(p, victim) })
	group := m.groupOf(victim)
	if GangOf(victim) == "" || hasPodGroup(victim) && (group == nil || group.Spec.MinMember < 0) {
		return false
	}
	return m.present(victim)-len(lost) >= m.minimum(victim) && !slices.ContainsFunc(lost, func(p *v1.Pod) bool { return !m.hasGPUs(p) })
}

// fallsWith returns the members that must go if a running member does, and its gang cannot do without it.
func (m Moment) fallsWith(p *v1.Pod) []*v1.Pod {
	return slices.DeleteFunc(m.fellows(p, true), func(fellow *v1.Pod) bool {
		return m.hasGPUs(p) && !m.hasGPUs(fellow) || !hasPodGroup(p) && !m.stopsPods(m.node(fellow.Spec.NodeName))
	})
}

// sparing returns the victims, but for one and those that go only because it does.
func (m *Model) sparing(victims []*v1.Pod, spared *v1.Pod) []*v1.Pod {
	if m.onlyShrinks(spared, victims) {
		return fixture.Without(victims, []*v1.Pod{spared})
	}
	return slices.DeleteFunc(slices.Clone(victims), func(p *v1.Pod) bool { return goesWith(p, spared) })
}

// withoutCores leaves out the members that might be within a guarantee if their gang shrank, and the borrowers went.
func (m Moment) withoutCores(pods []*v1.Pod) []*v1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p *v1.Pod) bool {
		if GangOf(p) == "" || !m.onlyShrinks(p, []*v1.Pod{p}) {
			return false
		}
		gone := append(m.fellows(p, true), p)
		for _, borrower := range m.borrowers(m.node(p.Spec.NodeName).pool) {
			gone = append(gone, borrower.Pod)
		}
		return m.Without(gone...).binding(p, p.Spec.NodeName).withinGuarantee()
	})
}

// wholeGangs leaves out the pods of gangs that are there only in part.
func (m Moment) wholeGangs(pods []*v1.Pod) []*v1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p *v1.Pod) bool { return len(fixture.Without(m.fallsWith(p), pods)) > 0 })
}

func (m Moment) checkWhole(victims []*v1.Pod) error {
	for _, part := range fixture.Without(victims, m.wholeGangs(victims)) {
		if !m.onlyShrinks(part, victims) {
			return fmt.Errorf("%s goes without the rest of its gang", part.Name)
		}
	}
	return nil
}

// checkFalls finds a gang that has lost more than it had to: one that falls though shrinking on a node
// would have been enough, or that loses a member without GPUs which is not in the way.
func (m *Model) checkFalls(victims []*v1.Pod, nodeName string, isEnough func(victims []*v1.Pod) bool) error {
	for _, victim := range victims {
		if GangOf(victim) == "" || m.onlyShrinks(victim, victims) {
			continue
		}
		shrunk := slices.DeleteFunc(slices.Clone(victims), func(p *v1.Pod) bool { return goesWith(p, victim) && (p.Spec.NodeName != nodeName || !m.hasGPUs(p)) })
		if m.onlyShrinks(victim, shrunk) && m.lane(m.countedLane(victim)).MinRuntime == nil && isEnough(shrunk) {
			return fmt.Errorf("%s falls, though it could have shrunk", GangOf(victim))
		}
		withGPUs := slices.DeleteFunc(slices.Clone(victims), func(p *v1.Pod) bool { return goesWith(p, victim) && !m.hasGPUs(p) })
		if !m.hasGPUs(victim) && isEnough(withGPUs) {
			return fmt.Errorf("%s has no GPUs, and is not in the way", victim.Name)
		}
	}
	return nil
}
