#!/usr/bin/env bats
# What the replay makes of events, above all where their order is a race.
load common
load described

@test "paths become absolute through the working directory and directory descriptors" {
  write_trace <<EOF
$(process 5)
call stat path=a//./b/../c
call open path=/etc new_fd=3
call openat dirfd=3 path=hosts new_fd=4
call chdir path=../tmp
call unlinkat dirfd=-100 path=x
call fchdir fd=3
call chdir path=missing errno=2
call stat path=../../y
call fstatat dirfd=9 path=z
call execvp path=ls errno=2
EOF
  [ "$(of_calls .file)" = "/w/a/c /etc /etc/hosts /tmp /tmp/x /etc /etc/missing /y descriptor 9/z ls" ]
}

@test "a descriptor follows dup, close and close_range" {
  write_trace <<EOF
$(process 5)
call open path=a new_fd=3
call open path=b new_fd=4
call dup2 fd=3 new_fd=4
call fcntl fd=3 new_fd=70000
call close fd=3
short write 4 1 1
short write 3 1 -9
call close_range fd=4 last_fd=4294967295 flags=4
call write fd=70000
call close_range fd=4 last_fd=4294967295
call write fd=70000
EOF
  [ "$(of_calls .file --calls write)" = "/w/a null /w/a descriptor 70000" ]
}

@test "an open file follows renames of itself and of its directory, but not of its successor" {
  write_trace <<EOF
$(process 5)
call open path=d/a new_fd=3
call open path=d/b new_fd=4
call open path=dd/c new_fd=5
call rename path=d/a to_path=d/b
short write 3 1 1
call rename path=d to_path=e
short write 3 1 1
short write 4 1 1
short write 5 1 1
call renameat2 path=e/b to_path=dd/c flags=2
short write 3 1 1
short write 5 1 1
EOF
  [ "$(of_calls .file --calls write)" = "/w/d/b /w/e/b /w/d/b /w/dd/c /w/dd/c /w/e/b" ]
}

@test "a close that ends after another thread has reused the number closes the old file" {
  write_trace <<EOF
$(process 5)
call open path=old new_fd=3
enter close
stream 5 6
start
call open path=new new_fd=3
stream 5 5
leave close fd=3
stream 5 6
short write 3 1 1
EOF
  [ "$(of_calls .file --calls close,write)" = "/w/old /w/new" ]
}

@test "a forked child has the descriptors of the moment of the fork, whoever runs first" {
  write_trace <<EOF
$(process 5)
call open path=log new_fd=3
call fork pid=6
call close fd=3
$(process 6 5 2)
short write 3 1 1
stream 5 5
call open path=other new_fd=3
enter fork
$(process 7 5 2)
stream 5 5
leave fork pid=7
call close fd=3
stream 7 7
short write 3 1 1
EOF
  [ "$(of_calls .file --calls write)" = "/w/log /w/other" ]
}

@test "an exec keeps the thread and the listed descriptors, and drops the others" {
  write_trace <<EOF
$(process 5)
call socket new_fd=3 domain=2
call connect fd=3 socket_address=%02%00%00%50%7f%00%00%01 errno=115
call open path=secret new_fd=4
record $END cause=4
end
start
record $IMAGE cause=3 path=/bin/next cwd=/w
record $THREAD name=next
record $LISTING cause=1
record $ROW fd=3 path=socket:[81]
record $ROW fd=5 path=/tmp/x%20(deleted)
short write 3 1 1
short write 4 1 1
short write 5 1 1
record $END cause=2 status=0
end
EOF
  [ "$(of_calls .file --calls write)" = "socket to 127.0.0.1:80 descriptor 4 /tmp/x" ]
  [ "$(ovnitrace top --json "$trace" | jq -c '[.processes, .threads]')" = "[1,1]" ]
  [ "$(of_calls .name --pid next)" = "write write write" ]
}

@test "sockets are named by their addresses" {
  write_trace <<EOF
$(process 5)
call socket new_fd=3
call bind fd=3 socket_address=%0a%00%1f%90%00%00%00%00$(printf '%%00%.0s' {1..15})%01
call accept fd=3 new_fd=4
short read 4 1 1
call socket new_fd=5
call connect fd=5 socket_address=%01%00%00bus
short read 5 1 1
call socket new_fd=6
call connect fd=6 socket_address=%01%00/none%00 errno=2
short read 6 1 -107
EOF
  [ "$(of_calls .file --calls read)" = "socket on [::1]:8080 socket to @bus socket" ]
}

@test "a thread gets its creator and its name, also if it is named before it starts" {
  write_trace <<EOF
$(process 5)
call pthread_create thread=100
call pthread_setname_np thread=100 name=late
enter pthread_create
stream 5 7
start
record $THREAD tid=5 thread=200 name=app
stream 5 5
leave pthread_create thread=200
call pthread_setname_np thread=200 name=early
stream 5 6
start
record $THREAD thread=100 name=app
call fsync
stream 5 7
call sync
EOF
  [ "$(of_calls .name --tid late)" = fsync ]
  [ "$(of_calls .name --tid 'EAR*')" = sync ]
  [ "$(ovnitrace dump --json "$trace" | jq -cs 'map(select(.type == "thread").creator_tid)')" = "[5,5]" ]
}

@test "a reused tid is a new thread, and an aliased pid a new process with the real pid" {
  write_trace <<EOF
$(process 5)
stream 5 6
start
record $END cause=1
end
start
record $END cause=1
end
$(process $((5 + (1 << 22))))
call sync
EOF
  [ "$(ovnitrace top --json "$trace" | jq -c '[.processes, .threads]')" = "[2,4]" ]
  [ "$(of_calls '[.pid, .tid]')" = "[5,5]" ]
}

@test "nested calls and drains are not part of a call's own time" {
  write_trace <<EOF
$(process 5)
enter fclose
call write fd=3
event OF[
event OF]
leave fclose fd=3
EOF
  [ "$(ovnitrace top --json --calls fclose "$trace" | jq -c '.total | [.total_ns, .self_ns]')" = "[4000,2500]" ]
  [ "$(of_calls .depth)" = "1 0" ]
}

@test "marks of two types may cross, and a stream may start or stop inside a call" {
  write_trace <<EOF
stream 5 5
leave read
event OM[ 010000000000000001000000
event OM[ 020000000000000002000000
event OM] 010000000000000001000000
event MW[
event OM] 020000000000000002000000
EOF
  [ "$(of_calls '[.mark_type, .depth, .duration_ns, .outcome]')" = '[1,0,2000,"returned"] [2,1,3000,"returned"] [null,0,1000,"unfinished"]' ]
}

@test "after a gap, no descriptor keeps a name that may be stale" {
  write_trace <<EOF
$(process 5)
call open path=a new_fd=3
record $LOSS events=9 calls=3
short write 3 1 1
EOF
  [ "$(of_calls .file --calls write)" = "descriptor 3" ]
}

@test "after a gap, a name comes back with the next opening, and other processes keep theirs" {
  write_trace <<EOF
$(process 5)
call open path=a new_fd=3
call open path=b new_fd=4
call fork pid=6
$(process 6 5 2)
record $LOSS events=9 calls=3
call dup2 fd=3 new_fd=5
call open path=/c new_fd=4
call open path=d new_fd=6
$(printf 'short write %d 1 1\n' 3 4 5 6)
stream 5 5
short write 3 1 1
EOF
  [ "$(of_calls .file --calls write)" = "descriptor 3 /c descriptor 3 ./d /w/a" ]
}

# bats test_tags=slow
@test "calls read alike wherever a buffer ends" {
  {
    process 5
    echo "call open path=a new_fd=3"
    for ((size = 1; size <= 1500; size++)); do
      printf 'short write 3 %d %d\nenter read\nevent OHc\nevent OHp\nevent OHr\nleave read fd=3 result=%d\n' \
        "$size" "$size" "$size"
    done
  } | write_trace
  expected=$(seq 1500 | sed 's|.*|/w/a:&:false:500 /w/a:&:true:4000|' | paste -sd ' ')
  [ "$(of_calls '"\(.file):\(.bytes):\(.waited):\(.duration_ns)"' --calls io)" = "$expected" ]
}
