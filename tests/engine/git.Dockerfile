# The least that a ready image needs, for the engines that must each be given a copy.
FROM node:24-trixie-slim
RUN apt-get update -qq \
 && apt-get install -qq --no-install-recommends git >/dev/null \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
