#!/bin/bash
# An election that survives kill -9, and jobs that take turns. Needs ZKR_HOSTS.
# shellcheck disable=SC2016 # the jobs' own shells expand their variables
set -eu

declare -A candidates
trap 'kill "${candidates[@]}" 2>/dev/null || true; wait' EXIT

say() { printf '\n== %s\n' "$1"; }

await() {
    for _ in $(seq 600); do
        "$@" && return
        sleep 0.05
    done
    echo "demo: gave up waiting for: $*" >&2
    return 1
}

queued() { [ "$(zkr status "$1" | grep -c since)" -eq "$2" ]; }
result_is_not_by() { result=$(zkr get /demo/result 2>/dev/null) && [ "${result%% *}" != "$1" ]; }

say 'Three processes elect a leader, which stores results in a znode'
for name in red green blue; do
    NAME=$name zkr elect --id $name --session-timeout 4s /demo/leader sh -c \
        'while echo "$NAME wrote this with fence $ZKR_FENCE" | zkr put /demo/result; do sleep 1; done' &
    candidates[$name]=$!
done
await queued /demo/leader 3
await result_is_not_by nobody
zkr status /demo/leader
zkr get /demo/result

leader=${result%% *}
say "kill -9 $leader: its job is stopped, and when its session ends another takes over"
{ kill -9 "${candidates[$leader]}" && wait "${candidates[$leader]}"; } 2>/dev/null || true
await result_is_not_by "$leader"
zkr status /demo/leader
zkr get /demo/result

say 'Three jobs queue for one lock, and run in turn'
jobs=()
for job in 1 2 3; do
    zkr lock --label "job $job" /demo/billing -c \
        "until zkr get /demo/go >/dev/null 2>&1; do sleep 0.1; done; echo job $job runs with fence \$ZKR_FENCE" &
    jobs+=($!)
    await queued /demo/billing $job
done
zkr status /demo/billing
zkr put /demo/go </dev/null
wait "${jobs[@]}"
