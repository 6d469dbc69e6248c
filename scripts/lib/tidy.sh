# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# clang-tidy, in parallel, skipping what has passed before. Needs common.sh and kernel.sh, and the
# root as the current directory.

TIDY_PASSED=build/lint/tidy

# Prints the compiler's flags for a file, one a line.
tidy_flags() {
	case $1 in
	*.cc) echo -std=gnu++17 ;;
	*.bpf.c) printf '%s\n' -std=gnu11 -target bpf -O2 -idirafter "/usr/include/$(gcc -dumpmachine)" ;;
	*) echo -std=gnu11 ;;
	esac
	printf '%s\n' -D_GNU_SOURCE -Iinclude -Iinclude/uapi -Iuser -Iselftests -Ibuild/gen \
		-isystem "$KERNEL_TOOLS" -isystem /usr/include/mono-2.0
}

# tidy_file FILE SETTINGS
tidy_file() {
	local file=$1 flags key output

	mapfile -t flags < <(tidy_flags "$file")
	# With comments and macros kept, since NOLINT and some checks depend on them.
	key=$({ echo "$2 ${flags[*]}" && cat "$file" && clang -E -C -dD "${flags[@]}" "$file"; } 2>&1 |
		sha256sum) || true
	key=$TIDY_PASSED/${key%% *}
	if [[ ! -e $key ]] && ! output=$(clang-tidy --quiet "$file" -- "${flags[@]}" 2>&1); then
		grep -vE '^[0-9]+ warnings? generated' <<<"${output//"$ROOT/"/}" >&2
		return 1
	fi
	touch "$key"
}

# tidy_files FILE...
tidy_files() {
	local file settings

	mkdir -p "$TIDY_PASSED"
	find "$TIDY_PASSED" -type f -mtime +7 -delete
	settings=$({
		clang-tidy --version
		find . -name build -prune -o -name .clang-tidy -exec cat {} +
	} | sha256sum)
	export -f tidy_file tidy_flags
	export ROOT KERNEL_TOOLS TIDY_PASSED
	# shellcheck disable=SC2016 # for the inner shell
	printf '%s\0' "$@" | xargs -0 -P "$(nproc)" -I {} bash -c 'tidy_file "$@"' tidy {} "$settings"
}
