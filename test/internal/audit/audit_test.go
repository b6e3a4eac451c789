package audit

import (
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
)

// cases hold a history, and the start of its first finding; none if that is empty.
type cases map[string]struct {
	*script
	want string
}

func (all cases) check(t *testing.T, judge func(History) error) {
	for name, c := range all {
		t.Run(name, func(t *testing.T) {
			if err := judge(c.history); (err == nil) != (c.want == "") || err != nil && !strings.HasPrefix(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func review(h History) error { return h.Review(testLag) }

func pool() *fixture.PoolBuilder { return fixture.Pool("all") }

func chatSlot() *fixture.PodBuilder { return fixture.Pod("chat").Lane("chat").GPUs(1) }

func TestOverfilledNodes(t *testing.T) {
	const overfilled = "overfilled node: with default/batch-5, the pods on a hold 3 GPUs of 2"
	cases{
		"full":                     {newScript().fill().remove("batch-1").run("batch-5", 1, "a"), ""},
		"for a moment":             {newScript().fill().run("batch-5", 1, "a").remove("batch-1"), overfilled},
		"beside a terminating pod": {newScript().fill().later().create("chat-1", 1).evict("batch-1").run("batch-5", 1, "a"), overfilled},
		"GPUs that have just gone": {newScript().later().node("a", 0).run("batch-1", 1, "a").refuse("batch-1"), ""},
		"GPUs that went long ago":  {newScript().node("a", 0).later().run("batch-1", 1, "a"), "overfilled node: with default/batch-1, the pods on a hold 1 GPUs of 0"},
		"refused by the kubelet":   {newScript().run("batch-1", 1, "a").refuse("batch-1"), "overfilled node: the kubelet of a refused default/batch-1"},
	}.check(t, review)
}

func TestLimits(t *testing.T) {
	atLimit := func() *script { return newScript().with(pool().LimitedLane("batch", 1)).run("batch-1", 1, "a") }
	const passed = `limit passed: with default/batch-2, {namespace: "", lane: "batch"} holds 2 GPUs of 1`
	cases{
		"another lane":               {atLimit().run("chat-1", 1, "b"), ""},
		"for a moment":               {atLimit().run("batch-2", 1, "b").remove("batch-1"), passed},
		"a namespace":                {newScript().with(pool().Quota("default", "default", "", 1)).run("batch-1", 1, "a").run("chat-1", 1, "b"), `limit passed: with default/chat-1, {namespace: "default"`},
		"beside a deleted node":      {atLimit().add(event{node: &node{name: "a"}, gone: true}).later().run("batch-2", 1, "b"), passed},
		"without a pool":             {atLimit().deletePool().run("batch-2", 1, "b"), ""},
		"before the pool is read":    {atLimit().deletePool().restorePool(1, 0).later().run("batch-2", 1, "b"), ""},
		"after the pool is restored": {atLimit().deletePool().restorePool(1, 1).later().run("batch-2", 1, "b"), passed},
	}.check(t, review)
}

func TestMetALimit(t *testing.T) {
	s := newScript().create("batch-1", 1)
	if s.history.MetALimit() || !s.tell("batch-1", "HeldByPolicy", "[LaneLimitReached]").history.MetALimit() {
		t.Error("want true only once a pod has been told of a limit")
	}
}

func TestEvictions(t *testing.T) {
	full := func() *script { return newScript().fill().later() }
	fullWith := func(p *fixture.PoolBuilder) *script { return newScript().with(p).fill().later() }
	gang := func() *script {
		return newScript().pair().run("batch-1-g", 2, "a").run("batch-2-g", 2, "b").later()
	}
	needless := func(victim string) string {
		return "needless eviction: default/" + victim + " was evicted, but no waiting pod or slot needed it"
	}
	cases{
		"for a higher lane":           {full().create("chat-1", 2).evict("batch-1").evict("batch-2"), ""},
		"for nobody":                  {full().evict("batch-1"), needless("batch-1")},
		"for the same lane":           {full().create("batch-5", 1).evict("batch-1"), needless("batch-1")},
		"twice for one pod":           {full().create("chat-1", 1).evict("batch-1").wait(time.Second).evict("batch-3"), needless("batch-3")},
		"once for each pod":           {full().create("chat-1", 1).create("chat-2", 1).evict("batch-1").evict("batch-3").nominate("chat-1", "a"), ""},
		"with room free":              {full().remove("batch-4").later().create("chat-1", 1).evict("batch-1"), needless("batch-1")},
		"with room just freed":        {full().create("chat-1", 1).remove("batch-4").evict("batch-1"), ""},
		"with room being taken":       {full().remove("batch-4").later().create("batch-5", 1).create("chat-1", 1).evict("batch-1").bind("batch-5", "b"), ""},
		"for a pod that has gone":     {full().create("chat-1", 1).remove("chat-1").later().evict("batch-1"), needless("batch-1")},
		"for a pod just bound":        {full().create("chat-1", 1).remove("batch-4").bind("chat-1", "b").evict("batch-1"), needless("batch-1")},
		"with room seen free":         {full().create("chat-1", 1).remove("batch-4").create("batch-5", 2).tell("batch-5", "", "[GPUsBusy]").wait(inFlight).evict("batch-1"), needless("batch-1")},
		"with room freed in flight":   {full().create("chat-1", 1).remove("batch-4").create("batch-5", 2).tell("batch-5", "", "[GPUsBusy]").wait(inFlight / 10).evict("batch-1"), ""},
		"by its event not for a slot": {fullWith(pool().Buffer(chatSlot().Buffer(1).Evicts())).evict("batch-1").add(event{reclaimed: "batch-1"}), needless("batch-1")},
		"for a limit used up":         {fullWith(pool().LimitedLane("chat", 1)).create("chat-1", 1).evict("batch-1").nominate("chat-1", "a").later().create("chat-2", 1).evict("batch-3"), needless("batch-3")},
		"a plan beside a slot": {newScript().with(pool().Buffer(chatSlot().Buffer(1))).run("batch-1", 1, "a").run("batch-2", 1, "a").later().
			create("research-1", 2).evict("batch-1").evict("batch-2"), ""},
		"for a pod too large":    {full().create("chat-1", 3).evict("batch-1"), needless("batch-1")},
		"for a pod at its limit": {fullWith(pool().LimitedLane("chat", 1)).create("chat-1", 2).evict("batch-1"), needless("batch-1")},
		"for a guarantee": {newScript().with(pool().Guarantee("lab", "lab", "", 1)).fill().later().
			create("batch-5", 1).change("batch-5", func(pod *v1.Pod) { pod.Namespace = "lab" }).evict("batch-1"), ""},
		"for a slot":                {fullWith(pool().Buffer(chatSlot().Buffer(1).Evicts())).evict("batch-1"), ""},
		"twice for one slot":        {fullWith(pool().Buffer(chatSlot().Buffer(1).Evicts())).evict("batch-1").evict("batch-2"), needless("batch-2")},
		"for a slot that must wait": {fullWith(pool().Buffer(chatSlot().Buffer(1))).evict("batch-1"), needless("batch-1")},
		"of a whole gang":           {gang().create("chat-1", 1).evict("batch-2-g").evict("batch-1-g"), ""},
		"of a gang for nobody":      {gang().evict("batch-2-g").evict("batch-1-g"), needless("batch-2-g")},
		"for an incomplete gang":    {full().pair().create("chat-1-g", 1).evict("batch-1"), needless("batch-1")},
		"in a lane that allows none": {newScript().run("research-1", 2, "a").run("research-2", 2, "b").later().create("chat-1", 1).evict("research-1"),
			"needless eviction: default/research-1 is in lane research, which allows no eviction"},
		"too young": {newScript().fill().wait(time.Second).create("chat-1", 1).evict("batch-1"), "needless eviction: default/batch-1 had run for 1"},
		"within a guarantee": {fullWith(pool().GuaranteedLane("batch", 1)).create("chat-1", 1).evict("batch-1"),
			"needless eviction: default/batch-1 was evicted, but it was within a guarantee"},
		"just come within a guarantee": {fullWith(pool().GuaranteedLane("batch", 1)).create("chat-1", 2).remove("batch-1").create("batch-5", 2).tell("batch-5", "", "[GPUsBusy]").evict("batch-2"), ""},
		"beyond a guarantee":           {fullWith(pool().GuaranteedLane("batch", 1)).create("chat-1", 1).evict("batch-2"), ""},
		"with half a policy": {fullWith(pool()).deletePool().later().create("chat-1", 1).evict("batch-1"),
			"needless eviction: default/batch-1 was evicted, but there was no policy"},
	}.check(t, review)
}

func TestEvictionsBesideABindingThatNeverLands(t *testing.T) {
	oneFree := func() *script { return newScript().fill().remove("batch-4").later() }
	const needless = "needless eviction: default/batch-1 was evicted, but no waiting pod or slot needed it"
	cases{
		"of a pod that fitted":        {oneFree().create("batch-5", 1).create("chat-1", 1).remove("batch-5").evict("batch-1"), ""},
		"of a pod that was too large": {oneFree().create("batch-5", 2).create("chat-1", 1).remove("batch-5").evict("batch-1"), needless},
		"of a pod that went earlier":  {oneFree().create("batch-5", 1).remove("batch-5").create("chat-1", 1).evict("batch-1"), needless},
	}.check(t, review)
}

func TestEvictionsAmongEquals(t *testing.T) {
	reclaims := func() *fixture.PoolBuilder { return pool().Fair(v1alpha1.FairShare{Reclaim: true}) }
	contested := func(p *fixture.PoolBuilder) *script {
		return newScript().with(p).fill().createInLab("lab-1").createInLab("lab-2").createInLab("lab-3").later()
	}
	even := func(p *fixture.PoolBuilder) *script {
		return contested(p).evict("batch-3").nominate("lab-1", "b").evict("batch-4").remove("batch-3").remove("batch-4").bind("lab-1", "b").bind("lab-2", "b").later()
	}
	expiring := func(after time.Duration) *script {
		return newScript().withLane(fixture.Lane("batch").Evictable().MaxRuntime(after)).with(pool().GuaranteedLane("batch", 4)).fill().later()
	}
	const needless = "needless eviction: default/batch-"
	cases{
		"up to an even share":     {even(reclaims()), ""},
		"beyond it":               {even(reclaims()).evict("batch-2"), needless + "2"},
		"for a greater weight":    {even(reclaims().Weight("lab", 3)).evict("batch-2"), ""},
		"without reclaim":         {contested(pool().Fair(v1alpha1.FairShare{})).evict("batch-1"), needless + "1"},
		"past maxRuntime":         {expiring(time.Hour).create("batch-5", 1).evict("batch-1"), ""},
		"before it":               {expiring(2*time.Hour).create("batch-5", 1).evict("batch-1"), needless + "1"},
		"past it, but for nobody": {expiring(time.Hour).evict("batch-1"), needless + "1"},
	}.check(t, review)
}

func TestTurns(t *testing.T) {
	contested := func(p *fixture.PoolBuilder) *script {
		return newScript().with(p).fill().create("batch-5", 1).createInLab("lab-1").later().remove("batch-1")
	}
	gathering := func() *script {
		return newScript().fill().create("batch-5", 2).gather("batch-5", "a").create("batch-6", 1).later()
	}
	cases{
		"first come":           {contested(pool()).bind("batch-5", "a"), ""},
		"the lower share":      {contested(pool().Fair(v1alpha1.FairShare{})).bind("lab-1", "a"), ""},
		"the higher share":     {contested(pool().Fair(v1alpha1.FairShare{})).bind("batch-5", "a"), "out of turn: default/batch-5 was bound ahead of lab/lab-1"},
		"gathered room":        {gathering().remove("batch-1").later().wait(-time.Minute).bind("batch-6", "a"), "out of turn: default/batch-6 took room on a"},
		"other room":           {gathering().remove("batch-3").bind("batch-6", "b"), ""},
		"after the turn's end": {gathering().remove("batch-1").later().later().bind("batch-6", "a"), ""},
	}.check(t, review)
}

func TestMoves(t *testing.T) {
	scattered := func(lane *fixture.LaneBuilder) *script {
		return newScript().withLane(lane).run("batch-1", 1, "a").run("batch-2", 1, "b")
	}
	movable := func() *script { return scattered(fixture.Lane("batch").Movable()) }
	const needless = "needless move: "
	cases{
		"for a larger pod":     {movable().create("batch-3", 2).later().move("batch-1", "x", "b"), ""},
		"for a slot":           {movable().with(pool().Buffer(chatSlot().GPUs(2).Buffer(1))).later().move("batch-1", "x", "b"), ""},
		"for nobody":           {movable().later().move("batch-1", "x", "b"), needless + "default/batch-1 was moved, but no larger"},
		"too soon":             {movable().later().create("batch-3", 2).move("batch-1", "x", "b"), needless + "default/batch-1 was moved, but no larger"},
		"without consent":      {scattered(fixture.Lane("batch").Evictable()).create("batch-3", 2).later().move("batch-1", "x", "b"), needless + "default/batch-1 is in lane batch"},
		"a bare pod":           {movable().create("batch-3", 2).later().move("batch-1", "", "b"), needless + "default/batch-1 is a bare pod"},
		"with no place":        {movable().run("batch-4", 1, "b").create("batch-3", 2).later().move("batch-1", "x", "b"), needless + "default/batch-1 was moved, but its replacement"},
		"one more than needed": {movable().node("c", 1).create("batch-3", 2).later().move("batch-1", "x", "b").move("batch-2", "y", "c"), needless + "default/batch-2 was moved, but no larger"},
		"two of a controller":  {movable().node("c", 1).create("batch-3", 2).later().move("batch-1", "x", "b").move("batch-2", "x", "c"), needless + "the controller of default/batch-2"},
	}.check(t, review)
}

func TestPodsLeftBehind(t *testing.T) {
	oneFree := func(p *fixture.PoolBuilder) *script { return newScript().with(p).fill().remove("batch-4") }
	waiting := func() *script { return newScript().fill().create("batch-5", 1) }
	const behind = "pod left behind: default/"
	cases{
		"no room":             {waiting(), ""},
		"no reason":           {waiting().tell("batch-5", "", ""), behind + "batch-5 waits with no reason"},
		"an error":            {waiting().tell("batch-5", v1.PodReasonSchedulerError, "[500]"), behind + "batch-5 waits with no reason"},
		"a stale nomination":  {waiting().nominate("batch-5", "a"), behind + "batch-5 is still nominated to a"},
		"a victim":            {waiting().evict("batch-1"), behind + "batch-1 is still terminating"},
		"room":                {oneFree(pool()).create("batch-5", 1), behind + "batch-5 waits, and could start"},
		"room beyond a limit": {oneFree(pool().LimitedLane("batch", 3)).create("batch-5", 1), ""},
		"another's slot":      {oneFree(pool().Buffer(chatSlot().Buffer(1))).create("batch-5", 1), ""},
		"its own slot":        {oneFree(pool().Buffer(chatSlot().Buffer(1))).create("chat-1", 1), behind + "chat-1 waits, and could start"},
		"guaranteed room":     {oneFree(pool().GuaranteedLane("chat", 1)).create("research-1", 1), ""},
		"room for a gang":     {newScript().pair().create("batch-1-g", 2).create("batch-2-g", 2), behind + "batch-1-g waits, and could start"},
		"room for half":       {oneFree(pool()).pair().create("batch-1-g", 1).create("batch-2-g", 1), ""},
		"half a gang bound":   {oneFree(pool()).pair().run("batch-1-g", 1, "b").create("batch-2-g", 1), behind + "batch-2-g waits, and the rest of its gang is bound"},
	}.check(t, History.LeftBehind)
}
