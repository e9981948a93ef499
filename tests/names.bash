# What the suites on names share.
# shellcheck disable=SC2154 # common.bash sets $trace.

# Writes app.c, whose fsync is in an inlined function at line 4, or so many lines further down.
write_program() {
  {
    for ((i = 0; i < ${1:-0}; i++)); do echo "int filler$i(void) { return $i; }"; done
    cat <<'END'
#include <unistd.h>
static inline __attribute__((always_inline)) int flush_journal(void)
{
  return fsync(-1) + 1;
}
int entry(void) { return flush_journal(); }
#ifndef LIBRARY
int main(void) { return 3 * entry(); }
#endif
END
  } >app.c
}

right_place='flush_journal (app.c:4)'

# stack_of CALL [TRACE]: prints the places of its first call, innermost first, and writes `warnings`.
stack_of() {
  ovnitrace dump --stacks --calls "$1" "${2:-$trace}" 2>warnings | sed -n 's/^ > //p'
}

# is_named [TRACE]: the fsync is at its line, and nothing is warned of.
is_named() {
  stack_of fsync "$@" | tee places
  [ "$(head -1 places)" = "$right_place" ] || return
  [ ! -s warnings ]
}

# is_unnamed PLACE CAUSE [TRACE]: the fsync is at a place without a line, and one warning says why.
is_unnamed() {
  stack_of fsync "${3-}" | tee places
  cat warnings
  [[ $(head -1 places) == "$1+0x"* ]] || return
  [ "$(wc -l <warnings)" -eq 1 ] || return
  grep -q "warning: .*$2" warnings
}
