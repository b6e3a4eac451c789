package doctor

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/internal/diagnosis"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/placement"
)

// With less than this free on its node, a GPU is of no use to a typical pod.
const (
	leastMilliCPU = 500
	leastMemory   = 1 << 30
)

var (
	noGPUNodes = Finding{
		Check: NoGPUNodes, Severity: Info, Message: "No node shows any sign of a GPU",
		Fix: "if some have GPUs, install their driver and device plugin",
	}
	pluginFindings = map[diagnosis.PluginState]Finding{
		diagnosis.PluginAbsent: {
			Check: DevicePluginMissing, Severity: Error, Message: "GPU nodes advertise no GPUs, and run no device plugin",
			Fix: "install the vendor's driver and device plugin, and check that their pods tolerate these nodes' taints",
		},
		diagnosis.PluginFailing: {
			Check: DevicePluginMissing, Severity: Error, Message: "GPU nodes advertise no GPUs, though a driver or device plugin pod is there",
			Fix: "read the logs of the driver and device plugin pods on these nodes",
		},
		diagnosis.PluginStarting: {
			Check: DevicePluginMissing, Severity: Info, Message: "New GPU nodes advertise no GPUs yet",
			Fix: "wait a few minutes for their device plugin",
		},
	}
	unhealthy = Finding{
		Check: DevicesUnhealthy, Severity: Error, Message: "Device plugins report unhealthy GPUs",
		Fix: "check these nodes for GPU faults, then restart their device plugin",
	}
	malformed = Finding{
		Check: MalformedLabel, Severity: Warning, Message: "GPU labels cannot be read, so pods that require those properties don't fit",
		Fix: "correct the labels, or the labeller that writes them",
	}
	untainted = Finding{
		Check: GPUNodeUntainted, Severity: Warning, Message: "GPU nodes have no taint, so any pod may take their CPU and memory",
		Fix: "taint them in their node group, as in nvidia.com/gpu=present:NoSchedule, and give GPU pods the toleration",
	}
	stranded = Finding{
		Check: GPUsStranded, Severity: Warning, Message: "GPUs are free on nodes whose CPU or memory is taken",
		Fix: "move pods that need no GPU off these nodes, or lower the requests of those that stay",
	}
)

func (e *examination) checkDevices() {
	throughDRA := sets.New[string]()
	for _, slice := range e.Snapshot.ResourceSlices {
		if slice.Spec.NodeName != nil && len(slice.Spec.Devices) > 0 && e.book.Catalogue().IsGPUDriver(slice.Spec.Driver) {
			throughDRA.Insert(*slice.Spec.NodeName)
		}
	}
	if len(e.gpuNodes)+len(throughDRA) == 0 {
		e.report(noGPUNodes)
	}
	for _, node := range e.gpuNodes {
		inventory := &node.Inventory
		if len(inventory.Offers) == 0 && !inventory.DRA && !throughDRA.Has(node.Name) {
			e.report(pluginFindings[diagnosis.PluginStateOf(node, e.Now())], nodeObject(node, "no "+string(inventory.Main)))
		}
		for _, offer := range inventory.Offers {
			if offer.Units < offer.Capacity {
				e.report(unhealthy, nodeObject(node, fmt.Sprintf("%d of %d %s", offer.Capacity-offer.Units, offer.Capacity, offer.Resource)))
			}
		}
		for _, problem := range inventory.Problems {
			e.report(malformed, nodeObject(node, fmt.Sprintf("%s=%s: %s", problem.Label, problem.Value, problem.Why)))
		}
	}
}

func (e *examination) checkTaints() {
	// Where every node has GPUs, other pods have nowhere else to go.
	if len(e.gpuNodes) == len(e.Snapshot.Nodes) {
		return
	}
	for _, node := range e.gpuNodes {
		if len(placement.Untolerated(node.Object, nil)) == 0 {
			e.report(untainted, nodeObject(node, ""))
		}
	}
}

func (e *examination) checkStranded() {
	admissions := e.waitingShapes()
	for _, node := range e.gpuNodes {
		var idle int64
		for _, offer := range node.Inventory.Offers {
			idle += node.FreeUnits(offer.Resource)
		}
		if idle == 0 {
			continue
		}
		free := node.Free()
		detail := fmt.Sprintf("%d free, with %s cpu and %s memory left", idle,
			resource.NewMilliQuantity(max(0, free.MilliCPU), resource.DecimalSI), resource.NewQuantity(max(0, free.Memory)>>20<<20, resource.BinarySI))
		blocked := slices.IndexFunc(admissions, func(a *ledger.Admission) bool {
			return a.Fit(node) == ledger.HostTaken && a.Obstacles(node) == ledger.HostTaken
		})
		switch {
		case free.Pods <= 0:
			e.report(stranded, nodeObject(node, fmt.Sprintf("%d free, at its limit of %d pods", idle, node.Allocatable.Pods)))
		case blocked >= 0:
			pod := admissions[blocked].Pod
			e.report(stranded, nodeObject(node, fmt.Sprintf("%s: too little for %s/%s", detail, pod.Namespace, pod.Name)))
		case free.MilliCPU < leastMilliCPU || free.Memory < leastMemory:
			e.report(stranded, nodeObject(node, detail))
		}
	}
}

// waitingShapes judges one of each kind of pod that waits for GPUs.
func (e *examination) waitingShapes() (admissions []*ledger.Admission) {
	seen := sets.New[string]()
	for _, pod := range e.waiting[:min(len(e.waiting), mostJudged)] {
		if request := ledger.NewRequest(e.book.Catalogue(), e.book.Policy(), pod); request.WantsGPUs() && !seen.Has(request.Key()) {
			seen.Insert(request.Key())
			admissions = append(admissions, e.book.Admit(request))
		}
	}
	return admissions
}
