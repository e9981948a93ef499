# CPython's tests of signals, interrupted calls and crashes.
load ../common
load compare

@test "CPython test_signal" { cpython test_signal; }
@test "CPython test_eintr" { cpython test_eintr; }
@test "CPython test_faulthandler" { cpython test_faulthandler; }
