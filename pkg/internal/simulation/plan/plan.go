package plan

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/simulation"
	"github.com/gpulane/gpulane/pkg/internal/simulation/input"
)

// Problem is demand, targets, and what may be changed to meet them.
type Problem struct {
	// Setup is the fleet, demand and policy to start from.
	Setup   simulation.Setup
	Targets []Target
	// Pool is the one to size. By default it is that with the most GPUs.
	Pool string
	// KeepNodes leaves the fleet as it is, and sizes only the buffer.
	KeepNodes bool
	// SkipCheck searches on all of the demand, and holds none back.
	SkipCheck bool
	// Trying, if set, is told of each replay, and returns its Progress.
	Trying func(nodes, buffer int) func(done float64)
}

// mostNodes bounds the growth of a group.
func (p *Problem) mostNodes(now int) int {
	const mostTimes, orAtLeast = 8, 64
	if p.KeepNodes {
		return now
	}
	return min(max(mostTimes*now, orAtLeast), input.MaxNodes)
}

// Search answers a problem. The same problem gets the same answer.
func Search(ctx context.Context, problem Problem) (*Result, error) {
	if len(problem.Targets) == 0 {
		return nil, errors.New("there is no target to plan for")
	}
	space, err := newSpace(&problem)
	if err != nil {
		return nil, err
	}
	holdout := input.Holdout{Search: problem.Setup.Workload}
	if !problem.SkipCheck {
		if holdout, err = problem.Setup.Workload.Holdout(); err != nil {
			return nil, fmt.Errorf("holding back demand to check the answer on: %w", err)
		}
	}
	s := &search{space: space, problem: &problem, demands: []*input.Workload{holdout.Search}, replays: map[point][]*simulation.Result{}}
	fewest := min(1, space.group.Count)
	if problem.KeepNodes {
		fewest = space.group.Count
	}
	if s.find(ctx, point{nodes: space.group.Count}, fewest); s.err != nil {
		return nil, s.err
	}
	var check *Check
	if holdout.Check != nil && s.meetsAll(s.best()) {
		if check = s.check(ctx, holdout); s.err != nil {
			return nil, s.err
		}
	}
	return s.result(check)
}

// check replays the answer on other demand, and raises it if it misses there.
func (s *search) check(ctx context.Context, holdout input.Holdout) *Check {
	check, first := &Check{Demand: holdout.Method}, s.best()
	s.demands = append(s.demands, holdout.Check)
	if s.try(ctx, first); s.err == nil && !s.meetsAll(first) {
		check.Missed = new(s.candidate(first))
		s.find(ctx, first, first.nodes)
	}
	if s.err == nil {
		check.Scores = s.scores(s.replays[s.best()][1])
		check.Met = allMet(check.Scores)
	}
	return check
}

func (s *search) result(check *Check) (*Result, error) {
	best := s.best()
	result := &Result{Answer: s.candidate(best), Check: check, Replay: s.replays[best][0]}
	result.Met = result.Answer.Met
	for _, target := range s.problem.Targets {
		result.Targets = append(result.Targets, target.String())
	}
	for _, at := range s.tried() {
		// A cheaper point that passed, but only on the first demand, would contradict the answer.
		if len(s.replays[at]) == len(s.demands) || !s.meetsAll(at) || check.Missed == nil {
			result.Candidates = append(result.Candidates, s.candidate(at))
		}
	}
	result.Verdict, result.Advice = s.verdict(best), s.advice(best)
	if !result.Met {
		return result, nil
	}
	var err error
	result.Policy, err = s.manifests(best.buffer)
	return result, err
}

func (s *search) verdict(best point) string {
	answer := s.candidate(best)
	fleet := fmt.Sprintf("%s (%s)", count(answer.Nodes, "node"), count(int(answer.GPUs), "GPU"))
	switch change := best.nodes - s.group.Count; {
	case change > 0:
		fleet += fmt.Sprintf(", %d more than now,", change)
	case change < 0:
		fleet += fmt.Sprintf(", %d fewer than now,", -change)
	default:
		fleet += ", as now,"
	}
	buffer := "no warm buffer"
	if best.buffer > 0 {
		buffer = fmt.Sprintf("%s for %s", count(best.buffer, "warm slot"), s.buffer.Lane)
	}
	if !answer.Met {
		return fmt.Sprintf("Nothing that was tried meets every target. The closest is %s with %s.", fleet, buffer)
	}
	return fmt.Sprintf("Run %s with %s.", fleet, buffer)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// manifests returns the objects to apply, with nothing that a server would fill in.
func (s *search) manifests(slots int) (string, error) {
	type manifest struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Metadata   map[string]string `json:"metadata"`
		Spec       any               `json:"spec"`
	}
	var objects []manifest
	add := func(kind, name string, spec any) {
		objects = append(objects, manifest{v1alpha1.GroupVersion.String(), kind, map[string]string{"name": name}, spec})
	}
	setup := s.setup(point{buffer: slots}, s.base.Workload)
	// A snapshot's lanes are in the cluster already.
	setup.Start = nil
	for _, lane := range setup.Cluster().Lanes {
		add("Lane", lane.Name, lane.Spec)
	}
	add("GPUPool", s.pool.Name, s.poolWith(slots).Spec)

	documents := make([]string, len(objects))
	for i, object := range objects {
		text, err := yaml.Marshal(object)
		if err != nil {
			return "", err
		}
		documents[i] = string(text)
	}
	return strings.Join(documents, "---\n"), nil
}
