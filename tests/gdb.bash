# Compares our stacks with gdb's backtraces, at each usleep of the programs in tests/names.
# shellcheck disable=SC2154 # common.bash sets the variables.

scenes=$root/tests/names

# build_scenes COMPILER FLAG...: makes ./app in the compiler's language.
build_scenes() {
  needs gdb "$1"
  case $1 in
  rustc) "$@" -g -o app "$scenes/scenes.rs" ;;
  gfortran) "$@" -g -o app "$scenes/scenes.f90" ;;
  *++) "$@" -g -c -x c "$scenes/other.c" && "$@" -g -c "$scenes/scenes.cc" && link_scenes "$@" ;;
  *) "$@" -g -c "$scenes/other.c" "$scenes/scenes.c" && link_scenes "$@" ;;
  esac
}

link_scenes() {
  "$@" -g -pthread -o app scenes.o other.o
}

# Moves the debug information and the symbols of ./app to the named file.
move_debug_to() {
  mkdir -p "$(dirname "$1")"
  objcopy --only-keep-debug app "$1"
  strip app
}

# pack_as FORM: ships the debug information of ./app as a distribution or a build system would.
pack_as() {
  case $1 in
  plain) ;;
  zlib | zlib-gnu | zstd) objcopy --compress-debug-sections="$1" app ;;
  link) move_debug_to .debug/app.debug && objcopy --add-gnu-debuglink=.debug/app.debug app ;;
  dwz) needs dwz && cp app twin && dwz -m shared.debug -r app twin ;;
  dwz5) needs dwz && cp app twin && dwz --dwarf-5 -m shared.debug -r app twin ;;
  dwp | llvm-dwp) needs "$1" && "$1" -o app.dwp ./*.dwo && rm ./*.dwo ;;
  distribution) pack_as dwz && move_debug_to app.debug &&
    objcopy --compress-debug-sections=zlib app.debug &&
    objcopy --add-gnu-debuglink=app.debug app ;;
  *) return 1 ;;
  esac
}

# Both print a line of "--" for each call, then "FUNCTION FILE:LINE" for each frame.
gdb_stacks() {
  printf '%s\n' 'break usleep' commands 'echo --\n' backtrace continue end run >commands.gdb
  DEBUGINFOD_URLS='' gdb -nx -batch -iex 'set debuginfod enabled off' -iex 'set auto-load off' \
    -iex 'set debug-file-directory /nowhere' -ex 'set breakpoint pending on' -ex 'set width 0' \
    -ex 'set print address off' -ex 'set print frame-arguments presence' \
    -ex 'set backtrace past-main on' -ex 'set filename-display basename' -x commands.gdb ./app |
    sed -nE '/^--$/p; s/^#[0-9]+ +(.*) \((\.\.\.)?\) at ([^ ]+)$/\1 \3/p'
}

our_stacks() {
  ovnitrace dump --json --stacks --calls usleep "$1" 2>warnings |
    jq -r '"--", (.stack[] | capture("^(?<name>.*) \\((?<line>[^ ]+:[0-9]+)\\)$") | "\(.name) \(.line)")'
}

# Leaves the frames of the program's own files, less the differences that are meant:
# - We leave out parameters; gdb shows them where it has only a linkage name.
# - The two spell template arguments differently, and Rust's symbols have none.
# - gdb calls gcc's lambdas operator() alone, where we add the scope; names.bats checks that.
# - gdb takes Rust's names from DWARF, and we from the symbol, as Rust's own backtraces do.
# - gdb leaves out the host of an internal procedure of Fortran.
# - gdb 13 follows no tail call that a method makes; names.bats checks that we do.
comparable() {
  grep -E '^--$| (scenes|other)\.[a-z0-9]+:[0-9]+$' |
    sed -E 's/\(anonymous namespace\)/{anonymous}/g; s/.*operator\(\)[^ ]*( const)? /lambda /
      :again; s/<[^<>]*>|\([^()]*\)//; t again
      s/^dinner:://; /^kitchen::Timer::ring /d
      s/\{closure#[0-9]+\}/{{closure}}/'
}

assert_same_stacks() {
  our_stacks "$1" | comparable >ours
  diff theirs ours
  [ ! -s warnings ]
}

# build_for_gdb COMPILER FLAG...: the same code, with debug information that gdb 13 reads whole.
# In split DWARF it misses tail calls and some inlined functions, and in clang's DWARF 5 tail calls.
# It refuses DWARF 5's shared file.
build_for_gdb() {
  local word words=()
  for word; do
    [[ $word == -?split-* ]] || words+=("$word")
  done
  [[ $1 != clang* ]] || words+=(-gdwarf-4)
  build_scenes "${words[@]}"
}

ask_gdb() {
  gdb -nx -batch -iex 'set debuginfod enabled off' -iex 'set debug-file-directory /nowhere' \
    -ex starti /bin/true >/dev/null || skip "ptrace is not allowed"
  gdb_stacks | comparable >theirs
  # Or the two could agree on nothing.
  [ "$(grep -c '^--$' theirs)" -ge 4 ]
  [ "$(grep -vc '^--$' theirs)" -ge 8 ]
}

# agrees_with_gdb FORM COMPILER FLAG...: every stack does, also once the program's files are gone.
agrees_with_gdb() {
  local has_own_build=
  if [[ $* == *split-* || $1 == dwz5 || $2 == clang* ]]; then
    has_own_build=yes
    build_for_gdb "${@:2}"
    ask_gdb
  fi
  build_scenes "${@:2}"
  pack_as "$1"
  [ -n "$has_own_build" ] || ask_gdb

  preloaded OVNI_TRACEDIR=bare ./app
  assert_same_stacks bare
  ovnitrace snapshot -o stored bare
  ovnitrace run -o kept -- ./app
  rm -rf app ./*.dw[op] ./*.debug .debug
  assert_same_stacks kept
  assert_same_stacks stored
}
