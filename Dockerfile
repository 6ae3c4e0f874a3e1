FROM rust:1.95-slim-bookworm AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential pkg-config libssl-dev zlib1g-dev
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /built

# The same Debian release as above: the binary links to its OpenSSL, zlib and C library.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /built/bin/jobsizer /usr/local/bin/
COPY LICENSE /usr/share/doc/jobsizer/
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 9464
ENTRYPOINT ["jobsizer"]
CMD ["run", "--listen=0.0.0.0:9464"]
