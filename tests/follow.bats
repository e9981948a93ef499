#!/usr/bin/env bats
# Reading the traces of real programs: finished, killed, and while they run.
load common
load described

# Starts a traced shell that runs what is written to descriptor 7.
start_shell() {
  mkfifo commands replies
  env LD_PRELOAD="$library" "$@" bash <commands >replies 3>&- &
  shell=$!
  exec 7>commands 8<replies
  tell :
}

# Has the shell run a command, and waits until it has.
tell() {
  echo "$1; echo done" >&7
  read -r -t 60 -u 8
}

# Starts a follower whose output comes on descriptor 9.
start_follower() {
  mkfifo followed
  timeout 120 ovnitrace "$@" --follow "$trace" >followed 3>&- 7>&- 8>&- &
  follower=$!
  exec 9<followed
}

# Copies the follower's lines to `seen`, up to one that matches the pattern.
await_line() (
  trap - DEBUG # Else bats takes a backtrace at each of many thousand lines.
  while IFS= read -r -t 60 -u 9 line; do
    printf '%s\n' "$line" >>seen
    # shellcheck disable=SC2053 # A pattern.
    [[ $line != $1 ]] || return 0
  done
  return 1
)

end_both() {
  exec 7>&-
  cat <&9 >>seen
  wait "$follower"
}

teardown() {
  exec 7>&- 8>&- 9>&-
  # The rings of a killed shell may lie outside the test's directory.
  ovnitrace repair "$trace" >/dev/null 2>&1 || true
}

@test "a shell's redirections are followed through fork, dup and exec" {
  echo hello >in
  preloaded LC_ALL=C bash -c 'mkdir d; cd d; exec 5>out; mv out new; tr a-z A-Z <../in | dd status=none >&5'
  [ "$(of_calls .file --pid tr --calls io)" = "$PWD/in $PWD/in pipe" ]
  [ "$(of_calls '[.file, .bytes]' --pid dd --calls write)" = "[\"$PWD/d/new\",6]" ]
}

@test "dump --stacks names the line of a call" {
  preloaded "$programs/write_lines"
  line=$(grep -n 'write(' "$root/tests/programs/write_lines.c" | cut -d : -f 1)
  run -0 ovnitrace dump --stacks --calls write "$trace"
  [[ ${lines[1]} == " > main ("*"write_lines.c:$line)" ]]
}

@test "a running or killed program is read from its rings, and nothing is changed" {
  start_shell
  tell 'echo text >note'
  [ "$(of_calls .file --calls write | cut -d ' ' -f 2)" = "$PWD/note" ]
  dump_lines --pid "$shell" | grep -Fx '+++ still running +++'
  kill -KILL "$shell"
  wait "$shell" || true
  find "$trace" -type f -exec cksum {} + >before
  dump_lines --pid "$shell" | grep -Fx '+++ killed +++'
  find "$trace" -type f -exec cksum {} + | diff before -
}

@test "a running program's events are found under OVNI_TMPDIR" {
  start_shell OVNI_TMPDIR="$PWD/local" OVNITRACE_BUFFER=64K
  tell 'for i in {1..3000}; do echo; done >note'
  [ "$(ovnitrace dump --calls write "$trace" | grep -c note)" -eq 3000 ]
}

# bats test_tags=slow
@test "dump --follow shows calls as they happen, each once, and ends with the program" {
  start_shell OVNITRACE_BUFFER=64K
  start_follower dump
  tell ': >first'
  await_line '*"first"*'
  tell 'for i in {1..3000}; do echo; done >note; cat note >copy'
  await_line '*exit 0*'
  echo 'exec bash' >&7
  tell ': >second'
  await_line '*"second"*'
  end_both
  diff <(sort seen) <(ovnitrace dump "$trace" | sort)
}

@test "a follower outlasts an exec whose next traced image is slow to come" {
  start_shell
  start_follower dump
  tell ': >first'
  await_line '*"first"*'
  echo "LD_PRELOAD= exec sh -c 'sleep 2; LD_PRELOAD=$library exec touch late'" >&7
  end_both
  grep -F '"late"' seen
}

@test "a follower in flight mode repeats nothing, and finds its place again" {
  start_shell OVNITRACE_MODE=flight OVNITRACE_BUFFER=64K
  start_follower dump --calls open
  for round in 1 2 3; do
    tell "for i in {1..3000}; do echo; done >note; : >round$round"
    await_line "*round$round*"
  done
  end_both
  [ "$(grep -c round seen)" -eq 3 ]
}

@test "top --follow updates its counts, and its last are those of the whole trace" {
  start_shell
  start_follower top --json --interval 0 --calls chdir
  tell 'cd /'
  await_line '*"count":1,*'
  tell 'cd /; cd /'
  await_line '*"count":3,*'
  end_both
  diff <(tail -n 1 seen | jq .) <(ovnitrace top --json --calls chdir "$trace" | jq .)
}

@test "a follower waits for a libovni program, and sees what it flushes" {
  needs_libovni
  mkfifo commands replies
  "$programs/native_marks" ready <commands >replies 3>&- &
  exec 7>commands 8<replies
  read -r -t 60 -u 8
  start_follower dump --raw
  await_line '*closes*solve?'
  end_both
  diff seen <(ovnitrace dump --raw "$trace")
}
