# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Completion of xcapctl and xcap-cc. The table is made from their --help.

# Sets `options` and `operands` for a command, or `takes` for a command and an option.
_xcap_look_up() {
	case $1 in
# @TABLE@
	*) return 1 ;;
	esac
}

# _xcap_offer KIND|WORDS TYPED
_xcap_offer() {
	local pids

	case $1 in
	@none) ;;
	@file) compopt -o default 2>/dev/null ;;
	@dir) compopt -o dirnames 2>/dev/null ;;
	@pid)
		pids=(/proc/[0-9]*)
		_xcap_offer "${pids[*]##*/}" "$2"
		;;
	@command | @compiler)
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -c -- "$2")
		;;
	*) mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2") ;;
	esac
}

_xcap() {
	local command=${1##*/} typed=$2 options operands takes='' place=0 i word ended=false

	COMPREPLY=()
	_xcap_look_up "$command" || return 0
	for ((i = 1; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		if [[ $word == = ]]; then
			# bash has cut --option=value in three.
			takes=${takes:-@none}
		elif [[ $takes ]]; then
			takes=
		elif [[ $word == -- ]]; then
			ended=true
		elif [[ $word == -?* ]] && ! $ended; then
			_xcap_look_up "$command $word"
		elif [[ ${operands[place]-} == @command ]]; then
			# The rest is another command's, which bash-completion may know.
			declare -F _command_offset >/dev/null && _command_offset "$i" && return
			_xcap_offer @file
			return 0
		elif _xcap_look_up "$command $word"; then
			command+=" $word"
		else
			place=$((place + 1))
		fi
	done

	word=${COMP_WORDS[COMP_CWORD - 1]}
	[[ $word != = ]] || word=${COMP_WORDS[COMP_CWORD - 2]}
	if [[ $options == *"$word="* && $word == --* ]]; then
		_xcap_offer "$(compgen -W "$options" -- "$word=" | cut -d = -f 2)" "$typed"
	elif [[ $takes ]]; then
		_xcap_offer "$takes" "$typed"
	elif [[ $typed == -* ]] && ! $ended; then
		_xcap_offer "$options" "$typed"
	elif [[ $command == xcap-cc ]]; then
		_xcap_offer "${operands[place > 0]}" "$typed"
	else
		_xcap_offer "${operands[place]-@none}" "$typed"
	fi
	return 0
}

complete -F _xcap xcapctl xcap-cc
