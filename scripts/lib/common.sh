# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# What every script needs: the tree's root, messages, --help and the download cache.

# Without this, a failure inside $(...) would pass unnoticed.
shopt -s inherit_errexit

# shellcheck disable=SC2034 # for the scripts that source this file
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
CACHE=$(realpath -m "${XCAP_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/xcap}")

note() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	note "$@"
	exit 1
}

usage_error() {
	note "$* (see --help)"
	exit 2
}

# Prints the comment that follows the calling script's SPDX line.
show_help() {
	sed -n '4,${/^#/!q;s/^# \?//p}' "$0"
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
	local output status=0

	output=$("$@" 2>&1 </dev/null) || status=$?
	((status == 0)) || printf '%s\n' "$output" >&2
	return "$status"
}

# cache_fill NAME FUNCTION [ARG...]: unless $CACHE/NAME exists, runs FUNCTION in an empty folder
# which then takes that name. So an entry is whole or absent, however many runs go at once.
# Don't call it as a condition: bash would switch off `set -e` inside FUNCTION.
cache_fill() {
	local entry=$CACHE/$1

	shift
	[[ ! -d $entry ]] || return 0
	mkdir -p "${entry%/*}"
	(
		flock 9
		[[ ! -d $entry ]] || exit 0
		rm -rf "$entry.part"
		mkdir "$entry.part"
		cd "$entry.part" || exit
		"$@" >&2 </dev/null
		mv "$entry.part" "$entry"
	) 9>"$entry.lock"
}
