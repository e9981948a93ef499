# Every reader has the same idea of who created, and who waited for, whom.
load common
load described

# shellcheck disable=SC2016 # The variable is jq's.
arrows() {
  ovnitrace export -f chrome -o - "$trace" | jq -r --arg name "$1" '[.traceEvents[] |
    select(.cat == "arrow" and .name == $name)] | group_by(.bind_id)[] | "\(.[0].tid) \(.[1].tid)"'
}

@test "a child of system or popen has its creator, like any other" {
  cat >app.c <<'END'
#include <ovnitrace.h>
#include <stdio.h>
#include <stdlib.h>
int main(void) {
  ovnitrace_begin("shells");
  int status = system("exit 0");
  status |= pclose(popen("exit 0", "r"));
  ovnitrace_end();
  return status;
}
END
  cc -g -I"$root/include" -o app app.c
  ovnitrace run -o "$trace" -- ./app

  [ "$(arrows create | wc -l)" -eq 2 ]
  run -0 ovnitrace expect "$trace" --processes =2 --phase shells
  run -1 ovnitrace expect "$trace" --processes =1
  [[ $output == *"main (app.c:6)"* ]]
  [[ $output == *"main (app.c:7)"* ]]
  run -0 ovnitrace expect "$trace" --no-child-left
}

@test "a join belongs to the thread that ended, though another has its handle by then" {
  write_trace <<END
$(process 10)
call pthread_create thread=77 result=0
at 1000020000
enter pthread_join
at 1000090000
leave pthread_join thread=77 result=0
record $END cause=2 status=0
end
stream 10 11
at 1000010000
start
record $THREAD tid=10 thread=77
at 1000050000
record $END cause=1
end
stream 10 12
at 1000070000
start
record $THREAD thread=77
at 1000100000
record $END cause=2 status=0
end
END

  [ "$(arrows join)" = "11 10" ]
}
