package engine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	featuregatetesting "k8s.io/component-base/featuregate/testing"
	"k8s.io/klog/v2"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/utils/clock"
)

const header = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func load(t *testing.T, text string) (*config.KubeSchedulerConfiguration, error) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadConfig(path)
}

// start goes as far as the command does before it runs. The configuration that it
// returns has the profiles as the framework completed them.
func start(t *testing.T, text string) (*Engine, *config.KubeSchedulerConfiguration, error) {
	cfg, err := load(t, text)
	if err != nil {
		return nil, nil, err
	}
	plugins, err := NewPlugins(cfg, Environment{Clock: clock.RealClock{}})
	if err != nil {
		return nil, nil, err
	}
	ctx, client := klog.NewContext(t.Context(), logr.Discard()), fake.NewSimpleClientset()
	factory := informers.NewSharedInformerFactory(client, 0)
	var completed []config.KubeSchedulerProfile
	sched, err := scheduler.New(ctx, client, factory, nil, func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(cfg.Profiles...), scheduler.WithFrameworkOutOfTreeRegistry(plugins.Registry()),
		scheduler.WithBuildFrameworkCapturer(func(profile config.KubeSchedulerProfile) { completed = append(completed, profile) }))
	if err != nil {
		return nil, nil, err
	}
	e, err := New(ctx, plugins, sched, Options{})
	cfg.Profiles = completed
	return e, cfg, err
}

func TestDefaults(t *testing.T) {
	type summary struct {
		Lease, Profile string
		QPS            float32
		Burst          int32
	}
	ours := summary{"gpulane-scheduler", "gpulane", 1000, 2000}
	for text, want := range map[string]summary{
		``: ours,
		`leaderElection: {leaderElect: true, resourceNamespace: gpulane}`: ours,
		`leaderElection: {resourceName: ""}`:                              ours,
		`profiles: [{percentageOfNodesToScore: 10}]`:                      ours,
		`profiles: [{schedulerName: default-scheduler}]`:                  {ours.Lease, "default-scheduler", ours.QPS, ours.Burst},
		`leaderElection: {resourceName: mine}`:                            {"mine", ours.Profile, ours.QPS, ours.Burst},
		`clientConnection: {qps: 5}`:                                      {ours.Lease, ours.Profile, 5, ours.Burst},
	} {
		t.Run(text, func(t *testing.T) {
			e, cfg, err := start(t, header+text)
			if err != nil {
				t.Fatal(err)
			}
			if got := (summary{cfg.LeaderElection.ResourceName, cfg.Profiles[0].SchedulerName, cfg.ClientConnection.QPS, cfg.ClientConnection.Burst}); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
			if e.scoresAllNodes.Len() > 0 {
				t.Error("no pod would take the shortlist")
			}
		})
	}
}

func TestRefusedConfigurations(t *testing.T) {
	fit := func(args string) string { return `{name: GPUFit, args: ` + args + `}` }
	configured := func(entry string) string { return `profiles: [{pluginConfig: [` + entry + `]}]` }
	plugins := func(set string) string { return `profiles: [{plugins: {` + set + `}}]` }
	for _, tc := range []struct{ text, want string }{
		{`leaderElektion: {}`, `config.yaml:3: document 1: leaderElektion: unknown field (did you mean "leaderElection"?)`},
		{`leaderElection: {leaseDuration: 15}`, `config.yaml:3: document 1: leaderElection.leaseDuration: expected a duration such as 90s`},
		{`clientConnection: {qps: "5"}`, `clientConnection.qps: expected a number without quotes, got "5"`},
		{"parallelism: 1\nparallelism: 2", `config.yaml:4: document 1: parallelism: duplicate field`},
		{"leaderElection:\n\tleaderElect: true", `config.yaml:4: document 1: invalid YAML`},
		{"---\n" + header + "parallelism: 2", `config.yaml: expected only 1 KubeSchedulerConfiguration (kubescheduler.config.k8s.io/v1), found 2 KubeSchedulerConfiguration`},
		{"---\n{apiVersion: v1, kind: ConfigMap}", `found 1 ConfigMap (v1), 1 KubeSchedulerConfiguration`},
		{"# caf\xe9", `config.yaml: kube-scheduler cannot read it; save it as one plain YAML document in UTF-8`},
		{strings.Repeat("#", maxConfigBytes), `config.yaml: larger than the limit of 4 MiB`},
		{`parallelism: -1`, `config.yaml:3: parallelism: Invalid value`},
		{configured(`{name: GPUFitt}`), `config.yaml:3: profiles[0].pluginConfig[0].name: there is no plugin "GPUFitt" (did you mean "GPUFit"?)`},
		{configured(fit(`{costLabels: [a, b, c, d, e]}`)), `args of GPUFit: costLabels: 5 labels are more than the limit of 4`},
		{configured(fit(`{hideNodeDetail: true}`)), `config.yaml:3: profiles[0].pluginConfig[0].args.hideNodeDetail: unknown field (did you mean "hideNodeDetails"?)`},
		{configured(fit(`{models: [{name: X1, vendr: amd}]}`)), `args.models[0].vendr: unknown field (did you mean "vendor"?)`},
		{configured(fit(`{hideNodeDetails: "yes"}`)), `args.hideNodeDetails: expected true or false without quotes, got "yes"`},
		{configured(fit(`[]`)), `profiles[0].pluginConfig[0].args: expected a map`},
		{"profiles:\n- pluginConfig:\n  - name: Reclaim\n    args:\n      stuckAfter: 120", `config.yaml:7: profiles[0].pluginConfig[0].args.stuckAfter: expected a duration`},
		{configured(`{name: NodeResourcesFit, args: {scoringStrategy: {typ: MostAllocated}}}`), `args for plugin NodeResourcesFit: strict decoding error: unknown field "scoringStrategy.typ"`},
		{configured(fit(`{models: [{name: X1, vendor: acme}]}`)), `args of GPUFit: models[0].vendor: Invalid value`},
		{configured(`{name: Reclaim, args: {dryrun: true}}`), `args.dryrun: unknown field (did you mean "dryRun"?)`},
		{configured(`{name: Reclaim, args: {stuckAfter: 0s}}`), `stuckAfter: must be at least 1s`},
		{configured(`{name: Reclaim, args: {refillEvictionsPerMinute: 0}}`), `refillEvictionsPerMinute: must be at least 1`},
		{configured(`{name: Lanes, args: {rank: 1}}`), `profiles[0].pluginConfig[0].args.rank: unknown field`},
		{
			`profiles: [{pluginConfig: [` + fit(`{hideNodeDetails: true}`) + `]}, {schedulerName: second, pluginConfig: [` + fit(`{models: [{name: X1, vendor: amd}]}`) + `]}]`,
			`config.yaml:3: profiles[1].pluginConfig[0].args: they differ from those of an earlier profile`,
		},
		{plugins(`multiPoint: {enabled: [{name: DefaultPreemption}]}`), `profile gpulane: the plugin DefaultPreemption must be disabled`},
		{plugins(`filter: {disabled: [{name: WarmBuffer}]}`), `the plugin WarmBuffer must be enabled at filter`},
		{plugins(`multiPoint: {disabled: [{name: TaintToleration}]}`), `the plugin TaintToleration must be enabled at filter`},
		{
			plugins(`multiPoint: {disabled: [{name: IndexedInterPodAffinity}]}, preFilter: {disabled: [{name: InterPodAffinity}]}`),
			`the plugin InterPodAffinity needs its counts`,
		},
		{plugins(`reserve: {disabled: [{name: Lanes}]}`), `the plugin Lanes must be enabled at reserve`},
		{plugins(`multiPoint: {enabled: [{name: DefaultBinder}]}`), `the plugin Lanes must come first at bind`},
	} {
		t.Run(tc.want, func(t *testing.T) {
			if _, _, err := start(t, header+tc.text); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("the error is %v", err)
			}
		})
	}
}

func TestRefusedFeatureGate(t *testing.T) {
	featuregatetesting.SetFeatureGateDuringTest(t, utilfeature.DefaultFeatureGate, features.CoordinatedLeaderElection, true)
	if _, _, err := start(t, header); err == nil || !strings.Contains(err.Error(), "CoordinatedLeaderElection is not supported") {
		t.Errorf("the error is %v", err)
	}
}

func TestSoftPreferencesOfAProfileBypassTheShortlist(t *testing.T) {
	const inZone = `{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: `
	for entry, want := range map[string]bool{
		`pluginConfig: [{name: PodTopologySpread, args: {}}]`:                                                    false,
		`pluginConfig: [{name: PodTopologySpread, args: {defaultingType: System}}]`:                              true,
		`pluginConfig: [{name: PodTopologySpread, args: {defaultConstraints: [` + inZone + `DoNotSchedule}]}}]`:  false,
		`pluginConfig: [{name: PodTopologySpread, args: {defaultConstraints: [` + inZone + `ScheduleAnyway}]}}]`: true,
		`plugins: {score: {enabled: [{name: ImageLocality, weight: 3}]}}`:                                        true,
		`plugins: {score: {enabled: [{name: NodeResourcesFit}]}}`:                                                true,
	} {
		e, _, err := start(t, header+`profiles: [{`+entry+`}]`)
		if err != nil {
			t.Fatalf("%s: %v", entry, err)
		}
		if got := e.scoresAllNodes.Has("gpulane"); got != want {
			t.Errorf("%s: bypassed: %t, want %t", entry, got, want)
		}
	}
}

// --write-config-to exits the process, so the test encodes as that flag does.
func TestWrittenConfigurationLoadsAgain(t *testing.T) {
	yaml, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeYAML)
	encoder := scheme.Codecs.EncoderForVersion(yaml.Serializer, configv1.SchemeGroupVersion)
	text := header + `profiles: [{pluginConfig: [{name: GPUFit, args: {hideNodeDetails: true, resources: [{name: example.com/gpu, vendor: acme}]}}]}]`
	var written [2]string
	for i := range written {
		e, cfg, err := start(t, text)
		if err != nil {
			t.Fatalf("%v, from:\n%s", err, text)
		}
		if vendor, _ := e.Catalogue.VendorOf("example.com/gpu"); vendor != "acme" || !e.wording.HideNodeDetails {
			t.Errorf("the arguments are not in force, from:\n%s", text)
		}
		data, err := runtime.Encode(encoder, cfg)
		if err != nil {
			t.Fatal(err)
		}
		text, written[i] = string(data), string(data)
	}
	if diff := cmp.Diff(written[0], written[1]); diff != "" {
		t.Errorf("the configuration changes when it is loaded again (-first +second):\n%s", diff)
	}
}
