#!/usr/bin/env bats
# run --timeout
# shellcheck disable=SC2016,SC2154 # Scripts are quoted; the loaded files set the variables.
load expect

# time_out TEXT COMMAND...: runs it with ever longer limits, until one is long enough,
# even on a loaded machine, for the command to get to where the output shows TEXT.
time_out() {
  local limit
  for limit in 300ms 2s 20s; do
    run -124 "${launcher[@]}" ovnitrace run -o "$ovnitrace_dir" --timeout "$limit" -- "${@:2}"
    [[ $output != *"$1"* ]] || return 0
  done
  says "$1"
}

is_gone() {
  [ ! -e "/proc/$1" ]
}

@test "a command that ends in time keeps its status and output" {
  run -7 ovnitrace_run --timeout 1h -- sh -c 'echo done; exit 7'

  [ "$output" = "done" ]
}

@test "a deadlock ends with status 124, full stacks, the cycle and a valid trace" {
  time_out Deadlock "$programs/expect_locks" deadlock

  says "timed out after" Stacks "and 1 more like it" "take_both ($(here locks inner))" \
    "in_thread" "$(here locks deadlock)" "main" Deadlock
  says "for journal, held by"
  says "for accounts, held by"
  [[ $output != *libovnitrace* ]]
  assert_valid "$ovnitrace_dir"

  fails --no-lock-inversion
  says "takes journal while holding accounts"
}

@test "a thread that is stopped as it takes a sample has its stack" {
  [ "$(uname -m)" = x86_64 ] || skip "elsewhere the kernel's code returns from a handler"
  time_out "clone+0x" sh -c '"$0"; true' "$programs/stopped_in_sample"
}

@test "the waits of a descendant last until the kill" {
  time_out Deadlock sh -c '"$0" deadlock; :' "$programs/expect_locks"

  says "Where each thread stands" "expect_locks (pid" "SIGKILL"
  fails --longest-call 'pthread_mutex_lock<1ms'
}

@test "where ptrace is refused, the recorded call sites remain" {
  launcher=("$programs/without_ptrace")
  time_out Deadlock "$programs/expect_locks" deadlock

  says "No full stack (ptrace: Operation not permitted)" "waits in pthread_mutex_lock" \
    "$(here locks inner)"
}

@test "every descendant is ended: orphans, other sessions, untraced ones, and those that ignore signals" {
  time_out "all started" sh -c 'trap "" TERM HUP INT; : >pids
    (sleep 1h & echo $! >>pids)
    setsid sleep 1h & echo $! >>pids
    env -i /bin/sleep 1h & echo $! >>pids
    echo $$ >>pids; echo all started; wait'

  [ "$(wc -l <pids)" -eq 4 ]
  while read -r pid; do
    is_gone "$pid"
  done <pids
  assert_valid "$ovnitrace_dir"
}

@test "a child that the calling shell left to the command's runner is not ended" {
  mkfifo input output
  exec 8<>input 9<>output

  run -124 sh -c 'head -n 1 <input >output 2>&1 3>&- 8>&- &
    exec ovnitrace run --timeout 100ms -- sleep 1h'
  echo alive >&8
  read -r -t 60 answer <&9
  [ "$answer" = alive ]
}

@test "a limit that is no duration is refused before the command runs" {
  run -2 ovnitrace_run --timeout soon -- touch ran

  [ ! -e ran ]
}

@test "an orphan that ends is reaped, as it would be without a limit" {
  run -0 ovnitrace_run --timeout 30s -- sh -c 'orphan=$(sh -c "true & echo \$!")
    while kill -0 "$orphan" 2>/dev/null; do :; done'
}

@test "a timeout is a finding whatever the threads do, and the trace keeps their stacks" {
  time_out never_signalled "$programs/planted_locks" unsignalled

  run -1 ovnitrace report --strict --json "$ovnitrace_dir"
  jq -e '.findings[0] | .kind == "timeout" and .place.function == "await_signal"' <<<"$output"
  jq -e '.hangs[0].stack | any(startswith("main ") or startswith("run_scenario "))' <<<"$output"
  ovnitrace export -f html -o page.html "$ovnitrace_dir"
}
