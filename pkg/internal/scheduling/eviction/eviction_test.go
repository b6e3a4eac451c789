package eviction

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
	"github.com/gpulane/gpulane/pkg/internal/planner"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/cluster"
)

func TestEvict(t *testing.T) {
	refusal, failure := apierrors.NewTooManyRequests("a budget", 1), errors.New("failed")
	for name, tc := range map[string]struct {
		answers map[string]error
		calls   []string
		leaving int
		err     error
		results []Result
	}{
		"asks for the others before it evicts the first": {nil, []string{"try b", "try c", "evict a", "evict b", "evict c"}, 3, nil, []Result{Evicted, Evicted, Evicted}},
		"a refused trial evicts nothing":                 {map[string]error{"try c": refusal}, []string{"try b", "try c"}, 0, refusal, []Result{Refused}},
		"a refusal stops the rest":                       {map[string]error{"evict b": refusal}, []string{"try b", "try c", "evict a", "evict b"}, 1, refusal, []Result{Evicted, Refused}},
		"so does any other error":                        {map[string]error{"evict a": failure}, []string{"try b", "try c", "evict a"}, 0, failure, []Result{Failed}},
		"a pod that has gone is no refusal": {
			map[string]error{"evict a": apierrors.NewNotFound(v1.Resource("pods"), "a")}, []string{"try b", "try c", "evict a", "evict b", "evict c"}, 3, nil, []Result{Evicted, Evicted},
		},
	} {
		t.Run(name, func(t *testing.T) {
			api := &fakeCluster{answers: tc.answers}
			e := newEvictor(api)
			var results []Result
			e.Observe = func(_ *v1.Pod, _ Cause, result Result) { results = append(results, result) }

			err := mark(t, e, decision("a", "b", "c")).Run(t.Context(), isWanted)
			calls := api.calls
			if leaving := len(e.Outlook().Evicted); !errors.Is(err, tc.err) || !slices.Equal(calls, tc.calls) || leaving != tc.leaving {
				t.Errorf("got %v after %q with %d leaving, want %v after %q with %d", err, calls, leaving, tc.err, tc.calls, tc.leaving)
			}
			if !slices.Equal(results, tc.results) {
				t.Errorf("observed %q, want %q", results, tc.results)
			}
		})
	}
}

// fakeCluster answers each eviction at once.
type fakeCluster struct {
	cluster.Cluster
	answers map[string]error
	calls   []string
}

func (c *fakeCluster) Evict(_ context.Context, pod *v1.Pod, dryRun bool) error {
	c.calls = append(c.calls, map[bool]string{true: "try ", false: "evict "}[dryRun]+pod.Name)
	return c.answers[c.calls[len(c.calls)-1]]
}

func (*fakeCluster) ForEach(pods []*v1.Pod, call func(*v1.Pod) error) error {
	for _, pod := range pods {
		if err := call(pod); err != nil {
			return err
		}
	}
	return nil
}

func newEvictor(api *fakeCluster) *Evictor {
	return &Evictor{
		Marks:    NewMarks(Settings{StuckAfter: time.Minute}, clocktesting.NewFakeClock(fixture.Now)),
		Cluster:  api,
		Store:    policy.NewStore(gpu.Builtin()),
		Recorder: &events.FakeRecorder{},
		Budgets:  policylisters.NewPodDisruptionBudgetLister(cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})),
	}
}

// decision has its victims on one node.
func decision(victims ...string) *planner.Decision {
	book := ledger.New(gpu.Builtin(), nil, policy.NewStore(gpu.Builtin()).Policy())
	book.SetNode(fixture.Node("gpu-0").GPUs("A100", 8).Obj(), nil)
	d := &planner.Decision{}
	for _, name := range victims {
		d.Victims = append(d.Victims, &ledger.Occupant{Pod: fixture.Pod(name).Obj(), Node: book.Node("gpu-0")})
	}
	d.Awaited = d.Victims
	return d
}

func mark(t *testing.T, e *Evictor, d *planner.Decision) *Job {
	job, err := e.Mark(d, Reclaim, "for a test")
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func isWanted() bool { return true }

func TestAVictimIsMarkedOnce(t *testing.T) {
	e := newEvictor(&fakeCluster{})
	job := mark(t, e, decision("a"))
	for _, when := range []string{"before", "after"} {
		if _, err := e.Mark(decision("b", "a"), Refill, "for a test"); !errors.Is(err, ErrOutdated) || len(e.Outlook().Evicted) != 1 {
			t.Errorf("%s its eviction, a second decision gives %v and leaves %v", when, err, e.Outlook().Evicted)
		}
		if when == "before" {
			if err := job.Run(t.Context(), isWanted); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestOnlyAPodThatWasEvictedIsExpectedBack(t *testing.T) {
	for name, tc := range map[string]struct {
		answer error
		after  time.Duration
		want   []string
	}{
		"evicted":          {want: []string{v1.NamespaceDefault}},
		"evicted long ago": {after: time.Hour},
		"refused":          {answer: apierrors.NewTooManyRequests("a budget", 1)},
	} {
		t.Run(name, func(t *testing.T) {
			e, d := newEvictor(&fakeCluster{answers: map[string]error{"evict a": tc.answer}}), decision("a")
			if err := mark(t, e, d).Run(t.Context(), isWanted); !errors.Is(err, tc.answer) {
				t.Fatalf("got %v, want %v", err, tc.answer)
			}
			e.Clock.(*clocktesting.FakeClock).Step(tc.after)

			victim := d.Victims[0]
			if got := e.Conditions().Returning(victim.Node.Pool(), e.Store.Policy().RequestedLane(victim.Pod)); !slices.Equal(got, tc.want) {
				t.Errorf("pods of %q are expected back, want %q", got, tc.want)
			}
		})
	}
}

func TestNothingIsEvictedInVain(t *testing.T) {
	t.Run("beside a victim that was refused", func(t *testing.T) {
		api := &fakeCluster{answers: map[string]error{"evict a": errors.New("refused")}}
		e := newEvictor(api)
		first, counting := mark(t, e, decision("a")), decision("b")
		counting.Awaited = append(decision("a").Victims, counting.Victims...)
		second := mark(t, e, counting)
		firstErr, secondErr := first.Run(t.Context(), isWanted), second.Run(t.Context(), isWanted)
		if firstErr == nil || !errors.Is(secondErr, ErrOutdated) || len(api.calls) != 1 || len(e.Outlook().Evicted) > 0 {
			t.Errorf("got %v and %v after %q, with %v leaving", firstErr, secondErr, api.calls, e.Outlook().Evicted)
		}
	})
	t.Run("beside a victim that was refused while the plan was made", func(t *testing.T) {
		e := newEvictor(&fakeCluster{answers: map[string]error{"evict a": errors.New("refused")}})
		var told []*v1.Pod
		e.Failed = func(victims []*v1.Pod) { told = victims }
		counting := decision("b")
		counting.Awaited = append(decision("a").Victims, counting.Victims...)
		if err := mark(t, e, decision("a")).Run(t.Context(), isWanted); err == nil || len(told) != 1 {
			t.Fatalf("the first job ended with %v, and told of %d victims", err, len(told))
		}
		if _, err := e.Mark(counting, Reclaim, "for a test"); !errors.Is(err, ErrOutdated) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("for a pod that finds room during the first eviction", func(t *testing.T) {
		api, d := &fakeCluster{}, decision("a", "b", "c")
		d.Victims[0].Pod = fixture.Pod("a").In("train").Obj()
		d.Victims[2].Pod = fixture.Pod("c").In("train").Obj()
		err := mark(t, newEvictor(api), d).Run(t.Context(), func() bool { return !slices.Contains(api.calls, "evict a") })
		if want := []string{"try b", "try c", "evict a", "evict c"}; !errors.Is(err, ErrOutdated) || !slices.Equal(api.calls, want) {
			t.Errorf("got %v after %q, want only the first victim's gang to follow it", err, api.calls)
		}
	})
	t.Run("for a pod that has gone", func(t *testing.T) {
		api := &fakeCluster{}
		e := newEvictor(api)
		if err := mark(t, e, decision("a")).Run(t.Context(), func() bool { return false }); !errors.Is(err, ErrOutdated) || len(api.calls)+len(e.Outlook().Evicted) > 0 {
			t.Errorf("got %v after %q, with %v leaving", err, api.calls, e.Outlook().Evicted)
		}
	})
}

func TestOnlyAJobThatLeavesSpareRoomWaitsForEarlierOnes(t *testing.T) {
	for leavesSpare, want := range map[bool][]string{true: {"evict a", "evict b"}, false: {"evict b", "evict a"}} {
		synctest.Test(t, func(t *testing.T) {
			api := &fakeCluster{answers: map[string]error{"evict a": errors.New("refused")}}
			e, later := newEvictor(api), decision("b")
			later.LeavesSpare = leavesSpare
			first, second := mark(t, e, decision("a")), mark(t, e, later)
			secondErr := make(chan error)
			go func() { secondErr <- second.Run(t.Context(), isWanted) }()
			synctest.Wait()
			// The second doesn't count on the first, and so goes on though that fails.
			if firstErr := first.Run(t.Context(), isWanted); firstErr == nil || <-secondErr != nil || !slices.Equal(api.calls, want) {
				t.Errorf("with spare room %t the calls are %q, want %q and only the first to fail", leavesSpare, api.calls, want)
			}
		})
	}
}

func TestAwaitEvictions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEvictor(&fakeCluster{})
		job, ended := mark(t, e, decision("a")), make(chan string, 2)
		for _, node := range []string{"gpu-0", "another"} {
			go func() {
				e.AwaitEvictions(node)
				ended <- node
			}()
		}
		synctest.Wait()
		if len(ended) != 1 || <-ended != "another" {
			t.Error("only the wait for another node should end before the job")
		}
		if err := job.Run(t.Context(), isWanted); err != nil || <-ended != "gpu-0" {
			t.Errorf("the job ended with %v", err)
		}
	})
}

func TestAPreemptorAwaitsItsOwnEvictionsForABoundedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEvictor(&fakeCluster{})
		if _, err := e.Mark(decision("a"), Reclaim, "for a test", "preemptor"); err != nil {
			t.Fatal(err)
		}
		for pod, want := range map[types.UID]time.Duration{"bystander": 0, "preemptor": longestBindingDelay} {
			began := time.Now()
			e.AwaitEvictionsFor(pod)
			if waited := time.Since(began); waited != want {
				t.Errorf("the %s waited for %v, want %v", pod, waited, want)
			}
		}
	})
}

func TestMarkedVictimsDrawOnTheirBudget(t *testing.T) {
	objects := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	err := objects.Add(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "all"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 3},
	})
	if err != nil {
		t.Fatal(err)
	}
	e, d := newEvictor(&fakeCluster{}), decision("a", "b")
	e.Budgets = policylisters.NewPodDisruptionBudgetLister(objects)
	for _, victim := range d.Victims {
		victim.Pod.Status.Phase = v1.PodRunning
	}
	mark(t, e, d)
	if left := e.Conditions().Budget(fixture.Pod("c").On("gpu-0").Obj()).Allowed; left != 1 {
		t.Errorf("a later plan may evict %d pods, want 1", left)
	}
}
