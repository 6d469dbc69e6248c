# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Building the tree's kernel modules outside the tree. Needs common.sh, and for the kernel
# "unstable" also unstable.sh.
#
# Before Linux 6.13, kbuild writes a module's objects beside its sources. So it is given a mirror
# of symbolic links.

TEST_MODULES=selftests/kmod/module

# Prints the modules' source files, relative to the root.
module_sources() (
	cd "$ROOT" || exit
	for path in Kbuild kmod include "$TEST_MODULES"; do
		[[ ! -e $path ]] ||
			find "$path" -type f \( -name Kbuild -o -name '*.[chS]' \) ! -name '*.mod.c'
	done | sort
)

# module_mirror DIR
module_mirror() {
	local file

	find "$1" -type l -delete
	module_sources | while read -r file; do
		mkdir -p "$1/$(dirname "$file")"
		ln -s "$ROOT/$file" "$1/$file"
	done
}

# module_make KDIR MIRROR [MAKE_ARG...]: builds all modules, and fails on any warning. -Werror
# alone would let those of modpost and objtool pass.
module_make() {
	local kdir=$1 mirror=$2 flags=-Werror make=(make) dir output

	shift 2
	# Its compiler and its build tools run only on its own system.
	[[ $kdir != "$CACHE"/kernel/unstable/* ]] || make=(unstable_run make)
	for dir in "$mirror" "$mirror/$TEST_MODULES"; do
		[[ -e $dir/Kbuild ]] || continue
		[[ $dir == "$mirror" ]] || flags+=" -I$mirror/include/uapi"
		if ! output=$(MAKEFLAGS='' "${make[@]}" -s -j "$(nproc)" -C "$kdir" M="$dir" W=1 \
			KCFLAGS="$flags" "$@" modules 2>&1 </dev/null) ||
			grep -qiE '(warning|error):' <<<"$output"; then
			printf '%s\n' "${output//"$mirror/"/}" >&2
			return 1
		fi
	done
}

# module_build KERNEL KDIR OUT: brings build/kmod/KERNEL up to date, and copies xcap.ko to OUT and
# the test modules to OUT/test-modules. A rebuild by another run can't touch those copies.
module_build() {
	local kernel=$1 kdir=$2 out=$3 mirror=$ROOT/build/kmod/$1 stamp

	mkdir -p "$mirror"
	(
		flock 9
		# Even a make with nothing to do takes seconds.
		stamp=$(cd "$ROOT" && echo "$kdir" && module_sources | xargs -r -d '\n' sha256sum)
		if [[ $stamp != "$(cat "$mirror/stamp" 2>/dev/null)" ]]; then
			rm -f "$mirror/stamp"
			find "$mirror" -name '*.ko' -delete
			module_mirror "$mirror"
			if ! module_make "$kdir" "$mirror"; then
				# Or the next make would skip the file, and its warning.
				rm -r "$mirror"
				die "the modules don't build cleanly for Linux $kernel"
			fi
			echo "$stamp" >"$mirror/stamp"
		fi
		[[ ! -e $mirror/Kbuild ]] || cp "$mirror/xcap.ko" "$out"
		if [[ -e $mirror/$TEST_MODULES/Kbuild ]]; then
			mkdir "$out/test-modules"
			cp "$mirror/$TEST_MODULES"/*.ko "$out/test-modules"
		fi
	) 9>"$mirror.lock"
}
