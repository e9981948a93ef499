#!/usr/bin/env bats
# The direction of includes, as docs/architecture.md gives it.
load common

# Prints "FILE: HEADER" for each include in a tree that goes the wrong way.
wrong_includes() {
  local commands
  commands=$(sed -n 's/^COMMAND(\([a-z]*\),.*/\1/p' "$root/cli/commands.def" | xargs)
  (cd "$1" && grep -rE '^\s*#\s*include' calls writer preload wrappers cli) |
    awk -F '[:"<>]' -v commands=" $commands " '
      BEGIN {
        uses["calls"] = " calls "
        uses["writer"] = uses["calls"] "writer "
        uses["preload"] = uses["writer"] "preload "
        uses["wrappers"] = uses["preload"] "wrappers "
        uses["cli"] = uses["writer"] "cli "
      }
      function top(path) { sub(/\/.*/, "", path); return path }
      # The command whose folder holds the file, if any.
      function owner(path, parts) {
        if (split(path, parts, "/") < 3 || parts[1] != "cli") return ""
        if (parts[2] == "html") return "export"
        return index(commands, " " parts[2] " ") ? parts[2] : ""
      }
      top($3) in uses || top($3) == "tests" || /include *"/ {
        if (!index(uses[top($1)], " " top($3) " ") || $3 ~ /\.\.\// ||
          (owner($3) && owner($3) != owner($1)))
          print $1 ": " $3
      }' | sort
}

@test "no include goes against the layers, or into another command" {
  run -0 wrong_includes "$root"
  [ -z "$output" ]
}

@test "each wrong direction is noticed, and no right one" {
  wrong=("calls/a.c: writer/event.h" "cli/diff/a.c: cli/expect/list.h" "cli/replay/a.c: cli/html/pack.h"
    "cli/run/a.c: preload/call.h" "cli/top/a.c: ../dump/dump.h" "preload/a.c: wrappers/wrap.h"
    "wrappers/mpi/a.c: cli/table.h" "writer/a.c: preload/call.h")
  for row in "${wrong[@]}" "cli/html/a.c: cli/export/export.h" "wrappers/a.c: calls/table.h"; do
    mkdir -p "$(dirname "${row%:*}")"
    echo "#include \"${row#*: }\"" >"${row%:*}"
  done

  [ "$(wrong_includes .)" = "$(printf '%s\n' "${wrong[@]}" | sort)" ]
}
