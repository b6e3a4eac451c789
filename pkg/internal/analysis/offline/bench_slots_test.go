//go:build unix

package offline

import (
	"slices"
	"strconv"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/analysis/snapshot"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
)

// BenchmarkWorkloadBuffers places the pods of the half-full case beside 16 buffers of four
// slots in the largest pool: plain ones, and then ones for workloads with rules of their own.
func BenchmarkWorkloadBuffers(b *testing.B) {
	for _, kind := range []string{"plain", "workload"} {
		b.Run("buffers="+kind, func(b *testing.B) {
			objects, pods := halfFull.build()
			keepBuffers(objects, kind == "workload")
			measure(b, objects, Options{Live: true}, pods, func(b *testing.B, c *Cluster, pod *v1.Pod, n int) {
				comeAndGo(b, c, pod, n)
				if n > 0 {
					return
				}
				book, err := c.Ledger()
				if err != nil {
					b.Fatal(err)
				}
				for _, buffer := range book.PlannedBuffers() {
					if len(buffer.Ready()) != 4 {
						b.Fatalf("buffer %s has %d slots", buffer.Name, len(buffer.Ready()))
					}
				}
			})
		})
	}
}

func keepBuffers(objects *snapshot.Snapshot, forWorkloads bool) {
	pool := fixture.Pool("h100")
	for i := range policy.MaxBuffers {
		app := "model-" + strconv.Itoa(i)
		replica := fixture.App(app).Namespace("team-0").Lane("interactive").GPUs(1).CPU("4").Memory("16Gi").Tolerate(string(fixture.NVIDIA))
		if i%2 == 0 {
			replica.Avoid(app, v1.LabelHostname)
		} else {
			replica.SpreadOver(v1.LabelTopologyZone, fixture.AppLabel)
		}
		if !forWorkloads {
			pool.Buffer(replica.Buffer(4))
			continue
		}
		pool.Buffer(replica.WorkloadBuffer(4))
		objects.Add(fixture.NewCluster(replica.Deployment(0)).Others[0])
	}
	at := slices.IndexFunc(objects.Pools, func(pool *v1alpha1.GPUPool) bool { return pool.Name == "h100" })
	objects.Pools[at].Spec.WarmBuffers = pool.Obj().Spec.WarmBuffers
}
