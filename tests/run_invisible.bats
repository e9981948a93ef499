#!/usr/bin/env bats
# Neither the command nor its caller can tell that `run` stands between them.
# shellcheck disable=SC2016 # The inner shells expand these.
load tracing

# as_untraced SCENARIO [apart]: signal_log passes with and without `run`, and prints the same.
as_untraced() {
  local driver=(timeout -s KILL 60 "$programs/signal_log" "$1") plain
  local listener=("$programs/signal_log" listen "${@:2}")
  plain=$("${driver[@]}" "${listener[@]}")
  run -0 "${driver[@]}" ovnitrace run -- "${listener[@]}"
  [ "$output" = "$plain" ]
}

@test "every signal arrives once, whether it is sent to run or to its group" {
  as_untraced once
  [ "$output" = "" ]
}

@test "a command that starts a group of its own still gets the signals of the job's" {
  as_untraced once apart
}

@test "real-time signals keep their number, order, values and sender" {
  as_untraced queued
  [ "$output" = "200 of 200" ]
}

@test "run stops with the command, and goes on with it, whoever is continued" {
  as_untraced stops
}

@test "a time limit also ends a command that has stopped itself" {
  run -124 timeout -s KILL 60 ovnitrace run --timeout 1s -- sh -c 'kill -STOP $$'
  [[ $output == *"timed out"* ]]
}

@test "a signal from the command to its parent reaches the caller" {
  run -0 sh -c 'trap "echo ready" USR1; ovnitrace run -- sh -c "kill -USR1 \$PPID"; true'
  [ "$output" = ready ]
}

@test "a command that has changed its user dies with a killed run" {
  needs_root
  needs setpriv
  mkfifo output
  ovnitrace run -- setpriv --reuid 65534 sh -c 'echo ready; exec sleep 600' >output 3>&- &
  exec 8<output
  read -r _ <&8
  kill -KILL $!
  timeout 60 cat <&8
}

@test "only the command is found by its arguments, and only run by its name" {
  needs pgrep
  run -0 ovnitrace run -- sh -c 'echo $$; pgrep -f "$0"; echo "[$(pgrep -P $PPID ovnitrace)]"' "word$$x"
  [ "${lines[*]}" = "${lines[0]} ${lines[0]} []" ]
}

@test "the reader of a pipe sees its end when the command closes it" {
  mkfifo pipe go_on
  for fd in 1 2 7; do
    for limit in 0 1h; do
      eval "ovnitrace run --timeout $limit -- sh -c 'exec $fd>&-; read -r _ <go_on' $fd>pipe 3>&- &"
      timeout 60 cat pipe
      echo >go_on
      wait $!
    done
  done
}

@test "the writer of a pipe gets SIGPIPE once the command has closed its input" {
  mkfifo pipe go_on
  ovnitrace run -- sh -c 'exec <&-; read -r _ <go_on' <pipe 3>&- &
  run -141 timeout 60 env --default-signal=PIPE sh -c 'exec yes >pipe'
  echo >go_on
  wait $!
}

@test "a lock is free once the command has closed its descriptor" {
  for fd in 2 9; do
    run -0 sh -c "exec $fd>lock; flock $fd; exec ovnitrace run -- sh -c '
      flock -n lock true || echo held; exec $fd>&-; flock -n lock echo free'"
    [ "${lines[*]}" = "held free" ]
  done
}

@test "the socket to an MPI launcher stays open until the trace is sealed" {
  mkfifo socket
  PMI_FD=7 ovnitrace run -- sh -c 'exec 7>&-; "$0" marks 1; kill -KILL $$' "$programs/process_lives" 7>socket 3>&- &
  timeout 60 cat socket
  assert_whole 2 1
}

@test "a record lock that the caller took before its exec stays held" {
  needs python3
  local lock='import fcntl, os, sys
fd = os.open("lock", os.O_RDWR | os.O_CREAT)
os.set_inheritable(fd, True)
fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
os.execvp(sys.argv[1], sys.argv[1:])'
  run -1 python3 -c "$lock" ovnitrace run -- python3 -c "$lock" true
  [[ $output == *BlockingIOError* ]]
}

@test "run's last words reach a pipe, a socket and a file, in their place" {
  needs python3
  local late=(ovnitrace run --timeout 100ms -- sleep 1h)
  "${late[@]}" 2>&1 | cat >piped
  python3 -c 'import socket, subprocess, sys
ours, theirs = socket.socketpair()
subprocess.Popen(sys.argv[1:], stderr=theirs)
theirs.close()
print(ours.makefile().read())' "${late[@]}" >sent
  { "${late[@]}" || echo "and then"; } >written 2>&1
  [ "$(grep -l "timed out after" piped sent written | wc -l)" -eq 3 ]
  [ "$(tail -n 1 written)" = "and then" ]
}

@test "descriptors that are closed stay closed for the command" {
  ovnitrace run -- sh -c 'for fd in 0 1 2; do [ ! -e /proc/$$/fd/$fd ] || exit 1; done' <&- >&- 2>&-
  assert_valid "$trace"
}
