# A real service: PostgreSQL on 127.0.0.1:5432, which lets `postgres` in without a password.
FROM node:24-trixie-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql \
    && rm -rf /var/lib/apt/lists/* \
    && ln -s /usr/lib/postgresql/*/bin/initdb /usr/lib/postgresql/*/bin/postgres /usr/local/bin/
USER postgres
ENV PGDATA=/var/lib/postgresql/data
RUN initdb --auth=trust --no-sync
EXPOSE 5432
CMD ["postgres", "-c", "listen_addresses=127.0.0.1", "-c", "fsync=off"]
