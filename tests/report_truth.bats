#!/usr/bin/env bats
# Time is counted as what it was: waiting for a pipe is no work, threads that overlap
# count once, and a gap in the trace is unknown.
# shellcheck disable=SC2016 # The filters are jq's.

load common
load report

# Traces a scene whose output is read only once one of its threads has waited 0.4 s.
behind_slow_reader() {
  preloaded "$programs/report_scenes" "$1" | { head -c 1 && sleep 0.4 && cat; } >/dev/null
  report
}

@test "a thread that waits to write to a pipe is no straggler" {
  behind_slow_reader writer

  holds '.findings == []'
  holds '.threads[] | select(.written_bytes > 0) | .waiting_ns >= 3e8 and .io_ns == 0'
  holds 'any(.notes[]; .text | startswith("write on pipe took"))'
}

@test "nor is one that waits to read from it" {
  { sleep 0.5 && echo; } | preloaded "$programs/report_scenes" reader
  report

  holds '.findings == []'
}

@test "calls that overlap take no longer than the run" {
  behind_slow_reader writers

  holds '(.calls[] | select(.name == "write").total_ns) > .duration_ns'
  holds '.duration_ns as $run | .notes[] | select(.kind == "slow_call").cost_ns | . >= 3e8 and . <= $run'
}

@test "what flight mode dropped is not called computing" {
  OVNITRACE_MODE=flight OVNITRACE_BUFFER=64K report_on dd if=/dev/zero of=/dev/null bs=512 count=400000

  holds 'any(.notes[]; .kind == "lost_events")'
  holds 'all(.notes[]; .kind != "computing")'
}

@test "nor is a pause" {
  report_on "$programs/report_scenes" paused

  holds 'all(.notes[]; .kind != "computing")'
}

@test "regions nest, add up by name, count their own thread, and end with it" {
  report_on "$programs/report_scenes" regions

  holds '[.phases[] | [.name, .kind, .count, .written_bytes]]
    == [["outer", "region", 1, 31], ["inner", "region", 3, 30], ["unended", "region", 3, 3000]]'
  holds '.phases[0].total_ns > .phases[1].total_ns and .phases[1].calls == 9'
  grep -q 'inner, 3 times$' report.txt
}
