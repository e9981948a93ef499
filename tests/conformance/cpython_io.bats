# CPython's tests of files, descriptors and polling.
load ../common
load compare

@test "CPython test_io" { cpython test_io; }
@test "CPython test_os" { cpython test_os; }
@test "CPython test_file" { cpython test_file; }
@test "CPython test_fileio" { cpython test_fileio; }
@test "CPython test_file_eintr" { cpython test_file_eintr; }
@test "CPython test_fcntl" { cpython test_fcntl; }
@test "CPython test_mmap" { cpython test_mmap; }
@test "CPython test_tempfile" { cpython test_tempfile; }
@test "CPython test_shutil" { cpython test_shutil; }
@test "CPython test_select" { cpython test_select; }
@test "CPython test_poll" { cpython test_poll; }
@test "CPython test_epoll" { cpython test_epoll; }
@test "CPython test_selectors" { cpython test_selectors; }
