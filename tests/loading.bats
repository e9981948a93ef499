#!/usr/bin/env bats
# The time from an exec to the end of the libraries' constructors.
# shellcheck disable=SC2016 # The inner shell expands these.
load tracing

setup() {
  common_setup
  # After ours in the list, so its constructor runs before ours.
  slow=(env SLOW_START=silent LD_PRELOAD="$library:$programs/libslow_start")
}

reported() {
  ovnitrace report --json "$trace" | jq -rc "$1"
}

# Some process has loaded for 200 ms, each within its own life and its parent's.
assert_slow_loading() {
  assert_valid "$trace"
  [ "$(reported '[.processes[].loading_ns] | max >= 199e6')" = true ]
  [ "$(reported 'all(.processes[]; .loading_ns <= .duration_ns)')" = true ]
  [ "$(reported '.duration_ns == .processes[0].duration_ns')" = true ]
  ovnitrace expect "$trace" --processes "$1"
}

@test "the life of a program begins at its exec, under a bare preload and under run" {
  local before after
  before=$(date +%s%N)
  "${slow[@]}" true
  after=$(date +%s%N)
  assert_slow_loading 1
  [ "$(reported .duration_ns)" -lt $((after - before)) ]
  ovnitrace run -- "${slow[@]}" true
  assert_slow_loading 1
}

@test "what an untraced program did before the exec is not counted" {
  [ "$(uname -m)" = x86_64 ] || skip "only there does the loader note its start"
  bash -c 'for ((i = 0; i < 100000; i++)); do :; done
    echo "${EPOCHREALTIME//[!0-9]/}" >exec_us; LD_PRELOAD=$0 exec true' "$library"
  local after=${EPOCHREALTIME//[!0-9]/}
  [ "$(reported .duration_ns)" -lt $(((after - $(<exec_us)) * 1000)) ]
}

@test "children load too, after fork, vfork and posix_spawn" {
  local settings=("${slow[@]:1}")
  ovnitrace run -- bash -c 'export "$@"; /bin/true; :' bash "${settings[@]}"
  assert_slow_loading 2
  ovnitrace run -- sh -c 'export "$@"; /bin/true; :' sh "${settings[@]}"
  assert_slow_loading 2
  rm -r "$trace"
  "${slow[@]}" "$programs/crowds" spawn /bin/true
  assert_slow_loading 2
  [ "$(reported '[.processes[].loading_ns] | min >= 199e6')" = true ]
}

@test "each program of an exec chain loads" {
  "${slow[@]}" env env true
  assert_slow_loading 1
  [ "$(dumped '[.[] | select(.type == "loading").duration_ns >= 199e6]')" = '[true,true,true]' ]
}

@test "a constructor's calls lie within the loading, and a forked child has none" {
  "${slow[@]/silent/calls}" "$programs/crowds" processes 1 0
  assert_slow_loading 2
  [ "$(dumped '[.[] | select(.name == "fsync" or .type == "loading").type]')" = '["call","loading"]' ]
  [ "$(reported '.processes[1].loading_ns')" = null ]
}

@test "the report, the dump, the exports and diff show a slow start" {
  "${slow[@]}" true
  run -0 ovnitrace report
  [[ $output == *"Loading true (pid "*") took "*"Loading took "* ]]
  [ "$(reported .phases)" = '[]' ]
  ovnitrace dump | grep -e '--- loading took'
  ovnitrace export -f chrome -o chrome.json
  jq -e '.traceEvents[] | select(.name == "loading") | .dur >= 199000' chrome.json
  ovnitrace export -f paraver -o paraver
  grep -rqw loading --include='*.pcf' paraver
  "${slow[@]}" OVNI_TRACEDIR=slower env env env env env true
  run -1 ovnitrace diff -t duration=1ms "$trace" slower
}
