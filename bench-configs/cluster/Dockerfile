# From the root of the repository:
#   docker build -f bench-configs/cluster/Dockerfile -t turnpace .
FROM node:26-slim AS build
WORKDIR /opt/turnpace
COPY package.json package-lock.json tsconfig.json ./
COPY packages packages
RUN npm ci && npm prune --omit=dev --ignore-scripts && rm -r dist/benchmarks

FROM node:26-slim
COPY --from=build /opt/turnpace/package.json /opt/turnpace/package.json
COPY --from=build /opt/turnpace/node_modules /opt/turnpace/node_modules
COPY --from=build /opt/turnpace/dist /opt/turnpace/dist
# The image's user "node", by number, so that Kubernetes can check runAsNonRoot.
USER 1000:1000
WORKDIR /home/node
ENTRYPOINT ["node", "/opt/turnpace/dist/cli/src/bin.js"]
