# Compares our account of ovni's models with the stock emulator's.

# Prints "TYPE VALUE NANOSECONDS" for a view: DIRECTORY VIEW [alive]. A task type or MPI
# function goes by its label. With "alive", a thread counts only between its start and its end.
paraver_times() {
  awk -F : -v only_alive="${3:-}" '
    function settle(row, type, now) {
      if (value[row, type] && (!only_alive || (value[row, 4] && value[row, 4] != 3)))
        total[type " " (type ~ /^(11|25|36|51)$/ ? label[type, value[row, type]] : value[row, type])] += now - since[row, type]
      since[row, type] = now
    }
    FILENAME ~ /pcf$/ {
      if ($0 == "EVENT_TYPE" && getline > 0) { split($0, words, " "); legend = words[2] }
      else if (match($0, /^[0-9]+ +/)) label[legend, substr($0, 1, RLENGTH) + 0] = substr($0, RLENGTH + 1)
      next
    }
    FNR == 1 { end = $3 + 0; next }
    $7 == 4 || $7 == 7 || ($7 >= 10 && $7 < 100) {
      rows[$5]; types[$7]
      if ($7 == 4) for (type in types) settle($5, type, $6)
      settle($5, $7, $6)
      value[$5, $7] = $8
    }
    END {
      for (row in rows) for (type in types) settle(row, type, end)
      for (key in total) if (total[key]) printf "%s %.0f\n", key, total[key]
    }' "$1/$2.pcf" "$1/$2.prv" | sort
}

# The same from the JSON of top or report, on standard input.
state_times() {
  jq -r '.states | map(select(.paraver_type and .self_ns > 0)) |
    group_by([.paraver_type, .paraver_value // .name])[] |
    "\(.[0].paraver_type) \(.[0].paraver_value // .[0].name) \(map(.self_ns) | add)"' | sort
}

# For a trace that the emulator accepts: top, report and both Paraver views give each
# state the time that it does. Sets $compared to the number of states.
times_equal_emulator() {
  local view command
  rm -rf ours theirs
  cp -r "$1" theirs
  chmod -R u+w theirs
  ovnisort theirs 2>emulator.log
  ovniemu theirs 2>emulator.log || { tail emulator.log && return 1; }
  ovnitrace export -f paraver -o ours "$1" || return
  for view in thread cpu; do
    diff <(paraver_times theirs "$view") <(paraver_times ours "$view") || return
  done
  # Ids are no states, and the functions of MPI are calls.
  paraver_times theirs thread alive >shown
  grep -Ev '^(7|10|12|14|15|25|35|38|52) ' shown >wanted
  grep -Eqv '^(4 1|16 100|40 100) ' wanted || : >wanted
  for command in top report; do
    diff wanted <(ovnitrace "$command" --json "$1" | state_times) || return
  done
  # A call's own time has its pauses, and lacks its flushes and the marks inside it.
  if ! grep -Eq '^(4 [245]|7) ' shown && ! grep -Eq '^0 1[0-9][0-9] ' ours/thread.pcf; then
    diff <(grep '^25 ' shown) <(ovnitrace top --json "$1" |
      jq -r '.calls[] | select(.self_ns > 0) | "25 \(.name) \(.self_ns)"' | sort) || return
    grep '^25 ' shown >>wanted || true
  fi
  # shellcheck disable=SC2034 # For the caller.
  compared=$(wc -l <wanted)
}
