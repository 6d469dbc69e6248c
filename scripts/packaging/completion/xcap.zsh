#compdef xcapctl xcap-cc
# SPDX-License-Identifier: MIT
#
# Completion of xcapctl and xcap-cc. The table is made from their --help.

_xcap_look_up() {
	case $1 in
# @TABLE@
	*) return 1 ;;
	esac
}

local command=$service
local -a subcommands specs

_xcap_look_up $command
while (($#subcommands && CURRENT > 2)); do
	command+=" $words[2]"
	_xcap_look_up $command || return
	shift words
	((CURRENT--))
done

if (($#subcommands)) && [[ $PREFIX != -* ]]; then
	_describe command subcommands
else
	_arguments -S : $specs
fi
