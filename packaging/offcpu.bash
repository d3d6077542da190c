# shellcheck shell=bash
# Bash completion for offcpu. Commands and options come from its --help.

# _offcpu_offer COMPGEN-OPTION...: completes the current word.
_offcpu_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

_offcpu() {
	local tool=${COMP_WORDS[0]} command=${COMP_WORDS[1]} current=${COMP_WORDS[COMP_CWORD]}
	local option=${COMP_WORDS[COMP_CWORD - 1]} i

	COMPREPLY=()
	if [ "$COMP_CWORD" = 1 ]; then
		_offcpu_offer -W "$("$tool" --help | sed -n 's/^  \([a-z]*\)  .*/\1/p') --help --version"
		return
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [ "${COMP_WORDS[i]}" = -- ]; then
			[ $((i + 1)) != "$COMP_CWORD" ] || _offcpu_offer -c
			return
		fi
	done
	# Bash makes three words of --format=json.
	if [ "$current" = = ]; then
		current=
	elif [ "$option" = = ]; then
		option=${COMP_WORDS[COMP_CWORD - 2]}
	fi
	case $command:$option in
	*:-p | *:--pid) _offcpu_offer -W "$(cd /proc && echo [0-9]*)" ;;
	*:-t | *:--tid) _offcpu_offer -W "$(printf '%s\n' /proc/[0-9]*/task/* | cut -d/ -f5)" ;;
	# compgen expands its list, and a process may call itself anything.
	*:-n | *:--name) _offcpu_offer -W "$(LC_ALL=C grep -shx '[[:alnum:]_.:-]*' /proc/[0-9]*/comm)" ;;
	diff:--format) _offcpu_offer -W "text json" ;;
	*:--format) _offcpu_offer -W "text json html svg folded pprof" ;;
	*:--weight) _offcpu_offer -W "off-cpu on-cpu wall" ;;
	*) [[ $current != -* ]] || _offcpu_offer -W "$("$tool" "$command" --help 2>/dev/null |
		sed -n 's/^  ... \(--[a-z-]*\) .*/\1/p')" ;;
	esac
}

complete -o default -F _offcpu offcpu
