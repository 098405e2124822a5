# One image for the Prefect server, the job server and Dask, so that their versions agree.
# From the repository's root: docker build -f deploy/Dockerfile -t scheffe .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/scheffe \
    && /opt/scheffe/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[s3]"

FROM python:3.11-slim
COPY --from=build /opt/scheffe /opt/scheffe
RUN useradd --uid 1000 --home-dir /tmp --no-create-home scheffe
# Only /tmp and the data need to be writable.
ENV PATH=/opt/scheffe/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/numba \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/tmp/ui \
    PYTHONUNBUFFERED=1
USER 1000:1000
WORKDIR /tmp
CMD ["scheffe", "--help"]
