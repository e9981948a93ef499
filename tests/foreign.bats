#!/usr/bin/env bats
# Traces that other tools wrote or edited.
load common
load forge

# verdict STATUS: that of check, and of the emulator where it is installed.
verdict() {
  run "-$1" ovnitrace check "$trace"
  have ovniemu || return 0
  local theirs=0
  ovniemu -l "$trace" 2>/dev/null || theirs=1
  [ "$theirs" -eq "$1" ]
}

# with_member STATUS TEXT: the verdict once the metadata starts with that text.
with_member() {
  forge a/1/1 "$start" OHe
  printf '{%s%s\n' "$2" "$(tail -c +2 "$stream/stream.json")" >edited
  mv edited "$stream/stream.json"
  verdict "$1"
}

# with_offsets STATUS FORMAT [ARGUMENT]
with_offsets() {
  # shellcheck disable=SC2059
  printf "$2" "${@:3}" >"$trace/clock-offsets.txt"
  verdict "$1"
}

@test "check reads JSON as the emulator does" {
  with_member 1 '"x": 0e1,'
  with_member 1 '"x": -01,'
  with_member 1 '"x": [1e999],'
  with_member 1 '"x": "\u12g4",'
  with_member 1 '"x\u0000y" : 1,'
  with_member 1 '"x": [1,],'
  with_member 1 '"x": {"y": 1,},'
  with_member 1 '/* never closed'
  with_member 0 '"x": [0, -0, 0.5e01, 1e-999, 10, "\u0000", "\\u", "// é /*"],'
  with_member 0 $'/* a "remark */ // and another\n'
  ovnitrace top
  ovnitrace snapshot -o copy
  cp "$stream/stream.json" before
  ovnitrace repair
  cmp before "$stream/stream.json"
}

@test "a byte order mark is refused, and repair takes it away" {
  forge a/1/1 "$start" OHe
  edit '.mine = "kept"'
  sed -i '1s/^/\xef\xbb\xbf/' "$stream/stream.json"
  verdict 1
  [[ $output == *"byte order mark"*"try 'ovnitrace repair'"* ]]
  ovnitrace repair
  assert_valid "$trace"
  jq -e '.mine == "kept"' "$stream/stream.json"
}

@test "check reads clock offsets as the emulator does" {
  forge a/1/1 "$start" OHe
  with_offsets 1 'header\n0.0 a 0 0 0\n'
  with_offsets 1 'header\n1e0 a 0 0 0\n'
  with_offsets 1 'header%01100d\n0 a 0 0 0\n' 0
  with_offsets 0 'header\n0a 0 0 0\n'
  with_offsets 0 'header\n0 a 0 0 0%1100s\n' ''
  with_offsets 0 'header\r\n-3 a 1e1 0 0 remark\r\n'
}

@test "snapshot, merge and repair keep every digit of a double" {
  local numbers='[1.0000000000000002,9007199254740989,0.7000000000000001,1e+300]' copy
  forge a/1/1 "$start" OHe
  sed -i "1s/{/{\"mine\": $numbers, /" "$stream/stream.json"
  ovnitrace snapshot -o copy
  ovnitrace merge -o merged "$trace"
  sed -i 's/"finished": 1,//' "$stream/stream.json"
  ovnitrace repair --force
  for copy in copy merged "$trace"; do
    [[ $(cat "$copy"/*/*/*/stream.json | tr -d ' \t\n') == *"$numbers"* ]]
  done
}

@test "a trace of ovni 1.10 or older is called so" {
  local command name
  for name in thread.7.obs thread.7; do
    rm -rf "$trace"
    mkdir -p "$trace/loom.a/proc.7"
    "$programs/forge_stream" "$start" OHe >"$trace/loom.a/proc.7/$name"
    echo '{"version": 2}' >"$trace/loom.a/proc.7/metadata.json"
    for command in check repair top report 'export -o out.json' 'snapshot -o copy'; do
      # shellcheck disable=SC2086
      run ! ovnitrace $command
      [[ $output == *"layout of ovni 1.10 or older"* ]]
    done
  done
  forge a/1/1 "$start" OHe
  run -0 ovnitrace top
  [[ $output == *"a part is left out"*"ovni 1.10"* ]]
}

@test "a trace of the other byte order is called so, and left alone" {
  forge a/1/1 "$start" OHe
  printf 'ovni\0\0\0\1' | dd of="$stream/stream.obs" conv=notrunc status=none
  before=$(fingerprint "$trace")
  for command in check repair top dump; do
    run ! ovnitrace "$command"
    [[ $output == *"stream.obs"*"the other byte order"* ]]
  done
  [ "$(fingerprint "$trace")" = "$before" ]
}

forge_unsorted() {
  forge a/1/1 OHx@100:-1,-1,0L 'OM[@300:1L,1' 'OM]@400:1L,1' 'OU[@900' 'OM]@700:2L,1' 'OM[@200:2L,1' \
    'OU]@910' 'OU[@950' 'OM[@150:3L,1' 'OM]@800:3L,1' 'OU]@960' OHe@1000
  forge a/1/2 OHx@110:-1,-1,0L 'OM[@500:1L,1' 'OM]@750:1L,1' OHe@990
}

@test "a region that awaits ovnisort has its true duration" {
  forge_unsorted
  run -0 --separate-stderr ovnitrace dump --json
  [ -z "$stderr" ]
  jq -es 'map(select(.type == "call") | [.tid, .clock_ns, .duration_ns]) ==
    [[1, 300, 100], [1, 200, 500], [2, 500, 250], [1, 150, 650]]' <<<"$output"
  [ "$(event_names "$trace/loom.a/proc.1/thread.1")" = 'OHx OM[ OM] OU[ OM] OM[ OU] OU[ OM[ OM] OU] OHe' ]
}

# bats test_tags=slow
@test "every reader says of an unsorted trace what it says after ovnisort" {
  needs ovnisort
  forge_unsorted
  # Long enough for several fills of a reader's buffer.
  mapfile -t words < <(for ((at = 2000; at < 300000; at += 100)); do
    printf '%s\n' "OM[@$((at + 20)):1L,1" "OM]@$((at + 40)):1L,1" "OU[@$((at + 90))" "OM=@$((at + 30)):$at"L,2 "OU]@$((at + 90))"
  done)
  forge a/1/3 "$start" "${words[@]}" OHe
  for side in before after; do
    {
      ovnitrace dump
      ovnitrace top
      ovnitrace report
      ovnitrace export -f chrome -o -
      ovnitrace export -f paraver -o "$side.paraver"
      cat "$side.paraver/thread.prv"
    } >"$side" 2>&1
    ovnisort "$trace"
  done
  assert_valid "$trace"
  diff before after
}
