package poolstatus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/phrase"
	"github.com/gpulane/gpulane/pkg/internal/typo"
)

// problem is why a condition is false. Its zero value is none.
type problem struct{ reason, message string }

func conditions(catalogue *gpu.Catalogue, pool *ledger.Pool, nodes []*ledger.Node) []metav1.Condition {
	own := slices.DeleteFunc(slices.Clone(nodes), func(node *ledger.Node) bool { return node.Pool() != pool })
	condition := func(name string, p problem) metav1.Condition {
		c := metav1.Condition{Type: name, Status: metav1.ConditionFalse, Reason: p.reason, Message: p.message, ObservedGeneration: pool.Generation}
		if p == (problem{}) {
			c.Status = metav1.ConditionTrue
			c.Reason = name
		}
		return c
	}
	all := []metav1.Condition{
		condition(v1alpha1.PoolValid, invalid(pool)),
		condition(v1alpha1.PoolNodesOwned, unowned(catalogue, pool, nodes)),
		condition(v1alpha1.PoolResourcesCounted, uncounted(own)),
		condition(v1alpha1.PoolUnitsAlike, mixed(own)),
		condition(v1alpha1.PoolGuaranteesFit, overcommitted(pool)),
		condition(v1alpha1.PoolBuffersServable, unservable(pool)),
	}
	if len(pool.Groups) > 0 {
		all = append(all, condition(v1alpha1.PoolGroupsDistinct, overlapping(pool)))
	}
	return all
}

func overlapping(pool *ledger.Pool) problem {
	overlaps := pool.Overlaps()
	if len(overlaps) == 0 {
		return problem{}
	}
	first := overlaps[0]
	message := fmt.Sprintf("Groups %q and %q both select namespace %s, which belongs to the first by name", first.First.Name, first.Second.Name, first.Namespace)
	if more := len(overlaps) - 1; more > 0 {
		message += fmt.Sprintf(". The same goes for %s", phrase.Count(more, "other namespace"))
	}
	return problem{"Overlap", message}
}

func invalid(pool *ledger.Pool) problem {
	if pool.Invalid == nil {
		return problem{}
	}
	return problem{"InvalidSpec", "The pool admits nothing new: " + pool.Invalid.Error()}
}

func unowned(catalogue *gpu.Catalogue, pool *ledger.Pool, nodes []*ledger.Node) problem {
	lost, winners := 0, sets.New[string]()
	for _, node := range nodes {
		if node.Pool() != pool && pool.Matches(node.Object, &node.Inventory) {
			lost++
			winners.Insert(node.Pool().Name)
		}
	}
	if lost > 0 {
		return problem{"Overlap", fmt.Sprintf("%d of the nodes that match belong to pool %s, by precedence or name", lost, strings.Join(sets.List(winners), ", "))}
	}
	if pool.Nodes > 0 {
		return problem{}
	}
	models := sets.New[string]()
	for _, node := range nodes {
		models.Insert(node.Inventory.Device.Model)
	}
	message := "No GPU node matches spec.models and spec.nodeSelector"
	for _, name := range pool.Models.Names() {
		// A real model that the cluster lacks is no typo: H100 does not mean A100.
		_, catalogued := catalogue.ModelIn(name)
		if hint := typo.Hint(name, sets.List(models.Delete(""))); hint != "" && !catalogued && !models.Has(strings.ToUpper(name)) {
			return problem{"NoNodes", message + hint}
		}
	}
	return problem{"NoNodes", message}
}

func uncounted(nodes []*ledger.Node) problem {
	resources := sets.New[string]()
	for _, node := range nodes {
		for _, offer := range node.Inventory.Offers {
			if offer.Resource != node.Counted() && !node.Pool().HasQuotaOn(offer.Resource) {
				resources.Insert(string(offer.Resource))
			}
		}
	}
	if len(resources) == 0 {
		return problem{}
	}
	return problem{"UncountedResources", "The pool's limits and buffers don't count " + strings.Join(sets.List(resources), ", ") + ", which its nodes offer"}
}

func mixed(nodes []*ledger.Node) problem {
	var whole, parts int64
	kinds := sets.New[string]()
	for _, node := range nodes {
		if offer, _ := node.Inventory.Offer(node.Counted()); offer.Part {
			parts += offer.Capacity
			kinds.Insert(cmp.Or(offer.Device.Sharing.Kind(), gpu.MIGSlice.Kind()))
		} else {
			whole += offer.Capacity
		}
	}
	if whole == 0 || parts == 0 {
		return problem{}
	}
	return problem{"MixedUnits", fmt.Sprintf("The pool mixes %s with %d %s. Its limits and guarantees count each as a GPU, and its warm slots are only whole GPUs",
		phrase.Count(whole, "whole GPU"), parts, phrase.List(sets.List(kinds), "and"))}
}

func overcommitted(pool *ledger.Pool) problem {
	if promised := pool.Promised(); promised > pool.Capacity {
		return problem{"OverCommitted", fmt.Sprintf("The guarantees add up to %d, and the pool has %d", promised, pool.Capacity)}
	}
	return problem{}
}

func unservable(pool *ledger.Pool) problem {
	var problems []string
	for i, buffer := range pool.Buffers {
		switch lane, _ := pool.Lane(buffer.Lane); {
		case buffer.Invalid != nil:
			problems = append(problems, fmt.Sprintf("Buffer %q keeps no room: %v", buffer.Name, buffer.Invalid))
		case buffer.MostReplicas() == 0:
		case lane.Limit < buffer.GPUs:
			problems = append(problems, fmt.Sprintf("A slot of buffer %q is larger than the limit of lane %s", buffer.Name, lane.Name))
		case !fitsSomewhere(pool, i):
			problems = append(problems, fitsNowhere(&buffer))
		}
	}
	if len(problems) == 0 {
		return problem{}
	}
	return problem{"UnservableBuffer", strings.Join(problems, ". ")}
}
