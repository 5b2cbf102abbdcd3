# Each alert has a section in docs/runbook.md and a test in alerts.test.yml.
# Every monitor exports the same gauges, hence `max`; counters are each process's own, hence `sum`.
# The main task's series have no `task` label, and neither have its alerts.
groups:
  - name: textcls-pipeline
    rules:
      - alert: TextclsNoWorker
        expr: absent(textcls_worker_ready == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is ready, so nothing is being labelled.
          runbook: docs/runbook.md#textclsnoworker

      - alert: TextclsNoMonitor
        expr: absent(textcls_feedback_total)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No monitor is running, so lag, quality and canaries are not watched.
          runbook: docs/runbook.md#textclsnomonitor

      - alert: TextclsKafkaDown
        expr: min(textcls_kafka_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A worker or a monitor can't reach Kafka.
          runbook: docs/runbook.md#textclskafkadown

      - alert: TextclsRedisDown
        expr: min(textcls_redis_up) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A worker or a monitor can't reach Redis.
          runbook: docs/runbook.md#textclsredisdown

      # Judged in time, not in records: over two minutes of work at the present rate.
      - alert: TextclsLag
        expr: |
          sum by (group) (max by (group, topic, partition) (textcls_consumer_lag)) > 1000
          and
          sum by (group) (max by (group, topic, partition) (textcls_consumer_lag))
            > 120 * sum by (group) (max by (group, topic, partition) (
                rate(textcls_consumer_offset_total[5m])))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} is more than two minutes behind."
          runbook: docs/runbook.md#textclslag

      # A lag of one is the marker that ends a transaction.
      - alert: TextclsPartitionStalled
        expr: |
          max by (group, topic, partition) (textcls_consumer_lag) > 1
          and
          max by (group, topic, partition) (rate(textcls_consumer_offset_total[5m])) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Nothing reads partition {{ $labels.partition }} of {{ $labels.topic }}."
          runbook: docs/runbook.md#textclspartitionstalled

      - alert: TextclsMassDeadLettering
        expr: |
          sum(rate(textcls_documents_total{outcome="dead_letter"}[5m]))
            / sum(rate(textcls_documents_total[5m])) > 0.05
          and
          sum(increase(textcls_documents_total{outcome="dead_letter"}[5m])) >= 10
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Over 5% of messages are going to the dead-letter topic.
          runbook: docs/runbook.md#textclsmassdeadlettering

      # The second line catches a worker that met them all before its first scrape.
      - alert: TextclsAmbiguousDocuments
        expr: |
          sum(increase(textcls_ambiguous_documents_total[15m])) > 0
          or sum(textcls_ambiguous_documents_total unless textcls_ambiguous_documents_total offset 15m) > 0
        labels: { severity: warning }
        annotations:
          summary: Some messages have two fields that could be the body, and only one is read.
          runbook: docs/runbook.md#textclsambiguousdocuments

      # The second line catches a loss that a monitor counted before its first scrape.
      - alert: TextclsOffsetsLost
        expr: |
          max by (group) (increase(textcls_offsets_lost_total[1h])) > 0
          or max by (group) (textcls_offsets_lost_total unless textcls_offsets_lost_total offset 1h) > 0
        labels: { severity: critical }
        annotations:
          summary: "Records were deleted, by retention or with their topic, before {{ $labels.group }} read them."
          runbook: docs/runbook.md#textclsoffsetslost

      # A worker retries a failed load every few seconds, so the counter rises while it lasts.
      - alert: TextclsReloadFailing
        expr: sum by (task) (increase(textcls_model_reloads_total{outcome="failed"}[2m])) > 0
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: Workers can't load a published model or IDF epoch.
          runbook: docs/runbook.md#textclsreloadfailing

  - name: textcls-quality
    rules:
      - record: model:textcls_active:info
        expr: max by (task, model) (textcls_deployed_model_info{role="active"})

      # Precision, so that a model that was trained to abstain is not blamed for doing so.
      - alert: TextclsLowQuality
        expr: |
          max by (task, model) (
            (
              textcls_overall_precision{average="micro", sample="audit", window=~"1h|24h"}
                < on (task, model) group_left max by (task, model) (textcls_training_accuracy) - 0.1
              unless on (task, model) textcls_training_f1
              or
              textcls_overall_f1{average="micro", sample="audit", window=~"1h|24h"}
                < on (task, model) group_left max by (task, model) (textcls_training_f1) - 0.1
            )
            and on (task, model, window) textcls_overall_verdicts{sample="audit"} >= 200
          )
          and on (task, model) model:textcls_active:info
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "On the audit sample, {{ $labels.model }} is over 10 points under its accuracy in training."
          runbook: docs/runbook.md#textclslowquality

      # Each signal as a multiple of its limit. `textcls status` has the same limits.
      - record: model_window_signal:textcls_drift:ratio
        expr: |
          (
            label_replace(max by (task, model, window) (textcls_label_drift) / 0.3,
              "signal", "label mix", "", "")
            or
            label_replace((max by (task, model, window) (textcls_unknown_terms_ratio)
              - on (task, model) group_left max by (task, model) (textcls_training_unknown_terms_ratio)) / 0.05
              and on (task, model, window) textcls_window_documents >= 300,
              "signal", "unknown words", "", "")
            or
            label_replace((max by (task, model) (textcls_training_accuracy)
              - on (task, model) group_right max by (task, model, window) (textcls_estimated_accuracy)) / 0.1,
              "signal", "confidence", "", "")
            or
            label_replace((1 - (1 - max by (task, model, window) (textcls_abstention_ratio))
              / on (task, model) group_left () (1 - max by (task, model) (textcls_training_abstention_ratio))) / 0.3,
              "signal", "abstentions", "", "")
          )
          and on (task, model, window) (textcls_window_documents >= 300 or textcls_window_opinions >= 300)

      # The hour's window covers a stream that is too thin to judge in five minutes.
      - alert: TextclsDrift
        expr: |
          max by (task, model, signal) (model_window_signal:textcls_drift:ratio{window=~"5m|1h"}) > 1
          and on (task, model) textcls_deployed_model_info{role=~"active|candidate"}
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Traffic is unlike what {{ $labels.model }} was trained on: {{ $labels.signal }}."
          runbook: docs/runbook.md#textclsdrift

      - alert: TextclsCanaryRolledBack
        expr: |
          time() - max by (task, candidate) (textcls_rollout_decision_timestamp_seconds{action="rolled_back"}) < 3600
        labels: { severity: warning }
        annotations:
          summary: "Canary {{ $labels.candidate }} was significantly worse or broken, and has been withdrawn."
          runbook: docs/runbook.md#textclscanaryrolledback

      - alert: TextclsLearnerFailing
        expr: max by (task) (textcls_learner_failing) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The learner can't keep verdicts or train.
          runbook: docs/runbook.md#textclslearnerfailing
