# Helpers for shell tests: trace a command, then assert on what it did.
# `load` this file in bats, or source it in any POSIX shell. Each test gets a
# trace of its own, which is kept only if the test fails. See docs/recipes.md.
# shellcheck shell=sh

ovnitrace_in_bats() {
  [ -n "${BATS_TEST_TMPDIR-}${BATS_TEST_FILENAME-}" ]
}

# A script that a test runs shares its trace, but has a status of its own.
ovnitrace_in_shell_of_bats() {
  # shellcheck disable=SC3044 # bats runs in bash.
  ovnitrace_in_bats && [ -n "${BASH_VERSION-}" ] && declare -F load skip >/dev/null
}

# For a subshell, which it ends: makes a directory that is not below the current one, if it can.
ovnitrace_make_home() {
  cd -P . 2>/dev/null || :
  here=$PWD
  for place in "${TMPDIR:-/tmp}" /tmp /var/tmp "${TMPDIR:-/tmp}"; do
    cd -P -- "$here" 2>/dev/null || :
    { CDPATH='' cd -P -- "$place" 2>/dev/null && [ -w . ]; } || continue
    place=$PWD
    case $place/ in "$here"/*) ;; *) break ;; esac
  done
  exec mktemp -d "$place/ovnitrace.XXXXXX"
}

# Gives the current test a place for its trace, in $ovnitrace_dir. The first
# ovnitrace_run does so too, but cannot tell its caller from a subshell.
ovnitrace_setup() {
  if ovnitrace_in_bats; then
    # Beside the test's directory, where the program would meet it. bats 1.2 has none.
    ovnitrace_home=${BATS_TEST_TMPDIR:-${BATS_RUN_TMPDIR:-$BATS_TMPDIR}/$$}.ovnitrace
  elif [ -z "${ovnitrace_home-}" ]; then
    ovnitrace_home=$(ovnitrace_make_home) || return 2
  fi
  ovnitrace_dir=$ovnitrace_home/trace
}

ovnitrace_processes() (
  set +f
  echo "$ovnitrace_dir"/*/proc.*
)

# Whether a run with these arguments has neither replaced it nor added to it. One that
# is still being written grows by itself.
ovnitrace_earlier_trace_stays() {
  [ -n "$ovnitrace_earlier" ] || return
  case " $* " in
  *" -a "* | *" --append "*) [ "$ovnitrace_earlier" = "$(ovnitrace_processes)" ] ;;
  *) [ -d "$ovnitrace_dir/${ovnitrace_earlier##*"$ovnitrace_dir"/}" ] ;;
  esac
}

# ovnitrace_run [OPTION]... [--] COMMAND...: as `ovnitrace run`, into this test's trace.
ovnitrace_run() {
  ovnitrace_setup || return
  ovnitrace_earlier='' ovnitrace_status=0
  [ ! -d "$ovnitrace_dir" ] || ovnitrace_earlier=$(ovnitrace_processes)
  [ ! -e "$ovnitrace_home/refused" ] || rm -f -- "$ovnitrace_home/refused"
  # A test asserts on calls, and pays for samples only if it asks.
  [ -n "${OVNITRACE_SAMPLES-}" ] || set -- --samples off "$@"
  if ovnitrace_in_bats; then
    # A child that kept bats's descriptor 3 would hang the run before it could be reported.
    ovnitrace run -o "$ovnitrace_dir" "$@" 3>&- || ovnitrace_status=$?
  else
    ovnitrace run -o "$ovnitrace_dir" "$@" || ovnitrace_status=$?
  fi
  # A run that was refused leaves the earlier trace, which must not be judged in its place.
  if [ "$ovnitrace_status" -ne 0 ] && ovnitrace_earlier_trace_stays "$@"; then
    : >"$ovnitrace_home/refused"
  fi
  return "$ovnitrace_status"
}

# ovnitrace_expect ASSERTION...: as `ovnitrace expect`, on the test's latest trace.
ovnitrace_expect() {
  ! ovnitrace_in_bats || ovnitrace_setup
  if [ ! -d "${ovnitrace_dir-}" ]; then
    echo "ovnitrace: this test has no trace; call ovnitrace_run first," \
      "and ovnitrace_setup before that if it runs in a subshell" >&2
    return 2
  elif [ -e "$ovnitrace_home/refused" ]; then
    echo "ovnitrace: this test's last run was refused, and left no trace" >&2
    return 2
  fi
  ovnitrace expect "$ovnitrace_dir" "$@"
}

ovnitrace_keep() {
  set -- "${OVNITRACE_KEEP_DIR:-${TMPDIR:-/tmp}}"
  mkdir -p -- "$1" || return
  ovnitrace_kept=$(mktemp -d -- "$1/ovnitrace-failed.XXXXXX") || return
  mv -- "$ovnitrace_dir" "$ovnitrace_kept/trace" || return
  printf 'ovnitrace: the trace is kept in %s\n' "$ovnitrace_kept/trace" >&2
}

# ovnitrace_teardown [STATUS]: removes the test's trace or, if the test failed, keeps
# it under $OVNITRACE_KEEP_DIR. STATUS defaults to bats's verdict, else to $?.
# Outside bats it returns STATUS, so that a script which ends with it fails.
ovnitrace_teardown() {
  set -- "${1:-$?}" "$#"
  ! ovnitrace_in_bats || ovnitrace_setup
  if [ "$2" -eq 0 ] && ovnitrace_in_shell_of_bats; then
    set -- 1
    [ -z "${BATS_TEST_COMPLETED-}${BATS_TEST_SKIPPED-}" ] || set -- 0
  fi
  if [ -n "${ovnitrace_home-}" ]; then
    [ "$1" -eq 0 ] || [ ! -d "$ovnitrace_dir" ] || ovnitrace_keep || return
    [ ! -d "$ovnitrace_home" ] || rm -rf -- "$ovnitrace_home"
    unset ovnitrace_home ovnitrace_dir
  fi
  ovnitrace_in_shell_of_bats || return "$1"
}

if ovnitrace_in_bats; then
  ovnitrace_setup
fi

# Replaces only the empty teardown that bats itself defines. A suite with one of
# its own calls ovnitrace_teardown there.
if ovnitrace_in_shell_of_bats; then
  # shellcheck disable=SC3044 # bats runs in bash.
  case $(declare -f teardown) in
  "" | "teardown () "?"{ "?"    return 0"?"}")
    teardown() {
      ovnitrace_teardown
    }
    ;;
  esac
fi
