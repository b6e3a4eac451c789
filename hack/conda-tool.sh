#!/usr/bin/env bash
# Usage: conda-tool.sh OUTPUT PACKAGE
# Installs a conda-forge package beside OUTPUT, and links its program of that name there.
set -euo pipefail
output=$1 package=$2
program=$(basename "$output")

if ! command -v micromamba >/dev/null; then
	echo "$program is needed. Install micromamba, with which make gets $package from conda-forge," \
		"or put your own copy at $output." >&2
	exit 1
fi
micromamba create --quiet --yes --prefix "$output.env" --override-channels --channel conda-forge "$package" >/dev/null
ln -sf "$program.env/bin/$program" "$output"
