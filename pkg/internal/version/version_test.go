package version

import (
	"runtime/debug"
	"testing"
)

func TestDescribe(t *testing.T) {
	for _, tc := range []struct{ name, stamp, module, want string }{
		{"make", "v0.2.0-3-gabc", "v0.2.0", "v0.2.0-3-gabc"},
		{"go install", "", "v0.2.0", "v0.2.0"},
		{"neither", "", "", "(devel)"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := describe(tc.stamp, &debug.BuildInfo{
				Main: debug.Module{Version: tc.module},
				Deps: []*debug.Module{{Path: "k8s.io/api", Version: "v0.37.2"}, {Path: "k8s.io/kubernetes", Version: "v1.37.2"}},
			})
			if got.Version != tc.want || got.Kubernetes != "v1.37.2" {
				t.Errorf("got %s on %s, want %s on v1.37.2", got.Version, got.Kubernetes, tc.want)
			}
		})
	}
}
