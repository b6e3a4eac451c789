package ledger

import (
	"cmp"
	"slices"
)

// Together returns the pods that are evicted with a holder or not at all: its
// gang, and those that share its GPUs. It is among them, and the order is fixed.
// It returns nil if the holder is on its own.
func (l *Ledger) Together(holder *Holder) []*Holder {
	if holder.gang == nil && (holder.dra == nil || len(holder.dra.sharers) == 0) {
		return nil
	}
	all, seen := []*Holder{holder}, map[*Holder]bool{holder: true}
	add := func(others []*Holder) {
		for _, other := range others {
			if !seen[other] && !other.absent {
				all, seen[other] = append(all, other), true
			}
		}
	}
	gangs := map[gangKey]bool{}
	for i := 0; i < len(all); i++ {
		if key := all[i].gang; key != nil && !gangs[*key] {
			gangs[*key] = true
			add(l.gangs[*key])
		}
		if all[i].dra != nil {
			add(all[i].dra.sharers)
		}
	}
	slices.SortFunc(all, func(a, b *Holder) int { return cmp.Compare(a.Pod.UID, b.Pod.UID) })
	return all
}
