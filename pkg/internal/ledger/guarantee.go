package ledger

// Entitles reports whether so many more units would leave a lane, or a namespace
// in it, within a guarantee.
func (p *Pool) Entitles(namespace, lane string, units int64) bool {
	return p.entitles(namespace, lane, units, nil)
}

func (p *Pool) entitles(namespace, lane string, units int64, promised map[tenant]int64) bool {
	if units == 0 || p.Invalid != nil {
		return false
	}
	entitled := false
	p.eachGuarantee(namespace, lane, func(scope tenant, guaranteed int64) {
		entitled = entitled || p.usedBy(scope)+promised[scope]+units <= guaranteed
	})
	return entitled
}

// HasGuaranteeFor reports whether a guarantee, used up or not, covers a namespace's pods in a lane.
func (p *Pool) HasGuaranteeFor(namespace, lane string) (has bool) {
	p.eachGuarantee(namespace, lane, func(tenant, int64) { has = true })
	return has
}

// eachGuarantee visits the guarantees that a namespace's pods in a lane count against.
func (p *Pool) eachGuarantee(namespace, lane string, visit func(scope tenant, guaranteed int64)) {
	if place, _ := p.Lane(lane); place.Guaranteed > 0 {
		visit(tenant{lane: lane}, place.Guaranteed)
	}
	for _, quota := range p.Quotas(namespace) {
		if quota.Guaranteed > 0 && quota.Covers(lane) {
			visit(tenant{namespace, quota.Lane}, quota.Guaranteed)
		}
	}
}

func (p *Pool) usedBy(scope tenant) int64 {
	if scope.namespace == "" {
		return p.byLane[scope.lane]
	}
	return p.byTenant[scope]
}

// Promised returns all that the pool guarantees.
func (p *Pool) Promised() int64 { return p.owed(func(tenant) int64 { return 0 }) }

// Owed returns the guaranteed units that their owners don't use.
func (p *Pool) Owed() int64 { return p.owed(p.usedBy) }

// owed counts a guarantee that is part of another once: a namespace's in a lane
// is part of that lane's, and of the namespace's own for all lanes.
func (p *Pool) owed(used func(tenant) int64) (total int64) {
	if !p.HasGuarantees() {
		return 0
	}
	unused := func(scope tenant, guaranteed int64) int64 { return max(0, guaranteed-used(scope)) }
	inLanes := map[string]int64{}
	for namespace := range p.GuaranteedNamespaces(p.namespacesInUse) {
		var inAllLanes, inOneLane int64
		for _, quota := range p.Quotas(namespace) {
			if units := unused(tenant{namespace, quota.Lane}, quota.Guaranteed); quota.Lane == "" {
				inAllLanes = units
			} else {
				inOneLane += units
				inLanes[quota.Lane] += units
			}
		}
		total += max(inAllLanes, inOneLane)
	}
	for _, lane := range p.Lanes {
		total += max(0, unused(tenant{lane: lane.Name}, lane.Guaranteed)-inLanes[lane.Name])
	}
	return total
}

func (p *Pool) namespacesInUse(yield func(string) bool) {
	for scope := range p.byTenant {
		if scope.lane == "" && !yield(scope.namespace) {
			return
		}
	}
}

// mayBorrow reports whether a pod may have units beyond its guarantees: always
// if it can be evicted, else only if every unused guarantee can still be met
// from what is free or can be reclaimed.
func (p *Pool) mayBorrow(request *Request, units int64) bool {
	if units == 0 || !p.HasGuarantees() || p.ledger.canBeEvicted(request) {
		return true
	}
	owed := p.owedBeside(request, units, p.usedBy)
	lacking := owed - (p.Capacity - p.Used - units)
	switch {
	case owed == 0 || lacking <= 0:
		return true
	case lacking > p.evictable:
		return false
	}
	// Working out who is covered reads every pod, so a bound is tried first.
	return lacking <= p.evictable-p.guaranteesInUse() || lacking <= p.Coverage().Reclaimable
}

func (l *Ledger) canBeEvicted(request *Request) bool {
	lane := l.policy.Lane(request.Lane)
	return lane != nil && lane.Evictable && !request.System
}

// owedBeside is what would be owed once a pod had its units.
func (p *Pool) owedBeside(request *Request, units int64, used func(tenant) int64) int64 {
	return p.owed(func(scope tenant) int64 {
		if scope.includes(request.Pod.Namespace, request.Lane) {
			return used(scope) + units
		}
		return used(scope)
	})
}

// guaranteesInUse is at least what guarantees cover.
func (p *Pool) guaranteesInUse() (total int64) {
	for _, lane := range p.Lanes {
		total += min(lane.Guaranteed, p.byLane[lane.Name])
	}
	for namespace := range p.GuaranteedNamespaces(p.namespacesInUse) {
		for _, quota := range p.Quotas(namespace) {
			total += min(quota.Guaranteed, p.UsedUnder(quota, namespace))
		}
	}
	return total
}
