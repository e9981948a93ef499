#!/usr/bin/env bats
# Each planted fault is named first, with its line; a healthy program gets no finding.

load common
load report

@test "a hot lock is named with its waiter, its holder and their lines" {
  report_on "$programs/planted_slow" hot_lock

  first_finding hot_lock hot_lock
  first_finding_says "for ledger_lock" "Waiter: thread" "Holder: thread" "$(at hot_unlock))" computing
  holds '.findings | length == 1'
  holds '.locks[0] | .name == "ledger_lock" and .waits > 0 and .wait_ns > 0'
  holds '.locks[0].wait_ns == ([.threads[].lock_ns] | add)'
  holds '[.locks[0].holders[].tid] - [.threads[1:][].tid] == []'
}

@test "a lock on the heap is named by its line, with the call that its holder sat in" {
  report_on "$programs/planted_slow" sleepy_holder

  first_finding hot_lock heap_lock
  first_finding_says "lock taken in sleep_under_lock" "in usleep, at sleep_under_lock ($(at holder_sleeps))"
}

@test "recording every lock adds no waits" {
  OVNITRACE_CALLS=all report_on "$programs/planted_slow" hot_lock

  first_finding hot_lock hot_lock
  holds '.calls[] | select(.name == "pthread_mutex_lock") | .count == 120'
  holds '.locks[0].waits < 120'
}

@test "a locked file is a lock" {
  report_on "$programs/planted_slow" file_lock

  first_finding hot_lock file_lock
  first_finding_says "$PWD/lockfile"
}

@test "one-byte writes are named first" {
  report_on "$programs/planted_slow" tiny_writes

  first_finding tiny_writes tiny_writes
  first_finding_says "50,000 calls to $PWD/out" "1 byte on average"
}

@test "one-byte writes through stdio are named at the program's line, not libc's" {
  report_on "$programs/planted_slow" tiny_stdio_writes

  first_finding tiny_writes tiny_stdio_writes
}

@test "one-byte reads are named first" {
  report_on "$programs/planted_slow" tiny_reads

  first_finding tiny_reads tiny_reads
  first_finding_says "moves 1 byte on average"
}

@test "an fsync in a loop is named first, and its small writes are not blamed" {
  report_on "$programs/planted_slow" sync_loop

  first_finding sync_loop sync_loop
  first_finding_says "$PWD/journal"
  holds '.findings | length == 1'
}

@test "a file that is opened again and again is named first" {
  report_on "$programs/planted_slow" repeated_opens

  first_finding repeated_opens repeated_opens
}

@test "busy waiting is named first" {
  report_on "$programs/planted_slow" busy_wait

  first_finding busy_wait busy_wait
}

@test "a serial phase is named with the lines on both sides of it" {
  report_on "$programs/planted_slow" serial_phase

  first_finding serial_phase before_serial
  first_finding_says "pthread_create at serial_phase ($(at after_serial))"
  holds 'any(.findings[0].details[]; test("^Alone, it computed for .*(serial_phase|clock_gettime)"))'
  holds '.findings[0].tid == .processes[0].pid'
  holds '.parallelism.slices | index(1) != null and max > 1'
}

@test "a straggling worker is named, with its routine and where it was started" {
  report_on "$programs/planted_slow" straggler

  first_finding straggler uneven_worker
  first_finding_says '"slowpoke"' "other 3 workers" "$(at uneven_pool))"
  holds 'any(.findings[0].details[]; test("^It computed for .*(uneven_worker|clock_gettime)"))'
  holds '.findings | length == 1'
}

@test "a worker that straggles by sleeping is named too" {
  report_on "$programs/planted_slow" sleepy_straggler

  first_finding straggler
  first_finding_says '"slowpoke"'
}

@test "a forked worker straggles as a thread does" {
  report_on "$programs/planted_slow" uneven_children

  first_finding straggler forks_workers
  first_finding_says "other 3 workers"
}

@test "threads that are joined at once never overlap" {
  report_on "$programs/planted_slow" never_overlap

  first_finding no_overlap joins_at_once
  first_finding_says "8 threads" compute_a_share
}

@test "a pool is no use if one worker gets every task, or each task is awaited" {
  report_on "$programs/planted_slow" one_worker_used
  first_finding idle_pool pool_worker

  report_on "$programs/planted_slow" one_at_a_time
  first_finding taking_turns
  first_finding_says "only one of 4 threads" serve_queue
}

# bats test_tags=slow
@test "workers that take turns in a brief child are a note" {
  # shellcheck disable=SC2016 # For the traced shell, which then sleeps five times as long.
  report_on bash -c 'start=${EPOCHREALTIME/[.,]/}; "$0" one_at_a_time
    sleep "$((5 * (${EPOCHREALTIME/[.,]/} - start)))e-6"' "$programs/planted_slow"

  holds 'all(.findings[]; .kind != "taking_turns") and any(.notes[]; .kind == "taking_turns")'
}

@test "a producer is no straggler among its consumers, though one line started them" {
  report_on "$programs/planted_slow" slow_producer

  holds '.findings[0].kind | . == "bottleneck_thread" or . == "serial_phase"'
  holds 'all(.findings[]; .kind != "straggler")'
}

# bats test_tags=slow
@test "Python threads that compute take turns" {
  needs_python
  "$python" -c 'import sys; sys.exit(not getattr(sys, "_is_gil_enabled", lambda: 1)())' ||
    skip "this Python has no interpreter lock"
  report_on "$python" -S -c 'import threading, time
def work():
    while time.thread_time() < 0.15:
        sum(i for i in range(1000))
threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()'

  first_finding taking_turns
  first_finding_says "the GIL"
}

@test "findings come largest first" {
  report_on "$programs/planted_slow" two_faults

  holds '[.findings[].kind] | contains(["tiny_writes"]) and length > 1'
  holds '[.findings[].cost_ns] | . == (sort | reverse)'
}

# bats test_tags=slow
@test "healthy programs get no finding" {
  for name in even_workers barrier_steps job_queue unused_helper buffered_writes small_requests; do
    echo "$name"
    report_on "$programs/healthy" "$name"
    holds '.findings == [] and .deadlocks == [] and .hangs == []'
    grep -qx "  No problem found." report.txt
  done
}

@test "idle workers on a condition are waiting for work, not for a lock" {
  report_on "$programs/healthy" idle_pool

  holds '.findings == []'
  holds '[.threads[] | select(.routine.function == "take_jobs")]
    | length == 4 and ([.[].waiting_ns] | add) > ([.[].lock_ns] | add)'
}

# bats test_tags=slow
@test "the verdicts stand when other processes take the CPU" {
  needs taskset
  cpu=$(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)
  for _ in 1 2; do
    taskset -c "$cpu" sh -c 'while :; do :; done' 3>&- &
    started+=" $!"
  done

  for name in hot_lock serial_phase straggler tiny_writes; do
    taskset -c "$cpu" ovnitrace run -o "$trace" -- "$programs/planted_slow" "$name"
    report
    first_finding "$name"
  done
  for name in even_workers barrier_steps job_queue; do
    taskset -c "$cpu" ovnitrace run -o "$trace" -- "$programs/healthy" "$name"
    report
    holds '.findings == [] and any(.notes[]; .kind == "cpu_shortage")'
  done
}

@test "--strict fails on a finding, and not on a note" {
  report_on "$programs/planted_slow" tiny_writes
  run -1 ovnitrace report --strict "$trace"

  report_on sleep 0.5
  holds 'any(.notes[]; .kind == "sleep")'
  run -0 ovnitrace report --strict "$trace"
}
