#!/usr/bin/env bats
# Programs that we did not write give the same results traced, and the trace has their calls.
load tracing

setup() {
  common_setup
  seq 600000 >numbers
}

teardown() {
  [ -z "${server:-}" ] || kill "$server" 2>/dev/null || true
}

# The bytes that the trace shows as read from, and written to, a file.
traffic() {
  ovnitrace report --json "$trace" |
    jq -r --arg path "$PWD/$1" '.files[] | select(.path == $path) | "\(.read_bytes) \(.written_bytes)"'
}

assert_compresses() {
  needs "$1"
  assert_same_traced "$@" numbers
  [ "$(count_streams "$trace")" -gt 2 ]
  [ "$(traffic numbers)" = "$(wc -c <numbers) 0" ]
}

# assert_agrees_with TRACER CALLS COMMAND...: strace or ltrace counts these calls
# as we do. CALLS are OURS=THEIRS words.
assert_agrees_with() {
  local tracer=$1 pair
  needs "$tracer"
  "$tracer" -o /dev/null true || skip "ptrace is not allowed"
  "$tracer" -fc -o counts "${@:3}" >/dev/null || return
  for pair in $2; do
    local theirs
    theirs=$(awk -v name="${pair#*=}" '$NF == name { print $4 }' counts)
    [ "${pair%=*} $(count_calls "$trace" "${pair%=*}")" = "${pair%=*} $theirs" ] || return
  done
}

# bats test_tags=slow
@test "pigz" {
  assert_compresses pigz -p4 -c
  assert_agrees_with strace "write=write pthread_create=clone3" pigz -p4 -c numbers
}

@test "xz -T" {
  assert_compresses xz -T3 -1 --block-size=500K -c
}

@test "zstd -T" {
  assert_compresses zstd -T3 -c
}

# bats test_tags=slow
@test "sort" {
  assert_same_traced sort -r numbers
  assert_agrees_with strace write=write sort -r numbers
}

@test "sqlite3" {
  needs sqlite3
  local work='drop table if exists t; create table t(n); insert into t select value from generate_series(1, 50000); select sum(n) from t'
  sqlite3 db "$work"
  assert_same_traced sqlite3 db "$work"
  assert_agrees_with strace "pwrite=pwrite64 fdatasync=fdatasync unlink=unlink fcntl=fcntl" sqlite3 db "$work"
}

@test "cp, against ltrace" {
  mkdir from
  touch from/{1..20}
  cp -r from to
  assert_same_traced cp -rT from to
  assert_agrees_with ltrace "close=close open=open fstatat=fstatat" cp -rT from to
}

# bats test_tags=slow
@test "a threaded Python script" {
  needs python3
  assert_same_traced python3 -c '
import concurrent.futures, subprocess
def work(n): return int(subprocess.check_output(["echo", str(n)])) * sum(range(100000))
with concurrent.futures.ThreadPoolExecutor(4) as pool: print(sum(pool.map(work, range(20))))'
  [ "$(count_calls "$trace" pthread_create)" -eq 4 ]
}

@test "a bash pipeline" {
  assert_same_traced bash -c 'grep 7 numbers | sort -r | sed s/7/x/ | tail -3'
  [ "$(summary .processes)" -eq 5 ]
}

@test "make -j" {
  for name in a b c d; do
    echo "int $name(void) { return 1; }" >$name.c
  done
  printf 'all: a.o b.o c.o d.o\n\tcksum $^\n' >Makefile
  assert_same_traced env -u MAKEFLAGS make -sBj3
  [ "$(dumped 'map(select(.name == "posix_spawn")) | length')" -eq 5 ]
}

@test "a C++ program with std::thread waits in futex" {
  assert_same_traced "$programs/standard_threads"
  [ "$(count_streams "$trace")" -eq 3 ]
  [ "$(count_calls "$trace" futex)" -ge 1 ]
}

@test "node" {
  needs node
  assert_same_traced node -e 'require("fs").readFile("numbers", (_, text) => console.log(text.length))'
  [ "$(traffic numbers)" = "$(wc -c <numbers) 0" ]
}

@test "java" {
  needs java
  assert_same_traced java -version
  [ "$(count_streams "$trace")" -gt 5 ]
}

# Starts a server under a bare preload. Its socket lies where any user may write.
serve() {
  LD_PRELOAD=$library "$@" >server.log 2>&1 3>&- &
  server=$!
  # The file is there before the server listens, which this flag tells.
  until grep -q " 00010000 .* $socket\$" /proc/net/unix; do
    kill -0 "$server"
    sleep 0.01
  done
}

stop_server() {
  kill -TERM "$server"
  wait "$server"
  server=
  rm -r "${socket%/*}"
  run -1 grep ovnitrace server.log
  assert_valid "$trace"
}

# bats test_tags=slow
@test "memcached under load, also where it gives up root" {
  needs memcached python3
  socket=$(mktemp -d)/socket
  chmod 777 "${socket%/*}"
  serve memcached -u nobody -s "$socket" -t 3
  run -0 python3 -c '
import socket, sys
clients = [socket.socket(socket.AF_UNIX) for _ in range(3)]
for client in clients: client.connect(sys.argv[1])
for n in range(4000):
    for client in clients: client.send(b"set k%d 0 0 1\r\nx\r\n" % n)
    assert all(client.recv(99) == b"STORED\r\n" for client in clients)' "$socket"
  stop_server
  [ "$(count_calls "$trace" sendmsg)" -eq 12000 ]
}

@test "redis under load, with a fork to save" {
  needs redis-server redis-benchmark redis-cli
  socket=$(mktemp -d)/socket
  serve redis-server --port 0 --unixsocket "$socket"
  redis-benchmark -s "$socket" -n 10000 -c 4 -t incr -q
  [ "$(redis-cli -s "$socket" get counter:__rand_int__)" -eq 10000 ]
  redis-cli -s "$socket" bgsave
  stop_server
  [ "$(count_calls "$trace" write)" -ge 10000 ]
  [ "$(summary .processes)" -ge 2 ]
}
