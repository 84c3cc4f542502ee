#!/bin/sh
# zkr at work on a throwaway ZooKeeper: each act in turn. The commands must be on PATH.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
if [ "${1:-}" != --inside ]; then
    echo 'Starting a throwaway ZooKeeper on loopback.'
    exec zkr sandbox -- "$here/demo.sh" --inside
fi
for act in locks tokens push; do
    "$here/demo-$act.sh"
done
