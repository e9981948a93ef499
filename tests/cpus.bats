#!/usr/bin/env bats
load tracing

setup() {
  common_setup
  needs taskset
  local range cpus=()
  for range in $(awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status | tr , ' '); do
    mapfile -t -O "${#cpus[@]}" cpus < <(seq "${range%-*}" "${range#*-}")
  done
  [ "${#cpus[@]}" -ge 2 ] || skip "needs two CPUs"
  first=${cpus[0]} second=${cpus[-1]}
}

pinned() {
  preloaded "${@:2}" "$programs/pinned_threads" "$1" "$first" "$second"
}

# Prints the CPUs to which threads move, in order of time.
moves() {
  ovnitrace dump --raw "$trace" | awk '$2 == "OAs" { print $NF }' | paste -sd ' '
}

assert_settled() {
  assert_valid "$trace" || return
  [ -z "$(find "$trace" -name 'cpu.*')" ]
}

@test "a program that is not pinned stays on the virtual CPU" {
  run -0 preloaded true
  [ -z "$(moves)" ]
  [ -z "$(find "$trace" -name notes)" ]
}

@test "threads that nobody pins are not asked for their mask, and no stream looks for notes" {
  needs_strace
  strace -f -o calls -e trace=%file,sched_getaffinity -E LD_PRELOAD="$library" \
    "$programs/pinned_threads" free "$first" "$second"
  [ "$(count_streams "$trace")" -eq 21 ]
  [ "$(grep -c 'sched_getaffinity(' calls)" -eq 1 ]
  run -1 grep '"notes' calls
}

@test "pinned threads add nothing to the notes that all streams read" {
  run -0 pinned inherit OVNITRACE_SWITCHES=on
  assert_settled
  [ "$(count_streams "$trace")" -eq 21 ]
  [ "$(cat "$trace"/loom.*/proc.*/notes* | wc -l)" -le $((second + 2)) ]
}

@test "a thread follows its own changes of affinity" {
  run -0 pinned self
  assert_settled
  [ "$(moves)" = "$first $second -1 $first -1" ]
}

@test "a thread that is created pinned starts on its CPU" {
  run -0 pinned attribute
  assert_settled
  [ "$(moves)" = "$second -1" ]
}

@test "a thread that another pins is shown there though it makes no call" {
  run -0 pinned other
  assert_settled
  [ "$(moves)" = "$second" ]
  run -137 ovnitrace run -- "$programs/pinned_threads" other_killed "$first" "$second"
  assert_settled
  [ "$(moves)" = "$second" ]
}

@test "taskset's mask lasts through an exec, and Paraver's view names the CPU" {
  run -0 preloaded taskset -c "$second" true
  assert_settled
  [ "$(moves)" = "$second -1 $second -1" ]
  needs ovniemu
  run -0 ovniemu -l "$trace"
  # Type 2 is the running thread's tid; a row is a CPU, counted from 1.
  # shellcheck disable=SC2016 # An awk program.
  run -0 awk -F: -v row=$((second + 1)) '$5 == row && $7 == 2 && $8 { print $8 }' "$trace/cpu.prv"
  [ -d "$(echo "$trace"/loom.*/"proc.${lines[0]}")" ]
}

# bats test_tags=slow
@test "a child that inherits the mask gets the CPU while its parent waits" {
  run -0 ovnitrace run --buffer 16K -- taskset -c "$second" sh -c \
    'dd if=/dev/zero of=/dev/null bs=1 count=200000; true'
  assert_settled
  [ "$(ovnitrace dump --raw | awk -v cpu="$second" '$2 == "OAs" && $NF == cpu { print $3 }' | sort -u | wc -l)" -eq 2 ]
}

# bats test_tags=slow
@test "threads of several processes may crowd two CPUs" {
  for settings in OVNITRACE_BUFFER=1M OVNITRACE_BUFFER=16K "OVNITRACE_BUFFER=16K OVNITRACE_MODE=flight"; do
    rm -rf "$trace"
    # shellcheck disable=SC2086 # The settings are several words.
    run -0 preloaded $settings sh -c '"$@" & "$@" & "$@"; wait' sh \
      "$programs/pinned_threads" crowd "$first" "$second"
    assert_settled
    [ "$(count_events OAs)" -gt 10 ]
  done
}

@test "a killed process keeps its CPU until it is sealed" {
  run -137 pinned other_killed
  run -0 preloaded taskset -c "$second" true
  [ "$(moves)" = "$second" ]
  run -0 ovnitrace repair
  run -0 preloaded taskset -c "$second" true
  assert_settled
  [ "$(moves)" = "$second $second -1 $second -1" ]
}

@test "flight mode keeps the CPU that a dropped event named" {
  run -0 pinned laps OVNITRACE_MODE=flight OVNITRACE_BUFFER=16K
  assert_settled
  [ "$(moves)" = "$first -1" ]
}

@test "context switches are recorded on request only" {
  run -0 pinned compete
  [ "$(count_events KCO)" -eq 0 ]
  run -0 ovnitrace run --switches --buffer 16K -- "$programs/pinned_threads" compete "$first" "$second"
  [[ $output != *perf_event_open* ]] || skip "perf_event_open is not allowed"
  assert_settled
  local recorded
  recorded=$(ovnitrace dump --raw | grep -c 'KCO .*/proc\.\([0-9]*\)/thread\.\1 ')
  [ "$recorded" -ge "$output" ]
}

@test "context switches leave a crowded trace valid" {
  run -0 pinned crowd OVNITRACE_SWITCHES=on OVNITRACE_BUFFER=16K
  [[ $output != *perf_event_open* ]] || skip "perf_event_open is not allowed"
  [ -z "$output" ]
  assert_settled
  [ "$(count_events KCO)" -gt 0 ]
}

@test "where perf_event_open is refused, one line says so" {
  needs_strace
  run -0 strace -f -o /dev/null -e trace=perf_event_open -e inject=perf_event_open:error=EACCES \
    ovnitrace run --switches -- sh -c 'cat /dev/null; cat /dev/null'
  [ "${#lines[@]}" -eq 1 ]
  [[ $output == *"perf_event_open is not allowed"* ]]
  assert_valid "$trace"
}
