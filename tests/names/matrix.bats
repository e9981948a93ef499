#!/usr/bin/env bats
# Every compiler, level of optimisation and form of debug information, against gdb.
# Each test is a row of its own, so that one failure does not hide the others.

load ../common
load ../gdb

@test "plain gcc -O0" { agrees_with_gdb plain gcc -O0; }
@test "plain gcc -O2" { agrees_with_gdb plain gcc -O2; }
@test "plain gcc -O2 -flto" { agrees_with_gdb plain gcc -O2 -flto; }
@test "plain clang -O0" { agrees_with_gdb plain clang -O0; }
@test "plain clang -O2" { agrees_with_gdb plain clang -O2; }
@test "plain clang -O2 -flto -fuse-ld=lld" { agrees_with_gdb plain clang -O2 -flto -fuse-ld=lld; }
@test "plain g++ -O0" { agrees_with_gdb plain g++ -O0; }
@test "plain g++ -O2" { agrees_with_gdb plain g++ -O2; }
@test "plain g++ -O2 -flto" { agrees_with_gdb plain g++ -O2 -flto; }
@test "plain clang++ -O0" { agrees_with_gdb plain clang++ -O0; }
@test "plain clang++ -O2" { agrees_with_gdb plain clang++ -O2; }
@test "plain clang++ -O2 -flto -fuse-ld=lld" { agrees_with_gdb plain clang++ -O2 -flto -fuse-ld=lld; }
@test "plain gfortran -O0" { agrees_with_gdb plain gfortran -O0; }
@test "plain gfortran -O2" { agrees_with_gdb plain gfortran -O2; }
@test "plain gfortran -O2 -flto" { agrees_with_gdb plain gfortran -O2 -flto; }
@test "plain rustc -Copt-level=0" { agrees_with_gdb plain rustc -Copt-level=0; }
@test "plain rustc -Copt-level=2" { agrees_with_gdb plain rustc -Copt-level=2; }
@test "plain rustc -Copt-level=2 -Clto" { agrees_with_gdb plain rustc -Copt-level=2 -Clto; }
@test "plain rustc -Copt-level=2 -Csplit-debuginfo=packed" { agrees_with_gdb plain rustc -Copt-level=2 -Csplit-debuginfo=packed; }
@test "plain rustc -Copt-level=2 -Csplit-debuginfo=unpacked" { agrees_with_gdb plain rustc -Copt-level=2 -Csplit-debuginfo=unpacked; }
@test "zlib gcc -O2" { agrees_with_gdb zlib gcc -O2; }
@test "zlib-gnu gcc -O2" { agrees_with_gdb zlib-gnu gcc -O2; }
@test "zstd gcc -O2" { agrees_with_gdb zstd gcc -O2; }
@test "link gcc -O2" { agrees_with_gdb link gcc -O2; }
@test "dwz gcc -O2" { agrees_with_gdb dwz gcc -O2; }
@test "dwz5 gcc -O2" { agrees_with_gdb dwz5 gcc -O2; }
@test "distribution gcc -O2" { agrees_with_gdb distribution gcc -O2; }
@test "zlib g++ -O2" { agrees_with_gdb zlib g++ -O2; }
@test "zlib-gnu g++ -O2" { agrees_with_gdb zlib-gnu g++ -O2; }
@test "zstd g++ -O2" { agrees_with_gdb zstd g++ -O2; }
@test "link g++ -O2" { agrees_with_gdb link g++ -O2; }
@test "dwz g++ -O2" { agrees_with_gdb dwz g++ -O2; }
@test "dwz5 g++ -O2" { agrees_with_gdb dwz5 g++ -O2; }
@test "distribution g++ -O2" { agrees_with_gdb distribution g++ -O2; }
@test "plain gcc -O2 -gdwarf-4" { agrees_with_gdb plain gcc -O2 -gdwarf-4; }
@test "plain gcc -O2 -gsplit-dwarf" { agrees_with_gdb plain gcc -O2 -gsplit-dwarf; }
@test "plain gcc -O2 -gdwarf-4 -gsplit-dwarf" { agrees_with_gdb plain gcc -O2 -gdwarf-4 -gsplit-dwarf; }
@test "dwp gcc -O2 -gdwarf-4 -gsplit-dwarf" { agrees_with_gdb dwp gcc -O2 -gdwarf-4 -gsplit-dwarf; }
@test "plain g++ -O2 -gdwarf-4" { agrees_with_gdb plain g++ -O2 -gdwarf-4; }
@test "plain g++ -O2 -gsplit-dwarf" { agrees_with_gdb plain g++ -O2 -gsplit-dwarf; }
@test "plain g++ -O2 -gdwarf-4 -gsplit-dwarf" { agrees_with_gdb plain g++ -O2 -gdwarf-4 -gsplit-dwarf; }
@test "dwp g++ -O2 -gdwarf-4 -gsplit-dwarf" { agrees_with_gdb dwp g++ -O2 -gdwarf-4 -gsplit-dwarf; }
@test "plain clang -O2 -gdwarf-4" { agrees_with_gdb plain clang -O2 -gdwarf-4; }
@test "plain clang -O2 -gsplit-dwarf" { agrees_with_gdb plain clang -O2 -gsplit-dwarf; }
@test "plain clang -O2 -gdwarf-4 -gsplit-dwarf" { agrees_with_gdb plain clang -O2 -gdwarf-4 -gsplit-dwarf; }
@test "dwp clang -O2 -gdwarf-4 -gsplit-dwarf" { agrees_with_gdb dwp clang -O2 -gdwarf-4 -gsplit-dwarf; }
@test "plain clang++ -O2 -gdwarf-4" { agrees_with_gdb plain clang++ -O2 -gdwarf-4; }
@test "plain clang++ -O2 -gsplit-dwarf" { agrees_with_gdb plain clang++ -O2 -gsplit-dwarf; }
@test "plain clang++ -O2 -gdwarf-4 -gsplit-dwarf" { agrees_with_gdb plain clang++ -O2 -gdwarf-4 -gsplit-dwarf; }
@test "dwp clang++ -O2 -gdwarf-4 -gsplit-dwarf" { agrees_with_gdb dwp clang++ -O2 -gdwarf-4 -gsplit-dwarf; }
@test "llvm-dwp clang -O2 -gsplit-dwarf" { agrees_with_gdb llvm-dwp clang -O2 -gsplit-dwarf; }
@test "llvm-dwp clang++ -O2 -gsplit-dwarf" { agrees_with_gdb llvm-dwp clang++ -O2 -gsplit-dwarf; }
@test "zstd clang++ -O2" { agrees_with_gdb zstd clang++ -O2; }
@test "link clang -O0" { agrees_with_gdb link clang -O0; }
@test "link gcc -O2 -Wl,--build-id=none" { agrees_with_gdb link gcc -O2 -Wl,--build-id=none; }
@test "plain gcc -O2 -no-pie" { agrees_with_gdb plain gcc -O2 -no-pie; }
@test "distribution g++ -O2 -flto" { agrees_with_gdb distribution g++ -O2 -flto; }
@test "dwp gfortran -O2 -gdwarf-4 -gsplit-dwarf" { agrees_with_gdb dwp gfortran -O2 -gdwarf-4 -gsplit-dwarf; }
