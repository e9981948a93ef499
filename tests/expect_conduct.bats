#!/usr/bin/env bats
# expect: the assertions on order, leaks, reach and locks, each on programs that pass and fail it.
# shellcheck disable=SC2016,SC2154 # Scripts are quoted; the loaded files set the variables.
load expect
load described

@test "--before wants a first call that succeeded, and earlier" {
  play files safe
  holds --before fsync rename

  for scene in no_sync sync_after_rename failed_sync; do
    play files "$scene"
    fails --before fsync rename
    says "rename $PWD/new to $PWD/config" "$(here files rename)"
  done
}

@test "--before does not pass because the program renames by another call" {
  touch new
  ovnitrace_run -- mv new config

  undecided --before fsync rename
  says "there is no rename, but there is renameat"
  fails --before fsync 'rename*'
  holds --before fsync mkdir
}

@test "--durable accepts each right way to save a file" {
  for scene in safe flushed synced_by_name synchronous appended_later linked; do
    rm -f config
    play files "$scene"
    holds --durable config
  done
}

@test "--durable catches what --before cannot" {
  for scene in write_after_sync synced_old_file no_flush closed_after_rename wrong_descriptor; do
    play files "$scene"
    holds --before fsync rename
    fails --durable config
    says "1 file that a crash can damage"
  done
  says "before the file was synced" "$(here files rename)" "its last change" "$(here files write)" \
    "the fsync after that write was of $PWD/log"
}

@test "--durable names a missing fflush, and the line that opened the file" {
  play files closed_after_rename

  fails --durable config
  says "is an fflush missing?" "expect_files.c:"
}

@test "--durable catches a sync that is missing, late or failed" {
  for scene in no_sync sync_after_rename failed_sync in_place linked_unsynced; do
    rm -f config
    play files "$scene"
    fails --durable config
  done
  play files directory_unsynced
  fails --durable release/
}

@test "--durable follows a file from process to process" {
  ovnitrace_run -- sh -c 'echo data >new; sync new; mv new config'
  holds --durable config

  ovnitrace_run -- sh -c 'echo data >new; sync config; mv new config'
  fails --durable config
}

@test "--durable of a file that was never written is an error" {
  play files safe

  undecided --durable confg
  says "$PWD/config"
}

@test "--threads and --processes count all there were" {
  play lives joined
  holds --threads =2 --processes =1 --threads =1 --thread 'worker*'
  fails --threads '<=1'
  says "found:    2 threads" "$(here lives create)"

  play lives child_awaited
  holds --processes =2
  fails --processes =1
}

@test "--no-fd-leaks names the line that opened the descriptor" {
  play files leak
  fails --no-fd-leaks
  says "open /dev/null" "still open at exit" "$(here files leak)"
  holds --no-fd-leaks --path '*.db'

  play files leak_copy
  fails --no-fd-leaks
  says "$(here files dup)"
}

@test "--no-fd-leaks goes by the kernel's table, not by the calls" {
  play files close_unseen
  holds --no-fd-leaks

  play files leak_unseen
  fails --no-fd-leaks
  says /dev/zero "no traced call opened it"
}

@test "an inherited descriptor is no leak, but a child's own is" {
  touch new
  # shellcheck disable=SC2094 # The program replaces the file that it was given.
  play files safe 7<new
  holds --no-fd-leaks

  ovnitrace_run -- bash -c '(: 7</dev/zero); : 7</dev/zero' 7</dev/null
  holds --no-fd-leaks

  play lives child_awaited
  holds --no-fd-leaks

  play lives child_leaks
  fails --no-fd-leaks
}

@test "leaks of a killed program cannot be decided" {
  run -137 play lives killed

  undecided --no-fd-leaks
  says "without listing its descriptors"
  undecided --no-thread-leaks
  says "was killed"
}

@test "--no-thread-leaks wants each thread ended, and joined or detached" {
  for scene in joined detached; do
    play lives "$scene"
    holds --no-thread-leaks
  done

  play lives never_joined
  fails --no-thread-leaks
  says "never joined" "$(here lives create)" worker-1

  play lives left_running
  fails --no-thread-leaks
  says "still running" "$(here lives create)"
}

@test "--no-child-left catches a child that runs on, and one that ended late" {
  play lives child_awaited
  holds --no-child-left

  mkfifo input output
  exec 8<>input
  play lives child_left <input 8>&- 1<>output
  exec 9<output
  fails --no-child-left
  says "it is still running" "$(here lives fork)"
  undecided --no-network
  says "is still running"

  exec 8>&-
  cat <&9
  fails --no-child-left
  says "it ended after the command"
}

@test "--no-child-left allows a child that the command's signal took a moment later" {
  ends() {
    rm -rf "$trace"
    printf '%s\n' "$(process 10)" "$(ms 5)" "record $END cause=3 status=15" end \
      "$(ms 1)" "$(process 11 10 2)" "$(ms "$1")" "record $END cause=3 status=$2" end | write_trace
    ovnitrace expect "$trace" --no-child-left
  }
  # The described trace does not say which calls were recorded.
  run -2 ends 6 15
  says "0 children left"
  run -1 ends 6 2
  run -1 ends 2000 15
}

@test "--no-child-left catches a background job however early the shell leaves" {
  mkfifo input
  # shellcheck disable=SC2094 # The test holds both ends, so that the child waits.
  exec 8<>input 9<input
  ovnitrace_run -- sh -c 'cat <&9 >/dev/null 2>&1 &' 8>&-

  fails --no-child-left
}

@test "--no-network allows local sockets, but no attempt to connect or look up" {
  play lives local_sockets
  holds --no-network

  play lives refused
  fails --no-network
  says connect 127.0.0.1 "$(here lives connect)"

  play lives look_up
  fails --no-network
  says "getaddrinfo host.invalid"
}

# given tcp|unix FD SCRIPT [RUN OPTION]...: traces a shell that is given such a socket.
given() {
  "$programs/with_socket" "$1" "$2" ovnitrace run -o given "${@:4}" -- sh -c "$3"
}

@test "data on a socket that the command was given does not pass --no-network" {
  for script in 'echo a >&9' 'env echo a >&9; true'; do
    given tcp 9 "$script"
    run -1 ovnitrace expect --no-network given
    says "socket" 127.0.0.1
    ovnitrace expect --network-only loopback given
  done
  given tcp 1 'echo a'
  run -1 ovnitrace expect --no-network given
  given unix 9 'echo a >&9'
  ovnitrace expect --no-network given
  given tcp 9 'echo a >&9' --calls net
  run -2 ovnitrace expect --no-network given
  says "was not recorded"

  given tcp 9 'echo a >file'
  ovnitrace expect --no-network given
  given unix 1 'echo a; env echo b'
  ovnitrace expect --no-network given
}

@test "an audit knows the kind of a socket that the command was given" {
  given tcp 1 'echo a' --audit
  run -1 ovnitrace expect --no-network given
  given unix 9 'echo a >&9' --audit
  ovnitrace expect --no-network given
}

@test "--writes-only-under allows its directories, devices, and the output it was given" {
  mkdir out spare
  ovnitrace_run -- sh -c 'echo >out/a; mkdir -p "$PWD/spare/b"; echo >/dev/null; cat out/a' >log

  holds --writes-only-under out --writes-only-under ./spare/
  fails --writes-only-under out
  says "mkdir" "$PWD/spare/b"
}

@test "--writes-only-under catches each way out" {
  mkdir out outside
  ln -s ../outside out/link
  for escape in 'echo >outside/a' 'echo >out/../b' 'echo >out/link/c' 'rm outside/a' \
    'mv b out/b' 'ln out/b outside/d' 'ln -s b outside/e' 'truncate -s 0 outside/d'; do
    ovnitrace_run -- sh -c "$escape"
    fails --writes-only-under out
  done

  ovnitrace_run -- rm out/link
  holds --writes-only-under out
}

@test "--no-lock-inversion finds both orders in a run that did not deadlock" {
  play locks inverted --calls all

  fails --no-lock-inversion
  says "1 cycle" "takes journal while holding accounts" "$(here locks inner)" \
    "takes accounts while holding journal"
}

@test "--no-lock-inversion finds longer cycles, writers, and a condition's mutex" {
  for scene in ring writers condition; do
    play locks "$scene" --calls locks,sync
    fails --no-lock-inversion
  done
}

@test "--no-lock-inversion allows what cannot deadlock" {
  for scene in ordered tried recursive readers reused; do
    play locks "$scene" --calls locks,sync
    holds --no-lock-inversion
  done
}

@test "--no-lock-inversion without the group 'locks' is an error" {
  play locks inverted

  undecided --no-lock-inversion
  says "'locks'"
}

@test "a process that only libovni traced decides nothing, and the one fix is named" {
  "$programs/write_trace" foreign <<<$'stream 7 7\nstart\nend'
  sed -i 's/"ovnitrace"/"other"/' foreign/*/*/*/stream.json
  run -2 ovnitrace expect --json foreign --threads '<=4' --calls write=0 --no-fd-leaks --no-thread-leaks
  [ "$(jq -r '.errors, (.assertions | map(.doubts[]) | unique[])' <<<"$output")" = \
    "4"$'\n'"ovnitrace did not trace pid 7; start it with 'ovnitrace run'" ]
  run -2 ovnitrace expect foreign --threads '<=4'
  says "- unnamed" "in thread 7 of pid 7"
}

@test "a write whose file was opened in a gap is blamed on the gap" {
  ovnitrace_run --mode flight --buffer 16K -- dd if=/dev/zero of=out bs=1 count=5000 status=none
  undecided --writes-only-under /nowhere
  says "dd calls write on a file whose name fell into a gap" "--mode stream"
}
