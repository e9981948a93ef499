#!/usr/bin/env bats
# Traces that cannot be written, and directories that others can reach.
load tracing

lives() {
  preloaded "$programs/process_lives" "$@"
}

# assert_counted_loss CAUSE TOTAL: one line named the cause, the trace is valid,
# and every mark is in it or counted.
assert_counted_loss() {
  [ "${#lines[@]}" -eq 1 ]
  [[ $output == "ovnitrace: "*"$1"* ]]
  assert_valid "$trace"
  [ "$(summary '.loss.calls > 0')" = true ]
  [ "$(summary ".total.count + .loss.calls >= $2")" = true ]
  local reader
  for reader in check top dump report; do
    ovnitrace "$reader" "$trace" 2>&1 | grep -q "$1"
  done
}

@test "a full disk leaves a valid trace, and counts the loss" {
  needs_namespaces --mount
  mkdir small
  run -0 unshare --mount sh -c "mount -t tmpfs -o size=1m none small &&
    OVNI_TRACEDIR=small/ovni LD_PRELOAD='$library' '$programs/process_lives' marks 100000 &&
    cp -r small/ovni ."
  assert_counted_loss "No space left on device" 100000
  [ "$(summary '.total.count + .loss.calls')" -eq 100000 ]
}

@test "a file size limit raises no signal" {
  run -0 bash -c "ulimit -f 700; LD_PRELOAD='$library' exec '$programs/process_lives' marks 100000"
  assert_counted_loss "File too large" 100000
}

@test "a file size limit below one ring does no harm" {
  local blocks
  for blocks in 0 1 64; do
    rm -rf "$trace"
    run -0 bash -c "ulimit -f $blocks; LD_PRELOAD='$library' exec '$programs/process_lives' marks 100000"
    [[ ${#lines[@]} -eq 1 && $output == *"File too large"* ]]
  done
  assert_counted_loss "File too large" 100000
}

@test "a size limit that falls below the stream still lets it end" {
  run -0 lives lower_size_limit
  assert_counted_loss "File too large" 20000
}

@test "a thread that starts on a full disk is counted as lost" {
  needs_namespaces --mount
  mkdir small
  run -0 unshare --mount sh -c "mount -t tmpfs -o size=2m none small && OVNI_TRACEDIR=small/ovni \
    LD_PRELOAD='$library' '$programs/process_lives' around_command 'cat /dev/zero >small/filler 2>&- || :' &&
    cp -r small/ovni ."
  assert_counted_loss "No space left on device" 30000
  [ "$(summary .loss.threads)" -eq 1 ]
}

@test "a program that uses up its descriptors keeps its newest events" {
  run -0 lives no_descriptors
  assert_counted_loss "Too many open files" 50000
}

@test "a trace directory that cannot be made is named once" {
  touch file
  run -0 preloaded OVNI_TRACEDIR=file/ovni sh -c '/bin/true; /bin/true; echo ran'
  [ "${#lines[@]}" -eq 2 ]
  [ "${lines[0]}" = "ovnitrace: cannot create $PWD/file/ovni: Not a directory; the program runs untraced" ]
}

@test "a deleted trace directory is named once, and not made again" {
  run -0 lives around_command "rm -r ovni"
  [[ ${#lines[@]} -eq 1 && $output == *"No such file or directory"* ]]
  [ ! -e "$trace" ]
}

@test "a warning never goes into a file that has taken stderr's number" {
  run -0 preloaded bash -c 'exec 2>data; LD_PRELOAD= rm -r ovni; true'
  [ ! -s data ]
}

@test "a symlink planted as the trace directory is not followed" {
  mkdir -m 1777 shared
  mkdir target
  ln -s ../target shared/ovni
  run -0 preloaded OVNI_TRACEDIR=shared/ovni/ true
  [[ $output == *"cannot follow the symlink"* ]]
  run -2 ovnitrace run -o shared/ovni true
  run -2 env -C shared ovnitrace run true
  [[ $output == *"another user may have planted"* ]]
  [ "$(ls -A target)" = "" ]

  ln -s target own
  run -0 ovnitrace run -o own true
  run -0 preloaded OVNI_TRACEDIR=own true
  assert_valid target
}

@test "symlinks planted inside a trace are not followed" {
  mkdir ovni target
  ln -s ../target "ovni/loom.$(uname -n)"
  # shellcheck disable=SC2016 # For the inner shell.
  run -0 preloaded sh -c 'LD_PRELOAD= ln -s "$PWD/target" "$(echo ovni/loom.*.u*/proc.$$)/thread.$$"'
  [ "$(ls -A target)" = "" ]
  [ "$(count_streams "$trace")" -gt 0 ]
}

@test "a trace is private whatever the umask" {
  umask 0
  lives forks
  [ "$(find "$trace" -perm /077)" = "" ]
}

@test "OVNI_TMPDIR holds the events until the end, and is left empty" {
  run -0 preloaded OVNI_TMPDIR=fast "$programs/process_lives" around_command "find fast ovni -name stream.obs"
  [[ ${#lines[@]} -eq 1 && $output == fast/* ]]
  assert_whole 2 30000
  rm -r "$trace"
  preloaded OVNI_TMPDIR=fast "$programs/process_lives" execs 0
  assert_whole 1 25000
  [ "$(ls -A fast)" = "" ]
}

@test "what a kill leaves in OVNI_TMPDIR is recovered" {
  run -137 ovnitrace run --tmpdir fast -- "$programs/ways_out" by_kill
  assert_whole 3 15000
  [ "$(ls -A fast)" = "" ]
}

@test "on a file system that is unsafe to map, the rings lie in /dev/shm" {
  needs_namespaces --mount
  mkdir other
  run -0 unshare --mount sh -c "mount -t ramfs none other && mount -t tmpfs none /dev/shm &&
    { OVNI_TRACEDIR=other/ovni LD_PRELOAD='$library' '$programs/ways_out' by_kill; } 2>/dev/null
    ls /dev/shm | wc -l && ovnitrace repair other/ovni >/dev/null && ls /dev/shm | wc -l && cp -r other/ovni ."
  [ "${lines[*]}" = "1 0" ]
  assert_whole 3 15000
}
