# From the project's root: docker build -f deploy/docker/Dockerfile -t rankwatch .

# Both stages are Debian 12, so that their glibc matches. NVML cannot be loaded into a musl binary.
FROM docker.io/library/rust:1.95-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --locked --release && cp target/release/rankwatch /rankwatch

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /rankwatch /usr/local/bin/rankwatch
COPY LICENSE /usr/share/doc/rankwatch/LICENSE
# A number, since Kubernetes cannot tell from a name that it is not root.
USER 65532:65532
EXPOSE 19410
ENTRYPOINT ["/usr/local/bin/rankwatch"]
CMD ["serve", "--listen", ":19410"]
