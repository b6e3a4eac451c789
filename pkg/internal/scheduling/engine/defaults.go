package engine

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	upstreamv1 "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/upstream"
	gangplugin "github.com/gpulane/gpulane/pkg/plugins/gang"
	"github.com/gpulane/gpulane/pkg/plugins/gpufit"
	"github.com/gpulane/gpulane/pkg/plugins/lanes"
	"github.com/gpulane/gpulane/pkg/plugins/reclaim"
	"github.com/gpulane/gpulane/pkg/plugins/warmbuffer"
)

// Defaults that differ from upstream's, whose client binds about 50 pods a second.
const (
	LeaseName   = "gpulane-scheduler"
	ClientQPS   = 1000
	ClientBurst = 2000
)

// SetDefaults fills what a configuration omits: with our defaults, then upstream's.
func SetDefaults(cfg *configv1.KubeSchedulerConfiguration) {
	if cfg.LeaderElection.ResourceName == "" {
		cfg.LeaderElection.ResourceName = LeaseName
	}
	if cfg.ClientConnection.QPS == 0 {
		cfg.ClientConnection.QPS = ClientQPS
	}
	if cfg.ClientConnection.Burst == 0 {
		cfg.ClientConnection.Burst = ClientBurst
	}
	if len(cfg.Profiles) == 0 {
		cfg.Profiles = []configv1.KubeSchedulerProfile{{}}
	}
	for i := range cfg.Profiles {
		defaultProfile(&cfg.Profiles[i])
	}
	upstreamv1.SetObjectDefaults_KubeSchedulerConfiguration(cfg)
}

func defaultProfile(profile *configv1.KubeSchedulerProfile) {
	if profile.SchedulerName == nil {
		profile.SchedulerName = ptr.To(v1alpha1.SchedulerName)
	}
	if profile.Plugins == nil {
		profile.Plugins = &configv1.Plugins{}
	}
	plugins := profile.Plugins

	// What a pod asks for outweighs packing, and packing outweighs a cached image.
	for _, plugin := range []configv1.Plugin{
		weighted(names.TaintToleration, 15), weighted(names.NodeAffinity, 10),
		weighted(names.PodTopologySpread, 10), weighted(names.InterPodAffinity, 10),
	} {
		if !mentions(&plugins.MultiPoint, plugin.Name) {
			enable(&plugins.Score, plugin)
		}
	}
	enable(&plugins.MultiPoint, weighted(gpufit.Name, 2), configv1.Plugin{Name: lanes.Name}, configv1.Plugin{Name: warmbuffer.Name},
		configv1.Plugin{Name: gangplugin.Name}, configv1.Plugin{Name: reclaim.Name})
	enable(&plugins.PostFilter, configv1.Plugin{Name: reclaim.Name})
	// Listed at both points, our filters run first; they are the cheapest.
	for _, name := range ownFilters {
		enable(&plugins.Filter, configv1.Plugin{Name: name})
	}
	disable(&plugins.MultiPoint, names.PrioritySort, names.DefaultBinder, names.DefaultPreemption, names.NodeResourcesBalancedAllocation)
	// Its score spreads pods, and so breaks into every node.
	disable(&plugins.PreScore, names.NodeResourcesFit)
	disable(&plugins.Score, names.NodeResourcesFit)
	// It would hold a pod whose claim is missing before the pod could be told so.
	disable(&plugins.PreEnqueue, names.DynamicResources)

	countByIndex(plugins, names.PodTopologySpread, upstream.IndexedSpread)
	countByIndex(plugins, names.InterPodAffinity, upstream.IndexedAffinity)
	defaultSpreading(profile)
}

// countByIndex has one of upstream's plugins spared its walk over all pods, unless the profile has its own say on that plugin.
func countByIndex(plugins *configv1.Plugins, name, indexed string) {
	isDisabled := slices.ContainsFunc(plugins.MultiPoint.Disabled, func(plugin configv1.Plugin) bool {
		return plugin.Name == name || plugin.Name == indexed || plugin.Name == "*"
	})
	isPlaced := func(plugin string) bool {
		return mentions(&plugins.PreFilter, plugin) || mentions(&plugins.PreScore, plugin)
	}
	if isDisabled || isPlaced(name) || isPlaced(indexed) {
		return
	}
	// It comes before our other plugins, so that a pod which their PreFilters refuse can still be told every reason.
	if !mentions(&plugins.MultiPoint, indexed) {
		plugins.MultiPoint.Enabled = slices.Insert(plugins.MultiPoint.Enabled, 0, configv1.Plugin{Name: indexed})
	}
	disable(&plugins.PreFilter, name)
	disable(&plugins.PreScore, name)
}

// defaultSpreading turns off the spreading that upstream gives every Deployment.
func defaultSpreading(profile *configv1.KubeSchedulerProfile) {
	at := slices.IndexFunc(profile.PluginConfig, func(c configv1.PluginConfig) bool { return c.Name == names.PodTopologySpread })
	if at < 0 {
		args := &configv1.PodTopologySpreadArgs{}
		args.SetGroupVersionKind(configv1.SchemeGroupVersion.WithKind("PodTopologySpreadArgs"))
		at = len(profile.PluginConfig)
		profile.PluginConfig = append(profile.PluginConfig, configv1.PluginConfig{Name: names.PodTopologySpread, Args: runtime.RawExtension{Object: args}})
	}
	if args, ok := profile.PluginConfig[at].Args.Object.(*configv1.PodTopologySpreadArgs); ok && args.DefaultingType == "" {
		args.DefaultingType = configv1.ListDefaulting
	}
}

func weighted(name string, weight int32) configv1.Plugin {
	return configv1.Plugin{Name: name, Weight: &weight}
}

func enable(set *configv1.PluginSet, plugins ...configv1.Plugin) {
	for _, plugin := range plugins {
		if !mentions(set, plugin.Name) {
			set.Enabled = append(set.Enabled, plugin)
		}
	}
}

func disable(set *configv1.PluginSet, pluginNames ...string) {
	for _, name := range pluginNames {
		if !mentions(set, name) {
			set.Disabled = append(set.Disabled, configv1.Plugin{Name: name})
		}
	}
}

func mentions(set *configv1.PluginSet, name string) bool {
	named := func(plugin configv1.Plugin) bool { return plugin.Name == name }
	return slices.ContainsFunc(set.Enabled, named) || slices.ContainsFunc(set.Disabled, named)
}
