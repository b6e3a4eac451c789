package diagnosis

import (
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
)

// pluginStartup is how long a new node may take to install its driver and
// advertise its GPUs.
const pluginStartup = 15 * time.Minute

// PluginState is why a GPU node advertises no GPUs.
type PluginState uint8

// The states.
const (
	PluginAbsent PluginState = iota
	PluginStarting
	PluginFailing
)

// PluginStateOf tells a device plugin that is starting from one that is missing,
// by the age of the node and of any pod on it that looks like a plugin or driver.
func PluginStateOf(node *ledger.Node, now time.Time) PluginState {
	young := func(since time.Time) bool { return now.Sub(since) < pluginStartup }
	state := PluginAbsent
	for holder := range node.Holders {
		pod := holder.Pod
		if !strings.Contains(pod.Name, "device-plugin") && !strings.Contains(pod.Name, "driver-daemonset") {
			continue
		}
		if crashLooping(pod) {
			return PluginFailing
		}
		if young(pod.CreationTimestamp.Time) {
			state = PluginStarting
		} else if state == PluginAbsent {
			state = PluginFailing
		}
	}
	since := node.Object.CreationTimestamp.Time
	for _, condition := range node.Object.Status.Conditions {
		if condition.Type == v1.NodeReady && condition.LastTransitionTime.After(since) {
			since = condition.LastTransitionTime.Time
		}
	}
	if young(since) {
		return PluginStarting
	}
	return state
}

func crashLooping(pod *v1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(status v1.ContainerStatus) bool {
		return status.State.Waiting != nil && status.State.Waiting.Reason == "CrashLoopBackOff"
	})
}
