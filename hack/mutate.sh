#!/usr/bin/env bash
# Breaks each rule in turn, and fails unless the model-based tests notice. No file
# is changed: the broken copies reach the compiler through an overlay. All are in
# one test binary, in which $MUTANT picks one, since linking takes longer than a run.
# Usage: hack/mutate.sh [NAME...]
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mutants=()

# Each mutant is run against the tests that $tests names when it is declared.
every_test='KeepThePromises|FastPath|ShortlistMatches|ReclaimMakesRoom|BackfillNever|LatestStartIs'
declare -A tests_of

# mutant NAME FILE ORIGINAL REPLACEMENT. In the replacement, @ stands for the
# original, and BROKEN is true while this mutant is picked.
mutant() {
	local name=$1 file=pkg/$2 original=$3 replacement=$4 source directory
	directory=$scratch/$(dirname "$file")
	mkdir -p "$directory"
	[[ -f $scratch/$file ]] || cp "$file" "$scratch/$file"
	source=$(<"$scratch/$file")
	if [[ $source != *"$original"* ]]; then
		echo "mutant $name no longer applies to $file" >&2
		exit 1
	fi
	replacement=${replacement/BROKEN/(mutant == \"$name\")}
	printf '%s\n' "${source%%"$original"*}${replacement%%@*}$original${replacement#*@}${source#*"$original"}" >"$scratch/$file"
	printf 'package %s\n\nimport "os"\n\nvar mutant = os.Getenv("MUTANT")\n' "$(basename "$directory")" >"$directory/mutant.go"
	mutants+=("$name")
	tests_of[$name]=$tests
}

tests=PlacementsKeep
mutant fit internal/ledger/request.go 'mismatch |= r.Needs.Check(offer.Device)' 'if !BROKEN { @ }'
mutant limit internal/ledger/pool.go 'units > limit-used' '@ && !(BROKEN && units == limit-used+1)'
mutant resource-quota internal/ledger/resourcequota.go 'quota.Covers(lane)' '@ && !BROKEN'
mutant plugin-refusal internal/ledger/admission.go 'offer.Admission == gpu.AdmitsAny' '@ || BROKEN'
mutant warm-buffer internal/ledger/evaluation.go 'v.guard = c.pool.slots.guardAgainst(request, l.policy)' 'if !BROKEN { @ }'
mutant buffer-safe internal/ledger/guard.go 'mostFree = max(mostFree, c.countedOf(&shelf.free))' 'if !BROKEN { @ }'
tests='Histories/(reclaim|^gathering)'
mutant lending internal/ledger/guarantee.go 'p.ledger.canBeEvicted(request)' '@ || BROKEN'
mutant guarantee-first internal/scheduling/tracker/reservations.go 'len(t.backlog.groups) > 0' '@ && !BROKEN'
mutant covered-victim internal/planner/victims/rights.go 'j.isCovered(occupant) || !p.entitled && j.isCoveredOnceShrunk(occupant)' '(@) && !BROKEN'
mutant min-runtime internal/planner/victims/victims.go 'max(0, now.Sub(since)) < lane.MinRuntime' '@ && !BROKEN'
mutant needless-victim internal/planner/preempt.go 'txn.Remove(s.leaving)' 'if !BROKEN { @ }'
mutant kept-room internal/ledger/nominations.go 'l.enforceNomination(uid)' 'if !BROKEN { @ }'
mutant refill internal/scheduling/refill/refill.go 'txn.Remove(leaving)' 'if !BROKEN { @ }'
mutant gathering internal/ledger/yielding.go 'e.isBoundBy(reservation, gathers)' '@ && !(BROKEN && reservation.Obstacle == Gathered)'
mutant wake-up internal/scheduling/tracker/wake.go 'freed == (release{})' '@ || BROKEN'
mutant restart internal/scheduling/tracker/backlog.go 'intent.Gathering.Since = condition.LastTransitionTime.Time' 'if !BROKEN { @ }'

tests='CrowdKeep|Histories/(gangs|lone|odd|turns|known)'
mutant gang-minimum internal/planner/gang_trial.go 'needed--' '@; if BROKEN && needed == 1 { needed = 0 }'
mutant gang-domain internal/model/gang/topology.go 'selects || domain == ""' '@ || BROKEN'
mutant gang-victim internal/ledger/together.go 'fallsWith(all[i])' '@ && !BROKEN'
mutant gang-surplus internal/planner/victims/gangs.go 'singles < c.gang.surplus' '(@ || BROKEN)'
mutant gang-shrinks internal/planner/victims/together.go 'running.surplus <= 0' '@ || BROKEN'
mutant gang-regroups internal/scheduling/roster/member.go 'm.Needed <= 0' '@ || BROKEN && g.placed() > 0'
mutant lone-leader internal/scheduling/roster/attempt.go 'gang.IsPlaceholder(place.Request.Pod)' '@ && !BROKEN'

tests='PlacementsKeep|Histories/devices'
mutant dra-limit internal/ledger/evaluation.go 'most.GPUs = v.grant.Most' '@; if BROKEN { most.GPUs = nil }'
mutant dra-slots internal/ledger/evaluation.go 'fresh.GPUs = v.grant.Fresh' '@; if BROKEN { fresh.GPUs = nil }'

tests='CrowdKeep|Histories/(^gangs$|odd|fair_share)'
mutant budget internal/scheduling/eviction/budgets.go 'entry.Allowed = object.Status.DisruptionsAllowed' '@; if BROKEN { entry.Allowed++ }'
mutant budget-shared internal/planner/victims/victims.go 'budget.Allowed -= sign' 'if !BROKEN { @ }'

tests='ShortlistMatches|PlacementsKeep'
mutant shortlist-bound internal/ledger/shortlist.go 'r.rulesOut(cost)' '@ || BROKEN && len(r.best) == r.size'
mutant shortlist-only internal/scheduling/engine/shortlist.go 'path = metrics.FellBack' '@; if BROKEN { return scheduler.ScheduleResult{}, unscanned(a.queued.Pod, allNodes, nil) }'

tests=FastPath
mutant index-stale internal/scheduling/upstream/filters.go 'f.search.scheduler.unindexed.Insert(node.Name)' 'if !BROKEN { @ }'
mutant index-spaces internal/scheduling/podindex/marks.go 'SelectsNamespacesByLabel(term)' '@ && !BROKEN'
mutant index-domains internal/scheduling/podindex/podindex.go '!isInSameDomains(n.object, info.Node())' '@ && !BROKEN'
mutant index-empty internal/scheduling/podindex/query.go 'int(ptr.Deref(hard[i].MinDomains, 0)))' '@; if BROKEN { enough = mostOccupied }'
mutant index-hosts internal/scheduling/podindex/podindex.go 'len(x.hostnames) == len(x.nodes)' '@ || BROKEN'
mutant index-one-host internal/scheduling/podindex/query.go 'return q.seeking(pod, repeller, 1)' 'if BROKEN { return q.seeking(pod, repeller, 0) }; @'
mutant index-lists internal/scheduling/upstream/cache.go '!c.needsAffinityLists' '@ || BROKEN'
mutant kinds-of-node internal/scheduling/upstream/likeness.go '!keys.Has(v1.LabelHostname)' '(@ || BROKEN)'
mutant kinds-lasting internal/scheduling/upstream/likeness.go 'term.Matches(pod, namespace)' '@ && !BROKEN'

tests='ReadySlots|SlotsBeside|ReclaimMakesRoom'
mutant slot-room internal/ledger/planned_room.go 'closed >= 0' '@ && !BROKEN'
mutant slot-repulsion internal/ledger/evaluation.go 'e.findRepulsions()' 'if !BROKEN { @ }'
mutant slot-beside internal/planner/slots_arrange.go 'i < len(t.buffer.Slots)' '@ && !BROKEN'
mutant slot-stale internal/ledger/planned_changes.go 'b.Neighbours.Concerns(neighbours)' '@ && !BROKEN'
mutant slot-limit internal/ledger/planned.go '!exceeded' '(@ || BROKEN)'
mutant slot-lent internal/model/policy/buffer.go 'float64(grace) >= b.StartWithin.Seconds()' '@ && !BROKEN'
mutant port-victim internal/planner/victims/forfilters.go 'pool.closed ||' '@ BROKEN ||'

tests='Histories/fair'
mutant group-limit internal/model/policy/pool.go 'group := p.GroupOf(namespace, lane); group != nil' '@ && !BROKEN'
mutant fair-order internal/scheduling/fairqueue/fairqueue.go 'own == (ledger.Share{})' '@ || BROKEN'
mutant fair-weight internal/model/policy/pool.go 'return cmp.Or(inLane, inAllLanes, 1)' 'if BROKEN { return 1 }; @'
mutant fair-surplus internal/ledger/fairshare.go 'other.Held += more' 'if !BROKEN { @ }'
mutant fair-opt-in internal/planner/victims/fairness.go '!pool.FairShare.Reclaim' '@ && !BROKEN'
mutant fair-turn internal/ledger/reservation.go 'pool.FairShare == nil ||' '@ BROKEN ||'

tests='Histories/(gather|known|odd)'
mutant turn-renewed internal/planner/turn.go 't.Grew = true' 'if !BROKEN { @ }'
mutant turn-ends internal/planner/turn.go 'if t.Grew && !now' 'if BROKEN { t.Grew = true }; @'
mutant stalemate internal/planner/gather.go 'g.isBlocker(occupant)' '@ && !BROKEN'
mutant higher-lane internal/planner/gather.go 'return ends ||' '@ BROKEN ||'
tests='BackfillNever|LatestStartIs|Histories/known'
mutant backfill internal/ledger/yielding.go 'e.Lifetime <= reservation.LendsFor' '(@ || BROKEN)'
mutant latest-start internal/planner/ends.go 'return complete.Add(stopping), true' 'if BROKEN { stopping = 0 }; @'
mutant max-runtime internal/planner/victims/rights.go '!now.Before(expiry)' '(@ || BROKEN)'

tests='Histories/moves'
mutant move-consent internal/planner/victims/moving.go 'lane.Movable ||' '@ BROKEN ||'
mutant move-rank internal/planner/victims/moving.go 'lane.Rank > p.lane.Rank' '@ && !BROKEN'
mutant move-fewer internal/planner/moves.go 'var placeless []*ledger.Occupant' '@; if BROKEN { m.gets += 8 }'
mutant move-place internal/scheduling/eviction/moves.go 'j.evictor.Places.KeepPlace(move.Pod.Pod, move.To.Node.Name)' 'if !BROKEN { @ }'
mutant move-waits internal/planner/moves.go 'isDue && p.Conditions.Now.Before(from)' '@ && !BROKEN'

entries=$(cd "$scratch" && find pkg -name '*.go' | while read -r file; do printf '"%s": "%s",' "$file" "$scratch/$file"; done)
printf '{"Replace": {%s}}\n' "${entries%,}" >"$scratch/overlay.json"
go test -vet=off -overlay "$scratch/overlay.json" -c -o "$scratch/test" ./pkg/internal/analysis/offline

passes() {
	MUTANT=$1 "$scratch/test" -test.run "${tests_of[$1]:-$every_test}" -test.failfast -rapid.shrinktime=0 >"$scratch/log" 2>&1
}

if (($# > 0)); then
	mutants=("$@")
fi
survivors=0
for name in "${mutants[@]}"; do
	if ! passes "$name" && verdict=$(grep -m1 -o 'failed after .*' "$scratch/log"); then
		printf '%-16s %s\n' "$name" "${verdict:0:140}"
	else
		printf '%-16s NOT CAUGHT: %s\n' "$name" "$(head -n 1 "$scratch/log")"
		survivors=$((survivors + 1))
	fi
done
if ! passes none; then
	echo "the tests fail with no mutant, so they have shown nothing" >&2
	exit 1
fi
((survivors == 0))
