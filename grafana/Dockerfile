# From the repository's root: docker build -f grafana/Dockerfile -t plantwatch .
FROM python:3.11-slim-bookworm AS build
COPY . /source
WORKDIR /source
RUN python -m venv /opt/plantwatch \
    && /opt/plantwatch/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data plantwatch \
    && install -d -o plantwatch -g plantwatch /data
COPY --from=build /opt/plantwatch /opt/plantwatch
# The hot loops are compiled on first use, and kept with the models and the spool.
ENV PATH=/opt/plantwatch/bin:$PATH NUMBA_CACHE_DIR=/data/.cache
USER 10001:10001
WORKDIR /data
VOLUME /data
ENTRYPOINT ["plantwatch"]
CMD ["watch", "plant.toml"]
