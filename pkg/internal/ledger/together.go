package ledger

import (
	"cmp"
	"slices"
)

// Together returns the pods that are evicted with a holder or not at all, itself
// among them, in a fixed order. It returns nil if the holder is on its own.
func (l *Ledger) Together(holder *Holder) []*Holder {
	if holder.dra == nil || len(holder.dra.sharers) == 0 {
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
	for i := 0; i < len(all); i++ {
		if all[i].dra != nil {
			add(all[i].dra.sharers)
		}
	}
	slices.SortFunc(all, func(a, b *Holder) int { return cmp.Compare(a.Pod.UID, b.Pod.UID) })
	return all
}
