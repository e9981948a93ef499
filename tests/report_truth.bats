#!/usr/bin/env bats
# Time is counted as what it was: waiting for a pipe is no work, and a gap in the
# trace is unknown.
# shellcheck disable=SC2016 # The filters are jq's.

load common
load report
load described

@test "a thread that waits to write to a pipe is no straggler" {
  # The first byte shows that the write has begun, so it lasts at least as long as the sleep.
  preloaded "$programs/report_scenes" writer | { head -c 1 && sleep 0.4 && cat; } >/dev/null
  report

  holds '.findings == []'
  holds '.threads[] | select(.written_bytes > 0) | .waiting_ns >= 3e8 and .io_ns == 0'
}

@test "nor is one that waits to read from it" {
  { sleep 0.5 && echo; } | preloaded "$programs/report_scenes" reader
  report

  holds '.findings == []'
}

# bats test_tags=slow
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

@test "every sync is counted, however many lines make them" {
  {
    process 5
    for site in $(seq 30); do echo "call fsync fd=3 site=$site result=0"; done
  } | write_trace
  report

  first_finding sync_loop
  first_finding_says "30 calls"
}

@test "the CPU time of a killed process is unknown, not nothing" {
  run -137 ovnitrace run -o "$trace" -- sh -c '/bin/true; kill -KILL $$'
  report

  holds '.processes | .[0].running_ns == null and .[1].running_ns > 0'
  grep -Eq ' \?  SIGKILL  sh' report.txt
}

@test "a device that output is sent to is not created" {
  report_on sh -c 'echo >/dev/null'

  holds '.files[] | select(.path == "/dev/null").uses == ["written"]'
}

@test "a child stays below a parent whose stream begins later" {
  write_trace <<END
$(process 6 5 2 child)
at 3000000000
record $END cause=2 status=0
end
at 2000000000
$(process 5 1 1 parent)
record $LOSS events=10
record $END cause=2 status=0
end
END
  report

  [ "$(sed -n 's/.*exit 0   //p' report.txt)" = $'parent\n  child' ]
  run -1 ovnitrace expect --no-child-left "$trace"
  [[ $output == *"child (pid 6): it ended after the command"* ]]
}

@test "a holder has its line even if the waiter that it woke runs before its unlock returns" {
  write_trace <<END
$(process 10)
$(lasts 1 100 pthread_mutex_lock address=4096 holder=11 site=8192)
end
stream 10 11
$(ms 0)
start
record $THREAD tid=10 name=holder
$(lasts 99 105 pthread_mutex_unlock address=4096 site=12288)
end
END
  report

  holds '.locks[0].release_sites | map(.place.text) == ["0x3000"]'
}
