#!/usr/bin/env bats
# ovnitrace faults: a fault at each place, and what the program makes of it.
# shellcheck disable=SC2016,SC2154 # Scripts for sh; bats sets $stderr.
load common

# Prints "OUTCOME CALL ERROR LINE" for each bad row of a sweep, which must exit with 1.
bad_rows() {
  local status=0
  ovnitrace faults --json "$@" >sweep.json 2>/dev/null || status=$?
  [ "$status" -eq 1 ] || echo "status $status"
  jq -r '.faults[] | select(.outcome | IN("crash", "hang", "corrupt", "ignored")) |
    "\(.outcome) \(.call) \(.error) \(.place | capture("careless.c:(?<line>[0-9]+)").line)"' sweep.json
}

line_of() {
  grep -n "/\* $1 \*/" "$root/tests/programs/careless.c" | cut -d : -f 1
}

@test "a careful program gets a clean sheet, with an error tried at each of its places" {
  run -0 --separate-stderr ovnitrace faults --json -- "$programs/careless" none
  [[ $stderr == *"with all its real effects"* ]]
  [ "$(jq -r '[.faults[] | "\(.call):\(.error):\(.outcome)"] | sort | join(" ")' <<<"$output")" = \
    "fclose:EIO:reported fopen:ENOSPC:reported fsync:EIO:reported open:ENOSPC:reported rename:ENOSPC:reported write:ENOSPC:recovered write:ENOSPC:reported write:short:recovered" ]
}

@test "an ignored fsync or fclose is found at its line, and its rule repeats it" {
  [ "$(bad_rows -- "$programs/careless" fsync)" = "ignored fsync EIO $(line_of fsync)" ]
  ovnitrace run -o "$trace" --inject "$(jq -r '.faults[0].rule' sweep.json)" -- "$programs/careless" fsync
  ovnitrace expect "$trace" --injected --failed --calls fsync=1
  line=$(line_of fclose)
  [ "$(bad_rows -- "$programs/careless" fclose | xargs)" = "ignored write ENOSPC $line ignored fclose EIO $line" ]
}

@test "an unchecked fopen is a crash, and a short write taken as whole is ignored" {
  [ "$(bad_rows -- "$programs/careless" fopen)" = "crash fopen ENOSPC $(line_of fopen)" ]
  [[ $(jq -r '.faults[0].detail' sweep.json) == "careless died of SIGSEGV in log_by_stream"* ]]
  [ "$(bad_rows -- "$programs/careless" short)" = "ignored write short $(line_of short)" ]
}

@test "a loop of a thousand writes is one place, and its next write makes up for nothing" {
  line=$(line_of loop)
  [ "$(bad_rows --calls write --path 'data*' -- "$programs/careless" loop | xargs)" = \
    "ignored write ENOSPC $line ignored write short $line" ]
  [ "$(jq .runs sweep.json)" -eq 3 ]
}

# bats test_tags=slow
@test "a retry for ever is a hang" {
  [ "$(bad_rows --timeout 3s --calls write -- "$programs/careless" retry)" = "hang write ENOSPC $(line_of retry)" ]
}

@test "a kill corrupts a rewrite in place, and not an atomic replace" {
  options=(--kill --setup 'echo old half >data' --check 'grep -q half data')
  [ "$(bad_rows "${options[@]}" -- "$programs/careless" in-place)" = "corrupt open kill $(line_of in-place)" ]
  run -0 ovnitrace faults "${options[@]}" -- "$programs/careless" none
  [[ $output == *"5 faults in 5 runs: 5 recovered"* ]]
  run -2 ovnitrace faults --kill -- "$programs/careless" none
}

@test "the table, TAP and JUnit put the worst first, and name the line and the rule" {
  run -1 --separate-stderr ovnitrace faults --calls fsync,rename -- "$programs/careless" fsync
  [[ ${lines[1]} == "ignored "*" fsync "*"careless.c:$(line_of fsync))"*" 'fsync:error=EIO:at="* ]]
  [[ ${lines[3]} == *"called from main (careless.c:"* ]]
  run -1 --separate-stderr ovnitrace faults --tap --calls fsync,rename -- "$programs/careless" fsync
  [ "${lines[0]}" = 1..2 ]
  [[ ${lines[1]} == "not ok 1 - fsync EIO at "* ]]
  [[ $output == *$'\nok 2 - rename ENOSPC at '* ]]
  run -1 --separate-stderr ovnitrace faults --junit --calls fsync,rename -- "$programs/careless" fsync
  needs xmllint
  [ "$(xmllint --xpath 'concat(//@tests, " ", //failure/@message)' - <<<"$output")" = "2 ignored" ]
}

@test "what cannot be judged is never a pass" {
  run -2 ovnitrace faults -- sh -c 'echo broken >&2; exit 3'
  [[ $output == *"must succeed without a fault, but exited with 3: broken" ]]
  run -2 ovnitrace faults --check false -- "$programs/careless"
  run -2 ovnitrace faults --setup 'exit 4' -- "$programs/careless"
  run -2 ovnitrace faults --path '*.none' -- "$programs/careless"
  [[ $output == *"nothing to try" ]]
  rm data
  run -2 ovnitrace faults --calls mkdir,fsync -- sh -c '[ ! -e data ] && "$0"' "$programs/careless"
  [[ $output == *not_reached*"restore the state with --setup" ]]
}

@test "faults that the limit left untried are undecided in every format, unless one that was tried is bad" {
  needs xmllint
  run -2 ovnitrace faults --max-runs 2 -- "$programs/careless"
  [[ $output == *"faults were not tried"* ]]
  run -2 --separate-stderr ovnitrace faults --tap --max-runs 2 -- "$programs/careless"
  [[ $output == *"not ok 3 - every fault is tried"*"raise --max-runs"* ]]
  run -2 --separate-stderr ovnitrace faults --junit --max-runs 2 -- "$programs/careless"
  [ "$(xmllint --xpath 'count(//error)' - <<<"$output")" -eq 1 ]
  run -2 --separate-stderr ovnitrace faults --json --max-runs 2 -- "$programs/careless"
  jq -e '.untried > 0 and (.doubts | length == 1)' <<<"$output"

  run -0 ovnitrace faults --calls fsync --max-runs 1 -- "$programs/careless"
  run -1 ovnitrace faults --calls fsync,rename --max-runs 1 -- "$programs/careless" fsync
  [[ $output == *"1 fault was not tried"* ]]
}

@test "a static program is refused, since no fault can reach it; as a child, it leaves the sweep undecided" {
  echo 'int main(void) { return 0; }' | cc -static -x c - -o static
  run -2 ovnitrace faults -- ./static
  [[ $output == *"no fault can reach it"*static* ]]
  run -2 ovnitrace faults --calls fsync -- sh -c '"$0" && ./static && true' "$programs/careless"
  [[ $output == *reported*"some calls cannot be tried"*static* ]]
  run -2 ovnitrace faults --calls fsync -- sh -c '"$0" && OVNI_TRACEDIR=elsewhere "$0" && true' "$programs/careless"
  [[ $output == *"some calls cannot be tried"*"other variables"* ]]
}

@test "another temporary file, from another line, makes up for one that failed" {
  run -0 ovnitrace faults --json --calls open --path "tmp.*" -- sh -c 'mktemp -p . || env mktemp -p . --dry-run | xargs touch'
  [[ $output == *'"recovered"'* ]]
}

@test "every run gets the same standard input" {
  echo some words >in
  for feed in 'ovnitrace "$@" <in' 'cat in | { sleep 0; ovnitrace "$@"; }'; do
    run -0 sh -c "$feed" - faults --calls open,openat --path other --check 'cmp in out' -- \
      sh -c 'cat >out; cat /dev/null other 2>/dev/null; : >other; cat other'
    [[ $output == *reported* ]]
  done
}

@test "an interrupt leaves no process and no file behind" {
  mkfifo started
  mkdir temporary
  script='[ ! -e second ] || { setsid sleep 1000 & echo $$ $! >started; wait; }; : >second'
  TMPDIR=$PWD/temporary ovnitrace faults --timeout 1000s --calls open --path second -- sh -c "$script" 3>&- &
  read -r shell orphan <started
  kill -INT $!
  wait $! || [ $? -eq 130 ]
  run ! kill -0 "$shell"
  run ! kill -0 "$orphan"
  [ -z "$(ls -A temporary)" ]
}

# bats test_tags=slow
@test "sqlite3 passes its integrity check after every fault and every kill" {
  needs sqlite3
  sqlite3 first.db 'create table t(a); insert into t values (1)'
  options=(--path 'work.db*' --setup 'rm -f work.db*; cp first.db work.db'
    --check '[ "$(sqlite3 work.db "pragma integrity_check")" = ok ]')
  sql='insert into t select randomblob(9000)'
  ovnitrace faults --json "${options[@]}" -- sqlite3 work.db "$sql" >errors.json || [ $? -eq 1 ]
  [ "$(jq '[.faults[] | select(.outcome | IN("crash", "hang", "corrupt"))] | length' errors.json)" -eq 0 ]
  [ "$(jq '[.faults[] | select(.outcome == "reported")] | length' errors.json)" -ge 10 ]
  ovnitrace faults --json --kill "${options[@]}" -- sqlite3 work.db "$sql" >kills.json
  [ "$(jq '[.faults[] | select(.outcome == "recovered")] | length' kills.json)" -ge 8 ]
}
