# A call site has one name in every reader, even once other code has taken its address.
load common
load described

# The plug-ins "early" and "later" have the same layout, and the host loads one after the other.
trace_plugins() {
  cat >early.c <<'END'
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>
static pthread_mutex_t early_one = PTHREAD_MUTEX_INITIALIZER, early_two = PTHREAD_MUTEX_INITIALIZER;
static void early_order(pthread_mutex_t *a, pthread_mutex_t *b) {
  pthread_mutex_lock(a); pthread_mutex_lock(b); pthread_mutex_unlock(b); pthread_mutex_unlock(a);
}
static void *early_thread(void *unused) { return unused; }
void run(void) {
  pthread_t thread;
  fdatasync(open("/dev/null", O_RDONLY));
  pthread_create(&thread, 0, early_thread, 0);
  pthread_join(thread, 0);
  early_order(&early_one, &early_two);
  early_order(&early_two, &early_one);
}
END
  sed s/early/later/g early.c >later.c
  cat >host.c <<'END'
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char **paths) {
  for (int i = 1; i < count; i++) {
    void *plugin = dlopen(paths[i], RTLD_NOW);
    void (*run)(void) = dlsym(plugin, "run");
    printf("%p\n", run);
    run();
    dlclose(plugin);
  }
}
END
  cc -g -shared -fPIC -pthread -o early.so early.c
  cc -g -shared -fPIC -pthread -o later.so later.c
  cc -pthread -o host host.c -ldl
  OVNITRACE_CALLS=all ovnitrace run -o "$trace" -- ./host ./early.so ./later.so ./later.so >addresses
  [ "$(sed -n 1p addresses)" = "$(sed -n 2p addresses)" ] || skip "the loader chose another address"
}

@test "every assertion names the plug-in that was loaded at the time" {
  trace_plugins

  run -1 ovnitrace expect "$trace" --calls fdatasync=0
  [[ $output == *"(early.c:11)"* ]]
  [[ $output == *"(later.c:11)"* ]]
  run -1 ovnitrace expect "$trace" --no-fd-leaks
  [[ $output == *"(early.c:11)"* ]]
  run -1 ovnitrace expect "$trace" --threads '<=1'
  [[ $output == *"(early.c:12)"* ]]
  run -1 ovnitrace expect "$trace" --no-lock-inversion
  [[ $output == *"takes early_"*"while holding early_"*"(early.c:6)"* ]]
}

@test "the report names each thread's routine and creator from its own plug-in" {
  trace_plugins

  run -0 jq -c '[.threads[1,2] | .routine.text, .created_at.text]' < <(ovnitrace report --json "$trace")
  [ "$output" = '["early_thread (early.c:8)","run (early.c:12)","later_thread (later.c:8)","run (later.c:12)"]' ]
}

@test "the exports tell two plug-ins at one address apart" {
  trace_plugins

  ovnitrace export -o t.json "$trace"
  run -0 jq -c '[.traceEvents[] | select(.name == "fdatasync").args.site]' t.json
  [ "$output" = '["run (early.c:11)","run (later.c:11)","run (later.c:11)"]' ]
  ovnitrace export -o t.html "$trace"
  grep -q early_thread t.html
  grep -q later_thread t.html
}

@test "a module that another thread records just after a call still names it" {
  printf '%s\n' "$(process 10)" "$(ms 1)" 'call fsync fd=3 result=0 site=4112' "$(ms 3)" end \
    'stream 10 11' "$(ms 2)" start 'record 6 address=4096 size=4096 bias=4096 path=/gone/late.so' end |
    write_trace
  [ "$(ovnitrace report --json "$trace" | jq -r '.calls[0].place.text')" = late.so+0x10 ]
}
