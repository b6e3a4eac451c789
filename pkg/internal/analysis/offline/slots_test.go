package offline

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/ledger/poolstatus"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

func server(gpus int) *fixture.PodBuilder { return fixture.App("chat").GPUs(gpus).Lane("interactive") }

func poolWith(buffers ...*fixture.BufferBuilder) *fixture.PoolBuilder {
	pool := fixture.Pool("a100")
	for _, buffer := range buffers {
		pool.Buffer(buffer)
	}
	return pool
}

// fourNodes are in two zones, and have 200Gi of scratch disk and one network device each.
func fourNodes(gpus int) (nodes fixture.Several) {
	for i, name := range []string{"a", "b", "c", "d"} {
		nodes = append(nodes, a100s(name, gpus).Zone("zone-"+strconv.Itoa(i/2)).Amount(v1.ResourceEphemeralStorage, "200Gi").Offer(fixture.EFA, 1))
	}
	return nodes
}

func (c *Cluster) buffersOf(t tester) []v1alpha1.WarmBufferStatus {
	book, refills, err := c.LedgerAndRefills()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return poolstatus.Of(book, nil, nil, refills)[0].Status.WarmBuffers
}

// has expects a buffer's ready slots, and the phrases in its reason and message.
func has(buffer string, ready int32, phrases ...string) step {
	return func(s *stage) {
		buffers := s.buffersOf(s.t)
		status := buffers[slices.IndexFunc(buffers, func(b v1alpha1.WarmBufferStatus) bool { return b.Name == buffer })]
		said := string(status.Reason) + ": " + status.Message
		if status.Ready != ready || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(said, phrase) }) {
			s.t.Fatalf("the buffer is %+v, want %d ready and %q", status, ready, phrases)
		}
	}
}

// hasBound expects so many bound pods of an app.
func hasBound(app string, want int) step {
	return func(s *stage) {
		var nodes, told []string
		for _, pod := range s.allPods() {
			if pod.Labels[fixture.AppLabel] != app {
				continue
			}
			if pod.Spec.NodeName != "" {
				nodes = append(nodes, pod.Spec.NodeName)
			} else {
				told = append(told, messageOf(pod))
			}
		}
		if len(nodes) != want {
			s.t.Fatalf("%s runs on %v, want %d pods: %q", app, nodes, want, told)
		}
	}
}

func edit(pod *fixture.PodBuilder) step {
	return func(s *stage) {
		s.objects.Others = fixture.NewCluster(pod.Deployment(0)).Others
		s.Policy().SetWorkload(policy.WorkloadOf(s.objects.Others[0]))
		s.PolicyChanged()
		s.run()
	}
}

// playUnmodelled is play for what the slow model doesn't know of.
func playUnmodelled(t *testing.T, scenarios map[string]scenario) {
	for name, sc := range scenarios {
		sc.unmodelled = true
		scenarios[name] = sc
	}
	play(t, scenarios)
}

func TestSlotsHoldTheRealReplicas(t *testing.T) {
	scenarios := map[string]scenario{}
	for name, tc := range map[string]struct{ replica, flood *fixture.PodBuilder }{
		"an anti-affinity":       {server(1).Avoid("chat", v1.LabelHostname), batch("flood", 1)},
		"zone spreading":         {server(1).SpreadOver(v1.LabelTopologyZone, "app"), batch("flood", 1)},
		"a host port":            {server(1).HostPort(8000), batch("flood", 1)},
		"a scratch disk":         {server(1).Amount(v1.ResourceEphemeralStorage, "100Gi"), batch("flood", 1).Amount(v1.ResourceEphemeralStorage, "20Gi")},
		"a network device":       {server(1).Request(fixture.EFA, 1), batch("flood", 1).Request(fixture.EFA, 1)},
		"a port that others use": {server(1).HostPort(8000), batch("flood", 1).HostPort(8000)},
		"others' anti-affinity":  {server(1), batch("flood", 1).Avoid("chat", v1.LabelTopologyZone)},
	} {
		scenarios[name] = scenario{
			given: given{fourNodes(8), poolWith(tc.replica.WorkloadBuffer(4)), tc.replica.Deployment(0)},
			then:  then{arrive(tc.flood.Times(40)), has("chat", 4), restart, has("chat", 4), arrive(tc.replica.Copy().Times(4)), hasBound("chat", 4)},
		}
	}
	playUnmodelled(t, scenarios)
}

func TestPlannedBuffers(t *testing.T) {
	apart := func() *fixture.PodBuilder { return server(1).Avoid("chat", v1.LabelHostname) }
	full := func(node string, gpus int) fixture.Several {
		age := time.Duration(0)
		return fixture.Several(many(gpus, node, func(name string) *fixture.PodBuilder {
			age += time.Minute
			return batch(name, 1).Age(age).On(node)
		}))
	}
	quick := func(name string) *fixture.PodBuilder { return fixture.App(name).GPUs(1).Grace(2 * time.Second) }
	avoidingRed := func() *fixture.PodBuilder {
		return apart().Edit(func(pod *v1.Pod) {
			term := &pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
			term.LabelSelector = &metav1.LabelSelector{}
			term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{v1.LabelMetadataName: "red"}}
		})
	}
	lending := func(replicas int32) *fixture.BufferBuilder {
		return fixture.Buffer("chat", "interactive", replicas).StartWithin(5 * time.Second)
	}
	playUnmodelled(t, map[string]scenario{
		"batch gets all but the slots": {
			given: given{fourNodes(8), poolWith(apart().WorkloadBuffer(4)), apart().Deployment(0), batch("flood", 1).Times(40)},
			then:  then{hasBound("flood", 28), waits("flood-9", `[WarmBufferProtected]`, `some pods of lane interactive, by buffer "chat"`)},
		},
		"others of the lane don't break a slot": {
			given: given{
				a100s("a", 5).CPU("20"), server(4).CPU("16").Deployment(0),
				poolWith(server(4).WorkloadBuffer(1), fixture.Buffer("embed", "interactive", 1).ForApp("embed")),
			},
			then: then{
				arrive(chat("embed", 1).Times(3), chat("no-gpu", 0).CPU("8")), hasBound("embed", 1), waits("no-gpu", "[WarmBufferProtected]"),
				has("chat", 1), has("embed", 0, "NoRoom"), arrive(server(4).CPU("16")), runs("chat", "a"),
			},
		},
		"nor do the users of a plain buffer": {
			given: given{a100s("a", 5), server(4).Deployment(0), poolWith(server(4).WorkloadBuffer(1), fixture.Buffer("plain", "interactive", 1))},
			then:  then{has("plain", 1), arrive(chat("small", 1).Times(3)), hasBound("small", 1), has("chat", 1), edit(server(4).CPU("1")), has("chat", 1)},
		},
		"a shape's other resources are kept": {
			given: given{a100s("a", 4).Offer(fixture.EFA, 2), poolWith(fixture.Buffer("chat", "interactive", 1).Resource(fixture.EFA, "1"))},
			then:  then{arrive(batch("flood", 1).Request(fixture.EFA, 1).Times(3)), hasBound("flood", 1), arrive(server(1).Request(fixture.EFA, 1)), runs("chat", "a")},
		},
		"a slot moves for a pod that fits nowhere else": {
			given: given{a100s("a", 1), a100s("b", 1), server(1).Deployment(0), poolWith(server(1).WorkloadBuffer(1))},
			then:  then{arrive(batch("x", 1).Only("a")), runs("x", "a"), has("chat", 1), arrive(batch("y", 1)), waits("y"), gone("x"), hasBound("chat", 0), has("chat", 1), gone("y")},
		},
		"and when its node fails": {
			given: given{a100s("a", 1), a100s("b", 1), server(1).Deployment(0), poolWith(server(1).WorkloadBuffer(1))},
			then:  then{apply(a100s("a", 1).NotReady()), has("chat", 1), remove(a100s("b", 1)), has("chat", 0, "FitsNowhere"), apply(a100s("a", 1)), has("chat", 1)},
		},
		"slots follow an edited template": {
			given: given{a100s("a", 4), server(2).Deployment(0), poolWith(server(2).WorkloadBuffer(1)), batch("flood", 1).Times(4)},
			then:  then{hasBound("flood", 2), edit(server(1)), hasBound("flood", 3), has("chat", 1), edit(server(2)), has("chat", 0, "NoRoom")},
		},
		"the template's tolerations count, and the buffer's": {
			given: given{a100s("a", 1).TaintedWith("dedicated", "chat"), a100s("b", 1).TaintedWith("added", "later"), server(1).Tolerate("dedicated").Deployment(0), poolWith(server(1).WorkloadBuffer(2))},
			then:  then{has("chat", 1), apply(poolWith(server(1).WorkloadBuffer(2).Tolerate("added"))), has("chat", 2)},
		},
		"a slot doesn't move onto a lower lane's": {
			given: given{
				fixture.Lane("research").Rank(50), a100s("a", 1), a100s("b", 1).CPU("128"), server(1).Deployment(0),
				poolWith(server(1).WorkloadBuffer(1), fixture.Buffer("plain", "research", 1).CPU("100")),
			},
			then: then{arrive(batch("x", 1).Only("a")), waits("x", "[WarmBufferProtected]"), has("chat", 1), has("plain", 1)},
		},
		"an anti-affinity reaches only the namespaces that it selects": {
			given: given{a100s("a", 4), avoidingRed().Deployment(0), poolWith(server(1).WorkloadBuffer(1)), fixture.PodGroup("g", 1)},
			then:  then{arrive(batch("member", 1).In("g"), batch("red", 1).Namespace("red")), runs("member", "a"), waits("red", "[WarmBufferProtected]")},
		},
		"a pod of another lane that wears the workload's labels is not evicted again and again": {
			given: given{evictableBatch(), a100s("a", 1), server(1).Deployment(0), poolWith(server(1).WorkloadBuffer(1).Evicts())},
			then: then{
				arrive(fixture.App("chat").GPUs(1).Named("x")), evicts("x"), gone("x"), arrive(fixture.App("chat").GPUs(1).Named("y")), runs("y", "a"), evicts(),
				has("chat", 0, "RefillPaused"),
			},
		},
		"a guarantee takes a slot": {
			given: given{a100s("a", 1), server(1).Deployment(0), poolWith(server(1).WorkloadBuffer(1)).Lane("interactive").GuaranteedLane("batch", 1), evictableBatch()},
			then:  then{arrive(batch("x", 1)), runs("x", "a"), has("chat", 0)},
		},
		"a namespace's limit bounds the slots": {
			given: given{a100s("a", 4), server(1).Deployment(0), poolWith(server(1).WorkloadBuffer(3)).Quota("team", "default", "interactive", 2), batch("flood", 1).Times(4)},
			then:  then{has("chat", 2, "LimitReached"), hasBound("flood", 2)},
		},
		"it refills on the nodes that its replicas need": {
			given: given{evictableBatch(), a100s("a", 2), a100s("b", 2), full("a", 2), full("b", 2), apart().Deployment(0), poolWith(apart().WorkloadBuffer(2).Evicts())},
			then: then{
				evicts("a0", "b0"), has("chat", 0, "Refilling"), restart, arrive(batch("again", 1)), gone("a0"), waits("again"), gone("b0"), has("chat", 2),
				arrive(apart().Times(2)), hasBound("chat", 2), has("chat", 0, "NoEvictablePod"),
			},
		},
		"it keeps a slot that is half free": {
			given: given{evictableBatch(), a100s("a", 2), full("a", 2), server(2).Deployment(0), poolWith(server(2).WorkloadBuffer(1).Evicts())},
			then:  then{evicts("a0", "a1"), arrive(batch("again", 1)), gone("a0"), waits("again", "[WarmBufferProtected]"), gone("a1"), has("chat", 1)},
		},
		"it spares a small pod if a larger one must go anyway": {
			given: given{evictableBatch(), a100s("a", 5), batch("small", 1).On("a"), batch("large", 4).On("a"), server(1).Deployment(0), poolWith(server(1).WorkloadBuffer(2).Evicts())},
			then:  then{evicts("large"), gone("large"), has("chat", 2)},
		},
		"it evicts the holder of its port": {
			given: given{evictableBatch(), a100s("a", 4), full("a", 1), batch("holder", 1).HostPort(80).Age(time.Hour).On("a"), server(1).HostPort(80).Deployment(0), poolWith(server(1).WorkloadBuffer(1).Evicts())},
			then:  then{evicts("holder"), gone("holder"), has("chat", 1)},
		},
		"its victims are bounded": {
			given: given{evictableBatch(), a100s("a", 8), full("a", 8), server(1).CPU("64").Deployment(0), batch("cpu", 0).CPU("1").On("a"),
				poolWith(server(1).WorkloadBuffer(1).Evicts().Edit(func(b *v1alpha1.WarmBuffer) { b.MaxSlotGPUs = 2 }))},
			then: then{evicts("a0", "cpu"), gone("a0", "cpu"), edit(server(3)), has("chat", 0, "Invalid", "requests 3 GPUs, and the buffer's maxSlotGPUs is 2")},
		},
		"and so are the edits that it evicts for": {
			given: given{evictableBatch(), a100s("a", 8), full("a", 8), server(1).Deployment(0), poolWith(server(1).WorkloadBuffer(1).Evicts())},
			then: then{
				edit(server(2)), edit(server(3)), edit(server(4)), evicts("a0", "a1", "a2", "a3"), gone("a0", "a1", "a2", "a3"),
				edit(server(0)), edit(server(5)), evicts(), has("chat", 0, "RefillPaused", "edited too often"), after(11 * time.Minute), evicts("a4"),
			},
		},
		"a workload that is of no use keeps no room": {
			given: given{evictableBatch(), a100s("a", 2), full("a", 2), poolWith(server(1).WorkloadBuffer(1).Evicts())},
			then: then{
				has("chat", 0, "Invalid", "there is no Deployment default/chat"),
				edit(server(0)), has("chat", 0, "requests no GPUs"),
				edit(server(1).Lane("batch")), has("chat", 0, `is in lane "batch", not interactive`),
				edit(server(1).Select("no", "match")), has("chat", 0, "FitsNowhere"),
				gone("a0"), edit(server(0)), arrive(batch("x", 1)), runs("x", "a"),
			},
		},
		"slots are lent to pods that stop at once, and taken back from those": {
			given: given{evictableBatch(), a100s("a", 3), poolWith(lending(2)), batch("slow", 1).Times(3), quick("quick").Age(-time.Second).Times(2)},
			then: then{
				hasBound("slow", 1), hasBound("quick", 2), has("chat", 2), after(time.Hour), gone("slow-0"), hasBound("slow", 1),
				arrive(server(1).Times(2)), evicts("quick-0", "quick-1"), gone("quick-0", "quick-1"), hasBound("chat", 2),
			},
		},
		"but not to a pod with a disruption budget": {
			given: given{evictableBatch(), a100s("a", 1), poolWith(lending(1)), quick("guarded").Budget(0), quick("guarded"), quick("exactly").Grace(5 * time.Second)},
			then:  then{waits("guarded", "[WarmBufferProtected]"), waits("exactly", "[WarmBufferProtected]"), has("chat", 1)},
		},
		"lent room is not evicted for": {
			given: given{evictableBatch(), a100s("a", 3), full("a", 2), quick("quick").Age(time.Hour).On("a"), poolWith(lending(1).GPUs(2).Evicts())},
			then:  then{evicts("a0"), gone("a0"), has("chat", 1)},
		},
		"nothing to lend to": {
			given: given{a100s("a", 1), poolWith(lending(1)), batch("x", 1)},
			then:  then{has("chat", 0, "nothing to lend to"), runs("x", "a")},
		},
		"slots and replicas go where the image is": {
			given: given{a100s("a", 1), a100s("b", 8).Holding("example.com/team/server:v1"), server(1).Image("team/server:v1").Deployment(0), poolWith(server(1).WorkloadBuffer(1))},
			then: then{
				func(s *stage) {
					if cached := s.buffersOf(s.t)[0].Cached; cached != 1 {
						s.t.Fatalf("%d slots are cached, want 1", cached)
					}
				},
				arrive(server(1).Image("team/server:v1")), runs("chat", "b"),
			},
		},
		"a pod within its guarantee is no reason to pause refill": {
			given: given{evictableBatch(), a100s("a", 4), full("a", 4), refilling(1, 1).Guarantee("red", "red", "", 2)},
			then: then{
				evicts("a0"), gone("a0"), arrive(batch("first", 1).Namespace("red")), evicts("a1"), after(30 * time.Second), gone("a1"),
				after(5 * time.Second), arrive(batch("second", 1).Namespace("red")), evicts("a2"),
			},
		},
		"a pause says why": {
			given: given{evictableBatch(), a100s("a", 2), full("a", 2), refilling(1, 1)},
			then:  then{evicts("a0"), gone("a0"), arrive(batch("thief", 1).AlreadyOn("a")), has("chat", 0, "RefillPaused", "from outside its lane")},
		},
	})
}

func TestVictimsForAnyResource(t *testing.T) {
	const hugePages = "hugepages-2Mi"
	node := a100s("a", 8).Zone("x").Offer(fixture.EFA, 4).Amount(hugePages, "1Gi").Amount(v1.ResourceEphemeralStorage, "100Gi")
	scenarios := map[string]scenario{}
	for name, tc := range map[string]struct{ holder, newcomer *fixture.PodBuilder }{
		"network devices":         {batch("holder", 4).Request(fixture.EFA, 4), chat("new", 1).Request(fixture.EFA, 1)},
		"huge pages":              {batch("holder", 4).Amount(hugePages, "1Gi"), chat("new", 1).Amount(hugePages, "2Mi")},
		"ephemeral storage":       {batch("holder", 4).Amount(v1.ResourceEphemeralStorage, "100Gi"), chat("new", 1).Amount(v1.ResourceEphemeralStorage, "1Gi")},
		"a host port":             {batch("holder", 4).HostPort(80), chat("new", 1).HostPort(80)},
		"its anti-affinity":       {fixture.App("holder").GPUs(4), chat("new", 1).Avoid("holder", v1.LabelHostname)},
		"another's anti-affinity": {batch("holder", 4).Avoid("new", v1.LabelTopologyZone), chat("new", 1).Label(fixture.AppLabel, "new")},
	} {
		scenarios[name] = scenario{
			given: given{evictableBatch(), node, tc.holder.On("a"), batch("bystander", 1).On("a"), tc.newcomer},
			then: then{
				evicts("holder"), awaitsVictims("new", "a"),
				// The same pod comes back at once, with a priority that upstream would let pass a nominee.
				arrive(tc.holder.Copy().Named("again").On("").Priority(100)), gone("holder"), runs("new", "a"), waits("again"),
			},
		}
	}
	scenarios["for a gang"] = scenario{
		given: given{evictableBatch(), node, batch("holder", 1).HostPort(80).On("a"), fixture.PodGroup("g", 2), chat("one", 1).In("g").HostPort(80), chat("two", 1).In("g")},
		then:  then{evicts("holder"), gone("holder"), runs("one", "a"), runs("two", "a")},
	}
	scenarios["gathered room has its devices too"] = scenario{
		given: given{node, batch("x", 4).On("a"), batch("large", 8).Request(fixture.EFA, 4).Age(time.Hour)},
		then:  then{gathers("large", "a"), arrive(fixture.Pod("late").Request(fixture.EFA, 1)), waits("late", "[HeldForOlderPod]"), gone("x"), runs("large", "a")},
	}
	playUnmodelled(t, scenarios)
}

// Upstream's plugin leaves a terminating pod out of its counts, but would subtract it all the same when told that it has gone.
func TestSpreadingCountsALeavingPodOutOnlyOnce(t *testing.T) {
	replica := server(1).SpreadOver(v1.LabelTopologyZone, fixture.AppLabel)
	playUnmodelled(t, map[string]scenario{
		"nothing is evicted in a zone that stays too full": {
			given: given{
				evictableBatch(), a100s("a", 2).Zone("x"), a100s("b", 1).Zone("y"), a100s("c", 1).Zone("x").TaintedWith("dedicated", "some"),
				replica.Copy().Named("stays").On("a"), server(1).Named("leaves").On("c").Terminating(),
				batch("train", 1).On("a"), chat("other", 1).On("b"),
			},
			then: then{arrive(replica), waits("chat")},
		},
	})
}

func TestPreferences(t *testing.T) {
	const image = "example.com/server:v1"
	prefer := func(name string, gpus int) *fixture.PodBuilder {
		return chat(name, gpus).Annotation(v1alpha1.AnnotationPreferredModels, "H100, A100")
	}
	cached := fixture.Lane("interactive").Rank(100).Cached()
	playUnmodelled(t, map[string]scenario{
		"models in order, ahead of packing, with no wait and no eviction": {
			given: given{evictableBatch(), fixture.Node("l4").GPUs("L4", 1), a100s("a100", 8), fixture.Node("h100").GPUs("H100", 8), batch("x", 7).On("h100")},
			then:  then{arrive(prefer("first", 1)), runs("first", "h100"), arrive(prefer("second", 1)), runs("second", "a100"), arrive(prefer("rest", 7), prefer("then", 1)), runs("then", "l4")},
		},
		"a bad list is told": {
			given: given{a100s("a", 1), chat("x", 1).Annotation(v1alpha1.AnnotationPreferredModels, "H100;A100")},
			then:  then{waits("x", "[InvalidRequest]")},
		},
		"a node with the image, if it has room": {
			given: given{cached, a100s("a", 1), a100s("b", 2).Holding(image), a100s("c", 8).Holding(image)},
			then: then{
				arrive(chat("first", 1).Image(image)), runs("first", "b"), arrive(chat("large", 8).Image(image), chat("next", 1).Image(image)),
				runs("next", "b"), arrive(chat("last", 1).Image(image)), runs("last", "a"),
			},
		},
		"a node that runs the workload": {
			given: given{cached, a100s("a", 1), a100s("b", 8), chat("old", 1).OwnedBy("ReplicaSet", "chat").On("b"), chat("new", 1).OwnedBy("ReplicaSet", "chat")},
			then:  then{runs("new", "b")},
		},
		"also when every node is scored": {
			given: given{cached, a100s("a", 1), a100s("b", 8).Holding(image), chat("new", 1).Image(image).NominatedTo("gone")},
			then:  then{runs("new", "b")},
		},
	})
}

func TestABufferThatItsOwnAntiAffinityKeepsShortSaysSo(t *testing.T) {
	replica := server(1).Avoid("chat", v1.LabelHostname)
	play(t, unmodelled(map[string]scenario{"though batch holds the rest": {
		given: given{
			a100s("a", 2), evictableBatch(), poolWith(replica.WorkloadBuffer(1).Evicts()), replica.Deployment(0),
			replica.Copy().Named("chat-0").On("a"), batch("x", 1).On("a"),
		},
		then: then{has("chat", 0, "refused even then", "anti-affinity")},
	}}))
}

func TestReplicasThatSpreadEvictOnlyBorrowers(t *testing.T) {
	chat := fixture.App("chat").Lane("interactive").GPUs(2).SpreadOver(v1.LabelTopologyZone, fixture.AppLabel)
	pool := fixture.Pool("a100").Buffer(chat.WorkloadBuffer(3).StartWithin(5 * time.Second))
	c := startBare(t, Options{}, evictableBatch(), pool, a100s("a", 4).Zone("y"), a100s("b", 4).Zone("z"), chat.Deployment(0),
		batch("borrower", 1).Grace(quickGrace).On("b"), batch("slow", 2).On("b"))
	c.after(c.SetPod(chat.Copy().Named("first").Obj()), c.SetPod(chat.Copy().Named("second").Obj()))
	// Being older, it is tried again before the replica that it waits for.
	c.after(c.SetPod(chat.Copy().Named("third").Age(time.Minute).Obj()))
	c.after(c.RemovePod(c.pod("borrower")))
	if c.pod("slow").DeletionTimestamp != nil {
		t.Error("a pod that borrows no slot was evicted")
	}
	for _, name := range []string{"first", "second", "third"} {
		if pod := c.pod(name); pod.Spec.NodeName == "" {
			t.Errorf("%s waits: %s", name, messageOf(pod))
		}
	}
}

func TestASlotThatIsPlannedAgainKeepsItsBorrower(t *testing.T) {
	chat := fixture.App("chat").Lane("interactive").GPUs(2).Avoid("chat", v1.LabelHostname)
	embed := fixture.App("embed").Lane("interactive").GPUs(1).Only("b")
	pool := fixture.Pool("a100").Buffer(chat.WorkloadBuffer(2).StartWithin(5 * time.Second)).Buffer(embed.WorkloadBuffer(1).StartWithin(5 * time.Second))
	c := startBare(t, Options{}, evictableBatch(), pool, a100s("a", 2), a100s("b", 3), chat.Deployment(0), embed.Deployment(0))
	c.after(c.SetPod(batch("borrower", 2).Grace(quickGrace).Only("b").Obj()))
	c.after(c.SetPod(chat.Copy().Named("first").Obj()))
	if status := c.buffersOf(t)[0]; c.pod("borrower").Spec.NodeName != "b" || c.pod("first").Spec.NodeName != "a" || status.Ready != 1 {
		t.Errorf("got %+v, want one ready slot on the borrower's room", status)
	}
}

func TestLentSlotsAreAllTakenBack(t *testing.T) {
	lending := func(replica *fixture.PodBuilder, replicas int32) *fixture.BufferBuilder {
		return replica.WorkloadBuffer(replicas).StartWithin(5 * time.Second)
	}
	borrower := func(name string, gpus int) *fixture.PodBuilder {
		return fixture.App("train").Named(name).GPUs(gpus).Grace(quickGrace)
	}
	embed := fixture.App("embed").Lane("interactive").GPUs(1)
	joining := server(1).Join("train", v1.LabelTopologyZone)
	withDisk := server(1).Amount(v1.ResourceEphemeralStorage, "30Gi")
	scenarios := map[string]scenario{
		"a borrower meets no slot's affinity": {
			given: given{
				evictableBatch(), a100s("a", 1).Zone("x"), a100s("b", 1).Zone("x"), borrower("on-a", 1).On("a"), borrower("on-b", 1).On("b"),
				joining.Deployment(0), poolWith(lending(joining, 2)),
			},
			then: then{
				has("chat", 0), arrive(fixture.App("train").Named("lasting").Only("a")), has("chat", 2),
				arrive(joining.Copy().Times(2)), evicts("on-a", "on-b"), gone("on-a", "on-b"), hasBound("chat", 2),
			},
		},
		"nor does a pod that is leaving": {
			given: given{
				evictableBatch(), a100s("a", 2).Zone("x"), fixture.App("train").Named("slow").GPUs(1).On("a").Terminating(), batch("quick", 1).Grace(quickGrace).On("a"),
				joining.Deployment(0), poolWith(lending(joining, 1)),
			},
			then: then{has("chat", 0), arrive(joining), waits("chat")},
		},
		"nothing is evicted for a slot whose room is another buffer's": {
			given: given{
				evictableBatch(), a100s("a", 2), a100s("b", 1), batch("slow", 1).On("a"), borrower("quick", 1).On("b"),
				server(2).Deployment(0), poolWith(lending(server(2), 1).Evicts(), fixture.Buffer("plain", "interactive", 1)),
			},
			then: then{has("chat", 0), has("plain", 1)},
		},
		"two buffers share a large borrower's room": {
			given: given{
				evictableBatch(), a100s("a", 2), borrower("borrower", 2).On("a"),
				server(1).Deployment(0), embed.Deployment(0), poolWith(lending(server(1), 1), lending(embed, 1)),
			},
			then: then{
				has("chat", 1), has("embed", 1), arrive(server(1), embed.Copy()), evicts("borrower"), gone("borrower"), hasBound("chat", 1), hasBound("embed", 1),
			},
		},
		"the disk that a waiting replica will take is no slot's": {
			given: given{
				evictableBatch(), a100s("a", 8).Amount(v1.ResourceEphemeralStorage, "100Gi"), borrower("borrower", 1).Amount(v1.ResourceEphemeralStorage, "100Gi").On("a"),
				withDisk.Deployment(0), poolWith(lending(withDisk, 3)),
			},
			then: then{has("chat", 3), arrive(withDisk.Copy()), evicts("borrower"), has("chat", 2)},
		},
	}
	for name, other := range map[string]*fixture.BufferBuilder{
		"waits": embed.WorkloadBuffer(4), "evicts": embed.WorkloadBuffer(4).Evicts(), "lends": lending(embed, 4),
	} {
		for kind, replica := range map[string]*fixture.PodBuilder{"replicas": server(1), "replicas that spread": server(1).SpreadOver(v1.LabelHostname, fixture.AppLabel)} {
			scenarios[kind+" lose no slot to a short buffer that "+name] = scenario{
				given: given{
					evictableBatch(), a100s("a", 4), borrower("borrower", 2).On("a"), replica.Deployment(0), embed.Deployment(0),
					poolWith(lending(replica, 3), other),
				},
				then: then{
					has("chat", 3), has("embed", 1),
					arrive(replica.Copy().Times(3)), evicts("borrower"), gone("borrower"), hasBound("chat", 3),
				},
			}
		}
	}
	playUnmodelled(t, scenarios)
}
