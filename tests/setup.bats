# scripts/setup, as an ordinary user on a make-believe machine whose sudo only takes notes.
load common

tool() {
  printf '#!/bin/bash\n%s\n' "$2" >"tools/$1"
  chmod +x "tools/$1"
}

# shellcheck disable=SC2016 # The tools expand these.
setup() {
  common_setup
  mkdir tools
  PATH=$PWD/tools:$PATH
  touch missing absent lists log
  tool id 'echo 1000'
  tool dpkg-query 'grep -qxF "${@: -1}" missing || echo "installed "'
  tool apt-cache '[ ! -e lists ] || grep -qxF "$2" absent || echo "  Candidate: 1.0"'
  tool apt-get '[ ! -e lists ] || echo "MetaKey: main"'
  tool sudo 'echo "$*" >>log; case $* in install*) cat >>log ;; *update) touch lists ;; *"get "*install*) [ ! -e broken ] ;; esac'
}

@test "setup does nothing when all is there" {
  run -0 "$root/scripts/setup" build test
  [ -z "$output" ]
  [ ! -s log ]
}

@test "setup installs only what is missing from the named sections" {
  printf '%s\n' libcjson-dev memcached shellcheck >missing
  rm lists
  run -0 "$root/scripts/setup" build test
  grep ' install --no-install-recommends libcjson-dev memcached$' log
}

@test "setup holds services back, and lets go even if the install fails" {
  echo memcached >missing
  touch broken
  run ! "$root/scripts/setup" test
  sed '/--no-install-recommends/q' log | grep -x 'disable \*'
  if [ -e /usr/sbin/policy-rc.d ]; then
    run -1 grep policy-rc.d log
  else
    sed '/--no-install-recommends/q' log | grep -x 'exit 101'
    tail -1 log | grep policy-rc.d
  fi
  tail -1 log | grep '^rm -f .*preset'
}

@test "setup names a package that the release lacks, and needs no root for that" {
  echo chromium | tee missing >absent
  run -0 "$root/scripts/setup" test
  [[ $output == *"does not offer chromium"* ]]
  [ ! -s log ]
}

@test "setup refuses an unknown section" {
  run -2 "$root/scripts/setup" tset
  [[ $output == *"unknown section 'tset'"*build*test* ]]
}
