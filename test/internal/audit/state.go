package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
)

// state is the cluster at one point of a history.
type state struct {
	// pods are the unfinished ones.
	pods      map[string]*pod
	nodes     map[string]*node
	minMember map[string]int

	// The policy is as it was last seen; deleted are the parts of it that are gone.
	lanes   map[string]v1alpha1.LaneSpec
	pool    v1alpha1.GPUPoolSpec
	deleted map[string]bool
	// unread is set from the pool's deletion until its status shows that a scheduler has it again.
	unread bool
}

func newState() *state {
	return &state{pods: map[string]*pod{}, nodes: map[string]*node{}, minMember: map[string]int{}, lanes: map[string]v1alpha1.LaneSpec{}, deleted: map[string]bool{}}
}

func (s *state) clone() *state {
	c := *s
	c.pods = maps.Clone(s.pods)
	c.nodes = maps.Clone(s.nodes)
	c.minMember = maps.Clone(s.minMember)
	c.lanes = maps.Clone(s.lanes)
	c.deleted = maps.Clone(s.deleted)
	return &c
}

func (s *state) apply(e event) {
	switch {
	case e.pod != nil:
		put(s.pods, e.pod.name, e.pod, !e.gone && !e.pod.finished)
	case e.node != nil:
		put(s.nodes, e.node.name, e.node, !e.gone)
	case e.group != nil:
		put(s.minMember, e.group.Namespace+"/"+e.group.Name, int(e.group.Spec.MinMember), !e.gone)
	case e.lane != nil:
		s.lanes[e.lane.Name] = e.lane.Spec
		put(s.deleted, "lane "+e.lane.Name, true, e.gone)
	case e.pool != nil:
		s.pool = e.pool.Spec
		s.unread = e.gone || s.unread && e.pool.Status.ObservedGeneration != e.pool.Generation
		put(s.deleted, "pool", true, e.gone)
	}
}

func put[V any](m map[string]V, key string, value V, present bool) {
	if present {
		m[key] = value
	} else {
		delete(m, key)
	}
}

func (s *state) hasWholePolicy() bool { return len(s.deleted) == 0 }

// bind supposes a pod on a node.
func (s *state) bind(p *pod, node string) {
	bound := *p
	bound.node = node
	s.pods[p.name] = &bound
}

func (s *state) without(drop func(*pod) bool) *state {
	c := s.clone()
	maps.DeleteFunc(c.pods, func(_ string, p *pod) bool { return drop(p) })
	return c
}

// held is the GPUs of the bound pods that count.
func (s *state) held(counts func(*pod) bool) (gpus int64) {
	for _, p := range s.pods {
		if p.node != "" && counts(p) {
			gpus += p.gpus
		}
	}
	return gpus
}

func (s *state) heldOn(node string) int64 {
	return s.held(func(p *pod) bool { return p.node == node })
}

// free is the room that a new pod could take on a node.
func (s *state) free(node string) int64 {
	if n := s.nodes[node]; n != nil && n.open {
		return max(0, n.gpus-s.heldOn(node))
	}
	return 0
}

func (s *state) isEvictable(p *pod) bool {
	return s.lanes[p.lane].EvictionPolicy == v1alpha1.EvictionAllowed
}

// waiting returns the pods without a node, in name order: each alone, or with the rest of a gang that has not started.
func (s *state) waiting() (units [][]*pod) {
	at := map[string]int{}
	for _, p := range slices.SortedFunc(maps.Values(s.pods), func(a, b *pod) int { return strings.Compare(a.name, b.name) }) {
		switch i, known := at[p.gang]; {
		case p.node != "":
		case known:
			units[i] = append(units[i], p)
		default:
			if p.gang != "" && len(s.boundMembers(p.gang)) == 0 {
				at[p.gang] = len(units)
			}
			units = append(units, []*pod{p})
		}
	}
	return units
}

func (s *state) boundMembers(gang string) (members []*pod) {
	for _, p := range s.pods {
		if p.gang == gang && p.node != "" && !p.isEvicted() {
			members = append(members, p)
		}
	}
	return members
}

// isComplete is false of a gang that lacks its PodGroup, or members.
func (s *state) isComplete(unit []*pod) bool {
	gang := unit[0].gang
	least, exists := s.minMember[gang]
	return gang == "" || len(s.boundMembers(gang)) > 0 || exists && len(unit) >= least
}

// share is what the pool gives a lane, a namespace, or a namespace in a lane.
type share struct {
	namespace, lane string
	guaranteed      int64
	limit           *int32
}

func (h share) counts(p *pod) bool {
	return (h.namespace == "" || h.namespace == p.namespace) && (h.lane == "" || h.lane == p.lane)
}

func (h share) String() string {
	return fmt.Sprintf("{namespace: %q, lane: %q}", h.namespace, h.lane)
}

func (s *state) shares() (all []share) {
	for _, lane := range s.pool.Lanes {
		all = append(all, share{"", lane.Name, int64(lane.Guaranteed), lane.Limit})
	}
	for _, quota := range s.pool.Quotas {
		all = append(all, share{quota.Namespace, quota.Lane, int64(quota.Guaranteed), quota.Limit})
	}
	return all
}

// limitsPassed returns the shares that so many more GPUs for a pod would take past their limits.
func (s *state) limitsPassed(p *pod, more int64) []share {
	return slices.DeleteFunc(s.shares(), func(h share) bool {
		return !h.counts(p) || h.limit == nil || s.held(h.counts)+more <= int64(*h.limit)
	})
}

// isEntitled reports whether so many more GPUs for a pod stay within a guarantee.
func (s *state) isEntitled(p *pod, more int64) bool {
	return slices.ContainsFunc(s.shares(), func(h share) bool { return h.counts(p) && s.held(h.counts)+more <= h.guaranteed })
}

// shareOf returns what a pod's namespace would hold in its lane beyond its guarantee, with so many more GPUs, divided by its weight.
func (s *state) shareOf(p *pod, more int64) float64 {
	beyond, weight := s.held(share{namespace: p.namespace, lane: p.lane}.counts)+more, int32(1)
	for _, quota := range s.pool.Quotas {
		if (share{namespace: quota.Namespace, lane: quota.Lane}).counts(p) {
			beyond -= int64(quota.Guaranteed)
			weight = ptr.Deref(quota.Weight, weight)
		}
	}
	return float64(max(0, beyond)) / float64(weight)
}

// buffer has no replicas if the pool has none.
func (s *state) buffer() v1alpha1.WarmBuffer {
	if len(s.pool.WarmBuffers) == 0 {
		return v1alpha1.WarmBuffer{Shape: v1alpha1.Shape{GPUs: 1}}
	}
	return s.pool.WarmBuffers[0]
}

func (s *state) slotsWanted() int64 {
	buffer := s.buffer()
	wanted := int64(buffer.Replicas)
	for wanted > 0 && len(s.limitsPassed(&pod{lane: buffer.Lane}, wanted*int64(buffer.Shape.GPUs))) > 0 {
		wanted--
	}
	return wanted
}

func (s *state) slotsFree() (slots int64) {
	for name := range s.nodes {
		slots += s.free(name) / int64(s.buffer().Shape.GPUs)
	}
	return slots
}

// admits reports whether room, limits and the buffer let a pod start on a node.
func (s *state) admits(p *pod, node string, entitled bool) bool {
	free, shape := s.free(node), int64(s.buffer().Shape.GPUs)
	if free < p.gpus || len(s.limitsPassed(p, p.gpus)) > 0 {
		return false
	}
	lost := free/shape - (free-p.gpus)/shape
	return entitled || p.lane == s.buffer().Lane || lost == 0 || s.slotsFree()-lost >= s.slotsWanted()
}

// firstAdmitting returns the first node by name that admits a pod, or the empty string.
func (s *state) firstAdmitting(p *pod, entitled bool) string {
	for _, node := range slices.Sorted(maps.Keys(s.nodes)) {
		if s.admits(p, node, entitled) {
			return node
		}
	}
	return ""
}

// hasPlaceFor reports whether all of a unit could start.
func (s *state) hasPlaceFor(unit []*pod) bool {
	entitled, trial := s.isEntitled(unit[0], gpusOf(unit)), s.clone()
	for _, p := range unit {
		node := trial.firstAdmitting(p, entitled)
		if node == "" {
			return false
		}
		trial.bind(p, node)
	}
	return true
}

func gpusOf(unit []*pod) (gpus int64) {
	for _, p := range unit {
		gpus += p.gpus
	}
	return gpus
}

// String lists the nodes' pods, and those that wait.
func (s *state) String() string {
	var text strings.Builder
	for _, name := range append(slices.Sorted(maps.Keys(s.nodes)), "") {
		if n := s.nodes[name]; n != nil {
			fmt.Fprintf(&text, "\n  %s (%d GPUs, open: %t):", name, n.gpus, n.open)
		} else {
			text.WriteString("\n  waiting:")
		}
		for _, key := range slices.Sorted(maps.Keys(s.pods)) {
			if p := s.pods[key]; p.node == name {
				fmt.Fprintf(&text, " %s=%d", p.name, p.gpus)
				if p.isEvicted() {
					text.WriteString("(evicted)")
				} else if p.node == "" && p.nominated != "" {
					fmt.Fprintf(&text, "(for %s)", p.nominated)
				}
			}
		}
	}
	return text.String()
}
