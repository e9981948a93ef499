#!/usr/bin/env bats
# Every reading command takes the same filters, and selects the same calls by them.
# shellcheck disable=SC2016,SC2154 # The filters are jq's, and `run` sets $stderr.
load common
load described
load export
load report

trace_scenes() {
  ovnitrace run -o "$trace" -- "$programs/filter_scenes"
}

# selects COUNT FILTER...: each command counts that many writes, and none warns.
selects() {
  local count=$1 writes='[.calls[] | select(.name == "write").count] | add'
  shift
  {
    [ "$(of_calls .name --calls write "$@" | wc -w)" -eq "$count" ]
    [ "$(ovnitrace top --json "$@" | jq "$writes")" -eq "$count" ]
    [ "$(ovnitrace report --json "$@" | jq "$writes")" -eq "$count" ]
    [ "$(ovnitrace export -f chrome -o - "$@" | grep -c '"name":"write"')" -eq "$count" ]
    [ "$(ovnitrace diff --json --calls write "$@" ovni ovni | jq .totals.calls.b)" -eq "$count" ]
    ovnitrace expect --calls "write=$count" "$@"
  } 2>errors
  [ ! -s errors ]
}

report_with() {
  ovnitrace report --json "$@" >report.json
}

# bats test_tags=slow
@test "each filter selects the same calls in every command" {
  trace_scenes
  selects 17
  selects 5 --path '*.db'
  selects 3 --phase load
  selects 8 --phase 'com*'
  selects 8 --phase save --path b.log
  selects 2 --thread 'worker-*'
  selects 1 --program SH
  selects 1 --pid sh
  selects 1 --failed
  selects 2 --tid "$(of_calls .tid --calls pthread_setname_np)"
  selects 1 --from "$(of_calls .time_ns --calls system)ns"
}

@test "every format of export takes them" {
  trace_scenes
  for format in html $(export_formats); do
    ovnitrace export -f "$format" -o "all.$format"
    run -0 ovnitrace export -f "$format" -o "part.$format" --phase commit --path b.log --program 'filter*'
    [ -z "$output" ]
    run -1 diff -rq "all.$format" "part.$format"
    run ovnitrace export -f "$format" -o "none.$format" --pid nosuchname
    [[ $output == *"warning: --pid 'nosuchname' matches nothing in the trace, which has: filter_scenes"* ]]
  done
}

@test "a filter that matches nothing warns, and decides nothing" {
  trace_scenes
  for command in dump top report; do
    for filter in --path --thread --program --phase --pid --tid; do
      run -0 --separate-stderr ovnitrace "$command" "$filter" typo
      [[ $stderr == "ovnitrace: warning: $filter 'typo' matches nothing in the trace"* ]]
    done
    run -0 --separate-stderr ovnitrace "$command" --phase load --failed
    [ "$stderr" = "ovnitrace: warning: no call passes the filters" ]
  done
  run -0 --separate-stderr ovnitrace dump --pid 'sh,typo'
  [[ $stderr == *"--pid 'typo' matches nothing"* ]]
  run -0 --separate-stderr ovnitrace dump --raw --tid 2147483647
  [[ $stderr == *"--tid '2147483647' matches nothing"* ]]
  for filter in --thread --program --phase --pid --tid; do
    run -2 ovnitrace report --strict "$filter" typo
    run -2 ovnitrace diff -t 0 "$filter" typo ovni ovni
    run -2 ovnitrace expect --calls write=0 "$filter" typo
  done
  run -2 ovnitrace expect --calls write=0 --from 1h
}

@test "an assertion file takes them, and names the line of a bad one" {
  trace_scenes
  ovnitrace expect -f - <<<$'calls write = 1 failed\ncalls write = 17 to 1h'
  run -2 ovnitrace expect -f - <<<$'\ncalls write = 1 from soon'
  [[ $output == *"-:2: --from: 'soon' is not a duration"* ]]
}

@test "diff counts the threads and processes that began in what is selected" {
  trace_scenes
  lives() { ovnitrace diff --json "$@" ovni ovni | jq -c '.totals | [.threads.a, .processes.a]'; }
  [ "$(lives)" = "[3,2]" ]
  [ "$(lives --phase load)" = "[1,0]" ]
  [ "$(lives --program sh)" = "[1,1]" ]
}

@test "diff cannot decide on selected calls that were not recorded" {
  ovnitrace run -o "$trace" --calls proc -- true
  run -2 ovnitrace diff -t calls=0 --calls fsync ovni ovni
}

@test "a filtered report says so, and shows only what is selected" {
  trace_scenes
  run -0 ovnitrace report --sections files --thread 'Worker*'
  [ "${lines[0]}" = "Filtered by --thread 'Worker*'" ]
  report_with --thread 'Worker*'
  holds '.filter.options == "--thread '"'Worker*'"'" and .duration_ns == .threads[0].duration_ns'
  holds '[.threads[].name, .phases[].name] == ["Worker-1", "load"] and .threads[0].written_bytes == 2'
  holds '.parallelism == null and (.processes | length) == 1'
  report_with --program sh
  holds '.parallelism.mean > 0 and (.processes | map(.command)) == ["sh -c echo done >c.txt"]'
}

@test "a call that crosses the edge of the selected time counts with its part inside" {
  write_trace <<EOF
$(process 5)
at 2000000000
enter nanosleep
at 9000000000
leave nanosleep
end
EOF
  report_with --from 2s --to 3s
  holds '.duration_ns == 1e9 and .calls[0].total_ns == 1e9 and .threads[0].sleep_ns == 1e9'
}

@test "a fault of a short phase is found by its share of that phase" {
  write_trace <<EOF
$(process 5)
record $PHASE cause=1 name=log
call open path=log result=3 new_fd=3 open_flags=1
short write 3 8 8 2000
record $PHASE cause=1 name=rest
at 2000000000
end
EOF
  run -0 ovnitrace report --strict
  run -0 ovnitrace report --strict --phase rest
  report_with --phase log
  holds '[.findings[].kind] == ["tiny_writes"]'
}

@test "the calls that a filter leaves out cause no finding by their absence" {
  {
    process 5
    echo "call open path=log result=3 new_fd=3 open_flags=1"
    printf 'short write 3 8 8\ncall fsync fd=3 result=0\n%.0s' {1..1500}
    printf 'call read fd=0 result=-1 errno=11\ncall read fd=0 size=99 result=99\n%.0s' {1..12000}
    echo "call stat path=late result=-1 errno=2"
    echo "call mkdir path=late result=0"
    echo end
  } | write_trace
  report_with --calls write --to 3ms
  holds '.calls[0].count > 1000 and .findings == []'
  report_with --failed
  holds '.calls[0].count == 12000 and .findings == [] and all(.files[]; .uses == [])'
}

@test "a crash is reported only with its process" {
  run ovnitrace run -o "$trace" -- sh -c '/bin/true; "$0" crash; :' "$programs/planted_stuck"
  report_with --program planted_stuck
  holds '[.findings[].kind] == ["crash"]'
  report_with --program true
  holds '.findings == []'
}

@test "a hot lock keeps its holders when one waiter is selected" {
  report_on "$programs/planted_slow" hot_lock
  waiter=$(jq '.locks[0].waiters[0].tid' report.json)
  report_with --tid "$waiter"
  holds --argjson tid "$waiter" '.locks[0] | [.waiters[].tid] == [$tid] and any(.holders[]; .tid != $tid)'
}

@test "--strict cannot decide on a trace that may hide a finding" {
  ovnitrace run -o child -- sh -c 'env -i /bin/true; true'
  run -2 ovnitrace report --strict child
  [[ $output == *"cannot decide. '/bin/true' left no trace"* ]]
  run -0 ovnitrace report child
  ovnitrace run -o off --calls proc -- true
  run -2 ovnitrace report --strict off
  write_trace <<<"$(process 5)"$'\n'"record $LOSS events=3 calls=1"$'\nend'
  run -2 ovnitrace report --strict
}
