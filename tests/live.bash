# A program that runs until the test lets it end. It must print a line when it
# is ready, and end at the end of its input.
# shellcheck disable=SC2154 # common.bash sets $trace.

# Returns once the command is ready, and sets $live to its pid.
start_live() {
  mkfifo to_live from_live
  "$@" <to_live >from_live 3>&- &
  live=$!
  exec {live_input}>to_live
  read -r _ <from_live
  rm to_live from_live
}

# Returns the command's status.
end_live() {
  exec {live_input}>&-
  wait "$live"
}

# Sets $libovni to the stock library, or skips the test.
find_libovni() {
  needs ovniemu
  libovni=$(dirname "$(readlink -f "$(command -v ovniemu)")")/../lib/libovni.so
  [ -e "$libovni" ] || not_installed libovni
}

# Prints the counts in a file of programs/counted_calls.c, as a JSON array.
completed_calls() {
  echo "[$(od -An -v -tu8 "$1" | xargs | tr ' ' ,)]"
}

# The trace holds, of each of those calls, from the first count to the second,
# and perhaps one more that had begun.
holds_calls() {
  echo "the program completed from $2 to $3 calls; the trace has:"
  ovnitrace top --json "$1" | jq -ecn --argjson least "$2" --argjson most "$3" '
    (input.calls | INDEX(.name)) as $calls | ["write", "pwrite", "read", "pread"] | map($calls[.].count // 0)
    | ., ([range(4) as $i | .[$i] >= $least[$i] and .[$i] <= $most[$i] + 1] | all)'
}
