# CPython's tests of threads and locks.
load ../common
load compare

@test "CPython test_threading" { cpython test_threading; }
@test "CPython test_thread" { cpython test_thread; }
@test "CPython test_threading_local" { cpython test_threading_local; }
@test "CPython test_threadedtempfile" { cpython test_threadedtempfile; }
@test "CPython test_threadsignals" { cpython test_threadsignals; }
@test "CPython test_queue" { cpython test_queue; }
