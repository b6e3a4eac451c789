package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/dra"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/phrase"
)

func (e *examiner) deviceCauses(r *route) (causes []Cause) {
	if r.obstacles.Has(ledger.NotOffered) {
		causes = append(causes, e.notOffered(r))
	}
	if r.obstacles.Has(ledger.Unhealthy) {
		causes = append(causes, e.unhealthy(r))
	}
	if r.obstacles.Has(ledger.TooLarge) {
		causes = append(causes, e.tooLarge(r))
	}
	if r.obstacles.Has(ledger.Unsuitable) {
		causes = append(causes, e.unsuitable(r)...)
	}
	return causes
}

func (e *examiner) noNodes() Cause {
	if !e.WantsGPUs() {
		return Cause{Code: NodeUnavailable, Facts: "the cluster has no nodes", Fix: "add a node"}
	}
	return Cause{
		Code:    NoGPUNodes,
		Facts:   fmt.Sprintf("no node advertises %s, or shows any sign of a GPU", e.resource()),
		Fix:     "add GPU nodes; if the nodes have GPUs, install their driver and device plugin",
		subject: string(e.resource()),
	}
}

func (e *examiner) notOffered(r *route) Cause {
	node, wanted := r.node, e.missingResource(r.node)
	vendor, _ := e.Ledger.Catalogue().VendorOf(wanted)
	switch source := e.unserved(node); {
	case source != nil:
		return e.unservedCause(r, source)
	case r.distance == otherVendor || len(node.Inventory.Offers) > 0:
		return e.otherName(r, wanted)
	case node.Inventory.DRA:
		return e.unservedCause(r, &dra.Source{Resource: wanted, Class: "gpu." + string(vendor) + ".com"})
	}
	if cause, explained := e.outageCause(r); explained {
		return cause
	}

	cause := Cause{
		Code:  DevicePluginMissing,
		Facts: fmt.Sprintf("%s looks like a GPU node but advertises no %s", e.where(r), wanted),
		Fix:   fmt.Sprintf("install the %s driver and device plugin, and check that their pods tolerate the taints of %s", vendor.Title(), e.name(node)),
	}
	state := PluginStateOf(node, e.Now)
	switch state {
	case PluginStarting:
		cause.Facts += " yet; its device plugin may still be starting"
		cause.Fix = fmt.Sprintf("wait a few minutes, then check the %s driver and device plugin on %s", vendor.Title(), e.name(node))
		cause.Passing = true
	case PluginFailing:
		cause.Facts += "; its driver or device plugin pod is there, but not working"
		cause.Fix = fmt.Sprintf("read the logs of the %s driver and device plugin pods on %s", vendor.Title(), e.name(node))
	case PluginAbsent:
		cause.Facts += "; no device plugin has registered it"
	}
	cause.subject = fmt.Sprint(wanted, state)
	return cause
}

func (e *examiner) otherName(r *route, wanted v1.ResourceName) Cause {
	inventory := &r.node.Inventory
	var offered []string
	for _, offer := range inventory.Offers {
		offered = append(offered, string(offer.Resource))
	}
	if len(offered) == 0 {
		offered = []string{string(inventory.Main)}
	}
	substitute, _ := e.substitute(r.node)
	cause := Cause{Code: ResourceNameMismatch, subject: string(wanted) + strings.Join(offered, ",")}
	if r.distance == otherVendor {
		cause.Facts = fmt.Sprintf("no node offers %s; %s has %s GPUs, as %s", wanted, e.where(r), inventory.Device.Vendor.Title(), phrase.List(offered, "and"))
		cause.Fix = fmt.Sprintf("request %s with an image built for it, or add nodes that offer %s", cmp.Or(substitute.Resource, inventory.Main), wanted)
		return cause
	}
	cause.Facts = fmt.Sprintf("%s offers no %s, only %s", e.where(r), wanted, phrase.List(offered, "and"))
	cause.Fix = fmt.Sprintf("request %s (%s) instead, or configure the device plugin to offer %s", substitute.Resource, substitute.Device.Sharing, wanted)
	cause.Edit = func(pod *v1.Pod) { renameResource(pod, wanted, substitute.Resource) }
	return cause
}

// substitute returns the node's offer that would best replace the one that it
// lacks, and whether enough of it is free.
func (e *examiner) substitute(node *ledger.Node) (best gpu.Offer, idle bool) {
	if len(node.Offers()) == 0 {
		return best, false
	}
	units := e.Demand.Units(e.missingResource(node))
	free := func(offer gpu.Offer) bool { return node.FreeUnits(offer.Resource) >= units }
	best = slices.MinFunc(node.Offers(), func(a, b gpu.Offer) int {
		return cmp.Or(
			compareTrueFirst(e.Needs.Check(a.Device) == 0, e.Needs.Check(b.Device) == 0),
			compareTrueFirst(free(a), free(b)),
			cmp.Compare(b.Device.MemoryMiB, a.Device.MemoryMiB),
		)
	})
	return best, free(best)
}

func (e *examiner) missingResource(node *ledger.Node) v1.ResourceName {
	for _, amount := range e.Demand.GPUs {
		if node.Offer(amount.Resource) == nil {
			return amount.Resource
		}
	}
	return e.resource()
}

// looksMeantForGPUs recognises a GPU node that has only its owner's taint or
// label yet, such as node-type=gpu.
func (e *examiner) looksMeantForGPUs(node *v1.Node) bool {
	for _, taint := range node.Spec.Taints {
		if mentionsGPUs(taint.Key, taint.Value) {
			return true
		}
	}
	return slices.ContainsFunc(e.selector.keys, func(key string) bool {
		value, labelled := node.Labels[key]
		return labelled && mentionsGPUs(key, value)
	})
}

func mentionsGPUs(key, value string) bool {
	text := strings.ToLower(key + " " + value)
	if !strings.Contains(text, "gpu") && !strings.Contains(text, "accelerator") {
		return false
	}
	return !slices.ContainsFunc(words(text), func(word string) bool {
		return slices.Contains([]string{"no", "non", "none", "nogpu", "false", "0", "cpu"}, word)
	})
}

func (e *examiner) unhealthy(r *route) Cause {
	if cause, explained := e.outageCause(r); explained {
		return cause
	}
	var offer gpu.Offer
	for _, offer = range r.node.Inventory.Offers {
		if e.Demand.Units(offer.Resource) > offer.Units {
			break
		}
	}
	lost, fix := "its device plugin reports %d unhealthy", "check %s for GPU faults, then restart its device plugin"
	if offer.DRA {
		lost = "%d are tainted or not published in full"
		fix = "check the ResourceSlices of %s and the DeviceTaintRules, or tolerate the taint in the claim"
	}
	return Cause{
		Code: DevicesUnhealthy,
		Facts: fmt.Sprintf("%s has %d %s, but %s, and the pod wants %d",
			e.where(r), offer.Capacity, offer.Resource, fmt.Sprintf(lost, offer.Capacity-offer.Units), e.Demand.Units(offer.Resource)),
		Fix:     fmt.Sprintf(fix, e.name(r.node)),
		subject: string(offer.Resource),
	}
}

func (e *examiner) tooLarge(r *route) Cause {
	allocatable := r.node.Allocatable
	var wants, has []string
	for _, offer := range r.node.Inventory.Offers {
		if units, most := e.Demand.Units(offer.Resource), max(offer.Units, offer.Capacity); units > most {
			wants = append(wants, fmt.Sprintf("%d %s", units, offer.Resource))
			has = append(has, fmt.Sprintf("%d %s", most, offer.Resource))
		}
	}
	if e.Demand.MilliCPU > allocatable.MilliCPU {
		wants = append(wants, quantityOf(v1.ResourceCPU, e.Demand.MilliCPU).String()+" cpu")
		has = append(has, quantityOf(v1.ResourceCPU, allocatable.MilliCPU).String()+" cpu")
	}
	if e.Demand.Memory > allocatable.Memory {
		wants = append(wants, quantityOf(v1.ResourceMemory, e.Demand.Memory*1000).String()+" memory")
		has = append(has, quantityOf(v1.ResourceMemory, allocatable.Memory*1000).String()+" memory")
	}
	largest := "the largest that would suit"
	if !e.HideNodeDetails {
		largest += ", " + r.node.Name + ","
	}
	return Cause{
		Code:    RequestExceedsNode,
		Facts:   fmt.Sprintf("the pod wants %s on one node, and %s has %s in all", phrase.List(wants, "and"), largest, phrase.List(has, "and")),
		Fix:     fmt.Sprintf("split the work into pods of at most %s, or add a larger node", phrase.List(has, "and")),
		subject: strings.Join(wants, ","),
	}
}
