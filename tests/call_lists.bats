#!/usr/bin/env bats
# One list of calls means the same to the library and to every command.
load common
load described

# Makes one each of sleep, nanosleep, rename, renameat and poll, and no other call.
setup() {
  common_setup
  program=$programs/five_calls
}

names_in() {
  ovnitrace top --json "$@" | jq -r '[.calls[].name] | sort | join(" ")'
}

# LIST NAMES: the list chooses just those calls, wherever it is given.
chooses() {
  local count
  count=$(wc -w <<<"$2")
  rm -rf by_run by_variable
  ovnitrace run -o by_run --calls "$1" -- "$program"
  preloaded OVNI_TRACEDIR=by_variable OVNITRACE_CALLS="$1" "$program"
  [ "$(names_in by_run)" = "$2" ]
  [ "$(names_in by_variable)" = "$2" ]
  [ "$(names_in --calls "$1" whole)" = "$2" ]
  [ "$(ovnitrace dump --calls "$1" whole | wc -l)" -eq "$count" ]
  ovnitrace expect whole --calls "$1=$count"
  [ "$(ovnitrace diff --json -t "$1=0" whole whole | jq '.thresholds[0].a')" -eq "$count" ]
}

# bats test_tags=slow
@test "groups, calls, globs, signs and letter case mean the same everywhere" {
  ovnitrace run -o whole --calls all -- "$program"
  chooses @sleep "nanosleep sleep"
  chooses '@SLEEP, -Sleep()' nanosleep
  chooses 'sleep();poll()' "poll sleep"
  chooses 'RENAME*' "rename renameat"
  chooses 'rename?? | [n-p][!a]ll' "poll renameat"
  chooses 'file -*at' rename
  chooses '-@sleep,-re*' poll
  chooses 'default,none,@poll' poll
}

@test "a bare sleep is the group when tracing and reading, and the call when judging" {
  ovnitrace run -o chosen --calls sleep -- "$program"
  ovnitrace run -o whole -- "$program"
  [ "$(names_in chosen)" = "nanosleep sleep" ]
  [ "$(names_in --calls sleep whole)" = "nanosleep sleep" ]
  ovnitrace expect whole --calls sleep=1
}

@test "a word that stands for nothing is refused everywhere" {
  ovnitrace run -o whole -- "$program"
  for word in @read 'io()' 'nothing*' pwrite64 -none; do
    run -2 ovnitrace run -o other --calls "$word" -- true
    run -2 ovnitrace top --calls "$word" whole
    run -2 ovnitrace expect whole --calls "$word=0"
  done
  run -2 ovnitrace top --calls pwrite64 whole
  [[ $output == *"did you mean 'pwrite'?" ]]
  run -2 ovnitrace expect whole --calls 'poll,-@poll=0'
  [[ $output == *"leaves no call" ]]
}

@test "a mark's name may hold spaces" {
  write_trace <<EOF
$(process 5)
event OM[ 01000000000000000b000000
call read fd=0
event OM] 01000000000000000b000000
EOF
  metadata=$(find "$trace" -name stream.json)
  jq '.ovni.mark."11" = {title: "Step", chan_type: "stack", labels: {"1": "read input"}}' "$metadata" >edited
  mv edited "$metadata"
  [ "$(of_calls .name --calls 'Read Input, write')" = "read input" ]
  [ "$(of_calls .name --calls 'read write')" = read ]
}
