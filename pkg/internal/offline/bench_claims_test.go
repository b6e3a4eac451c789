//go:build unix

package offline

import (
	"testing"

	"github.com/gpulane/gpulane/pkg/internal/fixture"
)

func BenchmarkClaim(b *testing.B) {
	for _, tc := range []struct {
		name    string
		full    float64
		attempt attemptFunc
	}{
		{"half-full", 0.5, placeAndRemove},
		{"98%-full", 0.98, placeAndRemove},
		{"no-room", 1, failAndExplain},
	} {
		b.Run("case="+tc.name, func(b *testing.B) {
			fleet := fixture.Fleet{Nodes: 1000, Full: tc.full}
			pods := fleet.Arrivals(benchPods)
			compare(b, fleet.Cluster().With(fleet.Policy()...).ThroughDRA(pods), pods, tc.attempt)
		})
	}
}
