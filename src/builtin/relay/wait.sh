#!/bin/sh
# Starts the agent once the relay is listening, where hold.pl cannot be used.
#
# Usage: wait.sh SCRATCH ROOTS BUNDLE COMMAND...
ready=$1ready roots=$2 bundle=$3
shift 3

if [ -n "$roots" ]; then
    IFS=,
    for path in $roots; do
        if [ -f "$path" ]; then cat "$path" && echo; fi
    done >"$bundle"
    unset IFS
fi

tries=3000
until [ -e "$ready" ]; do
    tries=$((tries - 1))
    if [ "$tries" -eq 0 ]; then
        echo "ramekin: the network relay did not start; the image needs Node 18 or newer" >&2
        exit 69
    fi
    sleep 0.01
done
exec "$@"
