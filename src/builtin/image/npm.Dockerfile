# The agent is installed apart from any project and copied into each, so it is fetched once.
ARG PARENT=ramekin-base
FROM ${PARENT} AS install
COPY package install-agent.sh /tmp/
RUN sh /tmp/install-agent.sh "$(cat /tmp/package)"

FROM scratch
COPY --from=install /opt/ramekin/agent /opt/ramekin/agent
