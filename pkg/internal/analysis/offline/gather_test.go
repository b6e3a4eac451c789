package offline

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
)

func TestGathering(t *testing.T) {
	const gatherAfter, gatherTimeout = 5 * time.Minute, 2 * time.Hour
	// One GPU of four is free, and a pod that needs them all has waited long enough.
	gathering := func(more ...fixture.Builder) given {
		return append(given{a100s("a", 4), batch("x", 1).On("a"), batch("y", 2).On("a"), batch("large", 4).Age(time.Hour)}, more...)
	}
	stream := many(8, "s", func(name string) *fixture.PodBuilder { return batch(name, 1).On("a") })
	play(t, map[string]scenario{
		"an 8-GPU pod gets past a stream of small ones": {
			given: append(stream, a100s("a", 8), batch("large", 8)),
			then: then{
				after(gatherAfter - time.Second), arrive(batch("early", 1)), gone("s0"), runs("early", "a"),
				after(time.Second), gathers("large", "a"), arrive(batch("late", 1)), gone("s1"), waits("late", "[HeldForOlderPod]", "large"),
				gone("s2", "s3", "s4", "s5", "s6", "s7", "early"), runs("large", "a"), gone("large"), runs("late", "a"),
			},
		},
		"on the closest node, and only there": {
			given: gathering(a100s("b", 4), batch("z", 2).On("b")),
			then:  then{gathers("large", "b"), arrive(batch("small", 1)), runs("small", "a")},
		},
		"not for a pod that no node could hold": {
			given: given{a100s("a", 4), batch("huge", 8).Age(time.Hour), batch("small", 1)},
			then:  then{runs("small", "a")},
		},
		"for a gang whose spare members would pass a limit": {
			given: given{
				fixture.Pool("a100").LimitedLane("batch", 8), fixture.PodGroup("job", 2), a100s("a", 4), batch("x", 2).On("a"), a100s("b", 2), batch("y", 2).On("b"),
				fixture.Pod("launcher").In("job").Age(2 * time.Hour), batch("worker", 3).In("job").Age(time.Hour).Times(2),
			},
			then: then{waits("launcher", "Room is being gathered for it on a"), arrive(batch("small", 1)), waits("small", "[HeldForOlderPod]", "the room on a")},
		},
		"at a turn's end, the lowest share is first of all who yielded": {
			given: given{
				fixture.Pool("a100").Fair(v1alpha1.FairShare{}), fixture.Lane("batch").Gathers(0, 50*time.Second), fixture.Lane("research").Gathers(0, 50*time.Second),
				fixture.Namespace("green"), fixture.Namespace("blue"),
				a100s("a", 4), a100s("b", 1), batch("x", 1).Namespace("blue").On("a"), research("y", 1).Namespace("green").On("b"), batch("large", 4).Age(time.Hour),
			},
			then: then{
				arrive(research("green", 1).Namespace("green").Age(2 * time.Hour)), gathers("green", "b"), arrive(research("red", 3).Namespace("red").Age(-time.Hour)),
				after(50 * time.Second), runs("red", "a"),
			},
		},
		"not with a timeout of 0": {
			given: gathering(fixture.Lane("batch").Gathers(0, 0), batch("small", 1)),
			then:  then{runs("small", "a")},
		},
		"a higher lane may take the room, and does so last": {
			given: gathering(a100s("b", 2)),
			then:  then{arrive(chat("first", 1)), runs("first", "b"), arrive(chat("second", 1)), runs("second", "b"), arrive(chat("third", 1)), runs("third", "a")},
		},
		"a higher priority may not": {
			given: gathering(),
			then:  then{arrive(batch("urgent", 1).Priority(9)), waits("urgent", "[HeldForOlderPod]"), gone("x", "y"), runs("large", "a")},
		},
		"unless it has waited as long, and so takes over the turn": {
			given: gathering(),
			then:  then{gathers("large", "a"), arrive(batch("urgent", 1).Priority(9).Age(gatherAfter)), runs("urgent", "a")},
		},
		"the pod that takes over is tried again before later pods": {
			given: gathering(a100s("b", 1), batch("z", 1).On("b")),
			then:  then{arrive(batch("urgent", 1).Priority(9).Age(gatherAfter), batch("later", 1)), runs("urgent", "a"), waits("later")},
		},
		"nothing is evicted for it by a pod that comes within its guarantee": {
			given: given{
				evictableBatch(), fixture.Pool("a100").GuaranteedLane("batch", 4).Lane("interactive"), a100s("a", 6), a100s("b", 4).Taint("closed", "NoSchedule"),
				chat("large", 4).NeverPreempts().Age(time.Hour),
				batch("one", 1).On("a"), batch("three", 3).On("a"), batch("red", 1).Namespace("red").On("a"),
			},
			then: then{gathers("large", "a"), arrive(batch("urgent", 1).Priority(9)), evicts("three")},
		},
		"a pod within its guarantee may": {
			given: gathering(evictableBatch(), fixture.Pool("a100").Guarantee("red", "red", "", 1)),
			then:  then{gathers("large", "a"), arrive(batch("owner", 1).Namespace("red")), runs("owner", "a")},
		},
		"and evicts nothing if it will be once a pod has stopped": {
			given: given{
				evictableBatch(), fixture.Lane("research").Evictable(), fixture.Pool("a100").GuaranteedLane("batch", 1).Lane("research"),
				a100s("a", 2), a100s("b", 1), a100s("c", 1).Taint("closed", "NoSchedule"),
				research("x", 1).On("a"), research("y", 1).On("b"), batch("leaving", 1).On("c"), research("large", 2).Age(time.Hour),
			},
			then: then{gathers("large", "a"), terminating("leaving"), arrive(batch("owner", 1)), evicts(), gone("leaving"), runs("owner", "a")},
		},
		"nor does a pod that may borrow beside the gatherer once a pod has stopped": {
			given: given{
				evictableBatch(), fixture.Pool("a100").GuaranteedLane("batch", 1).Lane("research").Lane("interactive"), fixture.Lane("research").Evictable(),
				a100s("a", 2), a100s("b", 1), a100s("c", 1), chat("leaving", 2).On("a"), research("x", 1).On("c"), chat("large", 2).Age(time.Hour),
			},
			then: then{
				gathers("large", "a"), terminating("leaving"), arrive(chat("small", 1)), evicts(),
				gone("leaving"), runs("large", "a"), runs("small", "b"),
			},
		},
		"a pod that fits its lane's warm slot may": {
			given: gathering(fixture.Pool("a100").Buffer(fixture.Buffer("spare", "batch", 1))),
			then:  then{gathers("large", "a"), arrive(batch("small", 1)), runs("small", "a")},
		},
		"a fruitless turn ends it, across restarts": {
			given: gathering(batch("small", 1)),
			then: then{
				after(time.Hour), restart, after(time.Hour - time.Second), waits("small", "[HeldForOlderPod]"), after(time.Second), runs("small", "a"),
				gone("small"), restart, after(time.Hour), arrive(batch("later", 1)), runs("later", "a"),
			},
		},
		"the next pod then has its turn, against other pods": {
			given: gathering(a100s("b", 2), batch("z", 2).On("b"), batch("next", 2).Age(time.Minute)),
			then:  then{after(gatherTimeout), gathers("next", "b")},
		},
		"but none against the same, until one of those leaves": {
			given: gathering(batch("next", 4).Age(time.Minute), batch("small", 1)),
			then:  then{after(gatherTimeout), runs("small", "a"), after(3 * gatherTimeout), gone("small"), arrive(batch("later", 1)), runs("later", "a"), gone("x"), gathers("large", "a")},
		},
		"nor for a limit of which system pods hold the rest": {
			given: given{
				fixture.Pool("a100").LimitedLane("batch", 3), a100s("a", 8), batch("agent", 2).OwnedBy("DaemonSet", "agent").On("a"),
				batch("x", 1).On("a"), batch("next", 1).Age(time.Hour),
			},
			then: then{gathers("next", "a"), after(gatherTimeout + time.Hour), waits("next", "itself. [LaneLimitReached]")},
		},
		"the pod itself goes on to other nodes": {
			given: gathering(a100s("b", 4), batch("z", 4).On("b")),
			then:  then{gathers("large", "a"), after(gatherTimeout + time.Minute), gathers("large", "b")},
		},
		"a turn in which room came is renewed, across restarts": {
			given: gathering(batch("small", 1)),
			then: then{
				after(time.Hour), gone("x"), restart, after(2 * time.Hour), gathers("large", "a"), waits("small", "[HeldForOlderPod]"),
				after(time.Hour), runs("small", "a"),
			},
		},
		"not against a higher lane's pod that has no known end": {
			given: given{a100s("a", 4), chat("x", 1).On("a"), batch("large", 4).Age(time.Hour), batch("small", 1)},
			then:  then{runs("small", "a")},
		},
		"but against one that has": {
			given: given{a100s("a", 4), chat("x", 1).Deadline(time.Hour).On("a"), batch("large", 4).Age(time.Hour), batch("small", 1)},
			then:  then{gathers("large", "a"), waits("small", "[HeldForOlderPod]")},
		},
		"a pod that is sure to end in time may use the room": {
			given: given{a100s("a", 4), batch("x", 2).Deadline(time.Hour).On("a"), batch("large", 4).Age(time.Hour)},
			then: then{
				arrive(batch("endless", 1), batch("long", 1).Deadline(time.Hour-29*time.Second), batch("short", 1).Deadline(time.Hour-30*time.Second)),
				waits("endless", "[HeldForOlderPod]"), waits("long", "[HeldForOlderPod]"), runs("short", "a"),
			},
		},
		"but not beyond the turn, whatever deadline the pod in the way has declared": {
			given: given{a100s("a", 4), batch("x", 2).Deadline(1000 * time.Hour).On("a"), batch("large", 4).Age(time.Hour)},
			then:  then{arrive(batch("long", 1).Deadline(999*time.Hour), batch("short", 1).Deadline(time.Hour)), waits("long", "[HeldForOlderPod]"), runs("short", "a")},
		},
		"unless the room may be complete at any moment": {
			given: gathering(batch("short", 1).Deadline(time.Second)),
			then:  then{waits("short", "[HeldForOlderPod]")},
		},
		"a start that known ends prove goes before a node that seems closer": {
			given: gathering(a100s("b", 4), batch("z", 4).Deadline(time.Hour).On("b")),
			then:  then{gathers("large", "b"), startsBy("large", time.Hour+35*time.Second), arrive(chat("rival", 4)), startsBy("large", 0)},
		},
		"or when the first is deleted": {
			given: gathering(batch("next", 3).Age(10 * time.Minute)),
			then:  then{gone("large"), gathers("next", "a")},
		},
		"its end frees the room for a pod that awaits victims": {
			given: given{
				evictableBatch(), a100s("a", 4), a100s("b", 1), chat("x", 3).On("a"), batch("victim", 1).On("b"), chat("large", 4).Age(time.Hour), chat("small", 1),
			},
			then: then{evicts("victim"), awaitsVictims("small", "b"), gone("large"), runs("small", "a")},
		},
		"it moves when its node disappears": {
			given: gathering(a100s("b", 4), batch("z", 4).On("b")),
			then:  then{gathers("large", "a"), remove(a100s("a", 4)), gathers("large", "b")},
		},
		"a warm slot moves off the gathered node": {
			given: gathering(fixture.Pool("a100").Buffer(fixture.Buffer("chat", "interactive", 1)), a100s("b", 1), batch("z", 1).On("b"), batch("small", 1)),
			then:  then{gone("x", "y"), waits("large", "[WarmBufferProtected]"), gone("z"), runs("large", "a"), waits("small")},
		},
		"a pod may have the CPU that only such slots would have used": {
			given: given{
				fixture.Pool("a100").Buffer(fixture.Buffer("chat", "interactive", 1).CPU("2")),
				a100s("a", 4).CPU("8"), a100s("b", 1).CPU("2"), chat("x", 1).CPU("2").On("b"), batch("large", 4).CPU("2").Age(time.Hour),
			},
			then: then{gathers("large", "a"), arrive(fixture.Pod("small").CPU("2")), runs("small", "a")},
		},
		"a slot on its way there frees none of the room": {
			given: given{
				evictableBatch(), fixture.Pool("a100").Buffer(fixture.Buffer("chat", "interactive", 1).GPUs(2).CPU("2").Evicts()),
				a100s("a", 2).CPU("14"), batch("x", 1).CPU("7").On("a"), a100s("b", 2).CPU("2"), chat("y", 2).CPU("2").On("b"), batch("large", 2).CPU("7").Age(time.Hour),
			},
			then: then{evicts("x"), gathers("large", "a"), arrive(fixture.Pod("small").CPU("2")), waits("small", "[HeldForOlderPod]")},
		},
		"what it will use of a guarantee is not kept twice": {
			given: given{
				fixture.Pool("a100").Guarantee("red", "red", "", 4), a100s("a", 4), a100s("b", 4),
				batch("x", 2).Namespace("red").On("a"), batch("large", 4).Namespace("red").Only("a").Age(time.Hour),
			},
			then: then{gathers("large", "a"), arrive(batch("other", 3)), runs("other", "b")},
		},
		"a pod at its lane's limit gathers its share of the limit": {
			given: gathering(fixture.Lane("research"), fixture.Pool("a100").LimitedLane("batch", 4).Lane("research"), a100s("b", 1)),
			then: then{
				arrive(batch("small", 1)), waits("small", "[HeldForOlderPod]"), arrive(research("other", 1).Select("kubernetes.io/hostname", "a")), runs("other", "a"),
				gone("other", "x", "y"), runs("large", "a"),
			},
		},
		"one at its namespace's quota doesn't use up its lane's turn": {
			given: gathering(fixture.Pool("a100").Quota("all", "default", "", 4), batch("red", 4).Namespace("red").Age(10*time.Minute)),
			then:  then{gathers("red", "a")},
		},
	})
}

// startsBy expects a pod's latest start to be so long from now or, for 0, that it has none.
func startsBy(name string, in time.Duration) step {
	return func(s *stage) {
		var want time.Time
		if in > 0 {
			want = s.Clock.Now().Add(in)
		}
		if got := s.latestStart(s.named(name)); !got.Equal(want) {
			s.t.Fatalf("the latest start of %s is %v, want %v", name, got, want)
		}
	}
}

func (s *stage) latestStart(pod *v1.Pod) time.Time {
	book, err := s.Ledger()
	s.must(err)
	return s.engine.LatestStart(book, pod)
}
