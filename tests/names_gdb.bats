#!/usr/bin/env bats
# Function, file and line agree with gdb's backtrace. `make test-names` has every combination.

load common
load gdb

@test "gcc -O2, C: inlined functions and tail calls" {
  agrees_with_gdb plain gcc -O2
  grep -A3 '^jumps_out' ours | grep -q '^jumps_twice'
}

# bats test_tags=slow
@test "g++ -O2, in a package: classes, templates and lambdas" {
  agrees_with_gdb dwp g++ -O2 -gdwarf-4 -gsplit-dwarf
  grep -q '^{anonymous}::Oven::wait' ours
}

# bats test_tags=slow
@test "clang -O2, with split DWARF 5" {
  agrees_with_gdb plain clang -O2 -gsplit-dwarf
}

@test "gfortran -O2, as a distribution ships it" {
  agrees_with_gdb distribution gfortran -O2
}
