# From the repository's root: docker build -f docker/Dockerfile -t baseline-rt .
FROM python:3.13-slim AS build
COPY pyproject.toml README.md /src/
COPY baseline_rt /src/baseline_rt
COPY calibration /src/calibration
COPY devices /src/devices
# "[cluster]" for a replica.
ARG EXTRAS=""
# Reading files and running studies needs these. Serving does not.
ARG OMIT="fonttools matplotlib pillow polars polars-runtime-32 pyriemann scikit-learn"
# BrainFlow's wheel brings the Windows and macOS libraries too.
# hadolint ignore=SC2086
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir "/src$EXTRAS" \
    && /opt/venv/bin/pip uninstall --yes pip $OMIT \
    && find /opt/venv -path '*/brainflow/lib/*' \( -name '*.dll' -o -name '*.dylib' \) -delete \
    && find /opt/venv \( -path '*/scipy/*/tests/*' -o -path '*/numba/*tests/*' \) -delete

FROM python:3.13-slim
# For Bluetooth headsets. Debian keeps only the latest build of each, so a pin would soon fail.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends libbluetooth3 libdbus-1-3 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home baseline \
    && install -d -o baseline -g baseline -m 700 /data /recordings /var/cache/baseline-rt
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/baseline-rt \
    BASELINE_RT_DATA_DIR=/data \
    BASELINE_RT_HOST=0.0.0.0 \
    BASELINE_RT_PORT=8256
USER 10001
# The kernels are compiled for the builder's CPU. On another, the first start compiles them again,
# which is why their folder stays writable and the health check waits.
RUN python -c "from baseline_rt.engine.warmup import warm_up; warm_up()"
VOLUME /data
EXPOSE 8256
HEALTHCHECK --interval=30s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import http.client as h, os, sys; c = h.HTTPConnection('127.0.0.1', int(os.environ['BASELINE_RT_PORT'])); c.request('GET', '/health'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["baseline-rt"]
CMD ["serve"]
