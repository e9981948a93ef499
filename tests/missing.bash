# Outside tools that a test may lack. A test that lacks one never counts as passed: it reports
# a skip that names the tool. With STRICT=1 it fails instead, unless EXCUSE lists that name.

# Whether the tool is on PATH. If not, the test goes on without it, and ends as a skip.
have() {
  command -v "$1" >/dev/null && return
  note_missing "$1"
  return 1
}

# Skips the test at once unless every named tool is on PATH.
needs() {
  local tool absent=()
  for tool; do
    command -v "$tool" >/dev/null || absent+=("$tool")
  done
  ((${#absent[@]} == 0)) || not_installed "${absent[@]}"
}

# Skips the test at once, for want of something that PATH cannot show, such as a library.
not_installed() {
  note_missing "$@"
  skip "lacks $*"
}

# A file, because the caller may be a subshell.
note_missing() {
  printf '%s\n' "$@" >>"${BATS_TEST_TMPDIR:?}/missing"
}

# Puts our verdict after whichever teardown the suite has, so that no suite can forget it.
account_for_missing_tools() {
  declare -F suite_teardown >/dev/null && return
  eval "suite_$(declare -f teardown)"
  # shellcheck disable=SC2317 # bats calls it.
  teardown() {
    suite_teardown && judge_missing_tools
  }
}

judge_missing_tools() {
  [[ -s $BATS_TEST_TMPDIR/missing && -n $BATS_TEST_COMPLETED ]] || return 0
  local tool missing unexcused=() excused=" ${EXCUSE-} "
  mapfile -t missing < <(sort -u "$BATS_TEST_TMPDIR/missing")
  for tool in "${missing[@]}"; do
    [[ ${excused//[,[:space:]]/ } == *" $tool "* ]] || unexcused+=("$tool")
  done
  if [[ ${STRICT-} =~ ^(0|[Nn][Oo]|[Ff]alse|)$ ]] || ((${#unexcused[@]} == 0)); then
    # In a teardown, `skip` would leave the test counted as passed.
    : "${BATS_TEST_SKIPPED:=passed our own checks, but lacks ${missing[*]}}"
  else
    BATS_TEST_SKIPPED=
    echo "not installed, and not in EXCUSE: ${unexcused[*]}"
    return 1
  fi
}
