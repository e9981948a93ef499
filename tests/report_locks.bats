#!/usr/bin/env bats
# The report on locks other than a plain mutex: their contention, holders and deadlocks.
# shellcheck disable=SC2016,SC2154 # Scripts are quoted; the loaded files set the variables.

load common
load report

jobs=$root/tests/scorecard/programs

# Leaves a planted scene, or with a path any command, running in a group of its own: $stuck.
start() {
  [[ $1 == /* ]] || set -- "$programs/planted_locks" "$@"
  trace=$(mktemp -d "$PWD/ovni.XXXX")
  stuck=$(
    setsid env OVNI_TRACEDIR="$trace" LD_PRELOAD="$library" "$@" >/dev/null 2>&1 3>&- &
    echo $!
  )
  started="${started-} -$stuck"
}

deadlocked() {
  start "$@"
  eventually finds deadlock
  holds '[.deadlocks[].threads | length] == [2]'
}

# So many threads have waited for longer than a hang takes.
idles() {
  report >/dev/null
  holds --argjson count "$1" '[.hangs[] | select(.call and .wait_ns > 6e8)] | length == $count'
}

each_holds_for_the_other() {
  holds '.deadlocks[0].threads | .[0].holder_tid == .[1].tid and .[1].holder_tid == .[0].tid'
}

@test "a semaphore that its taker posts is a lock" {
  report_on "$programs/planted_locks" semaphore

  first_finding hot_lock turnstile
  first_finding_says "for turnstile" "Holder: thread" "in usleep"

  report_on "$programs/planted_locks" system_v
  first_finding hot_lock semop_waits
}

@test "a semaphore that another thread posts, or that lets several in, is no lock" {
  for scene in semaphore_queue semaphore_throttle; do
    report_on "$programs/planted_locks" "$scene"
    holds '.locks == []'
  done
}

@test "a mutex that processes share is one lock, with its holders" {
  report_on "$programs/planted_locks" shared_mutex

  first_finding hot_lock shared_mutex
  holds '.locks[0] | [.holders[].pid] | unique | length == 2'
}

@test "a wait for pthread_once names the routine's thread, and what that did" {
  report_on "$programs/planted_locks" once

  first_finding hot_lock once
  first_finding_says "for tables_loaded" "in usleep, at load_tables"
}

@test "a stream's lock is a lock" {
  report_on "$programs/planted_locks" stream

  first_finding hot_lock stream
  first_finding_says "Holder: thread"
}

@test "a write of stdio says whether another thread waits inside printf" {
  ovnitrace run -o "$trace" -- "$programs/planted_locks" queued_printf >printed

  run -0 ovnitrace dump --calls write "$trace"
  [[ ${lines[0]} == *"write(1<"*mutex=0x* ]]
  [[ ${lines[1]} == *"write(1<"* && ${lines[1]} != *mutex=* ]]
}

# printing PERIOD_US STRIDE: 400 writes, of which one in STRIDE found a waiter. Real threads do
# that only where each has a CPU.
printing() {
  rm -rf "$trace"
  awk -v period="$1" -v stride="$2" 'BEGIN {
    print "stream 7 7\nat 1000\nstart\nrecord 2 cause=1 pid=7 path=/app"
    print "call open path=/log result=3 new_fd=3"
    for (i = 1; i <= 400; i++)
      print "at " i * period "000\ncall write fd=3 size=4096 result=4096" (i % stride ? "" : " mutex=16")
    print "end" }' | "$programs/write_trace" "$trace"
  report
}

@test "threads that mostly queue inside printf have a hot lock" {
  printing 200 1
  first_finding hot_lock
  first_finding_says "stdio's lock on /log"

  printing 200 4
  holds '.findings == []'
  printing 5000 1
  holds '.findings == []'
}

@test "Python's locks go by their names, and its queues are none" {
  needs_python
  report_on "$python" -S "$jobs/python_jobs.py" hot_rlock
  first_finding hot_lock
  first_finding_says "Python" "RLock" "update_cache (python_jobs.py"

  report_on "$python" -S "$jobs/python_jobs.py" queue_workers
  holds 'all(.locks[]; .name | contains("Python Lock") | not)'
}

@test "a Python Semaphore is a lock only if it lets in one thread at a time" {
  needs_python
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || skip "this Python's frames do not name their class"
  report_on "$python" -S "$jobs/python_jobs.py" hot_semaphore
  first_finding hot_lock
  first_finding_says "a Python Semaphore" "update_now_and_then (python_jobs.py"
  # The waits behind its first holder do not count, so taking_turns may come first.
  report_on "$python" -S "$jobs/python_jobs.py" hogged_semaphore
  holds 'any(.findings[]; .kind == "hot_lock")'

  for scene in semaphore_throttle semaphore_queue; do
    report_on "$python" -S "$jobs/python_jobs.py" "$scene"
    holds 'all(.findings[]; .kind != "hot_lock")'
  done
}

@test "the holder is who had the lock for most of the wait" {
  killed_after \
    "at 1000000; enter pthread_mutex_lock; event OHc; at 100000000
     leave pthread_mutex_lock address=16 holder=102 result=0" \
    "at 2000000; call pthread_mutex_unlock address=16 result=0" \
    "at 99000000; call pthread_mutex_unlock address=16 result=0"

  holds '[.locks[0].holders[].tid] == [103]'
}

@test "two threads that race into a deadlock are found in it every time" {
  for _ in 1 2 3; do
    deadlocked racing
    each_holds_for_the_other
    kill -TERM "$stuck"
    eventually sh -c 'ovnitrace report "$0" | grep SIGTERM' "$trace"
    finds deadlock
  done
}

@test "deadlocks through a read lock, a stream, pthread_once and semaphores" {
  for scene in reader_cycle stream_cycle once_cycle semaphore_cycle; do
    deadlocked "$scene"
    each_holds_for_the_other
  done
}

@test "a deadlock by elimination is found after SIGKILL, whose time is unknown" {
  deadlocked reader_cycle
  kill -KILL "$stuck"

  eventually sh -c 'ovnitrace report "$0" | grep killed' "$trace"
  finds deadlock
}

@test "a deadlock through the lock that printf takes" {
  deadlocked printf_cycle

  each_holds_for_the_other
}

@test "a deadlock through the mutex that a condition's waiter must retake" {
  deadlocked retake_cycle

  first_finding_says "to retake journal, held by"
}

@test "deadlocks between processes, through shared mutexes and file locks" {
  for scene in shared_cycle file_cycle; do
    deadlocked "$scene"
    each_holds_for_the_other
    first_finding_says "and other processes"
  done
}

@test "a deadlock of Python's threads names the script's line" {
  needs_python
  deadlocked "$python" -S "$jobs/python_jobs.py" inverted_order

  first_finding_says "a Python Lock" "take_both (python_jobs.py"
}

@test "where a third thread might be the holder, it is a hang that names every waiter" {
  start reader_cycle_and_ticker

  eventually finds hang
  first_finding_says "for accounts, held by" "catalogue" "may be a deadlock"
  holds '.deadlocks == []'
}

@test "a worker that waits for a job hangs only if its parent waits for it" {
  start idle_worker
  idle=$trace
  start awaited_worker
  eventually finds hang worker_waits

  trace=$idle
  eventually idles 2
  holds '.findings == []'
}

@test "a server whose workers take turns at accept is idle" {
  start idle_server

  eventually idles 3
  holds '.findings == []'
}
