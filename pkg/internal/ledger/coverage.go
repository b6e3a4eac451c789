package ledger

import (
	"cmp"
	"slices"
)

// Coverage says which pods of a pool are within a guarantee. The rest are borrowing.
type Coverage struct {
	// ByLane is what each lane's covered pods hold.
	ByLane map[string]int64
	// Reclaimable is what is borrowed by pods that can be evicted.
	Reclaimable int64

	covered map[*Holder]bool
}

// Covers reports whether a pod is within a guarantee.
func (c *Coverage) Covers(holder *Holder) bool { return c.covered[holder] }

type claimant struct {
	*Holder
	created, units int64
}

// Coverage counts pods against each guarantee oldest first. One that doesn't
// wholly fit is left out, and a smaller one after it may still fit.
func (p *Pool) Coverage() *Coverage {
	if p.coverage != nil {
		return p.coverage
	}
	c := &Coverage{ByLane: map[string]int64{}, Reclaimable: p.evictable, covered: map[*Holder]bool{}}
	p.coverage = c
	if !p.HasGuarantees() {
		return c
	}
	claimants, room := map[tenant][]claimant{}, map[tenant]int64{}
	for node := range p.EachNode {
		for holder := range node.Holders {
			if units := holder.Demand.Units(node.class.counted); units > 0 && !holder.IsNominee() {
				p.eachGuarantee(holder.namespace, p.ledger.LaneOf(holder), func(scope tenant, guaranteed int64) {
					claimants[scope], room[scope] = append(claimants[scope], claimant{holder, holder.created, units}), guaranteed
				})
			}
		}
	}
	for scope, pods := range claimants {
		if p.usedBy(scope) > room[scope] {
			slices.SortFunc(pods, olderFirst)
		}
		left := room[scope]
		for _, pod := range pods {
			if pod.units <= left {
				left -= pod.units
				c.cover(p.ledger, pod)
			}
		}
	}
	return c
}

func (c *Coverage) cover(l *Ledger, pod claimant) {
	if c.covered[pod.Holder] {
		return
	}
	c.covered[pod.Holder] = true
	c.ByLane[l.LaneOf(pod.Holder)] += pod.units
	if l.Evictable(pod.Holder) {
		c.Reclaimable -= pod.units
	}
}

func olderFirst(a, b claimant) int {
	if a.created != b.created {
		return cmp.Compare(a.created, b.created)
	}
	return cmp.Or(cmp.Compare(a.Pod.Namespace, b.Pod.Namespace), cmp.Compare(a.Pod.Name, b.Pod.Name))
}
