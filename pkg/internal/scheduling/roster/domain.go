package roster

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/internal/model/gang"
)

// locate says whom the gang's topology is for, and where the gang is if any of those has a node.
func (g *record) locate(m *gang.Member) {
	if m.Group == nil {
		return
	}
	// In a gang that has never had GPUs, a topology that exempted the members without them would mean nothing.
	m.ConfinesAll = m.Group.ConfinesAll || len(g.withGPUs)+len(g.finished.withGPUs) == 0 && !g.workers.useGPUs
	if g.anchor != nil && !m.ConfinesAll && !g.withGPUs.Has(g.anchor.UID) {
		g.anchor = nil
	}
	if g.anchor == nil {
		members := slices.AppendSeq(slices.Collect(maps.Values(g.bound)), maps.Values(g.foreign))
		members = slices.DeleteFunc(members, func(pod *v1.Pod) bool { return !m.ConfinesAll && !g.withGPUs.Has(pod.UID) })
		if len(members) > 0 {
			g.anchor = slices.MinFunc(members, olderFirst)
		}
	}
	if g.anchor != nil {
		m.AnchorNode = g.anchor.Spec.NodeName
	} else if g.attempt != nil {
		m.Domain = g.attempt.domain
	}
}

// confinement is the domain in which members must join those that run. It is zero if they may go anywhere.
type confinement struct {
	domain string
	// isForAll is set if it binds the members without GPUs too.
	isForAll bool
}

// confinementOf takes a member that has been located.
func (r *Roster) confinementOf(m *gang.Member) confinement {
	if m.AnchorNode == "" || m.Group.TopologyKey == "" {
		return confinement{}
	}
	node := r.Node(m.AnchorNode)
	if node == nil {
		return confinement{}
	}
	return confinement{domain: node.Labels[m.Group.TopologyKey], isForAll: m.ConfinesAll}
}

// reviewConfinement has the waiting members tried again if the domain that they were held to no longer binds them.
// Nothing else would wake them, since they await only events on that domain's nodes.
func (r *Roster) reviewConfinement(g *record, after *aftermath) {
	if g.confinedTo.domain == "" || len(g.waiting) == 0 || g.attempt != nil {
		return
	}
	m := &gang.Member{Group: g.group}
	g.locate(m)
	if r.confinementOf(m) == g.confinedTo {
		return
	}
	g.confinedTo = confinement{}
	if g.lacks() > 0 {
		g.reconsider(after)
		return
	}
	after.retry = append(after.retry, g.waiters("")...)
}
