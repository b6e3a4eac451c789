package offline

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/internal/testing/reference"
)

// members are so many pods of a gang, named after it.
func members(name string, count, gpus int, edits ...func(*fixture.PodBuilder)) given {
	return many(count, name+"-", func(pod string) *fixture.PodBuilder {
		member := batch(pod, gpus).In(name)
		for _, edit := range edits {
			edit(member)
		}
		return member
	})
}

func urgently(pod *fixture.PodBuilder) { pod.Lane("interactive") }

func eights(count int, more ...fixture.Builder) (cluster given) {
	for i := range count {
		cluster = append(cluster, a100s("n"+strconv.Itoa(i), 8))
	}
	return append(cluster, more...)
}

func racked(node, rack string) *fixture.NodeBuilder { return a100s(node, 8).Label("rack", rack) }

func group(builder *fixture.GroupBuilder) step {
	return func(s *stage) {
		s.objects.Groups = fixture.Put(s.objects.Groups, builder.Obj())
		s.SetPodGroup(builder.Obj())
		s.run()
	}
}

// occupies expects the nodes of a gang's bound members, in order, and that no other has room kept.
func occupies(name string, nodes ...string) step {
	return func(s *stage) {
		var got, messages []string
		for _, pod := range s.allPods() {
			if node := pod.Spec.NodeName + s.engine.KeptOn(pod); reference.GangOf(pod) == name {
				if messages = append(messages, messageOf(pod)); pod.Spec.NodeName != node {
					got = append(got, "kept on "+node)
				} else if node != "" {
					got = append(got, node)
				}
			}
		}
		if slices.Sort(got); !slices.Equal(got, nodes) {
			s.t.Fatalf("gang %s is on %q, want %q: %q", name, got, nodes, messages)
		}
	}
}

func awaitsVictimsOf(pod string) step {
	return func(s *stage) {
		if kept := s.named(pod).Status.NominatedNodeName; kept == "" {
			s.t.Fatalf("no room is kept for %s: %s", pod, messageOf(s.named(pod)))
		}
		waitsOn(pod, s.named(pod).Status.NominatedNodeName, []string{"[WaitingForVictims] room is kept for gang"})(s)
	}
}

func TestGangsStartWhole(t *testing.T) {
	pair := fixture.PodGroup("a", 2)
	play(t, map[string]scenario{
		"one of two rivals starts, and the other blocks nobody": {
			given: eights(3, pair, fixture.PodGroup("b", 2)),
			then: then{
				arrive(append(members("a", 2, 8), members("b", 2, 8)...)...), occupies("a", "n0", "n1"), occupies("b"),
				waits("b-0", "[GangIncomplete] 1 of 2 members fit", "[GPUsBusy]"), waits("b-1", "1 of 2 members fit"),
				arrive(batch("small", 1)), runs("small", "n2"), gone("a-0"), occupies("b"), gone("small"), occupies("b", "n0", "n2"),
			},
		},
		"a limit counts all the members": {
			given: eights(2, pair, batchLimit(3)),
			then:  then{arrive(members("a", 2, 2)...), waits("a-1", "1 of 2", "[LaneLimitReached]"), apply(batchLimit(4)), occupies("a", "n0", "n0")},
		},
		"so does a buffer": {
			given: eights(1, pair, fixture.Pool("a100").Buffer(fixture.Buffer("chat", "interactive", 1))),
			then:  then{arrive(members("a", 2, 4)...), waits("a-0", "1 of 2", "[WarmBufferProtected]"), apply(a100s("n1", 1)), occupies("a", "n0", "n0")},
		},
		"a guarantee for a part of the gang opens no buffer": {
			given: eights(1, pair, evictableBatch(), fixture.Pool("a100").Lane("interactive").GuaranteedLane("batch", 4).Buffer(fixture.Buffer("chat", "interactive", 5))),
			then:  then{arrive(members("a", 2, 4)...), waits("a-0", "0 of 2", "[WarmBufferProtected]")},
		},
		"members beyond minMember come alone": {
			given: eights(2, pair),
			then:  then{arrive(members("a", 3, 8)...), occupies("a", "n0", "n1"), waits("a-2", "[GPUsBusy]"), gone("a-0"), occupies("a", "n0", "n1")},
		},
		"unlike members, the largest first": {
			given: given{a100s("n0", 8), a100s("n1", 8).CPU("1"), fixture.PodGroup("a", 3)},
			then:  then{arrive(batch("a-0", 1).In("a"), batch("a-1", 8).CPU("2").In("a"), fixture.Pod("launcher").In("a")), runs("a-0", "n1"), runs("a-1", "n0")},
		},
		"the tightest domain, and a replacement in it": {
			given: given{racked("a0", "a"), racked("a1", "a"), racked("a2", "a"), racked("b0", "b"), racked("b1", "b"), racked("c0", "c"), fixture.PodGroup("a", 2).Within("rack")},
			then: then{
				arrive(members("a", 2, 8)...), occupies("a", "b0", "b1"), gone("a-0", "a-1"), arrive(members("a", 2, 8)...), restart,
				apply(racked("b0", "b").Cordoned(), racked("b1", "b").Cordoned()), gone("a-1"), arrive(batch("again", 8).In("a")), waits("again", "It must join its gang in rack=b"),
				apply(racked("b2", "b")), runs("again", "b2"),
			},
		},
		"a later member may leave the domain once no member runs there": {
			given: given{racked("b0", "b"), fixture.PodGroup("a", 1).Within("rack")},
			then: then{
				arrive(members("a", 2, 4)...), apply(racked("a0", "a"), racked("b0", "b").Cordoned()),
				arrive(batch("late", 4).In("a")), succeeds("a-0"), waits("late", "It must join its gang in rack=b"),
				gone("a-1"), runs("late", "a0"),
			},
		},
		"as may one without GPUs, once the gang has a member with some": {
			given: given{racked("b0", "b"), fixture.PodGroup("a", 1).Within("rack"), fixture.Pod("head").In("a")},
			then: then{
				runs("head", "b0"), apply(racked("a0", "a"), racked("b0", "b").Cordoned()),
				arrive(fixture.Pod("helper").In("a")), waits("helper", "It must join its gang in rack=b"),
				arrive(batch("worker", 16).In("a")), runs("helper", "a0"),
			},
		},
		"one of another lane may start once no member runs": {
			given: eights(1, fixture.PodGroup("a", 1)),
			then: then{
				arrive(members("a", 2, 2)...), succeeds("a-0"), arrive(chat("late", 2).In("a")), waits("late", "in the lanes batch and interactive"),
				gone("a-1"), runs("late", "n0"),
			},
		},
		"no domain is large enough": {
			given: given{racked("a0", "a"), racked("b0", "b"), fixture.PodGroup("a", 2).Within("rack")},
			then: then{arrive(members("a", 2, 8)...),
				waits("a-0", "Needs a change", "1 of 2 members fit in one rack", "yet to start)", "Fix: add nodes; only the gang's own"), func(s *stage) {
					if message := messageOf(s.named("a-0")); strings.Contains(message, "SelectorMismatch") {
						s.t.Fatalf("a pod with no selector is told %q", message)
					}
				}, apply(racked("a1", "a")), occupies("a", "a0", "a1")},
		},
		"minResources": {
			given: eights(1, fixture.PodGroup("a", 2).Needs(fixture.NVIDIA, "8"), batch("other", 1).On("n0")),
			then:  then{arrive(members("a", 2, 1)...), waits("a-1", "ask for 8 nvidia.com/gpu, and the cluster has 7 free"), gone("other"), occupies("a", "n0", "n0")},
		},
		"upstream's filters see the other members": {
			given: eights(1, pair), unmodelled: true,
			then: then{
				arrive(members("a", 2, 1, func(p *fixture.PodBuilder) { p.HostPort(80) })...), waits("a-0", "1 of 2", "port"),
				apply(a100s("n1", 8)), occupies("a", "n0", "n1"),
			},
		},
		"and a victim's port, which a member is to have": {
			given: eights(1, pair, evictableBatch(), batch("x", 1).HostPort(80).On("n0")), unmodelled: true,
			then: then{
				arrive(members("a", 2, 1, urgently, func(p *fixture.PodBuilder) { p.HostPort(80) })...), evicts(), occupies("a"),
				arrive(batch("y", 1).HostPort(80)), waits("y", "port"),
			},
		},
		"members with claims": {
			given: published(draA100s(3), pair, fixture.Claim("0", 2), fixture.Claim("1", 1), fixture.Claim("other", 1)), unmodelled: true,
			then: then{
				arrive(claiming("other", "other")), arrive(claiming("a-0", "0").In("a"), claiming("a-1", "1").In("a")), waits("a-1", "1 of 2", "[GPUsBusy]"),
				gone("other"), occupies("a", "dra", "dra"), uses(3),
			},
		},
	})
}

func TestGangsWithBadInputWait(t *testing.T) {
	pair, mended := fixture.PodGroup("a", 2), occupies("a", "n0", "n0")
	told := func(phrase string) step {
		return func(s *stage) {
			waits("a-0", "[GangIncomplete]", phrase)(s)
			waits("a-1", "[GangIncomplete]", phrase)(s)
		}
	}
	scenarios := map[string]scenario{
		"mixed lanes": {
			given: eights(1, pair),
			then:  then{arrive(batch("a-0", 1).In("a")), arrive(chat("a-1", 1).In("a")), told("in the lanes batch and interactive"), gone("a-1"), arrive(batch("a-2", 1).In("a")), mended},
		},
		"a shared claim": {
			given: published(draA100s(2), pair, fixture.Claim("shared", 1)),
			then:  then{arrive(claiming("a-0", "shared").In("a"), claiming("a-1", "shared").In("a")), told("share the claim shared")},
		},
		"a member with a bad annotation": {
			given: eights(1, pair),
			then:  then{arrive(batch("a-0", 1).In("a"), batch("a-1", 1).In("a").Annotation("gpulane.dev/min-gpu-memory", "lots")), told("[InvalidRequest]")},
		},
	}
	for phrase, bad := range map[string]*fixture.GroupBuilder{
		"which does not exist":            fixture.PodGroup("a", 2).Namespace("red"),
		"needs 3 members, and has 2":      fixture.PodGroup("a", 3),
		"must not be negative":            fixture.PodGroup("a", -1),
		"must be the key of a node label": fixture.PodGroup("a", 2).Within("a b"),
		"which no node has":               fixture.PodGroup("a", 2).Within("rack"),
		"topology_key is unknown":         fixture.PodGroup("a", 2).Annotation("gpulane.dev/topology_key", "rack"),
	} {
		scenarios[phrase] = scenario{
			given: eights(1, bad, evictableBatch(), batch("victim", 8).On("n0")),
			then:  then{arrive(members("a", 2, 1, urgently)...), told(phrase), gone("victim"), told(phrase), group(pair), mended},
		}
	}
	play(t, unmodelled(scenarios))
}

func TestGangsShare(t *testing.T) {
	pair := fixture.PodGroup("a", 2)
	play(t, map[string]scenario{
		"reclaim for the whole gang, through a restart": {
			given: eights(2, pair, evictableBatch(), batch("x", 8).On("n0"), batch("y", 8).On("n1")),
			then: then{
				arrive(members("a", 2, 8, urgently)...), evicts("x", "y"), awaitsVictimsOf("a-0"), awaitsVictimsOf("a-1"),
				gone("x"), arrive(chat("later", 1)), waits("later"), restart, awaitsVictimsOf("a-1"), gone("y"), occupies("a", "n0", "n1"),
			},
		},
		"or for none of it": {
			given: eights(2, pair, evictableBatch(), batch("x", 8).On("n0"), chat("y", 8).On("n1")),
			then:  then{arrive(members("a", 2, 8, urgently)...), occupies("a"), evicts(), gone("y"), evicts("x")},
		},
		"a member goes while the gang awaits victims": {
			given: eights(2, pair, evictableBatch(), batch("x", 8).On("n0")),
			then:  then{arrive(members("a", 2, 8, urgently)...), evicts("x"), gone("a-0"), occupies("a"), arrive(batch("next", 8)), runs("next", "n1")},
		},
		"a victim as a whole": {
			given: eights(2, pair, evictableBatch()),
			then:  then{arrive(members("a", 2, 8)...), arrive(chat("chat", 1)), evicts("a-0", "a-1")},
		},
		"a smaller victim comes first": {
			given: eights(3, pair, evictableBatch()),
			then:  then{arrive(batch("x", 8).Age(time.Hour)), arrive(members("a", 2, 8)...), arrive(chat("chat", 1)), evicts("x")},
		},
		"a gang gathers room": {
			given: eights(2, pair, fixture.Lane("batch").Gathers(time.Minute, time.Hour), batch("x", 4).On("n0"), batch("y", 4).On("n1")),
			then: then{
				arrive(members("a", 2, 8)...), after(2 * time.Minute), waits("a-1", "being gathered"), arrive(batch("small", 1)), waits("small"),
				gone("x"), waits("small"), restart, waits("small"), gone("y"), occupies("a", "n0", "n1"),
			},
		},
		"and keeps the rest of it when a node goes": {
			given: eights(3, pair, fixture.Lane("batch").Gathers(time.Minute, time.Hour), batch("x", 4).On("n0"), batch("y", 4).On("n1"), batch("z", 8).On("n2")),
			then: then{
				arrive(members("a", 2, 8)...), after(2 * time.Minute), arrive(batch("small", 1).Priority(1)), waits("small"),
				remove(a100s("n0", 8)), waits("small", "[HeldForOlderPod]"),
			},
		},
		"but not one that could never start": {
			given: eights(1, pair, fixture.Lane("batch").Gathers(time.Minute, time.Hour), batch("x", 4).On("n0")),
			then:  then{arrive(members("a", 2, 8)...), after(2 * time.Minute), arrive(batch("small", 1)), runs("small", "n0")},
		},
	})
}

func TestGangThatCannotBeBoundGivesUpItsRoom(t *testing.T) {
	refusal := errors.New("the webhook says no")
	play(t, unmodelled(map[string]scenario{"and tries again": {
		given: eights(2, fixture.PodGroup("a", 2)),
		then: then{
			func(s *stage) { s.DryRunBinding = func(*v1.Pod) error { return refusal } },
			arrive(members("a", 2, 8)...), occupies("a"), waits("a-0", refusal.Error()), waits("a-1", refusal.Error()),
			after(time.Hour), arrive(batch("other", 8)), runs("other", "n0"), gone("other"),
			func(s *stage) { s.DryRunBinding = nil }, after(time.Minute), occupies("a", "n0", "n1"),
		},
	}}))
}

func TestAPodBoundWithoutGPUsBesideAWaitingGang(t *testing.T) {
	// The order in which upstream asks the plugins' hints changes with each start.
	for range 8 {
		play(t, map[string]scenario{"whose launcher has no GPU": {
			given: given{fixture.PodGroup("mpi", 2), fixture.Pod("launcher").In("mpi"), batch("worker", 2).In("mpi"), a100s("a", 2), batch("busy", 2).On("a"), fixture.Node("cpu")},
			then:  then{arrive(fixture.Pod("web").On("cpu")), waits("worker"), gone("busy"), runs("worker", "a")},
		}})
	}
}
