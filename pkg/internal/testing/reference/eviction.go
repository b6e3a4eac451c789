package reference

import (
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/gpulane/gpulane/internal/fixture"
	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
)

const stuckAfter = 2 * time.Minute

// Moment is a model, and what the API objects don't say.
type Moment struct {
	*Model
	Now time.Time
	// Gathered has the places on which room is gathered, by the name of the pod or of its gang's first member.
	Gathered map[string][]Place
	Budgets  []*policyv1.PodDisruptionBudget
	// AfterRefusal is set once an eviction has been refused, so that the best victim may be passed over.
	AfterRefusal bool
	// Moving are the controllers that have a pod on the move, and Replacements the names of the pods that have replaced moved ones.
	Moving       sets.Set[types.UID]
	Replacements sets.Set[string]
	// Returning are the pods that have lately been evicted, as their controllers would make them again.
	Returning []*v1.Pod
}

func (m Moment) isStuck(p *v1.Pod) bool {
	return p.DeletionTimestamp != nil && !m.Now.Before(p.DeletionTimestamp.Add(stuckAfter))
}

func (m Moment) stopsPods(n *node) bool {
	return n != nil && n.isReady() && !slices.ContainsFunc(n.holders, func(p *pod) bool { return m.isStuck(p.Pod) })
}

func (m Moment) leaving() []*v1.Pod {
	return slices.DeleteFunc(slices.Clone(m.cluster.Pods), func(p *v1.Pod) bool { return p.DeletionTimestamp == nil || m.isStuck(p) })
}

func (m Moment) without(gone ...*v1.Pod) Moment {
	m.Model = m.Without(gone...)
	return m
}

// Soon is the moment with terminating pods counted as gone, unless they are stuck.
func (m Moment) Soon() Moment { return m.without(m.leaving()...) }

func (m *Model) evictable(p *pod) bool {
	lane := m.lane(p.lane)
	return p.Spec.SchedulerName == v1alpha1.SchedulerName && !p.isSystem() && lane != nil && lane.EvictionPolicy == v1alpha1.EvictionAllowed
}

// victims returns the pods of a pool that may be evicted by a claim that beats them.
func (m Moment) victims(pool *v1alpha1.GPUPool, beats func(r running, borrowing bool, runtime time.Duration) bool) (eligible []*v1.Pod) {
	borrowers := m.borrowers(pool)
	for _, r := range m.oldestFirst(pool) {
		if !m.evictable(r.pod) || !m.stopsPods(r.node) {
			continue
		}
		started := ptr.Deref(r.Status.StartTime, r.CreationTimestamp)
		for _, fellow := range m.fellows(r.Pod, true) {
			n := m.node(fellow.Spec.NodeName)
			if n == nil || n.pool != pool || !m.stopsPods(n) || m.hasGPUs(r.Pod) && !m.hasGPUs(fellow) {
				continue
			}
			// A gang that has no PodGroup has run for as long as the oldest member that would go.
			if since := ptr.Deref(fellow.Status.StartTime, fellow.CreationTimestamp); !hasPodGroup(r.Pod) && since.Before(&started) {
				started = since
			}
		}
		if least := m.lane(r.lane).MinRuntime; (least == nil || m.Now.Sub(started.Time) >= least.Duration) && beats(r, slices.Contains(borrowers, r), m.Now.Sub(started.Time)) {
			eligible = append(eligible, r.Pod)
		}
	}
	return eligible
}

// victimsOfPod has, with forFairness, also those that may go only if the shares end as they must.
func (m Moment) victimsOfPod(object *v1.Pod, nodeName string, forFairness bool) []*v1.Pod {
	b := m.binding(object, nodeName)
	pool := b.node.pool
	if len(b.pod.GPUs) == 0 || ptr.Deref(object.Spec.PreemptionPolicy, "") == v1.PreemptNever || m.lane(b.pod.lane) == nil || pool != nil && !m.isValid(pool) || b.overLoweredLimit() {
		return nil
	}
	entitled := b.withinGuarantee()
	return m.victims(pool, func(r running, borrowing bool, runtime time.Duration) bool {
		own, theirs := m.lane(b.pod.lane), m.lane(r.lane)
		isOverdue := theirs.MaxRuntime != nil && runtime >= theirs.MaxRuntime.Duration && own.Rank >= theirs.Rank
		displaces := r.lane == b.pod.lane && r.Namespace == object.Namespace && priority(object) > priority(r.Pod)
		return !goesWith(r.Pod, object) && (displaces || isOverdue || borrowing && (entitled || own.Rank > theirs.Rank || forFairness && b.mayGoForFairness(r)))
	})
}

func (b binding) overLoweredLimit() bool {
	pool := b.node.pool
	if pool == nil {
		return false
	}
	passed := func(limit *int32, account Account) bool { return limit != nil && b.Used(account) > int64(*limit) }
	return passed(laneLimit(pool, b.pod.lane), Account{Pool: pool.Name, Lane: b.pod.lane}) ||
		slices.ContainsFunc(b.quotasOver(pool, b.pod), func(quota v1alpha1.Quota) bool {
			account := accountOf(pool, quota, b.pod.Namespace)
			return b.charges(account, b.pod) && passed(quota.Limit, account)
		})
}

func (m Moment) victimsOfBuffer(pool *v1alpha1.GPUPool, buffer v1alpha1.WarmBuffer) []*v1.Pod {
	return m.victims(pool, func(r running, borrowing bool, _ time.Duration) bool {
		return borrowing && m.lane(buffer.Lane).Rank > m.lane(r.lane).Rank
	})
}

func (m Moment) checkEligible(victims, eligible []*v1.Pod) error {
	for _, victim := range victims {
		if !slices.ContainsFunc(eligible, func(p *v1.Pod) bool { return p.UID == victim.UID }) {
			return fmt.Errorf("%s may not be a victim", victim.Name)
		}
	}
	return m.checkBudgets(victims)
}

// CheckReclaim judges the evictions that are made for a pod to run on a node.
// The node is empty if a refusal stopped them.
func (m Moment) CheckReclaim(object *v1.Pod, nodeName string, victims []*v1.Pod) error {
	soon := m.Soon()
	if err := m.checkEligible(victims, soon.victimsOfPod(object, victims[0].Spec.NodeName, true)); err != nil {
		return err
	}
	first := m.precedenceOver(object)
	free := first.owed(m.Model, object)
	// A pod that has gathered room against pods with a maxRuntime may have been promised it before other room comes.
	hasNoMaxRuntime := func(victim *v1.Pod) bool { return m.lane(m.countedLane(victim)).MaxRuntime == nil }
	if GatheringSince(object).IsZero() || slices.ContainsFunc(victims, hasNoMaxRuntime) {
		free = append(free, first.owed(soon.Model, object)...)
	}
	if len(free) > 0 {
		return fmt.Errorf("there is a place on %v, or soon will be", free)
	}
	if nodeName == "" {
		return nil
	}
	if err := m.checkWhole(victims); err != nil {
		return err
	}
	unnominated := object.DeepCopy()
	unnominated.Status.NominatedNodeName = ""
	afterwards := soon.Without(victims...).binding(unnominated, nodeName)
	if broken := afterwards.broken(); broken.Len() > 0 {
		return fmt.Errorf("binding the pod afterwards breaks %v", broken.UnsortedList())
	}
	if !afterwards.pod.isSystem() && !afterwards.withinGuarantee() && m.takesLastGuaranteedRoom(object, nodeName) {
		return errors.New("the room that is kept for a borrower is the last of pods within their guarantees")
	}
	pool, forFairness := afterwards.node.pool, fixture.Without(victims, soon.victimsOfPod(object, nodeName, false))
	if err := soon.Without(victims...).After(object, nodeName).checkFair(pool, object, forFairness); err != nil {
		return err
	}
	if len(forFairness) == 1 && len(m.leaving()) == 0 && !m.AfterRefusal {
		if err := m.checkHighestFirst(pool, object, forFairness[0]); err != nil {
			return err
		}
	}
	isEnough := func(fewer []*v1.Pod) bool { return first.leaves(soon.Without(fewer...).binding(unnominated, nodeName)) }
	for _, victim := range victims {
		if isEnough(soon.sparing(victims, victim)) {
			return fmt.Errorf("%s is a needless victim", victim.Name)
		}
	}
	return soon.checkFalls(victims, nodeName, isEnough)
}

// evictingBuffer returns the one such buffer that the model allows a pool.
func (m *Model) evictingBuffer(pool *v1alpha1.GPUPool) (v1alpha1.WarmBuffer, bool) {
	for _, buffer := range m.buffers(pool) {
		if buffer.RefillPolicy == v1alpha1.RefillEvict {
			return buffer, true
		}
	}
	return v1alpha1.WarmBuffer{}, false
}

// CheckRefill judges the evictions that are made at once, in one pool, for no
// pod. Unless a refusal stopped them, each must be needed for a slot.
func (m Moment) CheckRefill(victims []*v1.Pod, stopped bool) error {
	soon, pool := m.Soon(), m.node(victims[0].Spec.NodeName).pool
	if pool == nil {
		return errors.New("the node is in no GPUPool")
	}
	buffer, found := m.evictingBuffer(pool)
	if !found {
		return errors.New("no buffer may evict")
	}
	if err := m.checkEligible(victims, soon.victimsOfBuffer(pool, buffer)); err != nil || stopped {
		return err
	}
	after := soon.Without(victims...).readySlots(pool)
	if after[buffer.Name] <= soon.readySlots(pool)[buffer.Name] {
		return errors.New("no slot results")
	}
	if err := m.checkWhole(victims); err != nil {
		return err
	}
	for _, victim := range victims {
		if soon.Without(soon.sparing(victims, victim)...).readySlots(pool).covers(after) {
			return fmt.Errorf("%s is a needless victim", victim.Name)
		}
	}
	return nil
}

// mayReclaim returns a node on which the rules certainly let the pod make room.
func (m Moment) mayReclaim(object *v1.Pod) (nodeName string, may bool) {
	for _, n := range m.nodes {
		b, victims := m.binding(object, n.Name), m.affordable(m.wholeGangs(m.withoutCores(m.victimsOfPod(object, n.Name, false))))
		if m.mayMeetRival(b) && m.includesCovered(b.node.pool, victims) {
			continue
		}
		if len(victims) > 0 && lendable(b) && (b.withinGuarantee() || !b.meetsBuffer()) && m.precedenceOver(object).leaves(m.Without(victims...).binding(object, n.Name)) {
			return n.Name, true
		}
		if len(m.fairVictims(object, n.Name)) > 0 {
			return n.Name, true
		}
	}
	return "", false
}

// mayMeetRival reports whether an evictable pod waits, or is about to, that might evict this one as a borrower.
func (m Moment) mayMeetRival(b binding) bool {
	return slices.ContainsFunc(slices.Concat(m.Waiting(), m.Returning), func(other *v1.Pod) bool {
		own, theirs := m.lane(b.pod.lane), m.lane(m.RequestedLane(other))
		if own == nil || theirs == nil || theirs.EvictionPolicy != v1alpha1.EvictionAllowed {
			return false
		}
		return theirs.Rank > own.Rank || m.areRivals(b.node.pool, m.waiter(other), b.pod)
	})
}

func (m Moment) includesCovered(pool *v1alpha1.GPUPool, pods []*v1.Pod) bool {
	borrowers := m.borrowers(pool)
	return slices.ContainsFunc(pods, func(p *v1.Pod) bool {
		return !slices.ContainsFunc(borrowers, func(r running) bool { return r.UID == p.UID })
	})
}

// meetsBuffer reports whether another lane's buffer lacks slots, or could have one on the node.
func (b binding) meetsBuffer() bool {
	pool := b.node.pool
	return pool != nil && slices.ContainsFunc(b.buffers(pool), func(buffer v1alpha1.WarmBuffer) bool {
		return buffer.Lane != b.pod.lane && (b.readySlots(pool)[buffer.Name] < int64(buffer.Replicas) || b.node.free(b.node.counted()).holds(shapeOf(buffer)))
	})
}

// mayRefill returns a node on which the pool's only buffer could evict for a slot.
func (m Moment) mayRefill(pool *v1alpha1.GPUPool) (nodeName string, may bool) {
	buffer, found := m.evictingBuffer(pool)
	if !found || len(pool.Spec.WarmBuffers) > 1 {
		return "", false
	}
	for _, n := range m.nodesOf(pool) {
		victims := m.affordable(m.wholeGangs(m.withoutCores(m.victimsOfBuffer(pool, buffer))))
		victims = slices.DeleteFunc(victims, func(p *v1.Pod) bool { return p.Spec.NodeName != n.Name })
		if m.Without(victims...).readySlots(pool)[buffer.Name] > m.readySlots(pool)[buffer.Name] {
			return n.Name, true
		}
	}
	return "", false
}

// CheckSettled finds an eviction that is due. No pod may be terminating.
func (m Moment) CheckSettled() error {
	for _, object := range m.alone() {
		if nodeName, may := m.mayReclaim(object); may {
			return fmt.Errorf("%s waits, but may reclaim room on %s", object.Name, nodeName)
		}
	}
	for _, object := range m.alone() {
		if moved, may := m.mayMove(object); may {
			return fmt.Errorf("%s waits, but %s may be moved for it", object.Name, moved.Name)
		}
	}
	for _, pool := range m.cluster.Pools {
		if nodeName, may := m.mayRefill(pool); may {
			return fmt.Errorf("pool %s lacks a slot that it may evict for on %s", pool.Name, nodeName)
		}
	}
	return nil
}
