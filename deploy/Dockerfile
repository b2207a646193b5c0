# From the top of the checkout: docker build -f deploy/Dockerfile -t supplier-ingestion .
FROM python:3.14-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/ingest uv sync --frozen --no-dev --no-editable --all-extras

FROM python:3.14-slim
COPY --from=build /opt/ingest /opt/ingest
RUN useradd --uid 10001 --create-home --home-dir /state ingest
ENV PATH=/opt/ingest/bin:$PATH INGEST_CONFIG=/config/ingest.yaml INGEST_HOME=/state
USER 10001
WORKDIR /state
# On this address it starts only if the config has `web.users`.
CMD ["ingest", "up", "--host", "0.0.0.0"]
