package input

import (
	"strconv"
	"time"
)

// Backlog is an endless supply of pods. The replay keeps Waiting of them
// waiting, by adding the next whenever one starts.
type Backlog struct {
	Name    string
	Waiting int
	*Template
	Durations Distribution
	Seed      uint64
}

// Pod returns the i-th pod, counted from 0. It is the same whenever it
// arrives, so that all policies meet the same work.
func (b Backlog) Pod(i int, arrival time.Duration) Pod {
	return Pod{
		Name:     b.Name + "-" + strconv.Itoa(i),
		Arrival:  arrival,
		Duration: b.Durations.draw(newStream(b.Seed, b.Name, uint64(i))),
		Template: b.Template,
	}
}
