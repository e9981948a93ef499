#!/usr/bin/env bats
# Time and pid namespaces, and a changed host name, as in containers.
# shellcheck disable=SC2016 # The inner shell expands these.
load tracing

setup() {
  common_setup
  needs_namespaces --time --pid --uts --mount-proc --fork
  export lives=$programs/process_lives
}

reported() {
  ovnitrace report --json "$trace" | jq -rc "$1"
}

# assert_family PROCESSES MARKS: each is there once, below the first, and all is in sight.
assert_family() {
  assert_valid "$trace"
  [ "$(reported '[.processes[] | select(.parent_pid == null)] | length')" -eq 1 ]
  ovnitrace expect "$trace" --processes "$1" --calls "fsync=$2"
  # No clock is off by as little as this.
  [ "$(reported '.duration_ns < 1000e9')" = true ]
  [ "$(reported '.duration_ns - .processes[0].duration_ns')" -eq 0 ]
}

@test "a child in a time namespace is on its parent's time line, ahead or behind" {
  ovnitrace run -- unshare --time --fork --monotonic 7000 sh -c '"$lives" marks 1; "$lives" marks 1'
  assert_family 4 2
  ovnitrace run -- unshare --time --fork --monotonic -3 "$lives" marks 1
  assert_family 2 1
  ovnitrace run -- unshare --time --fork --monotonic 7000 unshare --time --fork --monotonic 0 \
    "$lives" marks 1
  assert_family 3 1
}

@test "an exec into a time namespace stays one process" {
  ovnitrace run -- unshare --time --monotonic 7000 --boottime 9000 "$lives" marks 1
  assert_family 1 1
}

@test "a killed process is sealed at the true time by a run in another time namespace" {
  unshare --time --fork --monotonic 7000 env LD_PRELOAD="$library" "$lives" marks 1
  run -137 unshare --time --fork --monotonic 20000 \
    sh -c 'ovnitrace run --append -- "$0" killed 1; exit $?' "$programs/crowds"
  assert_whole 2 2
  [ "$(reported '.duration_ns < 1000e9')" = true ]
}

@test "a process that enters namespaces with setns keeps its clock, and its child" {
  mkfifo ready over
  unshare --time --pid --uts --fork --mount-proc --monotonic 7000 \
    sh -c 'hostname inside; echo >ready; cat over' 3>&- &
  read -r <ready
  local inside status=0
  read -r inside _ <"/proc/$!/task/$!/children" || true
  ovnitrace run -o one -- nsenter -t "$inside" --time --no-fork "$lives" marks 1 || status=$?
  # There, /proc does not show the parent.
  ovnitrace run -o two -- nsenter -t "$inside" --time --pid --uts --mount "$lives" marks 1 || status=$?
  echo >over
  wait $!
  [ "$status" -eq 0 ]
  trace=one assert_family 1 1
  trace=two assert_family 2 1
}

@test "namespaces are followed where /proc is hidden" {
  run -0 ovnitrace run -- "$programs/crowds" containers 1 hidden
  assert_family 4 2
}

@test "containers that run at once are told apart, and each has its own status" {
  ovnitrace run -- "$programs/crowds" containers 6 shown
  assert_family 19 12
  # The pid 1 of container N ends with N, and its children with 0.
  [ "$(reported '[.processes[] | select(.pid == 1).exit_code] | sort')" = '[0,1,2,3,4,5]' ]
  [ "$(reported '[.processes[] | select(.parent_pid == 1)] | length')" -eq 12 ]
  ovnitrace expect "$trace" --no-child-left
}

@test "a container in a container, each with a fresh /proc and a name, is counted once" {
  local container=(unshare --pid --uts --time --fork --mount-proc --monotonic 7000)
  ovnitrace run -- "${container[@]}" sh -c 'hostname outer; "$lives" marks 1; exec "$@"' sh \
    "${container[@]}" sh -c 'hostname inner; "$lives" marks 1; exec "$lives" marks 1'
  assert_family 7 3
  [ "$(reported '[.processes[].host] | unique | length')" -eq 1 ]
}

@test "a program spawned into a new pid namespace is its parent's child" {
  ovnitrace run -- unshare --pid "$programs/crowds" spawn "$lives" marks 1
  assert_family 2 1
}

@test "a process that dies with its container does not get the status of run's command" {
  mkfifo ready never
  # Both the command and the one that reads are pid 2.
  unshare --pid --fork --mount-proc ovnitrace run -- unshare --pid --fork \
    sh -c '(echo >ready; read -r _ <never) & read -r _ <ready'
  assert_valid "$trace"
  [ "$(reported '[.processes[] | [.pid, .exit_code]]')" = '[[2,0],[1,0],[2,null]]' ]
}

@test "a kill keeps its status after the host name has changed under run" {
  run -137 unshare --uts ovnitrace run -- sh -c 'hostname renamed; kill -9 $$'
  assert_family 2 0
  [ "$(reported '.processes[0].signal')" -eq 9 ]
}

@test "the children of a container that gives up its rights stay in the family" {
  needs setpriv
  # Where the new user can load it. The clock is far from 0, as after a long uptime.
  unshare --mount --time --fork --monotonic 7000 sh -ec 'exec 7<"$0"; mount -t tmpfs none /mnt
    cat <&7 >/mnt/libovnitrace.so
    export LD_PRELOAD=/mnt/libovnitrace.so
    exec unshare --pid --uts --fork sh -c "hostname inside
      exec setpriv --reuid 65534 sh -c \"/bin/true; /bin/true; :\""' "$library"
  assert_family 5 0
}

@test "more containers than a pid has aliases are all traced" {
  OVNITRACE_BUFFER=16K preloaded "$programs/crowds" pid_ones 520
  assert_valid "$trace"
  ovnitrace expect "$trace" --processes 521 --calls fsync=520
}

@test "repair leaves a live process in a container alone, with or without a file of rings" {
  local rings
  for rings in 'true' 'mount -t ramfs none /dev/shm; mount -t ramfs none "$PWD/ovni"'; do
    rm -rf ovni ready over
    mkdir ovni
    mkfifo ready over
    run -0 unshare --mount bash -ec "$rings"'
      unshare --pid --fork --mount-proc env LD_PRELOAD="$0" "$lives" around_command \
        "echo >ready; cat over" 2>/dev/null &
      read -r <ready
      ovnitrace repair --json | jq -r "[.actions[].action] | unique[]"
      echo >over
      wait $!
      cp -r ovni copy' "$library"
    [ "$output" = running ]
    trace=copy assert_whole 2 30000
    rm -r copy
  done
}
