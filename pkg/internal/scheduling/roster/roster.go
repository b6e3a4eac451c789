// Package roster knows the members of every gang, and how far each gang has come.
package roster

import (
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/gpulane/gpulane/pkg/internal/model/gang"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

// Effects are what the roster has done elsewhere. It calls them with no lock held.
type Effects interface {
	// Retry has waiting pods tried again.
	Retry(pods []*v1.Pod)
	// RetryAsArrivals is Retry for the members of a gang that is starting, which must not queue behind other pods' retries.
	RetryAsArrivals(pods []*v1.Pod)
	// Keep has room kept for a waiting pod on a node, or on none.
	Keep(pod *v1.Pod, node string)
	// Reject ends the wait of a pod that has been reserved.
	Reject(pod *v1.Pod, why string)
	// PlaceholderChanged says that Roster.Placeholder has a new answer.
	PlaceholderChanged(uid types.UID)
}

// Config is what a Roster is made from.
type Config struct {
	Effects   Effects
	Clock     clock.PassiveClock
	Catalogue *gpu.Catalogue
	// Schedulers are the names whose pods gpulane places.
	Schedulers sets.Set[string]
	// Node returns nil if there is no such node. It is called with the lock held.
	Node func(name string) *v1.Node
}

// Roster is every gang and its members. It is safe for concurrent use.
type Roster struct {
	Config

	mu    sync.Mutex
	gangs map[gang.Name]*record
	// gangOf has the gang in which each unfinished pod was last seen, since labels can
	// change. It has the placeholders too, and finishedIn has the pods that have finished.
	gangOf, finishedIn map[types.UID]*record
	// arrived are the gangs that have come to wait at Permit since TakeArrived.
	arrived []Arrived

	leaderWorkerSets map[types.NamespacedName]*gang.LWS
	// holding are the gangs that may have room kept for placeholders. Those that are
	// unplanned have a leader that has started, and may lack such room, as they do after a restart.
	holding, unplanned sets.Set[*record]
}

// record is one gang.
type record struct {
	name gang.Name
	// podGroup is nil while there is no such object. group has the rules in force, and
	// is nil while a PodGroup is missing. It is made from podGroup and the declarations.
	podGroup, group *gang.Group
	declarations    map[gang.Declaration]int

	// waiting and bound are gpulane's members, and foreign those that other schedulers have bound.
	// The rest are unplaceable: gated, terminating, or waiting for another scheduler.
	waiting, bound, foreign, unplaceable map[types.UID]*v1.Pod
	// obstacles has the names of the unplaceable members, by what is in their way.
	obstacles [3]sets.Set[string]
	withGPUs  sets.Set[types.UID]
	// laneLabels counts the waiting members by the value of their lane label.
	laneLabels map[string]int
	// changedAt is when a member last came or went. timekeeper is the waiting member that looks again once that is long ago.
	changedAt  time.Time
	timekeeper types.UID
	// settled is the absence of a gang for which nothing is under way. It is nil until it is asked for.
	settled  *gang.Absence
	finished finished
	workers  workers

	// first is the waiting member that is first in the queue under the policy firstBy. Of the bound members, oldest gives the
	// gang its lane, and anchor its domain. Each is nil until it is asked for.
	first, oldest, anchor *v1.Pod
	firstBy               *policy.Policy
	// confinedTo is what the last member to be tried was held to.
	confinedTo confinement
	// hasMixedLanes is set once a waiting member has been refused for being in another lane than its fellows.
	hasMixedLanes bool

	// verdict is why the gang waits. It is nil if the gang has changed since, and
	// told is the substance of the last that every member was given.
	verdict *Verdict
	told    string

	attempt *attempt
	// reserved are the members that the scheduler has assumed, and not yet bound.
	reserved sets.Set[types.UID]
	setback  setback
}

// aftermath is the effects of one change.
type aftermath struct {
	retry, start, reject []*v1.Pod
	why                  string
	keep                 []keeping
	placeholders         []types.UID
}

type keeping struct {
	pod  *v1.Pod
	node string
}

// New returns an empty roster.
func New(config Config) *Roster {
	return &Roster{
		Config:           config,
		gangs:            map[gang.Name]*record{},
		gangOf:           map[types.UID]*record{},
		finishedIn:       map[types.UID]*record{},
		leaderWorkerSets: map[types.NamespacedName]*gang.LWS{},
		holding:          sets.New[*record](),
		unplanned:        sets.New[*record](),
	}
}

func (r *Roster) update(change func(*aftermath)) {
	var after aftermath
	func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		change(&after)
	}()
	for _, k := range after.keep {
		r.Effects.Keep(k.pod, k.node)
	}
	for _, uid := range after.placeholders {
		r.Effects.PlaceholderChanged(uid)
	}
	for _, pod := range after.reject {
		r.Effects.Reject(pod, after.why)
	}
	if len(after.start) > 0 {
		r.Effects.RetryAsArrivals(after.start)
	}
	if len(after.retry) > 0 {
		r.Effects.Retry(after.retry)
	}
}

func (r *Roster) record(name gang.Name) *record {
	if r.gangs[name] == nil {
		r.gangs[name] = &record{
			name:         name,
			declarations: map[gang.Declaration]int{},
			waiting:      map[types.UID]*v1.Pod{},
			bound:        map[types.UID]*v1.Pod{},
			foreign:      map[types.UID]*v1.Pod{},
			unplaceable:  map[types.UID]*v1.Pod{},
			obstacles:    [3]sets.Set[string]{{}, {}, {}},
			withGPUs:     sets.New[types.UID](),
			laneLabels:   map[string]int{},
			finished:     newFinished(),
			workers:      newWorkers(),
			reserved:     sets.New[types.UID](),
		}
	}
	return r.gangs[name]
}

func (r *Roster) dropIfEmpty(g *record) {
	if g.podGroup == nil && len(g.waiting)+len(g.bound)+len(g.foreign)+len(g.unplaceable)+len(g.finished.pods) == 0 {
		delete(r.gangs, g.name)
		r.unplanned.Delete(g)
	}
}

// SetGroup adds or replaces a PodGroup.
func (r *Roster) SetGroup(podGroup *gang.Group) { r.replaceGroup(podGroup.Name, podGroup) }

// DeleteGroup removes a PodGroup.
func (r *Roster) DeleteGroup(source gang.Source, name types.NamespacedName) {
	r.replaceGroup(gang.Name{Source: source, Namespace: name.Namespace, Name: name.Name}, nil)
}

func (r *Roster) replaceGroup(name gang.Name, podGroup *gang.Group) {
	r.update(func(after *aftermath) {
		g := r.record(name)
		g.podGroup = podGroup
		r.resolve(g, after)
		r.dropIfEmpty(g)
	})
}

// resolve works out a gang's rules again, and starts it afresh if they have changed.
func (r *Roster) resolve(g *record, after *aftermath) {
	group := gang.Resolve(g.name, g.podGroup, slices.Collect(maps.Keys(g.declarations)))
	if group.Equal(g.group) {
		return
	}
	g.group = group
	g.settled = nil
	g.verdict = nil
	g.setback = setback{}
	g.abandon("its size or topology has changed", after)
	r.forgetPlaceholders(g, after)
	after.retry = append(after.retry, g.waiters("")...)
}

// placed counts gpulane's members that are bound, or are being bound.
func (g *record) placed() int {
	if g.attempt != nil && g.attempt.released {
		return len(g.bound) + len(g.reserved)
	}
	return len(g.bound)
}

// present counts the members that count towards the minimum.
func (g *record) present() int { return g.placed() + len(g.foreign) + g.finished.succeeded() }

// lacks returns how many more members must be placed together, or 0 if the rest are placed alone.
func (g *record) lacks() int {
	if g.group == nil {
		return 0
	}
	return max(0, g.group.MinMember-g.present())
}

// Minimum returns how many of a gang's members that gpulane has placed must stay for
// the gang to go on. A gang whose rules are not known can do without none.
func (r *Roster) Minimum(name gang.Name) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.gangs[name]
	if g == nil || g.group == nil || g.group.Invalid != nil || g.group.Indivisible {
		return math.MaxInt
	}
	return g.group.MinMember - len(g.foreign) - g.finished.succeeded()
}

// reconsider has one member tried again, which will wake the rest if need be.
func (g *record) reconsider(after *aftermath) {
	g.verdict = nil
	if len(g.waiting) > 0 {
		after.retry = append(after.retry, slices.MinFunc(slices.Collect(maps.Values(g.waiting)), byName))
	}
}

// waiters returns the waiting members but one.
func (g *record) waiters(except types.UID) []*v1.Pod {
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(g.waiting), byName), func(pod *v1.Pod) bool { return pod.UID == except })
}

func byName(a, b *v1.Pod) int { return strings.Compare(a.Name, b.Name) }
