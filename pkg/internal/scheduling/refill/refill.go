// Package refill evicts borrowing pods to restore warm slots ahead of need, for
// buffers with refillPolicy Evict. It also moves pods for any buffer whose free GPUs are scattered.
package refill

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/time/rate"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/ledger/poolstatus"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
	"github.com/gpulane/gpulane/pkg/internal/planner"
	"github.com/gpulane/gpulane/pkg/internal/planner/victims"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/eviction"
)

// Kind is a kind of warm buffer. Plain ones can be refilled by any ledger, and so without holding
// up scheduling. Planned ones need upstream's filters, and so the scheduler's own.
type Kind bool

// The kinds.
const (
	Plain   Kind = false
	Planned Kind = true
)

// soon is how long to wait before a step that is due at once.
const soon = time.Millisecond

// Refiller is not safe for concurrent use.
type Refiller struct {
	evictor *eviction.Evictor
	limiter *rate.Limiter
	watches map[Kind]map[poolstatus.Buffer]*watch
	refills poolstatus.Refills
	// shortSince has when each buffer that pods may be moved for came to lack slots.
	shortSince map[poolstatus.Buffer]time.Time
}

// New returns a refiller that evicts at most so many pods a minute, and ten
// seconds' worth at once. It keeps refills up to date.
func New(evictor *eviction.Evictor, perMinute int, refills poolstatus.Refills) *Refiller {
	return &Refiller{
		evictor: evictor,
		limiter: rate.NewLimiter(rate.Limit(float64(perMinute)/60), max(1, perMinute/6)),
		watches: map[Kind]map[poolstatus.Buffer]*watch{},
		refills: refills,
	}
}

// order is the decisions for one buffer.
type order struct {
	key       poolstatus.Buffer
	buffer    *policy.Buffer
	watch     *watch
	decisions []planner.Decision
	// stillShort is set if the buffer may lack slots even so, and spared is then why no more pods are evicted.
	stillShort bool
	spared     victims.Spared
	jobs       []*eviction.Job
}

// Round is the evictions that the buffers of one kind need now. Their victims are marked, so it must be run.
type Round struct {
	*Refiller
	orders     []order
	now, again time.Time
}

// Step refills the plain buffers, and waits for the calls. It returns when to step again if nothing changes, or the zero time.
func (r *Refiller) Step(ctx context.Context, book *ledger.Ledger) (again time.Time) {
	p := &planner.Planner{Ledger: book, Conditions: r.evictor.Conditions(), Mode: r.evictor.Mode()}
	return r.Begin(ctx, p, Plain).Run(ctx)
}

// Preview only brings up to date what is said of why buffers lack slots.
func (r *Refiller) Preview(ctx context.Context, p *planner.Planner) {
	r.plan(ctx, p, Plain)
	r.plan(ctx, p, Planned)
}

// Begin decides what the buffers of one kind need, and marks the victims. The round reads no ledger.
func (r *Refiller) Begin(ctx context.Context, p *planner.Planner, kind Kind) *Round {
	round := r.plan(ctx, p, kind)
	// A pool's later buffers have counted on the victims of its earlier ones.
	outdated := sets.New[string]()
	for i := range round.orders {
		if o := &round.orders[i]; outdated.Has(o.key.Pool) || !round.mark(p.Ledger, o) {
			outdated.Insert(o.key.Pool)
			round.stepBy(round.now.Add(soon))
		}
	}
	return round
}

// IsEmpty reports whether the round evicts nothing.
func (r *Round) IsEmpty() bool {
	return !slices.ContainsFunc(r.orders, func(o order) bool { return len(o.jobs) > 0 && !r.evictor.DryRun })
}

func (r *Round) stepBy(at time.Time) { r.again = victims.Earlier(r.again, at) }

// plan decides for each buffer in turn, as if the leaving pods and the victims so far had gone.
func (r *Refiller) plan(ctx context.Context, p *planner.Planner, kind Kind) *Round {
	round, leaving := &Round{Refiller: r, now: p.Conditions.Now}, p.Ledger.Leaving(&p.Conditions.Outlook)
	txn := p.Ledger.Begin()
	defer txn.RollBack()
	txn.Remove(leaving)
	defer p.Conditions.HoldCover()()

	allowed := int(r.limiter.TokensAt(round.now))
	if r.evictor.DryRun {
		// Its victims stay, so a later step would only come to the same ones.
		allowed = math.MaxInt
	}
	for key := range r.watches[kind] {
		delete(r.refills, key)
	}
	watched, anyEvicts := map[poolstatus.Buffer]*watch{}, false
	for _, pool := range p.Ledger.Pools() {
		hasUnplannedRoom := false
		for i := range pool.Buffers {
			o := order{key: poolstatus.Buffer{Pool: pool.Name, Name: pool.Buffers[i].Name}, buffer: &pool.Buffers[i]}
			if Kind(o.buffer.Planned) != kind {
				continue
			}
			// The watch outlasts a time in which the workload is invalid, or a tenant could end a pause that way.
			o.watch = r.watches[kind][o.key]
			if o.watch == nil {
				o.watch = newWatch()
			}
			watched[o.key] = o.watch
			if !o.buffer.Evicts {
				continue
			}
			anyEvicts = true
			o.watch.inspect(ctx, p.Ledger, pool, i, round.now)
			r.refills[o.key] = refilling
			if pool.SlotsToEvictFor(i) == 0 || hasUnplannedRoom {
				continue
			}
			if until, why := o.watch.pause(o.buffer, round.now); why != "" {
				r.refills[o.key] = poolstatus.Shortfall{Reason: v1alpha1.ShortRefillPaused, Message: why}
				round.stepBy(until)
				continue
			}
			o.decisions, o.spared = p.ForSlots(pool, i, allowed, leaving)
			for _, d := range o.decisions {
				txn.Remove(d.Victims)
				allowed -= len(d.Victims)
			}
			// A planned buffer's new slots are arranged only after this round, and the next buffer would take their room for free.
			hasUnplannedRoom = kind == Planned && len(o.decisions) > 0 && !r.evictor.DryRun
			o.stillShort = pool.SlotsToEvictFor(i) > 0
			r.refills[o.key] = r.shortfallOf(&o, allowed)
			round.orders = append(round.orders, o)
		}
	}
	r.watches[kind] = watched
	if anyEvicts {
		for _, occupant := range leaving {
			round.stepBy(p.Conditions.GiveUpOn(occupant))
		}
	}
	return round
}

var refilling = poolstatus.Shortfall{Reason: v1alpha1.ShortRefilling, Message: "Pods are being evicted for the missing slots"}

func (r *Refiller) shortfallOf(o *order, allowed int) poolstatus.Shortfall {
	switch {
	case len(o.decisions) > 0 && r.evictor.DryRun:
		return poolstatus.Shortfall{Reason: v1alpha1.ShortRefillPaused, Message: "Evictions are in dry-run mode"}
	case len(o.decisions) > 0 || allowed <= 0:
		return refilling
	}
	why := o.spared.Reason.String()
	if o.spared.Reason == victims.NotOutranked {
		// A guarantee gives a buffer no right to evict.
		why = "the pods in its way are not of a lower lane"
	}
	if o.spared.Refusal != "" {
		why = "a replica would be refused even then: " + o.spared.Refusal
	}
	return poolstatus.Shortfall{Reason: v1alpha1.ShortNoEvictablePod, Message: "Nothing is evicted for the next slot: " + why}
}

// mark reports whether all of a buffer's decisions still hold.
func (r *Round) mark(book *ledger.Ledger, o *order) bool {
	purpose := fmt.Sprintf("to refill the warm buffer %q of pool %s, for lane %s", o.key.Name, o.key.Pool, o.buffer.Lane)
	for _, d := range o.decisions {
		job, err := r.evictor.Mark(&d, eviction.Refill, purpose)
		if err != nil {
			// Since the victims were chosen, a waiting pod has marked one, or another eviction has failed.
			return false
		}
		o.jobs = append(o.jobs, job)
		if !d.DryRun {
			// A slot's victims go together, so they may overdraw the limit.
			for range d.Victims {
				r.limiter.ReserveN(r.now, 1)
			}
			o.watch.freed(o.buffer, book.Node(d.Node), r.now)
		}
	}
	return true
}

// Run makes the round's evictions, and waits for the calls. It returns when to step again if nothing changes, or the zero time.
func (r *Round) Run(ctx context.Context) (again time.Time) {
	failed := sets.New[string]()
	for i := range r.orders {
		o := &r.orders[i]
		for _, job := range o.jobs {
			if failed.Has(o.key.Pool) {
				job.Cancel()
			} else if err := job.Run(ctx, func() bool { return true }); err != nil {
				utilruntime.HandleErrorWithContext(ctx, err, "Cannot refill a warm buffer; will try again", "pool", o.key.Pool, "buffer", o.key.Name)
				o.watch.pauseUntil(r.now.Add(eviction.PauseAfterRefusal), "An eviction was refused, and will be tried again")
				r.stepBy(r.now.Add(eviction.PauseAfterRefusal))
				failed.Insert(o.key.Pool)
			}
		}
		if o.stillShort && !failed.Has(o.key.Pool) {
			r.stepBy(r.nextChance(o))
		}
	}
	return r.again
}

// nextChance returns when more may be evicted for a buffer that is still short, or the zero time.
func (r *Round) nextChance(o *order) time.Time {
	switch tokens := r.limiter.TokensAt(r.now); {
	case tokens < 1:
		return r.now.Add(time.Duration((1-tokens)/float64(r.limiter.Limit())*float64(time.Second)) + soon)
	case len(o.decisions) > 0 && !r.evictor.DryRun:
		// Some of the rate is left, as it is when pods have been reprieved.
		return r.now.Add(soon)
	}
	return o.spared.Until
}
