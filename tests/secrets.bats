#!/usr/bin/env bats
# Credentials never reach a trace, and everything else stays readable.
# shellcheck disable=SC2030,SC2031 # Each test sets its own variables.
load common

assert_no_secret() {
  run -1 grep -rlai 's3cr' "$trace"
}

# Prints the arguments that the trace has for `true ARGUMENT...`, joined by '|'.
recorded() {
  rm -rf "$trace"
  preloaded env true "$@" || return
  ovnitrace dump --json "$trace" |
    jq -rs 'map(select(.type == "image"))[-1].arguments[1:] | join("|")'
}

# Each line is the arguments, joined by '|', then ' => ' and what is recorded.
assert_recorded() {
  local line words got count=0
  while IFS= read -r line; do
    IFS='|' read -ra words <<<"${line% => *}"
    got=$(recorded "${words[@]}")
    [ "$got" = "${line#* => }" ] || { echo "$line: got $got" && return 1; }
    assert_no_secret
    count=$((count + 1))
  done
  [ "$count" -gt 0 ]
}

# bats test_tags=slow
@test "options, headers, assignments and parts of URLs are masked" {
  assert_recorded <<'END'
-H|Authorization: Bearer s3cr|-u|bob:s3cr|x => -H|Authorization: Bearer ***|-u|bob:***|x
--header=authorization:Basic s3cr==|-Hx-api-key: s3cr => --header=authorization:Basic ***|-Hx-api-key: ***
-H|PRIVATE-TOKEN:s3cr|-H|Cookie: a=s3cr; b=s3cr => -H|PRIVATE-TOKEN:***|-H|Cookie: ***
--password=s3cr with spaces|--api-key|s3cr|--token|s3cr|x => --password=***|--api-key|***|--token|***|x
--user=bob:s3cr|-ubob:s3cr|-sSu|bob:s3cr|--user|:s3cr => --user=bob:***|-ubob:***|-sSu|bob:***|--user|:***
--password|1234|--password|/s3cr|--key|s3crA8f3kq09 => --password|***|--password|***|--key|***
PGPASSWORD=s3cr|MY_KEY=s3cr|-Ddb.password=s3cr|clientSecret=s3cr => PGPASSWORD=***|MY_KEY=***|-Ddb.password=***|clientSecret=***
https://bob:s3cr@x@host/a@b|redis://:s3cr/1@host => https://bob:***@host/a@b|redis://:***@host
https://s3crA8f3kq09@host/r.git => https://***@host/r.git
http://h:80/a?page=2&key=s3cr&sig=s3cr#access_token=s3cr => http://h:80/a?page=2&key=***&sig=***#access_token=***
-d|{"user": "bob", "password": "s3cr et"} => -d|{"user": "bob", "password": "***"}
-d|user=bob&password=s3cr&n=1|host=db password=s3cr port=1 => -d|user=bob&password=***&n=1|host=db password=*** port=1
bob:s3cr@tcp(host)/db|DB_PW=s3cr|GITHUB_PAT=s3cr => bob:***@tcp(host)/db|DB_PW=***|GITHUB_PAT=***
mysql|-ps3cr|-p|shop => mysql|-p***|-p|shop
sshpass|-p|s3cr|ssh|-p|22|redis-cli|-a|s3cr => sshpass|-p|***|ssh|-p|22|redis-cli|-a|***
git|-c|http.extraheader=AUTHORIZATION: basic s3cr==|fetch => git|-c|http.extraheader=AUTHORIZATION: basic ***|fetch
-u|s3crA8f3kq09:|--user|1234:s3crA8f3kq09|-u|bob:/s3crA8f3kq09 => -u|***:|--user|1234:***|-u|bob:***
-passin|pass:s3cr|ghp_s3cr456789012345678901 => -passin|pass:***|***
-c|A_TOKEN='s3cr x' make; curl -u "bob:s3cr" -H 'X-Token: s3cr' a => -c|A_TOKEN=*** make; curl -u "bob:*** -H 'X-Token: ***' a
END
}

@test "ordinary arguments stay as they are" {
  assert_recorded <<'END'
sort|--key=2,2|--key|3|-u|a.txt|-k|1
--max-tokens|4096|--token-file|t.txt|--password-stdin|x|--no-password|db|--key|client.pem
docker|-u|1000:1000|-p|8080:80|-v|/a:/b|rsync|-u|host:/srv|mkdir|-p|a
ssh://git@host:22/r.git|http://[::1]:80/a?q=1|http://host:80/@scope/a|git@host:r.git
date|-u|+%Y-%m-%dT%H:%M:%SZ|date|-u|+%s|-c|date -u '+%F %T'
rsync|-avu|host:data/|.
bash|-eu|echo a:b|qemu|-cpu|host,x:y
gcc|-I/usr/include/mysql|-pthread|find|/var/lib/mysql|-print|wget|https://h/x|-a|log.txt
-v|pat=foo|docker://image:tag@sha256:0123
grep|password|README.md|src/token.c|/etc/passwd|tokenizer=bpe|KEYMAP=us|SSH_KEY=/home/a/id
-H|Accept: text/html|-v|key=name|--author=Bob|--passes|3|USE_TOKEN=true
END
}

@test "the value of a secret variable is masked wherever it appears" {
  export API_TOKEN=s3crA8f3kq09 db_password=s3cr SSH_KEY=$PWD/id POSTGRES_PASSWORD=postgres
  # shellcheck disable=SC2016 # The traced shell expands them.
  ovnitrace run -- bash -c '/bin/echo "x${API_TOKEN}y" $db_password $SSH_KEY /opt/postgres/a >"$API_TOKEN.txt"
    LATE_SECRET=s3crlate exec /bin/echo s3cr"late"x' >/dev/null 2>&1 || true
  run -0 ovnitrace dump
  [[ $output == *"[\"/bin/echo\", \"x***y\", \"***\", \"$PWD/id\", \"/opt/postgres/a\"]"* ]]
  [[ $output == *"$PWD/***.txt"* ]]
  assert_valid "$trace"
  run -1 grep -rlaE "$API_TOKEN|s3crlate" "$trace"
}

@test "every way to start a program masks, and so does a killed process's ring" {
  cat >start.py <<'END'
import os, subprocess
secret = "s3" + "crA8f3kq09"
os.posix_spawn("/bin/true", ["true", secret], dict(os.environ, A_TOKEN=secret))
os.wait()
os.environ["B_KEY"] = secret + "b"[:0] + "2"
os.system("true --password s3crx " + os.environ["B_KEY"])
subprocess.run(["true", "--password", "s3cry"])
os.path.exists("https://bob:s3crz@host/r.git")
try:
    os.execv("/nowhere", ["nowhere", "--token=s3crw"])
except OSError:
    os.kill(os.getpid(), 9)
END
  run -137 preloaded python3 start.py
  assert_no_secret
  run -0 ovnitrace dump
  [[ $output == *'system("true --password *** ***"'* && $output == *'bob:***@host'* ]]
}

@test "a secret that the limit on a command cuts in two is masked" {
  export API_TOKEN=s3crA8f3kq09s3crA8f3kq09
  for size in 1008 4080; do
    padding=$(printf "%${size}s" | tr ' ' x)
    preloaded env true "$padding" "$API_TOKEN"
    preloaded env true "${padding:10}" https://b:s3cret-and-more@host
  done
  assert_no_secret
}

@test "--keep-secrets keeps everything" {
  API_TOKEN=s3crA8f3kq09 ovnitrace run --keep-secrets -- true --password s3cr s3crA8f3kq09
  run -0 ovnitrace dump
  [[ $output == *'"--password", "s3cr", "s3crA8f3kq09"'* ]]
}

@test "masking stays inside any text" {
  run -0 "$programs/mask_property" 1
  [ "$output" -gt 100 ]
}

@test "TAP and JUnit name a program without its arguments" {
  ovnitrace run -- sh -c '/bin/echo private-word >/dev/null; env -i /bin/true private-word; true'
  for format in --tap --junit; do
    run -1 ovnitrace expect --processes 1 "$format"
    [[ $output == *echo* && $output != *private-word* ]]
    run -2 ovnitrace expect --calls fsync=0 "$format"
    [[ $output != *private-word* ]]
  done
  run -1 ovnitrace expect --processes 1
  [[ $output == *"/bin/echo private-word"* ]]
}
