#!/usr/bin/env bats
load tracing

setup() {
  common_setup
  ulimit -Sc 0
}

# ends_by WAY STATUS ENDING: under a bare preload, with no repair.
ends_by() {
  run "-$2" preloaded "$programs/ways_out" "$1"
  [ "$output" = "" ]
  assert_whole 3 15000
  [ "$(ovnitrace dump --json "$trace" | grep -F '"end"' | jq -rs 'map(select(.type == "end"))[-1].ending')" = "$3" ]
}

recorded_status() {
  ovnitrace report --json | jq -r '.processes[0] | .exit_code // (128 + .signal)'
}

@test "exit seals threads that are blocked or busy" {
  ends_by by_exit 3 exit
  [ "$(recorded_status)" -eq 3 ]
  [ "$(find "$trace" -type f ! -name 'stream.*' -printf '%f')" = origin ]
}

@test "_exit seals" {
  ends_by by_underscore_exit 4 exit
  [ "$(recorded_status)" -eq 4 ]
}

@test "quick_exit seals" {
  ends_by by_quick_exit 5 exit
  [ "$(recorded_status)" -eq 5 ]
}

@test "exit_group through syscall() seals" {
  ends_by by_exit_group 7 exit
}

@test "abort seals" {
  ends_by by_abort 134 signal
  [ "$(recorded_status)" -eq 134 ]
}

@test "abort seals after the program's own handler has returned" {
  ends_by by_abort_after_handler 134 signal
}

@test "an abort from inside libc seals with its line, also if SIGABRT is blocked or ignored" {
  for way in by_blocked_abort by_ignored_abort; do
    rm -rf "$trace"
    ends_by "$way" 134 signal
    run -0 ovnitrace report
    [[ $output == *SIGABRT*"free_twice (ways_out.c:"* ]]
  done
}

@test "a fault seals, and the report names its function" {
  ends_by by_fault 139 signal
  run -0 ovnitrace report
  [[ $output == *SIGSEGV*"by_fault (ways_out.c:"* ]]
}

@test "Ctrl-C seals" {
  ends_by by_interrupt 130 signal
}

@test "a real-time signal seals" {
  ends_by by_realtime_signal 165 signal
}

@test "a signal raised again from a one-shot handler seals" {
  ends_by by_one_shot_handler 143 signal
}

@test "a signal that only sigsuspend lets in still kills" {
  ends_by by_signal_in_sigsuspend 143 signal
}

@test "a signal stack that cannot be used changes no status" {
  ends_by by_signal_with_bad_stack 143 signal
}

@test "a smashed stack changes no status" {
  [ "$(uname -m)" = x86_64 ] || skip "the walk is guarded on x86-64 only"
  ends_by by_abort_with_smashed_stack 134 signal
}

@test "an exec through syscall() seals" {
  ends_by by_raw_exec 6 exit
}

@test "after an exec from another thread, the main stream goes on" {
  run -6 preloaded "$programs/ways_out" by_exec_in_thread
  assert_whole 4 15000
  [ "$(recorded_status)" -eq 6 ]
}

# bats test_tags=slow
@test "an exec without our variables leaves a finished trace that says so" {
  ends_by by_exec_afresh 6 exec
  run -0 jq -r '.blind_spots | tostring' <(ovnitrace report --json)
  [[ $output == *sh* ]]
}

@test "tracing goes on after an exec that fails late" {
  install -m 755 /dev/null text
  run -3 preloaded "$programs/ways_out" by_exit_after_failed_exec ./text
  assert_whole 3 15001
  [ "$(dumped '.[] | select(.name == "execl").result')" -eq -1 ]
}

@test "a kill after a failed exec loses nothing" {
  install -m 755 /dev/null text
  run -137 ovnitrace run -- "$programs/ways_out" by_kill_after_failed_exec ./text
  assert_whole 3 15001
  [ "$(dumped 'map(select(.type == "end").ending) | unique')" = '["killed"]' ]
}

# bats test_tags=slow
@test "a kill while a thread recovers from a failed exec loses nothing" {
  install -m 755 /dev/null text
  run -137 ovnitrace run --buffer 32M -- "$programs/ways_out" by_kill_soon_after_failed_exec ./text
  assert_whole 2 5001
  [ "$(count_calls "$trace" fdatasync)" -ge 300000 ]
}

@test "run seals after SIGKILL, and records it" {
  run -137 ovnitrace run -- "$programs/ways_out" by_kill
  assert_whole 3 15000
  [ "$(recorded_status)" -eq 137 ]
}

@test "run seals after a stack overflow" {
  run -139 ovnitrace run -- "$programs/ways_out" by_overflow
  assert_whole 3 15000
  [ "$(recorded_status)" -eq 139 ]
}

@test "the core dump shows the program's own fault" {
  needs gdb
  [ "$(</proc/sys/kernel/core_pattern)" = core ] || skip "cores are not written as ./core"
  ulimit -Sc unlimited || skip "cores are not allowed"
  run -139 ovnitrace run -- "$programs/ways_out" by_fault
  run -0 gdb -batch -iex 'set debuginfod enabled off' -ex 'frame 0' "$programs/ways_out" core*
  [[ $output == *"SIGSEGV"*"#0 "*by_fault* ]]
}

@test "Python still raises KeyboardInterrupt" {
  needs python3
  run -0 preloaded env --default-signal=INT python3 -c '
import os, signal
try:
    os.kill(os.getpid(), signal.SIGINT)
    signal.pause()
except KeyboardInterrupt:
    print("cleaned up")'
  [ "$output" = "cleaned up" ]
  assert_valid "$trace"
}

@test "Rust still reports its stack overflow" {
  rustc --version >/dev/null 2>&1 || not_installed rustc
  echo 'fn f(n: u64) -> u64 { if n == 0 { 0 } else { f(n + 1) + 1 } } fn main() { f(1); }' >deep.rs
  rustc deep.rs
  run -134 preloaded ./deep
  [[ $output == *"has overflowed its stack"* ]]
  assert_valid "$trace"
}

@test "a writer whose reader has gone still dies of SIGPIPE" {
  # shellcheck disable=SC2016 # For the inner shell.
  run -0 preloaded env --default-signal=PIPE bash -c 'yes | head -1; echo "${PIPESTATUS[0]}"'
  [ "${lines[1]}" -eq 141 ]
  assert_valid "$trace"
}
