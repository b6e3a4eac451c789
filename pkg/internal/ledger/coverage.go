package ledger

// Coverage says which pods of a pool are within a guarantee. The rest are borrowing.
type Coverage struct {
	// ByLane is what each lane's covered pods hold.
	ByLane map[string]int64
	// Reclaimable is what is borrowed by pods that can be evicted.
	Reclaimable int64

	covered map[*Occupant]bool
}

// Covers reports whether a pod is within a guarantee.
func (c *Coverage) Covers(occupant *Occupant) bool { return c.covered[occupant] }

// Coverage counts pods against each guarantee oldest first. A pod or a gang that
// doesn't wholly fit is left out, and a smaller one after it may still fit.
func (p *Pool) Coverage() *Coverage {
	if p.coverage != nil {
		return p.coverage
	}
	c := &Coverage{ByLane: map[string]int64{}, Reclaimable: p.evictable, covered: map[*Occupant]bool{}}
	p.coverage = c
	if !p.HasGuarantees() {
		return c
	}
	for _, line := range p.currentSeniority().lines {
		left := line.guaranteed
		for i := 0; i < len(line.consumers) && left > 0; i++ {
			if pod := &line.consumers[i]; pod.units <= left {
				left -= pod.units
				c.cover(p, pod)
			}
		}
	}
	return c
}

func (c *Coverage) cover(p *Pool, pod *consumer) {
	if c.covered[pod.Occupant] {
		return
	}
	c.covered[pod.Occupant] = true
	if pod.gang != nil {
		for _, fellow := range p.ledger.gangs[*pod.gang] {
			if fellow.Node.Pool() == p {
				c.covered[fellow] = true
			}
		}
	}
	c.ByLane[pod.lane] += pod.units
	if pod.isEvictable {
		c.Reclaimable -= pod.units
	}
}

// Leftover is the part of a guarantee that no covered pod holds.
type Leftover struct {
	Units int64
	// Gangs has one member of each gang that is too large for it, oldest first.
	Gangs []*Occupant
}

// Leftovers returns those of the guarantees that leave out a gang, in no order.
func (p *Pool) Leftovers() (leftovers []Leftover) {
	coverage := p.Coverage()
	for _, line := range p.currentSeniority().lines {
		left := Leftover{Units: line.guaranteed}
		for i := 0; i < len(line.consumers) && left.Units > 0; i++ {
			switch pod := &line.consumers[i]; {
			case coverage.Covers(pod.Occupant):
				left.Units -= pod.units
			case pod.gang != nil:
				left.Gangs = append(left.Gangs, pod.Occupant)
			}
		}
		if left.Units > 0 && len(left.Gangs) > 0 {
			leftovers = append(leftovers, left)
		}
	}
	return leftovers
}
