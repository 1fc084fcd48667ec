FROM python:3.15-slim-trixie AS base
ENV PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    RECSYS_CACHE_DIR=/opt/cache

# Numba keys compiled kernels by CPU. With a named model, those of the build machine are valid on every node.
FROM base AS cpu-amd64
ARG X86_CPU=x86-64-v3
ENV NUMBA_CPU_NAME=$X86_CPU \
    NUMBA_CPU_FEATURES=""

FROM base AS cpu-arm64
ENV NUMBA_CPU_NAME=generic \
    NUMBA_CPU_FEATURES=""

# hadolint ignore=DL3006
FROM cpu-${TARGETARCH} AS build
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/venv \
    UV_COMPILE_BYTECODE=1 \
    UV_NO_CACHE=1 \
    UV_PYTHON_DOWNLOADS=never
WORKDIR /src
# Rattler only installs programs for `recsys-stream dev`, which has no place in a container.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-package py-rattler --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --no-install-package py-rattler --no-editable
WORKDIR /
RUN python -m recsys_stream.warmup && chmod -R a+rX /opt/cache

# hadolint ignore=DL3006
FROM cpu-${TARGETARCH}
COPY --from=build /opt /opt
ENV RECSYS_HTTP_HOST=0.0.0.0
USER 10001:10001
EXPOSE 8080
ENTRYPOINT ["recsys-stream"]
CMD ["worker"]
