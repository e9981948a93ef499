#!/usr/bin/env bats
load common
load forge
load live

# bats test_tags=slow
@test "snapshots of a running program are valid, hold what it had done, and do not disturb it" {
  start_live env LD_PRELOAD="$library" OVNITRACE_BUFFER=64K "$programs/counted_calls" counts 0
  for copy in 1 2 3; do
    before=$(completed_calls counts)
    run -0 ovnitrace snapshot -o "copy$copy" "$trace"
    after=$(completed_calls counts)
    [ -z "$output" ]
    holds_calls "copy$copy" "$before" "$after"
  done
  end_live

  for copy in 1 2 3; do assert_valid "copy$copy"; done
  assert_valid "$trace"
  completed=$(completed_calls counts)
  holds_calls "$trace" "$completed" "$completed"
}

@test "in flight mode a snapshot has the newest events, and counts the others" {
  start_live env LD_PRELOAD="$library" OVNITRACE_MODE=flight OVNITRACE_BUFFER=64K \
    "$programs/counted_calls" counts 0
  run -0 ovnitrace snapshot -o copy "$trace"
  end_live

  assert_valid copy
  holds_calls copy '[100,100,100,100]' '[1000,1000,1000,1000]'
  [ "$(ovnitrace check --json copy | jq .lost.calls)" -ge 8000 ]
}

@test "a snapshot finds the streams that are still in OVNI_TMPDIR" {
  start_live env LD_PRELOAD="$library" OVNI_TMPDIR="$PWD/local" OVNITRACE_BUFFER=64K \
    "$programs/counted_calls" counts 0
  run -0 ovnitrace snapshot -o copy "$trace"
  end_live
  assert_valid copy
  holds_calls copy '[3000,3000,3000,3000]' "$(completed_calls counts)"
}

@test "a snapshot of a killed program leaves the trace unsealed" {
  run -137 preloaded "$programs/counted_calls" counts 2000
  before=$(fingerprint "$trace")
  run -0 ovnitrace snapshot -o copy "$trace"
  assert_valid copy
  completed=$(completed_calls counts)
  holds_calls copy "$completed" "$completed"
  [ "$(fingerprint "$trace")" = "$before" ]
  ovnitrace repair "$trace"
}

@test "a snapshot of a running libovni program has what it flushed" {
  find_libovni
  start_live "$programs/ovni_client" "$libovni"
  run -0 ovnitrace snapshot -o copy "$trace"
  end_live || [ $? -eq 134 ]
  assert_valid copy
  [ "$(event_names copy)" = "OHx OM[ MS[ MS] OM] OHe" ]
  [ -z "$(find copy -name '*.orig')" ]
}

@test "a snapshot of a finished trace has the same events and clocks, in private files" {
  forge_every_model
  run -0 ovnitrace snapshot -o copy
  diff <(ovnitrace dump --raw "$trace") <(ovnitrace dump --raw copy)
  [ -z "$(find copy -perm /077)" ]
}

@test "a snapshot overwrites nothing, and does not go inside its trace" {
  forge a/1/1 "$start" OHe
  mkdir copy
  run -0 ovnitrace snapshot -o copy
  before=$(fingerprint .)
  run -2 ovnitrace snapshot -o copy
  [[ $output == *"copy: exists and is not empty"* ]]
  run -2 ovnitrace snapshot -o "$trace/copy"
  [[ $output == *"lies inside the trace"* ]]
  run -2 ovnitrace snapshot -o "$stream/stream.obs" copy
  run -2 ovnitrace snapshot "$trace"
  [ "$(fingerprint .)" = "$before" ]
}

@test "a snapshot that cannot be valid, or cannot be written, leaves nothing" {
  mapfile -t events < <(yes OB. | head -200)
  forge a/1/1 "$start" "${events[@]}" OHr OHe
  run -1 ovnitrace snapshot -o copy
  [[ $output == *"copy: not written"*"thread.1/stream.obs: byte 2436: OHr"* ]]
  run -2 bash -c 'ulimit -f 1; ovnitrace snapshot -o copy'
  [ "$(ls -A)" = ovni ]
}
