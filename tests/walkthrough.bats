#!/usr/bin/env bats
# Runs the commands of docs/walkthrough.md as they stand.
load common

@test "the walk-through's commands work, and give its counts" {
  needs sqlite3
  awk '/^```/ { inside = $0 == "```sh"; next } inside' "$root/docs/walkthrough.md" >commands
  run -0 bash -e commands
  [[ $output == *'unlink("'*'test.db-journal") = 0'* ]]
  [[ $output =~ 2,004\ +4\ +-2,000\ +fdatasync ]]
  grep -E '2,004 +4 +-2,000 +fdatasync' "$root/docs/walkthrough.md"
  run -1 ovnitrace expect before --calls 'fsync,fdatasync<=4'
}

@test "every link of the manual leads to a page and a heading" {
  cd "$root"
  count=0
  while IFS=: read -r page link; do
    target=${link%%#*}
    target=${target:+$(dirname "$page")/$target}
    [ -e "${target:=$page}" ] || { echo "$page: $link" && false; }
    [[ $link != *#* ]] || sed -n 's/^#\+ //p' "$target" | tr -cd '[:alnum:] \n_-' | tr 'A-Z ' 'a-z-' |
      grep -x -- "${link#*#}" >/dev/null || { echo "$page: $link" && false; }
    count=$((count + 1))
  done < <(grep -oP '\]\(\K(?!https?:)[^)]+' ./*.md docs/*.md)
  [ "$count" -gt 50 ]
}
