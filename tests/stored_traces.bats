#!/usr/bin/env bats
# Traces that released versions wrote must open in every later one. Each archive
# holds one shell script traced twice: `sealed` ran to its end, and `killed` was
# left with its rings. Never make them again; add one for each new format.
load common

# What the script did, as the first release showed it.
assert_script() {
  run -0 ovnitrace dump --json --call write,open "$1"
  run -0 jq -r 'select(.type == "call") | "\(.name) \(.file) \(.result)"' <<<"$output"
  [ "$(grep -cx 'write /dev/null 6' <<<"$output")" -eq 300 ]
  grep -qx 'open /missing -1' <<<"$output"
  [ "$(ovnitrace top --json "$1" | jq -c '[.processes, .loss.events]')" = "[2,0]" ]
}

@test "a sealed trace of format 1 opens whole" {
  tar -xf "$root/tests/stored/format1.tar.xz"
  assert_valid sealed
  assert_script sealed
  [ "$(ovnitrace report --json sealed | jq -c '[.processes[].exit_code]')" = "[3,0]" ]
}

@test "the rings of a killed trace of format 1 are read, and repaired" {
  tar -xf "$root/tests/stored/format1.tar.xz"
  run -1 ovnitrace check killed
  assert_script killed
  run -0 ovnitrace repair killed
  assert_valid killed
  assert_script killed
}
