package engine

import (
	"fmt"
	"slices"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	gangplugin "github.com/gpulane/gpulane/pkg/plugins/gang"
	"github.com/gpulane/gpulane/pkg/plugins/lanes"
	"github.com/gpulane/gpulane/pkg/plugins/reclaim"
)

// CheckFeatureGates refuses the features, all off by default, that would break
// one of gpulane's promises.
func CheckFeatureGates() error {
	for _, refused := range []struct {
		gate featuregate.Feature
		why  string
	}{
		{features.GenericWorkload, "its pod groups are placed and preempted without regard to lanes, limits or buffers; gpulane reads the same PodGroups with the gate off"},
		{features.InPlacePodVerticalScalingSchedulerPreemption, "it needs stock preemption, which ignores lanes, limits and buffers"},
		{features.CoordinatedLeaderElection, "it would stand for election under the default scheduler's name"},
	} {
		if utilfeature.DefaultFeatureGate.Enabled(refused.gate) {
			return fmt.Errorf("the feature gate %s is not supported: %s", refused.gate, refused.why)
		}
	}
	return nil
}

// checkPlugins refuses a profile in which the ledger's answers would not be the scheduler's.
func checkPlugins(plugins *config.Plugins) error {
	for _, point := range []struct {
		name     string
		set      config.PluginSet
		required []string
	}{
		{"queueSort", plugins.QueueSort, []string{lanes.Name}},
		{"preFilter", plugins.PreFilter, ownFilters},
		{"filter", plugins.Filter, slices.Concat(ownFilters, []string{names.NodeAffinity, names.TaintToleration, names.NodeUnschedulable})},
		{"postFilter", plugins.PostFilter, []string{reclaim.Name}},
		{"reserve", plugins.Reserve, []string{lanes.Name, gangplugin.Name}},
		{"permit", plugins.Permit, []string{gangplugin.Name}},
		{"bind", plugins.Bind, []string{lanes.Name}},
	} {
		for _, name := range point.required {
			if !enabled(point.set, name) {
				return fmt.Errorf("the plugin %s must be enabled at %s", name, point.name)
			}
		}
	}
	for _, name := range []string{names.PodTopologySpread, names.InterPodAffinity} {
		if enabled(plugins.Filter, name) && !enabled(plugins.PreFilter, name) {
			return fmt.Errorf("the plugin %s needs its counts: enable it, or Indexed%s, at preFilter and preScore", name, name)
		}
	}
	if enabled(plugins.PostFilter, names.DefaultPreemption) {
		return fmt.Errorf("the plugin %s must be disabled: it ignores lanes, limits and buffers", names.DefaultPreemption)
	}
	if plugins.Bind.Enabled[0].Name != lanes.Name {
		return fmt.Errorf("the plugin %s must come first at bind, where it records the pod's lane", lanes.Name)
	}
	return nil
}

func enabled(set config.PluginSet, name string) bool {
	return slices.ContainsFunc(set.Enabled, func(plugin config.Plugin) bool { return plugin.Name == name })
}
