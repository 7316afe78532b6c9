# From the repository's root: docker build -f packaging/Dockerfile -t chtriage:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked && mkdir /state

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/chtriage /usr/bin/
COPY --from=build --chown=65532:65532 /state /var/lib/chtriage
USER 65532:65532
ENV HOME=/var/lib/chtriage
EXPOSE 9474
ENTRYPOINT ["chtriage"]
# A container's loopback cannot be reached from outside it.
CMD ["serve", "--listen", "0.0.0.0:9474"]
