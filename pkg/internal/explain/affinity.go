package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpulane/gpulane/pkg/internal/gpu"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/placement"
)

// describingLabels are those that an affinity may use, best first. A cloud's
// lead, since its autoscaler knows them before a node exists.
var describingLabels = []string{
	"cloud.google.com/gke-accelerator", "karpenter.k8s.aws/instance-gpu-name", "eks.amazonaws.com/instance-gpu-name",
	"karpenter.azure.com/sku-gpu-name", "k8s.amazonaws.com/accelerator", "accelerator",
	"nvidia.com/gpu.product", "amd.com/gpu.product-name", "amd.com/gpu.device-id", "beta.amd.com/gpu.product-name",
	"beta.amd.com/gpu.device-id", "gpu.intel.com/product",
	"nvidia.com/gpu.memory", "amd.com/gpu.vram", "karpenter.k8s.aws/instance-gpu-memory", "eks.amazonaws.com/instance-gpu-memory",
	"nvidia.com/gpu.compute.major", "nvidia.com/gpu.compute.minor",
	"nvidia.com/gpu.sharing-strategy", "nvidia.com/gpu.replicas", "amd.com/gpu.compute-memory-partition",
	"cloud.google.com/gke-gpu-sharing-strategy", "cloud.google.com/gke-gpu-partition-size",
	v1.LabelInstanceTypeStable,
}

// Affinity is the node affinity that stands for a pod's gpulane.dev annotations.
type Affinity struct {
	// Patch keeps the pod's own required affinity too. It is nil if there is nothing to add.
	Patch Patch `json:"patch,omitempty"`
	// Exact is set if, of the nodes and node templates that have the pod's kind
	// of GPU, it selects those that meet the annotations and no others.
	Exact bool `json:"exact"`
	// Passing counts those that meet the annotations.
	Passing int `json:"passing"`
	// Missed meet the annotations and are not selected. Extra are the reverse.
	Missed []string `json:"missed,omitempty"`
	Extra  []string `json:"extra,omitempty"`
	// Reason says why there is no patch.
	Reason string `json:"reason,omitempty"`
}

func affinityFor(book *ledger.Ledger, pod *v1.Pod, path []string) (*Affinity, error) {
	request := book.Request(pod)
	switch {
	case len(request.Invalid) > 0:
		return &Affinity{Reason: "an annotation is invalid"}, nil
	case request.Needs.IsZero():
		return &Affinity{Exact: true, Reason: "no annotation asks anything of the GPUs"}, nil
	case !request.WantsGPUs():
		return &Affinity{Reason: "the pod requests no GPU"}, nil
	}
	passing, failing := judgeDevices(book, request)
	if len(passing) == 0 {
		return &Affinity{Reason: "no node or node template meets the annotations, so there are no labels to go by"}, nil
	}
	terms := separate(passing, failing)
	if len(terms) == 0 {
		return &Affinity{Passing: len(passing), Reason: "the nodes that meet the annotations have no label that describes their GPUs"}, nil
	}

	affinity := &Affinity{Passing: len(passing)}
	selector := placement.Of(requiring(&v1.Pod{}, terms))
	for _, node := range passing {
		if !selector.Selects(node) {
			affinity.Missed = append(affinity.Missed, node.Name)
		}
	}
	for _, node := range failing {
		if selector.Selects(node) {
			affinity.Extra = append(affinity.Extra, node.Name)
		}
	}
	affinity.Exact = len(affinity.Missed)+len(affinity.Extra) == 0
	var err error
	affinity.Patch, err = patchBetween(pod, requiring(pod, terms), path)
	return affinity, err
}

// judgeDevices sorts nodes and node templates by whether their GPUs meet the
// annotations. Those that the resource request rules out by itself are in neither list.
func judgeDevices(book *ledger.Ledger, request *ledger.Request) (passing, failing []*v1.Node) {
	vendor, _ := book.Catalogue().VendorOf(request.Demand.GPUs[0].Resource)
	judge := func(node *v1.Node, inventory *gpu.Inventory) {
		obstacles, mismatch := request.Fit(inventory.Offers)
		if obstacles.Has(ledger.NotOffered) {
			// Until a node has its driver, only what its labels rule in or out counts.
			mismatch = request.Needs.Check(inventory.Device)
			if len(inventory.Offers) > 0 || inventory.Device.Vendor != vendor || mismatch != 0 && mismatch&^gpu.AnyUnknown == 0 {
				return
			}
		}
		if mismatch == 0 {
			passing = append(passing, node)
		} else {
			failing = append(failing, node)
		}
	}
	for _, node := range book.Nodes() {
		judge(node.Object, &node.Inventory)
	}
	for _, pool := range book.Pools() {
		for _, template := range pool.Templates {
			node := &v1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: "template " + pool.Name + "/" + template.Name, Labels: template.Labels},
				Status:     v1.NodeStatus{Allocatable: template.Allocatable},
			}
			inventory := book.Catalogue().ReadNode(node)
			judge(node, &inventory)
		}
	}
	return passing, failing
}

// separate returns terms that select the passing nodes, and as few failing ones
// as labels allow.
func separate(passing, failing []*v1.Node) (terms []v1.NodeSelectorTerm) {
	failing = distinct(failing)
	for _, node := range distinct(passing) {
		expressions := singleOut(node, failing)
		if len(expressions) == 0 {
			continue
		}
		twin := slices.IndexFunc(terms, func(term v1.NodeSelectorTerm) bool {
			return term.MatchExpressions[0].Key == expressions[0].Key && equality.Semantic.DeepEqual(term.MatchExpressions[1:], expressions[1:])
		})
		if twin < 0 {
			terms = append(terms, v1.NodeSelectorTerm{MatchExpressions: expressions})
			continue
		}
		first := &terms[twin].MatchExpressions[0]
		first.Values = slices.Compact(slices.Sorted(slices.Values(append(first.Values, expressions[0].Values...))))
	}
	return terms
}

// singleOut describes a node by a label that it has, then by whichever labels
// rule out most of the others.
func singleOut(node *v1.Node, others []*v1.Node) (expressions []v1.NodeSelectorRequirement) {
	for {
		best, left := "", others
		for _, key := range describingLabels {
			if len(expressions) == 0 && node.Labels[key] == "" {
				continue
			}
			alike := slices.DeleteFunc(slices.Clone(others), func(other *v1.Node) bool { return other.Labels[key] != node.Labels[key] })
			if len(alike) < len(left) || best == "" && len(expressions) == 0 {
				best, left = key, alike
			}
		}
		if best == "" {
			return expressions
		}
		expression := v1.NodeSelectorRequirement{Key: best, Operator: v1.NodeSelectorOpDoesNotExist}
		if value, labelled := node.Labels[best]; labelled {
			expression.Operator, expression.Values = v1.NodeSelectorOpIn, []string{value}
		}
		expressions, others = append(expressions, expression), left
	}
}

// distinct keeps one of each group of nodes that are described alike.
func distinct(nodes []*v1.Node) (kept []*v1.Node) {
	for _, node := range nodes {
		if !slices.ContainsFunc(kept, func(other *v1.Node) bool {
			return !slices.ContainsFunc(describingLabels, func(key string) bool { return node.Labels[key] != other.Labels[key] })
		}) {
			kept = append(kept, node)
		}
	}
	return kept
}

// requiring returns a copy of a pod that must match one of the terms, as well as
// one of its own.
func requiring(pod *v1.Pod, terms []v1.NodeSelectorTerm) *v1.Pod {
	pod = pod.DeepCopy()
	if own := placement.RequiredAffinity(pod); own != nil {
		var both []v1.NodeSelectorTerm
		for _, mine := range own.NodeSelectorTerms {
			for _, term := range terms {
				both = append(both, v1.NodeSelectorTerm{
					MatchExpressions: slices.Concat(mine.MatchExpressions, term.MatchExpressions),
					MatchFields:      slices.Concat(mine.MatchFields, term.MatchFields),
				})
			}
		}
		terms = both
	}
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &v1.Affinity{}
	}
	if pod.Spec.Affinity.NodeAffinity == nil {
		pod.Spec.Affinity.NodeAffinity = &v1.NodeAffinity{}
	}
	pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &v1.NodeSelector{NodeSelectorTerms: terms}
	return pod
}
