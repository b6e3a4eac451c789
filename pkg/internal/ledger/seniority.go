package ledger

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// consumer is what a guarantee covers whole or not at all: a pod, or a gang's pods in one pool. A gang
// counts as being as old as its oldest member. It has copies of what is read, so that a pass need not visit the pods.
type consumer struct {
	*Occupant
	created, units int64
	lane           string
	gang           *gangKey
	isEvictable    bool
}

func olderFirst(a, b consumer) int {
	if a.created != b.created {
		return cmp.Compare(a.created, b.created)
	}
	return cmp.Or(cmp.Compare(a.Pod.Namespace, b.Pod.Namespace), cmp.Compare(a.Pod.Name, b.Pod.Name), cmp.Compare(a.Pod.UID, b.Pod.UID))
}

// line is the consumers that count against one guarantee, oldest first.
type line struct {
	guaranteed int64
	consumers  []consumer
}

// seniority has the line of each of a pool's guarantees. It is brought up to date only when Coverage is asked for.
type seniority struct {
	pool  *Pool
	lines map[tenant]*line
	// byNode has the pods of each node as they were last read, and members those of each gang.
	byNode  map[*Node][]consumer
	members map[gangKey][]consumer
	// stale are the nodes that have changed since.
	stale sets.Set[*Node]
}

// noteChangeOn has a node read again. Past a quarter of the pool it is quicker to start afresh, and no deleted node is kept for long.
func (p *Pool) noteChangeOn(node *Node) {
	p.coverage = nil
	if p.seniority == nil {
		return
	}
	p.seniority.stale.Insert(node)
	if len(p.seniority.stale) > 1+int(p.Nodes)/4 {
		p.seniority = nil
	}
}

func (p *Pool) currentSeniority() *seniority {
	if p.seniority == nil {
		p.seniority = newSeniority(p)
	}
	p.seniority.refresh()
	return p.seniority
}

func newSeniority(p *Pool) *seniority {
	s := &seniority{pool: p, lines: map[tenant]*line{}, byNode: map[*Node][]consumer{}, members: map[gangKey][]consumer{}}
	addLast := func(l *line, pod consumer) { l.consumers = append(l.consumers, pod) }
	for node := range p.EachNode {
		s.byNode[node] = s.read(node)
		for _, pod := range s.byNode[node] {
			s.enter(pod, addLast)
		}
	}
	for key := range s.members {
		s.inLinesOfGang(key, addLast)
	}
	for _, l := range s.lines {
		slices.SortFunc(l.consumers, olderFirst)
	}
	return s
}

// refresh takes all that has changed out of the lines before it puts anything back, since a pod may have changed nodes.
func (s *seniority) refresh() {
	now, gangs := map[*Node][]consumer{}, sets.New[gangKey]()
	for node := range s.stale {
		now[node] = s.read(node)
		for _, pod := range slices.Concat(s.byNode[node], now[node]) {
			if pod.gang != nil {
				gangs.Insert(*pod.gang)
			}
		}
	}
	for key := range gangs {
		s.inLinesOfGang(key, (*line).remove)
		s.members[key] = slices.DeleteFunc(s.members[key], func(member consumer) bool { return s.stale.Has(member.Node) })
	}
	for node := range s.stale {
		for _, pod := range s.byNode[node] {
			if pod.gang == nil {
				s.inLines(pod, (*line).remove)
			}
		}
		delete(s.byNode, node)
	}
	for node, pods := range now {
		for _, pod := range pods {
			s.byNode[node] = append(s.byNode[node], pod)
			s.enter(pod, (*line).insert)
		}
	}
	for key := range gangs {
		s.inLinesOfGang(key, (*line).insert)
		if len(s.members[key]) == 0 {
			delete(s.members, key)
		}
	}
	s.stale = sets.New[*Node]()
}

// read returns the pods on a node that a guarantee could cover. There are none if it has left the pool.
func (s *seniority) read(node *Node) (pods []consumer) {
	if node.class == nil || node.class.pool != s.pool {
		return nil
	}
	book := s.pool.ledger
	for o := range node.Occupants {
		if units := o.Demand.Units(node.class.counted); units > 0 && !o.isYetToStart() && !o.IsClaim() {
			pods = append(pods, consumer{Occupant: o, created: o.created, units: units, lane: book.LaneOf(o), gang: o.gang, isEvictable: book.Evictable(o)})
		}
	}
	return pods
}

// enter adds a pod to its lines or, if it has a gang, to that.
func (s *seniority) enter(pod consumer, add func(*line, consumer)) {
	if pod.gang == nil {
		s.inLines(pod, add)
		return
	}
	s.members[*pod.gang] = append(s.members[*pod.gang], pod)
}

// inLines applies a change to the line of each guarantee that a consumer counts against.
func (s *seniority) inLines(pod consumer, change func(*line, consumer)) {
	s.pool.eachGuarantee(pod.namespace, pod.lane, func(scope tenant, guaranteed int64) {
		if s.lines[scope] == nil {
			s.lines[scope] = &line{guaranteed: guaranteed}
		}
		change(s.lines[scope], pod)
		if len(s.lines[scope].consumers) == 0 {
			delete(s.lines, scope)
		}
	})
}

func (s *seniority) inLinesOfGang(key gangKey, change func(*line, consumer)) {
	members := s.members[key]
	if len(members) == 0 {
		return
	}
	gang := slices.MinFunc(members, olderFirst)
	gang.units = 0
	for i := range members {
		gang.units += members[i].units
	}
	s.inLines(gang, change)
}

func (l *line) insert(pod consumer) {
	at, _ := slices.BinarySearchFunc(l.consumers, pod, olderFirst)
	l.consumers = slices.Insert(l.consumers, at, pod)
}

func (l *line) remove(pod consumer) {
	at, _ := slices.BinarySearchFunc(l.consumers, pod, olderFirst)
	// A pod that was assumed on one node can, for a moment, be recorded on another too.
	at += slices.IndexFunc(l.consumers[at:], func(other consumer) bool { return other.Occupant == pod.Occupant })
	l.consumers = slices.Delete(l.consumers, at, at+1)
}
