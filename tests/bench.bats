# The benchmark's own logic, on tiny jobs. No test here depends on a time.
load common

setup_file() {
  make -s -C "$root" BUILD="$build" bench-programs
}

# A build of its own, so that the results of a real run are not overwritten.
setup() {
  common_setup
  needs python3
  mkdir -p build/bench
  ln -s "$build/ovnitrace" "$library" build
  find "$build/bench" -maxdepth 1 -type f -executable ! -name libtracepoints -exec ln -s -t build/bench {} +
}

bench() {
  python3 -B "$root/tests/bench/bench.py" --build build --rounds 2 --scale 0.02 "$@"
}

figure() {
  jq -r --arg name "$1" ".sections[].figures[] | select(.name == \$name).$2" build/bench/results.json
}

@test "the benchmark's verdicts and status follow from its values and targets" {
  run --separate-stderr bench --json memory large --large-trace 0.1
  [ "$output" = "$(cat build/bench/results.json)" ]
  jq -e '[.sections[].figures[] | select(.at_most)] | length == 4 and
    all(.verdict == if .value <= .at_most then "met" else "missed" end)' <<<"$output"
  [ "$status" -eq "$(jq '[.sections[].figures[].verdict] | if index("missed") then 1 else 0 end' <<<"$output")" ]
  grep '^| report, peak memory | .* MB | .* to .* | ≤ 100 | met |$' build/bench/results.md
}

@test "the benchmark fails a tracer that is fast because it records nothing" {
  ln -sf "$build/bench/libstub" build/libovnitrace.so
  rm build/ovnitrace
  printf '#!/bin/sh\necho %q\n' '{"calls": [{"name": "write", "count": 1}]}' >build/ovnitrace
  chmod +x build/ovnitrace
  run -2 bench memory
  [ "$(figure 'ovnitrace, per live thread' verdict)" = failed ]
  [[ $output == *"ovnitrace recorded 1 of 40000 calls of write"* ]]
}

@test "the benchmark skips a peer that is not installed" {
  rm -f build/bench/workload_ovni
  run bench memory
  [ "$(figure 'libovni, per live thread' note)" = "libovni is not installed" ]
  [ "$status" -lt 2 ]
}

@test "the benchmark can run every reader" {
  run bench --rounds 1 --scale 0.002 events
  [ "$status" -lt 2 ]
  [ "$(figure 'export -f perfetto, time' unit)" = x ]
}

@test "the benchmark calls a verdict unclear if the program differs more from itself" {
  needs sqlite3
  run bench sqlite3
  [ "$status" -lt 2 ]
  [ "$(figure 'floor, more CPU time at once' verdict)" = measured ]
  for measure in "slower by" "more CPU time at once"; do
    expected=$(jq -rn --argjson ours "$(figure "ovnitrace, $measure" value)" \
      --argjson again "$(figure "untraced again, $measure" value)" \
      'if ($ours - 2 | fabs) < ($again | fabs) then "unclear" elif $ours <= 2 then "met" else "missed" end')
    [ "$(figure "ovnitrace, $measure" verdict)" = "$expected" ]
  done
}

@test "the benchmark refuses an unknown section" {
  run -2 bench cal
  [[ $output == *"unknown section 'cal'"* ]]
}
