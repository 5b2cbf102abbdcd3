# promtool test rules deploy/prometheus/alerts.test.yml
# Each alert is quiet on healthy input and before its deadline, and fires once at it, however many
# workers and monitors there are.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: no worker is ready
    interval: 1m
    input_series:
      - { series: 'textcls_worker_ready{instance="a"}', values: 1x2 stale }
      - { series: 'textcls_worker_ready{instance="b"}', values: 1x9 0x10 }
    alert_rule_test:
      - { eval_time: 11m, alertname: TextclsNoWorker }
      - eval_time: 12m
        alertname: TextclsNoWorker
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No worker is ready, so nothing is being labelled.
              runbook: docs/runbook.md#textclsnoworker

  - name: no monitor
    interval: 1m
    input_series:
      - { series: 'textcls_feedback_total{outcome="matched"}', values: 0x9 stale }
    alert_rule_test:
      - { eval_time: 14m, alertname: TextclsNoMonitor }
      - eval_time: 15m
        alertname: TextclsNoMonitor
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: No monitor is running, so lag, quality and canaries are not watched.
              runbook: docs/runbook.md#textclsnomonitor

  - name: servers out of reach of one process
    interval: 1m
    input_series:
      - { series: 'textcls_kafka_up{instance="a"}', values: 1x20 }
      - { series: 'textcls_kafka_up{instance="b"}', values: 1x9 0x10 }
      - { series: 'textcls_redis_up{instance="a"}', values: 1x20 }
      - { series: 'textcls_redis_up{instance="b"}', values: 1x9 0x10 }
    alert_rule_test:
      - { eval_time: 11m, alertname: TextclsKafkaDown }
      - eval_time: 12m
        alertname: TextclsKafkaDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: A worker or a monitor can't reach Kafka.
              runbook: docs/runbook.md#textclskafkadown
      - { eval_time: 14m, alertname: TextclsRedisDown }
      - eval_time: 15m
        alertname: TextclsRedisDown
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A worker or a monitor can't reach Redis.
              runbook: docs/runbook.md#textclsredisdown

  - name: lag of 90 seconds, seen by two monitors, and then of five minutes
    interval: 1m
    input_series:
      - { series: 'textcls_consumer_lag{group="w", topic="t", partition="0", instance="a"}', values: 90000x19 300000x20 }
      - { series: 'textcls_consumer_lag{group="w", topic="t", partition="0", instance="b"}', values: 90000x19 300000x20 }
      - { series: 'textcls_consumer_offset_total{group="w", topic="t", partition="0", instance="a"}', values: 0+60000x40 }
      - { series: 'textcls_consumer_offset_total{group="w", topic="t", partition="0", instance="b"}', values: 0+60000x40 }
    alert_rule_test:
      - { eval_time: 29m, alertname: TextclsLag }
      - { eval_time: 30m, alertname: TextclsPartitionStalled }
      - eval_time: 30m
        alertname: TextclsLag
        exp_alerts:
          - exp_labels: { severity: warning, group: w }
            exp_annotations:
              summary: w is more than two minutes behind.
              runbook: docs/runbook.md#textclslag

  - name: one partition stops; another is idle behind a transaction's marker
    interval: 1m
    input_series:
      - { series: 'textcls_consumer_lag{group="w", topic="t", partition="0"}', values: 1x30 }
      - { series: 'textcls_consumer_offset_total{group="w", topic="t", partition="0"}', values: 7x30 }
      - { series: 'textcls_consumer_lag{group="w", topic="t", partition="1"}', values: 50x30 }
      - { series: 'textcls_consumer_offset_total{group="w", topic="t", partition="1"}', values: 0+100x10 1000x20 }
    alert_rule_test:
      - { eval_time: 18m, alertname: TextclsPartitionStalled }
      - eval_time: 20m
        alertname: TextclsPartitionStalled
        exp_alerts:
          - exp_labels: { severity: critical, group: w, topic: t, partition: "1" }
            exp_annotations:
              summary: Nothing reads partition 1 of t.
              runbook: docs/runbook.md#textclspartitionstalled

  - name: dead letters rise from 1% to half
    interval: 1m
    input_series:
      - { series: 'textcls_documents_total{outcome="labelled", instance="a"}', values: 0+1000x20 }
      - { series: 'textcls_documents_total{outcome="dead_letter", instance="b"}', values: 0+10x10 1100+1000x9 }
    alert_rule_test:
      - { eval_time: 12m, alertname: TextclsMassDeadLettering }
      - eval_time: 13m
        alertname: TextclsMassDeadLettering
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Over 5% of messages are going to the dead-letter topic.
              runbook: docs/runbook.md#textclsmassdeadlettering

  - name: ambiguous documents, before a worker's first scrape or later
    interval: 1m
    input_series:
      - { series: 'textcls_ambiguous_documents_total{instance="a"}', values: 0x39 5x30 }
      - { series: 'textcls_ambiguous_documents_total{instance="b"}', values: _x10 3x60 }
    alert_rule_test:
      - { eval_time: 9m, alertname: TextclsAmbiguousDocuments }
      - eval_time: 10m
        alertname: TextclsAmbiguousDocuments
        exp_alerts: &ambiguous
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Some messages have two fields that could be the body, and only one is read.
              runbook: docs/runbook.md#textclsambiguousdocuments
      - { eval_time: 39m, alertname: TextclsAmbiguousDocuments }
      - { eval_time: 40m, alertname: TextclsAmbiguousDocuments, exp_alerts: *ambiguous }
      - { eval_time: 56m, alertname: TextclsAmbiguousDocuments }

  - name: offsets lost, before the first scrape or later
    interval: 1m
    input_series:
      - { series: 'textcls_offsets_lost_total{group="w", instance="a"}', values: _x9 40x89 90x70 }
      - { series: 'textcls_offsets_lost_total{group="w", instance="b"}', values: _x9 40x89 90x70 }
      - { series: 'textcls_offsets_lost_total{group="m", instance="a"}', values: 0x170 }
    alert_rule_test:
      - { eval_time: 8m, alertname: TextclsOffsetsLost }
      - eval_time: 9m
        alertname: TextclsOffsetsLost
        exp_alerts: &lost
          - exp_labels: { severity: critical, group: w }
            exp_annotations:
              summary: Records were deleted, by retention or with their topic, before w read them.
              runbook: docs/runbook.md#textclsoffsetslost
      - { eval_time: 98m, alertname: TextclsOffsetsLost }
      - { eval_time: 99m, alertname: TextclsOffsetsLost, exp_alerts: *lost }

  - name: one failed load, and then failures that go on
    interval: 30s
    input_series:
      - { series: 'textcls_model_reloads_total{outcome="failed"}', values: 0 0 1x17 4+3x20 }
      - { series: 'textcls_model_reloads_total{outcome="loaded"}', values: 0+1x40 }
    alert_rule_test:
      - { eval_time: 4m, alertname: TextclsReloadFailing }
      - { eval_time: 12m, alertname: TextclsReloadFailing }
      - eval_time: 13m
        alertname: TextclsReloadFailing
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Workers can't load a published model or IDF epoch.
              runbook: docs/runbook.md#textclsreloadfailing

  - name: low quality counts only for the active model, on enough audit verdicts
    interval: 1m
    input_series:
      - { series: 'textcls_deployed_model_info{model="new", role="active"}', values: 1x50 }
      - { series: 'textcls_training_accuracy{model="new", instance="a"}', values: 0.9x50 }
      - { series: 'textcls_training_accuracy{model="new", instance="b"}', values: 0.9x50 }
      - { series: 'textcls_overall_precision{model="new", average="micro", sample="audit", window="1h"}', values: 0.7x14 0.85x14 0.7x20 }
      - { series: 'textcls_overall_verdicts{model="new", sample="audit", window="1h"}', values: 50x14 500x35 }
      - { series: 'textcls_overall_precision{model="new", average="micro", sample="all", window="1h"}', values: 0.2x50 }
      - { series: 'textcls_training_accuracy{model="old"}', values: 0.9x50 }
      - { series: 'textcls_overall_precision{model="old", average="micro", sample="audit", window="1h"}', values: 0.5x50 }
      - { series: 'textcls_overall_verdicts{model="old", sample="audit", window="1h"}', values: 500x50 }
    alert_rule_test:
      - { eval_time: 14m, alertname: TextclsLowQuality }
      - { eval_time: 29m, alertname: TextclsLowQuality }
      - { eval_time: 39m, alertname: TextclsLowQuality }
      - eval_time: 40m
        alertname: TextclsLowQuality
        exp_alerts:
          - exp_labels: { severity: warning, model: new }
            exp_annotations:
              summary: On the audit sample, new is over 10 points under its accuracy in training.
              runbook: docs/runbook.md#textclslowquality

  - name: a multi-label model's quality is its F1
    interval: 1m
    input_series:
      - { series: 'textcls_deployed_model_info{model="m", role="active"}', values: 1x40 }
      - { series: 'textcls_training_accuracy{model="m"}', values: 0.7x40 }
      - { series: 'textcls_training_f1{model="m"}', values: 0.57x40 }
      - { series: 'textcls_overall_precision{model="m", average="micro", sample="audit", window="1h"}', values: 0.5x40 }
      - { series: 'textcls_overall_f1{model="m", average="micro", sample="audit", window="1h"}', values: 0.55x19 0.4x20 }
      - { series: 'textcls_overall_verdicts{model="m", sample="audit", window="1h"}', values: 500x40 }
    alert_rule_test:
      - { eval_time: 29m, alertname: TextclsLowQuality }
      - eval_time: 30m
        alertname: TextclsLowQuality
        exp_alerts:
          - exp_labels: { severity: warning, model: m }
            exp_annotations:
              summary: On the audit sample, m is over 10 points under its accuracy in training.
              runbook: docs/runbook.md#textclslowquality

  - name: drift on too few documents, none, and then each signal in turn
    interval: 1m
    input_series:
      - { series: 'textcls_deployed_model_info{model="m", role="active"}', values: 1x100 }
      - { series: 'textcls_training_accuracy{model="m"}', values: 0.9x100 }
      - { series: 'textcls_training_unknown_terms_ratio{model="m"}', values: 0.05x100 }
      - { series: 'textcls_window_documents{model="m", window="5m", instance="a"}', values: 20x19 5000x80 }
      - { series: 'textcls_window_documents{model="m", window="5m", instance="b"}', values: 20x19 5000x80 }
      - { series: 'textcls_label_drift{model="m", window="5m"}', values: 0.6x19 0.1x19 0.6x19 0.1x40 }
      - { series: 'textcls_unknown_terms_ratio{model="m", window="5m"}', values: 0.07x59 0.3x19 0.07x20 }
      - { series: 'textcls_estimated_accuracy{model="m", window="5m"}', values: 0.88x79 0.7x20 }
    alert_rule_test:
      - { eval_time: 19m, alertname: TextclsDrift }
      - { eval_time: 39m, alertname: TextclsDrift }
      - { eval_time: 54m, alertname: TextclsDrift }
      - eval_time: 55m
        alertname: TextclsDrift
        exp_alerts:
          - exp_labels: { severity: warning, model: m, signal: label mix }
            exp_annotations:
              summary: "Traffic is unlike what m was trained on: label mix."
              runbook: docs/runbook.md#textclsdrift
      - eval_time: 75m
        alertname: TextclsDrift
        exp_alerts:
          - exp_labels: { severity: warning, model: m, signal: unknown words }
            exp_annotations:
              summary: "Traffic is unlike what m was trained on: unknown words."
              runbook: docs/runbook.md#textclsdrift
      - eval_time: 95m
        alertname: TextclsDrift
        exp_alerts:
          - exp_labels: { severity: warning, model: m, signal: confidence }
            exp_annotations:
              summary: "Traffic is unlike what m was trained on: confidence."
              runbook: docs/runbook.md#textclsdrift

  - name: drift covers a canary, and not the previous model
    interval: 1m
    input_series:
      - { series: 'textcls_deployed_model_info{model="new", role="candidate"}', values: 1x20 }
      - { series: 'textcls_training_unknown_terms_ratio{model="new"}', values: 0.05x20 }
      - { series: 'textcls_window_documents{model="new", window="5m"}', values: 1500x20 }
      - { series: 'textcls_unknown_terms_ratio{model="new", window="5m"}', values: 0.48x20 }
      - { series: 'textcls_deployed_model_info{model="old", role="previous"}', values: 1x20 }
      - { series: 'textcls_window_documents{model="old", window="1h"}', values: 1500x20 }
      - { series: 'textcls_label_drift{model="old", window="1h"}', values: 0.6x20 }
    alert_rule_test:
      - { eval_time: 14m, alertname: TextclsDrift }
      - eval_time: 15m
        alertname: TextclsDrift
        exp_alerts:
          - exp_labels: { severity: warning, model: new, signal: unknown words }
            exp_annotations:
              summary: "Traffic is unlike what new was trained on: unknown words."
              runbook: docs/runbook.md#textclsdrift

  - name: a shadow abstains as often as in training, and then on nearly everything
    interval: 1m
    input_series:
      - { series: 'textcls_deployed_model_info{model="new", role="candidate"}', values: 1x40 }
      - { series: 'textcls_training_abstention_ratio{model="new"}', values: 0.6x40 }
      - { series: 'textcls_window_documents{model="new", window="5m"}', values: 0x40 }
      - { series: 'textcls_window_opinions{model="new", window="5m"}', values: 1000x40 }
      - { series: 'textcls_abstention_ratio{model="new", window="5m"}', values: 0.62x19 0.85x20 }
    alert_rule_test:
      - { eval_time: 19m, alertname: TextclsDrift }
      - { eval_time: 34m, alertname: TextclsDrift }
      - eval_time: 35m
        alertname: TextclsDrift
        exp_alerts:
          - exp_labels: { severity: warning, model: new, signal: abstentions }
            exp_annotations:
              summary: "Traffic is unlike what new was trained on: abstentions."
              runbook: docs/runbook.md#textclsdrift

  - name: a rollback is news for an hour, and a promotion is none
    interval: 1m
    input_series:
      - { series: 'textcls_rollout_decision_timestamp_seconds{action="promoted", candidate="a"}', values: 0x80 }
      - { series: 'textcls_rollout_decision_timestamp_seconds{action="rolled_back", candidate="b"}', values: _x10 600x70 }
    alert_rule_test:
      - { eval_time: 9m, alertname: TextclsCanaryRolledBack }
      - eval_time: 10m
        alertname: TextclsCanaryRolledBack
        exp_alerts:
          - exp_labels: { severity: warning, candidate: b }
            exp_annotations:
              summary: Canary b was significantly worse or broken, and has been withdrawn.
              runbook: docs/runbook.md#textclscanaryrolledback
      - { eval_time: 70m, alertname: TextclsCanaryRolledBack }

  - name: each task is judged alone, though two serve the same model
    interval: 1m
    input_series:
      - { series: 'textcls_deployed_model_info{model="m", role="active"}', values: 1x30 }
      - { series: 'textcls_deployed_model_info{model="m", role="active", task="spam"}', values: 1x30 }
      - { series: 'textcls_training_accuracy{model="m"}', values: 0.9x30 }
      - { series: 'textcls_training_accuracy{model="m", task="spam"}', values: 0.9x30 }
      - { series: 'textcls_overall_verdicts{model="m", sample="audit", window="1h"}', values: 500x30 }
      - { series: 'textcls_overall_verdicts{model="m", sample="audit", window="1h", task="spam"}', values: 500x30 }
      - { series: 'textcls_overall_precision{model="m", average="micro", sample="audit", window="1h"}', values: 0.9x30 }
      - { series: 'textcls_overall_precision{model="m", average="micro", sample="audit", window="1h", task="spam"}', values: 0.5x30 }
      - { series: 'textcls_window_documents{model="m", window="5m"}', values: 500x30 }
      - { series: 'textcls_window_documents{model="m", window="5m", task="spam"}', values: 500x30 }
      - { series: 'textcls_label_drift{model="m", window="5m"}', values: 0.1x30 }
      - { series: 'textcls_label_drift{model="m", window="5m", task="spam"}', values: 0.6x30 }
      - { series: 'textcls_model_reloads_total{outcome="failed"}', values: 0x30 }
      - { series: 'textcls_model_reloads_total{outcome="failed", task="spam"}', values: 0+6x30 }
    alert_rule_test:
      - eval_time: 20m
        alertname: TextclsLowQuality
        exp_alerts:
          - exp_labels: { severity: warning, model: m, task: spam }
            exp_annotations:
              summary: On the audit sample, m is over 10 points under its accuracy in training.
              runbook: docs/runbook.md#textclslowquality
      - eval_time: 20m
        alertname: TextclsDrift
        exp_alerts:
          - exp_labels: { severity: warning, model: m, task: spam, signal: label mix }
            exp_annotations:
              summary: "Traffic is unlike what m was trained on: label mix."
              runbook: docs/runbook.md#textclsdrift
      - eval_time: 20m
        alertname: TextclsReloadFailing
        exp_alerts:
          - exp_labels: { severity: warning, task: spam }
            exp_annotations:
              summary: Workers can't load a published model or IDF epoch.
              runbook: docs/runbook.md#textclsreloadfailing

  - name: the learner fails
    interval: 1m
    input_series:
      - { series: 'textcls_learner_failing{instance="a"}', values: 0x9 1x40 }
      - { series: 'textcls_learner_failing{instance="b"}', values: 0x50 }
    alert_rule_test:
      - { eval_time: 39m, alertname: TextclsLearnerFailing }
      - eval_time: 40m
        alertname: TextclsLearnerFailing
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The learner can't keep verdicts or train.
              runbook: docs/runbook.md#textclslearnerfailing
