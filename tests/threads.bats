#!/usr/bin/env bats
load tracing

lives() {
  preloaded "$programs/thread_lives" "$@"
}

@test "a thread has its creator, start routine and name" {
  run -0 lives named
  assert_whole 2 1
  run -0 jq -r '.threads[] | select(.creator_tid == .pid) | "\(.name) \(.routine.function) \(.created_at.function)"' \
    <(ovnitrace report --json)
  [ "$output" = "worker named_worker start_thread" ]
}

@test "a C11 thread is traced, and keeps its result" {
  run -0 lives c11
  assert_whole 2 1
  [ "$(count_calls "$trace" thrd_create)" -eq 1 ]
}

@test "a thread that glibc starts is registered at its first call" {
  run -0 lives timer
  assert_valid "$trace"
  [ "$(dumped 'map(select(.name == "fsync" and .tid != .pid)) | length')" -eq 1 ]
}

# bats test_tags=slow
@test "a raw clone that shares its creator's storage gets a stream of its own" {
  run -0 lives raw_clone
  assert_whole 2 40000
  [ "$(dumped 'map(select(.name == "fsync" and .tid == .pid)) | length')" -eq 20000 ]
}

@test "every round of a thread's destructors is traced" {
  run -0 lives destructors
  assert_whole 2 4
}

@test "a cancelled call is closed as abandoned, and the clean-up is traced" {
  local stacks
  for stacks in 1ms all; do
    rm -rf "$trace"
    run -0 preloaded OVNITRACE_STACKS=$stacks "$programs/thread_lives" cancelled
    assert_whole 2 1
    [ "$(dumped '.[] | select(.name == "poll").outcome')" = abandoned ]
  done
}

@test "after pthread_exit in main, the last thread's exit handlers are traced" {
  run -0 lives main_exits
  [ "$output" = goodbye ]
  assert_whole 2 2
}

@test "a thread that runs before any constructor is traced" {
  run -0 lives early
  assert_whole 2 4
}

@test "calls, drains and stacks fit a coroutine's 2 KiB" {
  run -0 lives small_stack
  assert_whole 1 10001
}

# bats test_tags=slow
@test "short threads reuse their memory" {
  run -0 lives many_short 1000
  assert_whole 1001 1000
}

@test "threads that are all alive at the exit are all sealed" {
  run -0 lives many_live 200
  assert_whole 201 200
}

@test "a reused tid overwrites nothing" {
  needs_namespaces --pid --fork
  run -0 unshare --pid --fork --mount-proc env LD_PRELOAD="$library" "$programs/thread_lives" same_tid
  assert_valid "$trace"
  [ "$(dumped 'map(select(.name == "fsync" and .tid == 100)) | length')" -eq 3 ]
}
