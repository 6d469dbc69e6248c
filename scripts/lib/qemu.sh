# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# QEMU from backports, unpacked into the cache. Needs common.sh and apt.sh.
#
# Debian 12's own QEMU 7.2 crashes a guest that patches its code (as tracepoints do) while its
# CPUs run in parallel.

qemu_fetch() {
	local packages=(qemu-system-x86 qemu-system-common qemu-system-data seabios)

	note "fetching QEMU"
	apt_unpack backports . "${packages[@]/%//$(os_release VERSION_CODENAME)-backports}"
}

# Prints the folder that stands for QEMU's /usr.
qemu_get() {
	cache_fill qemu qemu_fetch
	echo "$CACHE/qemu/usr"
}
