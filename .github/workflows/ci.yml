name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    services:
      qdrant:
        image: qdrant/qdrant:v1.20.2
        env:
          QDRANT__TELEMETRY_DISABLED: "true"
        ports: ["6333:6333"]
    env:
      MEMORY_TEST_QDRANT_URL: http://127.0.0.1:6333  # adds the server to the index's contract suite
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements.lock
      - uses: actions/setup-node@v5
        with:
          node-version: 22
          cache: npm
          cache-dependency-path: clients/typescript/package-lock.json
      - run: .ci/run

  contracts:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - name: The spec breaks nothing that it promised before this change
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
        run: |
          if git cat-file -e "$BASE:docs/openapi.json"; then
            python3 tests/compatibility/breaking.py <(git show "$BASE:docs/openapi.json") docs/openapi.json
          fi
      - name: The alert rules catch a stalled worker
        run: |
          sudo apt-get update && sudo apt-get install --yes --no-install-recommends prometheus
          promtool test rules tests/server/alerts_test.yml

  docker:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      MEMORY_API_KEY: only-for-this-check
    steps:
      - uses: actions/checkout@v5
      - run: .ci/check-image docker --target slim
      - run: .ci/check-image docker
      - name: The image runs with PostgreSQL, Qdrant and two workers
        run: |
          docker compose up --detach --wait --scale worker=2
          .ci/check-service http://127.0.0.1:8700
      - if: failure()
        run: docker compose logs
