package victims

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/gpulane/gpulane/pkg/internal/ledger"
)

// cover is whom a pool's guarantees shield. Each part is worked out when it is first needed, and then stands.
type cover struct {
	coverage *ledger.Coverage
	// cores are the members that a guarantee would cover if their gangs shrank to them.
	cores sets.Set[*ledger.Occupant]
}

type covers map[*ledger.Pool]*cover

func (c covers) in(pool *ledger.Pool) *cover {
	if c[pool] == nil {
		c[pool] = &cover{coverage: pool.Coverage()}
	}
	return c[pool]
}

// HoldCover has all searches agree on who is covered, until it is released. It is for a decision that takes several. One search's
// victims would otherwise shift the cover for the next: a gang that shrinks into a guarantee pushes a younger pod out of it.
func (c *Conditions) HoldCover() (release func()) {
	outer := c.heldCovers
	c.heldCovers = c.coversOfSearch()
	return func() { c.heldCovers = outer }
}

func (c *Conditions) coversOfSearch() covers {
	if c.heldCovers != nil {
		return c.heldCovers
	}
	return covers{}
}
