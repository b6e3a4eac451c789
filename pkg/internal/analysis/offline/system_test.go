package offline

import (
	"testing"
	"time"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
)

const systemCritical = 2_000_000_000

func agent(name string) *fixture.PodBuilder { return fixture.Pod(name).OwnedBy("DaemonSet", "agent") }

func critical(name string) *fixture.PodBuilder { return fixture.Pod(name).Priority(systemCritical) }

func TestSystemPodsBesideKeptRoom(t *testing.T) {
	// Two CPUs are free now, and four once the victim has made way.
	keeping := given{evictableBatch(), a100s("a", 2).CPU("8"), batch("victim", 2).CPU("6").On("a"), chat("nominee", 2).CPU("4")}
	play(t, map[string]scenario{
		"one of higher priority passes": {
			given: keeping,
			then:  then{evicts("victim"), arrive(critical("plugin").CPU("2")), runs("plugin", "a")},
		},
		"one of the same priority waits, and is the first to get what is left": {
			given: keeping,
			then: then{
				evicts("victim"), arrive(fixture.Pod("plain").CPU("3"), agent("logs").CPU("2")), waits("logs"),
				gone("victim"), runs("nominee", "a"), runs("logs", "a"), waits("plain"),
			},
		},
	})
}

func TestASystemMemberLendsItsGangNoRights(t *testing.T) {
	gang := func(lane string) []fixture.Builder {
		return given{critical("launcher").Lane(lane).In("x"), batch("worker", 1).Lane(lane).In("x")}
	}
	group := fixture.PodGroup("x", 2)
	play(t, map[string]scenario{
		"to kept room": {
			given: given{group, evictableBatch(), a100s("a", 2), batch("victim", 1).On("a"), chat("nominee", 2)},
			then:  then{evicts("victim"), arrive(gang("batch")...), waits("worker"), gone("victim"), runs("nominee", "a")},
		},
		"to the room of a pod within its guarantee": {
			given: given{group, evictableBatch(), a100s("a", 1), fixture.Pool("a100").Guarantee("red", "red", "", 1)},
			then:  then{arrive(append(gang("batch"), batch("owner", 1).Namespace("red"))...), runs("owner", "a"), waits("worker")},
		},
		"to a lane that is closed to it": {
			given: given{group, evictableBatch(), fixture.Lane("vip").Rank(100).For("tier", "gold"), a100s("a", 1), batch("running", 1).On("a")},
			then:  then{arrive(gang("vip")...), waits("worker"), after(time.Minute), evicts()},
		},
	})
}

func TestGangsOfSystemPods(t *testing.T) {
	lost := func(name string) *fixture.PodBuilder { return critical(name).Lane("missing").CPU("5").In("x") }
	play(t, map[string]scenario{
		"wait in a lane that doesn't exist, and start there": {
			given: append(many(2, "x", lost), fixture.PodGroup("x", 2), a100s("a", 1).CPU("8"), batch("bystander", 1)),
			then:  then{waits("x0", "[GangIncomplete]"), runs("bystander", "a"), apply(a100s("b", 1).CPU("8")), runs("x0", "a"), runs("x1", "b")},
		},
		"are not planned on a loan that they would then be refused": {
			given: given{
				evictableBatch(), guarantees(4, 0), fixture.PodGroup("x", 2), a100s("a", 6), critical("first").GPUs(2).In("x"), batch("second", 1).In("x"),
			},
			then: then{waits("first", "members fit", "[GuaranteeProtected]"), apply(guarantees(3, 0)), runs("first", "a"), runs("second", "a")},
		},
		"have the place of their first member, ahead of a pod that gathers in their lane": {
			given: given{fixture.Lane("batch").Gathers(time.Minute, time.Hour), fixture.PodGroup("x", 2), a100s("a", 2), batch("running", 1).On("a"), batch("large", 2)},
			then: then{
				after(2 * time.Minute), gathers("large", "a"),
				arrive(critical("launcher").In("x"), batch("worker", 1).In("x")), runs("worker", "a"),
			},
		},
		"keep their turn to gather from a tenant with a lower share": {
			given: given{
				fixture.Lane("batch").Gathers(time.Minute, time.Hour), fixture.Pool("a100").Fair(v1alpha1.FairShare{}), fixture.PodGroup("x", 2),
				a100s("a", 2), batch("running", 1).On("a"), critical("launcher").In("x"), batch("worker", 2).In("x"),
			},
			then: then{
				after(2 * time.Minute), arrive(batch("small", 1).Namespace("red")),
				after(2 * time.Minute), waits("small", "[HeldForOlderPod]"),
				gone("running"), runs("worker", "a"),
			},
		},
		"leave alone what an older system pod gathers, whatever its lane": {
			given: given{
				fixture.Lane("interactive").Rank(100).Gathers(time.Minute, time.Hour), fixture.Lane("batch"), fixture.PodGroup("x", 2),
				a100s("a", 2), batch("running", 1).On("a"), agent("large").Lane("interactive").GPUs(2),
			},
			then: then{
				after(2 * time.Minute), gathers("large", "a"),
				arrive(critical("launcher").In("x"), batch("worker", 1).In("x")), waits("worker", "[HeldForOlderPod]"),
				gone("running"), runs("large", "a"),
			},
		},
		"a gang is no victim while one with GPUs runs in it": {
			given: given{evictableBatch(), fixture.PodGroup("x", 2), a100s("a", 2), critical("launcher").GPUs(1).In("x").On("a"), batch("worker", 1).In("x").On("a"), chat("new", 1)},
			then:  then{evicts(), gone("launcher"), arrive(chat("next", 1)), evicts("worker")},
		},
	})
}
