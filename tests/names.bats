#!/usr/bin/env bats
# The right name for a place: from whichever file holds it, in optimised code, and behind wrappers.
# bats file_tags=slow
# shellcheck disable=SC2119,SC2154 # The trace is optional; the loaded files set the variables.

load common
load names
load report

trace_app() {
  rm -rf "$trace"
  preloaded OVNI_TRACEDIR="$trace" ./app "$@"
}

@test "sections compressed by zstd are read, and damaged ones are said to be" {
  write_program
  cc -g -O2 app.c -o app
  objcopy --compress-debug-sections=zstd app
  trace_app
  is_named

  offset=$(readelf -SW app | sed -n 's/.* \.debug_info *PROGBITS *[0-9a-f]* \([0-9a-f]*\) .*/\1/p')
  printf 'XXXX' | dd of=app bs=1 seek=$((0x$offset + 24)) conv=notrunc
  is_unnamed main "debug information: it is damaged"
}

@test "a .dwo is found in a tree that was mapped to another prefix, and a wrong one is not used" {
  write_program
  mkdir objects
  cc -g -O2 -gsplit-dwarf -ffile-prefix-map="$PWD"=/elsewhere -c app.c -o objects/app.o
  cc objects/app.o -o app
  trace_app
  is_named

  write_program 3
  cc -g -O2 -gsplit-dwarf -c app.c -o objects/app.o
  is_unnamed main "app.dwo is missing or has changed"
}

@test "dwz's shared file is found beside the program, and missed aloud" {
  needs dwz
  write_program
  cc -g -O2 app.c -o app
  cp app twin
  mkdir lib
  dwz -m lib/shared -r app twin
  trace_app
  is_named

  rm lib/shared
  is_unnamed main "lib/shared is missing"
}

@test "a stripped program is named from .gnu_debugdata, together with its dynamic symbols" {
  cat >app.c <<'END'
#include <unistd.h>
static int hidden(void) { return fsync(-1) + 1; }
int shown(void) { return fdatasync(-1) + 1; }
int main(void) { return hidden() + shown(); }
END
  cc -rdynamic app.c -o app
  objcopy --only-keep-debug app mini
  objcopy -S --keep-symbol=hidden mini
  xz mini
  strip app
  objcopy --add-section .gnu_debugdata=mini.xz app
  ovnitrace run -o "$trace" -- ./app
  rm app

  [[ $(stack_of fsync) == hidden+0x* ]]
  [[ $(stack_of fdatasync) == shown+0x* ]]
}

@test "the debug link of a library is followed from where its symbolic link leads" {
  write_program
  mkdir store
  cc -g -O2 -DLIBRARY -shared -fPIC app.c -o store/libjournal.so.2
  objcopy --only-keep-debug store/libjournal.so.2 store/journal.debug
  objcopy --strip-debug --add-gnu-debuglink=store/journal.debug store/libjournal.so.2
  ln -s store/libjournal.so.2 libjournal.so
  cc -xc - -L. -ljournal -Wl,-rpath,"$PWD" -o app <<<'int entry(void); int main(void) { return entry(); }'
  trace_app

  is_named
}

@test "a tail call has its own line, and where several could be meant, only its function" {
  cat >app.c <<'END'
#include <fcntl.h>
#include <unistd.h>
__attribute__((noinline)) int settle(int fd, int all) {
  if (all)
    return fsync(fd);
  return fdatasync(fd);
}
__attribute__((noinline)) int reopen(int how) {
  if (how)
    return unlink("missing");
  return open("missing", O_RDONLY);
}
__attribute__((noinline)) int either(int how) {
  if (how)
    return reopen(how - 1);
  return settle(-1, how);
}
volatile int one = 1, zero;
int main(void) {
  return settle(-1, one) + either(zero) + either(one) + 3;
}
END
  cc -g -O2 -D_FILE_OFFSET_BITS=64 app.c -o app
  trace_app

  [ "$(stack_of fsync | paste -sd,)" = "settle (app.c:5),main (app.c:20)" ]
  [ "$(stack_of fdatasync | paste -sd,)" = "settle (app.c:6),either (app.c:16),main (app.c:20)" ]
  [ "$(stack_of open | paste -sd,)" = "reopen (app.c:11),either (app.c:15),main (app.c:20)" ]
  report
  holds '.calls[] | select(.name == "fsync").place.text == "settle (app.c:5)"'

  sed -i 's/return fdatasync(fd);/sync(); return fsync(fd + 1);/' app.c
  cc -g -O2 -fno-crossjumping -fno-tree-tail-merge app.c -o app
  trace_app
  [ "$(stack_of fsync | head -1)" = "settle (app)" ]
}

@test "inlined methods and lambdas have their scope, so that none merges with another" {
  needs g++
  g++ -g -O2 -pthread -o app "$root/tests/names/scenes.cc" -x c "$root/tests/names/other.c"
  trace_app
  ovnitrace export -f folded -o - "$trace" | sed -n 's/.*;\([^;]*\);usleep [0-9]*$/\1/p' >callers

  for name in '(anonymous namespace)::'{Oven,Kettle}::wait kitchen::Timer::ring \
    'kitchen::serve::{lambda#'{1,2}'}::operator()' 'main::{lambda#1}::operator()'; do
    grep -qxF "$name" callers
  done
}

@test "the holder of a std::mutex has its line in a build without inlining" {
  needs g++
  g++ -g -O0 -pthread -o app "$root/tests/programs/planted_mutex.cc"
  report_on ./app

  grep -E 'Holder: .*, until bank::Teller<int>::deposit \(planted_mutex.cc:[0-9]+\)' report.txt
}

@test "a sanitizer's interceptor is not the place of a call" {
  needs clang
  printf '#include <unistd.h>\nint greet(void) {\nreturn write(-1, "", 0) + 1; }\nint main(void) { return greet(); }\n' >app.c
  clang -g -fsanitize=address app.c -o app || not_installed libclang-rt
  ASAN_OPTIONS=detect_leaks=0 report_on ./app

  holds '.calls[] | select(.name == "write").place.text == "greet (app.c:3)"'
}

@test "a library is known by its file, however it was named and wherever the program went" {
  write_program
  mkdir plugins away
  cc -g -DLIBRARY -shared -fPIC app.c -o plugins/journal.so
  cc -xc - -o app <<'END'
#include <dlfcn.h>
#include <unistd.h>
int main(int count, char **words) {
  int (*entry)(void) = dlsym(dlopen(words[1], RTLD_NOW), "entry");
  close(7);
  return chdir("away") + entry();
}
END
  trace_app plugins/journal.so
  is_named
  LD_LIBRARY_PATH=plugins trace_app journal.so
  is_named
  trace_app /proc/self/fd/7 7<plugins/journal.so
  is_named
}

@test "a program that starts anew after it was reinstalled is named if the build is the same" {
  write_program
  cc -g -DLIBRARY app.c -xc - -Wl,--build-id -o app <<'END'
#include <stdio.h>
#include <unistd.h>
int entry(void);
int main(int count, char **words) {
  return count > 1 ? entry() : rename("next", "app") + execl("/proc/self/exe", "app", "anew", NULL);
}
END
  cp app next
  trace_app
  is_named

  cc -g app.c -Wl,--build-id -o next
  trace_app
  is_unnamed app "build id differs"
}

@test "a program without a build id is not misnamed once it is rebuilt" {
  write_program
  cc -g app.c -Wl,--build-id=none -o app
  trace_app
  is_named

  write_program 3
  cc -g app.c -Wl,--build-id=none -o app
  is_unnamed app "changed since the run"
}
