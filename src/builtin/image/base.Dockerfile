ARG PARENT=node:24-trixie-slim
FROM ${PARENT}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    ca-certificates curl fd-find g++ gcc git git-lfs jq less libc6-dev make openssh-client \
    patch pkg-config procps ripgrep sudo tzdata unzip xz-utils \
 && ln -sf /usr/bin/fdfind /usr/local/bin/fd \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /usr/bin/*lto-dump* \
    /usr/share/doc/* /usr/share/locale/* /usr/share/man/*/*
ENV LANG=C.UTF-8
