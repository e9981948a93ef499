#!/usr/bin/env bats
# The report's tables, on real programs.
# shellcheck disable=SC2016 # jq's variables.

load common
load report
load forge

# Prints a member of the row of a file in the working directory.
of_file() {
  jq --arg path "$PWD/$1" ".files[] | select(.path == \$path).$2" -c report.json
}

size_of() {
  stat -c %s "$1"
}

@test "cp reads and writes the file's size" {
  seq 300000 >in
  # A clone would move no bytes.
  report_on cp --reflink=never in out

  [ "$(of_file in read_bytes)" -eq "$(size_of in)" ]
  [ "$(of_file out written_bytes)" -eq "$(size_of out)" ]
  [ "$(of_file out uses)" = '["written","created"]' ]
  holds '.findings == []'
}

@test "bytes that the kernel copies count for both files" {
  needs python3
  seq 300000 >in
  report_on python3 -c 'import shutil; shutil.copyfile("in", "out")'

  [ "$(of_file in read_bytes)" -eq "$(size_of in)" ]
  [ "$(of_file out written_bytes)" -eq "$(size_of out)" ]
}

@test "pigz reads and writes the sizes of its files, and is healthy" {
  needs pigz
  seq 1000000 >in
  size=$(size_of in)
  report_on pigz -p4 in

  [ "$(of_file in read_bytes)" -eq "$size" ]
  [ "$(of_file in.gz written_bytes)" -eq "$(size_of in.gz)" ]
  [ "$(of_file in uses)" = '["read","removed"]' ]
  holds '.findings == []'
}

@test "sqlite3 writes the size of its database" {
  needs sqlite3
  report_on sqlite3 db 'pragma journal_mode = off; begin; create table t(x);
    insert into t select value from generate_series(1, 50000); commit'

  [ "$(of_file db written_bytes)" -eq "$(size_of db)" ]
}

@test "sqlite3 with a commit for each row syncs in a loop" {
  needs sqlite3
  [ "$(stat -f -c %T .)" != tmpfs ] || skip "a sync costs nothing on tmpfs"
  # The journal stays, since making a file may take longer than a sync.
  { echo 'pragma journal_mode = persist; create table t(x);' && seq -f 'insert into t values(%g);' 100; } >script
  report_on sqlite3 db '.read script'

  first_finding sync_loop
  first_finding_says "$PWD/db"
}

# bats test_tags=slow
@test "in pigz -d, one thread works while the others wait for it" {
  needs pigz
  head -c 30M /dev/urandom | base64 | pigz -1 >in.gz
  ovnitrace run -o "$trace" -- pigz -d -p4 <in.gz >/dev/null
  report

  first_finding bottleneck_thread
  first_finding_says "One thread works while the others wait for it"
  holds '.findings[0].tid == .processes[0].pid and all(.findings[]; .kind != "hot_lock")'
}

@test "the idle threads of memcached under load are no finding" {
  needs memcached python3
  LD_PRELOAD=$library memcached -u "$(id -un)" -t 4 -s "$PWD/socket" 3>&- &
  started=$!
  eventually test -S socket
  python3 - <<'END'
import socket
clients = [socket.socket(socket.AF_UNIX) for _ in range(2)]
for client in clients:
    client.connect("socket")
for i in range(2000):
    for client in clients:
        client.sendall(b"set k%d 0 0 5\r\nvalue\r\n" % i)
    for client in clients:
        assert client.recv(100) == b"STORED\r\n"
END
  kill -TERM "$started"
  wait "$started"
  report

  holds '.findings == []'
  holds '.threads | length > 5'
  holds 'all(.notes[]; .text | test("wait ") | not)'
  holds '.files[] | select(.kind == "socket" and .reads >= 4000).written_bytes == 4000 * 8'
}

@test "a file is followed through dup, fork and exec" {
  report_on sh -c 'exec 7>out; echo one >&7; /bin/echo three >&7; mv out new; cat gone; :'

  [ "$(of_file out written_bytes)" -eq 10 ]
  [ "$(of_file out uses)" = '["written","created","renamed"]' ]
  [ "$(of_file new uses)" = '["created"]' ]
  [ "$(of_file gone uses)" = '["missing"]' ]
  holds '.calls[] | select(.name == "open").errors > 0'
}

# bats test_tags=slow
@test "the median and 99th percentile are within 2% of the exact ones" {
  report_on "$programs/planted_slow" tiny_writes
  ovnitrace dump --json --calls write "$trace" | jq -s 'map(.duration_ns | numbers) | sort' >exact.json

  holds --slurpfile exact exact.json '$exact[0] as $all | .calls[] | select(.name == "write")
    | .count == 50000 and .max_ns == $all[-1] and .total_ns == ($all | add)
    and (.median_ns / $all[24999] - 1 | fabs) < 0.02 and (.p99_ns / $all[49499] - 1 | fabs) < 0.02'
}

@test "threads have their name, creator and time by activity" {
  TIMEFORMAT='%3U + %3S'
  { time ovnitrace run -o "$trace" -- "$programs/planted_slow" straggler; } 2>cpu_s
  report

  holds '.threads[0].tid as $main | .threads[] | select(.name == "slowpoke")
    | .creator_tid == $main and .routine.function == "compute_unevenly"
    and .running_ns >= 300e6 and .duration_ns >= 300e6'
  holds "([.threads[].running_ns] | add) <= ($(tail -1 cpu_s | tr , .) + 0.002) * 1e9"
  holds '.threads[0] | .waiting_ns > 0 and .lock_ns == 0 and .sleep_ns == 0'
  grep -q "slowpoke: compute_unevenly, from .* at straggler ($(at uneven_pool))" report.txt
}

@test "parallelism is the time that threads did not wait, over the run" {
  report_on "$programs/planted_slow" hot_lock

  holds '([.threads[] | .duration_ns - .lock_ns - .waiting_ns - .sleep_ns] | add) / .duration_ns
    - .parallelism.mean | fabs < 0.011'
  holds '.parallelism | (.slices | add / length) - .mean | fabs < 0.02'
}

@test "the process tree has commands and statuses" {
  run -3 ovnitrace run -o "$trace" -- sh -c 'sh -c "/bin/false; kill -TERM \$\$"; exit 3'
  report

  holds '[.processes[] | [.status, .exit_code, .signal]]
    == [["exit 3", 3, null], ["SIGTERM", null, 15], ["exit 1", 1, null]]'
  holds '.processes | .[2].parent_pid == .[1].pid and .[1].parent_pid == .[0].pid'
  grep -q 'exit 1       /bin/false$' report.txt
  holds '.runs | length == 1'
}

@test "several runs in one directory are said, and the time between them is left out" {
  preloaded /bin/echo one
  preloaded /bin/echo two
  report

  holds '[.runs[].command] == ["/bin/echo one", "/bin/echo two"]'
  holds '.duration_ns == ([.runs[].duration_ns] | add)'
  holds '.duration_ns < .runs[1].start_ns + .runs[1].duration_ns'
  grep -q 'holds 2 separate runs' report.txt
}

@test "phases have their own totals" {
  report_on sh -c 'ovnitrace mark small; head -c 100000 /dev/zero >a
    ovnitrace mark large; head -c 300000 /dev/zero >b'

  holds '[.phases[] | [.name, .kind, .written_bytes]]
    == [["small", "mark", 100000], ["large", "mark", 300000]]'
  holds '.phases[1].start_ns + .phases[1].total_ns == .duration_ns'
}

@test "a child that could not be traced is reported" {
  report_on sh -c 'env -i /bin/true; :'

  holds 'any(.blind_spots[]; .kind == "untraced_child" and (.text | contains("true")))'
  holds 'any(.notes[]; .kind == "blind_spots")'
}

@test "bytes that no call explains are reported" {
  [ -r /proc/thread-self/io ] || skip "the kernel does not count bytes"
  report_on "$programs/planted_slow" hidden_writes
  holds '.blind_spots[] | select(.kind == "unexplained_writes").bytes / 1048576 | round == 8'

  report_on "$programs/healthy" buffered_writes
  holds '.blind_spots == []'
}

@test "groups that were off, and lost events, are reported" {
  OVNITRACE_CALLS=-net OVNITRACE_MODE=flight report_on "$programs/planted_slow" tiny_writes

  holds '[.blind_spots[] | select(.kind == "calls_off").text | contains("net")] == [true]'
  holds '.tracing.loss.calls > 0 and any(.notes[]; .kind == "lost_events")'
}

@test "hostile names stay text" {
  name=$'a"\e[2J<b>\xff\n%s'
  cp "$programs/planted_slow" "./$name"
  mkdir "$name.d"
  cd "$name.d"
  report_on "../$name" two_faults

  run ! grep -q $'\e' report.txt
  iconv -f UTF-8 -t UTF-8 report.txt report.json >/dev/null
  grep -qF 'a"\x1b[2J<b>\xff\n%s.d/out' report.txt
  holds '.threads[0].name == "a\"\u001b[2J<b>\\xff\n%s"'
}

@test "more locks than are kept lose no wait" {
  report_on "$programs/planted_slow" many_locks

  holds '([.locks[].waits] | add) == 9000 and ([.locks[].locks] | add) == 9000'
  holds '([.locks[].wait_ns] | add) == ([.threads[].lock_ns] | add)'
  holds '.locks | length <= 2'
}

@test "a trace of another library gets a report" {
  forge_every_model
  report

  holds '.findings == [] and (.threads | length) == 5 and any(.calls[]; .name == "MPI_Send")'
}

@test "options choose rows and sections" {
  report_on sh -c 'for i in $(seq 30); do : >"file$i"; done'
  grep -q 'more; .*--all' report.txt

  run -0 ovnitrace report --all --sections Files "$trace"
  [ "$(grep -c "$PWD/file" <<<"$output")" -eq 30 ]
  [ "${lines[0]}" = "Files and sockets" ]
  run -0 ovnitrace report -n 2 -s files,calls "$trace"
  [ "${#lines[@]}" -eq 10 ]
  run -0 ovnitrace report --json -s locks "$trace"
  [ "$(jq -c keys <<<"$output")" = '["duration_ns","locks","trace"]' ]
}

@test "a bad section or directory is an error" {
  run -2 ovnitrace report --sections lokcs
  [[ $output == *lokcs*locks* ]]
  run -2 ovnitrace report nowhere
  [[ $output == *nowhere* ]]
}

@test "the manual names every key of the JSON" {
  report_on "$programs/planted_slow" sleepy_holder
  for key in $(jq -r '[paths[] | strings] | unique[]' report.json); do
    grep -qF "\`$key\`" "$root/docs/report.md" || { echo "not in the manual: $key" && false; }
  done
}
