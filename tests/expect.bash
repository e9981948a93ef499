# What the suites of expect, diff and the timeout share, on top of the helper library.
# shellcheck disable=SC2154 # common.bash and bats set the variables.
load common
load ../scripts/ovnitrace

# play FILE SCENE [RUN OPTION]...: traces one scene of tests/programs/expect_FILE.c.
play() {
  ovnitrace_run "${@:3}" -- "$programs/expect_$1" "$2"
}

# Prints "expect_FILE.c:N" for the line that is tagged "// here: TAG".
here() {
  echo "expect_$1.c:$(grep -n "// here: $2\$" "$root/tests/programs/expect_$1.c" | cut -d: -f1)"
}

verdict_is() {
  run ovnitrace_expect "${@:2}"
  echo "$output"
  [ "$status" -eq "$1" ]
}

holds() {
  verdict_is 0 "$@"
}

fails() {
  verdict_is 1 "$@"
}

undecided() {
  verdict_is 2 "$@"
}

# The last output has these texts, in this order.
says() {
  local rest=$output text
  for text; do
    [[ $rest == *"$text"* ]] || { echo "the output lacks '$text': $output" && return 1; }
    rest=${rest#*"$text"}
  done
}

# Runs a command as from a user's own shell, with nothing of this bats run around it.
afresh() {
  mkdir -p tmp
  env -i PATH="${PATH//"$BATS_LIBEXEC:"/}" HOME="$PWD" TMPDIR="$PWD/tmp" \
    OVNITRACE_KEEP_DIR="$PWD/kept" "$@" 3>&-
}
