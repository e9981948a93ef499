#!/usr/bin/env bats
# Who joined, detached and started whom, where the order of events is a race.
load common
load described

EXIT=2 FORK=2

# The first lines of process 5, with every call traced.
main() {
  process 5 | sed "s/cwd=/levels=$(printf '%%02%.0s' {1..255}) &/"
}

# A whole thread of process 5, after which main goes on: TID HANDLE.
thread() {
  printf '%s\n' "stream 5 $1" start "record $THREAD tid=5 thread=$2" "record $END cause=1" end "stream 5 5"
}

leaked_tids() {
  ovnitrace expect --json --no-thread-leaks "$trace" | jq -c '[.assertions[0].evidence[].tid]'
}

untraced_children() {
  ovnitrace report --json "$trace" | jq -c '[.. | objects | select(.kind == "untraced_child").pid]'
}

parent_pids() {
  ovnitrace report --json "$trace" | jq -c '[.processes[] | [.pid, .parent_pid]] | sort'
}

@test "only a join that succeeds counts, and for the thread that had the handle when it began" {
  write_trace <<EOF
$(main)
call pthread_create thread=100
$(thread 6 100)
call pthread_tryjoin_np thread=100 errno=16
call pthread_create thread=200
$(thread 7 200)
enter pthread_join
call pthread_create thread=200
stream 5 8
start
record $THREAD tid=5 thread=200
stream 5 5
leave pthread_join thread=200
stream 5 8
record $END cause=1
end
stream 5 5
record $END cause=$EXIT status=0
EOF
  [ "$(leaked_tids)" = "[6,8]" ]
}

@test "a thread is detached by its attribute or by a call, also before it starts or after it ends" {
  write_trace <<EOF
$(main)
enter pthread_create
$(thread 6 100)
leave pthread_create thread=100 detached=1
call pthread_create thread=200
call pthread_detach thread=200
$(thread 7 200)
call pthread_create thread=300
$(thread 8 300)
call pthread_detach thread=300
call pthread_create thread=200
$(thread 9 200)
call pthread_create thread=400
$(thread 10 400)
call pthread_detach thread=400 errno=22
record $END cause=$EXIT status=0
EOF
  [ "$(leaked_tids)" = "[9,10]" ]
}

@test "a child is unseen only if it was started and no stream of it comes, early or late" {
  write_trace <<EOF
$(main)
call posix_spawn pid=6 path=/bin/static
call waitpid pid=6 status=0
call posix_spawn path=/bin/missing errno=2
enter fork
$(process 7 5 $FORK)
stream 5 5
leave fork pid=7
call posix_spawn pid=8 path=/bin/late
call posix_spawn pid=9 path=/bin/static
record $END cause=$EXIT status=0
end
$(process 8 1)
EOF
  [ "$(untraced_children)" = "[6,9]" ]
  [ "$(parent_pids)" = "[[5,null],[7,5],[8,5]]" ]
}

@test "a child that precedes its parent finds it only after a loss, and never in a circle" {
  write_trace <<<"$(process 6 5 $FORK && process 5)"
  [ "$(parent_pids)" = "[[5,null],[6,null]]" ]

  rm -r "$trace"
  write_trace <<<"$(process 6 5 $FORK && process 5 && echo "record $LOSS events=9 calls=3")"
  [ "$(parent_pids)" = "[[5,null],[6,5]]" ]

  rm -r "$trace"
  write_trace <<<"$(process 6 5 $FORK && process 5 6 && echo "record $LOSS events=9 calls=3")"
  [ "$(parent_pids)" = "[[5,6],[6,null]]" ]
}
