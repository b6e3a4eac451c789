package placement

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
)

// Neighbours is what a pod requires of other pods: its host ports, and its required
// affinity, anti-affinity and spreading. It tells which pods bear on one another
// before either has a node. Whether a pod fits is still for upstream's filters to say.
type Neighbours struct {
	pod                 *v1.Pod
	namespace           labels.Set
	ports               []v1.ContainerPort
	near, apart, spread []fwk.AffinityTerm
}

// NeighboursOf reads the requirements of a pod whose namespace has some labels. A term
// that cannot be parsed is for upstream's plugins to report.
func NeighboursOf(pod *v1.Pod, namespace labels.Set) *Neighbours {
	n := &Neighbours{pod: pod, namespace: namespace, ports: schedutil.GetHostPorts(pod)}
	n.near, _ = fwk.GetAffinityTerms(pod, fwk.GetPodAffinityTerms(pod.Spec.Affinity))
	n.apart, _ = fwk.GetAffinityTerms(pod, fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity))
	n.spread = SpreadTerms(pod, v1.DoNotSchedule)
	return n
}

// IsZero reports whether the pod requires nothing of others.
func (n *Neighbours) IsZero() bool { return len(n.ports)+len(n.near)+len(n.apart)+len(n.spread) == 0 }

// Spreads reports whether the pod must be spread, so that any node's coming or going may matter to it.
func (n *Neighbours) Spreads() bool { return len(n.spread) > 0 }

// Concerns reports whether another pod's coming or going may change where this one fits, room aside.
func (n *Neighbours) Concerns(other *Neighbours) bool {
	return n.SharesPortWith(other) || len(n.KeysApartFrom(other))+len(n.KeysSpreadWith(other))+len(other.selectedBy(n.near)) > 0
}

// SharesPortWith reports whether two pods cannot be on one node for their host ports.
func (n *Neighbours) SharesPortWith(other *Neighbours) bool { return PortsClash(n.ports, other.ports) }

// PortsClash reports whether one node cannot have both lists of host ports.
func PortsClash(some, others []v1.ContainerPort) bool {
	if len(some) == 0 || len(others) == 0 {
		return false
	}
	taken := fwk.HostPortInfo{}
	for _, port := range some {
		taken.Add(port.HostIP, string(port.Protocol), port.HostPort)
	}
	return AnyIsTaken(others, taken)
}

// AnyIsTaken reports whether any of some host ports clashes with those in use.
func AnyIsTaken(ports []v1.ContainerPort, taken fwk.HostPortInfo) bool {
	return slices.ContainsFunc(ports, func(port v1.ContainerPort) bool {
		return taken.CheckConflict(port.HostIP, string(port.Protocol), port.HostPort)
	})
}

// KeysApartFrom returns the topology keys in whose domains the anti-affinity of either pod forbids the other.
func (n *Neighbours) KeysApartFrom(other *Neighbours) []string {
	return append(other.selectedBy(n.apart), n.selectedBy(other.apart)...)
}

// KeysSpreadWith returns the topology keys over which this pod's spreading counts the other.
func (n *Neighbours) KeysSpreadWith(other *Neighbours) []string {
	return other.selectedBy(n.spread)
}

// selectedBy returns the topology keys of those terms that select the pod.
func (n *Neighbours) selectedBy(terms []fwk.AffinityTerm) (keys []string) {
	for i := range terms {
		if terms[i].Matches(n.pod, n.namespace) {
			keys = append(keys, terms[i].TopologyKey)
		}
	}
	return keys
}
