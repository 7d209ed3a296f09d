#!/bin/sh
# Makes the directories listed in file $2, parents first, for the owner $1. Left to Docker, the
# parents of a mount in the home directory would belong to root.
set -eu
while IFS= read -r directory; do
    if [ ! -e "$directory" ]; then
        mkdir "$directory"
        chown "$1" "$directory"
    fi
done <"$2"
