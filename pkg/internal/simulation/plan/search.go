package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/gpulane/gpulane/pkg/internal/simulation"
	"github.com/gpulane/gpulane/pkg/internal/simulation/input"
)

// probes is how many points are replayed side by side. It is not the number of
// processors, since the answer must not depend on the machine.
const probes = 2

// search tries points on some demands, and remembers every replay.
type search struct {
	*space
	problem *Problem
	demands []*input.Workload
	// replays has, for each point that was tried, the first few demands' results.
	replays map[point][]*simulation.Result
	// err ends the search: once it is set, no point passes.
	err error
}

// find looks for the fewest nodes, and then the smallest buffer, from a point
// onwards. Waits in the buffer's lane fall as it grows, and those of all lanes as
// nodes are added; so each of the two is found by bisection with the other held.
func (s *search) find(ctx context.Context, from point, fewestNodes int) {
	mostNodes := s.problem.mostNodes(s.group.Count)
	at, found := from, false
	for {
		at.buffer, found = s.least(ctx, from.buffer-1, growing(from.buffer, s.mostSlots(at.nodes), 4), s.withBuffer(at), s.meetsBuffered)
		if found || at.nodes >= mostNodes || s.err != nil {
			break
		}
		at.nodes = min(mostNodes, max(2*at.nodes, 1))
	}
	if !found {
		return
	}
	guesses := []int{at.nodes}
	if s.try(ctx, at); !s.meetsAll(at) {
		guesses = growing(at.nodes, mostNodes, 1.5)
	}
	withNodes := func(nodes int) point { return point{nodes, at.buffer} }
	if at.nodes, found = s.least(ctx, fewestNodes-1, guesses, withNodes, s.meetsAll); found && at.nodes > from.nodes {
		s.least(ctx, -1, []int{at.buffer}, s.withBuffer(at), s.meetsAll)
	}
}

func (s *search) withBuffer(at point) func(int) point {
	return func(buffer int) point { return point{at.nodes, buffer} }
}

// growing returns numbers from first to last, each about so many times the one before.
func growing(first, last int, factor float64) []int {
	numbers := []int{min(first, last)}
	for n := first; n < last; {
		n = min(last, max(n+1, int(float64(n)*factor)))
		numbers = append(numbers, n)
	}
	return numbers
}

// least returns the smallest number above failing whose point passes. It goes
// through the guesses until one does, and then narrows the gap.
func (s *search) least(ctx context.Context, failing int, guesses []int, pointOf func(int) point, passes func(point) bool) (passing int, found bool) {
	for s.err == nil {
		numbers := guesses[:min(probes, len(guesses))]
		if guesses = guesses[len(numbers):]; found {
			numbers = between(failing, passing)
		}
		if len(numbers) == 0 {
			break
		}
		points := make([]point, len(numbers))
		for i, n := range numbers {
			points[i] = pointOf(n)
		}
		s.try(ctx, points...)
		for i, n := range numbers {
			if s.err == nil && passes(points[i]) {
				passing, found = n, true
				break
			}
			failing = n
		}
	}
	return passing, found
}

// between returns numbers that divide a gap evenly.
func between(low, high int) (numbers []int) {
	for i := 1; i <= probes; i++ {
		if n := low + ((high-low)*i+probes/2)/(probes+1); low < n && n < high {
			numbers = append(numbers, n)
		}
	}
	return slices.Compact(numbers)
}

// try replays the points on each demand that they have not met yet.
func (s *search) try(ctx context.Context, points ...point) {
	var setups []simulation.Setup
	var of []point
	for _, at := range points {
		for _, demand := range s.demands[len(s.replays[at]):] {
			setup := s.setup(at, demand)
			if s.problem.Trying != nil {
				setup.Progress = s.problem.Trying(at.nodes, at.buffer)
			}
			setups, of = append(setups, setup), append(of, at)
		}
	}
	results, err := simulation.RunAll(ctx, setups)
	if s.err = cmp.Or(s.err, err); s.err != nil {
		return
	}
	for i, result := range results {
		s.replays[of[i]] = append(s.replays[of[i]], result)
	}
}

// scores returns each target's worst score among some replays.
func (s *search) scores(replays ...*simulation.Result) []Score {
	scores := make([]Score, len(s.problem.Targets))
	for i, target := range s.problem.Targets {
		for j, replay := range replays {
			if score := target.score(replay); j == 0 || score.Share < scores[i].Share {
				scores[i] = score
			}
		}
	}
	return scores
}

func allMet(scores []Score) bool {
	return !slices.ContainsFunc(scores, func(score Score) bool { return !score.Met })
}

func (s *search) meetsAll(at point) bool { return allMet(s.scores(s.replays[at]...)) }

func (s *search) meetsBuffered(at point) bool {
	return allMet(slices.DeleteFunc(s.scores(s.replays[at]...), func(score Score) bool { return score.Lane != s.buffer.Lane }))
}

// tried returns the points, cheapest first.
func (s *search) tried() []point {
	return slices.SortedFunc(maps.Keys(s.replays), func(a, b point) int {
		return cmp.Or(cmp.Compare(a.nodes, b.nodes), cmp.Compare(a.buffer, b.buffer))
	})
}

// best returns the cheapest of the points that fall least short on all demands.
func (s *search) best() point {
	complete := slices.DeleteFunc(s.tried(), func(at point) bool { return len(s.replays[at]) < len(s.demands) })
	shortfall := func(at point) (sum float64) {
		for _, score := range s.scores(s.replays[at]...) {
			if !score.Met {
				sum += score.Wanted - score.Share
			}
		}
		return sum
	}
	return slices.MinFunc(complete, func(a, b point) int { return cmp.Compare(shortfall(a), shortfall(b)) })
}

func (s *search) candidate(at point) Candidate {
	replay, scores := s.replays[at][0], s.scores(s.replays[at]...)
	candidate := Candidate{
		Nodes: replay.Nodes, GPUs: replay.GPUs, Buffer: at.buffer, Met: allMet(scores), Scores: scores,
		GPUHours: replay.GPUHours, Evictions: replay.Evictions, LostGPUHours: replay.LostGPUHours,
	}
	if bill := replay.Cost[0].Total; bill.Cost != nil && bill.UnpricedGPUHours == 0 {
		candidate.Cost = new(bill.Cost.Float())
	}
	return candidate
}
