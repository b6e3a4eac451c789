package reclaim

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/tracker"
	"github.com/gpulane/gpulane/pkg/internal/victims"
)

// site is a node on which room could be gathered, and how far off that is.
type site struct {
	node *ledger.Node
	// lasting is set if room is needed that higher lanes or other schedulers
	// hold: no hold binds them, and they tend to run for long.
	lasting bool
	// gpus and host are what is lacking, the latter in thousandths of the request.
	gpus, host int64
}

// gather picks the node on which room is kept for the pod, if it is its turn.
func (pl *plugin) gather(ctx context.Context, state fwk.CycleState, cycle *tracker.Cycle) {
	remedy, now := &cycle.Remedy, pl.tracker.Evictor.Clock.Now()
	lane, since := cycle.Ledger.Policy().Lane(cycle.Lane), cycle.Intent.Gathering.Since
	if lane.GatherTimeout == 0 || remedy.Gathering.TimedOut {
		return
	}
	if from := cycle.Pod.CreationTimestamp.Add(lane.GatherAfter); now.Before(from) {
		remedy.RetryBy(from)
		return
	}
	if since.IsZero() {
		// The pod's condition keeps whole seconds; rounding down keeps within the timeout.
		since = now.Truncate(time.Second)
	}
	until := since.Add(lane.GatherTimeout)
	if remedy.Gathering.TimedOut = !now.Before(until); remedy.Gathering.TimedOut {
		return
	}

	sites := pl.sites(cycle)
	plan, found := pl.trial.first(ctx, state, cycle.Pod, nil, func(yield func(victims.Plan) bool) {
		for _, site := range sites {
			// The pod is tried on the emptied node. Nothing is evicted.
			if !yield(victims.Plan{Node: site.node, Victims: transient(site.node)}) {
				return
			}
		}
	})
	if found {
		remedy.Gathering, remedy.Contends = tracker.Gathering{Node: plan.Node.Name, Since: since}, true
		remedy.RetryBy(until)
	}
}

// sites returns the nodes that would take the pod if emptied, closest first.
func (pl *plugin) sites(cycle *tracker.Cycle) (sites []site) {
	open := map[*ledger.Pool]bool{}
	for node := range cycle.Suited {
		if _, known := open[node.Pool()]; !known {
			open[node.Pool()] = mayGatherIn(cycle, node)
		}
		if !open[node.Pool()] || slices.ContainsFunc(cycle.Holds, func(hold *ledger.Hold) bool { return hold.KeepsRoomOn(node) && isEarlier(cycle, hold) }) {
			continue
		}
		if found, possible := measure(cycle, node); possible {
			sites = append(sites, found)
		}
	}
	// Staying put wins ties, since what was gathered would be lost.
	current := cycle.Intent.Gathering.Node
	slices.SortFunc(sites, func(a, b site) int {
		return cmp.Or(falseFirst(a.lasting, b.lasting), cmp.Compare(a.gpus, b.gpus), falseFirst(a.node.Name != current, b.node.Name != current),
			cmp.Compare(a.host, b.host), strings.Compare(a.node.Name, b.node.Name))
	})
	return sites
}

func mayGatherIn(cycle *tracker.Cycle, node *ledger.Node) bool {
	if !node.Pool().CouldAdmit(cycle.Request, cycle.Demand.Units(node.Counted())) {
		return false
	}
	own := ledger.GatheredFor(cycle.Request, node)
	cycle.Remedy.Contends = true
	return !slices.ContainsFunc(cycle.Holds, func(hold *ledger.Hold) bool { return isEarlier(cycle, hold) && own.Rivals(hold) })
}

func isEarlier(cycle *tracker.Cycle, hold *ledger.Hold) bool {
	return hold.Obstacle == ledger.Gathered && cycle.Ledger.Policy().CompareStrictly(hold.For.Pod, cycle.Pod) < 0
}

func measure(cycle *tracker.Cycle, node *ledger.Node) (site, bool) {
	rules, lack := cycle.Ledger.Policy(), cycle.Lack(node)
	s := site{node: node, host: 1000*lack.MilliCPU/max(1, cycle.Demand.MilliCPU) + lack.Memory/max(1, cycle.Demand.Memory/1000)}
	for _, amount := range lack.GPUs {
		s.gpus += amount.Units
	}
	rank := rules.Lane(cycle.Lane).Rank
	s.lasting = !lack.IsMetBy(node, func(holder *ledger.Holder) bool {
		lane := rules.Lane(cycle.Ledger.LaneOf(holder))
		return isTransient(holder) && holder.Ours && (lane == nil || lane.Rank <= rank)
	})
	return s, !s.lasting || lack.IsMetBy(node, isTransient)
}

// isTransient is false of the pods that an emptied node would still have.
func isTransient(holder *ledger.Holder) bool { return !holder.System && !holder.IsNominee() }

func transient(node *ledger.Node) (holders []*ledger.Holder) {
	for holder := range node.Holders {
		if isTransient(holder) {
			holders = append(holders, holder)
		}
	}
	return holders
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
