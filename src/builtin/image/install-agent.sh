#!/bin/sh
# Installs the npm package $1 under a prefix of its own.
set -eu
prefix=/opt/ramekin/agent

npm install --global --prefix "$prefix" --cache /tmp/npm --no-audit --no-fund -- "$1"

# A project may put an older Node first on the PATH; the agent keeps the one it was installed with.
for link in "$prefix"/bin/*; do
    program=$(readlink -f "$link")
    if [ "$(head -c 19 "$program" | tr -d '\0')" = '#!/usr/bin/env node' ]; then
        sed -i "1s|.*|#!$(command -v node)|" "$program"
    fi
done
