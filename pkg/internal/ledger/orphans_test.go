package ledger

import (
	"testing"
	"time"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
)

func TestPodsOfARemovedNodeAreDischargedWhateverThePolicyHasDone(t *testing.T) {
	pool := func() *fixture.PoolBuilder {
		return fixture.Pool("a100").Models("A100").Buffer(fixture.Buffer("chat", v1alpha1.LaneInteractive, 1).During("09:00", "17:00", 2))
	}
	midnight := fixture.Now.Truncate(24 * time.Hour)
	for name, change := range map[string]func(*fed){
		"nothing":    func(*fed) {},
		"a schedule": func(book *fed) { book.SetPolicy(book.Policy().At(midnight.Add(12 * time.Hour))) },
		"an edit":    func(book *fed) { book.feed(fixture.NewCluster(pool(), fixture.Lane("other"))) },
	} {
		t.Run(name, func(t *testing.T) {
			cluster := fixture.NewCluster(pool(), fixture.Node("gone").GPUs("A100", 8), fixture.Pod("train").GPUs(3).On("gone"))
			book := newFed(cluster)
			book.SetPolicy(book.Policy().At(midnight))
			removed := book.Node("gone")
			book.RemoveNode("gone")

			discharge := book.ChargeOrphans(removed, cluster.Pods)
			if held := book.Pools()[0].UsedBy(v1alpha1.LaneBatch); held != 3 {
				t.Fatalf("the lane holds %d GPUs while its pod has no node, want 3", held)
			}
			change(book)
			discharge()
			if held := book.Pools()[0].UsedBy(v1alpha1.LaneBatch); held != 0 {
				t.Errorf("the lane holds %d GPUs once its pod has gone, want 0", held)
			}
		})
	}
}
