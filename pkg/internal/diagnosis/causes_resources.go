package diagnosis

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/typo"
)

// This file is about the resources that the ledger doesn't sort nodes by: network devices,
// huge pages, disk, and accelerators that are no GPUs.

const insufficient = "Insufficient "

// hamiResources are read by HAMi's scheduler. No node ever advertises them.
var hamiResources = []v1.ResourceName{"nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/gpucores", "nvidia.com/priority"}

// supply is how a node falls short of a request.
type supply uint8

const (
	hasNone supply = iota
	hasTooLittle
	isHeld
)

func allocatableOf(node *ledger.Node, name v1.ResourceName) int64 {
	amount := node.Object.Status.Allocatable[name]
	return amount.Value()
}

func supplyOf(node *ledger.Node, wanted gpu.Amount) supply {
	switch allocatable := allocatableOf(node, wanted.Resource); {
	case allocatable == 0:
		return hasNone
	case allocatable < wanted.Units:
		return hasTooLittle
	}
	return isHeld
}

// refusedAmounts yields the requests for which NodeResourcesFit has refused a node. Only the
// plugin knows which resources it is told to ignore, and which DRA serves.
func (e *examiner) refusedAmounts(status *fwk.Status) iter.Seq[gpu.Amount] {
	return func(yield func(gpu.Amount) bool) {
		for _, amount := range e.Demand.Others {
			refused := slices.ContainsFunc(status.Reasons(), func(reason string) bool { return strings.TrimPrefix(reason, insufficient) == string(amount.Resource) })
			if refused && !yield(amount) {
				return
			}
		}
	}
}

func (e *examiner) resourceCauses(r *route, status *fwk.Status) (causes []Cause) {
	for wanted := range e.refusedAmounts(status) {
		switch supplyOf(r.node, wanted) {
		case hasNone:
			causes = append(causes, e.absentResource(r, wanted))
		case hasTooLittle:
			causes = append(causes, e.smallResource(r, wanted))
		case isHeld:
			causes = append(causes, e.heldResource(r, wanted))
		}
	}
	return causes
}

func describeAmount(name v1.ResourceName, units int64) string {
	return fmt.Sprintf("%s %s", quantityOf(name, units*1000), name)
}

func (e *examiner) absentResource(r *route, wanted gpu.Amount) Cause {
	name := wanted.Resource
	var elsewhere *ledger.Node
	for _, node := range e.Ledger.OneOfEach(e.Ledger.View(nil, false, name)) {
		if allocatableOf(node, name) > 0 && (elsewhere == nil || node.Name < elsewhere.Name) {
			elsewhere = node
		}
	}
	cause := Cause{Code: ResourceNotOffered, subject: string(name)}
	// Without its only accelerator a pod would be another pod.
	if (e.WantsGPUs() || isMeasuredInBytes(name)) && !mountsHugePages(e.Pod, name) {
		cause.Edit = func(pod *v1.Pod) { dropResource(pod, name) }
	}
	if elsewhere != nil {
		cause.Code = RequestExceedsNode
		cause.Facts = fmt.Sprintf("the pod wants %s, and %s has none; other nodes offer it", describeAmount(name, wanted.Units), e.where(r))
		if !e.HideNodeDetails {
			cause.Facts += ", such as " + elsewhere.Name
		}
		cause.Fix = fmt.Sprintf("provide %s on %s too, or drop the request", name, e.name(r.node))
		cause.subject += " absent"
		return cause
	}

	cause.Facts = fmt.Sprintf("the pod wants %s, which no node offers", describeAmount(name, wanted.Units))
	if slices.Contains(hamiResources, name) {
		cause.Facts += "; it is HAMi's, and only HAMi's scheduler understands it"
		cause.Fix = "give the pod to HAMi's scheduler, whose webhook should have set its schedulerName, or drop the request"
		return cause
	}
	if meant, ok := e.gpuResourceMeantBy(name); ok && e.Demand.Units(meant) == 0 {
		cause.Code = ResourceNameMismatch
		cause.Facts = fmt.Sprintf("the pod requests %s, which is not offered (did you mean %s?)", name, meant)
		cause.Fix = "request " + string(meant)
		cause.Edit = func(pod *v1.Pod) { renameResource(pod, name, meant) }
		return cause
	}
	cause.Fix = "install the device plugin that advertises it, or drop the request"
	if isMeasuredInBytes(name) {
		cause.Fix = "reserve it on the nodes and restart their kubelets, or drop the request"
	}
	if capacity := r.node.Object.Status.Capacity[name]; capacity.Sign() > 0 && !isMeasuredInBytes(name) {
		cause.Facts += fmt.Sprintf("; %s has %s, all of which its device plugin reports as unhealthy", e.where(r), &capacity)
		cause.Fix = "check those devices, and then restart their device plugin"
	} else if meant, ok := e.otherResourceMeantBy(name, r.node); ok {
		cause.Facts += fmt.Sprintf(" (did you mean %s?)", meant)
		cause.Fix = fmt.Sprintf("request %s, or %s", meant, cause.Fix)
		cause.Edit = func(pod *v1.Pod) { renameResource(pod, name, meant) }
	}
	return cause
}

func (e *examiner) smallResource(r *route, wanted gpu.Amount) Cause {
	name, most := wanted.Resource, allocatableOf(r.node, wanted.Resource)
	return Cause{
		Code:    RequestExceedsNode,
		Facts:   fmt.Sprintf("the pod wants %s on one node, and %s has %s in all", describeAmount(name, wanted.Units), e.where(r), describeAmount(name, most)),
		Fix:     fmt.Sprintf("request at most %s, or add a node with more", describeAmount(name, most)),
		Edit:    trimTo(wanted, freeOf(r.node, name)),
		subject: string(name),
	}
}

func freeOf(node *ledger.Node, name v1.ResourceName) int64 {
	free := allocatableOf(node, name)
	for occupant := range node.Occupants {
		free -= gpu.UnitsOf(occupant.Demand.Others, name)
	}
	return max(0, free)
}

// trimTo returns nil if the pod would have to give up more than half, and so be another pod.
func trimTo(wanted gpu.Amount, free int64) func(*v1.Pod) {
	if free == 0 || free < (wanted.Units+1)/2 {
		return nil
	}
	return func(pod *v1.Pod) { lowerRequest(pod, wanted.Resource, (wanted.Units-free)*1000) }
}

func (e *examiner) heldResource(r *route, wanted gpu.Amount) Cause {
	name, free := wanted.Resource, freeOf(r.node, wanted.Resource)
	cause := Cause{
		Code: GPUsStranded,
		Facts: fmt.Sprintf("%s only %s of the %s wanted; the rest is held by %s",
			e.hasBesideIdleGPUs(r), quantityOf(name, free*1000), describeAmount(name, wanted.Units), e.describeOccupants(r.node, heldOf(name))),
		Fix:     fmt.Sprintf("free %s on %s", describeAmount(name, wanted.Units-free), e.name(r.node)),
		Edit:    trimTo(wanted, free),
		subject: string(name),
	}
	if cause.Edit != nil {
		cause.Fix += ", or lower the pod's request to " + describeAmount(name, free)
	}
	return e.untilVacated(cause, r.node)
}

// otherResourceMeantBy finds a resource of a node that is a misspelling of a name, has the
// same domain or the same last part, or is huge pages of another size.
func (e *examiner) otherResourceMeantBy(name v1.ResourceName, node *ledger.Node) (v1.ResourceName, bool) {
	var offered []v1.ResourceName
	for other, amount := range node.Object.Status.Allocatable {
		if amount.Sign() > 0 && !e.Ledger.Catalogue().Counts(other) && other != v1.ResourcePods && gpu.UnitsOf(e.Demand.Others, other) == 0 {
			offered = append(offered, other)
		}
	}
	slices.Sort(offered)
	if guess, ok := typo.Closest(name, offered); ok {
		return guess, true
	}
	prefix, last, qualified := strings.Cut(string(name), "/")
	for _, other := range offered {
		otherPrefix, otherLast, _ := strings.Cut(string(other), "/")
		if qualified && (prefix == otherPrefix || last == otherLast) || isHugePages(name) && isHugePages(other) {
			return other, true
		}
	}
	return "", false
}

// gpuResourceMeantBy guesses at a misspelling, or at a name such as intel.com/gpu
// or nvidia.com/a100 that only sounds right.
func (e *examiner) gpuResourceMeantBy(name v1.ResourceName) (v1.ResourceName, bool) {
	offered := sets.New[v1.ResourceName]()
	for _, node := range e.oneOfEachClass() {
		for _, offer := range node.Inventory.Offers {
			offered.Insert(offer.Resource)
		}
	}
	for _, known := range [][]v1.ResourceName{sets.List(offered), e.Ledger.Catalogue().ResourceNames()} {
		if guess, ok := typo.Closest(name, known); ok {
			return guess, true
		}
	}
	parts := words(string(name))
	if _, namesModel := e.Ledger.Catalogue().ModelIn(string(name)); !namesModel && !slices.Contains(parts, "gpu") {
		return "", false
	}
	for _, candidate := range sets.List(offered) {
		if vendor, _ := e.Ledger.Catalogue().VendorOf(candidate); slices.Contains(parts, string(vendor)) {
			return candidate, true
		}
	}
	return "", false
}

// mountsHugePages reports whether a resource is huge pages, and the pod has a volume that its kubelet cannot mount without a request for them.
func mountsHugePages(pod *v1.Pod, name v1.ResourceName) bool {
	return strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix) && slices.ContainsFunc(pod.Spec.Volumes, func(volume v1.Volume) bool {
		return volume.EmptyDir != nil && strings.HasPrefix(string(volume.EmptyDir.Medium), string(v1.StorageMediumHugePages))
	})
}
