# This image has not been built or run. See docs/install.md.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path flight-server --root /installed

FROM debian:bookworm-slim
# The user and the folder are those of deploy/kubernetes.yaml.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 skein \
    && useradd --uid 10001 --gid skein --home-dir /var/lib/skein --no-create-home skein \
    && install --directory --owner skein --group skein /var/lib/skein
COPY --from=build /installed/bin/skein /usr/local/bin/skein
COPY LICENSE /usr/share/doc/skein/LICENSE

USER 10001:10001
WORKDIR /var/lib/skein
VOLUME /var/lib/skein
ENV SKEIN_DATA_DIR=/var/lib/skein/data
EXPOSE 50051

# This address is beyond loopback, so the server starts only with
# SKEIN_TLS_CERT and SKEIN_TLS_KEY, or with SKEIN_ALLOW_PLAINTEXT=true.
ENTRYPOINT ["skein"]
CMD ["serve", "--listen=0.0.0.0:50051"]
