package offline

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpulane/gpulane/internal/fixture"
)

func TestWhoMayBeAVictim(t *testing.T) {
	spared := func(lane *fixture.LaneBuilder, node *fixture.NodeBuilder, occupant, waiter *fixture.PodBuilder, phrases ...string) scenario {
		return scenario{given: given{lane, node, occupant.On("a"), waiter}, then: then{after(time.Minute), waits("new", phrases...)}}
	}
	play(t, map[string]scenario{
		"not in a lane that doesn't allow it":  spared(fixture.Lane("batch"), a100s("a", 1), batch("old", 1), chat("new", 1), "[GPUsBusy]"),
		"not in an invalid lane":               spared(evictableBatch().MinRuntime(-time.Second), a100s("a", 1), batch("old", 1), chat("new", 1)),
		"not another scheduler's":              spared(evictableBatch(), a100s("a", 1), batch("old", 1).Scheduler("other"), chat("new", 1)),
		"not a DaemonSet's":                    spared(evictableBatch(), a100s("a", 1), batch("old", 1).OwnedBy("DaemonSet", "agent"), chat("new", 1)),
		"not a system-critical one":            spared(evictableBatch(), a100s("a", 1), batch("old", 1).Priority(2_000_000_000), chat("new", 1)),
		"not on a node that isn't Ready":       spared(evictableBatch(), a100s("a", 1).NotReady(), batch("old", 1), chat("new", 1), "not Ready"),
		"not for an equal":                     spared(evictableBatch(), a100s("a", 1), batch("old", 1), batch("new", 1)),
		"not for another namespace's priority": spared(evictableBatch(), a100s("a", 1), batch("old", 1), batch("new", 1).Namespace("red").Priority(9)),
		"not for preemptionPolicy Never":       spared(evictableBatch(), a100s("a", 1), batch("old", 1), chat("new", 1).NeverPreempts(), "Nothing is evicted for it: it has preemptionPolicy: Never."),
		"not for a pod without GPUs":           spared(evictableBatch(), a100s("a", 1), batch("old", 1).CPU("64"), fixture.Pod("new").Lane("interactive").CPU("1")),
		"not for a pod that still won't fit":   spared(evictableBatch(), a100s("a", 1), batch("old", 1), chat("new", 1).CPU("65")),
		"not if an anti-affinity would remain": {
			given: given{evictableBatch(), a100s("a", 1), batch("old", 1).On("a"), fixture.Pod("peer").Lane("interactive").Label("app", "x").On("a"), chat("new", 1).ApartFrom("app", "x")},
			then:  then{waits("new", "it would not fit even then")},
		},
		"not before its minRuntime": {
			given: given{evictableBatch().MinRuntime(10 * time.Minute), a100s("a", 1), batch("old", 1).Age(9 * time.Minute).On("a"), chat("new", 1)},
			then:  then{waits("new", "minRuntime"), after(59 * time.Second), evicts(), after(time.Second), evicts("old")},
		},
		"a covered pod, for a higher priority of its lane and namespace": {
			given: given{evictableBatch(), guarantees(0, 1), a100s("a", 1), batch("old", 1).On("a"), batch("new", 1).Priority(1)},
			then:  then{evicts("old"), gone("old"), runs("new", "a")},
		},
		"not a covered pod, for one that would borrow while a higher lane waits": {
			given: given{evictableBatch(), fixture.Lane("interactive").Rank(100).Evictable(), guarantees(0, 1), a100s("a", 2), batch("old", 1).On("a"), chat("rival", 2)},
			then:  then{arrive(batch("new", 2).Priority(1)), waits("new", "within their guarantee"), evicts(), gone("rival"), after(10 * time.Second), evicts("old")},
		},
		"nor while the replacement of such a rival may be on its way": {
			given: given{
				evictableBatch(), fixture.Lane("interactive").Rank(100).Evictable(), guarantees(0, 1), a100s("a", 2), chat("rival", 2).On("a"), batch("old", 1),
			},
			then: then{
				evicts("rival"), gone("rival"), runs("old", "a"), arrive(batch("new", 2).Priority(1)),
				after(10 * time.Minute), evicts(), after(2 * time.Minute), evicts("old"),
			},
		},
		"nor for such a gang": {
			given: given{evictableBatch(), fixture.Lane("interactive").Rank(100).Evictable(), guarantees(0, 1), a100s("a", 2), batch("old", 1).On("a"), chat("rival", 2), fixture.PodGroup("new", 2)},
			then:  then{arrive(batch("new", 1).Priority(1).In("new").Times(2)), evicts(), gone("rival"), after(10 * time.Second), evicts("old")},
		},
		"but for one that takes its place in the guarantee": {
			given: given{evictableBatch(), fixture.Lane("interactive").Rank(100).Evictable(), guarantees(0, 2), a100s("a", 2), batch("old", 1).On("a"), chat("rival", 2)},
			then:  then{arrive(batch("new", 2).Priority(1)), evicts("old")},
		},
		"not if the room would be another lane's missing slot": {
			given: given{
				evictableBatch(), fixture.Lane("research").Rank(50), fixture.Pool("a100").Buffer(fixture.Buffer("chat", "interactive", 1)),
				a100s("a", 1), batch("old", 1).On("a"), research("new", 1),
			},
			then: then{waits("new", "would belong to another lane's warm buffer")},
		},
		"not in an invalid pool": {
			given: given{evictableBatch(), guarantees(1, 0).Lane("missing"), a100s("a", 1), batch("old", 1).On("a"), chat("new", 1)},
			then:  then{waits("new", "[PoolInvalid]")},
		},
	})
}

func budget(allowed int32) []*policyv1.PodDisruptionBudget {
	return []*policyv1.PodDisruptionBudget{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "guard"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "guarded"}}},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	}}
}

func guarded(name string) *fixture.PodBuilder {
	return batch(name, 1).Label("app", "guarded").Edit(func(pod *v1.Pod) {
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}
	})
}

func TestChoiceOfVictims(t *testing.T) {
	play(t, map[string]scenario{
		"fewest GPUs": {
			given: given{evictableBatch(), a100s("a", 4), a100s("b", 2), batch("large", 4).On("a"), batch("x", 1).Priority(5).On("b"), batch("y", 1).On("b"), chat("new", 2)},
			then:  then{evicts("x", "y"), awaitsVictims("new", "b")},
		},
		"then the lowest lane": {
			given: given{evictableBatch(), fixture.Lane("research").Rank(50).Evictable(), a100s("a", 2), research("higher", 1).On("a"), batch("lower", 1).Priority(5).On("a"), chat("new", 1)},
			then:  then{evicts("lower"), reports("lower Preempted: Evicted by gpulane to make room for a pod of lane interactive")},
		},
		"then the lowest priority": {
			given: given{evictableBatch(), a100s("a", 2), batch("higher", 1).Priority(5).On("a"), batch("lower", 1).Age(time.Hour).On("a"), chat("new", 1)},
			then:  then{evicts("lower")},
		},
		"then the least running time": {
			given: given{evictableBatch(), a100s("a", 1), a100s("b", 1), batch("older", 1).Age(time.Hour).On("a"), batch("younger", 1).Age(time.Minute).On("b"), chat("new", 1)},
			then:  then{evicts("younger")},
		},
		"for CPU, a pod without GPUs": {
			given: given{evictableBatch(), a100s("a", 2), batch("gpu", 1).CPU("32").On("a"), fixture.Pod("cpu").CPU("32").On("a"), chat("new", 1).CPU("8")},
			then:  then{evicts("cpu")},
		},
		"on another node, for a quota": {
			given: given{evictableBatch(), fixture.Pool("a100").Quota("all", "default", "", 2), a100s("a", 2), a100s("b", 2), batch("old", 2).On("a"), chat("new", 2).Select(v1.LabelHostname, "b")},
			then:  then{evicts("old"), awaitsVictims("new", "b"), arrive(batch("again", 2)), gone("old"), runs("new", "b"), waits("again", "[NamespaceLimitReached]")},
		},
		"none to get under a lowered limit": {
			given: given{evictableBatch(), a100s("a", 4), batch("x", 1).On("a"), batch("y", 1).On("a")},
			then:  then{apply(fixture.Pool("a100").Quota("all", "default", "", 1)), arrive(chat("new", 1)), waits("new", "a limit was lowered")},
		},
		"none for room that is on its way": {
			given: given{evictableBatch(), a100s("a", 2), batch("leaving", 1).Terminating().On("a"), batch("staying", 1).On("a"), chat("new", 1)},
			then:  then{awaitsVictims("new", "a"), gone("leaving"), runs("new", "a")},
		},
		"one victim for two pods": {
			given: given{evictableBatch(), a100s("a", 4), batch("x", 2).On("a"), batch("y", 2).Age(time.Hour).On("a"), chat("one", 1), chat("two", 1)},
			then:  then{evicts("x"), gone("x"), runs("one", "a"), runs("two", "a")},
		},
		"around a PodDisruptionBudget": {
			given:   given{evictableBatch(), a100s("a", 3), guarded("small").On("a"), batch("large", 2).On("a"), chat("new", 1)},
			budgets: budget(0),
			then:    then{evicts("large")},
		},
		"a gang draws on a budget once for each member": {
			given: given{
				evictableBatch(), a100s("a", 5), fixture.PodGroup("x", 2), guarded("x0").In("x").On("a"), guarded("x1").In("x").On("a"),
				guarded("single").On("a"), batch("old", 2).Age(time.Hour).On("a"), chat("new", 3),
			},
			budgets: budget(2),
			then:    then{evicts("single", "old")},
		},
		"none if the budget allows too few": {
			given:   given{evictableBatch(), a100s("a", 2), guarded("x").On("a"), guarded("y").On("a"), chat("new", 2)},
			budgets: budget(1),
			then:    then{waits("new", "a PodDisruptionBudget protects")},
		},
		"a dry run only reports": {
			given: given{evictableBatch(), a100s("a", 1), batch("old", 1).On("a"), chat("new", 1)},
			args:  `{"dryRun": true}`,
			then: then{
				waits("new", "Evicting 1 pod of lane batch would make room on a, but evictions are in dry-run mode."), after(10 * time.Minute),
				reports("old WouldEvict: gpulane would evict this pod to make room for a pod of lane interactive, but is in dry-run mode"),
			},
		},
	})
}

func TestReclaimUnderFaults(t *testing.T) {
	oneNode := given{evictableBatch(), a100s("a", 2), batch("x", 1).On("a"), batch("y", 1).Age(time.Hour).On("a")}
	twoNodes := given{evictableBatch(), a100s("a", 1), a100s("b", 1), batch("x", 1).On("a"), batch("y", 1).Age(time.Hour).On("b"), chat("new", 1)}
	play(t, map[string]scenario{
		"a pod whose eviction is refused at once keeps its place in the queue": {
			given: given{
				evictableBatch(), fixture.Lane("research").Rank(50).Evictable(), guarantees(0, 2).GuaranteedLane("research", 0),
				a100s("a", 4), a100s("b", 4), batch("refusing", 1).Lane("research").On("b"),
			},
			then: then{
				refuse("refusing"), arrive(chat("first", 4), batch("borrower", 3).Priority(10), batch("last", 2).Namespace("red").Only("a")),
				runs("borrower", "b"), runs("first", "a"), waits("last"),
			},
		},
		"freed room is kept against any lane and priority": {
			given: append(given{fixture.Lane("research").Rank(200)}, oneNode...),
			then: then{
				arrive(chat("new", 2)), evicts("x", "y"), gone("x"), arrive(research("higher", 1).Priority(1000), batch("again", 1)),
				waits("higher"), gone("y"), runs("new", "a"),
			},
		},
		"a node agent of higher priority passes kept room": {
			given:      oneNode,
			unmodelled: true,
			then:       then{arrive(chat("new", 1).CPU("64")), evicts("x"), arrive(fixture.Pod("agent").OwnedBy("DaemonSet", "agent").Priority(1).CPU("1")), runs("agent", "a")},
		},
		"room that frees up elsewhere is taken sooner": {
			given: twoNodes,
			then:  then{evicts("x"), gone("y"), runs("new", "b")},
		},
		"after a refusal another victim is tried in a second": {
			given: oneNode,
			then:  then{refuse("x"), arrive(chat("new", 1)), evicts(), waits("new", "an eviction was refused"), after(time.Second), evicts("y")},
		},
		"a refusal stops the rest, and is tried again in 15 seconds": {
			given: oneNode,
			then:  then{refuse("y"), arrive(chat("new", 2)), refuse(), after(14 * time.Second), evicts(), waits("new"), after(time.Second), evicts("x", "y")},
		},
		"a pod that was refused goes first": {
			given: oneNode,
			then:  then{refuse("x"), arrive(chat("new", 2)), evicts("y"), gone("y"), arrive(batch("z", 1).Age(time.Hour).On("a")), after(time.Minute), evicts()},
		},
		"a stuck victim is given up": {
			given: twoNodes,
			then:  then{evicts("x"), after(149 * time.Second), awaitsVictims("new", "a"), after(time.Second), evicts("y"), awaitsVictims("new", "b")},
		},
		"nothing more is evicted beside a stuck victim": {
			given: oneNode,
			args:  `{"stuckAfter": "2m30s"}`,
			then:  then{arrive(chat("new", 1)), evicts("x"), after(179 * time.Second), awaitsVictims("new", "a"), after(time.Second), waits("new", "stuck terminating"), gone("x"), runs("new", "a")},
		},
		"a deleted preemptor's room is released": {
			given: oneNode,
			then:  then{arrive(chat("new", 2)), evicts("x", "y"), gone("x"), arrive(batch("again", 1)), waits("again"), gone("new"), runs("again", "a")},
		},
		"the node disappears": {
			given: twoNodes,
			then:  then{evicts("x"), remove(a100s("a", 1)), evicts("y"), awaitsVictims("new", "b")},
		},
		"room on its way outlasts the Lane that allowed it": {
			given: twoNodes,
			then:  then{evicts("x"), remove(evictableBatch()), awaitsVictims("new", "a"), gone("x"), runs("new", "a")},
		},
		"but not a policy that bars the pod": {
			given: twoNodes,
			then:  then{evicts("x"), apply(fixture.Pool("a100").Lane("batch")), waits("new", "[LaneNotAllowed]"), arrive(batch("again", 1)), gone("x"), runs("again", "a")},
		},
		"a restart evicts nothing more": {
			given: twoNodes,
			then:  then{evicts("x"), arrive(batch("again", 1).Priority(-1)), restart, awaitsVictims("new", "a"), gone("x"), runs("new", "a")},
		},
	})
}
