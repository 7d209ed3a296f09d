#!/bin/sh
# Adds the host's extra certificates to the system's bundle.
set -eu
mkdir -p /etc/ssl/certs
cat /usr/local/share/ca-certificates/ramekin.crt >>/etc/ssl/certs/ca-certificates.crt
