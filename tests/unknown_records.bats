#!/usr/bin/env bats
# A later version may add kinds of records and tags of fields. Every reader skips them.
load common
load described
load export

# Prints in hexadecimal the numbers from 1 to 255 that a sed expression does not find in a file.
unused() {
  seq 255 | grep -vxFf <(sed -nE "$1" "$root/writer/format/$2") | xargs printf '%02x\n'
}

# Prints a record of each unknown kind, or with an argument, as many of that kind.
records() {
  local kind
  for kind in $(unused 's/^\tRECORD_[A-Z_]+ = ([0-9]+),/\1/p' record.h); do
    printf 'jumbo OU] %s220242017a\n' "${1:-$kind}"
  done
}

unknown_fields() {
  local tag
  for tag in $(unused 's/^FIELD\(([0-9]+),.*/\1/p' fields.def); do
    if ((16#$tag < 64)); then printf '%s8001' "$tag"; else printf '%s020102' "$tag"; fi
  done
}

# describe RECORDS FIELDS: they stand before, among and after all that a stream holds.
describe() {
  "$programs/write_trace" ovni <<END
stream 10 10
start
$1
record $IMAGE cause=1 pid=10 path=/bin/app cwd=/w
$1
jumbo OU] 03${2}42046d61696e
call open path=in result=3 new_fd=3 open_flags=0
enter read
$1
jumbo OU] 010606${2}0214
event OM] $(read_mark)
jumbo OU] 0b2202${2}42046c6f6164
record $END cause=2 status=0
$1
end
END
}

read_mark() {
  printf '%02x000000000000005a000000' "$(sed -nE 's/^CALL\( *([0-9]+), +read,.*/\1/p' "$root/calls/io.def")"
}

read_in_every_way() {
  local format
  ovnitrace check ovni
  ovnitrace dump ovni
  ovnitrace dump --json ovni
  ovnitrace top --json ovni
  ovnitrace report --json ovni | jq 'del(.. | objects | select(has("events")).bytes)'
  ovnitrace expect --calls read=1 ovni || echo "status $?"
  ovnitrace diff ovni ovni
  ovnitrace snapshot -o copy ovni
  ovnitrace merge -o merged ovni
  ovnitrace repair ovni
  ovnitrace dump copy
  ovnitrace dump merged
  for format in $(export_formats) html; do
    ovnitrace export -f "$format" -o "out.$format" ovni
  done
  cat out.chrome out.folded out.paraver/thread.prv
  cksum out.perfetto out.heph
}

# bats test_tags=slow
@test "records of unknown kinds and fields with unknown tags change no reader's answer" {
  mkdir plain later
  cd plain
  describe "$(records 00)" ""
  read_in_every_way >../plain.out 2>&1
  cd ../later
  describe "$(records)" "$(unknown_fields)"
  read_in_every_way >../later.out 2>&1
  grep -q 'read(.* = 10' ../later.out
  diff ../plain.out ../later.out
}

@test "dump --raw gives the number of an unknown kind, whatever its layout" {
  describe "$(records)"$'\njumbo OU] ff42ff' "$(unknown_fields)"
  run -0 ovnitrace dump --raw
  [[ $output == *'record 254 cause=1 name="z"'* ]]
  [[ $output != *malformed* ]]
  ovnitrace dump --raw --json | jq -es 'length > 900'
  [ "$(count_calls "$trace" read)" -eq 1 ]
}
