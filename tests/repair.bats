#!/usr/bin/env bats
# Repair from the files alone. tests/repair_rings.bats has what needs the tracer.
load common
load forge
load live

# The trace is refused, then repaired; a second repair changes nothing.
repaired() {
  run -1 ovnitrace check "$trace"
  run -0 ovnitrace repair "$trace"
  assert_valid "$trace"
  local before
  before=$(fingerprint "$trace")
  [ "$(ovnitrace repair --json "$trace" | jq '.actions | length')" -eq 0 ]
  [ "$(fingerprint "$trace")" = "$before" ]
}

# A crashed stream with the events of $1 gets those of $2 added.
closed_by() {
  rm -rf "$trace"
  read -ra words <<<"$1"
  forge a/1/1 "${words[@]}"
  crash
  local before
  before=$(event_names "$trace")
  repaired
  [ "$(event_names "$trace")" = "$before $2" ]
}

@test "a valid trace is not touched" {
  forge_every_model
  before=$(fingerprint "$trace")
  run -0 ovnitrace repair "$trace"
  [ "$output" = "$trace: valid: 88 events in 4 streams" ]
  [ "$(fingerprint "$trace")" = "$before" ]
}

# bats test_tags=slow
@test "whatever is open is closed, innermost first" {
  closed_by "$start" OHe
  closed_by "$start OM[:4L,9 MS[ OM[:5L,8 OF[" "OF] OM] MS] OM] OHe"
  closed_by "$start MS[ OHp" "OHw OAs OHr MS] OHe"
  closed_by "$start OHc KCO" "KCI OAs OHp OHr OHe"
  closed_by "$start MS[ OHe" "OHx MS] OHe"
  closed_by "$start VYc:1,=t VTc:1,1 VTx:1,0 VAp VTp:1,0" "VAP VTr VTe OHe"
}

@test "a paused thread does not come back on a CPU that another has taken" {
  forge a/1/1 OHx@100:0,-1,0L OHp@200 OB.@400
  crash
  forge a/1/2 OHx@300:0,-1,0L OHe@500
  repaired
}

# bats test_tags=slow
@test "a stream cut at any byte is repaired, and its original kept" {
  forge a/1/1 "$start" 'OM[:1L,1' 'OU]:=text' 'OM]:1L,1' OHe
  cp -r "$trace" whole
  for size in 0 3 8 9 35 36 61 74 78 81 110; do
    rm -r "$trace"
    cp -r whole "$trace"
    truncate -s "$size" "$stream/stream.obs"
    cp "$stream/stream.obs" cut
    repaired
    cmp cut "$stream/stream.obs.orig"
  done
}

@test "a tail of zeros is dropped, also from within an event" {
  for size in 60 50; do
    rm -rf "$trace"
    forge a/1/1 "$start" 'OM[:1L,1'
    truncate -s "$size" "$stream/stream.obs"
    truncate -s 4096 "$stream/stream.obs"
    repaired
    [[ $output == *"KiB set aside"* ]]
  done
  forge a/1/2 "$start"
  truncate -s 44 "$stream/stream.obs"
  repaired
}

@test "a stream without events starts with the others" {
  forge a/1/1 OHx@9000000000000:-1,-1,0L OHe
  forge a/1/2
  forge a/1/3
  rm "$stream/stream.obs"
  repaired
  [ "$(event_names "$stream")" = "OHx OHe" ]
}

@test "lost metadata comes from a sibling, or else from the path" {
  forge a/1/1 "$start" OHe
  edit '.ovni += {loom: "a.mpi", rank: 3, nranks: 4}'
  forge a/1/2 "$start" OHe
  truncate -s 40 "$stream/stream.json"
  forge b/5/6 OHx:1,-1,0L OHe
  rm "$stream/stream.json"

  repaired
  jq -e '.ovni | [.loom, .pid, .tid, .rank] == ["a.mpi", 1, 2, 3]' "$trace"/loom.a/*/thread.2/stream.json
  jq -e '.ovni | [.loom, .pid, .tid] == ["b", 5, 6]' "$stream/stream.json"
}

@test "what a crashed thread was to declare is declared for the others" {
  forge a/1/1 "$start" OHe
  edit '.ovni.loom_cpus = [{index: 1, phyid: 0}] | del(.ovni.mark["2"]) | .ovni.require = {}'
  forge a/1/2 OHx:2,-1,0L 'OM[:1L,1' OM=:1L,2 TLi TLI OHe
  edit 'del(.ovni | .loom_cpus, .mark) | .ovni.require = {}'
  forge a/1/3 "$start"
  crash

  repaired
  jq -e '.ovni | .mark == {"2": {title: "Mark 2", chan_type: "single"}} and
    .require == {ovni: "1.1.0", tampi: "1.0.0"}' "$stream/stream.json"
}

@test "a process that lost its rank leaves the loom of those that have one" {
  forge a/1/1 "$start" OHe
  edit '.ovni += {rank: 0, nranks: 2} | del(.ovni.loom_cpus)'
  forge a/2/2 "$start"
  crash
  forge a/2/3 OHx:1,-1,0L OHe
  repaired
  [ "$(jq -r .ovni.loom "$stream/stream.json")" = a.unranked ]
}

@test "streams end together where one uses what another lost" {
  forge a/1/1 OHx@100:0,-1,0L VYc:1,=t VTc:1,1
  crash
  forge a/1/2 OHx@200:1,-1,0L VTx:1,0 VTe:1,0 VTx:2,0 VTe:2,0
  crash
  cp "$stream/stream.obs" crashed

  repaired
  [ "$(event_names "$stream")" = "OHx VTx VTe OHe" ]
  cmp crashed "$stream/stream.obs.orig"
}

@test "events that await ovnisort are kept for it" {
  needs ovnisort
  forge a/1/1 OHx@100:-1,-1,0L 'OU[@200' KCO@150 KCI@160 'OU]@210' 'OU[@300' KCO@250
  crash
  run -1 ovnitrace repair "$trace"
  [[ $output == *"try 'ovnisort'"* ]]
  ovnisort "$trace"
  assert_valid "$trace"
  [ "$(event_names "$trace")" = "OHx KCO KCI OU[ OU] OHe" ]
}

@test "a finished stream that is wrong, or a foreign file, is not cut down to pass" {
  forge a/1/1 "$start" 'OM]:1L,1' OB. OHe
  forge a/1/2
  echo "this is not a stream" >"$stream/stream.obs"
  before=$(fingerprint "$trace")
  run -1 ovnitrace repair "$trace"
  [[ $output == *"[mark]"*"[header]"* ]]
  [ "$(fingerprint "$trace")" = "$before" ]
}

# bats test_tags=slow
@test "a repair that is killed at any step can be run again" {
  needs_strace
  forge a/1/1 "$start" OHe
  edit '.ovni += {rank: 0, nranks: 2}'
  forge a/2/2 OHx:1,-1,0L 'MS[' OB.
  truncate -s -1 "$stream/stream.obs"
  crash
  forge a/2/3 "$start" 'OM[:1L,5'
  crash
  mv "$trace" crashed
  cp -r crashed wanted
  ovnitrace repair wanted

  for call in linkat sendfile fchmod renameat; do
    for step in 1 2 3 4; do
      rm -rf "$trace"
      cp -r crashed "$trace"
      run strace -o /dev/null -e "inject=/^$call:signal=KILL:when=$step" ovnitrace repair "$trace"
      [ "$status" -eq 137 ] || [[ $call = sendfile && $step -gt 2 ]]
      run -0 ovnitrace repair "$trace"
      diff -r wanted "$trace"
    done
  done
}

@test "without room, nothing changes" {
  mapfile -t events < <(yes OB. | head -200)
  forge a/1/1 "$start" "${events[@]}"
  cp "$stream/stream.obs" crashed
  run -2 bash -c 'ulimit -f 1; ovnitrace repair'
  [[ $output == *"cannot rewrite stream.obs: File too large"* ]]
  cmp crashed "$stream/stream.obs"
  repaired
}

@test "no symbolic link is followed" {
  forge a/1/1 "$start"
  mv "$trace" outside
  forge a/1/2 "$start"
  ln -s "$PWD/outside/loom.a/proc.1/thread.1" "$trace/loom.a/proc.1/thread.1"
  ln -s "$PWD/outside/loom.a/proc.1/thread.1/stream.obs" "$stream/stream.obs.draft"
  ln -s "$PWD/outside/new" "$stream/stream.obs.orig"
  forge a/1/3
  ln -sf "$PWD/outside/loom.a/proc.1/thread.1/stream.obs" "$stream/stream.obs"
  before=$(fingerprint outside)

  run -1 ovnitrace repair "$trace"
  [ "$(fingerprint outside)" = "$before" ]
  [ "$(event_names "$trace/loom.a/proc.1/thread.2")" = "OHx OHe" ]
  [ -L "$stream/stream.obs" ]
}

@test "files keep their mode and owner, and new ones are private" {
  forge a/1/1 "$start"
  chmod 640 "$stream/stream.obs"
  rm "$stream/stream.json"
  ((EUID != 0)) || chown -R 12345:12345 "$trace"
  umask 0
  run -0 ovnitrace repair "$trace"
  owner=$(stat -c %u:%g "$trace")
  [ "$(stat -c '%a %u:%g' "$stream/stream.obs")" = "640 $owner" ]
  [ "$(stat -c '%a %u:%g' "$stream/stream.json")" = "600 $owner" ]
}

@test "a program that uses libovni is left alone until it has crashed" {
  find_libovni
  start_live "$programs/ovni_client" "$libovni"
  before=$(fingerprint "$trace")
  run -1 ovnitrace repair --force --json "$trace"
  jq -e '.actions | map(.action) == ["running"]' <<<"$output"
  [ "$(fingerprint "$trace")" = "$before" ]

  end_live || [ $? -eq 134 ]
  repaired
  [ "$(event_names "$trace")" = "OHx OM[ MS[ MS] OM] OHe" ]
}

# bats test_tags=slow
@test "a crash at any point of any model is repaired" {
  forge_every_model
  mv "$trace" whole
  RANDOM=1
  for _ in $(seq "${CRASHES:-20}"); do
    rm -rf "$trace"
    cp -r whole "$trace"
    for stream in "$trace"/loom.*/proc.*/thread.*; do
      ((RANDOM % 4)) || continue
      truncate -s $((RANDOM % $(stat -c %s "$stream/stream.obs"))) "$stream/stream.obs"
      crash
    done
    run -0 ovnitrace repair "$trace"
    assert_valid "$trace"
  done
}
