package ledger

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/internal/testing/reference"
)

// The pool is large enough for its lines to be mended as pods come and go, where a small one's are made afresh.
func TestCoverageThatFollowsChangesEqualsAFreshOne(t *testing.T) {
	reference.Check(t, 40, func(t *rapid.T) {
		cluster := fixture.MixedFleet{Nodes: 96, Full: 0.3, Teams: 2}.Cluster()
		book, byNode := newFed(cluster), cluster.PodsByNode()
		compare := func() {
			for _, pool := range book.Pools() {
				followed, lines := pool.Coverage(), pool.seniority
				pool.coverage, pool.seniority = nil, nil
				fresh := pool.Coverage()
				pool.seniority = lines
				if !maps.Equal(followed.covered, fresh.covered) || !maps.Equal(followed.ByLane, fresh.ByLane) || followed.Reclaimable != fresh.Reclaimable {
					t.Fatalf("pool %s covers %d pods with %v, and afresh %d with %v", pool.Name, len(followed.covered), followed.ByLane, len(fresh.covered), fresh.ByLane)
				}
			}
		}
		someNode, created := rapid.SampledFrom(cluster.Nodes[:8]), 0
		t.Repeat(map[string]func(*rapid.T){
			"start": func(t *rapid.T) {
				created++
				node := someNode.Draw(t, "node")
				pod := fixture.Pod("new-" + strconv.Itoa(created)).Namespace("team-" + strconv.Itoa(created%2)).GPUs(rapid.IntRange(1, 4).Draw(t, "gpus"))
				if gang := rapid.IntRange(0, 2).Draw(t, "gang"); gang > 0 {
					pod.In(strconv.Itoa(gang))
				}
				byNode[node.Name] = append(byNode[node.Name], pod.Age(time.Duration(rapid.IntRange(0, 30).Draw(t, "age"))*time.Hour).On(node.Name).Obj())
				book.SetNode(node, byNode[node.Name])
			},
			"end": func(t *rapid.T) {
				node := someNode.Draw(t, "node")
				byNode[node.Name] = slices.DeleteFunc(slices.Clone(byNode[node.Name]), func(*v1.Pod) bool { return rapid.Bool().Draw(t, "ends") })
				book.SetNode(node, byNode[node.Name])
			},
			"remove a node": func(t *rapid.T) { book.RemoveNode(someNode.Draw(t, "node").Name) },
			"what if": func(t *rapid.T) {
				if node := book.Node(someNode.Draw(t, "node").Name); node != nil {
					txn := book.Begin()
					defer txn.RollBack()
					txn.Remove(slices.Collect(node.Occupants))
					compare()
				}
			},
			"compare": func(*rapid.T) { compare() },
		})
	})
}
