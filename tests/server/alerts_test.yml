# promtool test rules tests/server/alerts_test.yml
rule_files: [../../docs/alerts.yml]
tests:
  - name: a stalled worker is caught, but a long import and an idle queue are not
    interval: 1m
    input_series:
      - {series: 'memory_jobs_waiting{task="keywords"}', values: 1+2x10}
      - {series: 'memory_oldest_job_seconds{task="keywords"}', values: 0+60x10}
      - {series: 'memory_jobs_waiting{task="embed"}', values: 90000-6000x10}
      - {series: 'memory_oldest_job_seconds{task="embed"}', values: 0+60x10}
      - {series: 'memory_jobs_waiting{task="remove"}', values: 0x10}
      - {series: 'memory_oldest_job_seconds{task="remove"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: MemoryWorkerStalled}
      - eval_time: 8m
        alertname: MemoryWorkerStalled
        exp_alerts:
          - exp_labels: {task: keywords, severity: critical}
            exp_annotations:
              summary: The keywords queue has not shrunk for 5 minutes. Check the workers.
