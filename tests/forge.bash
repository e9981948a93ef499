# Traces made by hand, for the commands that judge, mend and join them.
# shellcheck disable=SC2154 # common.bash sets $trace and $programs.

# A thread's start on the virtual CPU, as a word of forge_stream.
# shellcheck disable=SC2034
start=OHx:-1,-1,0L

# forge LOOM/PID/TID WORD...: writes a finished stream under $trace, and sets
# $stream to its directory. See programs/forge_stream.c for the words.
forge() {
  local loom pid tid
  IFS=/ read -r loom pid tid <<<"$1"
  shift
  stream=$trace/loom.$loom/proc.$pid/thread.$tid
  mkdir -p "$stream"
  "$programs/forge_stream" "$@" >"$stream/stream.obs"
  cat >"$stream/stream.json" <<END
{"version": 3, "ovni": {"finished": 1, "part": "thread", "loom": "$loom", "pid": $pid,
 "tid": $tid, "app_id": 1, "lib": {"version": "1.14.0", "commit": "forged"},
 "loom_cpus": [{"index": 0, "phyid": 0}, {"index": 1, "phyid": 1}],
 "require": {"ovni": "1.1.0", "mpi": "1.0.0", "kernel": "1.0.0", "nosv": "2.4.0",
  "nanos6": "1.1.0", "nodes": "1.0.0", "openmp": "1.2.0", "tampi": "1.0.0"},
 "mark": {"1": {"title": "Step", "chan_type": "stack", "labels": {"1": "one"}},
  "2": {"title": "Level", "chan_type": "single"}}}}
END
}

# Applies a jq filter to the metadata of $stream.
edit() {
  local text
  text=$(jq "$1" "$stream/stream.json")
  echo "$text" >"$stream/stream.json"
}

# Leaves in the metadata of $stream only what libovni writes as a thread starts.
crash() {
  edit 'del(.ovni | .finished, .loom_cpus, .require, .mark, .rank, .nranks)'
}

# Prints the names of a stream's events on one line; a trace of one stream, or its directory.
event_names() {
  ovnitrace dump --raw "$1" | awk '{ printf "%s%s", (NR > 1 ? " " : ""), $2 }'
}

# Prints a digest of every name, mode and byte below a directory.
fingerprint() {
  (cd "$1" && find . -printf '%p %m %y\n' | sort && find . -type f -exec cksum {} + | sort) | cksum
}

# Four valid streams that use every model, physical CPUs and two hosts. No two
# streams have an event at one clock.
forge_every_model() {
  forge a.1/11/11 OHx@1001:0,-1,0L OHC:1,7L 'OM[:1L,1' 'OM[:1L,1' OM=:3L,2 'OM]:1L,1' MUi MUI 'MS[' \
    'MW[' 'MW]' 'MS]' OAr:-1,12 OHc OHp OHw OHr 'OF[' 'OF]' KCO KCI OAs:1 'OM]:1L,1' OB. OHe
  forge a.1/11/12 OHx@1002:1,11,0L VYc:1,=one VTc:1,1 VTC:2,1 VHw VSN 'VS]' VTx:1,0 VAp VTp:1,0 \
    VTx:2,1 VTe:2,1 VTr:1,0 VAP VTe:1,0 VTx:1,0 VTe:1,0 VPr VPp VHa VHW OHe
  forge b.1/11/11 OHx@1003:0,-1,0L 6Hw 6Yc:1,=one 6Tc:1,1 6Tc:2,1 6Tx:1 6Wt 6Tx:2 6Tp:2 6Tr:2 \
    6Te:2 6WT 6Te:1 6Pa 'DR[' 'DU[' 'DU]' 'DR]' TLi TQa TQA TLI OHe
  edit '.ovni += {rank: 0, nranks: 2}'
  forge b.1/12/12 OHx@1004:-1,-1,0L POc:1,=one POc:2,=two PPc:1,1 PQx:2 PPx:1 PBb PBb PBs PBB PBB \
    PPe:1 PQe:2 OHe OHx:1,-1,0L 'OU[' 'OU]:5,5' OHe
  edit '.ovni += {rank: 1, nranks: 2}'
  printf 'rank hostname median mean std\n0 a 0 0 0\n2 b 50 50.0 1.5\n' >"$trace/clock-offsets.txt"
}

# Mutates copies of a valid trace with so many seeds. Each must get the same
# verdict from us as from the emulator, and both verdicts must occur.
agrees_on_mutations() (
  trap - DEBUG # Else bats takes a backtrace at each command.
  local seed change ours theirs valid=0 streams
  mapfile -t streams < <(cd "$1" && find . -name stream.json -printf 'mutant/%h\n' | sort)
  for seed in $(seq "$2"); do
    rm -rf mutant
    cp -r "$1" mutant
    change=$("$programs/mutate_trace" "$seed" "${streams[@]}")
    ours=0 theirs=0
    ovnitrace check mutant >ours.log 2>&1 || ours=$?
    ovniemu -l mutant 2>theirs.log || theirs=1
    if [ "$ours" -ne "$theirs" ]; then
      echo "seed $seed: $change: $ours from us, $theirs from the emulator"
      grep -h -m3 -e '\]$' -e ERROR ours.log theirs.log
      return 1
    fi
    valid=$((valid + !ours))
  done
  echo "$valid of $2 mutants are valid"
  ((valid > 0 && valid < $2))
)
