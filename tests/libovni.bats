#!/usr/bin/env bats
load tracing

setup() {
  common_setup
  guest=$programs/ovni_guest
  [ -x "$guest" ] || not_installed libovni
}

# Applies a jq filter to the list of all stream.json files.
metadata() {
  find "$trace" -name stream.json -exec cat {} + | jq -acs "$1"
}

assert_declared() {
  [ "$(metadata 'map(.ovni | [.loom, .app_id, .rank, .nranks]) | unique')" = '[["node.1",7,2,4]]' ] || return
  run -0 metadata '.[] | select(.ovni.tid == .ovni.pid) | .ovni |
    [.loom_cpus[].phyid, .require.mpi, .mark."1", .mark."90".title]'
  [ "$output" = '[40,41,"1.0.0",{"title":"Stage","chan_type":"stack","labels":{"1":"solve"}},"Call"]' ] || return
  [ "$(metadata 'map(.test | values)')" = "$attributes" ]
}

attributes='[{"text":"tab\t \"quote\" \\ \u0001 \u00e9","number":-0.1,"a \"key\"":true,"tree":{"list":[1,{},[]],"word":"\u00e9 \ud83d\ude00","added":false}}]'

@test "the program's events and ours share one stream for each thread" {
  for buffer in 16K 1M; do
    rm -rf "$trace"
    run -0 preloaded OVNITRACE_BUFFER=$buffer "$guest" threads
    [ -z "$output" ]
    assert_whole 3 0
    assert_declared
    [ "$(count_calls "$trace" pwrite) $(count_calls "$trace" solve) $(count_events 'MS[')" = "6002 6000 6000" ]
  done
}

@test "attributes are those that libovni itself would write" {
  "$guest" threads
  [ "$(metadata 'map(.test | values)')" = "$attributes" ]
}

@test "a wait of ours changes the thread's state only while the program has it running" {
  run -0 preloaded OVNITRACE_CALLS=poll "$guest" threads
  assert_valid "$trace"
  [ "$(count_calls "$trace" poll)" -eq 4 ]
  [ "$(($(count_events OHc) - $(count_calls "$trace" pthread_join)))" -eq 2 ]
}

@test "a killed program keeps its metadata, and its regions are closed" {
  run -137 ovnitrace run -- "$guest" kill
  assert_whole 2 0
  assert_declared
  [ "$(count_events 'MR[') $(count_events 'MR]') $(count_events OHx)" = "1 1 2" ]
}

@test "run closes the regions of a program that a signal ended" {
  run -143 ovnitrace run -- "$guest" term
  assert_whole 2 0
}

@test "after a kill under a bare preload, readers and repair find the metadata" {
  run -137 preloaded "$guest" kill
  [ "$(count_calls "$trace" solve)" -eq 1 ]
  run -0 ovnitrace repair
  assert_whole 2 0
  assert_declared
}

# bats test_tags=slow
@test "a kill at any write of the metadata leaves a trace that repair makes valid" {
  needs_strace
  local write=1 kills=0
  until strace -o /dev/null -e inject=pwritev:signal=KILL:when=$write -E LD_PRELOAD="$library" \
    "$guest" type90; do
    # The first writes come before the program starts.
    if [ -n "$(find "$trace" -name notes)" ]; then
      ovnitrace repair "$trace"
      assert_valid "$trace"
      ((++kills))
    fi
    rm -r "$trace"
    ((++write < 100))
  done
  [ "$kills" -gt 20 ]
}

@test "a thread that the program has paused is sealed without mending" {
  run -137 ovnitrace run -- "$guest" paused
  assert_whole 2 0
  [ -z "$(find "$trace" -name '*.orig')" ]
}

@test "calls made inside an unordered region leave it sortable" {
  needs ovnisort
  run -0 preloaded OVNITRACE_BUFFER=16K "$guest" unordered
  run -0 ovnisort "$trace"
  assert_whole 2 0
  [ "$(count_events KCO) $(count_calls "$trace" pwrite)" = "1000 1003" ]
}

@test "an event larger than the ring is stored" {
  run -0 preloaded OVNI_TMPDIR="$PWD/fast" "$guest" large
  assert_whole 2 0
  [ "$(count_events OB.) $(count_calls "$trace" pwrite)" = "1 3" ]
  [ -n "$(find "$trace" -name stream.obs -size +1024k)" ]
}

@test "the metadata outlives an exec, and a forked child stays in the host's loom" {
  run -0 preloaded "$guest" exec
  assert_whole 2 0
  assert_declared
  rm -r "$trace"
  run -0 preloaded "$guest" fork
  assert_whole 3 0
  [ "$(metadata 'map(.ovni.loom) | unique | length')" -eq 2 ]
}

@test "a program that names its loom after the host does not clash with its shell" {
  run -0 preloaded sh -c '"$@"; true' sh "$guest" threads "$(uname -n)"
  assert_whole 4 0
}

@test "a libovni that we cannot stand in for gets a loom to itself" {
  for calls in default none; do
    rm -rf "$trace"
    run -0 preloaded OVNITRACE_BUFFER=16K OVNITRACE_CALLS=$calls "$guest" unseen "$(uname -n)"
    [ -z "$output" ]
    assert_valid "$trace"
    [ "$(metadata 'group_by(.ovni.loom) | map(length)')" = '[2,3]' ]
    [ "$(count_events 'MS[')" -eq 6000 ]
  done
}

@test "a program started by taskset keeps its own CPUs" {
  needs taskset
  local last
  last=$(awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status | grep -o '[0-9]*$')
  run -0 preloaded taskset -c "$last" "$guest" threads
  assert_whole 3 0
  assert_declared
  [ -z "$(find "$trace" -name 'cpu.*')" ]
}

@test "the program's mark type 90 becomes 99" {
  run -0 preloaded "$guest" type90
  assert_valid "$trace"
  [ "$(metadata 'map(.ovni.mark."99".title | values)')" = '["Ninety"]' ]
}

@test "flight mode gives way, with one line" {
  run -0 preloaded OVNITRACE_MODE=flight OVNITRACE_BUFFER=16K "$guest" threads
  [ "${#lines[@]}" -eq 1 ]
  [[ $output == *"traced in stream mode" ]]
  assert_whole 3 0
  [ "$(count_events 'MS[')" -eq 6000 ]
}

@test "a misuse aborts the program, as it does untraced" {
  ulimit -c 0
  run -134 "$guest" misuse
  rm -r "$trace"
  run -134 preloaded "$guest" misuse
  [[ $output == *"ovni_attr_get_double: no such number: 'test.text'"* ]]
}

@test "what libovni allowed up to 1.10 is allowed with such a library, and only then" {
  ulimit -c 0
  run -134 preloaded "$guest" old
  rm -r "$trace"
  run -0 preloaded LD_PRELOAD="$library:$programs/libold_version" "$guest" old
  assert_whole 1 0
  [ "$(metadata '.[].ovni | [.loom, .rank, .loom_cpus[].phyid, .require.mpi]')" = '["node.1",2,40,41,"1.0.0"]' ]
  [ "$(count_events 'MS[')" -eq 2 ]
}

@test "damaged notes are passed over" {
  run -137 preloaded "$guest" paused
  printf '\n0=a\t{"b":\t\n0=version\t9\t\n0=q"\t1\t\n0=ovni.loom.x\t1\t\n0=cut\t12' >>"$(find "$trace" -name notes)"
  run -0 ovnitrace repair
  assert_whole 2 0
  [ "$(metadata 'map(keys[]) | unique')" = '["ovni","ovnitrace","test","version"]' ]
}
