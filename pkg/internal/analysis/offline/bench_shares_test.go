//go:build unix

package offline

import (
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/analysis/snapshot"
)

// BenchmarkFairShare decides among 1,000 namespaces: with no quotas, and then with a weight for each and 50 groups.
func BenchmarkFairShare(b *testing.B) {
	for _, tc := range []benchCase{halfFull, noRoom, preempting} {
		tc.teams = 1000
		for _, kind := range []string{"none", "weighted"} {
			b.Run("case="+tc.name+"/shares="+kind, func(b *testing.B) {
				objects, pods := tc.build()
				for _, pool := range objects.Pools {
					pool.Spec.Quotas = nil
				}
				if kind == "weighted" {
					weighInGroups(objects, 50)
				}
				measure(b, objects, Options{Live: true}, pods, tc.attempt)
			})
		}
	}
}

func weighInGroups(objects *snapshot.Snapshot, groups int) {
	var quotas []v1alpha1.Quota
	groupOf := func(i int) string { return "group-" + strconv.Itoa(i%groups) }
	for i, namespace := range objects.Namespaces {
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, fixture.GroupLabel, groupOf(i))
		quotas = append(quotas, v1alpha1.Quota{Name: namespace.Name, Namespace: namespace.Name, Weight: new(int32(1 + i%5))})
	}
	for i := range groups {
		quotas = append(quotas, fixture.Pool("").Group(v1alpha1.Quota{Name: groupOf(i), Weight: new(int32(1 + i%3))}).Obj().Spec.Quotas...)
	}
	for _, pool := range objects.Pools {
		pool.Spec.FairShare = &v1alpha1.FairShare{Reclaim: true}
		pool.Spec.Quotas = quotas
	}
}
