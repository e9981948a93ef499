#!/usr/bin/env bats
# Each test holds threads at chosen system calls, so the order is always the same.
load tracing

# ends_with STATUS COMMAND...: and says nothing.
ends_with() {
  run "${@:2}"
  [ "$status" -ne 77 ] || skip "seccomp cannot hold a thread here"
  [ "$status" -eq "$1" ]
  [ "$output" = "" ]
}

@test "an exec does not outrun a fatal signal" {
  ends_with 143 preloaded "$programs/races" exec_during_signal
  assert_whole 3 10000
}

@test "an exit does not rewrite the streams that an exec has sealed" {
  ends_with 6 preloaded "$programs/races" exit_during_exec
  assert_whole 3 10000
}

@test "a second exit does not cut the sealing short" {
  ends_with 3 preloaded "$programs/races" exit_during_exit
  assert_whole 3 10000
}

@test "a failed exec does not reopen the streams of a dying process" {
  install -m 755 /dev/null text
  ends_with 143 preloaded "$programs/races" signal_during_failed_exec ./text
  assert_whole 3 10000
}

@test "a handler that runs between the sealing and the exec loses nothing" {
  ends_with 6 preloaded "$programs/races" handler_before_exec
  assert_whole 2 10000
}

@test "a drain beside setuid leaves nothing out of reach in OVNI_TMPDIR" {
  needs_root
  ends_with 0 ovnitrace run --tmpdir fast -- "$programs/races" drain_during_setuid
  assert_whole 2 10000
}

@test "a new thread is not taken for the vanished one whose place it has" {
  ends_with 0 preloaded "$programs/races" reuse_during_sweep
  assert_whole 5 10000
}
