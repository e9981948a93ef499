#!/usr/bin/env bats
# scripts/ovnitrace.bash, as other projects' suites use it.
# shellcheck disable=SC2016,SC2154 # Scripts are quoted; the loaded files set the variables.
load expect

# suite [BATS OPTION]...: runs standard input, with "test" for "@test", as a suite of its own.
suite() {
  { echo "load '$root/scripts/ovnitrace'" && sed 's/^test /@test /'; } >inner.bats
  afresh bats "$@" inner.bats
}

@test "a passing test leaves nothing, and a failing one its trace" {
  run -1 suite <<'SUITE'
test "passes" {
  ovnitrace_run echo passing
  ovnitrace_expect --calls write=1
  run ovnitrace_expect --calls write=0
}
test "fails" {
  run ovnitrace_run -- sh -c 'echo; echo'
  ovnitrace_expect --calls write=1
}
SUITE

  kept=(kept/*/trace)
  [ "${#kept[@]}" -eq 1 ]
  says "ok 1" "not ok 2" "found:    2 calls" "the trace is kept in $PWD/${kept[0]}"
  ovnitrace expect "${kept[0]}" --calls write=2
  [ -z "$(ls -A tmp)" ]
}

@test "a suite's own teardown stays, and can keep the trace" {
  run -1 suite <<'SUITE'
teardown() {
  touch torn-down
  ovnitrace_teardown
}
load "$(sed -n "1s/load '\(.*\)'/\1/p" inner.bats)"
test "fails" {
  ovnitrace_run true
  false
}
SUITE

  [ -e torn-down ]
  ovnitrace check kept/*/trace
}

@test "tests that run at the same time have a trace each" {
  needs parallel
  mkfifo meeting

  run -0 suite --jobs 2 <<'SUITE'
test "writer" {
  ovnitrace_run sh -c 'echo >meeting'
  ovnitrace_expect --processes =1 --calls write=1
}
test "reader" {
  ovnitrace_run sh -c 'read -r line <meeting'
  ovnitrace_expect --processes =1 --calls write=0
}
SUITE
}

@test "plain sh gets the status, a trace a test, and the trace of a failure" {
  run -0 afresh sh -uc '. "$0"
    ovnitrace_expect --no-network; echo "early $?"
    ovnitrace_run sh -c "exit 7"; echo "status $?"
    ovnitrace_expect -q --calls write=0
    ovnitrace_teardown
    ovnitrace_setup
    out=$(ovnitrace_run echo second)
    ovnitrace_expect -q --calls write=0
    ovnitrace_teardown' "$root/scripts/ovnitrace.bash"

  says "no trace" "early 2" "status 7" "FAIL" "is kept in"
  ovnitrace expect kept/*/trace --calls write=1
  [ -z "$(ls -A tmp)" ]
}
