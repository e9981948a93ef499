#!/usr/bin/env bats
# The room that a trace leaves on its disk, under OVNI_TMPDIR and in /dev/shm.
# bats file_tags=slow
# shellcheck disable=SC2016 # The inner shell expands these.
load tracing

setup() {
  common_setup
  needs_namespaces --mount
  export crowds=$programs/crowds library programs
  mkdir disk fast
}

# on_disk MOUNT_ARGUMENTS SCRIPT: runs the script with a small disk and /dev/shm of its own.
# The trace is then copied out, and `free_kb` is what the disk had left.
on_disk() {
  run -0 unshare --mount bash -ec "mount $1 disk; mount -t tmpfs -o size=8m none /dev/shm
    export OVNI_TRACEDIR=disk/ovni
    $2
    df --output=avail -k disk | tail -1 >free
    [ ! -e disk/ovni ] || cp -r disk/ovni ."
  free_kb=$(<free)
}

small='-t tmpfs -o size=16m none'
unmappable='-t ramfs none'

# assert_reserve_kept KB MARKS: it was said once, and every mark is in the trace or counted.
assert_reserve_kept() {
  [ "$free_kb" -ge "$1" ]
  [[ ${#lines[@]} -eq 1 && $output == "ovnitrace: "*OVNITRACE_RESERVE* ]]
  assert_valid "$trace"
  local kept lost reader
  kept=$(count_calls "$trace" fsync)
  lost=$(summary .loss.calls)
  [[ $kept -gt 0 && $kept -lt $2 ]]
  # The others are the calls that start and await the crowd.
  [[ $((kept + lost)) -ge $2 && $((kept + lost)) -le $(($2 + 5000)) ]]
  for reader in check top dump report; do
    ovnitrace "$reader" "$trace" 2>&1 | grep -q OVNITRACE_RESERVE
  done
}

@test "a long trace leaves a quarter of the room, and keeps its last events" {
  on_disk "$small" 'ovnitrace run -- "$crowds" threads 1 300000'
  assert_reserve_kept 4096 300000
  [ "$free_kb" -lt 6000 ]
  [ "$(count_calls "$trace" pthread_barrier_wait)" -eq 4 ]
}

@test "many threads leave the reserve" {
  on_disk "$small" 'LD_PRELOAD=$library "$crowds" threads 100 5000'
  assert_reserve_kept 4096 500000
}

@test "a holder of the ledger that never lets go is waited for once" {
  needs_strace
  on_disk "$small" 'LD_PRELOAD=$library /bin/true
    flock disk/ovni/loom.* strace -o locks --seccomp-bpf -f -e trace=flock \
      -E LD_PRELOAD="$library" "$crowds" threads 1 200000'
  tries=$(grep -c EAGAIN locks)
  [[ $tries -gt 10000 && $tries -lt 11000 ]]
  assert_valid "$trace"
}

@test "many short processes leave the reserve, and those without a stream are counted" {
  on_disk "$small" 'LD_PRELOAD=$library "$crowds" processes 600 1000'
  assert_reserve_kept 4096 600000
  # One stream holds the count.
  [ "$(($(count_streams "$trace") - 1 + $(summary .loss.threads)))" -eq 601 ]
}

@test "a trace leaves inodes too" {
  on_disk '-t tmpfs -o size=64m,nr_inodes=400 none' 'LD_PRELOAD=$library "$crowds" processes 200 100
    for i in {1..70}; do : >"disk/$i"; done'
  assert_reserve_kept 0 20000
}

@test "the reserve can be a size or a share, or be turned off" {
  on_disk "$small" 'ovnitrace run --reserve " 12 MiB" -- "$crowds" threads 1 300000'
  assert_reserve_kept 12288 300000
  rm -r "$trace"
  on_disk "$small" 'OVNITRACE_RESERVE=50% LD_PRELOAD=$library "$crowds" threads 1 300000'
  assert_reserve_kept 8190 300000
  rm -r "$trace"
  on_disk "$small" 'ovnitrace run --reserve Off -- "$crowds" threads 1 190000'
  [ "$output" = "" ]
  assert_whole 2 190000
  run -2 ovnitrace run --reserve 101% true
}

@test "a reserve beyond all the room leaves a trace that only counts" {
  on_disk "$small" 'ovnitrace run --reserve 1G -- "$crowds" processes 3 1000'
  [ "${#lines[@]}" -eq 1 ]
  assert_whole 1 0
  [ "$(summary '[.loss.threads, .loss.calls >= 3000]')" = '[4,true]' ]
}

@test "a small trace stays whole when it is the program that fills the disk" {
  on_disk "$small" 'ovnitrace run -- sh -c "fallocate -l 14M disk/data; $crowds processes 5 100"'
  [ "$output" = "" ]
  [ "$(summary .loss.events)" -eq 0 ]
  [ "$(count_calls "$trace" fsync)" -ge 500 ]
}

@test "a small OVNI_TMPDIR keeps half its room, and nothing is lost" {
  on_disk '-t tmpfs -o size=64m none' 'mount -t tmpfs -o size=16m none fast
    ovnitrace run --tmpdir fast -- "$crowds" threads_then_command 3 50000 \
      "df --output=avail -k fast | tail -1"
    ls -A fast'
  [[ ${#lines[@]} -eq 1 && $output -ge 8192 ]]
  [ "$(count_calls "$trace" fsync)" -eq 150000 ]
  assert_valid "$trace"
}

@test "what OVNI_TMPDIR holds moves in only as far as the reserve allows" {
  on_disk "$small" 'ovnitrace run --tmpdir fast -- "$crowds" threads 8 60000'
  assert_reserve_kept 4000 480000
  [ "$(ls -A fast)" = "" ]
}

@test "the same holds when run seals a kill" {
  on_disk "$small" 'ovnitrace run --tmpdir fast -- "$crowds" threads_then_command 8 60000 \
    "kill -9 \$PPID" & wait $! 2>/dev/null || :'
  [ "$free_kb" -ge 4000 ]
  assert_valid "$trace"
  [ "$(summary '.loss.calls > 0 and .total.count + .loss.calls >= 480000')" = true ]
  [ "$(ls -A fast)" = "" ]
}

@test "rings take half of /dev/shm at most, and nothing is lost" {
  on_disk "$unmappable" 'ovnitrace run -- "$crowds" threads_then_command 40 100 \
    "df --output=avail -k /dev/shm | tail -1 >shared"; ls -A /dev/shm'
  [ "$(<shared)" -ge 4000 ]
  [[ ${#lines[@]} -eq 1 && $output == *"cannot store a ring"* ]]
  [ "$(count_calls "$trace" fsync)" -eq 4000 ]
  assert_valid "$trace"
}

@test "run leaves no rings in /dev/shm after a kill" {
  on_disk "$unmappable" 'ovnitrace run -- sh -c "$crowds killed 100; true" 2>/dev/null; ls -A /dev/shm'
  [ "$output" = "" ]
  assert_whole 2 100
}

@test "the rings of a deleted trace are removed, and those of a renamed one are not" {
  on_disk "$unmappable" '
    kill_into() { (OVNI_TRACEDIR=$1 LD_PRELOAD=$library "$crowds" killed 100 || :) 2>/dev/null; }
    kill_into disk/old
    kill_into disk/deep/down
    kill_into disk/gone
    mv disk/old disk/ovni
    rm -r disk/deep
    OVNI_TRACEDIR=disk/next LD_PRELOAD=$library /bin/true
    ls /dev/shm | wc -l
    rm -r disk/gone
    ovnitrace run -o elsewhere true
    ls /dev/shm | wc -l
    ovnitrace repair -q
    ls /dev/shm | wc -l'
  [ "${lines[*]}" = "2 1 0" ]
  assert_whole 1 100
}

@test "the rings of a trace that was moved one directory down or up stay" {
  on_disk "$unmappable" '
    mkdir -p disk/job/results
    for place in disk/job/results/first disk/ovni; do
      (OVNI_TRACEDIR=disk/job/ovni LD_PRELOAD=$library "$crowds" killed 100 || :) 2>/dev/null
      mv disk/job/ovni "$place"
    done
    OVNI_TRACEDIR=disk/job/next LD_PRELOAD=$library /bin/true
    ls /dev/shm | wc -l
    ovnitrace repair -q'
  [ "$output" = 2 ]
  assert_whole 1 100
}

@test "rings stay while their trace is out of sight" {
  needs setpriv
  on_disk "$unmappable" '
    (LD_PRELOAD=$library "$crowds" killed 100 || :) 2>/dev/null
    mkdir -p disk/root/{usr,etc,proc,dev}
    for place in usr etc proc dev; do mount --rbind "/$place" "disk/root/$place"; done
    ln -s usr/lib usr/lib64 usr/bin disk/root
    cp "$library" disk/root/traced.so
    chroot disk/root env OVNI_TRACEDIR=/inner LD_PRELOAD=/traced.so true
    ls /dev/shm | wc -l
    chmod 0 disk/ovni
    setpriv --bounding-set -dac_override,-dac_read_search \
      env OVNI_TRACEDIR=disk/next LD_PRELOAD="$library" true
    chmod 700 disk/ovni
    ls /dev/shm | wc -l
    ovnitrace repair -q'
  [ "${lines[*]}" = "1 1" ]
  assert_whole 1 100
}

@test "a clone of a live trace on a full XFS does not kill the program" {
  needs mkfs.xfs
  truncate -s 300M image
  mkfs.xfs -q image
  unshare --mount mount -o loop image disk 2>/dev/null || skip "cannot mount XFS"
  on_disk '-o loop image' 'LD_PRELOAD=$library "$programs/process_lives" around_command "unset LD_PRELOAD
    cp -r --reflink=always disk/ovni disk/copy
    sync -f disk
    fallocate -l \$((\$(df --output=avail -k disk | tail -1) - 1024))K disk/large
    cat /dev/zero >disk/rest 2>&- || :"'
  [[ ${#lines[@]} -eq 1 && $output == *"No space left on device"* ]]
}
