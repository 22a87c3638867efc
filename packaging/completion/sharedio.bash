# shellcheck shell=bash
# Completion for sharedio. Commands, options and choices come from --help.

_sharedio_commands() {
  awk '/^[A-Za-z]+:$/ { listed = tolower($0) == "subcommands:" } listed && /^  [a-z]/ { print $1 }'
}

_sharedio_nodes() {
  timeout 2 sinfo --noheader --Node --format='%N %R' 2>/dev/null
}

_sharedio() {
  local word help words line current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local -a command=("${1/#\~/$HOME}")
  COMPREPLY=()
  help=$("${command[@]}" --help 2>/dev/null) || return
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word != -- ]] || return
    if _sharedio_commands <<<"$help" | grep -qxF -- "$word"; then
      command+=("$word")
      help=$("${command[@]}" --help)
    fi
  done

  [[ $previous != --* ]] || line=$(grep -E -- "^ +${previous//[^a-z-]/} [A-Z]" <<<"$help")
  if [[ $current == -* ]]; then
    words="--config $(grep -oE '^ {2,10}(-[a-z], *)?--[a-z-]+' <<<"$help" | grep -o -- '--.*')"
  elif [[ ${line-} =~ \{(.*)\} ]]; then
    words=${BASH_REMATCH[1]//,/ }
  elif [[ ${line-} || $previous == --config ]]; then
    return # A free value, for which bash offers file names.
  elif [[ ${help,,} == *$'\nsubcommands:'* ]]; then
    words=$(_sharedio_commands <<<"$help")
  elif [[ $previous == "${command[-1]}" && $(grep -E '^  [a-z]+ TEXT:' <<<"$help") =~ \{(.*)\} ]]; then
    words=${BASH_REMATCH[1]//,/ }
  elif grep -qE '^  nodes? TEXT' <<<"$help"; then
    words=$(_sharedio_nodes)
  fi
  # Not compgen, which would expand what sinfo prints.
  while read -r word; do
    [[ -z $word || $word != "$current"* ]] || COMPREPLY+=("$word")
  done < <(tr ' ' '\n' <<<"${words-}" | sort -u)
}

complete -o default -F _sharedio sharedio
