#!/usr/bin/env bats
# Repair of what the tracer leaves. KILLS=1000 gives the long form of the first test.
load common
load forge
load live

# Leaves an unsealed trace whose streams have been drained many times.
kill_live_program() {
  start_live env LD_PRELOAD="$library" OVNITRACE_BUFFER=64K "$programs/counted_calls" counts 0
  kill -KILL "$live"
  end_live || [ $? -eq 137 ]
  process=$(echo "$trace"/loom.*/"proc.$live")
}

remove_rings() {
  if [ -e "$process/rings.link" ]; then
    rm "$(<"$process/rings.link")"
  else
    rm "$process/rings"
    printf %s "$PWD/no-such-file" >"$process/rings.link"
  fi
}

# bats test_tags=slow
@test "a SIGKILL at any moment loses no completed call" {
  RANDOM=${SEED:-1}
  for _ in $(seq "${KILLS:-30}"); do
    rm -rf "$trace"
    delay_us=$((1 + RANDOM % 4000))
    echo "killed after $delay_us us"
    run -137 preloaded OVNITRACE_BUFFER=64K "$programs/counted_calls" counts "$delay_us"
    run -0 ovnitrace repair --json "$trace"
    jq -e '.lost.events == 0 and (.actions | map(.action)) == ["sealed"]' <<<"$output"
    assert_valid "$trace"
    completed=$(completed_calls counts)
    holds_calls "$trace" "$completed" "$completed"
  done
}

# bats test_tags=slow
@test "a SIGKILL before any change to the trace's files loses no completed call" {
  needs_strace
  install -m 755 /dev/null text
  judged=0
  for call in mkdirat pwritev fallocate unlinkat flock execve; do
    for ((step = 1; ; step++)); do
      rm -rf "$trace"
      : >counter
      run strace -f -o /dev/null -e "trace=$call" -e "inject=$call:signal=KILL:when=$step" \
        -E LD_PRELOAD="$library" -E OVNITRACE_BUFFER=16K "$programs/whole_life" first_image counter ./text
      [ "$status" -ne 0 ] || break
      [ "$status" -eq 137 ]
      completed=$(tr -cd . <counter | wc -c)
      [ "$completed" -gt 0 ] || continue
      echo "killed at $call number $step"
      ovnitrace repair "$trace"
      assert_valid "$trace"
      # The call that was under way may be there too.
      [[ $(($(count_calls "$trace" fsync) - completed)) == [01] ]]
      judged=$((judged + 1))
    done
  done
  [ "$judged" -ge 30 ]
}

@test "check tells a live process from a dead one, and repair leaves the live one alone" {
  start_live env LD_PRELOAD="$library" "$programs/counted_calls" counts 0
  run -1 ovnitrace check "$trace"
  [[ ${lines[0]} == *"proc.$live: the process still runs"*"[unsealed]" ]]
  run -1 ovnitrace repair --force --json "$trace"
  jq -e '.actions | map(.action) == ["running"]' <<<"$output"

  kill -KILL "$live"
  end_live || [ $? -eq 137 ]
  run -1 ovnitrace check "$trace"
  [[ ${lines[0]} == *"try 'ovnitrace repair' [unsealed]" ]]
  run -0 ovnitrace repair "$trace"
  completed=$(completed_calls counts)
  holds_calls "$trace" "$completed" "$completed"
}

@test "repairs that run side by side give one result" {
  kill_live_program
  pids=()
  for _ in 1 2 3 4; do
    ovnitrace repair --quiet "$trace" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid"; done
  assert_valid "$trace"
  completed=$(completed_calls counts)
  holds_calls "$trace" "$completed" "$completed"
  [ -z "$(find "$trace" -name '*.orig*')" ]
}

@test "a sealing that is itself killed can be run again" {
  needs_strace
  kill_live_program
  for step in 1 1 2 2; do
    run -137 strace -o /dev/null -e "inject=/^pwrite:signal=KILL:when=$step" ovnitrace repair "$trace"
  done
  run -0 ovnitrace repair "$trace"
  assert_valid "$trace"
  completed=$(completed_calls counts)
  holds_calls "$trace" "$completed" "$completed"
}

@test "without the rings the files are finished, and the trace says that events were lost" {
  kill_live_program
  remove_rings
  run -0 ovnitrace repair "$trace"
  [[ ${lines[0]} == *"its rings are gone"* ]]
  assert_valid "$trace"
  run -0 ovnitrace check "$trace"
  [[ ${lines[1]} == "lost while tracing: "* ]]
  holds_calls "$trace" '[2000,2000,2000,2000]' "$(completed_calls counts)"
}

@test "damaged rings are set aside, not deleted" {
  kill_live_program
  remove_rings
  rm "$process/rings.link"
  echo damaged >"$process/rings"
  run -0 ovnitrace repair "$trace"
  assert_valid "$trace"
  [ "$(<"$process/rings.orig")" = damaged ]
}

@test "rings on another host are given up only by force" {
  kill_live_program
  remove_rings
  mv "$trace"/loom.* "$trace/loom.some-other-host"
  before=$(fingerprint "$trace")
  run -1 ovnitrace repair "$trace"
  [[ ${lines[0]} == *"on another host"*"--force" ]]
  [ "$(fingerprint "$trace")" = "$before" ]
  run -0 ovnitrace repair --force "$trace"
  assert_valid "$trace"
}
