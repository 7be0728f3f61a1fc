# From the project's root: docker build -f deploy/Dockerfile -t aftercommit:0.1.0 .
# Debian 13 has librdkafka 2.8, which SCRAM against Kafka 4 needs, but not gRPC's standard proto files.
FROM debian:12-slim AS protos
RUN apt-get update && apt-get install -y --no-install-recommends grpc-proto

FROM debian:13-slim AS build
COPY --from=protos /usr/share/grpc-proto /usr/share/grpc-proto
COPY . /source
RUN /source/run package /packages \
 && apt-get install -y --no-install-recommends /packages/aftercommit_*.deb ca-certificates \
 && bash /source/deploy/fill-image.sh /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV PATH=/usr/bin AFTERCOMMIT_SOCKET=/var/run/aftercommit/rpc.sock AFTERCOMMIT_ADMIN_LISTEN=0.0.0.0:9464
EXPOSE 9464
ENTRYPOINT ["aftercommit"]
CMD ["run"]
