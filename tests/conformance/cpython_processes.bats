# CPython's tests of starting, ending and waiting for processes.
load ../common
load compare

@test "CPython test_subprocess" { cpython test_subprocess; }
@test "CPython test_fork1" { cpython test_fork1; }
@test "CPython test_wait3" { cpython test_wait3; }
@test "CPython test_wait4" { cpython test_wait4; }
@test "CPython test_popen" { cpython test_popen; }
@test "CPython test_pty" { cpython test_pty; }
@test "CPython test_posix" { cpython test_posix; }
@test "CPython test_atexit" { cpython test_atexit; }
@test "CPython test_resource" { cpython test_resource; }
