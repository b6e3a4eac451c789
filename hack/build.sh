#!/usr/bin/env bash
# Usage: build.sh OUTPUT PACKAGE LDFLAGS [BUILD FLAGS]
# Runs go build, and says what it is waiting for if that takes long.
set -euo pipefail
output=$1 package=$2 ldflags=$3

compiled=$(mktemp)
trap 'rm -f "$compiled"' EXIT

report_progress() {
	local waited=0 announced=false
	while sleep 1 && kill -0 $$ 2>/dev/null; do
		waited=$((waited + 1))
		if ! $announced && (($(wc -l <"$compiled") > 40)); then
			announced=true
			echo "Building $output. A first build downloads and compiles Kubernetes, which takes about" \
				"ten minutes in all on two cores; later builds take seconds."
		elif ((waited % 30 == 0)); then
			echo "  $output: $(grep -cv '^go: ' "$compiled" || true) packages compiled after $waited s"
		fi
	done
}
report_progress >&2 &
reporter=$!

status=0
go build -v "${@:4}" -ldflags "$ldflags" -o "$output" "$package" 2>"$compiled" || status=$?
kill "$reporter" 2>/dev/null || true
wait "$reporter" 2>/dev/null || true
if ((status != 0)); then
	# Package names are single words; what remains is the error.
	grep ' ' "$compiled" | grep -v '^go: downloading' >&2
fi
exit "$status"
