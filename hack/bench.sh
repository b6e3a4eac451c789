#!/usr/bin/env bash
# Compares gpulane's scheduling decisions and Filters with stock kube-scheduler's.
# docs/performance.md has the method.
#
# Usage: hack/bench.sh BENCHSTAT
# ROUNDS (default 3) and BENCHTIME (default 1s) trade time for precision.
set -euo pipefail

benchstat=$(command -v "${1:?usage: hack/bench.sh BENCHSTAT}") || {
	echo "cannot run $1; make bench installs benchstat" >&2
	exit 1
}
rounds=${ROUNDS:-3}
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
go -C "$root" test -c -vet=off -o "$scratch/" ./pkg/internal/analysis/offline ./pkg/plugins/{gpufit,lanes,warmbuffer}

# Rounds, unlike -count, alternate the schedulers, so that other load falls on both.
for ((round = 1; round <= rounds; round++)); do
	echo "Round $round of $rounds" >&2
	measure decisions offline -test.bench '^BenchmarkDecision$' -test.benchtime "${BENCHTIME:-1s}"
	measure sizes offline -test.bench '^BenchmarkScale$' -test.benchtime "${BENCHTIME:-1s}"
	for plugin in gpufit lanes warmbuffer; do
		measure filters "$plugin" -test.bench '^BenchmarkFilter' -test.benchtime 100ms
	done
done

printf '\nOne Filter call, by the number of nodes\n\n'
"$benchstat" -filter '.unit:(cpu-ns/op OR allocs/op)' -ignore pkg -row .name,/case -col /nodes "$scratch/filters"

printf '\nOne decision\n\n'
"$benchstat" -filter '.unit:(cpu-ns/op OR allocs/op OR "%full-scans")' -row /case -col /scheduler "$scratch/decisions"

# medians RESULTS FILTER FLAGS... prints benchstat's rows as: name,median,interval,median,…
medians() {
	"$benchstat" -filter ".unit:cpu-ns/op $2" -format csv "${@:3}" "$scratch/$1" 2>/dev/null | awk -F, '$1 != "" && $1 != "geomean" && $2 > 0'
}

printf '\nRatios of median CPU times, at 5,000 nodes unless the table says otherwise\n\n'
medians decisions '' -row /case -col /scheduler | awk -F, '
	BEGIN { printf "%-22s %10s %12s %15s\n", "decision", "stock ms", "gpulane ms", "stock/gpulane" }
	{ printf "%-22s %10.2f %12.2f %15.1f\n", $1, $2 * 1000, $4 * 1000, $2 / $4 }'
printf '\n'
medians sizes '' -row /case -col /nodes | awk -F, '
	BEGIN { printf "%-22s %10s %12s %15s\n", "gpulane, ms", "1,000 nodes", "15,000 nodes", "ratio" }
	{ printf "%-22s %11.2f %12.2f %15.1f\n", $1, $2 * 1000, $4 * 1000, $4 / $2 }'
printf '\n'
medians filters /nodes:5000 -ignore pkg -row .name,/case -col /nodes | awk -F, '
	{ split(substr($1, 7), name, " "); filter[NR] = name[1]; verdict[NR] = name[2]; time[NR] = $2 }
	name[1] == "NodeResourcesFit" { stock[name[2]] = $2 }
	END {
		printf "%-26s %6s %25s\n", "Filter", "ns", "NodeResourcesFit/Filter"
		for (i = 1; i <= NR; i++) printf "%-26s %6.0f %25.1f\n", filter[i] " " verdict[i], time[i] * 1e9, stock[verdict[i]] / time[i]
	}'
