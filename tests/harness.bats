# The machinery of these tests: what a missing tool does to a verdict, and the final count.
# shellcheck disable=SC2016,SC2031 # The inner suites expand their own variables, and have their own status.
load common

# suite NAME BODY...: writes NAME.bats, with one test for each body.
suite() {
  local body number=0
  echo "load '$root/tests/common'" >"$1.bats"
  for body in "${@:2}"; do
    printf '@%s "%s %d" {\n%s\n}\n' test "$1" $((++number)) "$body" >>"$1.bats"
  done
}

# run_suites [NAME=VALUE]...: runs the suites in this directory, away from this bats run.
run_suites() {
  env -i PATH="${PATH//"$BATS_LIBEXEC:"/}" TMPDIR="$BATS_TEST_TMPDIR" BUILD="$PWD/build" "$@" \
    "$root/tests/run-suites" . 3>&-
}

@test "a test that went on without a tool is a skip that names it, unless it fails" {
  suite a 'have sh' 'have no-reader || touch "$BUILD/went_on"' '(have no-reader) || false'
  suite b 'needs sh no-reader no-viewer; false' 'not_installed libnone; false' 'skip "needs root"' \
    'echo "$(have no-reader)"'
  echo 'teardown() { touch "$BUILD/torn_down"; }' >>b.bats
  run -1 run_suites
  diff - <(printf '%s\n' "${lines[@]: -6}") <<'END'
    2 skipped: passed our own checks, but lacks no-reader
    1 skipped: lacks libnone
    1 skipped: lacks no-reader no-viewer
    1 skipped: needs root
failed: ./a.bats: a 3
1 passed, 1 failed, 5 skipped
END
  [ -e build/went_on ]
  [ -e build/torn_down ]
}

# bats test_tags=slow
@test "STRICT fails a test for each missing tool that is not excused by its whole name" {
  suite a 'have no-reader || true' 'needs no-reader no-viewer' 'not_installed libnone' 'skip "needs root"'
  run -1 run_suites STRICT=1 EXCUSE='no-read'
  [ "${lines[-1]}" = "0 passed, 3 failed, 1 skipped" ]
  run -1 run_suites STRICT=1 EXCUSE='libnone no-reader'
  [ "${lines[-1]}" = "0 passed, 1 failed, 3 skipped" ]
  [[ $output == *"not in EXCUSE: no-viewer"$'\n'* ]]
  run -0 run_suites STRICT=1 EXCUSE='libnone, no-reader,no-viewer'
  [ "${lines[-1]}" = "0 passed, 0 failed, 4 skipped" ]
}

@test "assert_valid asks the emulator, and without one still checks the trace" {
  mkdir tools
  ln -s "$(command -v find)" "$(command -v wc)" tools
  preloaded true
  cp -r "$trace" cut
  find cut -name stream.obs -exec truncate -s -1 {} +
  printf '#!/bin/sh\nexit 1\n' | install -D /dev/stdin refusing/ovniemu
  suite a "PATH=$build:$PWD/tools assert_valid $trace" "PATH=$build:$PWD/tools assert_valid $PWD/cut" \
    "PATH=$PWD/refusing:\$PATH assert_valid $trace"
  run -1 run_suites
  [[ $output == *"ok 1 a 1 # skip passed our own checks, but lacks ovniemu"* ]]
  [ "${lines[-1]}" = "0 passed, 2 failed, 1 skipped" ]
}

@test "a suite that is broken or killed, a failed teardown and an empty run are failures" {
  echo '# No tests.' >empty.bats
  run -1 run_suites
  [ "${lines[-1]}" = "0 passed, 1 failed, 0 skipped" ]
  suite broken 'if'
  suite killed true 'kill -KILL $$'
  suite untidy 'have no-reader || true'
  echo 'teardown() { false; }' >>untidy.bats
  run -1 run_suites
  [ "${lines[-1]}" = "1 passed, 3 failed, 0 skipped" ]
}

@test "no suite hides a missing tool from STRICT" {
  run -1 grep -rnE --include='*.bats' --include='*.bash' --exclude=missing.bash \
    '(command -v|which|type -[pP]) [^ )]+ *&?>|skip ".*(not installed|not on PATH)"' "$root/tests" --exclude=harness.bats
}

@test "the CI script counts its steps with the tests, and fails if the tests never ran" {
  mkdir .ci scripts tests tools
  cp "$root/.ci/run" .ci
  cp "$root/tests/count-results" tests
  install "$(type -P true)" scripts/setup
  printf '#!/bin/sh\ncase $* in *"$BROKEN") exit 2 ;; esac\n' | install /dev/stdin tools/make
  printf '#!/bin/sh\nmkdir -p build/test-results; printf "$TAP" >build/test-results/a.tap; exit "$STATUS"\n' |
    install /dev/stdin scripts/run-tests
  PATH=$PWD/tools:$PATH
  BROKEN=none STATUS=0 TAP='ok 1 a\nok 2 b # skip lacks c\n' run -0 .ci/run
  [ "${lines[*]: -2}" = "    1 skipped: lacks c 6 passed, 0 failed, 1 skipped" ]
  BROKEN=lint STATUS=2 TAP='ok 1 a\nnot ok 2 b\n' run -1 .ci/run
  [ "${lines[-1]}" = "5 passed, 2 failed, 0 skipped" ]
  BROKEN=none STATUS=2 TAP='' run -1 .ci/run
  [ "${lines[-1]}" = "5 passed, 1 failed, 0 skipped" ]
}

@test "suites run side by side" {
  mkfifo meeting
  suite a "timeout 120 cat $PWD/meeting"
  suite b "timeout 120 tee $PWD/meeting </dev/null"
  run -0 run_suites
  [ "${lines[-1]}" = "2 passed, 0 failed, 0 skipped" ]
}

# compares SCRIPT: `conforms`, on a shell script that writes its own results.
compares() {
  load conformance/compare
  # shellcheck disable=SC2317 # `conforms` calls it.
  list_results() { cat results; }
  rm -rf traced untraced "$trace"
  conforms list_results sh -c "exec >results; $1" 3>/dev/null
}

@test "conformance fails on a result, a test or a status that differs, on no pass, and on a bad trace" {
  run -0 compares 'echo "one: passed"; echo "two: failure"'
  run -1 compares 'echo "one: passed"; echo "two: ${LD_PRELOAD:+not }passed"'
  [[ $output == *$'-two: passed\n+two: not passed'* ]]
  run -1 compares 'echo "one: passed"; [ -n "$LD_PRELOAD" ] || echo "two: passed"'
  [[ $output == *"-two: passed"* ]]
  run -1 compares 'echo "one: passed"; [ -z "$LD_PRELOAD" ]'
  [[ $output == *"+exit status: 1"* ]]
  run -1 compares 'echo "one: error"'
  run -1 compares 'echo "one: passed"; [ -z "$LD_PRELOAD" ] || { /bin/true; mkdir -p "$OVNI_TRACEDIR/loom.x/proc.1/thread.1"
    echo "{}" >"$OVNI_TRACEDIR/loom.x/proc.1/thread.1/stream.json"; }'
  [[ $output == *loom.x* ]]
}

@test "conformance sees which of CPython's tests changed its outcome" {
  load conformance/compare
  needs "$python"
  "$python" -c 'import test.libregrtest' || not_installed python3-testsuite
  mkdir cases
  cat >cases/test_picky.py <<'END'
import os, unittest
class Picky(unittest.TestCase):
    def test_same(self): pass
    def test_fails(self): self.assertNotIn("LD_PRELOAD", os.environ)
    @unittest.skipIf("LD_PRELOAD" in os.environ, "traced")
    def test_skips(self): pass
END
  run -1 conforms list_junit "$python" -B -m test --junit-xml results.xml --testdir "$PWD/cases" test_picky
  [ "$(grep '^+test_' <<<"$output" | xargs)" = "+test_picky.Picky.test_fails: failure +test_picky.Picky.test_skips: skipped" ]
}
