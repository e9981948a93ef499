#!/usr/bin/env bats
# Heph traces, as ovni traces.
load common
load described
load export

epoch='75d11d4d 00000017 0005 65706f6368 165845e91214ec90'
example='c1fc1fb7 0000005b 00000000 00000000 0000000000000001 0000000000000064 00000000000000c8
  0008 4d79206576656e74 0004 54657374 01 000000000000007b
  0005 5465737432 83 0002 405edd2f1a9fbe77 4088a80000000000'
read_call='c1fc1fb7 00000047 00000007 00000001 0000000000000000 00000000000007d0 0000000000001388
  0004 72656164 0003 726574 02 ffffffffffffffff 0004 70617468 04 0002 2f61'

bytes() {
  tr -d ' \n' <<<"$*" | tr a-f A-F | basenc -d --base16
}

string() {
  printf '%04x%s' "${#1}" "$(printf %s "$1" | basenc -w 0 --base16)"
}

# event STREAM COUNTER SUBSTREAM START END DESCRIPTION [ATTRIBUTES], in hexadecimal.
event() {
  local body
  body=$(printf '%08x%08x%016x%016x%016x' "${@:1:5}")$(string "$6")${7// /}
  printf 'c1fc1fb7%08x%s' $((${#body} / 2 + 8)) "$body"
}

# Prints the imported events as: tid, depth, start, end and name.
events() {
  ovnitrace dump --json 2>/dev/null | jq -r 'select(.type == "call") |
    "\(.tid) \(.depth) \(.clock_ns) \(.clock_ns + .duration_ns) \(.name)"' | sort -k1,1n -k3,3n -k2,2n
}

attributes() {
  ovnitrace dump --json | jq -r '.values.attributes // empty'
}

# refuses MESSAGE HEX...
refuses() {
  bytes "${@:2}" >bad.heph
  run -2 ovnitrace import --format heph -o out bad.heph
  [[ $output == "ovnitrace: bad.heph: "*"$1"* ]] || return
  [ "$(ls -A)" = bad.heph ]
}

@test "the format's example packets encode byte for byte" {
  cmp <("$programs/heph_vectors") <(bytes "$epoch" "$example" "$read_call")
}

@test "the format's example packets decode" {
  bytes "$epoch" "$example" "$read_call" >in.heph
  run -0 ovnitrace import --format heph -o "$trace" in.heph
  [ -z "$output" ]
  assert_valid "$trace"
  [ "$(events)" = $'1 0 100 200 My event\n2 0 2000 5000 read' ]
  [ "$(attributes)" = $'{"Test":123,"Test2":[123.456,789]}\n{"ret":-1,"path":"/a"}' ]

  # The export counts from the first event, which is 100 ns after the epoch.
  ovnitrace export -f heph -o - | head -c 23 | cmp - <(bytes "${epoch%90}f4")
}

@test "every attribute type is read, and unknown options are skipped" {
  hex="$(string u)01 ffffffffffffffff $(string i)02 8000000000000000"
  hex+="$(string d)03 7ff0000000000000 $(string s)04 0003 22ff00"
  hex+="$(string U)81 0001 0000000000000005 $(string I)82 0002 fffffffffffffffe 0000000000000001"
  hex+="$(string D)83 0000 $(string S)84 0002 $(string a) $(string '')"
  bytes "$(event 0 0 0 1 2 all "$hex")" "75d11d4d 0000000e $(string new) 00" >in.heph
  ovnitrace import - <in.heph
  assert_valid "$trace"
  [ "$(attributes)" = '{"u":18446744073709551615,"i":-9223372036854775808,"d":"Infinity","s":"\"\\xff\\x00","U":[5],"I":[-2,1],"D":[],"S":["a",""]}' ]
}

@test "events are put in order, and those that cross get another thread" {
  bytes "$(event 0 0 0 20 30 child)$(event 0 1 0 20 30 same)$(event 0 2 0 10 50 parent)" \
    "$(event 0 3 0 40 60 crossing)$(event 0 4 0 50 50 instant)" >in.heph
  ovnitrace import in.heph
  assert_valid "$trace"
  [ "$(events)" = '1 0 10 50 parent
1 1 20 30 same
1 2 20 30 child
1 0 50 50 instant
2 0 40 60 crossing' ]
}

# packets PROGRAM: the events that a Python expression lists as (stream, substream, start, end, text).
packets() {
  python3 -c '
import struct, sys
counters = {}
for stream, substream, start, end, text in eval(sys.argv[1]):
    counters[stream] = counters.get(stream, -1) + 1
    body = struct.pack(">IIQQQH", stream, counters[stream], substream, start, end, len(text)) + text.encode()
    sys.stdout.buffer.write(struct.pack(">II", 0xC1FC1FB7, len(body) + 8) + body)' "$1"
}

@test "the actors of a stream share its thread, and keep their ids" {
  needs python3
  packets '[(s, a, t + 10 * a, t + 10 * a + 5, "run") for s in (1, 2) for t in (0, 10**6) for a in range(1, 501)]' >in.heph
  ovnitrace import in.heph
  assert_valid "$trace"
  [ "$(count_streams "$trace")" -eq 2 ]
  ovnitrace dump --json | jq -es 'map(select(.type == "call")) | length == 2000 and
    all(.clock_ns % 1000000 == 10 * .values.substream)'
}

@test "thousands of actors that are suspended at once take few threads, and keep their times" {
  needs python3
  packets '[(1, a, a, 10000 + 3 * a, "actor %d" % (a % 7)) for a in range(1, 3001)]' >in.heph
  ovnitrace import in.heph
  ovnitrace check
  (($(count_streams "$trace") <= 50))
  ovnitrace report --json | jq -e '.parallelism.slices | max <= 1'
  ovnitrace dump --json | jq -es 'map(select(.type == "call")) | length == 3000 and
    all(.values.substream as $a | .clock_ns == $a and .duration_ns == 10000 + 2 * $a and .name == "actor \($a % 7)")'

  rm -r "$trace"
  packets '[(1, a, a, 10000 + 3 * a, "actor") for a in range(1, 101)]' | ovnitrace import -
  assert_valid "$trace"
}

# bats test_tags=slow
@test "what import writes can be read, however many, long or deep its events are" {
  needs python3
  packets '[(0, 0, i, i + 1, "%0500d" % i) for i in range(20000)]' | ovnitrace import -o long -
  ovnitrace top --json long | jq -e '.calls | length == 20000'
  packets '[(0, 0, i, 10**6 - i, "deep") for i in range(30000)]' | ovnitrace import -o deep -
  [ "$(count_calls deep deep)" -eq 30000 ]

  packets '[(0, 0, i, i + 1, "%d" % i + "\x22" * 500) for i in range(70000)]' >in.heph
  run -2 ovnitrace import -o huge in.heph
  [[ $output == *"in.heph: its different descriptions pass the limit of 64 MiB in all" ]]
  [ ! -e huge ]
}

@test "a double keeps every digit" {
  bytes "$(event 0 0 0 1 2 a "$(string x)83 0004 3ff0000000000001 433ffffffffffffd 3fb999999999999a 0000000000000001")" |
    ovnitrace import -
  [ "$(attributes)" = '{"x":[1.0000000000000002,9007199254740989,0.1,4.94065645841247e-324]}' ]
}

@test "deep nesting, late streams and long or empty descriptions stay valid" {
  {
    for depth in $(seq 520); do
      printf 'c1fc1fb7 0000002a 00000000 00000000 %016x %016x %016x 0000' 0 "$depth" $((2000 - depth))
    done
    event 1 0 0 90000000000000 90000000000001 "$(printf '\t%.0s' {1..600})"
  } >hex
  bytes "$(<hex)" >in.heph
  ovnitrace import in.heph
  assert_valid "$trace"
  [ "$(events | wc -l)" -eq 521 ]
}

@test "gaps in the counters are reported, but not disorder, repeats or a wrap" {
  bytes "$(for counter in 0 1 5 7; do event 1 $counter 0 1 2 a; done)" \
    "$(for counter in 2 0 1 1; do event 2 $counter 0 1 2 a; done)" \
    "$(for counter in 4294967294 4294967295 0 1; do event 3 $counter 0 1 2 a; done)" >in.heph
  run -0 ovnitrace import in.heph
  [ "$output" = "ovnitrace: in.heph: warning: gaps in the counter of stream 1: 4 events are missing" ]
  run -0 ovnitrace top
  [[ $output == *"4 events"*lost* ]]
}

@test "export and import keep every call of a real run" {
  trace_sample
  ovnitrace export -f heph -o - | ovnitrace import -o back -
  assert_valid back
  for directory in "$trace" back; do
    ovnitrace dump --json "$directory" | jq -c 'select(.type == "call" and .mark_type != 0) |
      del(.loom, .clock_ns, .site, .stack, .file, .to_file, .values.attributes)' | sort >"${directory##*/}.calls"
  done
  [ "$(wc -l <ovni.calls)" -gt 120 ]
  diff ovni.calls back.calls
}

@test "export and import keep the count of lost calls" {
  describe_story
  ovnitrace export -o out.heph
  run -0 ovnitrace import -o back out.heph
  [[ $output == *"10 events are missing" ]]
}

@test "a file cut at any byte keeps the events before the cut, and names the offset" {
  bytes "$epoch" "$example" "$read_call" >whole.heph
  for size in 115 117 118 121 122 150 184; do
    rm -rf "$trace"
    head -c $size whole.heph >cut.heph
    run -1 ovnitrace import cut.heph
    [ "$output" = "ovnitrace: cut.heph: packet at byte 114 is cut short; keeping the events before it" ]
    [ "$(events)" = '1 0 100 200 My event' ]
  done
  assert_valid "$trace"
}

@test "a foreign or damaged file is refused, with the offset" {
  refuses 'not a Heph trace: unknown magic 0x7b227472 at byte 0' 7b2274726163654576656e7473
  refuses 'not a Heph trace: unknown magic 0xc1fc1fc1 at byte 0' c1fc1fc1 00000000
  refuses 'damaged Heph trace: unknown magic 0x00 at byte 114' "$epoch" "$example" 00
  refuses 'holds no events'
  refuses 'holds no events' "$epoch"
  refuses 'byte 23 is cut short' "$epoch" c1fc1fb7 ffffffff
  refuses 'byte 23 is smaller than its fixed fields' "$epoch" c1fc1fb7 00000000
  refuses 'byte 0 has a field that runs past its end' 75d11d4d 00000010 "$(string epoch)" 00
  refuses 'byte 0 has a field that runs past its end' "$(event 0 0 0 1 2 a "$(string x)81 ffff 00")"
  refuses 'byte 0 has an attribute of unknown type 0x80' "$(event 0 0 0 1 2 a "$(string x)80 0000")"
  refuses 'byte 23 holds an event that ends before it starts' "$epoch" "$(event 0 0 0 2 1 a)"
  refuses 'byte 0 holds a time more than' "$(event 0 0 0 1 -1 a)"
  run -2 timeout 20 ovnitrace import /dev/zero
}

@test "an import does not replace a recorded trace" {
  describe_story
  bytes "$example" >in.heph
  run -2 ovnitrace import in.heph
  [[ $output == "ovnitrace: ovni: exists"* ]]
  [ "$(count_streams "$trace")" -eq 2 ]
}

@test "an export does not replace the imported trace that it reads" {
  bytes "$example" | ovnitrace import -
  run -2 ovnitrace export -f ctf -o ovni
  [ "$(count_streams "$trace")" -eq 1 ]
}

# bats test_tags=slow
@test "a mutated export is refused or gives a valid trace" {
  describe_story
  ovnitrace export -o whole.heph
  size=$(stat -c %s whole.heph) imported=0 RANDOM=1
  for _ in $(seq 80); do
    rm -rf out
    cp whole.heph in.heph
    printf -v byte '\\x%02x' $((RANDOM % 2 ? RANDOM % 4 : RANDOM % 256))
    offset=$((RANDOM % size))
    printf %b "$byte" | dd of=in.heph bs=1 seek=$offset conv=notrunc status=none
    run ovnitrace import -o out in.heph
    if [ "$status" -eq 2 ]; then
      [[ $output == *"at byte "* ]]
    else
      ovnitrace check out
      imported=$((imported + 1))
    fi
  done
  ((imported > 0 && imported < 80))
}
