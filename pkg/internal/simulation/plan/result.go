// Package plan searches for the cheapest fleet and warm buffer that meet targets
// for waiting, by replaying demand.
package plan

import (
	"github.com/gpulane/gpulane/pkg/internal/simulation"
)

// Result is a search and its answer.
type Result struct {
	// Targets are as a user would write them, such as "interactive:99%<=5s".
	Targets []string `json:"targets"`
	// Met is false if no candidate met every target.
	Met bool `json:"met"`
	// Verdict is the answer in a sentence.
	Verdict string `json:"verdict"`
	// Answer is the cheapest candidate that met the targets, or else the closest.
	Answer Candidate `json:"answer"`
	// Candidates are all that were tried, by nodes and then buffer size.
	Candidates []Candidate `json:"candidates"`
	// Check is nil if no candidate met the targets, or all demand was searched on.
	Check *Check `json:"check,omitempty"`
	// Advice says what would help where more GPUs would not.
	Advice []string `json:"advice,omitempty"`
	// Policy is YAML to apply: the GPUPool, and the Lanes that it needs.
	Policy string `json:"policy,omitempty"`
	// Replay is that of the answer.
	Replay *simulation.Result `json:"replay"`
}

// Candidate is a fleet and a buffer, and how the demand fared on them.
type Candidate struct {
	// Nodes and GPUs are those of the whole fleet.
	Nodes int   `json:"nodes"`
	GPUs  int64 `json:"gpus"`
	// Buffer is the number of warm slots.
	Buffer int  `json:"buffer"`
	Met    bool `json:"met"`
	// Scores follow the order of the targets.
	Scores       []Score             `json:"scores"`
	GPUHours     simulation.GPUHours `json:"gpuHours"`
	Evictions    int                 `json:"evictions"`
	LostGPUHours float64             `json:"lostGPUHours"`
	// Cost is the fleet's bill for the replay. It is nil if a price is missing.
	Cost *float64 `json:"cost,omitempty"`
}

// Score is how a lane did against a target.
type Score struct {
	Target string `json:"target"`
	Lane   string `json:"lane"`
	// Share of the lane's pods started within the target's time, and Wanted should have. Both are from 0 to 1.
	Share  float64         `json:"share"`
	Wanted float64         `json:"wanted"`
	Met    bool            `json:"met"`
	Wait   simulation.Wait `json:"wait"`
}

// Check is the answer's replay on demand that the search didn't see.
type Check struct {
	// Demand says what that was, such as "the scenario with another seed".
	Demand string  `json:"demand"`
	Met    bool    `json:"met"`
	Scores []Score `json:"scores"`
	// Missed is the search's first answer, if that missed a target here. The answer
	// was then raised to hold on this demand too, which makes it no independent check.
	Missed *Candidate `json:"missed,omitempty"`
}
