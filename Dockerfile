FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    MEMORY_CACHE_DIR=/opt/models


FROM base AS build
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src

# The dependencies come first, so that a change to the code does not install them again.
COPY pyproject.toml requirements.lock ./
RUN python -m venv /opt/venv \
    && pip install --constraint requirements.lock --no-deps --index-url "$TORCH_INDEX" torch \
    && python -c "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
print(*p['dependencies'], *p['optional-dependencies']['evals'], sep='\n')" > requirements.txt \
    && pip install --constraint requirements.lock --requirement requirements.txt

COPY README.md LICENSE ./
COPY clients/python clients/python
COPY memory_service memory_service
RUN pip install --no-deps .

# Only the ONNX exports reach the image. The originals stay in this stage's download cache.
RUN python -c "from memory_service.inference.loading import load_model; \
from memory_service.settings import Settings; \
s = Settings(); \
load_model(s.embedding_model, 'embed', s.cache_dir); \
load_model(s.rerank_model, 'rerank', s.cache_dir)" \
    && test "$(find "$MEMORY_CACHE_DIR" -name model.onnx | wc -l)" = 2


FROM base
RUN useradd --uid 10001 --create-home memory && install -d -o memory -g memory /data /app
COPY --from=build /opt/venv /opt/venv
COPY --from=build --chown=memory:memory /opt/models /opt/models
COPY evals /app/evals
WORKDIR /app
USER 10001
ENV MEMORY_HOST=0.0.0.0 MEMORY_DATA_DIR=/data
VOLUME /data
EXPOSE 8700
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import os, http.client as h; c = h.HTTPConnection('127.0.0.1', int(os.environ.get('MEMORY_PORT') or 8700)); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["memory-service", "serve"]
