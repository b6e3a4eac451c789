package engine

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/utils/clock"

	"github.com/gpulane/gpulane/pkg/internal/scheduling/eviction"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/tracker"
	"github.com/gpulane/gpulane/pkg/internal/scheduling/upstream"
	gangplugin "github.com/gpulane/gpulane/pkg/plugins/gang"
	"github.com/gpulane/gpulane/pkg/plugins/gpufit"
	"github.com/gpulane/gpulane/pkg/plugins/lanes"
	"github.com/gpulane/gpulane/pkg/plugins/reclaim"
	"github.com/gpulane/gpulane/pkg/plugins/warmbuffer"
)

var (
	ownFilters = []string{gpufit.Name, lanes.Name, warmbuffer.Name, gangplugin.Name}
	ownPlugins = append(slices.Clone(ownFilters), reclaim.Name)
	// ownFilterSet is ownFilters, for lookups.
	ownFilterSet = sets.New(ownFilters...)
)

// Plugins are gpulane's plugins, and the state that they share. Upstream needs them
// to make its scheduler, which New then needs to make the engine.
type Plugins struct {
	*tracker.Tracker
	config    *config.KubeSchedulerConfiguration
	settings  *settings
	scheduler *upstream.Scheduler
}

// Environment is what differs between the plugins of a live scheduler and those of an offline one.
type Environment struct {
	Clock clock.PassiveClock
	// CountOrphans is as in tracker.Config.
	CountOrphans bool
}

// NewPlugins checks a configuration that SetDefaults has filled, and returns its plugins.
func NewPlugins(cfg *config.KubeSchedulerConfiguration, environment Environment) (*Plugins, error) {
	if err := CheckFeatureGates(); err != nil {
		return nil, err
	}
	settings, err := readSettings(cfg.Profiles)
	if err != nil {
		return nil, err
	}
	profiles := sets.New[string]()
	for _, profile := range cfg.Profiles {
		profiles.Insert(profile.SchedulerName)
	}
	p := &Plugins{config: cfg, settings: settings, scheduler: &upstream.Scheduler{PermitPlugin: gangplugin.Name}}
	p.Tracker = tracker.New(tracker.Config{
		Catalogue:    settings.catalogue,
		Schedulers:   profiles,
		CostLabels:   settings.fit.CostLabels,
		Scheduler:    p.scheduler,
		Marks:        eviction.NewMarks(settings.eviction, environment.Clock),
		CountOrphans: environment.CountOrphans,
	})
	return p, nil
}

// Registry returns the plugins' factories.
func (p *Plugins) Registry() frameworkruntime.Registry {
	factory := func(newPlugin func(fwk.Handle, *tracker.Tracker) fwk.Plugin) frameworkruntime.PluginFactory {
		return func(_ context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
			return newPlugin(handle, p.Tracker), nil
		}
	}
	registry := frameworkruntime.Registry{
		gpufit.Name:     factory(gpufit.New),
		lanes.Name:      factory(lanes.New),
		warmbuffer.Name: factory(warmbuffer.New),
		gangplugin.Name: factory(gangplugin.New),
		reclaim.Name:    factory(reclaim.New),
	}
	maps.Copy(registry, p.scheduler.IndexedPlugins(p.config.Profiles))
	return registry
}
