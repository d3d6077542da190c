#compdef offcpu
# Zsh completion for offcpu. Commands and options come from its --help.

local tool=$words[1] line name help action
local -a described specs match mbegin mend

if (( CURRENT == 2 )); then
	for line in ${(f)"$(_call_program commands $tool --help)"}; do
		[[ $line =~ '^  ([a-z]+)  +(.*)' ]] && described+=("$match[1]:$match[2]")
	done
	_describe command described
	return
fi

local dashes=$words[(i)--]
if (( dashes < CURRENT )); then
	shift $dashes words
	(( CURRENT -= dashes ))
	_normal
	return
fi

shift words
(( CURRENT-- ))
for line in ${(f)"$(_call_program options $tool ${(q)words[1]} --help)"}; do
	[[ $line =~ '^  (-.|  ). (--[a-z-]+) ([A-Z][^ ]*)? +(.*)' ||
		$line =~ '^  (-.|  ). (--[a-z-]+) ([A-Z][^ ]*) (.*)' ]] || continue
	name=$match[2] help="[${match[4]//:/\\:}]"
	case $words[1]:$name:$match[3] in
	*:--pid:*) action=_pids ;;
	*:--name:*) action='_process_names -a' ;;
	diff:--format:*) action='(text json)' ;;
	*:--format:*) action='(text json html svg folded pprof)' ;;
	*:--weight:*) action='(off-cpu on-cpu wall)' ;;
	*:FILE | *:PATH) action=_files ;;
	*) action=' ' ;;
	esac
	[[ -z $match[3] ]] || help+=":${(L)match[3]%%\[*}:$action"
	specs+=("$name${match[3]:+=}$help")
	[[ $match[1] != -? ]] || specs+=("$match[1]${match[3]:++}$help")
done
[[ $words[1] != diff ]] || specs+=('1:before:_files' '2:after:_files')
_arguments $specs
