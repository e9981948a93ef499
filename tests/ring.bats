#!/usr/bin/env bats
load tracing

calls=30000

# storm SEED JUMPS [NAME=VALUE]...: leaves the handlers' count in $output.
storm() {
  rm -rf "$trace"
  run -0 preloaded OVNITRACE_BUFFER=16K "${@:3}" "$programs/ring_property" "$1" "$calls" "$2"
  assert_valid "$trace"
}

# Prints the first and last number of the main loop's calls and how many the
# handlers made. Fails on a call that is torn, missing or out of order.
read_back() {
  ovnitrace dump --json --call write,access,pwrite "$trace" 2>/dev/null |
    jq -r 'select(.outcome == "returned" and .result == -1) | .values as $v |
      if .name == "pwrite" then "handler \($v.offset) \($v.fd == -2)"
      elif .name == "write" then "main \($v.size) \($v.fd == -1)"
      else $v.path | split("/") | "main \(.[0]) \(.[1] == ("x" * (.[0] | tonumber % 700) // ""))" end' |
    awk -v repeats="${1:-0}" -v holes="${2:-0}" '
      $3 != "true" { print "torn:", $0; exit 1 }
      $1 in last && !($2 == last[$1] + 1 || ($1 == "main" ? repeats && $2 == last[$1] : holes && $2 > last[$1])) {
        print "after", last[$1] ":", $0; exit 1 }
      !($1 in last) { first[$1] = $2 }
      { last[$1] = $2; count[$1]++ }
      END { print first["main"], last["main"], count["handler"] + 0 }'
}

# bats test_tags=slow
@test "wrap-around and signal handlers lose, tear and reorder nothing" {
  [ "$(uname -m)" = x86_64 ] || skip "restartable sequences are used on x86-64 only"
  for seed in 1 2; do
    storm "$seed" 0
    [ "$output" -gt 100 ]
    [ "$(read_back)" = "0 $((calls - 1)) $output" ]
  done
}

# bats test_tags=slow
@test "readying the pages of a large ring, step by step, overwrites no event" {
  [ "$(uname -m)" = x86_64 ] || skip "restartable sequences are used on x86-64 only"
  storm 4 0 OVNITRACE_BUFFER=2M
  [ "$(read_back)" = "0 $((calls - 1)) $output" ]
}

# bats test_tags=slow
@test "handlers that jump out of the tracer lose nothing either" {
  [ "$(uname -m)" = x86_64 ] || skip "restartable sequences are used on x86-64 only"
  storm 3 1
  [ "$(read_back 1)" = "0 $((calls - 1)) $output" ]
}

# bats test_tags=slow
@test "without restartable sequences, what a handler cannot record is counted" {
  for jumps in 0 1; do
    storm 4 "$jumps" GLIBC_TUNABLES=glibc.pthread.rseq=0
    [ "$(read_back "$jumps" 1)" = "0 $((calls - 1)) $((output - $(summary .loss.calls)))" ]
  done
}

@test "flight mode keeps the newest events, and counts the rest" {
  storm 5 0 OVNITRACE_MODE=flight
  read -r first last _ < <(read_back 0 1)
  [ "$first" -gt $((calls - 1000)) ]
  [ "$last" -eq $((calls - 1)) ]
  [ "$(du -sk "$trace" | cut -f1)" -lt 100 ]

  rm -r "$trace"
  preloaded OVNITRACE_MODE=flight "$programs/process_lives" marks 100000
  [ "$(summary '.total.count + .loss.calls')" -eq 100000 ]
}

@test "readying a ring is the tracer's time, but no drain" {
  preloaded OVNITRACE_BUFFER=2M "$programs/process_lives" marks 10000
  assert_valid "$trace"
  [ "$(ovnitrace dump --raw "$trace" | grep -c 'OF\[')" -eq 3 ]
  [ "$(ovnitrace report --json "$trace" | jq .tracing.drains)" -eq 0 ]
}

@test "flight mode keeps the newest threads, and counts the rest" {
  preloaded OVNITRACE_MODE=flight "$programs/thread_lives" many_short 500
  assert_valid "$trace"
  [ "$(count_streams "$trace")" -lt 100 ]
  [ "$(summary '.threads + .loss.threads')" -eq 501 ]
}

@test "flight mode survives a kill" {
  run -137 ovnitrace run --mode flight -- "$programs/ways_out" by_kill
  assert_valid "$trace"
  [ "$(count_streams "$trace")" -eq 3 ]
  [ "$(summary '.loss.calls > 0')" = true ]
}

@test "the cycle counter stays within a microsecond of the kernel's clock" {
  preloaded "$programs/call_values" clock_readings
  # A call starts after its own reading, and ends before the next call's.
  # shellcheck disable=SC2016 # For awk.
  run -0 awk '$1 < $3 - 1000 || (NR > 1 && end > $3 + 1000) { print; exit 1 } { end = $1 + $2 } END { print NR }' \
    <(ovnitrace dump --json --call pwrite | jq -r 'select(.type == "call") | "\(.clock_ns) \(.duration_ns) \(.values.offset)"')
  [ "$output" -ge 30000 ]
}
