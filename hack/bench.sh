#!/usr/bin/env bash
# Compares a scheduling decision in gpulane with one in stock kube-scheduler, and
# times gpulane's Filters. docs/performance.md has the method.
#
# Usage: hack/bench.sh BENCHSTAT
# ROUNDS (default 6) and BENCHTIME (default 1s) trade time for precision.
set -euo pipefail

benchstat=$(command -v "${1:?usage: hack/bench.sh BENCHSTAT}") || {
	echo "cannot run $1; make bench installs benchstat" >&2
	exit 1
}
rounds=${ROUNDS:-6}
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# measure RESULTS PACKAGE FLAGS... shows the output only if a benchmark fails.
measure() {
	local results=$scratch/$1 binary=$scratch/$2.test
	shift 2
	"$binary" -test.run '^$' "$@" >>"$results" 2>"$scratch/log" || {
		cat "$results" "$scratch/log" >&2
		exit 1
	}
}

echo "Building the benchmarks; the first build takes several minutes." >&2
go -C "$root" test -c -vet=off -o "$scratch/" ./pkg/internal/offline ./pkg/plugins/{gpufit,lanes,warmbuffer}

# Rounds, unlike -count, alternate the schedulers, so that other load falls on both.
for ((round = 1; round <= rounds; round++)); do
	echo "Round $round of $rounds" >&2
	measure decisions offline -test.bench '^BenchmarkDecision$' -test.benchtime "${BENCHTIME:-1s}"
	for plugin in gpufit lanes warmbuffer; do
		measure filters "$plugin" -test.bench '^BenchmarkFilter' -test.benchtime 50ms
	done
done

printf '\nOne Filter call, by the number of nodes\n\n'
"$benchstat" -filter '.unit:(ns/op OR allocs/op)' -ignore pkg -row .name,/case -col /nodes "$scratch/filters"

printf '\nOne decision at 5,000 nodes\n\n'
"$benchstat" -row /case -col /scheduler "$scratch/decisions"

printf '\nCPU time of one decision, medians\n\n'
"$benchstat" -filter '.unit:cpu-ns/op' -row /case -col /scheduler -format csv "$scratch/decisions" 2>/dev/null |
	awk -F, '
		BEGIN { printf "%-12s %10s %12s %15s\n", "case", "stock ms", "gpulane ms", "gpulane/stock" }
		$1 != "" && $1 != "geomean" && $4 > 0 { printf "%-12s %10.2f %12.2f %15.3f\n", $1, $2 * 1000, $4 * 1000, $4 / $2 }'
