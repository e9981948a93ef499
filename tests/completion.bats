load common

# Prints what Tab offers after the given words, of which the last is unfinished.
offered() {
  # shellcheck source=../scripts/completion.bash
  source "$root/scripts/completion.bash"
  COMP_WORDS=(ovnitrace "$@") COMP_CWORD=$# COMPREPLY=()
  _ovnitrace
  echo "${COMPREPLY[*]}"
}

@test "completion offers every command" {
  commands=$(sed -n 's/^COMMAND(\([a-z]*\),.*/\1/p' "$root/cli/commands/commands.def" | xargs)
  [ "$(offered '')" = "$commands --help --version" ]
  [ "$(offered rep)" = "$(grep -o '\brep[a-z]*' <<<"$commands" | xargs)" ]
  [ "$(offered help du)" = dump ]
}

# bats test_tags=slow
@test "completion offers each command's own options, and only real ones" {
  [ "$(offered export --form)" = --format ]
  [ "$(offered check --js)" = --json ]
  [ "$(offered expect --dur)" = --durable ]
  [ "$(offered expect --j)" = "--json --junit" ]
  [ -z "$(offered check --dur)" ]

  for command in $(offered '' | sed 's/ --.*//'); do
    options=$(offered "$command" --)
    [[ $options == *--help* ]]
    for option in $options; do
      run ovnitrace "$command" "$option" --help --help
      [[ $output != *"unknown or ambiguous"* ]]
    done
  done
  run ovnitrace check --nonsense --help --help
  [[ $output == *"unknown or ambiguous"* ]]
}

@test "completion offers the formats, however the option is written" {
  [ "$(offered export --format ct)" = "ctf ctf2" ]
  [ "$(offered export -f par)" = paraver ]
  [ "$(offered export --format = perf)" = perfetto ]
  [ "$(offered export --format =)" = "$(offered export -f '')" ]
}

@test "completion leaves file names to bash, and offers programs after run --" {
  [ -z "$(offered report '')" ]
  [[ " $(offered run -- ovnitr) " == *" ovnitrace "* ]]
  [ -z "$(offered run -- ls --o)" ]
}
