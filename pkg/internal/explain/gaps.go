package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/snapshot"
)

// Unseen returns the resources that any view of the whole cluster needs, and
// that the snapshot's taker could not list.
func Unseen(objects *snapshot.Snapshot) []string {
	return hidden(objects, "", "nodes", "pods", "lanes", "gpupools")
}

// unseen returns what the verdict on one pod needs and lacks.
func (e *Explainer) unseen(r rules, pod *v1.Pod) []string {
	s := e.Snapshot
	unseen := hidden(s, "", "nodes", "pods")
	if r == ownRules {
		unseen = Unseen(s)
		// A namespace's labels choose its lane, which matters only under a policy.
		if len(s.Lanes)+len(s.Pools) > 0 {
			unseen = append(unseen, hidden(s, pod.Namespace, "namespaces")...)
		}
	}
	if slices.ContainsFunc(pod.Spec.Volumes, usesClaim) {
		unseen = slices.Concat(unseen, hidden(s, pod.Namespace, "persistentvolumeclaims"),
			hidden(s, "", "persistentvolumes", "storageclasses", "csinodes", "csidrivers", "csistoragecapacities", "volumeattachments"))
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		unseen = append(unseen, hidden(s, "", "deviceclasses", "resourceclaims", "resourceslices")...)
	}
	return unseen
}

// unseenByAdmission returns what could refuse or change a new pod without our knowing.
func (e *Explainer) unseenByAdmission(pod *v1.Pod) []string {
	unseen := hidden(e.Snapshot, pod.Namespace, "resourcequotas", "limitranges")
	if pod.Spec.PriorityClassName != "" {
		unseen = append(unseen, hidden(e.Snapshot, "", "priorityclasses")...)
	}
	if pod.Spec.RuntimeClassName != nil {
		unseen = append(unseen, hidden(e.Snapshot, "", "runtimeclasses")...)
	}
	return unseen
}

func usesClaim(volume v1.Volume) bool {
	return volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil
}

func hidden(objects *snapshot.Snapshot, namespace string, resources ...string) (unseen []string) {
	for _, resource := range resources {
		if objects.Hides(resource, namespace) {
			unseen = append(unseen, resource)
		}
	}
	return unseen
}
