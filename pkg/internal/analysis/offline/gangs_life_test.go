package offline

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/internal/fixture"
)

func launcherOfA() *fixture.PodBuilder { return fixture.Pod("a-launcher").In("a").CPU("1") }

func ofJob(name string) func(*fixture.PodBuilder) {
	return func(pod *fixture.PodBuilder) { pod.OwnedBy("Job", name) }
}

func TestGangsShrinkBeforeTheyFall(t *testing.T) {
	play(t, map[string]scenario{
		"to their minimum": {
			given: eights(4, fixture.PodGroup("a", 2), evictableBatch()),
			then: then{
				arrive(members("a", 4, 8)...), arrive(chat("one", 8)), evicts("a-0"), arrive(chat("two", 8)), evicts("a-1"),
				arrive(chat("three", 8)), evicts("a-2", "a-3"),
			},
		},
		"but not past it on one node": {
			given: eights(1, fixture.PodGroup("a", 3), evictableBatch()),
			then:  then{arrive(members("a", 4, 2)...), arrive(chat("chat", 4)), evicts("a-0", "a-1", "a-2", "a-3")},
		},
		"not at all, if a guarantee would cover what is left": {
			given: eights(1, fixture.PodGroup("a", 1), evictableBatch(), guarantees(0, 2)),
			then: then{
				arrive(members("a", 4, 2)...), arrive(chat("whole", 8)), waits("whole"), evicts(),
				arrive(chat("part", 6)), evicts("a-1", "a-2", "a-3"),
			},
		},
		"nor if it would once a borrower of its lane has gone too": {
			given: eights(1, fixture.PodGroup("a", 1), evictableBatch(), guarantees(0, 2)),
			then: then{
				arrive(members("a", 2, 2)...), arrive(batch("borrower", 4)), arrive(chat("whole", 8)), waits("whole"), evicts(),
				arrive(chat("part", 6)), evicts("a-1", "borrower"),
			},
		},
		"and of two gangs that the guarantee could cover, it keeps the older": {
			given: eights(1, fixture.PodGroup("a", 1), fixture.PodGroup("b", 1), evictableBatch(), guarantees(0, 2)),
			then: then{
				arrive(members("a", 2, 2)...), after(time.Second), arrive(members("b", 2, 2)...), arrive(chat("whole", 8)), waits("whole"), evicts(),
				arrive(chat("part", 6)), evicts("a-1", "b-0", "b-1"),
			},
		},
		"and a pod whose cover the shrunk gang would take is no victim of the same decision": {
			given: given{
				evictableBatch(), guarantees(4, 1), fixture.PodGroup("a", 1), fixture.PodGroup("b", 2), a100s("n", 3),
				batch("a-0", 1).In("a").On("n"), batch("a-1", 1).In("a").On("n"),
			},
			then: then{
				after(time.Second), arrive(batch("covered", 1)), arrive(chat("b-0", 1).In("b"), chat("b-1", 1).In("b")), evicts("a-0", "a-1"),
			},
		},
		"nor does a gang get at the covered rest of another, one member after the other": {
			given: given{
				evictableBatch(), guarantees(0, 1), fixture.PodGroup("a", 1), fixture.PodGroup("b", 2), a100s("n", 2),
				batch("a-0", 1).In("a").On("n"), batch("a-1", 1).In("a").On("n"),
			},
			then: then{arrive(chat("b-0", 1).In("b"), chat("b-1", 1).In("b")), evicts()},
		},
		"nor for the members of one gang": {
			given: eights(3, fixture.PodGroup("a", 2), fixture.PodGroup("b", 2), evictableBatch()),
			then:  then{arrive(members("a", 3, 8)...), arrive(members("b", 2, 8, urgently)...), evicts("a-0", "a-1", "a-2")},
		},
		"a member that has succeeded is one of the minimum": {
			given: eights(3, fixture.PodGroup("a", 2), evictableBatch()),
			then:  then{arrive(members("a", 3, 8)...), succeeds("a-0"), arrive(chat("one", 8)), arrive(chat("two", 8)), evicts("a-1")},
		},
		"and a launcher stays": {
			given: eights(2, fixture.PodGroup("a", 3), evictableBatch()),
			then:  then{arrive(append(members("a", 2, 8), launcherOfA())...), arrive(chat("chat", 8)), evicts("a-0", "a-1")},
		},
		"unless it is itself in the way": {
			given: given{a100s("n0", 8).CPU("4"), a100s("n1", 8).CPU("0"), fixture.PodGroup("a", 2), evictableBatch()},
			then: then{
				arrive(batch("a-0", 8).In("a").Select(v1.LabelHostname, "n1"), launcherOfA()), runs("a-launcher", "n0"),
				arrive(chat("chat", 1).CPU("4")), evicts("a-0", "a-launcher"),
			},
		},
	})
}

func TestGangsRegroup(t *testing.T) {
	trio := fixture.PodGroup("a", 3)
	play(t, map[string]scenario{
		"together or not at all": {
			given: eights(3, trio),
			then: then{
				arrive(members("a", 3, 8)...), gone("a-1", "a-2"), arrive(batch("x", 8)),
				arrive(batch("a-3", 8).In("a")), waits("a-3", "May clear", "needs 3 members, and has 1 that gpulane may place beside 1"),
				arrive(batch("a-4", 8).In("a")), waits("a-3", "1 of 2 members fit", "gang a is broken, with 1 of its 3"), restart, gone("x"), occupies("a", "n0", "n1", "n2"),
			},
		},
		"beside a member that has succeeded": {
			given: eights(2, fixture.PodGroup("a", 2)),
			then:  then{arrive(members("a", 2, 8, ofJob("a"))...), succeeds("a-0"), gone("a-1"), restart, arrive(batch("again", 8).In("a").OwnedBy("Job", "a")), runs("again", "n0")},
		},
		"after a scale-down": {
			given: eights(3, trio),
			then: then{
				arrive(members("a", 3, 8)...), after(time.Hour), gone("a-1", "a-2"), arrive(batch("again", 8).In("a")),
				after(29 * time.Second), waits("again"), after(time.Second), runs("again", "n1"),
			},
		},
	})
	foreign := func() *fixture.PodBuilder { return launcherOfA().Scheduler(v1.DefaultSchedulerName) }
	play(t, unmodelled(map[string]scenario{
		"not with the members of an earlier run": {
			given: eights(2, fixture.PodGroup("a", 2)),
			then: then{
				arrive(members("a", 2, 8, ofJob("monday"))...), succeeds("a-0"), succeeds("a-1"), arrive(batch("x", 8)),
				arrive(batch("b-0", 8).In("a").OwnedBy("Job", "tuesday"), batch("b-1", 8).In("a").OwnedBy("Job", "tuesday")), waits("b-0", "1 of 2 members fit"),
				gone("b-1"), after(time.Minute), waits("b-0", "needs 2 members, and has 1"),
			},
		},
		"beside a member of another scheduler": {
			given: eights(2, trio, fixture.Node("cpu")),
			then: then{
				arrive(append(members("a", 2, 8), foreign())...), after(time.Hour), waits("a-0", "May clear", "waiting for another scheduler: a-launcher"),
				arrive(foreign().On("cpu")), runs("a-0", "n0"), runs("a-1", "n1"),
			},
		},
		"or say which member never comes": {
			given: eights(3, trio),
			then: then{
				arrive(
					batch("a-0", 8).In("a").OwnedBy("Job", "a").Label("batch.kubernetes.io/job-completion-index", "0"),
					batch("a-2", 8).In("a").OwnedBy("Job", "a").Label("batch.kubernetes.io/job-completion-index", "2")),
				waits("a-0", "May clear"), after(time.Minute), waits("a-0", "Needs a change", "missing: a-1"), waits("a-2", "Needs a change"),
			},
		},
		"or has failed": {
			given: eights(3),
			then: then{
				arrive(many(3, "a-", func(name string) *fixture.PodBuilder { return batch(name, 8).InGangOf("a", 3) })...), finishes("a-1", v1.PodFailed), gone("a-2"),
				arrive(batch("again", 8).InGangOf("a", 3)), after(time.Minute), waits("again", "Needs a change", "failed, and not replaced: a-1"),
			},
		},
	}))
}
