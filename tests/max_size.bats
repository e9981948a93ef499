#!/usr/bin/env bats
# --max-size bounds a whole trace; flight mode tells what its rings held.
# shellcheck disable=SC2016 # The inner shell expands it.
load tracing

crowds=$programs/crowds

# assert_bounded KIB MARKS: every mark is in the trace or counted, and each reader says why.
assert_bounded() {
  [ "$(du -sk "$trace" | cut -f1)" -le "$1" ]
  assert_valid "$trace"
  local kept lost reader
  kept=$(count_calls "$trace" fsync)
  lost=$(summary .loss.calls)
  [[ $kept -gt 0 && $kept -lt $2 ]]
  # The others are the calls that start and await the crowd.
  [[ $((kept + lost)) -ge $2 && $((kept + lost)) -le $(($2 + 2000)) ]]
  [ "$(summary .loss.cause)" = max_size ]
  for reader in check top report; do
    ovnitrace "$reader" "$trace" 2>&1 | grep -q -- --max-size
  done
}

@test "a long trace stays within its size, uses most of it, and keeps its last events" {
  run -0 ovnitrace run --max-size 2M -- "$crowds" threads 1 100000
  [[ ${#lines[@]} -eq 1 && $output == *--max-size* ]]
  assert_bounded 2048 100000
  [ "$(du -sk "$trace" | cut -f1)" -gt 1400 ]
  [ "$(count_calls "$trace" pthread_barrier_wait)" -eq 4 ]
  run -2 ovnitrace expect "$trace" --calls unlink=0
  [[ $output == *"raise --max-size"* ]]
}

@test "many threads share the size" {
  preloaded OVNITRACE_MAX_SIZE=1M "$crowds" threads 60 2000
  assert_bounded 1024 120000
}

@test "many processes share the size, and those without a stream are counted" {
  preloaded OVNITRACE_MAX_SIZE=1M "$crowds" processes 100 200
  assert_bounded 1024 20000
  # One stream holds the count.
  [ "$(($(count_streams "$trace") - 1 + $(summary .loss.threads)))" -eq 101 ]
}

@test "events that pass through OVNI_TMPDIR count too" {
  mkdir fast
  preloaded OVNITRACE_MAX_SIZE=1M OVNI_TMPDIR="$PWD/fast" "$crowds" threads 4 20000
  assert_bounded 1024 80000
}

@test "sealing after a kill stays within the size" {
  run -137 ovnitrace run --max-size 512K -- "$crowds" threads_then_command 40 2000 'kill -KILL $PPID'
  assert_bounded 512 80000
}

@test "a trace below its size is whole, and a bad size is refused" {
  ovnitrace run --max-size 10M -- "$crowds" threads 2 1000
  assert_whole 3 2000
  ovnitrace run -- true
  [ ! -e "$trace/quota" ]
  run -2 ovnitrace run --max-size 1K -- true
  [[ $output == *"--max-size: cannot use"*"from 256K"* ]]
}

@test "flight mode tells the span that it held, and a buffer that holds the whole run" {
  ovnitrace run --mode flight --buffer 16K -- "$crowds" threads 1 5000
  run -0 --separate-stderr ovnitrace report "$trace"
  [[ $output == *"Flight mode kept the last "*"in a ring of 16.0 KiB"* ]]
  [[ $output =~ \'--buffer\ ([0-9]+[KM])\'\ would\ hold\ the\ whole\ run ]]
  [[ ${BASH_REMATCH[1]} == @(512K|1M) ]]

  ovnitrace run --mode flight --buffer "${BASH_REMATCH[1]}" -- "$crowds" threads 1 5000
  assert_whole 2 5000
  run -0 ovnitrace report "$trace"
  [[ $output != *"Flight mode"* ]]
}

@test "a child that the limit dropped is not said to have failed to load" {
  ovnitrace run -o "$trace" --max-size 1M -- bash -c 'for _ in {1..100}; do /bin/true; done'
  run -0 ovnitrace report -s findings "$trace"
  [[ $output == *"left no trace: whole threads were dropped"* ]]
  run -2 ovnitrace expect --no-network "$trace"
  [[ $output == *"left no trace: whole threads were dropped"* ]]
  [[ $output != *"failed to load"* ]]
}
