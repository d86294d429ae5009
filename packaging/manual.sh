#!/usr/bin/env bash
# usage: manual.sh PROGRAM SHARE
# Makes the man page and the shell completions from PROGRAM's --help, under the folder SHARE, and
# prints their paths within it.
set -euo pipefail
shopt -s inherit_errexit
umask 022
program=$1
share=$2

# Between the fields of a row. Unlike tabs, two of these in a row leave an empty field to `read`.
US=$'\x1f'

# Reads help text, and prints a row for each item: its section, its names with commas between, the
# name of its value, the value's choices with spaces between, its default, and what it is for.
items() {
  awk -v OFS="$US" '
    function flush(   word, value, choices, fallback) {
      if (item == "") return
      split(item, word, " ")
      value = word[2] ~ /:$/ ? "" : word[2]
      if (match(value, /[{].*[}]/)) choices = substr(value, RSTART + 1, RLENGTH - 2)
      gsub(/,/, " ", choices)
      if (match(value, /=/)) fallback = substr(value, RSTART + 1)
      sub(/[:=].*/, "", value)
      print section, word[1], value, choices, fallback, about
      item = ""
    }
    /^[A-Z][a-z]+:$/ { flush(); section = $1; next }
    # What an item is for starts in column 31, of the next line if the item is too long.
    /^  [^ ]/ { flush(); line = $0; item = substr($0, 1, 30); about = substr($0, 31); next }
    /^    / { item = line; about = substr($0, 31); next }
    END { flush() }'
}

declare -A rows
overview=$("$program" --help)
rows[freshet]=$(items <<<"$overview")
commands=$(awk -F "$US" '$1 == "Subcommands:" { print $2 }' <<<"${rows[freshet]}")
[[ $commands ]] || { echo "$program --help lists no commands" >&2; exit 1; }
declare -A usages
for command in $commands; do
  help=$("$program" "$command" --help)
  rows[$command]=$(items <<<"$help")
  usages[$command]=$(sed -n 's/^Usage: //p' <<<"$help")
done

# each COMMAND SECTION FUNCTION: calls the function for each item, with these variables set.
each() {
  local section names value choices fallback about
  while IFS=$US read -r section names value choices fallback about; do
    [[ $section != "$2:" ]] || "$3"
  done <<<"${rows[$1]}"
}

roff() { sed 's/\\/\\e/g; s/-/\\-/g; s/`\([^`]*\)`/\\fB\1\\fR/g; s/^[.'\'']/\\\&&/' <<<"$1"; }

# Options that every command takes are listed once. `init` alone reads no config file.
is_common() {
  local other
  for other in $commands; do
    [[ $other == init || ${rows[$other]} == *"Options:$US$names$US"* ]] || return 1
  done
}
man_item() {
  [[ $section == Options: ]] || value=
  printf '.TP\n%s\n' "$(roff "\`${names//,/\`, \`}\`${value:+ $value}")"
  roff "${about:-One of: $choices}${fallback:+ (default: $fallback)}"
}
man_common_option() { ! is_common || man_item; }
man_own_option() { is_common || man_item; }
man_command() {
  printf '.SS %s\n%s\n' "$(roff "${usages[$names]}")" "$(roff "$about.")"
  each "$names" Positionals man_item
  each "$names" Options man_own_option
}

man_page() {
  cat <<EOF
.TH FRESHET 1 "" "$("$program" --version)" "User Commands"
.SH NAME
freshet \- keep Redis and other sinks true to a SQL database
.SH SYNOPSIS
\fBfreshet\fR \fICOMMAND\fR [\fIOPTIONS\fR]
.br
\fBfreshet \-\-help\fR | \fB\-\-version\fR
.SH DESCRIPTION
$(roff "${overview%%$'\n'*}")
.SH COMMANDS
$(each freshet Subcommands man_command)
.SH OPTIONS OF EVERY COMMAND
$(each run Options man_common_option)
.SH EXIT STATUS
$(roff "${overview##*Exit codes: }")
.SH FILES
.TP
/etc/freshet/freshet.yaml
The config of \fBfreshet.service\fR.
.TP
/var/lib/freshet
Its history and connector definitions.
.SH SEE ALSO
The pages in \fIshare/doc/freshet\fR, under the prefix that Freshet is installed in.
EOF
}

bash_word() { printf '%s ' "${names//,/ }"; }
bash_choices() { printf '%s' "${choices:+$choices }"; }
bash_valued() { [[ ! $value ]] || bash_word; }
bash_file_option() { [[ $value != FILE ]] || bash_word; }

bash_completion() {
  cat <<EOF
_freshet() {
  local words='' options='' valued='' files=''
  case \${COMP_WORDS[COMP_CWORD > 1 ? 1 : 0]} in
EOF
  for command in $commands; do
    echo "    $command) words='$(each "$command" Positionals bash_choices)'"
    echo "      options='$(each "$command" Options bash_word)'"
    echo "      valued='$(each "$command" Options bash_valued)'"
    echo "      files='$(each "$command" Options bash_file_option)' ;;"
  done
  cat <<EOF
    *) words='$(each freshet Subcommands bash_word)' options='$(each freshet Options bash_word)' ;;
  esac
  COMPREPLY=()
  if [[ " \$files" == *" \$3 "* ]]; then
    compopt -o default
  elif [[ " \$valued" != *" \$3 "* ]]; then
    [[ \$words && \$2 != -* ]] || words=\$options
    mapfile -t COMPREPLY < <(compgen -W "\$words" -- "\$2")
  fi
}
complete -F _freshet freshet
EOF
}

# Text for single quotes, with the characters in $2 escaped too.
quoted() { sed "s/[$2\\\\]/\\\\&/g; s/'/'\\\\''/g" <<<"$1"; }

zsh_command() { printf " \\\\\n    '%s:%s'" "$names" "$(quoted "$about" :)"; }
zsh_positional() { printf " \\\\\n      ':%s:%s'" "$names" "${choices:+($choices)}"; }
zsh_option() {
  local name action=
  [[ $value != FILE ]] || action=_files
  for name in ${names//,/ }; do
    printf " \\\\\n      '%s[%s]%s'" "$name" "$(quoted "$about" ']:[')" "${value:+:$value:$action}"
  done
}

zsh_completion() {
  cat <<EOF
#compdef freshet
if ((CURRENT == 2)); then
  local -a choices
  set -A choices$(each freshet Subcommands zsh_command)
  _describe command choices || _arguments$(each freshet Options zsh_option)
  return
fi
shift words
((CURRENT--))
case \$words[1] in
EOF
  for command in $commands; do
    echo "  $command)"
    echo "    _arguments$(each "$command" Options zsh_option; each "$command" Positionals zsh_positional) ;;"
  done
  echo esac
}

fish_line() { echo "complete -c freshet -n '$when' $1 -d '$(quoted "$about" '\\')'"; }
fish_command() { fish_line "-a $names"; }
fish_positional() { [[ ! $choices ]] || fish_line "-a '$choices'"; }
fish_option() {
  local flags=${names//--/-l }
  [[ $flags != -[a-zA-Z],* ]] || flags="-s ${flags:1}"
  [[ $value == FILE ]] && flags+=" -r -F" || flags+=${value:+ -x}
  fish_line "${flags//,/ }"
}

fish_completion() {
  echo "complete -c freshet -f"
  local when=__fish_use_subcommand
  each freshet Subcommands fish_command
  each freshet Options fish_option
  for command in $commands; do
    when="__fish_seen_subcommand_from $command"
    each "$command" Positionals fish_positional
    each "$command" Options fish_option
  done
}

put() {
  mkdir -p "$(dirname "$share/$1")"
  cat >"$share/$1"
  echo "$1"
}

man_page | gzip -9n | put man/man1/freshet.1.gz
bash_completion | put bash-completion/completions/freshet
zsh_completion | put zsh/vendor-completions/_freshet
fish_completion | put fish/vendor_completions.d/freshet.fish
