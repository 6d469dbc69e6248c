# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Fresh systems of the machine's own release, to run commands in. Needs common.sh, apt.sh and root.

TREE_BASE=$CACHE/debootstrap

tree_fetch() {
	local uri suite

	read -r uri suite < <(apt_own_sources | grep -v ' .*-')
	note "running debootstrap for $suite"
	apt_install debootstrap
	# In a namespace, so that an interrupted run leaves nothing mounted in the cache.
	quietly unshare --mount debootstrap --variant=minbase "$suite" . "$uri"
	# The machine's mirror goes with the machine's settings for it.
	apt-config dump Acquire::{http,https,Check-Valid-Until,Check-Date} >etc/apt/apt.conf.d/mirror
	echo force-unsafe-io >etc/dpkg/dpkg.cfg.d/unsafe-io
	rm -f var/cache/apt/archives/*.deb
}

# tree_create DIR: a system with nothing but what debootstrap put there.
tree_create() {
	cache_fill "${TREE_BASE##*/}" tree_fetch
	cp -a "$TREE_BASE" "$1"
	cp -L /etc/hosts /etc/resolv.conf "$1/etc"
	# No package may start a service.
	printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$1/usr/sbin/policy-rc.d"
}

# tree_run DIR COMMAND...: runs it in that system, which sees no file of this one and can load no
# module. Its mounts and its processes end with it.
tree_run() {
	# shellcheck disable=SC2016 # the inner shell expands them
	unshare --mount --pid --fork --kill-child sh -ec '
		mount --bind "$0" "$0"
		mount -t proc proc "$0/proc"
		mount -t sysfs -o ro sysfs "$0/sys"
		mount -t tmpfs tmpfs "$0/dev/shm"
		exec setpriv --bounding-set -sys_module chroot "$0" "$@"' "$1" \
		env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8 \
		DEBIAN_FRONTEND=noninteractive XCAP_SOURCES=perf,none "${@:2}"
}
