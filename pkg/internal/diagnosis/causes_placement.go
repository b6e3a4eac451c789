package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/typo"
)

var (
	// Taints whose keys start like this mark a node that is failing, starting,
	// being upgraded or going away.
	serviceTaintPrefixes = []string{
		"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "node.cluster.x-k8s.io/", "amd-dcm",
		"karpenter.sh/", "ToBeDeletedByClusterAutoscaler", "startup-taint.", "status-taint.", "ignore-taint.",
		"aws-node-termination-handler/", "cloud.google.com/impending-node-termination", "readiness.k8s.io/",
	}
	// So do taints with a word that starts like this.
	serviceTaintWords = []string{
		"unhealthy", "fault", "fail", "error", "xid", "broken", "degraded", "repair", "quarantin", "notready", "unready",
		"upgrad", "drain", "maintenance", "reboot", "shutdown", "terminating", "decommission", "cordon",
	}
)

func marksOutOfService(taint v1.Taint) bool {
	if slices.ContainsFunc(serviceTaintPrefixes, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }) ||
		strings.HasSuffix(taint.Key, "not-ready") {
		return true
	}
	return slices.ContainsFunc(words(taint.Key+" "+taint.Value), func(word string) bool {
		return slices.ContainsFunc(serviceTaintWords, func(start string) bool { return strings.HasPrefix(word, start) })
	})
}

// taintObstacles tells taints that a pod may tolerate from those that it should not.
func (e *examiner) taintObstacles(node *v1.Node) (obstacles ledger.Obstacles) {
	if e.Placement.Cordoned(node) {
		obstacles = outOfService
	}
	for _, taint := range e.Placement.Untolerated(node) {
		if marksOutOfService(taint) {
			obstacles |= outOfService
		} else {
			obstacles |= ledger.Tainted
		}
	}
	return obstacles
}

func (e *examiner) placementCauses(r *route) (causes []Cause) {
	if r.hindrance.has(ledger.NotSelected) {
		causes = append(causes, e.selectorCause(e.where(r), r.selector))
	}
	taints := e.Placement.Untolerated(r.node.Object)
	if r.hindrance.has(ledger.Tainted) {
		causes = append(causes, e.taintCause(e.where(r), slices.DeleteFunc(slices.Clone(taints), marksOutOfService)))
	}
	if r.hindrance.has(outOfService) {
		causes = append(causes, e.unavailable(r, slices.DeleteFunc(taints, func(t v1.Taint) bool { return !marksOutOfService(t) })))
	}
	return causes
}

func (e *examiner) taintCause(where string, taints []v1.Taint) Cause {
	cause := Cause{Code: TaintNotTolerated, subject: taintKeys(taints), Edit: func(pod *v1.Pod) { tolerate(pod, taints) }}
	if e.HideNodeDetails {
		cause.Facts = where + " has a taint that the pod does not tolerate"
		cause.Fix = "ask an operator which toleration these nodes need"
		return cause
	}
	cause.Facts = fmt.Sprintf("%s has the taint %s, which the pod does not tolerate%s", where, list(taintNames(taints), "and"), e.nearToleration(taints))
	cause.Fix = "add a toleration for " + list(taintNames(taints), "and")
	return cause
}

// nearToleration says how a toleration that was meant for a taint misses it.
func (e *examiner) nearToleration(taints []v1.Taint) string {
	for _, taint := range taints {
		for _, toleration := range e.Pod.Spec.Tolerations {
			_, misspelt := typo.Closest(toleration.Key, []string{taint.Key})
			switch {
			case misspelt:
				return fmt.Sprintf(" (its toleration has the key %s)", toleration.Key)
			case toleration.Key != taint.Key:
			case toleration.Effect != "" && toleration.Effect != taint.Effect:
				return fmt.Sprintf(" (its toleration has the effect %s)", toleration.Effect)
			default:
				return fmt.Sprintf(" (its toleration has the value %q)", toleration.Value)
			}
		}
	}
	return ""
}

func (e *examiner) unavailable(r *route, taints []v1.Taint) Cause {
	if r.node.Object.Spec.Unschedulable {
		return Cause{Code: NodeUnavailable, Facts: e.where(r) + " is cordoned", Fix: "uncordon " + e.name(r.node) + " when the work on it is done", subject: "cordon"}
	}
	facts := e.where(r) + " is out of service"
	if !e.HideNodeDetails {
		facts += ", marked by the taint " + list(taintNames(taints), "and")
	}
	return Cause{
		Code:    NodeUnavailable,
		Facts:   facts,
		Fix:     fmt.Sprintf("wait for %s to come back, or have an operator repair it", e.name(r.node)),
		Passing: true,
		subject: taintKeys(taints),
	}
}

func (e *examiner) selectorCause(where string, miss *selectorMiss) Cause {
	cause := Cause{Code: SelectorMismatch, subject: miss.subject, Edit: miss.edit}
	var facts, fixes, wants []string
	for i := range miss.unmet {
		unmet := &miss.unmet[i]
		facts, fixes, wants = append(facts, unmet.facts()), append(fixes, unmet.fix()), append(wants, unmet.String())
	}
	if e.HideNodeDetails {
		cause.Facts = fmt.Sprintf("%s does not match the pod's selector %s", where, list(wants, "and"))
		cause.Fix = "ask an operator which labels these nodes have"
		return cause
	}
	cause.Facts = where + " " + strings.Join(facts, ", and it ")
	cause.Fix = list(fixes, "and") + ", or relabel the node"
	return cause
}

func taintNames(taints []v1.Taint) []string {
	names := make([]string, len(taints))
	for i := range taints {
		names[i] = taints[i].ToString()
	}
	return names
}

func taintKeys(taints []v1.Taint) (key string) {
	for _, taint := range taints {
		key += taint.Key + "=" + taint.Value + ":" + string(taint.Effect) + ","
	}
	return key
}
