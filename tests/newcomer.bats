#!/usr/bin/env bats
# What a first-time user types by mistake, and what the command answers.
load common

@test "a mistyped command or option gets a suggestion" {
  for typed in reprot Report reports repo; do
    run -2 ovnitrace "$typed"
    [[ $output == *"unknown command '$typed'; did you mean 'report'?" ]]
  done
  run -2 ovnitrace ./app
  [[ $output == *"'ovnitrace run -- PROGRAM' traces a program" ]]
  run -2 ovnitrace run --timout=1s true
  [[ $output == *"did you mean '--timeout'?"* ]]
}

@test "a reader with no trace points to run" {
  for reader in report dump top check; do
    run -2 ovnitrace "$reader"
    [[ $output == *"'ovnitrace run -- COMMAND' records one" ]]
  done
  mkdir ovni
  run -2 ovnitrace report
  [[ $output == *"'ovnitrace run -- COMMAND' records one" ]]
}

@test "a switch takes the usual words for on and off" {
  for word in on TRUE ' Yes ' 1; do
    run -0 preloaded OVNITRACE_FOLLOW_ENV="$word" env -i env
    [[ $output == *LD_PRELOAD=* && $output != *ovnitrace:* ]]
  done
  for word in off False no 0; do
    run -0 preloaded OVNITRACE_FOLLOW_ENV="$word" env -i env
    [ -z "$output" ]
  done
  run -0 preloaded OVNITRACE_FOLLOW_ENV=maybe true
  [[ $output == *"cannot use 'maybe'"* ]]
}
