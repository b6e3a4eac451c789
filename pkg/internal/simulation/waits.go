package simulation

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/gpulane/gpulane/pkg/internal/diagnosis"
)

var bucketBounds = []struct {
	label string
	upTo  time.Duration
}{
	{"at once", 0}, {"≤ 5s", 5 * time.Second}, {"≤ 30s", 30 * time.Second}, {"≤ 2m", 2 * time.Minute},
	{"≤ 10m", 10 * time.Minute}, {"≤ 1h", time.Hour}, {"≤ 6h", 6 * time.Hour},
}

// tally collects what befalls one lane's pods.
type tally struct {
	// waits and loaded are in seconds, and infinite for pods that never started.
	waits, loaded []float64
	hasLoadTime   bool
	evictions     int
	lostGPUHours  float64
	// reasons are in pod-seconds.
	reasons map[diagnosis.Code]float64
}

func (r *replay) tally(lane string) *tally {
	if r.tallies[lane] == nil {
		r.tallies[lane] = &tally{reasons: map[diagnosis.Code]float64{}}
	}
	return r.tallies[lane]
}

func (t *tally) started(waited, loadTime time.Duration) {
	t.waits, t.loaded = append(t.waits, seconds(waited)), append(t.loaded, seconds(waited+loadTime))
	t.hasLoadTime = t.hasLoadTime || loadTime > 0
}

func (t *tally) neverStarted() {
	t.waits, t.loaded = append(t.waits, math.Inf(1)), append(t.loaded, math.Inf(1))
}

func (t *tally) lane(name string) Lane {
	slices.Sort(t.waits)
	lane := Lane{Name: name, Pods: len(t.waits), Wait: percentiles(t.waits), Evictions: t.evictions, LostGPUHours: rounded(t.lostGPUHours), waits: t.waits}
	started := countUpTo(t.waits, math.MaxFloat64)
	lane.Unplaced, lane.AtOnce = lane.Pods-started, rounded(lane.StartedWithin(0))
	if t.hasLoadTime {
		slices.Sort(t.loaded)
		lane.Loaded = new(percentiles(t.loaded))
	}
	var counted int
	for _, bound := range bucketBounds {
		upTo := countUpTo(t.waits, bound.upTo.Seconds())
		lane.Histogram, counted = append(lane.Histogram, Bucket{bound.label, new(bound.upTo.Seconds()), upTo - counted}), upTo
	}
	lane.Histogram = append(lane.Histogram, Bucket{Label: "longer", Pods: started - counted})
	for code, podSeconds := range t.reasons {
		lane.Reasons = append(lane.Reasons, Reason{code, math.Round(podSeconds*1000) / 1000})
	}
	slices.SortFunc(lane.Reasons, func(a, b Reason) int {
		return cmp.Or(cmp.Compare(b.PodSeconds, a.PodSeconds), cmp.Compare(a.Code, b.Code))
	})
	return lane
}

// StartedWithin returns the share of the lane's pods that waited at most so long, or 0 if it has none.
func (l *Lane) StartedWithin(limit time.Duration) float64 {
	return float64(countUpTo(l.waits, limit.Seconds())) / float64(max(1, len(l.waits)))
}

// Lane returns how a lane fared. One that had no pods is empty.
func (r *Result) Lane(name string) *Lane {
	if i := slices.IndexFunc(r.Lanes, func(lane Lane) bool { return lane.Name == name }); i >= 0 {
		return &r.Lanes[i]
	}
	return &Lane{Name: name}
}

func countUpTo(sorted []float64, limit float64) int {
	return sort.Search(len(sorted), func(i int) bool { return sorted[i] > limit })
}

// percentiles are by nearest rank, so each is a wait that some pod had.
func percentiles(sorted []float64) Wait {
	at := func(percent int) *float64 {
		rank := (len(sorted)*percent + 99) / 100
		if rank == 0 || math.IsInf(sorted[rank-1], 1) {
			return nil
		}
		return new(sorted[rank-1])
	}
	return Wait{at(50), at(95), at(99)}
}
