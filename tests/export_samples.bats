#!/usr/bin/env bats
# CPU samples in each export, as outside readers find them.
load common
load export
load sampled

setup() {
  common_setup
  shares 10 | write_trace
}

@test "folded stacks are weighted by CPU time, by waiting or by both" {
  cat >cpu <<'END'
app;main;solve;heavy 40000000
app;main;solve;heavy;step 20000000
late;app;[no sample] 25000000
late;app;main;solve 10000000
late;app;main;solve;solve;light 30000000
END
  echo 'app;main;solve;nanosleep 40000000' >calls

  ovnitrace export -f folded -o - --time cpu | diff cpu -
  ovnitrace export -f folded -o - --time wait | diff calls -
  ovnitrace export -f folded -o - | diff calls -
  ovnitrace export -f folded -o - --time ALL | diff <(grep -hv 'no sample' cpu calls | LC_ALL=C sort) -
}

@test "--time is refused where it means nothing, and warns of a trace without samples" {
  run -2 ovnitrace export -f chrome --time cpu
  [[ $output == *"--time cpu does not work with chrome"* ]]
  shares 10 | grep -v "^record $SAMPLE " | trace=plain write_trace
  run -0 --separate-stderr ovnitrace export -f folded -o - --time cpu plain
  [ -z "$output" ]
  # shellcheck disable=SC2154 # run sets it.
  [[ $stderr == *"has no CPU samples"* ]]
}

# pprof_rows FILE [OPTION]...: NAME:FLAT:CUMULATIVE in milliseconds.
pprof_rows() {
  go tool pprof -top -unit ms "${@:2}" "$1" |
    awk '$2 ~ /%$/ && $5 ~ /%$/ && $1 != "flat" { printf "%s:%d:%d ", $6, $1, $4 }'
}

# bats test_tags=slow
@test "go tool pprof finds the report's profile, with lines, labels and waits" {
  needs go
  ovnitrace export -o cpu.pprof
  ovnitrace export -o wait.pprof --time wait

  [ "$(pprof_rows cpu.pprof -noinlines)" = "heavy:60:60 light:30:30 [no:25:25 solve:10:100 main:0:100 " ]
  [[ $(pprof_rows cpu.pprof -tagfocus phase=late -hide sample) == "light:30:30 solve:10:40 "* ]]
  go tool pprof -top -lines cpu.pprof | grep "20ms.* step .*named_lines.c:$(line_of in_step) (inline)"
  [ "$(pprof_rows wait.pprof)" = "nanosleep:40:40 main:0:40 solve:0:40 " ]
}

# bats test_tags=slow
@test "Perfetto's trace processor finds each sample with its stack" {
  needs trace_processor
  ovnitrace export -o out.pftrace

  query out.pftrace "select tid, f.name, c.depth, m.name like '/%/named_lines' as has_file, count(*) from perf_sample s
    join thread using (utid) join stack_profile_callsite c on c.id = s.callsite_id
    join stack_profile_frame f on f.id = c.frame_id join stack_profile_mapping m on m.id = f.mapping
    group by 2 union all select 0, name, 0, 0, value from stats where value and severity != 'info' order by 2" >found
  diff - found <<'END'
10 heavy 2 1 4
10 light 3 1 3
10 solve 1 1 1
10 step 3 1 2
END
}

@test "Paraver shows each sample's function and line for as long as it stands for" {
  ovnitrace export -f paraver -o out
  ovnitrace export -f paraver -o part --from 25ms --to 45ms

  functions() {
    awk -F: 'NR > 1 && $7 == 30000000 { printf "%d:%s ", $6 / 1e6 + 0.5, $8 }' "$1/thread.prv"
  }
  [ "$(functions out)" = "10:1 20:1 30:1 40:1 50:1 60:1 70:0 111:2 121:2 131:2 141:3 151:0 " ]
  [ "$(functions part)" = "30:1 40:1 " ]
  sed 1d out/thread.prv | sort -c -s -t : -k 6,6n
  [ "$(grep -A4 ' 30000000 ' out/thread.pcf | tail -3 | xargs)" = "1 heavy 2 light 3 solve" ]
  grep -x "3 step (named_lines.c:$(line_of in_step))" out/thread.pcf
  cmp out/cfg/thread-lines.cfg "$root/share/paraver/thread-lines.cfg"
}

@test "Paraver ends the samples of many rows in time order" {
  # Each process has two samples of its own length, and ends halfway through the second.
  rm -r "$trace"
  for pid in {1..40}; do
    length=$((2 + pid * 17 % 41 * 2))
    ms 0 && process "$pid" 99
    for at in "$pid" 200; do
      printf '%s\n' "$(ms "$at")" "record $SAMPLE site=4100 user_ns=${length}000000"
    done
    printf '%s\n' "$(ms $((200 + length / 2)))" end
    printf "$pid %s\n" $((pid + length)) $((200 + length / 2)) >>expected
  done | write_trace
  ovnitrace export -f paraver -o out

  awk -F: '$7 == 30000000 && !$8 { printf "%d %d\n", $5, $6 / 1e6 + 0.5 }' out/thread.prv >found
  diff <(sort expected) <(sort found)
}

@test "OTF2 has samples beside the calls, or alone as calling contexts" {
  needs_otf2
  needs otf2-print
  ovnitrace export -o both.otf2
  ovnitrace export -o cpu.otf2 --time cpu

  [ "$(otf2_calls both.otf2 | cut -d' ' -f4)" = nanosleep ]
  [ "$(grep -c 'Parameter: "sample".*Value: "heavy"' otf2.txt)" -eq 6 ]
  [ -z "$(otf2_calls cpu.otf2 || echo failed)" ]
  [ "$(sed -En 's/^CALLING_CONTEXT_SAMPLE.*Context: "([a-z]*).*Distance: ([0-9]+).*/\1:\2/p' otf2.txt | xargs)" = \
    "heavy:4 heavy:1 heavy:1 heavy:1 step:2 step:1 light:3 light:1 light:1 solve:1" ]
}
