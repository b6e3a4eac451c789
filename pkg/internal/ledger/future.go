package ledger

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Outlook says which pods can be counted on to leave.
type Outlook struct {
	Now time.Time
	// StuckAfter is how long past its grace period a pod is still expected to go.
	StuckAfter time.Duration
	// Evicted are the pods whose eviction the informers may not show yet.
	Evicted []types.UID
}

// GiveUpOn returns when a leaving pod will be taken as stuck.
func (o *Outlook) GiveUpOn(holder *Holder) time.Time {
	if deadline := holder.Pod.DeletionTimestamp; deadline != nil {
		return deadline.Add(o.StuckAfter)
	}
	return o.Now.Add(o.StuckAfter)
}

// IsStuck reports whether a pod is terminating, and overdue.
func (o *Outlook) IsStuck(holder *Holder) bool {
	return holder.Pod.DeletionTimestamp != nil && !o.Now.Before(o.GiveUpOn(holder))
}

// HasStuckPod reports whether a pod on the node is overdue.
func (l *Ledger) HasStuckPod(node *Node, outlook *Outlook) bool {
	return l.draining[node] && slices.ContainsFunc(node.holders, outlook.IsStuck)
}

// Leaving returns the pods on GPU nodes that are on their way out, by node name.
func (l *Ledger) Leaving(outlook *Outlook) (leaving []*Holder) {
	for node := range l.draining {
		for holder := range node.Holders {
			if holder.Pod.DeletionTimestamp != nil && !outlook.IsStuck(holder) {
				leaving = append(leaving, holder)
			}
		}
	}
	for _, uid := range outlook.Evicted {
		if holder := l.placed[uid]; holder != nil && !holder.absent && holder.Pod.DeletionTimestamp == nil {
			leaving = append(leaving, holder)
		}
	}
	slices.SortFunc(leaving, func(a, b *Holder) int { return cmp.Or(compareNames(a.Node, b.Node), cmp.Compare(a.Pod.UID, b.Pod.UID)) })
	return leaving
}

// SupposeGone takes pods out of the ledger until restore is called, so that the
// future is judged by the same code as the present. Admissions from before hold
// again after it.
func (l *Ledger) SupposeGone(holders []*Holder) (restore func()) {
	l.markAbsent(holders, true)
	return func() { l.Restore(holders) }
}

// Restore puts back some of the pods that are supposed gone.
func (l *Ledger) Restore(holders []*Holder) { l.markAbsent(holders, false) }

func (l *Ledger) markAbsent(holders []*Holder, absent bool) {
	for _, holder := range holders {
		l.edit(holder.Node, func() { holder.absent = absent })
	}
	l.settle()
}
