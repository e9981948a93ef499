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

@test "once a fatal signal is taken, no thread writes, forks, spawns or execs" {
  ends_with 143 preloaded "$programs/races" calls_during_signal
  assert_whole 7 105000
  [ "$(count_calls "$trace" write)" -eq 0 ]
}

@test "nor while an exit or an exec seals" {
  ends_with 3 preloaded "$programs/races" calls_during_exit
  assert_whole 7 105000
  rm -r "$trace"
  ends_with 6 preloaded "$programs/races" calls_during_exec
  assert_whole 7 105000
}

@test "busy writers make no write that the trace lacks" {
  preloaded "$programs/races" signal_among_writers >>written || [ $? -eq 143 ]
  assert_whole 4 0
  [ "$(count_calls "$trace" write)" -ge "$(wc -c <written)" ]
}

@test "an exec that fails again and again does not starve the other threads" {
  install -m 755 /dev/null text
  run preloaded "$programs/races" write_between_failed_execs ./text
  [ "$status" -ne 77 ] || skip "seccomp cannot hold a thread here"
  [ "$status $output" = "0 x" ]
  assert_whole 3 10000
}

@test "a thread that a failed exec has held goes on, and is traced" {
  install -m 755 /dev/null text
  run preloaded "$programs/races" write_during_failed_exec ./text
  [ "$status" -ne 77 ] || skip "seccomp cannot hold a thread here"
  [ "$status $output" = "0 x" ]
  assert_whole 3 10000
  [ "$(count_calls "$trace" write)" -eq 1 ]
}

@test "a write that is under way at the end shows, and puts a bound on bytes in doubt" {
  ends_with 143 preloaded "$programs/races" signal_during_write
  assert_whole 2 5000
  run -1 ovnitrace expect --calls 'write<1'
  run -2 ovnitrace expect --bytes 'written<1'
  run -0 ovnitrace expect --bytes 'written<=1'
}

@test "a change whose path is not yet recorded puts its place in doubt" {
  ends_with 143 preloaded "$programs/races" signal_during_removal
  assert_whole 2 5000
  run -2 ovnitrace expect --writes-only-under .
  [[ $output == *"ended inside unlinkat"* ]]
}

@test "an exit does not wait for the locks of a thread that it holds" {
  ends_with 3 preloaded "$programs/races" exit_during_flush
  assert_whole 3 10000
}

@test "a fork waits, but not for ever, for a pending fatal signal to be taken" {
  ends_with 0 preloaded "$programs/races" fork_with_signal_pending
  assert_whole 3 0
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
