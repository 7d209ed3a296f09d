ARG PARENT=ramekin-base
FROM ${PARENT}
COPY packages /tmp/packages
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive xargs --null --arg-file /tmp/packages \
    apt-get install --yes --no-install-recommends -- \
 && rm -rf /tmp/packages /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
