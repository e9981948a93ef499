"""The scorecard's jobs. Each cause was planted, and is model-labelled."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Job:
    name: str
    # It is traced, in a shell, in an empty folder. $SOURCES is the folder `programs`; the
    # compiled ones of that and of tests/programs are on the PATH.
    command: str
    # The kinds that the first finding may have; none for a healthy job. With "step", there
    # may be no finding, and the first step of the critical path is judged instead.
    kinds: str = ""
    # A regular expression for the cause, in the finding's text, details or place.
    names: str = ""
    needs: str = ""
    # Untraced: one before the command, and one beside it, which must also end it.
    setup: str = ""
    client: str = ""
    # For a job that gets stuck: when it is killed.
    timeout_s: float = 0
    refuses_root: bool = False


def c(program: str, scene: str, kinds: str = "", names: str = "", timeout_s: float = 0) -> Job:
    return Job(f"c_{scene}", f"exec {program} {scene}", kinds, names, timeout_s=timeout_s)


RUNTIMES = {
    "cxx": ("cxx_jobs", "cxx_jobs"),
    "rust": ("rust_jobs", "rust_jobs"),
    "python": ('"$PYTHON" "$SOURCES/python_jobs.py"', ""),
    "java": ("java JavaJobs", "java javac"),
    "node": ('node "$SOURCES/node_jobs.js"', "node"),
}


def scene(name: str, kinds: str = "", names: str = "", timeout_s: float = 0) -> Job:
    """Its name is that of a runtime, and of a scene in that one's program."""
    runtime, which = name.split("_", 1)
    command, needs = RUNTIMES[runtime]
    return Job(name, f"exec {command} {which}", kinds, names, needs, timeout_s=timeout_s)


def until(condition: str) -> str:
    return f"until {condition}; do sleep 0.05; done\n"


def redis(name: str, client: str, kinds: str = "", names: str = "") -> Job:
    server = "exec redis-server --port 0 --unixsocket socket --save '' --enable-debug-command yes"
    client = (
        'ask() { redis-cli -s socket "$@"; }\n'
        + until("ask ping")
        + f"redis-benchmark -s socket -q -n 3000 -t set,get\n{client}\nask ping; ask shutdown nosave"
    )
    return Job(f"redis_{name}", server, kinds, names, "redis-server redis-benchmark", client=client)


def nginx(name: str, client: str, kinds: str = "", names: str = "") -> Job:
    setup = (
        'sed "s|@|$PWD|" "$SOURCES/nginx.conf" >nginx.conf; echo hello >small; seq 1500000 >large'
    )
    client = (
        'get() { curl -sf --unix-socket socket -o /dev/null "$@"; }\n'
        + until("get localhost/small")
        + f"get 'localhost/small?[1-200]'\n{client}\nget localhost/small; kill -QUIT $(cat pid)"
    )
    server = "exec nginx -e log -p . -c nginx.conf"
    return Job(f"nginx_{name}", server, kinds, names, "nginx curl", setup, client)


def postgres(name: str, transaction: str, kinds: str = "", names: str = "") -> Job:
    client = (
        until("pg_isready -q")
        + "psql -qc 'create table account as select generate_series(0, 9) id, 0 balance'\n"
        + f"cat >script <<'END'\nbegin;\n{transaction};\n\\sleep 5ms\ncommit;\nEND\n"
        + "pgbench -n -c 6 -T 2 -f script; pg_ctl -s -D data stop"
    )
    server = 'exec postgres -D data -k "$PWD" -c listen_addresses= -c fsync=off'
    job = Job(f"postgres_{name}", server, kinds, names, "postgres pgbench", client=client)
    return replace(job, setup="initdb -D data -N -A trust --locale=C", refuses_root=True)


def makefile(name: str, rules: str, kinds: str = "", names: str = "", setup: str = "") -> Job:
    setup = f"{setup}\ncat >Makefile <<'END'\n{rules}\nEND"
    return Job(f"make_{name}", "exec make -j2", kinds, names, "make", setup)


WITH_A_CAUSE = [
    c("planted_slow", "hot_lock", "hot_lock", "ledger_lock.*computing, in .*compute_u"),
    c("planted_slow", "sleepy_holder", "hot_lock", "in usleep, at sleep_under_lock"),
    c("planted_slow", "tiny_writes", "tiny_writes", "tiny_writes"),
    c("planted_slow", "sync_loop", "sync_loop", "journal"),
    c("planted_slow", "busy_wait", "busy_wait", "poll"),
    c("planted_slow", "straggler", "straggler", "slowpoke"),
    c("planted_slow", "serial_phase", "serial_phase", "serial_phase"),
    c("planted_slow", "one_worker_used", "idle_pool", "serve_queue"),
    c("planted_slow", "one_at_a_time", "taking_turns", "serve_queue"),
    c("planted_slow", "uneven_children", "straggler", "compute_unevenly"),
    c("planted_path", "by_tcp", "step", "sleep in planted_path: culprit"),
    c("planted_locks", "semaphore", "hot_lock", "turnstile.*usleep"),
    c("planted_locks", "shared_mutex", "hot_lock", "Holder: thread.*usleep"),
    c("planted_locks", "once", "hot_lock", "tables_loaded.*load_tables"),
    c("planted_locks", "racing", "deadlock", "2 threads", 1),
    c("planted_locks", "reader_cycle", "deadlock", "catalogue", 1),
    c("planted_locks", "unsignalled", "timeout", "never_signalled", 1),
    c("planted_loop", "computing_stall", "stall", "rebuild_index|compute_us"),
    scene("cxx_hot_mutex", "hot_lock", "cache_mutex"),
    scene("cxx_slow_static", "hot_lock", "tables"),
    scene("cxx_flushed_lines", "tiny_writes", "flushed_lines"),
    scene("cxx_inverted_order", "deadlock", "inverted_order", 1),
    scene("cxx_dropped_futures", "no_overlap", "dropped_futures"),
    scene("cxx_slow_producer", "bottleneck_thread", "produce"),
    scene("rust_slow_stage", "step bottleneck_thread", "slow_stage|compute"),
    scene("rust_hot_mutex", "hot_lock", "rust_jobs.rs"),
    scene("rust_inverted_order", "deadlock", "rust_jobs.rs", 1),
    scene("rust_unbuffered_reads", "tiny_reads", "input"),
    scene("python_hot_lock", "hot_lock", "Python.*Lock.*update_cache"),
    scene("python_hot_rlock", "hot_lock", "Python.*RLock.*update_cache"),
    scene("python_hot_condition", "hot_lock", "Python.*RLock.*update_cache"),
    scene("python_hot_semaphore", "hot_lock", "Python Semaphore.*update_now_and_then"),
    scene("python_blocking_tasks", "stall", "blocking_lookup"),
    scene("python_computing_threads", "taking_turns", "GIL"),
    scene("python_blocking_handler", "stall", "blocking_lookup"),
    scene("python_inverted_order", "deadlock", "take_both", 1.5),
    scene("python_uneven_chunks", "straggler", "compute"),
    scene("python_one_chunk", "idle_pool", "compute"),
    scene("python_awaited_tasks", "taking_turns idle_pool", "awaited_tasks"),
    scene("python_slow_polling", "step", "sleep in .*slow_polling"),
    scene("java_joined_at_once", "no_overlap", "5 threads"),
    scene("java_hot_monitor", "hot_lock", "Java monitor"),
    scene("java_inverted_order", "deadlock", "left.*Java monitor|Java monitor.*left", 2),
    Job(
        "java_interrupted_deadlock",
        "timeout -s INT 6 java JavaJobs inverted_order; true",
        "hang",
        "left.*Java monitor.*right|right.*Java monitor.*left",
        "java javac",
    ),
    scene("node_computing_handler", "stall", "computing"),
    scene("node_blocking_child", "stall", "node"),
    Job(
        "shell_crossed_file_locks",
        "flock a sh -c ': >has_a; until [ -e has_b ]; do sleep 0.01; done; exec flock b true' &"
        "flock b sh -c ': >has_b; until [ -e has_a ]; do sleep 0.01; done; exec flock a true'",
        "deadlock",
        "/a, held by.*/b, held by|/b, held by.*/a, held by",
        "flock",
        timeout_s=1.5,
    ),
    Job(
        "shell_read_by_bytes",
        "seq 20000 | dash -c 'while read line; do :; done'",
        "tiny_reads",
        "pipe",
        "dash",
    ),
    Job(
        "make_serialised_steps",
        "exec make -j4",
        "hot_lock",
        "/lockfile",
        "make flock",
        setup="printf 'all: a b c d\\n%%: ; flock lockfile sleep 0.2\\nMakefile: ;\\n' >Makefile",
    ),
    Job(
        "shell_slow_stage",
        "seq 300000 | tr 0-9 a-j | xz -6 | wc -c",
        "step",
        "computing in xz",
        "xz",
    ),
    Job("shell_child_for_each_line", "seq 300 | xargs -n 1 expr 1 +", "many_children", "expr"),
    Job("shell_retry_delay", "seq 100000 | sort >sorted; sleep 3; wc sorted", "step", "in sleep"),
    makefile(
        "chain_beside_long_step",
        "all: long 4\nlong: ; ./side 1\n1: ; ./chain 0.4\n"
        + "".join(f"{step + 1}: {step}; ./chain 0.4\n" for step in (1, 2, 3)),
        "step",
        "in chain",
        "cp /bin/sleep chain; cp chain side",
    ),
    makefile(
        "fault_beside_the_path",
        "all: a b\na: ; dd if=/dev/zero of=a bs=1 count=20000\nb: ; sleep 4",
        "step",
        "in sleep",
    ),
    makefile(
        "one_large_source",
        "all: big.o 1.o 2.o 3.o 4.o\nCXXFLAGS = -O2",
        "step",
        "in cc1plus",
        "for i in 1 2 3 4; do echo 'int x;' >$i.c; done\n"
        "printf '#include <map>\\n#include <string>\\n"
        "int f(std::map<std::string, int> m) { return m[{}]; }' >big.cc",
    ),
    postgres("hot_row", "update account set balance = 1 where id = 0", "hot_lock", "row lock"),
    postgres("locked_table", "lock table account", "hot_lock", "PostgreSQL lock"),
    nginx("compression", "get --compressed localhost/large", "stall", "deflate|libz"),
    redis("long_script", "ask eval 'for i = 1, 6e7 do end' 0", "stall", "lua|computing"),
    redis("sleeping_command", "ask debug sleep 0.2", "stall", "nanosleep"),
]

HEALTHY = [
    c("healthy", "even_workers"),
    c("healthy", "barrier_steps"),
    c("healthy", "job_queue"),
    c("healthy", "idle_pool"),
    c("healthy", "buffered_writes"),
    c("healthy", "small_requests"),
    c("planted_locks", "semaphore_queue"),
    c("planted_locks", "semaphore_throttle"),
    c("planted_loop", "steady"),
    c("planted_loop", "replies_then_work"),
    scene("cxx_even_tasks"),
    scene("cxx_buffered_lines"),
    scene("rust_even_threads"),
    scene("rust_shared_queue"),
    Job("rust_idle_pool", "timeout 1 rust_jobs idle_pool; true", needs="rust_jobs"),
    scene("python_queue_workers"),
    scene("python_semaphore_throttle"),
    scene("python_semaphore_queue"),
    scene("python_sleeping_pool"),
    scene("python_process_pool"),
    scene("python_echo_server"),
    scene("python_children_and_work"),
    scene("java_hello"),
    scene("java_executor"),
    scene("java_garbage"),
    Job("java_compiler", 'exec javac -d . "$SOURCES/JavaJobs.java"', needs="javac"),
    Job("rust_compiler", 'exec rustc --edition 2021 "$SOURCES/rust_jobs.rs"', needs="rustc"),
    scene("node_garbage"),
    scene("node_server"),
    scene("node_batch"),
    Job("shell_pipeline", "seq 300000 | sort -r | gzip -1 | wc -c", needs="gzip"),
    Job("shell_archive", "tar cf - -C /usr include/linux | gzip -1 >linux.tgz", needs="tar gzip"),
    Job(
        "shell_compiler",
        'cc -O2 -I"$SOURCES/../../.." -D_GNU_SOURCE -c "$SOURCES/../../programs/healthy.c"',
    ),
    Job(
        "make_parallel_steps",
        "exec make -j2",
        needs="make gzip",
        setup="printf 'all: a.gz b.gz c.gz d.gz\\n%%.gz: ; seq 300000 | gzip >$@\\n' >Makefile",
    ),
    Job("shell_threaded_xz", "seq 600000 | xz -1 -T2 --block-size=200000 >out", needs="xz"),
    Job(
        "shell_git",
        "git init -q a; cp -r /usr/include/linux a; git -C a add .\n"
        "git -C a -c user.name=a -c user.email=a@example.org commit -qm a; git clone --no-local a b",
        needs="git",
    ),
    postgres("own_rows", "update account set balance = 1 where id = :client_id"),
    nginx("static_files", "get localhost/large"),
    redis("benchmark", "redis-benchmark -s socket -q -n 5000 -t lpush,lpop,incr"),
]

JOBS = WITH_A_CAUSE + HEALTHY
