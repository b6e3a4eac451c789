package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/placement"
)

// askUpstream runs the remaining filters on the nearest nodes, and splits their
// groups by the answers.
func (e *examiner) askUpstream(groups []*route) (split []*route) {
	if e.Refusal != nil {
		return groups
	}
	constrained := len(e.Demand.Others) > 0 || placement.DependsOnOthers(e.Pod) || e.Concerns(names.InterPodAffinity) || e.Concerns(names.NodeDeclaredFeatures)

	var answer []byte
	for _, group := range groups {
		// Asking the allocator of every full node would cost more than all the rest.
		answered := e.Claims != nil && e.Grant(group.node).Proven || e.echoesLedger(group.node, group.obstacles)
		if !constrained && group.obstacles != 0 && (answered || len(e.Pod.Spec.ResourceClaims) == 0) {
			split = append(split, group)
			continue
		}
		byAnswer, byKind := map[string]*route{}, map[int32]*route{}
		for _, node := range group.nodes {
			kind := e.Filters.Kind(node)
			if part := byKind[kind]; part != nil {
				part.nodes = append(part.nodes, node)
				continue
			}
			statuses := e.rejections(node, group.obstacles)
			// What the attempt found on one node says nothing of the next.
			isCommon := kind != 0 && (group.obstacles != 0 || len(statuses) > 0)
			if group.obstacles == 0 && len(statuses) == 0 {
				statuses = e.foundInAttempt(node)
			}
			answer = e.appendAnswer(answer[:0], node, statuses)
			part := byAnswer[string(answer)]
			if part == nil {
				part = &route{finding: group.finding}
				if len(byAnswer) == 0 {
					// Most groups have one part, which can take over the list as it is read.
					part.nodes = group.nodes[:0]
				}
				part.node = node
				part.upstream = statuses
				part.answer = string(answer)
				if len(statuses) > 0 {
					part.obstacles |= upstreamRejects
				}
				split = append(split, part)
				byAnswer[part.answer] = part
			}
			part.nodes = append(part.nodes, node)
			if isCommon {
				byKind[kind] = part
			}
		}
	}
	// To a pod that wants another accelerator, the nodes without it are what CPU nodes are to a GPU pod.
	if !e.WantsGPUs() && slices.ContainsFunc(split, func(r *route) bool { return !e.lacksResource(r) }) {
		return slices.DeleteFunc(split, e.lacksResource)
	}
	return split
}

// lacksResource reports whether the nodes of a route have none at all of something that the pod requests.
func (e *examiner) lacksResource(r *route) bool {
	for _, status := range r.upstream {
		for wanted := range e.refusedAmounts(status) {
			if supplyOf(r.node, wanted) == hasNone {
				return true
			}
		}
	}
	return false
}

// rejections returns those of upstream's filters that add something to what the ledger says of a node.
func (e *examiner) rejections(node *ledger.Node, known ledger.Obstacles) []*fwk.Status {
	return slices.DeleteFunc(e.Filters.Rejections(node), func(status *fwk.Status) bool {
		return status.Plugin() == names.DynamicResources && e.echoesLedger(node, known) ||
			status.Plugin() == names.NodeResourcesFit && !e.tellsOfOtherResource(status, node, known)
	})
}

// foundInAttempt returns the refusal of an extender or for a nominated pod, which leaves its mark only on the attempt.
func (e *examiner) foundInAttempt(node *ledger.Node) []*fwk.Status {
	if status := e.Statuses.Get(node.Name); status.Message() != "" && !e.OwnFilters.Has(status.Plugin()) {
		return []*fwk.Status{status}
	}
	return nil
}

// tellsOfOtherResource reports whether NodeResourcesFit has found a shortage that is a cause of its own.
func (e *examiner) tellsOfOtherResource(status *fwk.Status, node *ledger.Node, known ledger.Obstacles) bool {
	for wanted := range e.refusedAmounts(status) {
		// The pods that hold the GPUs hold the network devices too: one cause, not two.
		if !known.Has(ledger.GPUsTaken) || supplyOf(node, wanted) != isHeld {
			return true
		}
	}
	return false
}

// appendAnswer appends a key that is equal for nodes which upstream's filters refuse alike.
func (e *examiner) appendAnswer(key []byte, node *ledger.Node, statuses []*fwk.Status) []byte {
	for _, status := range statuses {
		if status.Plugin() == names.NodeResourcesFit {
			for wanted := range e.refusedAmounts(status) {
				key = append(append(key, wanted.Resource...), byte(supplyOf(node, wanted)))
			}
			continue
		}
		for _, reason := range status.Reasons() {
			key = append(append(key, reason...), '\n')
		}
	}
	return key
}

// upstreamFilter is how one of upstream's filters is told of.
type upstreamFilter struct {
	// causes finds what the filter objects to, in the objects that it reads.
	causes func(*examiner, *route, *fwk.Status) []Cause
	// code and fix go with the filter's own words, if nothing is found.
	code Code
	fix  string
}

// upstreamFilters has every filter of upstream's default profile. The ledger mirrors some, which
// come here only for what a profile adds, or for a nominated pod.
var upstreamFilters = map[string]upstreamFilter{
	names.NodeName:          {nil, SelectorMismatch, "remove spec.nodeName"},
	names.NodeUnschedulable: {nil, NodeUnavailable, "uncordon the node"},
	names.TaintToleration:   {nil, TaintNotTolerated, "add the toleration"},
	names.NodeAffinity:      {nil, SelectorMismatch, "compare the nodes' labels with the addedAffinity in the scheduler's configuration"},
	names.NodeDeclaredFeatures: {
		func(e *examiner, r *route, _ *fwk.Status) []Cause { return e.featureCauses(r) }, SelectorMismatch, "upgrade the node's kubelet",
	},
	names.NodePorts: {
		func(e *examiner, r *route, _ *fwk.Status) []Cause { return e.portCauses(r) }, HostPortConflict, "use another hostPort, or none",
	},
	names.PodTopologySpread: {
		func(e *examiner, r *route, _ *fwk.Status) []Cause { return e.spreadCauses(r) }, TopologySpreadConflict,
		"check the pod's topologySpreadConstraints, and the defaultConstraints in the scheduler's configuration",
	},
	names.InterPodAffinity:   {(*examiner).affinityCauses, PodAffinityConflict, "correct the pod's affinity or anti-affinity"},
	names.NodeResourcesFit:   {(*examiner).resourceCauses, GPUsStranded, "wait for other pods to finish, or request less"},
	names.VolumeBinding:      {(*examiner).volumeCauses, VolumeConflict, checkClaims},
	names.VolumeZone:         {(*examiner).volumeCauses, VolumeConflict, checkClaims},
	names.VolumeRestrictions: {(*examiner).volumeInUseCauses, VolumeConflict, checkClaims},
	names.NodeVolumeLimits:   {(*examiner).volumeLimitCauses, VolumeConflict, "mount fewer volumes, or add a node"},
	names.DynamicResources:   {(*examiner).allocatorCauses, DeviceSelectorMismatch, "check the pod's resource claims, and the driver that serves them"},
}

const checkClaims = "check the pod's volume claims, whose events say more"

func (e *examiner) upstreamCauses(r *route) (causes []Cause) {
	for _, status := range r.upstream {
		var found []Cause
		if find := upstreamFilters[status.Plugin()].causes; find != nil {
			found = find(e, r, status)
		}
		if len(found) == 0 {
			found = []Cause{quotedCause(fmt.Sprintf("%s is refused by %s", e.where(r), pluginName(status)), status)}
		}
		causes = append(causes, found...)
	}
	return causes
}

// refusalCauses are those of a PreFilter, which no node could change.
func (e *examiner) refusalCauses(status *fwk.Status) []Cause {
	cause := quotedCause(pluginName(status)+" refuses the pod", status)
	if cause.Code == VolumeConflict {
		if causes := e.volumeClaimCauses(); len(causes) > 0 {
			return causes
		}
	}
	if status.Plugin() == names.DynamicResources {
		cause.Code = ResourceClaimMissing
		// Another pod that shares the claim is being bound.
		cause.Passing = strings.Contains(status.Message(), "being allocated")
	}
	return []Cause{cause}
}

// quotedCause gives a refusal in the words of whoever made it.
func quotedCause(lead string, status *fwk.Status) Cause {
	filter := upstreamFilters[status.Plugin()]
	return Cause{
		Code:    cmp.Or(filter.code, Other),
		Facts:   lead + ": " + status.Message(),
		Fix:     cmp.Or(filter.fix, "change the pod or the nodes so that this no longer holds"),
		Passing: status.Code() == fwk.Unschedulable,
		subject: status.Message(),
	}
}

// pluginName names whoever gave a status. Only an extender's has no plugin.
func pluginName(status *fwk.Status) string { return cmp.Or(status.Plugin(), "an extender") }
