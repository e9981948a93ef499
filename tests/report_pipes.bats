#!/usr/bin/env bats
# Pipelines: who holds whom back. Shares of the run need exact times, so most traces are written.
# shellcheck disable=SC2016 # The filters are jq's.

load common
load report
load described

ends() {
  printf '%s\n' "$(ms 1000)" "record $END cause=2 status=0" end
}

# A shell of one second with two pipes, 4 to 3 and 6 to 5, and the children 11 to 13.
shell() {
  process 10 1 1 sh
  printf '%s\n' "call pipe new_fd=3 other_fd=4" "call pipe new_fd=5 other_fd=6"
  printf 'call fork pid=%d\n' 11 12 13
  ends
}

child() {
  ms 1
  process "$1" 10 2 "$2"
}

# A thread of 11 waits for a lock that its main thread holds during this call.
holder_sits_in() {
  write_trace <<END
$(shell)
$(child 11 source)
$(lasts 100 900 "$@")
call pthread_mutex_unlock address=16 result=0
$(ends)
stream 11 21
$(ms 2)
start
$(lasts 110 901 pthread_mutex_lock address=16 holder=11 result=0)
$(ends)
$(child 12 sink)
$(lasts 950 951 read fd=3 size=4096 result=4096)
$(ends)
END
  report
}

@test "a lock that is held in a blocked write is the slow reader's doing" {
  holder_sits_in write fd=4 size=4096 result=4096

  holds '[.findings[] | [.kind, .cost_ns]] == [["slow_reader", 800e6]]'
  first_finding_says "'source' (pid 11) waited 800 ms (80% of the run) for 'sink' (pid 12)" \
    "its threads waited 791 ms for lock taken in"
  holds 'all(.notes[]; .kind != "slow_reader" and .kind != "slow_call")'
}

@test "one that is held in a read from a pipe is still a hot lock" {
  holder_sits_in read fd=5 size=4096 result=4096

  holds '[.findings[].kind] == ["hot_lock"]'
}

@test "of three stages, the one that sets the pace is named, in a note" {
  write_trace <<END
$(shell)
$(child 11 source)
$(lasts 10 990 write fd=4 size=4096 result=4096)
$(ends)
$(child 12 filter)
$(lasts 5 6 read fd=3 size=4096 result=4096)
$(lasts 100 800 write fd=6 size=4096 result=4096)
$(ends)
$(child 13 sink)
$(lasts 799 800 read fd=5 size=4096 result=4096)
$(ends)
END
  report

  holds '.findings == []'
  holds '[.notes[] | select(.kind == "slow_reader" or .kind == "slow_call").cost_ns] == [700e6]'
  grep -q "Slow reader: 'filter' (pid 12) waited .* for 'sink' (pid 13)" report.txt
}

@test "writes that overlap count once, also where the reader is not traced" {
  write_trace <<END
$(shell)
$(child 11 source)
$(lasts 100 700 write fd=4 size=1 result=1)
$(ends)
stream 11 21
$(ms 2)
start
$(lasts 200 900 write fd=4 size=1 result=1)
$(ends)
END
  report

  holds '.findings == []'
  holds '(.calls[] | select(.name == "write").total_ns) == 1300e6'
  holds '[.notes[] | select(.text | startswith("write on pipe took")).cost_ns] == [800e6]'
}

@test "a writer that ends by SIGPIPE did not hang" {
  report_on env --default-signal=PIPE sh -c 'yes | head -1'

  holds 'any(.processes[]; .status == "SIGPIPE") and .hangs == []'
}
