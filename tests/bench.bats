# The benchmark's own logic, on tiny jobs. No test here depends on a time.
# bats file_tags=slow
# shellcheck disable=SC2016 # Markdown's backquotes.
load common

setup_file() {
  make_here bench-programs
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

# Runs Python, from standard input, with the benchmark's modules at hand.
with_modules() {
  PYTHONPATH=$root/tests/bench python3 -B -
}

@test "the benchmark's verdicts and status follow from its intervals and targets" {
  run --separate-stderr bench --json --rounds 6 --scale 0.004 unrecorded large --large-trace 0.1
  [ "$output" = "$(cat build/bench/results.json)" ]
  jq -e '[.sections[].figures[] | select(.at_most)] | length == 3 and all(.[];
    .interval[0] <= .value and .value <= .interval[1] and .verdict ==
      if .interval[1] <= .at_most then "met" elif .interval[0] > .at_most then "missed" else "unclear" end)' <<<"$output"
  [ "$status" -eq "$(jq '[.sections[].figures[].verdict] | if . - ["met", "measured"] == [] then 0 else 1 end' <<<"$output")" ]
  grep '^| report, peak memory | .* MB | .* to .* | ≤ 100 | met |$' build/bench/results.md
}

@test "the interval has the ranks of the sign test, and holds the true median of skewed noise" {
  with_modules <<'END'
import math, random
from interval import FEWEST_ROUNDS, median_interval

for count, ranks in {6: (1, 6), 9: (2, 8), 20: (6, 15), 30: (10, 21), 100: (40, 61)}.items():
    assert median_interval(range(count, 0, -1)) == ranks, count
assert median_interval(range(FEWEST_ROUNDS)) and not median_interval(range(FEWEST_ROUNDS - 1))
assert median_interval(range(2000))

dice = random.Random(1)
intervals = [median_interval([dice.expovariate(1) for _ in range(20)]) for _ in range(4000)]
covered = sum(low <= math.log(2) <= high for low, high in intervals) / len(intervals)
assert 0.95 <= covered <= 0.97, covered
END
}

@test "a target is met or missed only by the whole interval of the paired rounds" {
  with_modules <<'END'
from rounds import Rounds, added, of, ratio

def figure(ours, theirs, formula=added("ours", "cpu", "theirs"), **target):
    rounds = [{"ours": {"cpu": a}, "theirs": {"cpu": b}} for a, b in zip(ours, theirs)]
    found = Rounds(rounds).figure("", "", formula, **target)
    return found.value, found.interval, found.verdict

# One lucky round of ours makes the minima differ by nothing.
theirs, ours = [10, 20, 30, 40, 50, 60, 70, 80, 90], [10, 24, 35, 45, 55, 65, 75, 86, 99]
assert figure(ours, theirs, at_most=3) == (5, (4, 6), "missed")
for target, verdicts in {
    "at_most": {3.9: "missed", 4: "unclear", 5.9: "unclear", 6: "met"},
    "at_least": {4: "met", 4.1: "unclear", 6: "unclear", 6.1: "missed"},
}.items():
    for limit, verdict in verdicts.items():
        assert figure(ours, theirs, **{target: limit})[2] == verdict, (target, limit)
assert figure(ours[:5], theirs[:5], at_most=100) == (5, None, "unclear")

# A round in which the peer cost nothing counts against us.
against = ratio(of("ours", "cpu"), of("theirs", "cpu"))
assert figure([1] * 9, [4] * 8 + [0], against, at_most=1) == (0.25, (0.25, 0.25), "met")
assert figure([1] * 9, [4] * 7 + [0, -1], against, at_most=1) == (0.25, None, "unclear")
END
}

@test "the headline prints the manual's rows, under the processor's name" {
  with_modules >titles <<'END'
from headline import HEADLINE
for selection in HEADLINE.values():
    print(*selection.titles.values(), sep="\n")
END
  sed -n '/^## Figures/,$s/^| \([^|]*\) |.*/\1/p' "$root/docs/performance.md" | sed 1d >documented
  diff <(sort titles) <(sort documented)

  run -1 --separate-stderr bench --headline --markdown startup memory
  [[ ${lines[0]} == *" cores of "* ]]
  [ "${#lines[@]}" -eq 8 ]
  [[ ${lines[4]} == '| A short command under `run` | '*' ms |'* ]]
  [[ ${lines[7]} == '| Memory of a live thread | '*' KiB |  | ≤ 512 | unclear |' ]]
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

@test "the benchmark compares a program with itself, and with the floor" {
  needs sqlite3
  run bench sqlite3
  [ "$status" -lt 2 ]
  for floor in floor 'floor with our promises' 'floor drained from outside'; do
    [ "$(figure "$floor, more CPU time at once" verdict)" = measured ]
  done
  [ "$(figure 'untraced again, slower by' rounds)" -eq 2 ]
}

@test "the benchmark refuses an unknown section" {
  run -2 bench cal
  [[ $output == *"unknown section 'cal'"* ]]
}

@test "the paused section times a call and a redis that leave no stream" {
  needs redis-server redis-benchmark
  run -1 bench paused
  [ "$(figure 'a call' at_most)" = 2 ]
  [ "$(figure 'ovnitrace, more CPU time at once' at_most)" = 0.5 ]
}
