package ledger

import v1 "k8s.io/api/core/v1"

// ChargeOrphans counts pods that are bound to a removed node against the lanes and
// namespaces of the pool that it would be in. That lasts until the function that
// it returns is called, or the policy is edited.
func (l *Ledger) ChargeOrphans(removed *Node, pods []*v1.Pod) (discharge func()) {
	pool, rules := l.poolOf(removed), l.policy
	if pool == nil {
		return func() {}
	}
	counted, units := pool.Resource(&removed.Inventory), map[tenant]int64{}
	for _, pod := range pods {
		occupant := l.newOccupant(pod, removed)
		units[tenant{namespace: occupant.namespace, lane: l.LaneOf(occupant)}] += occupant.Demand.Units(counted)
	}
	charge := func(sign int64) {
		// An edit has everything counted again, in new pools. A schedule's resizing does not.
		if !l.policy.DiffersOnlyInSizes(rules) {
			return
		}
		for scope, held := range units {
			pool.charge(scope.namespace, scope.lane, sign*held)
		}
		l.settle()
		pool.recountSlots()
	}
	charge(+1)
	return func() { charge(-1) }
}
