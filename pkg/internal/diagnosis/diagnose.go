package diagnosis

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gang"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/model/policy"
	"github.com/gpulane/gpulane/pkg/internal/planner"
)

// enoughCauses is the number of causes after which a route is added only if it tells something new.
const enoughCauses = 3

// Options say what a reader may be told.
type Options struct {
	// HideNodeDetails leaves out node names, labels and taints.
	HideNodeDetails bool
	// NameAllPods names pods of other namespaces too.
	NameAllPods bool
}

// Attempt is a scheduling attempt that has just failed, and what was decided about
// it. The snapshot and the ledger must not have changed since.
type Attempt struct {
	*ledger.Evaluation
	Standing policy.Standing
	// Refused is set if a PreFilter rejected the pod, and Refusal is its status if it was one of upstream's.
	Refused bool
	Refusal *fwk.Status
	Filters planner.PodFilters
	// Concerns reports whether a plugin's PreFilter has found anything for its Filter to check.
	Concerns func(plugin string) bool
	// Pods finds those that bear on the pod's affinities and spreading.
	Pods PodIndex
	// Statuses are those of the nodes that were filtered.
	Statuses *framework.NodeToStatus
	// OwnFilters are the names of gpulane's plugins.
	OwnFilters sets.Set[string]

	// Member is nil unless the pod has a PodGroup. Gang and Plan are nil unless the attempt has planned for that.
	Member *gang.Member
	Gang   *planner.Gang
	Plan   *planner.Plan

	Decision *planner.Decision
	// Preview is set if the decision is only to be shown.
	Preview bool

	Now            time.Time
	VolumeClaims   corelisters.PersistentVolumeClaimLister
	Volumes        corelisters.PersistentVolumeLister
	StorageClasses storagelisters.StorageClassLister
	CSINodes       storagelisters.CSINodeLister
	// KeepsOldReplicas answers for a Deployment by its name, and doesn't block.
	KeepsOldReplicas func(types.NamespacedName) bool

	// Contest returns what waits in the pod's lane of a pool that is shared by weights, and each tenant's fair part.
	Contest func(*ledger.Pool) (map[string]ledger.Demand, func() ledger.Division)

	// domain, if set, admits the nodes to which the pod's gang confines it.
	domain func(*v1.Node) bool
	// countFollowers, if set, counts the members with the same GPUs that the pod's gang would still have to place after it.
	countFollowers func() int64
}

// PodIndex returns some nodes that include all which hold a running pod of a kind.
type PodIndex interface {
	// NodesSelectedBy is for the pods that any of some terms selects.
	NodesSelectedBy([]fwk.AffinityTerm) []fwk.NodeInfo
	// NodesRepelling is for those whose required anti-affinity selects a pod.
	NodesRepelling(*v1.Pod) []fwk.NodeInfo
}

// examiner diagnoses one attempt.
type examiner struct {
	Attempt
	Options
	selector *selectorReader
	report   Report
	found    searches
	// amounts is nil until haveEqualAmounts needs it.
	amounts *ledger.View
}

// searches has what takes a pass over all pods, so that each is made once at most.
type searches struct {
	avoided, avoiding *repulsion
	spreadings        []*spreading
}

// Diagnose explains a failed attempt.
func Diagnose(attempt Attempt, options Options) *Report {
	diagnose := diagnosePod
	if attempt.Member != nil {
		diagnose = diagnoseMember
	}
	report := diagnose(attempt, options)
	report.addFairShare(&attempt)
	return report
}

func diagnosePod(attempt Attempt, options Options) *Report {
	e := &examiner{Attempt: attempt, Options: options}
	if e.Decision.Nominated() != "" {
		return e.waitingForVictims("this pod", e.some(e.Ledger.Node(e.Decision.Node)), e.Decision.Node)
	}
	e.selector = newSelectorReader(e.Ledger.Catalogue(), e.Pod)
	e.addMeantKeys()

	ownCauses := e.podCauses()
	for _, cause := range ownCauses {
		e.report.add(EveryRoute, cause)
	}
	var routes []*route
	if e.claimProblem() == nil {
		routes = e.closestRoutes()
	}
	e.report.Held = e.Standing != policy.LaneOpen || len(e.Invalid) > 0 || heldOnEvery(routes) && !e.mayEnterOnNewNode()

	e.report.SeemsToFit = slices.ContainsFunc(routes, seemsToFit)
	open := e.addRoutes(routes) || e.claimProblem() != nil
	if len(routes) == 0 && e.claimProblem() == nil {
		e.report.add(1, e.noNodes())
	}
	if !e.report.Held {
		if barred, mayLift := e.holdBackNewNodes(routes); barred {
			e.report.Held = true
			open = mayLift
		}
	}
	// No new node would fit a pod that has causes of its own.
	if !e.report.Held && len(ownCauses) == 0 && e.scaleUp(routes) {
		open = true
	}
	if len(e.report.Causes) == 0 {
		e.report.add(EveryRoute, Cause{Code: Other, Facts: "the cluster changed while the pod was being scheduled", Fix: "wait for the next attempt", Passing: true})
	}
	e.report.Passing = open && allPassing(ownCauses)
	e.tellRemedy(routes)
	return &e.report
}

// addRoutes adds the causes of the routes that tell the reader most, and reports
// whether any of those may clear by itself.
func (e *examiner) addRoutes(routes []*route) (open bool) {
	var idle []*route
	var seen []ledger.Obstacles
	for i, r := range routes {
		told := e.report.Mentions
		causes := e.causesOf(r)
		passing := allPassing(causes)
		e.report.heldForGood = e.report.heldForGood || !slices.ContainsFunc(causes, func(c Cause) bool { return !c.Passing && c.tenure == mayEnd })
		news := countOf(r.obstacles) == countOf(routes[0].obstacles) && !slices.Contains(seen, r.obstacles) || passing && !open
		if len(e.report.Causes)+len(causes) > enoughCauses && i > 0 && !news {
			e.report.Mentions = told
			continue
		}
		seen = append(seen, r.obstacles)
		open = open || passing
		for _, cause := range causes {
			e.report.add(i+1, cause)
		}
		// To a pod at its limit the count would mean nothing, and soon be wrong.
		if !r.obstacles.Has(ledger.Misfit|ledger.GPUsTaken|ledger.OverLimit) && len(causes) > 0 && (e.Claims == nil || len(r.upstream) == 0) {
			idle = append(idle, r)
		}
	}
	e.noteIdle(idle)
	return open
}

// noteIdle says how many GPUs are idle on nodes that the pod cannot use, which is what puzzles its owner.
func (e *examiner) noteIdle(routes []*route) {
	if !e.WantsGPUs() || len(routes) == 0 {
		return
	}
	var units int64
	var nodes, sharing int
	model, noun, resource := routes[0].nodes[0].Model(), "GPU", e.resource()
	for _, r := range routes {
		nodes += len(r.nodes)
		for _, node := range r.nodes {
			units += node.FreeUnits(e.on(node).resource())
			if node.Model() != model {
				model = ""
			}
			if offer := node.Offer(resource); offer != nil && offer.Device.Sharing != gpu.Whole && offer.Device.Sharing != gpu.SharingUnknown {
				sharing++
			}
		}
	}
	if sharing == nodes {
		noun = "GPU share"
	} else if sharing > 0 {
		noun = "GPUs and GPU share"
	}
	if model != "" {
		model += " "
	}
	if units == 1 {
		e.report.Notes = append(e.report.Notes, fmt.Sprintf("1 %s%s is idle, but this pod cannot use it.", model, noun))
	} else {
		e.report.Notes = append(e.report.Notes, fmt.Sprintf("%d %s%ss are idle, but this pod cannot use them.", units, model, noun))
	}
}

// causesOf describes a route by its closest node, most useful cause first.
func (e *examiner) causesOf(r *route) []Cause {
	there := e.on(r.node)
	causes := slices.Concat(there.deviceCauses(r), there.policyCauses(r), there.placementCauses(r), there.upstreamCauses(r), there.roomCauses(r))
	causes = there.withRolloutDeadlock(causes)
	// The examiner of one node is a copy.
	e.report.Mentions = there.report.Mentions
	e.found = there.found
	if !e.HideNodeDetails {
		e.report.Mentions.addNode(r.node, e.Obstacles(r.node))
	}
	return causes
}

// heldOnEvery reports whether policy bars every route that a new node could share.
func heldOnEvery(routes []*route) bool {
	const barred = ledger.Excluded | ledger.OverLimit
	usable := slices.DeleteFunc(slices.Clone(routes), func(r *route) bool {
		return r.obstacles.Has(ledger.Unsuitable | ledger.TooLarge | ledger.NotSelected | ledger.Tainted)
	})
	if len(usable) == 0 {
		usable = routes
	}
	return len(usable) > 0 && !slices.ContainsFunc(usable, func(r *route) bool { return !r.obstacles.Has(barred) })
}

func allPassing(causes []Cause) bool {
	return !slices.ContainsFunc(causes, func(c Cause) bool { return !c.Passing })
}
