#!/usr/bin/env bats
# Opening and reading traces: the format, scale, clock offsets and damage.
load common
load described

one_stream() {
  write_trace <<<$'stream 7 7\nstart\nshort write 1 5 5\nend'
  stream=$trace/loom.host/proc.7/thread.7
}

two_hosts() {
  write_trace <<<$'stream 1 1 alpha.0\nat 5000\nstart\nend\nstream 1 1 beta.0\nat 9000\nstart\nend'
}

clocks() {
  ovnitrace dump --raw "$trace" | awk '{ printf "%s%s", (NR > 1 ? " " : ""), $1 }'
}

# Every way of reading ends with status 2 and this one message.
assert_refused() {
  local reader
  for reader in dump "dump --raw" top "top --raw"; do
    # shellcheck disable=SC2086 # A command and its option.
    run -2 --separate-stderr timeout 60 ovnitrace $reader "$trace"
    # shellcheck disable=SC2053,SC2154 # A pattern; `run` sets the variable.
    [[ $stderr == ovnitrace:\ $1 ]] || { echo "$reader: $stderr" && return 1; }
  done
}

@test "the specification's example events encode and decode byte for byte" {
  write_trace <<EOF
stream 1 1
at 0x00114395b5b0c158
event OHx 00000000ffffffff0000000000000000
at 0x0012d0961a4bc1eb
jumbo VYc 0100000074657374747970653100
at 0x0012d0961dcfc501
end
EOF
  start=0f4f487858c1b0b59543110000000000ffffffff0000000000000000
  jumbo=13565963ebc14b1a96d012000e0000000100000074657374747970653100
  end=004f486501c5cf1d96d01200
  [ "$(od -An -v -tx1 "$trace"/*/*/*/stream.obs | tr -d ' \n')" = "6f766e6901000000$start$jumbo$end" ]

  run -0 ovnitrace dump --raw "$trace"
  name=loom.host/proc.1/thread.1
  [ "${lines[0]}" = "$((0x00114395b5b0c158))  OHx  $name  thread starts: CPU 0, creator -1, tag 0x0" ]
  [ "${lines[1]}" = "$((0x0012d0961a4bc1eb))  VYc  $name  task type 1 is named \"testtype1\"" ]
  [ "${lines[2]}" = "$((0x0012d0961dcfc501))  OHe  $name  thread ends" ]
}

@test "the table and the number formatting agree with plain models" {
  "$programs/helper_properties"
}

# bats test_tags=slow
@test "3,000 interleaved streams merge in time order with 32 descriptors" {
  awk 'BEGIN { for (t = 1; t <= 3000; t++)
    printf "stream 1 %d\nat %d\nstart\nshort write 1 1 1 150\nend\n", t, 99990000 + t * 7919 % 3001 }' | write_trace
  (ulimit -n 32 && ovnitrace dump --raw "$trace") | cut -c 1-10 >printed
  [ "$(wc -l <printed)" -eq $((3000 * 452)) ]
  LC_ALL=C sort -c printed
}

# bats test_tags=slow
@test "a trace of 150 MB is read in 60 MB of address space" {
  write_trace <<<$'stream 1 1\nstart\nshort write 1 1 1 2000000\nend'
  ulimit -v 60000
  [ "$(count_calls "$trace" write)" -eq 2000000 ]
  [ "$(ovnitrace dump "$trace" | grep -c write)" -eq 2000000 ]
}

@test "a jumbo larger than any buffer is passed on, with the events after it" {
  write_trace <<<$'stream 7 7\nstart'
  { printf '\x13OB.\0\0\0\0\1\0\0\0\0\0\x40\0' && head -c 4194304 /dev/zero; } >>"$(find "$trace" -name stream.obs)"
  write_trace <<<$'stream 7 7\nat 5000000000\nend'
  run -0 ovnitrace top --raw "$trace"
  [ "$(xargs <<<"$output")" = "OB. 1 OHe 1 OHx 1" ]
}

@test "the trace is found by default, through OVNI_TRACEDIR, and from one stream's directory" {
  one_stream
  ovnitrace dump | grep -q write
  mv ovni other
  OVNI_TRACEDIR=other ovnitrace dump | grep -q write
  ovnitrace dump other/loom.host/proc.7/thread.7/ | grep -q write
  run -2 ovnitrace dump
  [ "$output" = "ovnitrace: ovni: cannot open the trace: No such file or directory; 'ovnitrace run -- COMMAND' records one" ]
}

@test "a late stream's filler does not move the start of the trace" {
  write_trace <<<$'stream 1 1\nat 1000\nrecord 0\nat 9000000\nstart\ncall sync\nend'
  [ "$(of_calls .time_ns)" = 1000 ]
}

@test "clock offsets are applied, however the file was saved" {
  two_hosts
  [ "$(clocks)" = "5000 6000 9000 10000" ]
  header='rank hostname offset_median offset_mean offset_std'
  for text in \
    "$header\n0 alpha 0 0.0 0.0\n1 beta -3500 -3400.5 2.0\n" \
    "\xef\xbb\xbf$header\r\n\r\n  1\tBeta\t-3500\t0\t0  \r\n\r\n" \
    "Offsets of the run\n\n$header\n# by hand\n1 beta.example.org -3.5e3 0 0" \
    "1 beta -3500 0 0\n" \
    $'```\n1 beta −3500.000 0 0\n```\n' \
    "$header as the median from host alpha\n1 beta -3500 0 0\n" \
    "$header, in ns\n1\tbeta\t-3500\t0\t0\n" \
    "job 7: rank host mean median std\n1 beta 0 -3500 0\n" \
    "Median clock offsets per host\n1 beta -3500 0 0\n" \
    '"Offset Median","Hostname"\r-3500,"beta"\r,\r'; do
    printf '%b' "$text" >"$trace/clock-offsets.txt"
    [ "$(clocks)" = "5000 5500 6000 6500" ]
  done
}

@test "an ambiguous or impossible clock offset is refused" {
  two_hosts
  printf 'h\n1 beta -3,500 0 0\n' >"$trace/clock-offsets.txt"
  assert_refused "*clock-offsets.txt: line 2: the median '-3,500' is not a number*"
  printf 'h\n1 beta -350.000 0 0\n' >"$trace/clock-offsets.txt"
  assert_refused "*line 2: the point in the median '-350.000' may mark thousands or decimals*"
  printf 'h\n1 beta 1 0 0\n2 beta 2 0 0\n' >"$trace/clock-offsets.txt"
  assert_refused "*line 3: host 'beta' already has an offset on line 2"
  printf 'h\n1 beta 1 000 0 0\n' >"$trace/clock-offsets.txt"
  assert_refused "*line 2: has 6 columns, not 5"
  printf 'rank,host,median,mean,std,runs\n1,beta,,7,0,9\n' >"$trace/clock-offsets.txt"
  assert_refused "*line 2: has 5 columns, not 6"
  printf 'h\n1 beta -9001 0 0\n' >"$trace/clock-offsets.txt"
  assert_refused "*event at byte 8 has a negative clock after the offset*"
}

@test "an offset for a host with no stream draws a warning" {
  two_hosts
  printf 'h\n1 bta 5 0 0\n' >"$trace/clock-offsets.txt"
  run -0 ovnitrace top "$trace"
  [[ ${lines[0]} == *"warning: line 2: no stream is from host 'bta'" ]]
}

@test "damaged events are refused with the file, the offset and the cause" {
  one_stream
  cp "$stream/stream.obs" whole
  head -c -1 whole >"$stream/stream.obs"
  assert_refused "$stream/stream.obs: event at byte 112 is cut short; try 'ovnitrace repair'"
  { cat whole && printf '\x13OB.\0\0\0\0\1\0\0\0\xff\xff\xff\xff'; } >"$stream/stream.obs"
  assert_refused "*event at byte 124 is cut short*"
  truncate -s 8G "$stream/stream.obs"
  assert_refused "*event at byte 124 has 4294967311 bytes, above the limit of 64 MiB"
  cp whole "$stream/stream.obs"
  truncate -s 100G "$stream/stream.obs"
  assert_refused "*has zeros in place of the event at byte 124*"
  echo "some text" >"$stream/stream.obs"
  assert_refused "*stream.obs: is not an ovni stream*"
  : >"$stream/stream.obs"
  assert_refused "*stream.obs: is empty*"
  rm "$stream/stream.obs"
  assert_refused "*stream.obs: cannot read: No such file or directory"
}

@test "damaged metadata is refused" {
  one_stream
  echo '{"version": 3, "ovni": ' >"$stream/stream.json"
  assert_refused "$stream/stream.json: is not valid JSON at byte *"
  head -c 100000 /dev/zero | tr '\0' '[' >"$stream/stream.json"
  assert_refused "*is not valid JSON at byte *"
  echo '{"version": 2}' >"$stream/stream.json"
  assert_refused "*is of version 2; only version 3 can be read"
  echo '{"version": 3, "ovnitrace": {"format": 2}}' >"$stream/stream.json"
  assert_refused "*need a newer ovnitrace"
  truncate -s 100G "$stream/stream.json"
  assert_refused "*is larger than the limit of 64 MiB"
  rm "$stream/stream.json"
  assert_refused "$trace: holds no ovni stream*"
}

@test "a FIFO in place of any file is refused, not waited for" {
  for name in loom.host/proc.7/thread.7/stream.{json,obs} clock-offsets.txt; do
    rm -rf "$trace"
    one_stream
    rm -f "$trace/$name"
    mkfifo "$trace/$name"
    assert_refused "$trace/$name: cannot read: not a regular file"
  done
}

@test "links are followed, but not in circles or out to the directories above" {
  one_stream
  mkdir joined
  ln -s ../ovni joined/first
  ln -s ../ovni joined/again
  ln -s self joined/self
  ln -s .. "$stream/up"
  ln -s "$BATS_TEST_TMPDIR" joined/above
  cp -r ovni beside
  [ "$(count_calls joined write)" -eq 1 ]
}

@test "a malformed record, a short mark and endless nesting are refused" {
  write_trace <<<$'stream 1 1\nstart\nenter read\njumbo OU] 014005\nevent OM] 46000000000000005a000000'
  run -2 ovnitrace top "$trace"
  [[ $output == *"stream.obs: event at byte 60 holds a malformed record" ]]
  rm -r "$trace"
  write_trace <<<$'stream 1 1\nstart\nevent OM[ 0100'
  run -2 ovnitrace top "$trace"
  [[ $output == *"event at byte 36 is a mark whose payload is not 12 bytes" ]]
  rm -r "$trace"
  { echo 'stream 1 1' && yes 'enter read' | head -n 5000; } | write_trace
  run -2 ovnitrace top "$trace"
  [[ $output == *"nests calls deeper than the limit of 4096" ]]
}
