# bats file_tags=slow
load outside

@test "an install traces from any prefix, for root and for an ordinary user" {
  make_here install PREFIX="$PWD/opt" LDCONFIG=true
  assert_traces opt/bin/ovnitrace "$PWD/opt/lib/libovnitrace.so"
  assert_traces opt/bin/ovnitrace "$PWD/opt/lib/libovnitrace.so" as_user
}

@test "an install may be moved, reached through a link, and keep its library in lib64" {
  make_here install PREFIX="$PWD/old" LIBDIR="$PWD/old/lib64" LDCONFIG=true
  mv old new
  ln -s new/bin/ovnitrace link
  assert_traces ./link "$PWD/new/lib64/libovnitrace.so"
}

@test "a library in any other directory is found by the loader's search" {
  make_here install PREFIX="$PWD/opt" LIBDIR="$PWD/elsewhere" LDCONFIG=true
  LD_LIBRARY_PATH=$PWD/elsewhere assert_traces opt/bin/ovnitrace "$PWD/elsewhere/libovnitrace.so"
}

@test "DESTDIR stages everything, readable by all, and leaves the loader's cache alone" {
  umask 077
  make_here install DESTDIR="$PWD/a stage" PREFIX=/usr LDCONFIG=false
  cd "a stage/usr"
  cmp include/ovnitrace.h "$root/include/ovnitrace.h"
  cmp share/ovnitrace/ovnitrace.bash "$root/scripts/ovnitrace.bash"
  cmp share/bash-completion/completions/ovnitrace "$root/scripts/completion.bash"
  diff -r share/ovnitrace/paraver "$root/share/paraver"
  [ -z "$(find . ! -perm -o=r)" ]
}

@test "uninstall removes what install made, and nothing else" {
  install -D /dev/null stage/usr/local/share/man/man1/ovnitop.1
  make_here install DESTDIR="$PWD/stage"
  make_here uninstall DESTDIR="$PWD/stage"
  [ "$(find stage ! -type d -o -name '*ovnitrace*')" = stage/usr/local/share/man/man1/ovnitop.1 ]
}

@test "after a system install, the bare name of the library is enough" {
  # The system is a private overlay, which ends with the shell.
  mkdir -p etc/{upper,work}
  local overlay="mount -t overlay -o lowerdir=/etc,upperdir=$PWD/etc/upper,workdir=$PWD/etc/work overlay /etc &&
    mount -t tmpfs tmpfs /var/cache && mount -t tmpfs tmpfs /usr/local"
  unshare -rm sh -c "$overlay" || skip "mount namespaces or overlays are not allowed"
  /sbin/ldconfig -vNX 2>/dev/null | grep -q '^/usr/local/lib:' || skip "the loader ignores /usr/local/lib"

  run -0 unshare -rm sh -ec "$overlay
    make -s -C '$root' BUILD='$build' install
    LD_PRELOAD=libovnitrace.so dd if=/dev/zero of=/dev/null count=7 status=none
    /usr/local/bin/ovnitrace expect --calls write=7
    make -s -C '$root' BUILD='$build' uninstall
    /sbin/ldconfig -p >cache"
  grep -q libc.so cache
  run -1 grep libovnitrace cache
  chmod -R u+rwx etc
}

@test "the installed header builds a program that runs without the library" {
  make_here install PREFIX="$PWD/opt" LDCONFIG=true
  printf '#include <ovnitrace.h>\nint main(void) { return 3; }\n' >app.c
  cc -Wall -Wextra -Werror -Iopt/include app.c -o app
  run -3 ./app
}

@test "every command and every page of the manual has a man page that formats cleanly" {
  needs lowdown man
  make_here install PREFIX="$PWD/opt" LDCONFIG=true
  export MANPATH=$PWD/opt/share/man MANWIDTH=100 LC_ALL=C.UTF-8
  man ovnitrace >index

  for name in $(sed -n 's/^COMMAND(\([a-z]*\),.*/\1/p' "$root/cli/commands/commands.def") \
    $(basename -s .md "$root"/docs/*.md); do
    grep "ovnitrace-$name(" index
    man --warnings "ovnitrace-$name" >"$name.txt" 2>>warnings
  done
  # Whether a long word fits its column depends on the terminal.
  run -1 grep -v "break line" warnings
  grep -F 'Usage: ovnitrace run' run.txt
  grep -F 'make install' install.txt
  # Commands that share a page of the manual each get their own part of it.
  grep -F 'rings-lost' repair.txt
  run -1 grep -F 'rings-lost' check.txt snapshot.txt
  run -1 grep -F '.md)' ./*.txt
}

@test "the Debian package names its dependencies, and works where it is unpacked" {
  needs dpkg-shlibdeps lowdown
  DEBFULLNAME='' DEBEMAIL='Zoë & Co <zoe@example.org>' make_here deb OUTPUT="$PWD"
  [ "$(dpkg-deb -f ./*.deb Maintainer)" = 'Zoë & Co <zoe@example.org>' ]
  [ "ovnitrace $(dpkg-deb -f ./*.deb Version)" = "$("$build/ovnitrace" --version)" ]
  depends=$(dpkg-deb -f ./*.deb Depends)
  for package in 'libc6 (>=' libcjson1 libdw1 libunwind8 libgcc-s1; do
    [[ $depends == *"$package"* ]]
  done
  [ "$(dpkg-deb -c ./*.deb | cut -d' ' -f2 | sort -u)" = root/root ]

  dpkg-deb -R ./*.deb unpacked
  grep ldconfig unpacked/DEBIAN/triggers
  (cd unpacked && md5sum --quiet -c DEBIAN/md5sums)
  [ -s unpacked/usr/share/man/man1/ovnitrace-report.1.gz ]
  library=$PWD/unpacked/usr/lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)/libovnitrace.so
  assert_traces unpacked/usr/bin/ovnitrace "$library"
  assert_traces unpacked/usr/bin/ovnitrace "$library" as_user
}

@test "an ordinary user builds and installs the tarball, without git or lowdown" {
  needs_checkout
  make_here dist OUTPUT="$PWD"
  mkdir -m 777 home
  mkdir tools
  (shopt -s nullglob && ln -s -t tools /usr/bin/[!l]* /usr/bin/l[!o]*)
  rm -f tools/git

  as_user tar -C home -xzf ovnitrace-*.tar.gz
  run -0 as_user env PATH="$PWD/tools" make -s -j2 -C home/ovnitrace-* CFLAGS=-O0 install PREFIX="$PWD/home/.local"
  [[ $output == *"man pages are left out"* ]]
  rm -rf home/ovnitrace-*
  assert_traces home/.local/bin/ovnitrace "$PWD/home/.local/lib/libovnitrace.so" as_user
}
