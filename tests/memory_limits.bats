#!/usr/bin/env bats
# The tracer's mappings, beside a program's limits on locked memory and address space.
# bats file_tags=slow
load tracing

# assert_locks_alike FLAGS BEFORE: the same is locked, and as many threads start, each traced.
assert_locks_alike() {
  run "$programs/locked_memory" threads "$@"
  [ "$status" -ne 77 ] || skip "the limit on locked memory is below 8 MB"
  local plain=("${lines[@]}")
  rm -rf "$trace"
  run -0 preloaded "$programs/locked_memory" threads "$@"
  [ "${lines[0]}" = "${plain[0]}" ]
  # The layout of memory, which is random, moves the count by one.
  [ "${lines[-1]}" -ge $((plain[1] - 1)) ]
  # The last may take the one page that mapping a ring needs for a moment.
  [ "$(count_calls "$trace" fsync)" -ge $((lines[-1] - 1)) ]
  assert_valid "$trace"
}

@test "under mlockall, as many threads start as untraced" {
  local flags
  for flags in cf f cfo c cfs; do
    assert_locks_alike "$flags" 0
  done
}

@test "mlockall does not fail for the tracer's mappings" {
  local flags
  for flags in cf c cfo; do
    assert_locks_alike "$flags" 40
    [[ ${lines[0]} == "done, old locked"* ]]
  done
}

@test "mlockall still fails for the program's own" {
  assert_locks_alike cf 140
  [ "${lines[0]}" = "Cannot allocate memory, old free, new free" ]
}

@test "the tracer takes a small share of a limited address space, and counts the threads it leaves" {
  local plain
  plain=$("$programs/locked_memory" address_space)
  run -0 preloaded "$programs/locked_memory" address_space
  [[ ${#lines[@]} -eq 2 && ${lines[0]} == "ovnitrace: "*"ulimit -v"* ]]
  [ "${lines[1]}" -ge $((plain * 9 / 10)) ]
  assert_valid "$trace"
  [ "$(($(count_calls "$trace" fsync) + $(summary .loss.threads)))" -eq "${lines[1]}" ]
}
