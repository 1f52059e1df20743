ARG BUILDER_IMAGE=rust:1.95-slim-bookworm
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12
# To package a binary that is already built, name an image with /out/berth and an empty /out/data.
ARG BINARY_IMAGE=build

FROM ${BUILDER_IMAGE} AS build
ARG CARGO_PROFILE=release
WORKDIR /src
COPY . .
# The caches outlive the build, so the next one compiles only Berth. Cargo goes by file times, and COPY keeps old ones.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/cache \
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
