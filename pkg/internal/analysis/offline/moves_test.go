package offline

import (
	"testing"
	"time"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
)

// replica is a batch pod of the ReplicaSet web.
func replica(name string, gpus int) *fixture.PodBuilder {
	return batch(name, gpus).OwnedBy("ReplicaSet", "web")
}

// movableBatch doesn't gather, so that a pod is held by nothing but kept room.
func movableBatch() *fixture.LaneBuilder {
	return fixture.Lane("batch").Movable().Gathers(5*time.Minute, 0)
}

func TestMoves(t *testing.T) {
	// One GPU is free on each node, and the pod on a may be moved.
	scattered := func(more ...fixture.Builder) given {
		return append(given{a100s("a", 2), a100s("b", 2), replica("x", 1).On("a"), batch("bare", 1).On("b")}, more...)
	}
	large := func() *fixture.PodBuilder { return batch("large", 2).Age(time.Hour) }
	const placeKept = 5 * time.Minute
	play(t, map[string]scenario{
		"after gatherAfter, with the place kept for the replacement": {
			given: scattered(movableBatch(), batch("large", 2)),
			then: then{
				after(5*time.Minute - time.Second), evicts(), after(time.Second), evicts("x"),
				arrive(chat("intruder", 1)), waits("intruder"), arrive(replica("next", 1)), runs("next", "b"), gone("x"), runs("large", "a"),
			},
		},
		"not without consent":    {given: scattered(evictableBatch(), large())},
		"not for a lower lane":   {given: scattered(movableBatch().Rank(10), fixture.Lane("spot"), large().Lane("spot"))},
		"not before minRuntime":  {given: scattered(movableBatch().MinRuntime(24*time.Hour), large())},
		"not in a dry run":       {given: scattered(movableBatch(), large()), args: `{"dryRun": true}`, unmodelled: true},
		"not with no free place": {given: scattered(movableBatch(), large(), batch("other", 1).On("b"), a100s("c", 1).Taint("closed", "NoSchedule"))},
		"not as many GPUs as are gained": {
			given: given{movableBatch(), a100s("a", 2), a100s("b", 2).Taint("closed", "NoSchedule"), replica("x", 2).Tolerate("closed").On("a"), large()},
		},
		"a small pod, though a larger one of its controller has no place": {
			given: given{
				movableBatch(), a100s("a", 1).CPU("8"), a100s("b", 1).CPU("8"), replica("small", 0).CPU("1").Age(time.Hour).On("b"),
				batch("bare", 0).CPU("1").On("b"), replica("big", 0).CPU("7").On("a"), batch("new", 1).CPU("7").Age(time.Hour),
			},
			then: then{evicts("small")},
		},
		"not two pods of one controller": {
			given: given{movableBatch(), a100s("a", 4), a100s("b", 2), replica("x", 1).On("a"), replica("y", 1).On("a"), batch("large", 4).Age(time.Hour)},
		},
		"a replacement that never comes loses its place": {
			given: scattered(movableBatch(), large()),
			then: then{
				evicts("x"), gone("x"), runs("large", "a"), arrive(batch("later", 1)),
				after(placeKept - time.Second), waits("later"), after(time.Second), runs("later", "b"),
			},
		},
		"one that asks for something else frees it": {
			given: scattered(movableBatch(), large()),
			then:  then{evicts("x"), arrive(batch("later", 1)), waits("later"), arrive(replica("next", 0)), runs("later", "b")},
		},
		"a place that is lost moves nothing more": {
			given: scattered(movableBatch(), large()),
			then: then{
				evicts("x"), remove(a100s("b", 2)), arrive(replica("next", 1)), gone("x"), runs("large", "a"), waits("next"), after(3 * time.Hour),
			},
		},
		"a restart keeps the place, and moves nothing more": {
			given: scattered(movableBatch(), large()),
			then: then{
				evicts("x"), restart, arrive(batch("later", 1)), waits("later"), arrive(replica("next", 1)), runs("next", "b"), gone("x"), runs("large", "a"),
			},
		},
		"a restart keeps no place for a replacement that has come and gone": {
			given: scattered(movableBatch(), large()),
			then: then{
				evicts("x"), arrive(replica("next", 1)), runs("next", "b"), gone("next"), restart, arrive(batch("later", 1)), runs("later", "b"),
			},
		},
		"a move that is refused keeps no place, even if the pod is then deleted": {
			given: scattered(movableBatch(), batch("large", 2)),
			then:  then{refuse("x"), after(5 * time.Minute), terminating("x"), restart, arrive(batch("later", 1).Only("b")), runs("later", "b")},
		},
		"a pod cannot pass itself off as a replacement": {
			given: given{movableBatch(), a100s("a", 2), replica("x", 1).Annotation(v1alpha1.AnnotationReplacesMoved, "forged")},
			then:  then{apply(a100s("b", 1)), arrive(large()), evicts("x")},
		},
		"a replacement rests for an hour": {
			given: scattered(movableBatch(), large()),
			then: then{
				evicts("x"), arrive(replica("next", 1)), gone("x", "bare"), apply(a100s("c", 1)), arrive(batch("second", 2).Age(time.Hour)),
				restart, after(time.Hour - time.Second), evicts(), after(time.Second), evicts("next"),
			},
		},
		"for a gang": {
			given: scattered(movableBatch(), a100s("c", 2), batch("m0", 2).InGangOf("g", 2).Age(time.Hour), batch("m1", 2).InGangOf("g", 2).Age(time.Hour)),
			then:  then{evicts("x"), arrive(replica("next", 1)), runs("next", "b"), gone("x"), bound("m0", "m1")},
		},
		"for a warm slot": {
			given: scattered(movableBatch(), fixture.Pool("a100").Buffer(chat("chat", 2).Buffer(1))),
			then:  then{evicts(), after(5 * time.Minute), evicts("x"), arrive(replica("next", 1)), runs("next", "b"), gone("x"), arrive(chat("chat", 2)), runs("chat", "a")},
		},
	})
}

// terminating has somebody else delete a pod, with its grace period.
func terminating(name string) step {
	return func(s *stage) { s.deleteGracefully(s.named(name)) }
}

func bound(names ...string) step {
	return func(s *stage) {
		for _, name := range names {
			if pod := s.named(name); pod.Spec.NodeName == "" {
				s.t.Fatalf("%s waits: %s", name, messageOf(pod))
			}
		}
	}
}
