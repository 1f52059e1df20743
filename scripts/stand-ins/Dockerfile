# Each stage does what docker-compose.yml and the Dockerfile expect of one published image, and no more.

FROM berth-stand-in:debian AS debian
ENV DEBIAN_FRONTEND=noninteractive PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
RUN echo 'APT::Install-Recommends "false";' >/etc/apt/apt.conf.d/minimal && apt-get update

FROM debian AS builder
RUN apt-get install -y gcc libc6-dev
COPY rust /usr/local
COPY registry /opt/cargo/registry
ENV CARGO_HOME=/opt/cargo CARGO_NET_OFFLINE=true

# Like the distroless image, it has the C library and no shell.
FROM debian AS libraries
RUN mkdir /root/out && cp -L --parents -t /root/out \
    /lib*/ld-linux-*.so.? /lib/*-linux-gnu/libc.so.6 /lib/*-linux-gnu/libm.so.6 /lib/*-linux-gnu/libgcc_s.so.1
FROM scratch AS runtime
COPY --from=libraries /root/out /

FROM debian AS postgres
RUN apt-get install -y postgresql-15 && install -d -o postgres -m 700 /var/lib/postgresql/data
COPY start-postgres /usr/local/bin/
ENV PATH=/usr/lib/postgresql/15/bin:$PATH PGDATA=/var/lib/postgresql/data
USER postgres
STOPSIGNAL SIGINT
CMD ["start-postgres"]

FROM debian AS jaeger
RUN apt-get install -y python3
COPY python /opt/python
COPY jaeger-all-in-one start-jaeger otlp_to_zipkin.py /usr/local/bin/
ENV PYTHONPATH=/opt/python
USER nobody
CMD ["start-jaeger"]

FROM debian AS prometheus
RUN apt-get install -y prometheus
USER prometheus
CMD ["prometheus", "--config.file=/etc/prometheus/prometheus.yml"]
