#!/usr/bin/env bats
load common
load forge

hour=3600000000000

# host TRACE LOOM START [WALL_OFFSET [BOOT_ID]]: a trace of pid 7, alive for 10 ns.
host() {
  trace=$1
  forge "$2/7/7" "OHx@$3:-1,-1,0L" OHe
  [ -z "${4-}" ] || edit ".ovni.app_id = 7 |
    .ovnitrace = {format: 1, wall_offset_ns: \"$4\", boot_id: \"${5-$2}\"}"
}

table() {
  printf 'rank hostname median mean std\n%b\n' "$2" >"$1/clock-offsets.txt"
}

# Prints each thread's stream and start, relative to the first, in time order.
starts() {
  ovnitrace dump --raw "$1" | awk '$2 == "OHx" {
    if (!count++) first = $1
    sub(/^loom\./, "", $3); sub(/\/thread.*/, "", $3)
    printf "%s%s@%.0f", (count > 1 ? " " : ""), $3, $1 - first }'
}

@test "traces of real runs keep all their calls" {
  echo text >file
  preloaded OVNI_TRACEDIR=one cat file
  preloaded OVNI_TRACEDIR=two cat file file
  before=$(fingerprint one)

  run -0 ovnitrace merge -o all one two
  [ -z "$output" ]
  assert_valid all
  [ "$(count_calls all open)" -eq 3 ]
  [ "$(fingerprint one)" = "$before" ]
  [ ! -e all/clock-offsets.txt ]
}

@test "hosts without a table are aligned by wall time" {
  host one a 5000 1700000000000000000
  host two b $((5 * hour)) $((1700000000000000000 - 5 * hour + 5300))
  for order in "one two" "two one"; do
    rm -rf all
    # shellcheck disable=SC2086 # Two words.
    run -0 ovnitrace merge -o all $order
    assert_valid all
    [ "$(starts all)" = "a/proc.7@0 b/proc.7@300" ]
  done
}

@test "a job's table beats wall time, whichever hosts hold it" {
  host one a 5000 1700000000000000000
  host two b $((5 * hour)) 1600000000000000000
  table one "0 a 0 0 0\n1 b $((5070 - 5 * hour)) 0 0"
  run -0 ovnitrace merge -o all two one
  [ -z "$output" ]
  assert_valid all
  [ "$(starts all)" = "a/proc.7@0 b/proc.7@70" ]

  cp one/clock-offsets.txt two
  run -0 ovnitrace merge -o again two one
  [ -z "$output" ]
  [ "$(starts again)" = "a/proc.7@0 b/proc.7@70" ]
}

@test "only a row for a host of no input draws a warning, whatever the header adds" {
  host one a 5000 1700000000000000000
  host two b 9000 1700000000000000000
  printf '%s\n' 'rank hostname median mean std of job 7' '0 a 0 0 0' '1 b -3930 0 0' '2 c 5 0 0' \
    >one/clock-offsets.txt
  run -0 ovnitrace merge -o all one two
  [ "$output" = "ovnitrace: one/clock-offsets.txt: warning: line 4: no stream is from host 'c'" ]
  [ "$(starts all)" = "a/proc.7@0 b/proc.7@70" ]
}

@test "two jobs keep their own tables, and wall time joins them" {
  host one a 5000 1700000000000000000
  host two c 1000 1700000000000004100
  host two d 9000 1
  table two '0 c 0 0 0\n1 d -7990 0 0'
  run -0 ovnitrace merge -o all one two
  assert_valid all
  [ "$(starts all)" = "a/proc.7@0 c/proc.7@100 d/proc.7@110" ]
}

@test "runs that are days apart stay so, within the emulator's hour" {
  host new a 5000 $((1700000000000000000 + 50 * hour))
  host old b 5000 1700000000000000000
  run -0 ovnitrace merge -o all new old
  assert_valid all
  [ "$(starts all)" = "b/proc.7@0 a/proc.7@$((50 * hour))" ]
}

@test "a pid that two traces of one host have gets an alias" {
  host one a 5000 1700000000000000000
  host two a 6000 1700000000000000020
  run -0 ovnitrace merge -o all one two
  assert_valid all
  [ "$(starts all)" = "a/proc.7@0 a/proc.4194311@1000" ]
}

@test "two machines of one name become two hosts" {
  host one a.x 5000 1700000000000000000 first
  host two a.x 1000 1700000000000004200 second
  run -0 ovnitrace merge -o all one two
  [[ $output == *"now as 'a-2'" ]]
  assert_valid all
  [ "$(starts all)" = "a.x/proc.7@0 a-2.x/proc.7@200" ]
}

@test "runs that cannot share a loom get one each" {
  host one a 5000
  edit '.ovni += {rank: 0, nranks: 1}'
  host two a 6000
  run -0 ovnitrace merge -o all one two
  assert_valid all
  [ "$(starts all)" = "a/proc.7@0 a.2/proc.7@1000" ]
}

@test "hosts that nothing aligns draw a warning" {
  host one a 5000
  host two b $((5 * hour))
  run -0 ovnitrace merge -o all one two
  [[ $output == *"warning: nothing ties the clock of host 'b' to that of 'a'"* ]]
  assert_valid all
}

@test "traces that disagree on a mark type leave no output" {
  host one a 5000
  host two a 6000
  edit '.ovni.mark["1"].title = "Other"'
  run -1 ovnitrace merge -o all one two
  [[ $output == *"mark type 1 has two titles"* ]]
  [ "$(ls -A)" = $'one\ntwo' ]
}

@test "a trace is not merged with its copy, its snapshot or a merge that holds it" {
  ovnitrace run -o real -- true
  host forged a 5000
  cp -r real copy
  cp -r forged forged_copy
  ovnitrace snapshot -o snapshot real
  ovnitrace run -o other -- true
  ovnitrace merge -o both other real
  for pair in "real copy" "forged forged_copy" "snapshot real" "real both"; do
    run -2 ovnitrace merge -o all "${pair% *}" "${pair#* }"
    [[ $output == *"${pair#* }: holds the same streams as ${pair% *}, such as loom."* ]]
    [ ! -e all ]
  done
}

@test "a directory with nothing but a desktop's litter can take the output" {
  host one a 5000
  mkdir all
  touch all/.DS_Store
  run -0 ovnitrace merge -o all one
  assert_valid all
}

@test "bad arguments change nothing" {
  host one a 5000
  mkdir empty
  before=$(fingerprint .)
  run -2 ovnitrace merge -o all
  run -2 ovnitrace merge -o all one missing
  run -2 ovnitrace merge -o all one empty
  run -2 ovnitrace merge -o one one
  run -2 ovnitrace merge -o all one ./one/loom.a
  [[ $output == *"holds the same streams as one" ]]
  [ "$(fingerprint .)" = "$before" ]
}
