package offline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"pgregory.net/rapid"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gang"
	"github.com/gpulane/gpulane/pkg/internal/planner"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/tracker"
	"github.com/gpulane/gpulane/pkg/internal/testing/reference"
)

// watchGangs holds every plan for a gang to the model.
func (s *stage) watchGangs() {
	s.owed = map[string]int{}
	schedulePod := s.scheduler.SchedulePod
	s.scheduler.SchedulePod = func(ctx context.Context, profile framework.Framework, state fwk.CycleState, queued *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		s.endRefill()
		result, err := schedulePod(ctx, profile, state, queued)
		if s.cycle, _ = tracker.CycleOf(state); !s.unmodelled && s.cycle != nil && s.cycle.Gang != nil && s.cycle.Plan.IsComplete() {
			m := s.moment()
			s.check(fmt.Sprint("planning ", s.cycle.Plan.Places), m, m.CheckGang(s.placesOf(s.cycle.Plan.Places)))
		}
		return result, err
	}
}

func (s *stage) placesOf(places []planner.Place) (modelled []reference.Place) {
	for _, place := range places {
		modelled = append(modelled, reference.Place{Pod: s.modelled(place.Request.Pod), Node: place.Node.Name})
	}
	return modelled
}

// modelled returns a pod of the scheduler's as the model has it.
func (s *stage) modelled(pod *v1.Pod) *v1.Pod {
	if !gang.IsPlaceholder(pod) {
		return s.asKept(s.named(pod.Name))
	}
	workers := s.imaginedWorkers()
	at := slices.IndexFunc(workers, func(worker *v1.Pod) bool { return worker.Name == pod.Name })
	if at < 0 {
		s.t.Fatalf("the scheduler counts on %s, which is no missing worker\n%v", pod.Name, s.moment())
	}
	return workers[at]
}

// imaginedWorkers are the model's placeholders. Those of a leader that waits are waiting members. Once it has started,
// only those with room kept remain, and they are as good as running until a real member of their group waits.
// To a pod that reclaims their room, they run even then.
func (s *stage) imaginedWorkers() (workers []*v1.Pod) {
	pods := s.allPods()
	for _, leader := range pods {
		if !reference.IsLeader(leader) {
			continue
		}
		isWaitingMember := func(pod *v1.Pod) bool {
			return reference.GangOf(pod) == reference.GangOf(leader) && pod.Spec.NodeName == ""
		}
		isReclaimed := leader.Spec.NodeName != "" && slices.Contains(s.round.reclaimedGroups, reference.GangOf(leader))
		var kept []*v1.Pod
		for _, nominee := range s.engine.Nominees() {
			if !gang.IsPlaceholder(nominee) || reference.GangOf(nominee) != reference.GangOf(leader) {
				continue
			}
			worker := ledger.NominatedTo(reference.WorkerOf(leader, gang.WorkerIndex(nominee)), nominee.Status.NominatedNodeName)
			if leader.Spec.NodeName != "" && s.Clock.Since(leader.Status.StartTime.Time) > reference.KeepsRoomFor {
				s.t.Fatalf("room is still kept for %s", worker.Name)
			}
			if isReclaimed || !slices.ContainsFunc(pods, isWaitingMember) {
				worker.Spec.NodeName = worker.Status.NominatedNodeName
				worker.Status = v1.PodStatus{Phase: v1.PodPending, StartTime: leader.Status.StartTime}
			}
			kept = append(kept, worker)
		}
		slices.SortFunc(kept, func(a, b *v1.Pod) int { return strings.Compare(a.Name, b.Name) })
		workers = append(workers, kept...)
		if leader.Spec.NodeName == "" {
			workers = append(workers, fixture.Without(reference.MissingWorkers(leader, pods), kept)...)
		}
	}
	return workers
}

// noteReclaimedPlaceholders begins a round with the victims that are no pods, and so are never seen to be evicted.
func (s *stage) noteReclaimedPlaceholders() {
	if s.unmodelled || s.cycle == nil {
		return
	}
	for _, victim := range s.cycle.Decision.Victims {
		if victim.IsPlaceholder() {
			s.round.reclaimedGroups = append(s.round.reclaimedGroups, reference.GangOf(victim.Pod))
			s.round.before = s.moment()
			s.round.victims = append(s.round.victims, s.modelled(victim.Pod))
		}
	}
}

// asKept returns a member with the room that the scheduler keeps for it, which its status shows only later.
func (s *stage) asKept(pod *v1.Pod) *v1.Pod {
	if reference.GangOf(pod) == "" || pod.Spec.NodeName != "" {
		return pod
	}
	for _, p := range s.atPermit {
		if p.assumed.UID == pod.UID {
			return ledger.NominatedTo(pod, p.assumed.Spec.NodeName)
		}
	}
	return ledger.NominatedTo(pod, s.engine.KeptOn(pod))
}

// noteNomination follows a pod's attempt. The members at Permit were judged before any room that it has been given.
func (s *stage) noteNomination(pod *v1.Pod) {
	delete(s.nominatedSince, pod.UID)
	if s.cycle == nil || s.cycle.Intent.Nominated == s.cycle.Decision.Nominated() || s.cycle.Decision.Nominated() == "" {
		return
	}
	for _, p := range s.atPermit {
		s.nominatedSince[p.assumed.UID] = append(s.nominatedSince[p.assumed.UID], pod)
	}
}

// countMember notes how many more must be bound with a pod. Room that is kept for a missing worker does as well.
func (s *stage) countMember(m reference.Moment, pod *v1.Pod) {
	if name := reference.GangOf(pod); m.AwaitsGang(pod) && s.owed[name] <= 0 {
		s.owed[name] = m.Fewest(pod)
		for _, worker := range s.imaginedWorkers() {
			if reference.GangOf(worker) == name && worker.Status.NominatedNodeName != "" {
				s.owed[name]--
			}
		}
	}
	s.owed[reference.GangOf(pod)]--
}

func (s *stage) checkAllOrNone() {
	for name, owed := range s.owed {
		if owed > 0 {
			s.t.Fatalf("%s has started %d members short\n%v", name, owed, s.moment())
		}
	}
}

func (h *history) gangArrives(t *rapid.T) {
	group, members := h.world.Gang(t, fmt.Sprint("gang-", h.created))
	h.makeWay(t, len(members))
	if group != nil {
		h.objects.Groups = append(h.objects.Groups, group)
		h.SetPodGroup(group)
	}
	for _, member := range members {
		h.stamp(member)
	}
	early := rapid.IntRange(0, len(members)-1).Draw(t, "early members")
	h.setPods(members[:early]...)
	h.setPods(members[early:]...)
}

// workersCome has a leader's controller make one or all of its missing workers.
func (h *history) workersCome(t *rapid.T) {
	pods := h.allPods()
	for _, leader := range pods {
		if !reference.IsLeader(leader) {
			continue
		}
		if workers := reference.MissingWorkers(leader, pods); len(workers) > 0 {
			workers = workers[:rapid.IntRange(1, len(workers)).Draw(t, "workers")]
			for _, worker := range workers {
				h.stamp(worker)
			}
			h.setPods(workers...)
			return
		}
	}
}

// memberEnds has a running member succeed, or be lost and made again.
func (h *history) memberEnds(t *rapid.T) {
	members := slices.DeleteFunc(h.allPods(), func(pod *v1.Pod) bool {
		return reference.GangOf(pod) == "" || pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil
	})
	if len(members) == 0 {
		return
	}
	member := members[rapid.IntRange(0, len(members)-1).Draw(t, "member")]
	if gang.WorkerIndex(member) < 0 && rapid.Bool().Draw(t, "succeeds") {
		succeeds(member.Name)(&h.stage)
		return
	}
	h.removePods(member)
	h.setPods(h.stamp(reference.ReplacementOf(member)))
}

// succeeds ends a pod, which stays in the API.
func succeeds(name string) step { return finishes(name, v1.PodSucceeded) }

func finishes(name string, phase v1.PodPhase) step {
	return func(s *stage) {
		pod := s.named(name).DeepCopy()
		pod.Status.Phase = phase
		s.finished = append(s.finished, pod)
		s.setPods(pod)
	}
}
