# Two images. `full`, the default, runs any model. `--target slim` leaves out PyTorch, which only
# exports a model to ONNX, so it runs the models that are already in /opt/models.

FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    MEMORY_CACHE_DIR=/opt/models


# The dependencies come first, so that a change to the code does not install them again.
FROM base AS serving-packages
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY pyproject.toml requirements.lock ./
RUN python -m venv /opt/venv \
    && python -c "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
print(*p['dependencies'], *p['optional-dependencies']['evals'], sep='\n')" > all.txt \
    && grep -Ev '^(onnx|scipy|sentence-transformers|torch)[=>]' all.txt > serving.txt \
    && pip install --constraint requirements.lock --requirement serving.txt


# These are seldom imported, so they are not compiled, and their tests and C++ headers are dropped.
FROM serving-packages AS all-packages
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-compile --constraint requirements.lock --no-deps --index-url "$TORCH_INDEX" torch \
    && pip install --no-compile --constraint requirements.lock --requirement all.txt \
    && cd /opt/venv/lib/python3.11/site-packages \
    && rm -r torch/include torch/test \
    && find torch/bin -type f ! -name torch_shm_manager -delete \
    && find networkx numpy scipy sklearn sympy -type d -name tests -prune -exec rm -r {} +


# Only the ONNX exports reach the image. The originals stay in this stage's download cache.
FROM all-packages AS build
COPY README.md LICENSE ./
COPY clients/python clients/python
COPY memory_service memory_service
RUN pip install --no-deps --root /service . \
    && PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=/service/opt/venv/lib/python3.11/site-packages \
    python -P -c "from memory_service.inference.loading import load_model; \
from memory_service.language.heads import HEADS_MODEL; \
from memory_service.settings import Settings; \
s = Settings(); \
load_model(s.embedding_model, 'embed', s.cache_dir); \
load_model(HEADS_MODEL, 'embed', s.cache_dir); \
load_model(s.rerank_model, 'rerank', s.cache_dir)" \
    && test "$(find "$MEMORY_CACHE_DIR" -name model.onnx | wc -l)" = 3


FROM base AS runtime
RUN useradd --uid 10001 --create-home memory && install -d -o memory -g memory /data /app
COPY --from=build --chown=memory:memory /opt/models /opt/models
COPY --from=build /service/opt/venv /opt/venv
WORKDIR /app
USER 10001
ENV MEMORY_HOST=0.0.0.0 MEMORY_DATA_DIR=/data
VOLUME /data
EXPOSE 8700
# In an outage /readyz waits up to 5 s for Qdrant, and 3 s for each of PostgreSQL's hosts.
HEALTHCHECK --interval=10s --timeout=20s --start-period=120s \
    CMD ["python", "-c", "import os, http.client as h; c = h.HTTPConnection('127.0.0.1', int(os.environ.get('MEMORY_PORT') or 8700)); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["memory-service", "serve"]


FROM runtime AS slim
COPY --from=serving-packages /opt/venv /opt/venv


FROM runtime AS full
COPY --from=all-packages /opt/venv /opt/venv
COPY evals /app/evals
