#!/usr/bin/env bash
# Fuzzes every target in turn, and says how often each ran. An input that fails
# is written to the package's testdata/fuzz, where go test replays it.
#
# Usage: hack/fuzz.sh [TEST BINARY FLAGS]    such as -test.parallel=1
#   FUZZTIME  how long each target runs (default 30s)
#   FUZZ      a regular expression that chooses among lines of "DIRECTORY TARGET"
set -euo pipefail
cd "$(dirname "$0")/.."
module=$(go list -m)
corpus=$(go env GOCACHE)/fuzz/$module
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

grep -rEo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' cmd pkg test |
	sed -E 's|/[^/]*:func | |' | sort | grep -E -- "${FUZZ:-.}" >"$scratch/targets" || {
	echo "no fuzz target matches FUZZ=${FUZZ:-}" >&2
	exit 2
}

status=0 built=
while read -r -u 3 directory target; do
	if [[ $directory != "$built" ]]; then
		# go test -fuzz would instrument Kubernetes too: ten minutes' compiling, and slower runs.
		go test -c -vet=off -gcflags="$module/...=-d=libfuzzer" -o "$scratch/test" "./$directory"
		built=$directory
	fi
	if (cd "$directory" && "$scratch/test" -test.run='^$' -test.fuzz="^$target\$" -test.fuzztime="${FUZZTIME:-30s}" \
		-test.fuzzminimizetime=100x -test.fuzzcachedir="$corpus/$directory" "$@") >"$scratch/log" 2>&1; then
		runs=$(sed -n 's/.*execs: \([0-9]*\).*/\1/p' "$scratch/log" | tail -1)
		printf 'ok    %-32s %-38s %9d runs\n' "$directory" "$target" "${runs:-0}"
	else
		printf 'FAIL  %-32s %s\n' "$directory" "$target"
		grep -v '^fuzz: elapsed' "$scratch/log"
		status=1
	fi
done 3<"$scratch/targets"
exit "$status"
