# Prometheus alert rules, for a scrape job named memory-service. See operations.md.
groups:
  - name: memory-service
    rules:
      - alert: MemoryServiceDown
        expr: up{job="memory-service"} == 0 or memory_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down, cannot reach its database, or refuses the key."

      # A large import also has old jobs, but its queue shrinks. `resets` counts the falls.
      - alert: MemoryWorkerStalled
        expr: |
          max by (task) (memory_oldest_job_seconds{task!~"summarize|review"}) > 300
          and max by (task) (resets(memory_jobs_waiting[5m])) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.task }} queue has not shrunk for 5 minutes. Check the workers."

      - alert: MemoryQueueBehind
        expr: max by (task) (memory_oldest_job_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.task }} job has waited for over an hour."

      - alert: MemoryJobsFailed
        expr: max by (task) (memory_jobs_failed) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.task }} jobs were given up. The space's status says why."

      - alert: MemoryIndexDown
        expr: memory_index_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the index. Writes are still taken."

      - alert: MemoryRecallDegraded
        expr: sum by (part) (rate(memory_degraded_total{part=~"embedder|reranker|defuser"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Recall is answering without the {{ $labels.part }}."

      - alert: MemoryRequestsFailing
        expr: |
          sum(rate(memory_request_seconds_count{status=~"5.."}[5m]))
          / sum(rate(memory_request_seconds_count[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail or are shed."
