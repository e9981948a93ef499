# The HTML page's critical path, and who held a lock.
# bats file_tags=slow
load common
load browser
load described

# make runs `first` and then `second`, with `side` beside them.
write_make() {
  {
    process 10 1 1 make
    lasts 1 2 fork pid=11 result=11
    lasts 3 4 fork pid=12 result=12
    lasts 5 301 waitpid pid=11 result=11 status=0
    lasts 302 303 fork pid=13 result=13
    lasts 304 401 waitpid pid=12 result=12 status=0
    lasts 402 1001 waitpid pid=13 result=13 status=0
    echo end
    child 11 first 2 300 nanosleep
    child 12 side 4 400 nanosleep
    child 13 second 303 1000 fsync fd=1
  } | write_trace
}

# child PID PROGRAM FROM TO CALL...: it spends its life in that call.
child() {
  process "$1" 10 2 "$2" | sed -e "1a $(ms "$3")" -e 's/%00 /%00-c%00one.c%00 /'
  lasts $(($3 + 1)) "${@:4}" result=0
  printf '%s\n' "record $END cause=2 status=0" end
}

follow_the_path() {
  write_make
  export_page --from 0.2s --to 0.5s --pid first,second
  mv page.html part.html
  export_page
  ovnitrace report --json "$trace" >report.json

  browse <<'END'
const {critical_path: reported} = JSON.parse(require('fs').readFileSync('report.json', 'utf8'));
assert.deepEqual(await page.run(() => steps.map(step => [step.program, step.kind, step.time])),
  reported.steps.map(step => [step.program, step.kind, step.time_ns]));

assert.deepEqual(await page.run(() => processes.map(processLabel)), ['make 10', 'first one.c 11', 'side one.c 12', 'second one.c 13']);

const rowsWithLine = time => page.run(at => processes.filter(({threads: [thread]}) => {
  const {data} = byId('tracks').getContext('2d').getImageData(xOf(at), thread.top, 1, thread.height);
  return data.join().includes(channels(theme.path).join());
}).map(process => process.program), time);
assert.deepEqual([await rowsWithLine(2e8), await rowsWithLine(3.5e8)], [['first'], ['second']]);

const selected = [];
for (const key of 'nnp') {
  await page.press(key);
  selected.push(await page.text('#selection h2'));
}
assert.deepEqual(selected.map(label => label.split(' in ')[0]), ['first: asleep', 'second: I/O', 'first: asleep']);
await page.reload();
assert.equal(await page.text('#selection h2'), selected[0]);

await page.click('#path-tab');
assert.match(await page.text('#steps'), /^696 ms\s+69\.\d%\s+second: I\/O/);
await page.click('#steps .link');
assert.equal(await page.text('#selected'), selected[1]);
await page.click(await page.run(() => ({x: xOf(1e8), y: byId('ruler').getBoundingClientRect().bottom - 8})));
assert.equal(await page.text('#selection h2'), selected[0]);

await page.choose('#line', 'h');
assert.deepEqual(await rowsWithLine(2e8), []);

// However many narrow segments follow a wide one, it does not cover them.
assert.ok(await page.run(() => {
  const [{thread, step}] = segments;
  segments.splice(0, Infinity, {thread, step, start: 0, end: 1e8},
    ...Array.from({length: 9000}, (_, at) => ({thread: threads[1], step, start: 1e8 + at * 1e5, end: 1e8 + (at + 1) * 1e5})));
  return segmentAt(5e8).thread === threads[1];
}));

await page.open('part.html');
assert.deepEqual(await page.run(() => [header.path.length, segments[0].start, segments.at(-1).end]), [reported.length_ns, 2e8, 5e8]);
assert.deepEqual([await rowsWithLine(2.5e8), await rowsWithLine(4e8)], [['first'], ['second']]);
END
}

@test "the report's critical path is drawn on the rows, and keys and clicks step along it" {
  follow_the_path
}

@test "so it is in Firefox" {
  PAGE_BROWSER=firefox follow_the_path
}

@test "two long runs each keep their path, and it does not cover the time between them" {
  { turns 10 0 9000 && turns 20 10 9000; } | write_trace
  export_page

  browse <<'END'
const counts = await page.run(() => processes.map(each => segments.filter(({thread}) => thread.process === each).length));
assert.ok(Math.min(...counts) >= 4500, `${counts}`);
assert.ok(await page.run(() => segments.every(({start, end}) => end - start < 1e6)));
END
}

@test "20,000 living threads leave the path its detail" {
  # Each thread sleeps four times. The main thread, having created them all, sleeps 100 times.
  awk -v first="$(process 10)" -v thread="$THREAD" -v end="$END" '
    function at(us) { printf "at %.0f\n", 1e9 + us * 1000 }
    function sleep(until) { print "enter usleep"; at(until); print "leave usleep result=0 timeout_ns=1" }
    BEGIN {
      print first
      for (i = 1; i <= 20000; i++) { at(100 * i); print "call pthread_create result=0 thread=" i }
      for (i = 1; i <= 100; i++) { at(2e6 + 3e4 * i); sleep(2e6 + 3e4 * i + 1e4) }
      print "record " end " cause=2 status=0\nend"
      for (i = 1; i <= 20000; i++) {
        at(100 * i + 50); print "stream 10 " 10 + i "\nstart\nrecord " thread " tid=10 thread=" i
        for (j = 1; j <= 4; j++) sleep(100 * i + 5e5 * j)
        at(45e5); print "record " end " cause=1\nend"
      }
    }' | write_trace
  export_page

  browse <<'END'
assert.equal(await page.run(() => segments.filter(({step}) => step.kind === 'sleep').length), 100);
END
}

# holds TID NAME FROM TO: a thread that gets the lock at one time, and releases it at the other.
holds() {
  printf '%s\n' "stream 10 $1" "$(ms 0)" start "record $THREAD tid=$1 name=$2"
  [ "$3" -eq 0 ] || lasts 1 "$3" pthread_mutex_lock address=4096 holder=11 result=0
  lasts "$4" $(($4 + 1)) pthread_mutex_unlock address=4096 result=0
  printf '%s\n' "$(ms 1000)" end
}

@test "a lock's holder is the thread that held it for most of the wait" {
  {
    process 10
    lasts 2 902 pthread_mutex_lock address=4096 holder=11 result=0
    printf '%s\n' "$(ms 1000)" end
    holds 11 brief 0 10
    holds 12 long 12 900
  } | write_trace
  export_page

  browse <<'END'
await page.click(await page.pointOfCall(/^pthread_mutex_lock/));
assert.match(await page.text('#selection'), /900 ms[^]*Held by\s+long 12[^]*holder\s+12/);
END
}
