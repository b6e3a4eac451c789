package offline

import (
	"testing"
	"time"

	"github.com/gpulane/gpulane/internal/fixture"
)

func refilling(replicas, gpus int32) *fixture.PoolBuilder {
	return fixture.Pool("a100").Buffer(fixture.Buffer("chat", "interactive", replicas).GPUs(gpus).Evicts())
}

func TestRefill(t *testing.T) {
	// The first of these have run for the shortest.
	running := func(count int) given {
		age := time.Duration(0)
		return many(count, "b", func(name string) *fixture.PodBuilder {
			age += time.Minute
			return batch(name, 1).Age(age).On("a")
		})
	}
	thief := func(name string) step { return arrive(batch(name, 1).Scheduler("other").On("a")) }
	play(t, map[string]scenario{
		"evicts as many as a burst used": {
			given: append(running(4), evictableBatch(), refilling(2, 1), a100s("a", 6)),
			then: then{
				evicts(), arrive(chat("one", 1), chat("two", 1)), runs("one", "a"), runs("two", "a"), evicts("b0", "b1"),
				restart, arrive(batch("again", 1)), gone("b0", "b1"), waits("again", "[WarmBufferProtected]"), gone("one"), runs("again", "a"),
			},
		},
		"spares a small pod if a larger one must go anyway": {
			given: given{evictableBatch(), refilling(2, 1), a100s("a", 5), batch("small", 1).On("a"), batch("large", 4).On("a")},
			then:  then{evicts("large")},
		},
		"spares a covered pod whose cover a shrunk gang would take": {
			given: given{
				evictableBatch(), fixture.PodGroup("g", 1), a100s("a", 3),
				batch("g0", 1).In("g").Age(2 * time.Hour).On("a"), batch("g1", 1).In("g").Age(time.Hour).On("a"), batch("covered", 1).On("a"),
			},
			then: then{apply(refilling(2, 1).GuaranteedLane("interactive", 0).GuaranteedLane("batch", 1)), evicts("g0", "g1")},
		},
		"a buffer that waits evicts nothing": {
			given: append(running(1), evictableBatch(), fixture.Pool("a100").Buffer(fixture.Buffer("chat", "interactive", 1)), a100s("a", 1), chat("too-large", 2)),
			then:  then{after(time.Hour), waits("too-large")},
		},
		"only where a whole slot results": {
			given: append(running(1), evictableBatch(), refilling(1, 2), a100s("a", 2), chat("lasting", 1).On("a")),
			then:  then{evicts(), gone("lasting"), evicts("b0")},
		},
		"only borrowers": {
			given: append(running(2), evictableBatch(), refilling(2, 1).Lane("interactive").GuaranteedLane("batch", 1), a100s("a", 2)),
			then:  then{evicts("b0"), gone("b0"), after(time.Minute)},
		},
		"keeps a slot that is half free": {
			given: given{evictableBatch(), refilling(1, 2), a100s("a", 2), batch("quick", 1).Grace(time.Second).On("a"), batch("slow", 1).Grace(time.Hour).On("a")},
			then: then{
				evicts("quick", "slow"), arrive(batch("again", 1)), after(time.Second), gone("quick"), waits("again", "[WarmBufferProtected]"),
				after(50 * time.Minute), gone("slow"), waits("again"), arrive(chat("burst", 2)), runs("burst", "a"),
			},
		},
		"and lets it go the moment that the other victim is stuck": {
			given: given{
				evictableBatch(), fixture.Pool("a100").Buffer(fixture.Buffer("chat", "interactive", 1).GPUs(2).CPU("8").Evicts()), a100s("a", 2).CPU("8"),
				batch("quick", 1).Grace(time.Second).On("a"), batch("hung", 1).Grace(time.Minute).On("a"),
			},
			then: then{
				evicts("hung", "quick"), after(10 * time.Second), gone("quick"), arrive(fixture.Pod("again").CPU("1")),
				after(169 * time.Second), waits("again", "[WarmBufferProtected]"), after(time.Second), runs("again", "a"),
			},
		},
		"keeps to its rate": {
			given: append(running(4), evictableBatch(), refilling(4, 1), a100s("a", 4)),
			args:  `{"refillEvictionsPerMinute": 12}`,
			then:  then{evicts("b0", "b1"), after(4 * time.Second), evicts(), after(2 * time.Second), evicts("b2"), after(5 * time.Second), evicts("b3")},
		},
		"backs off from a thief, for twice as long each time": {
			given: append(running(4), evictableBatch(), refilling(1, 1), a100s("a", 4)),
			then: then{
				evicts("b0"), gone("b0"), thief("first"), after(59 * time.Second), evicts(), after(time.Second), evicts("b1"),
				gone("b1"), thief("second"), after(119 * time.Second), evicts(), after(time.Second), evicts("b2"),
			},
		},
		"backs off from a controller that puts the pod back": {
			given: append(running(1), evictableBatch(), refilling(1, 1), a100s("a", 1)),
			then:  then{evicts("b0"), gone("b0"), arrive(batch("back", 1).On("a")), evicts(), after(time.Minute), evicts("back")},
		},
		"tries another victim after a refusal": {
			given: append(running(2), evictableBatch(), a100s("a", 2)),
			then:  then{refuse("b0"), apply(refilling(1, 1)), evicts(), after(time.Second), evicts("b1")},
		},
		"what is left of a slot is free once room is kept there": {
			given: given{evictableBatch(), fixture.Pool("a100").Buffer(fixture.Buffer("chat", "interactive", 1).CPU("4")), a100s("a", 2).CPU("4"), batch("x", 1).On("a"), fixture.Pod("small").CPU("1")},
			then:  then{waits("small", "[WarmBufferProtected]"), arrive(chat("large", 2)), evicts("x"), runs("small", "a")},
		},
		"a pod that names a node and asks for the impossible costs no slot elsewhere": {
			given: given{refilling(1, 1), a100s("a", 1), a100s("b", 1), chat("absurd", 1<<32).On("a"), batch("other", 1)},
			then:  then{waits("other", "[WarmBufferProtected]")},
		},
		"draws on a budget once": {
			given:   given{evictableBatch(), refilling(2, 1), a100s("a", 2), guarded("x").On("a"), guarded("y").Age(time.Hour).On("a")},
			budgets: budget(1),
			then:    then{evicts("x")},
		},
		"not for an invalid lane": {
			given: append(running(2), evictableBatch(), fixture.Lane("interactive").Rank(100).MinRuntime(-time.Second), refilling(1, 1), a100s("a", 2)),
			then:  then{evicts(), apply(fixture.Lane("interactive").Rank(100)), evicts("b0")},
		},
		"a dry run only reports": {
			given: append(running(2), evictableBatch(), refilling(1, 1), a100s("a", 2)),
			args:  `{"dryRun": true}`,
			then: then{
				arrive(batch("more", 1)),
				reports(`b0 WouldEvict: gpulane would evict this pod to refill the warm buffer "chat" of pool a100, for lane interactive, but is in dry-run mode`),
			},
		},
	})
}
