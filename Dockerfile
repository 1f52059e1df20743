ARG BUILDER_IMAGE=rust:1.95-slim-bookworm
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12
# To package a binary that is already built, name an image with /out/berth and an empty /out/data.
ARG BINARY_IMAGE=build

# Nothing here may need BuildKit, which Debian 12's Docker lacks. The older builder runs even a stage that is not used,
# so each step of this one looks whether it is wanted.
FROM ${BUILDER_IMAGE} AS build
ARG BINARY_IMAGE
ARG CARGO_PROFILE=release
WORKDIR /src

# With an empty file for each target, the dependencies get a layer that lasts until Cargo.toml or Cargo.lock changes.
COPY Cargo.toml Cargo.lock ./
RUN [ "$BINARY_IMAGE" = build ] || exit 0; \
    mkdir -p src benches examples/clients/rust \
    && touch src/lib.rs \
    && echo 'fn main() {}' | tee build.rs src/main.rs benches/speed.rs >examples/clients/rust/main.rs \
    && cargo build --locked --profile "$CARGO_PROFILE" --target-dir /cache \
    && rm -r build.rs src benches examples

# Cargo goes by file times, and COPY keeps ones that are older than the empty files were.
COPY . .
RUN [ "$BINARY_IMAGE" = build ] || exit 0; \
    touch build.rs src/*.rs \
    && cargo install --locked --path . --profile "$CARGO_PROFILE" --target-dir /cache --root /tmp/installed \
    && mkdir -p /out/data \
    && mv /tmp/installed/bin/berth /out/

FROM ${BINARY_IMAGE} AS binary

FROM ${RUNTIME_IMAGE}
COPY --from=binary /out/berth /usr/local/bin/
COPY --from=binary --chown=65532:65532 /out/data /var/lib/berth
USER 65532:65532
ENV BERTH_LISTEN=0.0.0.0:50051 BERTH_DATA_DIR=/var/lib/berth
EXPOSE 50051
# With another port or with TLS, set BERTH_SERVER and BERTH_CERTIFICATE_AUTHORITY for this check.
HEALTHCHECK --interval=5s --timeout=12s --start-period=60s CMD ["/usr/local/bin/berth", "health"]
ENTRYPOINT ["/usr/local/bin/berth"]
CMD ["serve"]
