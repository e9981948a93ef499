#!/usr/bin/env bats
# The critical path goes through every kind of hand-over, and its bounds hold.
# shellcheck disable=SC2016 # The variables are jq's.

load common
load report
load described

# step_ms FUNCTION: its time on the path.
step_ms() {
  jq --arg name "$1" '[.critical_path.steps[] | select(.function == $name).time_ns] | add // 0
    | . / 1e6 | floor' report.json
}

# through SCENE...: each leads the path to the thread that was waited for. They run at once.
through() {
  local scene pids=()
  for scene; do
    mkdir "$scene"
    (cd "$scene" && ovnitrace run -o trace -- "$programs/planted_path" "by_$scene" 600 100 20) 3>&- &
    pids+=($!)
  done
  wait "${pids[@]}"
  for scene; do
    echo "$scene"
    trace=$scene/trace report
    holds '.critical_path.steps[0] | .function == "culprit" and .kind == "sleep" and .time_ns >= 6e8'
    [ "$(step_ms bystander)" -eq 0 ]
    holds '.critical_path | .length_ns == ([.steps[].time_ns] | add)'
    holds '.critical_path.length_ns == .duration_ns'
  done
}

@test "the path follows locks, conditions, semaphores, barriers, futexes and joins" {
  through mutex rwlock condition semaphore barrier futex join semaphore_set named_semaphore \
    file_lock
}

@test "the path follows children, signals, pipes, sockets and polls" {
  through exit signal pipe end_of_pipe full_pipe socket_pair tcp unix_socket connection poll \
    select eventfd
}

@test "a wait for something outside the trace is unexplained, whoever else was busy" {
  # The end of the child interrupts the shell's read.
  (eventually test -e slept && sleep 0.3 && echo) |
    report_on sh -c '(sleep 0.2 && : >slept) & read -r line'

  holds '.critical_path | .steps[0].kind == "unexplained" and .unexplained_ns >= .steps[0].time_ns'
  holds 'all(.critical_path.steps[]; .program != "sleep")'
  [[ $(head -1 report.txt) == "Critical path: "*" is unexplained" ]]
}

# The shortest of three runs with these lengths of the steps, in milliseconds.
run_ms() {
  local i pids=()
  for i in 1 2 3; do
    ovnitrace run -o "timed.$i" -- "$programs/planted_path" by_pipe "$@" 3>&- &
    pids+=($!)
  done
  wait "${pids[@]}"
  for i in 1 2 3; do ovnitrace report --json "timed.$i"; done |
    jq -s 'map(.duration_ns) | min / 1e6 | floor'
}

@test "halving the first step saves no more than its bound, and halving one off the path nothing" {
  report_on "$programs/planted_path" by_pipe 800 700 100
  bound=$(step_ms culprit)
  holds '.critical_path.steps[0].function == "culprit"'
  [ "$(step_ms bystander)" -eq 0 ]

  whole=$(run_ms 800 700 100)
  saved=$((whole - $(run_ms 400 700 100)))
  # The bystander then ends last, so 200 ms are saved, not 400.
  ((saved > 100 && saved <= bound / 2))
  saved=$((whole - $(run_ms 800 350 100)))
  ((saved > -100 && saved < 100))
}

@test "under make -j2, the chain is named, and not the longest child" {
  needs make
  cp "$(type -P sleep)" chain
  cp chain side
  printf '%s\n' 'all: side.done 4' 'side.done: ; ./side 0.5' '1: ; ./chain 0.3' '2: 1; ./chain 0.21' \
    '3: 2; ./chain 0.22' '4: 3; ./chain 0.23' >Makefile
  MAKEFLAGS='' report_on make -j2

  holds '.critical_path.steps[0] | .program == "chain" and .time_ns >= 96e7'
  holds 'all(.critical_path.steps[]; .program != "side")'
  holds 'any(.notes[]; .kind == "long_child" and (.text | test("4 children that ran chain")))'
  holds 'all(.findings[], .notes[]; .text | test("side") | not)'
  holds '.program_totals[0] | .program == "chain" and .processes == 4 and .path_ns >= 96e7'
  holds '.processes[0].subtree | .processes == 6'
  holds '.processes[0].subtree.path_ns == ([.processes[].path_ns] | add)'
  holds '.processes[0].subtree.running_ns == ([.processes[].running_ns] | add)'
  holds 'any(.processes[]; .name == "chain 0.22")'
}

@test "a child is named by what tells it from its siblings" {
  needs cc
  echo 'int x;' | tee small.c >big.c
  report_on cc -O2 -c small.c big.c

  holds '[.processes[].name | select(startswith("cc1") or startswith("clang"))] | length < 2 or
    (any(test(" big.c")) and any(test(" small.c")))'
}

# The shell waits for a second child too, which ends at this time. A second word is its last call.
syncs_beside() {
  rm -rf "$trace"
  write_trace <<END
$(process 10 1 1 sh)
call fork pid=11
call fork pid=12
$(lasts 2 502 waitpid pid=11 status=0 result=11)
$(lasts 503 $(($1 > 503 ? $1 + 1 : 504)) waitpid pid=12 status=0 result=12)
${2:+call $2}
record $END cause=2 status=0
end
$(ms 1 && process 11 10 2 journal)
$(for ((at = 10; at < 490; at += 10)); do lasts "$at" $((at + 9)) fsync fd=3 result=0; done)
$(ms 500)
record $END cause=2 status=0
end
$(ms 1 && process 12 10 2 other)
$(ms "$1")
record $END cause=2 status=0
end
END
  report
}

@test "a fault is a finding on the path, and only a note off it" {
  syncs_beside 300
  holds '[.findings[] | [.kind, .cost_ns]] == [["sync_loop", 432e6]]'

  syncs_beside 900
  holds '.findings == [] and .critical_path.steps[0].program == "other"'
  holds 'any(.notes[]; .kind == "off_path" and .cost_ns == 0 and (.text | test("fsync in a loop")))'
  ovnitrace report --json --program journal "$trace" >report.json
  holds '.findings[0].kind == "sync_loop"'
}

@test "a kill that finds its process gone does not make that one judged for its own sake" {
  syncs_beside 900 'kill pid=11 signal=15 result=-1 errno=3'
  holds '.findings == [] and any(.notes[]; .kind == "off_path")'
}

@test "a program that works until a timer stops it is judged for its own sake" {
  ovnitrace run -o "$trace" -- sh -c 'dd if=/dev/zero of=/dev/null bs=1 & sleep 1; kill $!; sleep 0.2'
  report

  holds '.findings[0].kind | startswith("tiny_")'
}

@test "the path passes through the children for which make awaits a job slot" {
  needs make
  printf '%s\n' 'all: 1 2 3 4 5 6' '1 2 3 4 5 6: ; sleep 0.2$@' >Makefile
  MAKEFLAGS='' report_on make -j2

  holds '[.critical_path.steps[] | select(.kind == "sleep").time_ns] | add >= 66e7'
}

@test "the path follows FIFOs and a shell's process substitution" {
  for script in 'cat <(sleep 0.4; echo)' 'mkfifo a; (sleep 0.4; echo >a) & cat a' \
    'mkfifo b; (sleep 0.4; echo) >b & cat b'; do
    report_on bash -c "$script; sleep 0.1"
    holds '[.critical_path.steps[] | select(.kind == "sleep").time_ns] | add >= 5e8'
  done
}

# children COUNT CPU_US: a shell awaits each in turn, and each lives for 2 ms.
children() {
  rm -rf "$trace"
  awk -v count="$1" -v cpu="$2" -v usage="$USAGE" -v end="$END" -v shell="$(process 10 1 1 sh)" \
    -v child="$(process 99999 10 2 expr)" 'function at(us) { printf "at %.0f\n", 1e9 + us * 1000 }
    BEGIN {
      print shell
      for (i = 1; i <= count; i++) {
        at(2100 * i); print "call fork pid=" 10 + i; print "enter waitpid"
        at(2100 * i + 2050); print "leave waitpid status=0 pid=" 10 + i
      }
      print "record " end " cause=2 status=0\nend"
      for (i = 1; i <= count; i++) {
        at(2100 * i + 20); text = child; gsub(99999, 10 + i, text); print text
        at(2100 * i + 2020); print "record " usage " ready_ns=0 cpu_ns=" cpu * 1000
        print "record " end " cause=2 status=0\nend"
      }
    }' | write_trace
  report
}

@test "hundreds of children that do little but start are a finding; few, or idle ones, are not" {
  children 200 1900
  first_finding many_children
  first_finding_says "sh ran expr 200 times"
  children 100 1900
  holds '.findings == []'
  children 200 100
  holds '.findings == []'
}

@test "a server's idling is no cost, and does not hide a fault" {
  write_trace <<END
$(process 10)
call socket domain=2 new_fd=3
call listen fd=3 result=0
$(lasts 1 5000 accept fd=3 new_fd=4)
$(for ((at = 5000; at < 5300; at += 10)); do lasts "$at" $((at + 9)) fsync fd=5 result=0; done)
$(lasts 5300 9000 poll count=1 result=0)
record $END cause=2 status=0
end
END
  report

  holds '.critical_path.of_server and [.findings[] | [.kind, .cost_ns]] == [["sync_loop", 270e6]]'
  holds 'all(.notes[]; .kind != "slow_call" and .kind != "sleep")'
  run ! grep -q 'SAVES AT MOST' report.txt
}

@test "a path of 60,000 hand-overs, more than are kept in memory, is exact" {
  turns 10 0 60000 | write_trace
  report

  holds '[.critical_path.steps[:3][] | [.kind, (.time_ns / 1e5 | round)]] ==
    [["sleep", 35400], ["computing", 18600], ["handover", 6000]]'
}

@test "a write to a full pipe waits for the reader, though an earlier read was slow to return" {
  write_trace <<END
$(process 10 1 1 writer)
call pipe new_fd=3 other_fd=4
call fork pid=11
$(for at in 10 20 30; do lasts "$at" "$at" write fd=4 size=32768 result=32768; done)
$(lasts 50 901 write fd=4 size=32768 result=32768)
$(ms 1000)
record $END cause=2 status=0
end
$(ms 1 && process 11 10 2 reader)
$(lasts 5 40 read fd=3 size=131072 result=32768)
$(lasts 900 900 read fd=3 size=131072 result=65536)
record $END cause=2 status=0
end
END
  report

  holds '.critical_path.steps[0] | .program == "reader" and .kind == "computing"'
}

@test "a trace that proves unreadable halfway gets an error" {
  write_trace <<END
$(process 10)
$(lasts 10 20 usleep result=0)
event OM[
end
END
  MALLOC_PERTURB_=119 GLIBC_TUNABLES=glibc.malloc.tcache_count=0 run -2 ovnitrace report "$trace"
  [[ $output == *stream.obs* ]]
}
