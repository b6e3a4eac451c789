package input

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Holdout is demand to search on, and other demand to check the answer on.
type Holdout struct {
	Search, Check *Workload
	// Method completes "checked on ...".
	Method string
}

// ErrNoHoldout is the error for demand of which there is only one version.
var ErrNoHoldout = errors.New("there is no other demand to check on: nothing is drawn at random, and recorded pods all arrive at once")

// Holdout draws a scenario again with another seed, and splits a trace in
// time. A scenario with a trace in it gets both.
func (w *Workload) Holdout() (Holdout, error) {
	redrawn := w.redraw()
	if middle, ok := w.middle(); ok {
		return Holdout{
			Search: w.before(middle),
			Check:  redrawn.from(middle),
			Method: fmt.Sprintf("the later half of the trace's arrivals, from %s on", middle.Round(time.Second)),
		}, nil
	}
	if len(w.Backlogs) == 0 && slices.Equal(w.Pods, redrawn.Pods) {
		return Holdout{}, ErrNoHoldout
	}
	return Holdout{Search: w, Check: redrawn, Method: "the same scenario with the next seed"}, nil
}

// redraw returns the workload that the next seed gives.
func (w *Workload) redraw() *Workload {
	next := *w
	next.Pods = slices.DeleteFunc(slices.Clone(w.Pods), func(p Pod) bool { return p.generated })
	next.generators = slices.Clone(w.generators)
	for i := range next.generators {
		next.generators[i].seed++
	}
	next.Pods = append(generate(next.generators, w.Horizon), next.Pods...)
	sortByArrival(next.Pods)
	next.Backlogs = slices.Clone(w.Backlogs)
	for i := range next.Backlogs {
		next.Backlogs[i].Seed++
	}
	return &next
}

// middle returns the time that halves the recorded arrivals. Half the span
// would not do: a trace may be nearly empty for months.
func (w *Workload) middle() (time.Duration, bool) {
	var arrivals []time.Duration
	for _, pod := range w.Pods {
		if !pod.generated && !pod.AlreadyRunning && (w.Horizon == 0 || pod.Arrival < w.Horizon) {
			arrivals = append(arrivals, pod.Arrival)
		}
	}
	for _, arrival := range arrivals[len(arrivals)/2:] {
		if arrival > arrivals[0] {
			return arrival, true
		}
	}
	return 0, false
}

func (w *Workload) before(end time.Duration) *Workload {
	part := *w
	part.Pods = slices.DeleteFunc(slices.Clone(w.Pods), func(p Pod) bool { return p.Arrival >= end })
	part.Failures = slices.DeleteFunc(slices.Clone(w.Failures), func(f Failure) bool { return f.At >= end })
	if w.Horizon > 0 {
		part.Horizon = end
	}
	return &part
}

// from returns what happens from start on, which becomes time 0. Pods that
// would be running then, had none waited, are there already.
func (w *Workload) from(start time.Duration) *Workload {
	part := *w
	part.Pods, part.Failures, part.generators = nil, nil, nil
	if w.Horizon > 0 {
		part.Horizon -= start
	}
	for _, pod := range w.Pods {
		pod.AlreadyRunning = pod.Arrival < start
		if shift(&pod.Arrival, &pod.Duration, start) {
			part.Pods = append(part.Pods, pod)
		}
	}
	for _, failure := range w.Failures {
		if shift(&failure.At, &failure.Duration, start) {
			part.Failures = append(part.Failures, failure)
		}
	}
	return &part
}

// shift moves a period's origin to start, and reports whether any of it is left.
func shift(begin, length *time.Duration, start time.Duration) bool {
	past := start - *begin
	*begin = max(-past, 0)
	if past <= 0 || *length == Forever {
		return true
	}
	*length -= past
	return *length > 0
}
