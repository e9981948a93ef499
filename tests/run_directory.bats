#!/usr/bin/env bats
# What `run` does with the directory that it is given, and with others who write there.
# shellcheck disable=SC2016,SC2154 # The inner shells expand these; live.bash sets $live.
load tracing
load live

waiter=(sh -c 'echo ready; read -r _; exec "$0" marks 5' "$programs/process_lives")

marks() {
  ovnitrace run "${@:2}" -- "$programs/process_lives" marks "$1"
}

is_refused() {
  run -2 "$@" -- touch ran
  [[ ! -e ran && ! -e ovni.1 && $output == *"$trace: "*"-o"*"--append"* ]]
}

@test "a second run is refused while the first is at work, unless it adds" {
  start_live ovnitrace run -- "${waiter[@]}"
  is_refused ovnitrace run
  is_refused env PMI_SIZE=2 ovnitrace run
  marks 2 --append
  end_live
  assert_whole 2 7
  [ ! -e ovni/.job ]
}

@test "a run is refused while one that adds is still at work" {
  marks 1
  start_live ovnitrace run --append -- "${waiter[@]}"
  is_refused ovnitrace run
  end_live
  assert_whole 2 6
}

@test "a run is refused while a bare preload writes there" {
  start_live env LD_PRELOAD="$library" "${waiter[@]}"
  is_refused ovnitrace run
  [[ $output == *"process $live still writes"* ]]
  end_live
  assert_whole 1 5
}

@test "a run is refused while a descendant of the last one lives, also in an untraced program" {
  mkfifo go_on ended
  for hide in "" "env -u LD_PRELOAD"; do
    ovnitrace run -- sh -c '(exec $1 sh -c "read -r _ <go_on; LD_PRELOAD=$LD_PRELOAD exec $0 marks 5" >ended) &' \
      "$programs/process_lives" "$hide" 3>&-
    is_refused ovnitrace run
    timeout 60 cat ended &
    echo >go_on
    wait $!
    assert_whole 2 5
    rm -r "$trace"
  done
}

@test "a descendant that is just ending holds up the next run, and keeps its own trace" {
  for _ in 1 2 3 4 5; do
    ovnitrace run -- sh -c '"$0" marks 1 &' "$programs/process_lives" 3>&-
  done
  marks 9
  for older in 1 2 3 4 5; do
    trace=$trace.$older assert_whole 2 1
  done
}

@test "of runs that start at once, each is refused or has a whole trace of its own" {
  marks 100
  for count in {1..12}; do
    (marks "$count" 2>>errors && echo "$count" >>ran) &
    racers+=($!)
  done
  wait "${racers[@]}" || true
  for one in ovni*; do
    ovnitrace check "$one"
    count_calls "$one" fsync >>traced
  done
  [ "$(sort -n traced)" = "$(sort -n ran && echo 100)" ]
  [ "$(cat ran errors | wc -l)" -eq 12 ]
  run ! grep -v "another run is writing" errors
}

@test "a run within a run is refused the outer directory by name, and may have another" {
  run -2 ovnitrace run ovnitrace run -o ovni touch ran
  [ ! -e ran ]
  ovnitrace run -o outer ovnitrace run -o inner "$programs/process_lives" marks 3
  trace=inner assert_whole 1 3
}

@test "a rank joins its own running job, and is refused by another" {
  local step=(env SLURM_JOB_ID=7 SLURM_STEP_NUM_TASKS=2)
  start_live "${step[@]}" SLURM_STEP_ID=0 ovnitrace run -- "${waiter[@]}"
  is_refused "${step[@]}" SLURM_STEP_ID=1 ovnitrace run
  is_refused ovnitrace run
  "${step[@]}" SLURM_STEP_ID=0 ovnitrace run -- true
  end_live
  assert_whole 2 5
}

@test "files that only look like a trace are refused, and stay" {
  mkdir -p source/cfg folders/loom.art
  touch source/loom.c folders/loom.art/warp.png
  marks 1 -o mixed
  mkdir mixed/cfg
  touch mixed/cfg/app.ini
  before=$(find . | sort)
  for directory in source folders mixed; do
    run -2 ovnitrace run -o "$directory" touch ran
    [[ $output == *"no part of a trace"* ]]
  done
  [ "$(find . | sort)" = "$before" ]
}

@test "what the emulator wrote moves with its trace" {
  needs ovniemu
  marks 1
  ovniemu ovni
  before=$(ls ovni)
  marks 2
  [ "$(ls ovni.1)" = "$before" ]
  [[ -e ovni.1/thread.prv && ! -e ovni/thread.prv && ! -e ovni/cfg ]]
}

@test "the directory itself stays: as the working directory, and behind a link" {
  mkdir real
  ln -s real link
  inode=$(stat -c %i real)
  (cd real && marks 1 -o . && marks 2 -o .)
  marks 3 -o link
  [ "$(stat -c %i real)" = "$inode" ]
  [ "$(for one in real.1 real.2 link/; do count_calls $one fsync; done | xargs)" = "1 2 3" ]
}

@test "a mount point serves run after run" {
  needs_namespaces -m
  mkdir volume
  unshare -m sh -ec 'mount -t tmpfs none volume; mkdir volume/lost+found
    ovnitrace run -o volume "$0" marks 1
    ovnitrace run -o volume "$0" marks 2
    cp -r volume newest' "$programs/process_lives"
  trace=volume.1 assert_whole 1 1
  trace=newest assert_whole 1 2
}

@test "a desktop's litter is no reason to refuse, and stays where it is" {
  mkdir ovni
  touch ovni/{.DS_Store,._loom.x,Thumbs.db,.gitkeep}
  marks 1
  marks 2
  assert_whole 1 2
  trace=ovni.1 assert_whole 1 1
  [[ -e ovni/.DS_Store && -e ovni/.gitkeep ]]
}

@test "on a terminal, run says once where the trace went" {
  needs script
  run -0 script -qec 'ovnitrace run -o out/t ovnitrace run true' /dev/null </dev/null
  [ "$output" = $'ovnitrace: the trace is in out/t\r' ]
  run -0 ovnitrace run true
  [ "$output" = "" ]
}
