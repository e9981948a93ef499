# For the suites whose traces come from tests/programs/write_trace.c.
# shellcheck disable=SC2034,SC2154 # These variables come from common.bash, and go to the suites.

IMAGE=2 THREAD=3 USAGE=4 END=5 LISTING=8 ROW=9 LOSS=10 PHASE=11 BLIND_SPOT=12

write_trace() {
  "$programs/write_trace" "$trace"
}

# The first lines of a process: PID [PARENT [BIRTH [PROGRAM]]].
process() {
  echo "stream $1 $1"
  echo start
  echo "record $IMAGE cause=${3:-1} parent_pid=${2:-1} path=/bin/${4:-app} arguments=${4:-app}%00 cwd=/w"
  echo "record $THREAD name=${4:-app}"
}

# Prints the line that sets the clock to so many milliseconds into the run.
ms() {
  echo "at $((1000000000 + $1 * 1000000))"
}

# lasts FROM TO CALL FIELD...: one call, in milliseconds.
lasts() {
  printf '%s\n' "$(ms "$1")" "enter $3"
  [[ $3 != *_lock ]] || echo "event OHc"
  printf '%s\n' "$(ms "$2")" "leave ${*:3}"
}

# turns PID SECOND COUNT: a process of three threads, which starts so far into the trace. In each
# turn of 100 us a thread sleeps for 59, computes for 31, posts, and waits for its next turn.
turns() {
  awk -v first="$(process "$1")" -v pid="$1" -v second="$2" -v count="$3" -v end="$END" '
    function at(us) { printf "at %.0f\n", (1 + second) * 1e9 + us * 1000 }
    BEGIN {
      for (own = 0; own < 3; own++) {
        at(0); print own ? "stream " pid " " pid + own "\nstart" : first
        for (turn = own; turn < count; turn += 3) {
          print "enter sem_wait"
          at(100 * turn + 10); print "leave sem_wait result=0 address=" 64 * (own + 1) "\nenter usleep"
          at(100 * turn + 70); print "leave usleep result=0 timeout_ns=60000"
          at(100 * turn + 100); print "enter sem_post"
          at(100 * turn + 101); print "leave sem_post result=0 address=" 64 * ((own + 1) % 3 + 1)
        }
        print "record " end (own == 2 ? " cause=2 status=0" : " cause=1") "\nend"
      }
    }'
}

# Prints a jq expression of each selected call, on one line: EXPRESSION [OPTION]...
of_calls() {
  ovnitrace dump --json "${@:2}" "$trace" | jq -rs "map(select(.type == \"call\") | $1 | tostring) | join(\" \")"
}

# The lines of `dump` without their thread, time and duration.
dump_lines() {
  ovnitrace dump "$@" "$trace" | sed -E 's/^[0-9]+ +[0-9.]+ //; s/ <[0-9.]+>$//'
}

needs_libovni() {
  [ -x "$programs/native_marks" ] || not_installed libovni
}
