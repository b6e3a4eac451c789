package scheduler

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/util/compatibility"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	basecompatibility "k8s.io/component-base/compatibility"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/features"
)

func TestEmulateServer(t *testing.T) {
	for _, tc := range []struct {
		name   string
		server version.Info
		flag   string
		// outages is how many requests fail first.
		outages             int32
		want, logs, refusal string
	}{
		{name: "same", server: version.Info{Major: "1", Minor: "37"}, want: "1.37"},
		{name: "oldest", server: version.Info{Major: "1", Minor: "34"}, want: "1.34"},
		{name: "managed", server: version.Info{Major: "1", Minor: "35+", GitVersion: "v1.35.2-eks-1a2b3c"}, want: "1.35"},
		{name: "only a git version", server: version.Info{GitVersion: "v1.36.1+k3s1"}, want: "1.36"},
		{name: "itself emulating", server: version.Info{Major: "1", Minor: "37", EmulationMajor: "1", EmulationMinor: "35"}, want: "1.35"},
		{name: "down at first", server: version.Info{Major: "1", Minor: "34"}, outages: 1, want: "1.34", logs: "will try again"},
		{name: "too new", server: version.Info{Major: "1", Minor: "38"}, want: "1.37", logs: "newer than this gpulane supports"},
		{name: "too old", server: version.Info{Major: "1", Minor: "33"}, refusal: "the API server is Kubernetes 1.33, and this gpulane supports 1.34 to 1.37"},
		{name: "older by flag", server: version.Info{Major: "1", Minor: "37"}, flag: "1.35", want: "1.35"},
		{name: "newer by flag", server: version.Info{Major: "1", Minor: "34"}, flag: "1.36", refusal: "--emulated-version is 1.36, but the API server is Kubernetes 1.34"},
		{name: "no version", server: version.Info{GitVersion: "latest"}, refusal: "reading the API server's version"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var requests atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if requests.Add(1) <= tc.outages {
					w.WriteHeader(http.StatusServiceUnavailable)
				} else if err := json.NewEncoder(w).Encode(tc.server); err != nil {
					t.Error(err)
				}
			}))
			defer server.Close()

			registry := basecompatibility.NewComponentGlobalsRegistry()
			effective, gates := registry.ComponentGlobalsOrRegister(basecompatibility.DefaultKubeComponent,
				compatibility.DefaultBuildEffectiveVersion(), utilfeature.DefaultMutableFeatureGate.DeepCopy())
			opts := options.NewOptionsWithComponentGlobalsRegistry(registry)
			opts.Master = server.URL
			if tc.flag != "" {
				if err := opts.Flags.FlagSet("feature gate").Set(emulatedVersionFlag, tc.flag); err != nil {
					t.Fatal(err)
				}
			}
			if err := registry.Set(); err != nil {
				t.Fatal(err)
			}
			logger := ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true)))

			err := emulateServer(klog.NewContext(t.Context(), logger), opts, "")
			if tc.refusal != "" {
				if err == nil || !strings.Contains(err.Error(), tc.refusal) {
					t.Fatalf("got %v, want a refusal with %q", err, tc.refusal)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if got := effective.EmulationVersion().String(); got != tc.want {
				t.Errorf("emulating %s, want %s", got, tc.want)
			}
			// This is the gate whose API an older server lacks.
			if got, want := gates.Enabled(features.DRADeviceTaintRules), tc.want == "1.37"; got != want {
				t.Errorf("%s is %t, want %t", features.DRADeviceTaintRules, got, want)
			}
			if log := logger.GetSink().(ktesting.Underlier).GetBuffer().String(); !strings.Contains(log, tc.logs) {
				t.Errorf("the log lacks %q:\n%s", tc.logs, log)
			}
		})
	}
}
