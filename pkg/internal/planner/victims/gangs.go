package victims

import (
	"cmp"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
	"github.com/gpulane/gpulane/pkg/internal/model/gang"
)

// extent is how much of a gang one candidate is. A gang shrinks to its minimum one pod at a time, and falls if it must lose more.
type extent uint8

const (
	onePod extent = iota
	membersWithGPUs
	everyMember
)

// runningGang is what one search knows of a gang.
type runningGang struct {
	// surplus is how many members may go one by one.
	surplus int
	// isSelfDeclared is set if it has no PodGroup.
	isSelfDeclared bool
}

// gangOf returns nil if the occupant is in no gang.
func (j *judge) gangOf(occupant *ledger.Occupant) *runningGang {
	name, isMember := occupant.Gang()
	if !isMember || j.gangs[name] != nil {
		return j.gangs[name]
	}
	fellows := j.book.Fellows(occupant)
	running := &runningGang{isSelfDeclared: !name.HasPodGroup()}
	if !slices.ContainsFunc(fellows, (*ledger.Occupant).SharesGPUs) {
		running.surplus = len(fellows) - j.conditions.Minimum(name)
	}
	j.gangs[name] = running
	return running
}

// isCoveredOnceShrunk reports whether a member would be within a guarantee if its gang had not grown past it. Were it
// evicted, its replacement would take the room back by that guarantee, and the gang would grow and be evicted again.
func (j *judge) isCoveredOnceShrunk(member *ledger.Occupant) bool {
	running, pool := j.gangOf(member), member.Node.Pool()
	if running == nil || pool == nil || !pool.HasGuaranteeFor(member.Pod.Namespace, j.book.LaneOf(member)) {
		return false
	}
	cover := j.covers.in(pool)
	if cover.cores == nil && running.surplus > 0 {
		cover.cores = j.coresIn(pool)
	}
	return cover.cores.Has(member)
}

// coresIn shares out what covered pods leave of each guarantee among the gangs that could shrink into it, oldest first.
// Borrowers take none of it, since they may be evicted together with a gang.
func (j *judge) coresIn(pool *ledger.Pool) sets.Set[*ledger.Occupant] {
	cores := sets.New[*ledger.Occupant]()
	for _, leftover := range pool.Leftovers() {
		for _, member := range leftover.Gangs {
			core, units := j.coreOf(member, leftover.Units)
			cores.Insert(core...)
			leftover.Units -= units
		}
	}
	return cores
}

// coreOf returns the most members of a pod's gang in its pool that fit in some units, and what they hold.
// It returns none if the gang cannot shrink that far.
func (j *judge) coreOf(member *ledger.Occupant, most int64) (core []*ledger.Occupant, units int64) {
	pool := member.Node.Pool()
	holders := slices.DeleteFunc(j.book.Fellows(member), func(fellow *ledger.Occupant) bool { return fellow.Node.Pool() != pool || unitsOf(fellow) == 0 })
	slices.SortFunc(holders, func(a, b *ledger.Occupant) int {
		return cmp.Or(cmp.Compare(unitsOf(a), unitsOf(b)), a.Pod.CreationTimestamp.Compare(b.Pod.CreationTimestamp.Time), cmp.Compare(a.Pod.Name, b.Pod.Name))
	})
	for _, holder := range holders {
		if units+unitsOf(holder) > most {
			break
		}
		core = append(core, holder)
		units += unitsOf(holder)
	}
	if len(holders)-len(core) > j.gangOf(member).surplus {
		return nil, 0
	}
	return core, units
}

// goesBeside reports whether a candidate may be evicted beside others: a gang either falls once, or loses no more than its surplus.
func (c *candidate) goesBeside(others iter.Seq[*candidate]) bool {
	if c.gang == nil {
		return true
	}
	singles := 0
	for other := range others {
		if other.gang != c.gang {
			continue
		}
		if c.extent != onePod || other.extent != onePod {
			return false
		}
		singles++
	}
	return c.extent != onePod || singles < c.gang.surplus
}

// disjoint returns as many of the candidates as can all be evicted, with each gang's at the greatest extent up to a given one.
func disjoint(candidates []candidate, most extent) (kept []candidate) {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return c.gang != nil && c.extent > most })
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.extent, a.extent), compareCandidates(a, b)) })
	eachKept := func(yield func(*candidate) bool) {
		for i := 0; i < len(kept) && yield(&kept[i]); {
			i++
		}
	}
	for _, c := range candidates {
		if c.goesBeside(eachKept) {
			kept = append(kept, c)
		}
	}
	return kept
}

// Groups parts victims into those that go together, or are spared together.
func Groups(book *ledger.Ledger, conditions *Conditions, occupants []*ledger.Occupant) (groups [][]*ledger.Occupant) {
	chosen, grouped := sets.New(occupants...), sets.New[*ledger.Occupant]()
	fallen := fallenGangs(book, conditions, chosen)
	falls := func(member *ledger.Occupant) bool {
		name, _ := member.Gang()
		return fallen[name]
	}
	for _, occupant := range occupants {
		if !grouped.Has(occupant) {
			group := book.Together(occupant, chosen.Has, falls)
			grouped.Insert(group...)
			groups = append(groups, group)
		}
	}
	return groups
}

// fallenGangs says of each gang that has a victim whether it loses more than it can do without.
func fallenGangs(book *ledger.Ledger, conditions *Conditions, chosen sets.Set[*ledger.Occupant]) map[gang.Name]bool {
	fallen := map[gang.Name]bool{}
	for victim := range chosen {
		name, isMember := victim.Gang()
		if !isMember {
			continue
		}
		if _, known := fallen[name]; !known {
			fallen[name] = len(slices.DeleteFunc(book.Fellows(victim), chosen.Has)) < conditions.Minimum(name)
		}
		fallen[name] = fallen[name] || !victim.HoldsGPUs()
	}
	return fallen
}

// GroupsOfPlans is Groups for plans that were made one after another. A gang may shrink
// in one and fall in a later one, and all its victims then count as those of the first.
func GroupsOfPlans(book *ledger.Ledger, conditions *Conditions, plans []Plan) [][][]*ledger.Occupant {
	var all []*ledger.Occupant
	planOf := map[*ledger.Occupant]int{}
	for at, plan := range plans {
		all = append(all, plan.Victims...)
		for _, victim := range plan.Victims {
			planOf[victim] = at
		}
	}
	byPlan := make([][][]*ledger.Occupant, len(plans))
	for _, group := range Groups(book, conditions, all) {
		first := len(plans)
		for _, victim := range group {
			first = min(first, planOf[victim])
		}
		byPlan[first] = append(byPlan[first], group)
	}
	return byPlan
}
