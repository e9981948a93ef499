# The README's first screen, typed into a fresh clone.
# bats file_tags=slow
load outside

# Prints the commands in the README's `sh` blocks, one a line.
readme_commands() {
  awk '/^```/ { inside = $0 == "```sh"; next } inside && NF && !/^#/' "$1"
}

@test "the README's commands work in a clone of a git URL" {
  needs_checkout
  git clone -q "file://$root" clone
  cd clone
  # install.bats compiles the last commit from nothing. Once is enough, if the objects are that commit's.
  if [ -z "$(git -C "$root" status --porcelain)" ]; then
    mkdir build
    (cd "$build" && find command library -name '*.o' -exec cp --parents -t "$OLDPWD/build" {} +)
  fi
  readme_commands README.md >../commands
  grep -q '^scripts/quickstart' ../commands
  grep -q '^scripts/run-tests' ../commands

  # Nothing may be installed on this machine: every package counts as present, and
  # sudo runs its command as it is, into a prefix of ours. One suite, which
  # needs no test program, stands for all. ./app is any program.
  mkdir ../tools
  printf '#!/bin/sh\necho "installed "\n' >../tools/dpkg-query
  printf '#!/bin/sh\nexec "$@"\n' >../tools/sudo
  chmod +x ../tools/*
  ln -s "$(command -v sort)" app
  run -0 env -i PATH="$outside/tools:$outside/prefix/bin:$PWD/build:${PATH//"$BATS_LIBEXEC:"/}" HOME="$outside" \
    PREFIX="$outside/prefix" LDCONFIG=true LD_LIBRARY_PATH="$outside/prefix/lib" CFLAGS=-O0 \
    TESTS=tests/setup.bats MAKEFLAGS=PROGRAM_SOURCES= bash -ex ../commands </dev/null
  [[ $output == *"ok 1 setup"* ]]
  [[ $output != *"cannot be preloaded"* ]]
  build/ovnitrace check
}
