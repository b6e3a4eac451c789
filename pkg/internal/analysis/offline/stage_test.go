package offline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
	"github.com/gpulane/gpulane/pkg/internal/planner"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/tracker"
	"github.com/gpulane/gpulane/pkg/internal/testing/reference"
)

// tester is what testing.T and rapid.T have in common.
type tester interface {
	Context() context.Context
	Cleanup(func())
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// mostAttempts is far more than any test needs at one moment. Run itself would take minutes to give up.
const mostAttempts = 10_000

// stage plays the rest of a cluster around Run, and holds every binding and
// eviction to the model.
type stage struct {
	*Cluster
	t       tester
	options Options
	budgets []*policyv1.PodDisruptionBudget
	// objects are all but the pods, which the scheduler changes.
	objects *fixture.Cluster
	// finished are the pods that have succeeded or failed.
	finished []*v1.Pod
	// unmodelled is set for what the model doesn't know of, such as host ports.
	unmodelled bool
	// refusing are the names of the pods whose eviction fails.
	refusing sets.Set[string]
	// attempts counts those that have failed in this call of Run.
	attempts int
	// due is what Run last returned.
	due time.Time
	// returningUntil has each victim's replacement, and the last time at which a pod may be held back for it.
	returningUntil map[*v1.Pod]time.Time
	// evicted and events grow until someone has looked at them.
	evicted []*v1.Pod
	events  []string
	round   round
	// cycle is the latest, and owed how many members each gang that is starting lacks.
	cycle *tracker.Cycle
	owed  map[string]int

	// nominatedSince has, for each member that has waited at Permit, the pods that were given room meanwhile.
	nominatedSince map[types.UID][]*v1.Pod

	turns reference.Turns
	// moving are the controllers that have a pod on the move, each with the name of its replacement once that has come.
	moving       map[types.UID]string
	replacements sets.Set[string]
	wasRefused   bool
}

// round is the evictions of one decision.
type round struct {
	before  reference.Moment
	victims []*v1.Pod
	stopped bool
	// moves has the victims that are moved.
	moves []reference.Move
	// reclaimedGroups are those of which a placeholder is a victim.
	reclaimedGroups []string
}

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v", err)
	}
}

// start starts a scheduler that knows only the given objects.
func (s *stage) start(objects *fixture.Cluster, now time.Time) {
	loaded := snapshotOf(objects)
	loaded.TakenAt, loaded.DisruptionBudgets = now, append(loaded.DisruptionBudgets, s.budgets...)
	s.options.events = recorder{stage: s}
	c, err := New(s.t.Context(), loaded, s.options)
	s.must(err)
	s.t.Cleanup(c.Close)
	s.Cluster, s.objects = c, objects.With()
	s.objects.Pods = nil
	// A new leader knows of a move only for as long as its pod takes to stop, and nothing of how earlier turns went.
	s.turns = reference.Turns{}
	s.nominatedSince = map[types.UID][]*v1.Pod{}
	s.moving = map[types.UID]string{}
	s.replacements = s.replacements.Clone()

	c.Binding = s.binding
	c.Evicting = s.evicting
	handleFailure := c.scheduler.FailureHandler
	c.scheduler.FailureHandler = func(ctx context.Context, profile framework.Framework, queued *framework.QueuedPodInfo, status *fwk.Status, nomination *fwk.NominatingInfo, start time.Time) {
		s.attempts++
		if s.attempts > mostAttempts {
			s.t.Fatalf("pods keep waking one another, %s among them", queued.Pod.Name)
		}
		s.noteReclaimedPlaceholders()
		s.checkTurn(queued.Pod)
		s.noteNomination(queued.Pod)
		handleFailure(ctx, profile, queued, status, nomination, start)
		s.endRound("for "+queued.Pod.Name, func(r round) error {
			decided := s.cycle.Decision
			if r.stopped {
				decided = planner.Decision{}
			}
			if len(r.moves) > 0 {
				return s.checkMoves(r, queued.Pod, &decided)
			}
			if r.before.AwaitsGang(queued.Pod) {
				return r.before.CheckGangReclaim(queued.Pod, s.placesOf(decided.Places), r.victims)
			}
			// The status of a member may still name room that its gang has given up.
			return r.before.CheckReclaim(ledger.NominatedTo(queued.Pod, s.cycle.Intent.Nominated), decided.Node, r.victims)
		})
	}
	s.watchGangs()
	s.run()
}

func (s *stage) restart() {
	s.Close()
	s.start(s.current(), s.Clock.Now())
}

// recorder keeps the events about victims.
type recorder struct{ stage *stage }

func (r recorder) WithLogger(klog.Logger) events.EventRecorderLogger { return r }

func (r recorder) Eventf(regarding, _ runtime.Object, _, reason, action, note string, args ...any) {
	if action == "Preempting" {
		r.stage.events = append(r.stage.events, regarding.(*v1.Pod).Name+" "+reason+": "+fmt.Sprintf(note, args...))
	}
}

func (s *stage) allPods() (pods []*v1.Pod) {
	for _, object := range s.pods.List() {
		pods = append(pods, object.(*v1.Pod))
	}
	slices.SortFunc(pods, func(a, b *v1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods
}

func (s *stage) current() *fixture.Cluster {
	objects := s.withClaims(s.objects)
	objects.Pods = append(s.allPods(), s.finished...)
	return objects
}

func (s *stage) moment() reference.Moment {
	objects := s.current()
	for i, pod := range objects.Pods {
		objects.Pods[i] = s.asKept(pod)
	}
	objects.Pods = slices.Concat(objects.Pods, s.imaginedWorkers(), s.keptPlaces())
	m := reference.Moment{Model: reference.New(objects), Now: s.Clock.Now(), Gathered: map[string][]reference.Place{}, Budgets: s.budgets}
	m.AfterRefusal = s.wasRefused
	m.Moving = sets.KeySet(s.moving)
	m.Replacements = s.replacements
	maps.DeleteFunc(s.returningUntil, func(_ *v1.Pod, until time.Time) bool { return m.Now.After(until) })
	m.Returning = slices.Collect(maps.Keys(s.returningUntil))
	for _, pod := range m.Waiting() {
		intent := s.engine.Intent(pod)
		if slices.ContainsFunc(s.atPermit, func(p reservedMember) bool { return p.assumed.UID == pod.UID }) {
			// It has its place, though no attempt has told it yet that it gathers no more.
			continue
		}
		for _, place := range intent.Gathered {
			m.Gathered[pod.Name] = append(m.Gathered[pod.Name], reference.Place{Pod: place.Request.Pod, Node: place.Node.Name})
		}
		if node := intent.Gathering.Node; node != "" && len(intent.Gathered) == 0 {
			m.Gathered[pod.Name] = []reference.Place{{Pod: pod, Node: node}}
		}
	}
	return m
}

// expectBack allows for the promised ten minutes, and for one more until a pod that was held back looks again.
func (s *stage) expectBack(victim *v1.Pod) {
	if s.returningUntil == nil {
		s.returningUntil = map[*v1.Pod]time.Time{}
	}
	s.returningUntil[reference.ReplacementOf(victim)] = s.Clock.Now().Add(placement.GracePeriod(victim) + 11*time.Minute)
}

func (s *stage) check(what string, m reference.Moment, err error) {
	if err != nil && !s.unmodelled {
		for _, pod := range m.Waiting() {
			s.t.Logf("%s is told: %s", pod.Name, messageOf(pod))
		}
		s.t.Fatalf("%s: %v\n%v", what, err, m)
	}
}

func (s *stage) binding(pod *v1.Pod, node string) {
	s.t.Logf("binding %s to %s", pod.Name, node)
	if !s.unmodelled {
		m := s.moment()
		admitted := m
		if later := s.nominatedSince[pod.UID]; len(later) > 0 {
			admitted.Model = m.Without(later...)
		}
		s.check("binding "+pod.Name+" to "+node, m, admitted.CheckBinding(s.asKept(pod), node))
		s.countMember(m, pod)
	}
	if s.moving[reference.ControllerOf(pod)] == pod.Name {
		s.replacements.Insert(pod.Name)
		delete(s.moving, reference.ControllerOf(pod))
	}
}

func (s *stage) evicting(pod *v1.Pod) error {
	destination := s.destinationOf(pod)
	if destination != "" && len(s.round.moves) == 0 && (len(s.round.victims) > 0 || s.round.stopped) {
		// Moves for a slot follow the refill with no pod's attempt between them.
		s.endRefill()
	}
	if s.round.stopped {
		s.t.Fatalf("evicting %s after a refusal", pod.Name)
	}
	if s.round.stopped = s.refusing.Has(pod.Name); s.round.stopped {
		s.wasRefused = true
		return errors.New("refused")
	}
	if len(s.round.victims) == 0 {
		s.round.before = s.moment()
	}
	if destination != "" {
		s.noteMove(pod, destination)
	}
	s.round.victims, s.evicted = append(s.round.victims, pod), append(s.evicted, pod)
	s.expectBack(pod)
	return nil
}

func (s *stage) endRound(purpose string, judge func(round) error) {
	if r := s.round; len(r.victims) > 0 {
		what := fmt.Sprintf("evicting %v %s", namesOf(r.victims), purpose)
		s.t.Logf("%s", what)
		s.check(what, r.before, judge(r))
	}
	s.round = round{}
}

// endRefill judges the evictions that were made outside any pod's attempt.
func (s *stage) endRefill() {
	s.endRound("to refill", func(r round) error {
		switch {
		case len(r.moves) == 0:
			return r.before.CheckRefill(r.victims, r.stopped)
		case r.stopped:
			return nil
		}
		return r.before.CheckSlotMoves(r.moves)
	})
}

func namesOf(pods []*v1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

func (s *stage) run() {
	var err error
	s.attempts = 0
	s.due, err = s.Run(s.t.Context())
	s.must(err)
	s.checkAllOrNone()
	s.endRefill()
	if !s.due.IsZero() && !s.due.After(s.Clock.Now()) {
		s.t.Fatalf("Run has left work that was due at %v", s.due)
	}
	if len(s.budgets) > 0 {
		s.startPods()
	}
}

// startPods makes the bound pods ready, as a kubelet would, so that their evictions draw on budgets.
func (s *stage) startPods() {
	for _, pod := range s.allPods() {
		if pod.Spec.NodeName != "" && pod.Status.Phase == v1.PodPending {
			started := pod.DeepCopy()
			started.Status.Phase = v1.PodRunning
			started.Status.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}
			s.must(s.SetPod(started))
		}
	}
}

// advance runs the scheduler only when it has asked to be run, so that there is no periodic retry.
func (s *stage) advance(by time.Duration) {
	end := s.Clock.Now().Add(by)
	for !s.due.IsZero() && !s.due.After(end) {
		s.Clock.SetTime(s.due)
		s.run()
	}
	s.Clock.SetTime(end)
}

func (s *stage) setPods(pods ...*v1.Pod) {
	for _, pod := range pods {
		isNew := s.Pod(pod.Namespace, pod.Name) == nil
		s.must(s.SetPod(pod))
		if isNew {
			s.noteArrival(pod)
		}
	}
	s.run()
}

func (s *stage) removePods(pods ...*v1.Pod) {
	for _, pod := range pods {
		s.must(s.RemovePod(pod))
		maps.DeleteFunc(s.moving, func(_ types.UID, replacement string) bool { return replacement == pod.Name })
	}
	s.run()
}

// become changes the policy and the nodes. A node takes its pods with it.
func (s *stage) become(next *fixture.Cluster) {
	for _, namespace := range next.Namespaces {
		s.engine.SetNamespace(namespace)
	}
	if !slices.Equal(next.Lanes, s.objects.Lanes) || !slices.Equal(next.Pools, s.objects.Pools) {
		next.UpdatePolicy(s.Policy(), s.objects)
		s.PolicyChanged()
	}
	for _, node := range fixture.Without(s.objects.Nodes, next.Nodes) {
		s.must(s.RemoveNode(node))
		for _, pod := range s.current().PodsByNode()[node.Name] {
			s.must(s.RemovePod(pod))
			s.finished = fixture.Without(s.finished, []*v1.Pod{pod})
		}
	}
	for _, node := range next.Nodes {
		if !slices.Contains(s.objects.Nodes, node) {
			s.must(s.SetNode(node))
		}
	}
	s.objects = next
	s.run()
}
