package report

import (
	"fmt"

	"github.com/gpulane/gpulane/pkg/internal/simulation/plan"
)

func answerOfPlan(result *plan.Result) answer {
	chosen := &result.Answer
	a := answer{
		Verdict: result.Verdict, Doubtful: !result.Met, Advice: result.Advice, Policy: result.Policy,
		Summary: targetsOf(result),
		Tiles: []tile{
			{count(chosen.GPUs), "GPUs, in " + plural(chosen.Nodes, "node")},
			{count(chosen.Buffer), "warm slots"},
			{percent(chosen.GPUHours.Unallocated()), "unallocated, warm included"},
			{count(chosen.Evictions), fmt.Sprintf("evictions, %s GPU-hours lost", amount(chosen.LostGPUHours))},
			costTile(result),
		},
	}
	if !result.Met {
		a.Details = append(a.Details, "The figures below are those of the candidate that came closest.")
	}
	switch check := result.Check; {
	case check == nil:
	case check.Met:
		a.Details = append(a.Details, fmt.Sprintf("It also meets every target on demand that the search didn't see: %s.", check.Demand))
	default:
		a.Doubtful = true
		a.Details = append(a.Details, fmt.Sprintf("It misses a target on demand that the search didn't see: %s.", check.Demand))
	}
	return a
}

func costTile(result *plan.Result) tile {
	var period string
	if result.Replay != nil {
		period = " in " + duration(result.Replay.Seconds)
	}
	if cost := result.Answer.Cost; cost != nil {
		return tile{amount(*cost), "cost" + period}
	}
	return tile{amount(result.Answer.GPUHours.Total), "GPU-hours" + period + "; a price is missing"}
}

func targetsOf(result *plan.Result) table {
	t := table{Headings: []string{"Target", "Wanted", "Started in time"}}
	if result.Check != nil {
		t.Headings = append(t.Headings, "On unseen demand")
	}
	for i, score := range result.Answer.Scores {
		row := append(cells(score.Target, percent(score.Wanted)), scoreCell(score))
		if result.Check != nil && i < len(result.Check.Scores) {
			row = append(row, scoreCell(result.Check.Scores[i]))
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func scoreCell(score plan.Score) cell {
	if score.Met {
		return cell{percent(score.Share), met}
	}
	return cell{percent(score.Share), missed}
}

func candidatesOf(result *plan.Result) table {
	t := table{Headings: []string{"Fleet", "Warm slots"}}
	for _, score := range result.Answer.Scores {
		t.Headings = append(t.Headings, score.Target)
	}
	t.Headings = append(t.Headings, "Unallocated", "Evictions", "Cost")
	for _, candidate := range result.Candidates {
		row := cells(fleetName(&candidate), count(candidate.Buffer))
		if candidate.Nodes == result.Answer.Nodes && candidate.Buffer == result.Answer.Buffer {
			row[0].Mark, row[1].Mark = best, best
		}
		for _, score := range candidate.Scores {
			row = append(row, scoreCell(score))
		}
		bill := amount(candidate.GPUHours.Total) + " GPU-hours"
		if candidate.Cost != nil {
			bill = money(*candidate.Cost)
		}
		t.Rows = append(t.Rows, append(row, cells(percent(candidate.GPUHours.Unallocated()), count(candidate.Evictions), bill)...))
	}
	return t
}

func fleetName(candidate *plan.Candidate) string {
	return plural(candidate.Nodes, "node") + ", " + plural(candidate.GPUs, "GPU")
}
