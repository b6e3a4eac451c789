package offline

import (
	"slices"
	"strconv"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/model/gang"
)

func leader(set string, size int) *fixture.PodBuilder {
	return batch(set+"-0", 8).InGroupOfSet(set, 0, size)
}

func workerOfA(index, size int) *fixture.PodBuilder {
	return batch("a-0-"+strconv.Itoa(index), 8).InGroupOfSet("a", index, size)
}

// setA adds a LeaderWorkerSet whose workers are like a pod. If there is no other for the leader, that is like them.
func setA(size int32, pods ...*fixture.PodBuilder) step {
	return func(s *stage) {
		templates := make([]*v1.PodTemplateSpec, 2)
		for i, builder := range pods {
			pod := builder.Obj()
			templates[i] = &v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
		}
		set := &gang.LWS{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "a"}}
		set.Spec.Template = gang.GroupTemplate{Size: size, Worker: *templates[0], Leader: templates[1]}
		s.SetLeaderWorkerSet(set)
		s.PolicyChanged()
		s.run()
	}
}

// keepsForWorkers expects the nodes of all placeholders, in order.
func keepsForWorkers(nodes ...string) step {
	return func(s *stage) {
		var got []string
		for _, nominee := range s.engine.Nominees() {
			if gang.IsPlaceholder(nominee) {
				got = append(got, nominee.Status.NominatedNodeName)
			}
		}
		if slices.Sort(got); !slices.Equal(got, nodes) {
			s.t.Fatalf("room is kept for workers on %q, want %q", got, nodes)
		}
	}
}

func TestALoneLeader(t *testing.T) {
	play(t, map[string]scenario{
		"starts only where its group fits, and that room is kept": {
			given: eights(3),
			then: then{
				arrive(leader("a", 2)), arrive(leader("b", 2)), runs("a-0", "n0"), keepsForWorkers("n1"),
				waits("b-0", "1 of 2 members fit", "b-0-1, which is yet to be made, does not fit"),
				arrive(batch("x", 8)), arrive(batch("y", 8)), runs("x", "n2"), waits("y"),
				arrive(batch("z", 8).Select(v1.LabelHostname, "n1")), waits("z", "a-0-1, a worker that its LeaderWorkerSet has yet to create"),
				after(10 * time.Minute), arrive(workerOfA(1, 2)), runs("a-0-1", "n1"), keepsForWorkers(),
			},
		},
		"gets its workers one by one": {
			given: eights(3),
			then: then{
				arrive(leader("a", 3)), arrive(chat("chat", 8)), arrive(workerOfA(2, 3)), runs("a-0-2", "n2"), keepsForWorkers("n1"),
				arrive(workerOfA(1, 3)), runs("a-0-1", "n1"), waits("chat"),
			},
		},
		"keeps its room through a restart": {
			given: eights(2),
			then:  then{arrive(leader("a", 2)), arrive(chat("chat", 8)), restart, keepsForWorkers("n1"), waits("chat"), arrive(workerOfA(1, 2)), runs("a-0-1", "n1")},
		},
		"but not for ever": {
			given: eights(3),
			then: then{
				arrive(leader("a", 3)), arrive(batch("x", 8)), after(14 * time.Minute), restart, waits("x"), after(time.Minute), runs("x", "n1"), restart, keepsForWorkers(),
				arrive(workerOfA(1, 3)), after(time.Minute), waits("a-0-1", "Needs a change", "missing: a-0-2"),
				arrive(workerOfA(2, 3)), waits("a-0-1", "1 of 2 members fit", "is broken"), gone("x"), occupies("a", "n0", "n1", "n2"),
			},
		},
		"nor once it has gone": {
			given: eights(2),
			then:  then{arrive(leader("a", 2)), arrive(batch("x", 8).Select(v1.LabelHostname, "n1")), waits("x"), gone("a-0"), keepsForWorkers(), runs("x", "n1")},
		},
		"reclaims for its whole group": {
			given: eights(2, evictableBatch(), batch("x", 8).On("n0"), batch("y", 8).On("n1")),
			then: then{
				arrive(leader("a", 2).Lane("interactive")), evicts("x", "y"), gone("y"), arrive(batch("again", 8)), waits("again"),
				restart, gone("x"), runs("a-0", "n0"), keepsForWorkers("n1"),
			},
		},
		"or for none of it": {
			given: eights(2, evictableBatch(), batch("x", 8).On("n0"), chat("y", 8).On("n1")),
			then:  then{arrive(leader("a", 2).Lane("interactive")), waits("a-0"), evicts(), keepsForWorkers()},
		},
		"is a victim together with that room": {
			given: eights(2, evictableBatch()),
			then:  then{arrive(leader("a", 2)), arrive(chat("chat", 8).Select(v1.LabelHostname, "n1")), evicts("a-0"), keepsForWorkers(), runs("chat", "n1")},
		},
		"even while another of its workers waits": {
			given: eights(3, evictableBatch()),
			then: then{
				arrive(leader("a", 3)), arrive(batch("x", 8).Scheduler(v1.DefaultSchedulerName).On("n1")), terminating("x"),
				arrive(workerOfA(1, 3)), waitsOn("a-0-1", "n1", []string{"[WaitingForVictims]"}), keepsForWorkers("n2"),
				arrive(chat("chat", 8).Select(v1.LabelHostname, "n0")), evicts("a-0"), keepsForWorkers(), awaitsVictims("chat", "n0"),
			},
		},
	})
}

func TestTheWorkersOfALoneLeader(t *testing.T) {
	router := func() *fixture.PodBuilder { return fixture.Pod("a-0").InGroupOfSet("a", 0, 3) }
	inRack := func(pod *fixture.PodBuilder) *fixture.PodBuilder {
		return pod.Annotation(fixture.LeaderWorkerSetPrefix+"exclusive-topology", "rack")
	}
	play(t, unmodelled(map[string]scenario{
		"have the shape of their template": {
			given: eights(1, evictableBatch()),
			then: then{
				setA(3, batch("", 8)), arrive(router()), waits("a-0", "2 of 3 members fit"),
				setA(3, batch("", 4)), runs("a-0", "n0"), keepsForWorkers("n0", "n0"),
				// Their room is reclaimed with no eviction, since a leader without GPUs stays.
				arrive(chat("chat", 1)), runs("chat", "n0"), keepsForWorkers(),
			},
		},
		"share an exclusive domain with it, though it has no GPUs": {
			given: given{racked("a0", "a"), racked("b0", "b"), racked("b1", "b"), fixture.Node("cpu")},
			then:  then{setA(3, batch("", 8)), arrive(inRack(router())), runs("a-0", "b0"), keepsForWorkers("b0", "b1")},
		},
		"keep each subgroup in a domain of its own": {
			given: given{racked("a0", "a"), racked("b0", "b"), racked("b1", "b"), racked("b2", "b"), racked("c0", "c"), racked("c1", "c")},
			then: then{
				setA(5, batch("", 8)),
				arrive(fixture.Pod("a-0").InGroupOfSet("a", 0, 5).Annotation(fixture.LeaderWorkerSetPrefix+"subgroup-size", "2").Annotation(fixture.LeaderWorkerSetPrefix+"subgroup-exclusive-topology", "rack")),
				keepsForWorkers("b0", "b1", "c0", "c1"),
			},
		},
		"get the room of those that its predecessor leaves": {
			given: eights(2, workerOfA(1, 2).On("n1")),
			then:  then{arrive(leader("a", 2)), arrive(batch("x", 8)), runs("a-0", "n0"), gone("a-0-1"), keepsForWorkers("n1"), waits("x")},
		},
		"get no room in another lane than its own": {
			given: eights(2),
			then:  then{setA(2, chat("", 8)), arrive(leader("a", 2).On("n0")), keepsForWorkers()},
		},
		"lose their room if its binding fails": {
			given: eights(2),
			then: then{
				func(s *stage) {
					s.Binding = func(pod *v1.Pod, _ string) {
						keepsForWorkers("n1")(s)
						s.engine.Gangs.Fail(pod, "its binding was refused")
						keepsForWorkers()(s)
					}
				},
				arrive(leader("a", 2)), runs("a-0", "n0"),
			},
		},
		"are not those of the group that it replaces": {
			given: eights(2, workerOfA(1, 2).Label(fixture.LeaderWorkerSetPrefix+"template-revision-hash", "old").On("n1")),
			then: then{
				arrive(leader("a", 2).Label(fixture.LeaderWorkerSetPrefix+"template-revision-hash", "new")), waits("a-0", "1 of 2"),
				gone("a-0-1"), runs("a-0", "n0"), keepsForWorkers("n1"),
			},
		},
	}))
}

func TestALeaderWorkerSetsSlotIsAGroup(t *testing.T) {
	pool := func(edits ...func(*v1alpha1.WarmBuffer)) *fixture.PoolBuilder {
		return fixture.Pool("a100").Edit(func(spec *v1alpha1.GPUPoolSpec) {
			buffer := v1alpha1.WarmBuffer{Name: "a", Lane: "interactive", Replicas: 2, WorkloadRef: &v1alpha1.WorkloadRef{Kind: v1alpha1.KindLeaderWorkerSet, Namespace: "default", Name: "a"}}
			for _, edit := range edits {
				edit(&buffer)
			}
			spec.WarmBuffers = append(spec.WarmBuffers, buffer)
		})
	}
	evicting := func(buffer *v1alpha1.WarmBuffer) { buffer.RefillPolicy = v1alpha1.RefillEvict }
	pair := setA(2, chat("", 8))
	play(t, unmodelled(map[string]scenario{
		"and a part of one keeps no room": {
			given: eights(3, pool()),
			then: then{
				pair, has("a", 1, "waits for room"), arrive(batch("x", 8)), arrive(batch("y", 8)), runs("x", "n2"), waits("y", "[WarmBufferProtected]", "2 slots of 16 GPUs"),
				arrive(leader("a", 2).Lane("interactive")), runs("a-0", "n0"), keepsForWorkers("n1"), has("a", 0),
			},
		},
		"and nothing is evicted for a part of one": {
			given: eights(3, pool(evicting), evictableBatch(), batch("x", 8).On("n0"), batch("y", 8).On("n1").Priority(1)),
			then:  then{pair, evicts("x"), gone("x"), has("a", 1), after(time.Hour), evicts()},
		},
		"without a leader that has no GPUs": {
			given: eights(2, pool()),
			then:  then{setA(2, chat("", 8), fixture.Pod("").Lane("interactive")), has("a", 2)},
		},
		"of as many pods as the operator allows": {
			given: eights(5, pool()),
			then: then{
				setA(5, chat("", 8)), has("a", 0, "maxSlotPods is 4"),
				apply(pool(func(buffer *v1alpha1.WarmBuffer) { buffer.MaxSlotPods = 5 })), has("a", 1),
			},
		},
	}))
}
