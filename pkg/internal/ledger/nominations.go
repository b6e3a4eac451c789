package ledger

import (
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
)

// A nomination is room that is kept on a node for a waiting pod, which is then
// called a nominee. It counts against every other pod as if the nominee ran there.

// NominatedTo returns a waiting pod that names a node as its nominated one.
func NominatedTo(pod *v1.Pod, node string) *v1.Pod {
	if pod.Status.NominatedNodeName == node {
		return pod
	}
	nominated := *pod
	nominated.Status.NominatedNodeName = node
	return &nominated
}

// NominatedNode returns the name of the node on which room is kept for a pod, if any.
func (l *Ledger) NominatedNode(pod *v1.Pod) string {
	if nominee := l.nominated[pod.UID]; nominee != nil {
		return nominee.Node.Name
	}
	return ""
}

// Nominees yields the pods for which room is kept, in no particular order.
func (l *Ledger) Nominees() iter.Seq[*Occupant] { return maps.Values(l.nominated) }

// NomineesApart returns the nominees that the pod's anti-affinity selects, or whose own selects the pod.
func (e *Evaluation) NomineesApart() (apart []*Occupant) {
	if len(e.Ledger.nominated) == 0 || !e.Ledger.HasRepellingNominee() && !hasAntiAffinity(e.Pod) {
		return nil
	}
	own := e.Ledger.policy.NeighboursOf(e.Pod)
	for _, nominee := range e.Ledger.nominated {
		if len(own.KeysApartFrom(e.Ledger.policy.NeighboursOf(nominee.Pod))) > 0 {
			apart = append(apart, nominee)
		}
	}
	return apart
}

// HasRepellingNominee reports whether any nominee has a required anti-affinity.
func (l *Ledger) HasRepellingNominee() bool { return len(l.repelling) > 0 }

// RepellingNominees yields those, in no particular order.
func (l *Ledger) RepellingNominees(yield func(*Occupant) bool) {
	for uid := range l.repelling {
		if !yield(l.nominated[uid]) {
			return
		}
	}
}

func hasAntiAffinity(pod *v1.Pod) bool {
	return len(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) > 0
}

// SetNominations replaces all nominations with those of some waiting pods.
func (l *Ledger) SetNominations(pods []*v1.Pod) {
	changes := make(map[types.UID]*v1.Pod, len(pods))
	for uid := range l.nominations {
		changes[uid] = nil
	}
	for _, pod := range pods {
		changes[pod.UID] = pod
	}
	l.UpdateNominations(changes)
}

// UpdateNominations records the nominations that have changed; a nil pod ends
// one. A nomination has no effect while its pod is placed, or its node is missing.
// The cost grows with the changes alone, since a gang has nominees by the thousand.
func (l *Ledger) UpdateNominations(changes map[types.UID]*v1.Pod) {
	l.mustBeOutsideTxn()
	for uid, pod := range changes {
		l.nominations[uid] = pod
		l.reviewNomination(uid)
		if pod == nil {
			delete(l.nominations, uid)
		}
	}
	slices.Sort(l.unreviewed)
	for _, uid := range l.unreviewed {
		l.enforceNomination(uid)
	}
	l.unreviewed = l.unreviewed[:0]
}

// reviewNomination has the next UpdateNominations check whether a pod's nomination is in effect.
func (l *Ledger) reviewNomination(uid types.UID) {
	if _, exists := l.nominations[uid]; exists {
		l.unreviewed = append(l.unreviewed, uid)
	}
}

func (l *Ledger) enforceNomination(uid types.UID) {
	pod, nominee := l.nominations[uid], l.nominated[uid]
	inEffect := pod != nil && l.placed[uid] == nil && l.nodes[pod.Status.NominatedNodeName] != nil
	if inEffect && nominee != nil && nominee.Pod == pod {
		return
	}
	if nominee != nil {
		l.replaceNominee(nominee, nil)
		l.lastLifted = nomination{uid, nominee.Node}
		l.podChanged(nominee.Pod)
		l.drift++
	}
	if inEffect {
		l.replaceNominee(nil, l.newOccupant(pod, l.nodes[pod.Status.NominatedNodeName]))
		l.podArrived(l.nominated[uid])
		l.drift++
	}
}

func (l *Ledger) replaceNominee(before, after *Occupant) {
	if before != nil {
		node := before.Node
		l.editWithClaims(node, func() {
			node.nominees = slices.DeleteFunc(node.nominees, func(o *Occupant) bool { return o == before })
		})
		delete(l.nominated, before.Pod.UID)
		l.repelling.Delete(before.Pod.UID)
		l.countInGang(before, -1)
	}
	if after != nil {
		l.editWithClaims(after.Node, func() { after.Node.nominees = append(after.Node.nominees, after) })
		l.nominated[after.Pod.UID] = after
		l.countInGang(after, +1)
		if hasAntiAffinity(after.Pod) {
			l.repelling.Insert(after.Pod.UID)
		}
	}
}
