# Stressors of stress-ng that keep to their own processes, files and Unix sockets.
load ../common
load compare

@test "stress-ng fork" { stressor fork 200; }
@test "stress-ng vfork" { stressor vfork 200; }
@test "stress-ng zombie" { stressor zombie 100; }
@test "stress-ng daemon" { stressor daemon 50; }
@test "stress-ng wait" { stressor wait 500; }
@test "stress-ng pthread" { stressor pthread 200 --pthread-max 16; }
@test "stress-ng mutex" { stressor mutex 2000; }
@test "stress-ng futex" { stressor futex 2000; }
@test "stress-ng sem" { stressor sem 2000; }
@test "stress-ng context" { stressor context 200; }
@test "stress-ng longjmp" { stressor longjmp 200; }
@test "stress-ng signal" { stressor signal 2000; }
@test "stress-ng sigsegv" { stressor sigsegv 2000; }
@test "stress-ng sigfpe" { stressor sigfpe 2000; }
@test "stress-ng sigabrt" { stressor sigabrt 50; }
@test "stress-ng sigpipe" { stressor sigpipe 2000; }
@test "stress-ng sigpending" { stressor sigpending 2000; }
@test "stress-ng sigsuspend" { stressor sigsuspend 2000; }
@test "stress-ng sigq" { stressor sigq 2000; }
@test "stress-ng signest" { stressor signest 200; }
@test "stress-ng timer" { stressor timer 2000 --timer-freq 10000; }
@test "stress-ng pipe" { stressor pipe 5000; }
@test "stress-ng fifo" { stressor fifo 2000; }
@test "stress-ng poll" { stressor poll 2000; }
@test "stress-ng eventfd" { stressor eventfd 2000; }
@test "stress-ng sockpair" { stressor sockpair 2000; }
@test "stress-ng dup" { stressor dup 200; }
@test "stress-ng fcntl" { stressor fcntl 200; }
@test "stress-ng flock" { stressor flock 500; }
@test "stress-ng lockf" { stressor lockf 500; }
@test "stress-ng rename" { stressor rename 500; }
@test "stress-ng dir" { stressor dir 200 --dir-dirs 64; }
@test "stress-ng seek" { stressor seek 500 --seek-size 1M; }
@test "stress-ng hdd" { stressor hdd 200 --hdd-bytes 4M; }
@test "stress-ng sendfile" { stressor sendfile 50 --sendfile-size 1M; }
@test "stress-ng splice" { stressor splice 500; }
@test "stress-ng mmap" { stressor mmap 10 --mmap-bytes 1M; }
@test "stress-ng malloc" { stressor malloc 2000; }
