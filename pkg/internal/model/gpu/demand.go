package gpu

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// maxAmount is far above what any node has. Larger quantities are cut to it,
// since they would otherwise wrap around and seem to fit.
const maxAmount = 1 << 53

// Amount is a number of units of one resource.
type Amount struct {
	Resource v1.ResourceName
	Units    int64
}

// Demand is what a pod takes from a node.
type Demand struct {
	MilliCPU int64
	// Memory is in bytes.
	Memory int64
	// GPUs holds the amounts above 0, sorted by resource.
	GPUs []Amount
	// Others is the same for the remaining resources, such as ephemeral storage, huge pages and network devices.
	Others []Amount
}

// Units returns how many units of a GPU resource the pod takes.
func (d Demand) Units(name v1.ResourceName) int64 { return UnitsOf(d.GPUs, name) }

// TotalGPUs returns the units of all its GPU resources together.
func (d Demand) TotalGPUs() (units int64) {
	for _, amount := range d.GPUs {
		units += amount.Units
	}
	return units
}

// UnitsOf returns the units of one resource among some amounts.
func UnitsOf(amounts []Amount, name v1.ResourceName) int64 {
	for _, amount := range amounts {
		if amount.Resource == name {
			return amount.Units
		}
	}
	return 0
}

// Sum returns sorted amounts with more added, and leaves its arguments as they are.
func Sum(amounts []Amount, more ...Amount) []Amount {
	sum := slices.Clone(amounts)
	for _, amount := range more {
		at, found := slices.BinarySearchFunc(sum, amount, byResource)
		if found {
			sum[at].Units += amount.Units
		} else if amount.Units > 0 {
			sum = slices.Insert(sum, at, amount)
		}
	}
	return sum
}

// ReadDemand sums a pod's requests as kube-scheduler does with its default
// feature gates. A limit with no request counts, since the API server copies
// it only on pods, not on templates. The pod is not changed.
func (c *Catalogue) ReadDemand(pod *v1.Pod) Demand {
	bound := pod.Spec.NodeName != ""
	requests := resourcehelper.PodRequests(withDefaultRequests(pod), resourcehelper.PodResourcesOptions{
		UseStatusResources: bound,
		InPlacePodLevelResourcesVerticalScalingEnabled: bound,
	})
	demand := Demand{MilliCPU: milliUnits(requests[v1.ResourceCPU]), Memory: wholeUnits(requests[v1.ResourceMemory])}
	for name, quantity := range requests {
		if name == v1.ResourceCPU || name == v1.ResourceMemory || quantity.Sign() <= 0 {
			continue
		}
		if _, isGPU := c.resource(name); isGPU {
			demand.GPUs = append(demand.GPUs, Amount{name, wholeUnits(quantity)})
		} else {
			demand.Others = append(demand.Others, Amount{name, wholeUnits(quantity)})
		}
	}
	slices.SortFunc(demand.GPUs, byResource)
	slices.SortFunc(demand.Others, byResource)
	return demand
}

func byResource(a, b Amount) int { return cmp.Compare(a.Resource, b.Resource) }

// Counts reports whether a resource is CPU, memory or a GPU. Those are the ones by which the ledger sorts nodes.
func (c *Catalogue) Counts(name v1.ResourceName) bool {
	_, isGPU := c.resource(name)
	return isGPU || name == v1.ResourceCPU || name == v1.ResourceMemory
}

// withDefaultRequests returns the pod itself, or a shallow copy with the
// requests that the API server would add.
func withDefaultRequests(pod *v1.Pod) *v1.Pod {
	spec := &pod.Spec
	if !slices.ContainsFunc(spec.Containers, containerLacksRequest) &&
		!slices.ContainsFunc(spec.InitContainers, containerLacksRequest) &&
		(spec.Resources == nil || !lacksRequest(spec.Resources)) {
		return pod
	}
	defaulted := *pod
	defaulted.Spec.Containers = withContainerRequests(spec.Containers)
	defaulted.Spec.InitContainers = withContainerRequests(spec.InitContainers)
	if spec.Resources != nil {
		// A pod's own limit stands in only where no container requests the resource.
		limits := maps.Clone(spec.Resources.Limits)
		for name := range resourcehelper.AggregateContainerRequests(&defaulted, resourcehelper.PodResourcesOptions{}) {
			delete(limits, name)
		}
		defaulted.Spec.Resources = &v1.ResourceRequirements{Requests: overlay(limits, spec.Resources.Requests)}
	}
	return &defaulted
}

func withContainerRequests(containers []v1.Container) []v1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		resources := &containers[i].Resources
		resources.Requests = overlay(resources.Limits, resources.Requests)
	}
	return containers
}

func containerLacksRequest(container v1.Container) bool { return lacksRequest(&container.Resources) }

func lacksRequest(resources *v1.ResourceRequirements) bool {
	for name := range resources.Limits {
		if _, ok := resources.Requests[name]; !ok {
			return true
		}
	}
	return false
}

func overlay(under, over v1.ResourceList) v1.ResourceList {
	list := make(v1.ResourceList, len(under)+len(over))
	maps.Copy(list, under)
	maps.Copy(list, over)
	return list
}

// wholeUnits rounds up, as kube-scheduler does.
func wholeUnits(q resource.Quantity) int64 {
	if q.AsApproximateFloat64() > maxAmount {
		return maxAmount
	}
	return max(q.Value(), 0)
}

func milliUnits(q resource.Quantity) int64 {
	if q.AsApproximateFloat64() > maxAmount/1000 {
		return maxAmount
	}
	return max(q.MilliValue(), 0)
}

// NamesOf returns the resources of some amounts.
func NamesOf(amounts []Amount) []v1.ResourceName {
	names := make([]v1.ResourceName, len(amounts))
	for i := range amounts {
		names[i] = amounts[i].Resource
	}
	return names
}
