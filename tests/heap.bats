#!/usr/bin/env bats
# Memory: the kernel's counts, and run --heap.
# shellcheck disable=SC2154 # bats sets $stderr.
load common
load live

MIB=$((1 << 20))

# heap_of OPTION SCENE
heap_of() {
  ovnitrace run -o "$trace" "$1" -- "$programs/holds_memory" "${@:2}"
}

# Evaluates a jq filter on the report, which must give true.
holds() {
  ovnitrace report --json "$trace" >report.json
  jq -e "def near(\$to; \$share): (. - \$to | fabs) <= \$to * \$share; $1" report.json ||
    { jq '{heap, findings, processes}' report.json && false; }
}

@test "each process has its own peak resident size and page faults, not its parent's" {
  ovnitrace run -o "$trace" -- "$programs/holds_memory" touch 64 true
  holds ".processes[0].peak_rss_bytes | . >= 64 * $MIB and . < 80 * $MIB"
  holds ".processes[1].peak_rss_bytes | . > 0 and . < 16 * $MIB"
  holds '(.processes | all(.page_faults > 0 and .major_faults >= 0)) and .heap == null'
  run -0 ovnitrace report -s processes "$trace"
  [[ $output == *"PEAK RSS"*" 6"?.?" MiB"*"Page faults: "* ]]
}

@test "expect and diff limit the resident size, and cannot vouch for a killed process" {
  ovnitrace run -o small -- "$programs/holds_memory" touch 8
  ovnitrace run -o large -- "$programs/holds_memory" touch 64 true
  run -137 ovnitrace run -o killed -- "$programs/holds_memory" killed
  ovnitrace expect --peak-rss '<=32M' --page-faults '<100000' small
  run -1 ovnitrace expect --peak-rss '<=32M' large
  [[ $output == *"MiB, in holds_memory"* ]]
  ovnitrace expect --peak-rss '<=32M' --program true large
  run -1 ovnitrace expect --page-faults '<10' small
  run -2 ovnitrace expect --peak-rss '<=1G' killed
  run -2 ovnitrace expect --peak-rss 200M small

  run -1 ovnitrace diff -t peak-rss=50% small large
  [[ $output == *"peak-rss by program"* ]]
  ovnitrace diff -t peak-rss=50% large small
  run -2 ovnitrace diff -t peak-rss=1G large killed
}

@test "time lost to major faults is named" {
  dd if=/dev/urandom of=pages bs=1M count=24 conv=fsync status=none
  ovnitrace run -o "$trace" -- "$programs/holds_memory" page_in pages
  ovnitrace report --json "$trace" >report.json
  jq -e '.processes[0].major_faults > 1000 and
    (.threads[0] | .duration_ns - .running_ns - .ready_ns > ([.duration_ns / 4, 5e7] | max))' report.json ||
    skip "this disk is too fast, or the CPUs are too busy"
  holds '.findings | any(.kind == "major_faults")'
}

@test "exact: the peak and the leak, each with its line" {
  heap_of --heap=exact peak
  holds '.heap | .exact and .peak_bytes == 16000000 and .leaked_bytes == 4000000'
  holds '.heap.sites | map([.function, .peak_bytes, .leaked_bytes]) ==
    [["build_table", 16000000, 0], ["lose", 0, 4000000]]'
  holds '.heap.sites[1].place | tostring | test("holds_memory.c")'
  assert_valid "$trace"

  run -0 ovnitrace export -f folded --heap -o - "$trace"
  [[ $output == holds_memory\;*main\;build_table\ 16000000 ]]
  run -0 ovnitrace export -f folded --heap=leaked -o - "$trace"
  [[ $output == holds_memory\;*\;lose\ 4000000 ]]
  run -2 ovnitrace export -f chrome --heap -o - "$trace"
  run -2 ovnitrace export -f folded --heap --from 1ms -o - "$trace"
}

@test "sampled: the same within a tenth, in a small trace" {
  heap_of --heap peak
  holds '.heap | (.exact | not) and (.peak_bytes | near(16000000; 0.1)) and (.leaked_bytes | near(4000000; 0.25))'
  holds '.heap.sites[0].function == "build_table"'
  [ "$(du -sb "$trace" | cut -f1)" -lt 1000000 ]
}

@test "steady growth is a finding that names what grew; a large, level heap is none" {
  heap_of --heap leak
  holds '[.findings[] | select(.kind == "heap_growth").details[0]] | length == 1 and (.[0] | test("from lose "))'
  heap_of --heap tidy
  holds '[.findings[], .notes[]] | all(.kind != "heap_growth")'
}

@test "what a batch job keeps until it exits is a note, also beside a timer or behind a pipe" {
  only_noted='(.findings | all(.kind != "heap_growth")) and (.notes | any(.kind == "heap_growth"))'
  heap_of --heap batch
  holds "$only_noted"
  heap_of --heap batch_with_timer
  holds "$only_noted"
  # shellcheck disable=SC2016 # It is for awk.
  seq 200000 | ovnitrace run -o "$trace" --heap -- awk '!seen[$0]++' | cat >/dev/null
  holds "$only_noted"
}

@test "a server that leaks with each request is a finding; the data that it loaded first is not" {
  heap_of --heap server 1000
  holds '[.findings[] | select(.kind == "heap_growth").details] | length == 1 and (.[0] | length == 1 and (.[0] | test("from lose ")))'
  heap_of --heap server 0
  holds '.findings | all(.kind != "heap_growth")'
}

@test "each allocator counts once, also when its calls are recorded; a failed realloc keeps its block" {
  heap_of --heap=exact allocators
  holds '.heap.leaked_bytes == 255000'
  OVNITRACE_CALLS=+mem heap_of --heap=exact allocators
  holds '.heap.leaked_bytes == 255000 and (.findings | length == 0)'
}

@test "anonymous memory counts once it is writable, and until it is unmapped" {
  heap_of --heap mappings
  holds ".heap | .peak_bytes == 14 * $MIB and .leaked_bytes == 12 * $MIB and .malloc_peak_bytes == 0"
}

@test "a block may be freed by another thread, and a child answers only for its own" {
  heap_of --heap threads
  holds '.heap | (.peak_bytes | near(64000000; 0.1)) and .leaked_bytes < 100000 and .processes[0].doubt == null'
  assert_valid "$trace"
  heap_of --heap fork
  holds ".heap.processes | map(.leaked_bytes) == [0, $MIB]"
}

assert_objects() {
  ovnitrace run -o "$trace" --heap=exact -- "$@"
  holds '.heap | (.peak_bytes | near(5000000; 0.02)) and (.leaked_bytes | near(3000000; 0.03))'
  holds '.heap.sites | max_by(.leaked_bytes) | .leaked_bytes == 3000000 and (.function | test("lose_objects"))'
}

@test "new and delete count for their callers" {
  assert_objects "$programs/holds_objects"
}

@test "jemalloc's new counts too, and the mappings behind its blocks do not" {
  c++ -O2 -g -o lazy "$root/tests/programs/holds_objects.cc" -ljemalloc || not_installed jemalloc
  c++ -O2 -g -o now -fno-plt -Wl,-z,now "$root/tests/programs/holds_objects.cc" -ljemalloc
  assert_objects ./lazy
  assert_objects ./now
}

@test "an allocator inside the program is said to hide its blocks" {
  cc -O2 -D_GNU_SOURCE -o own "$root/tests/programs/holds_memory.c" -l:libjemalloc_pic.a -lm -pthread ||
    not_installed jemalloc
  ovnitrace run -o "$trace" --heap -- ./own threads
  holds '.heap | .peak_bytes > 64000000 and (.processes[0].doubt | test("malloc of its own"))'
}

# bats test_tags=slow
@test "200,000 mappings are followed in linear time" {
  ovnitrace run -o "$trace" --heap -- prlimit --cpu=20 "$programs/holds_memory" many_mappings
  holds '.heap.sites[0] | .leaked_bytes > 0 and .peak_bytes == 197000 * .leaked_bytes'
}

@test "the calls of one line are one site" {
  heap_of --heap=exact one_line
  holds '[.heap.sites[] | select(.function == "main") | .leaked_bytes] == [3000]'
}

@test "what a running process holds is not passed off as its leak" {
  start_live ovnitrace run -o "$trace" --heap -- sh -c 'echo ready; read -r _; true'
  holds '.heap.processes[0].doubt | test("still ran")'
  end_live
  holds '.heap.processes[0].doubt == null'
}

@test "the heap survives SIGKILL" {
  run -137 heap_of --heap killed
  holds '.heap | (.leaked_bytes | near(48000000; 0.1)) and .sites[0].function == "build_table"'
  holds '.notes | any(.kind == "killed_with_heap")'
  assert_valid "$trace"
}

@test "a program that ran out of memory is explained" {
  run -3 ovnitrace run -o "$trace" --heap -- prlimit --as=$((256 * MIB)) "$programs/holds_memory" hoard
  holds '.findings[0] | .kind == "out_of_memory" and (.details[0] | test("MiB from hoard "))'
}

@test "a refusal explains a crash, but not a process that was stopped" {
  local signal
  for signal in PIPE TERM; do
    run ! ovnitrace run -o "$trace" --heap -- env --default-signal "$programs/holds_memory" probe "$(kill -l $signal)"
    holds '.findings | all(.kind != "out_of_memory")'
  done
  run -134 heap_of --heap probe "$(kill -l ABRT)"
  holds '.findings | any(.kind == "out_of_memory")'
}

@test "a bad mode is refused" {
  run ! --separate-stderr ovnitrace run --heap=all -- true
  [[ $stderr == *"--heap: cannot use 'all'"*exact* ]]
}

# agrees_with_heaptrack COMMAND...
agrees_with_heaptrack() {
  needs heaptrack
  heaptrack -o peer "$@" >/dev/null 2>&1
  heaptrack_print -f peer.* --flamegraph-cost-type peak -F peer_stacks >/dev/null
  local peak
  peak=$(awk '{ sum += $NF } END { print sum }' peer_stacks)
  ovnitrace run -o "$trace" --heap=exact -- "$@" >/dev/null
  holds ".heap.malloc_peak_bytes | near($peak; 0.01)"
  ovnitrace run -o "$trace" --heap -- "$@" >/dev/null
  holds ".heap.malloc_peak_bytes | near($peak; 0.1)"
}

# bats test_tags=slow
@test "jq's peak is heaptrack's" {
  agrees_with_heaptrack jq -n '[range(40000) | {id: ., name: tostring}] | length'
  holds '.heap.sites[0].function == "jv_mem_alloc"'
}

# bats test_tags=slow
@test "Python's peak is heaptrack's, and has the script's line" {
  needs python3
  printf 'def fill():\n    return [bytes(3000) for _ in range(9000)]\nkept = fill()\n' >job.py
  agrees_with_heaptrack "$(python3 -c 'import sys; print(sys.executable)')" -S job.py
  holds '.heap.sites[0].place | tostring | test("job.py")'
}

# bats test_tags=slow
@test "go tool pprof weighs by the heap" {
  needs go
  heap_of --heap=exact peak
  ovnitrace export --heap=leaked -o leaks.pprof "$trace"
  run -0 go tool pprof -top -unit B leaks.pprof
  [[ $output == *"Type: inuse_space"*"4000000B   100%   100%"*" lose"* ]]
}

# bats test_tags=slow
@test "the page draws the heap over time" {
  load browser
  heap_of --heap=exact peak
  export_page
  browse <<'END'
assert.equal(await page.run(() => heapBetween(header.start, header.end)), 16000000);
assert.equal(await page.run(() => heapLevels.at(-2)[2] > 3900000 && heapLevels.at(-2)[2] < 4100000), true);
const inked = await page.run(() => {
  const canvas = byId('ruler');
  const y = Math.round((PATH_TOP + PATH_HEIGHT + HEAP_HEIGHT - 4) * devicePixelRatio);
  const row = canvas.getContext('2d').getImageData(0, y, canvas.width, 1).data;
  return row.filter((alpha, index) => index % 4 === 3 && alpha).length / canvas.width;
});
assert.ok(inked > 0.2, `${inked}`);
END
}

@test "a stripped program's sites are told apart by the caller of its own allocator" {
  strip -o stripped "$programs/holds_memory"
  ovnitrace run -o "$trace" --heap=exact -- ./stripped leak
  run -0 ovnitrace report -s heap "$trace"
  [[ $output == *"3.81 MiB  stripped+0x"*" < stripped+0x"* && $output != *__libc_start* ]]
}

@test "a library's function is one row, however many of its calls allocate" {
  needs pigz
  ovnitrace run -o "$trace" --heap=exact -- pigz -p 1 -c "$programs/holds_memory" >/dev/null
  run -0 ovnitrace report --all -s heap "$trace"
  [ "$(grep -c deflateInit2_ <<<"$output")" -eq 1 ]
}
