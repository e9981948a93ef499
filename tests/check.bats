#!/usr/bin/env bats
load common
load forge

# The emulator must refuse the trace too.
refused() {
  run -1 ovnitrace check "$trace"
  [[ ${lines[0]} == *"[$1]" ]] || { echo "wanted [$1], got: $output" && return 1; }
  have ovniemu || return 0
  if ovniemu -l "$trace" 2>/dev/null; then
    echo "the emulator accepts: $output"
    return 1
  fi
}

# One stream with these events breaks that rule.
events_refused() {
  local rule=$1
  shift
  rm -rf "$trace"
  forge a/1/1 "$@"
  refused "$rule"
}

# Two valid threads of one process break that rule once the filter has changed the second.
metadata_refused() {
  rm -rf "$trace"
  forge a/1/1 "$start" OHe
  forge a/1/2 "$start" OHe
  edit "$2"
  refused "$1"
}

@test "a trace that uses every model is valid, and stays as it is" {
  forge_every_model
  before=$(fingerprint "$trace")

  run -0 ovnitrace check "$trace"
  [ "$output" = "$trace: valid: 88 events in 4 streams" ]
  [ "$(fingerprint "$trace")" = "$before" ]
  assert_valid "$trace"
}

@test "the trace defaults to OVNI_TRACEDIR, then to ./ovni" {
  forge a/1/1 "$start" OHe
  run -0 ovnitrace check --quiet
  [ -z "$output" ]
  run -2 env OVNI_TRACEDIR=elsewhere ovnitrace check
  [[ $output == *"elsewhere: cannot open the trace: No such file"* ]]
  run -2 ovnitrace check "$stream/stream.obs"
  [[ $output == *"is not a directory; a trace is the directory that holds loom.*" ]]
}

@test "a problem names its file, offset, event and rule" {
  forge a/1/1 "$start" 'OM[:5L,1' 'OM]:6L,1' OHe

  run -1 ovnitrace check "$trace"
  [ "${lines[0]}" = "$stream/stream.obs: byte 60: OM]: closes value 6 of type 1, but 5 is open, from byte 36 [mark]" ]
  [ "${lines[1]}" = "$trace: not valid: 1 problem" ]

  run -1 ovnitrace check --json "$trace"
  jq -e --arg file "$stream/stream.obs" '.valid == false and .streams == 1 and
    (.problems | map([.file, .offset, .rule, .repairable])) == [[$file, 60, "mark", false]]' <<<"$output"
}

@test "each bad stream is named, and the text stops at twenty" {
  for tid in $(seq 25); do forge "a/1/$tid" "$start"; done

  run -1 ovnitrace check "$trace"
  [ "${#lines[@]}" -eq 21 ]
  [[ ${lines[0]} == *"while the thread is running; try 'ovnitrace repair' [left-open]" ]]
  run -1 ovnitrace check --json "$trace"
  [ "$(jq '.problems | length' <<<"$output")" -eq 25 ]
}

@test "a directory without streams is not a trace, and a file is no directory" {
  mkdir "$trace"
  run -1 ovnitrace check "$trace"
  [[ ${lines[0]} == *"holds no streams [no-streams]" ]]
  touch file
  run -2 ovnitrace check file
}

@test "threads keep to their states" {
  events_refused left-open
  events_refused thread-state OHe
  events_refused thread-state "$start" "$start" OHe
  events_refused thread-state "$start" OHr OHe
  events_refused thread-state "$start" OHp OHe
  events_refused thread-state "$start" OHc OHc OHe
  events_refused thread-state "$start" OHc OHw OHr OHe
  events_refused thread-state "$start" OHp OAs:0 OHr OHe
  events_refused thread-state "$start" KCO OB. KCI OHe
  events_refused thread-state "$start" KCI OHe
  events_refused flush "$start" 'OF]' OHe
  events_refused flush "$start" 'OF[' 'OF[' OHe
  events_refused payload OHx OHe
  events_refused unknown-event "$start" OHz OHe
  events_refused unknown-event "$start" XYZ OHe
}

@test "marks are declared, not 0, and nest" {
  events_refused mark "$start" 'OM[:1L,3' OHe
  events_refused mark "$start" 'OM[:0L,1' OHe
  events_refused mark "$start" 'OM[:1L,2' OHe
  events_refused mark "$start" OM=:1L,1 OHe
  events_refused mark "$start" 'OM]:1L,1' OHe
  events_refused payload "$start" 'OM[:1L,1,0' OHe
  mapfile -t marks < <(yes 'OM[:1L,1' | head -512)
  events_refused nesting "$start" "${marks[@]}" 'OM[:1L,1' OHe
  forge a/1/1 "$start" "${marks[@]}" OHe
  assert_valid "$trace"
}

@test "the regions of a model nest, close, and need a running thread" {
  events_refused nesting "$start" 'MS[' 'MS[' 'MS]' 'MS]' OHe
  events_refused nesting "$start" 'MS[' 'MR]' OHe
  events_refused left-open "$start" 'MS[' OHe
  events_refused left-open "$start" VAp OHe
  events_refused thread-state "$start" OHc 'MS[' 'MS]' OHe
  events_refused thread-state "$start" VPp OHe
  events_refused payload "$start" VWC:1L,= OHe
  forge a/1/1 "$start" 'MS[' 'MS]' OHe
  edit 'del(.ovni.require.mpi)'
  refused model
}

@test "tasks are made before they run, and nest" {
  made=("$start" "VYc:1,=type" "VTc:1,1" "VTc:2,1" "VTC:3,1")
  events_refused task "${made[@]}" VTc:4,9 OHe
  events_refused task "${made[@]}" VTc:1,1 OHe
  events_refused task "${made[@]}" VTx:9,0 VTe:9,0 OHe
  events_refused task "${made[@]}" VTx:1,0 VTx:2,0 VTe:2,0 VTe:1,0 OHe
  events_refused task "${made[@]}" VTx:3,1 VTp:3,1 VTr:3,1 VTe:3,1 OHe
  events_refused task "$start" 6Yc:1,=type 6Tc:1,1 6Tx:1 6Te:1 6Tx:1 6Te:1 OHe
  events_refused nesting "$start" POc:1,=a POc:2,=b PQx:1 PQx:2 PQe:1 PQe:2 OHe
}

@test "a physical CPU runs one thread at a time" {
  events_refused cpu OHx:2,-1,0L OHe
  events_refused cpu "$start" OAr:0,7 OHe
  forge a/1/1 OHx@100:0,-1,0L OHp@200 OHr@400 OHe@500
  forge a/2/2 OHx@250:0,-1,0L OHe@350
  assert_valid "$trace"

  forge a/2/2 OHx@250:0,-1,0L OHe@450
  refused oversubscribed
  [[ ${lines[0]} == *"thread.1/stream.obs: byte 48: OHr: threads 2 and 1 would both run"* ]]
}

@test "a verdict that hangs on the order of one instant says so" {
  forge a/1/1 OHx@100:-1,-1,0L OAs@200:0 OHe@300
  forge a/1/2 OHx@50:0,-1,0L OHe@200
  run -1 ovnitrace check "$trace"
  [[ $output == *"note: another stream has an event at the same clock"* ]]
}

@test "clocks go forward, and streams start within an hour of the first" {
  events_refused clock "$start" OB.@5 OHe@2000
  forge a/1/1 OHx@1000:-1,-1,0L OHe
  forge a/1/2 OHx@3600000001000:-1,-1,0L OHe
  assert_valid "$trace"
  forge a/1/2 OHx@3600000001001:-1,-1,0L OHe
  refused hour
}

@test "clock offsets apply by host, and the table must be sound" {
  forge a.1/1/1 OHx@1000:-1,-1,0L OHe
  forge b.1/1/1 OHx@9000000000000:-1,-1,0L OHe
  refused hour
  offsets() { printf 'header\n%b' "$1" >"$trace/clock-offsets.txt"; }
  offsets '1 b -9000000000000 0 0\r\n'
  assert_valid "$trace"

  offsets '0 a -2000 0 0\n1 b -9000000000000 0 0\n'
  refused clock
  for rows in '' '1 c 5 5 0\n' '1 b 5 5 0\n2 b 5 5 0\n' '1 b 5\n'; do
    offsets "$rows"
    refused clock-offsets
  done
  offsets '1 b -9000000000000 0 0\n \n0 a 5 5 0\n'
  run -0 ovnitrace check "$trace"
  [[ ${lines[1]} == "note: the emulator stops reading clock-offsets.txt at line 3"* ]]
}

@test "a damaged stream.obs is refused" {
  forge a/1/1 "$start" OHe
  cp "$stream/stream.obs" whole
  for size in 0 5 20 47 4096; do
    cp whole "$stream/stream.obs"
    truncate -s "$size" "$stream/stream.obs"
    refused cut-event
  done
  echo "this is not a stream" >"$stream/stream.obs"
  refused header
  rm "$stream/stream.obs"
  refused missing-file
}

@test "a named pipe in place of a file does not hang the check" {
  forge a/1/1 "$start" OHe
  rm "$stream/stream.obs"
  mkfifo "$stream/stream.obs"
  run -1 timeout 60 ovnitrace check "$trace"
  mv "$stream/stream.obs" "$stream/stream.json"
  run -2 timeout 60 ovnitrace check "$trace"
}

@test "an event larger than any buffer is passed over" {
  forge a/1/1 "$start" 'OU]:='
  # Raises the jumbo's length to 1 MiB.
  printf '\x10' | dd of="$stream/stream.obs" bs=1 seek=50 conv=notrunc status=none
  truncate -s +1M "$stream/stream.obs"
  "$programs/forge_stream" OHe@9000 | tail -c 12 >>"$stream/stream.obs"
  assert_valid "$trace"
}

# bats test_tags=slow
@test "each stream says who it is, and the streams agree" {
  metadata_refused metadata '.version = 2'
  metadata_refused metadata 'del(.ovni.part)'
  metadata_refused metadata '.ovni.part = "cpu"'
  metadata_refused metadata '.ovni.pid = 0'
  metadata_refused metadata '.ovni.loom = "a/b"'
  metadata_refused metadata 'del(.ovni.lib.commit)'
  metadata_refused metadata 'del(.ovni.require)'
  metadata_refused metadata '.ovni.app_id = 2'
  metadata_refused metadata 'del(.ovni.app_id) | .ovni.pid = 2'
  metadata_refused unfinished '.ovni.finished = true'
  metadata_refused duplicate-thread '.ovni.tid = 1'
  metadata_refused rank '.ovni.rank = 0'
  metadata_refused rank '.ovni += {pid: 2, rank: 0, nranks: 1}'
  metadata_refused cpu-list '.ovni.loom_cpus = [{index: 1, phyid: 0}]'
  metadata_refused cpu-list '.ovni.loom_cpus = [{index: 3, phyid: 3}]'
  metadata_refused cpu-list 'del(.ovni.loom_cpus) | .ovni.loom = "b"'
  metadata_refused model '.ovni.require.mpi = "1.1.0"'
  metadata_refused mark-type '.ovni.mark["100"] = .ovni.mark["1"]'
  metadata_refused mark-type '.ovni.mark["1"].title = "Other"'
  metadata_refused mark-type '.ovni.mark["1"].chan_type = "single"'
  metadata_refused mark-type '.ovni.mark["1"].labels["1"] = "uno"'
  metadata_refused mark-type '.ovni.mark["1"].labels["4294967297"] = "one"'
  metadata_refused mark-type '.ovni.mark["1"].labels["2"] = "x" * 512'
}

@test "JSON that only a lenient parser takes is refused" {
  for change in 's/"app_id": 1/&, &/' 's/forged/a\tb/' 's/"pid": 1/"pid": 01/' 's/forged/\\ud800/' 2q d; do
    forge a/1/1 "$start" OHe
    sed -i "$change" "$stream/stream.json"
    refused json
  done
  [[ ${lines[0]} == *"the file is empty; try 'ovnitrace repair' [json]" ]]
}

@test "a trace's own text reaches the terminal escaped" {
  forge a/1/1 "$start" OHe
  edit '.ovni.require.mpi = "\u001b[2J"'
  run -1 ovnitrace check "$trace"
  [[ $output == *'\x1b[2J'* ]]
}

# bats test_tags=slow
@test "seeded mutations get the emulator's verdict" {
  needs ovniemu
  forge_every_model
  agrees_on_mutations "$trace" "${MUTATIONS:-200}"
}
