# For `promtool test rules`: each alert fires on its own fault, and says what to run.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: chtriage_finding_info{kind="merge-freeze-deadlock",severity="critical",database="app",table="events",id="3f9a1c",remedy="drain-keep-freeze"}
        values: 1x15
      - series: chtriage_finding_info{kind="disk-full",severity="warning",id="77aa01"}
        values: 1x15
      - series: chtriage_finding_info{kind="table-frozen",severity="info",id="0b0b0b"}
        values: 1x15
      - { series: 'chtriage_node_up{node="ch-1:8123"}', values: 1x15 }
      - { series: 'chtriage_node_up{node="ch-2:8123"}', values: 0x15 }
      - { series: chtriage_gaps, values: 1x15 }
      - { series: chtriage_recording_up, values: 0x15 }
      - { series: 'up{job="chtriage"}', values: 1x15 }
      - { series: chtriage_stalled, values: 0x5 1x10 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="ClickHouseStuck"}', value: 1 }
          - { labels: '{alertname="ClickHouseNodeDown"}', value: 1 }
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples: [{ labels: "{}", value: 6 }]
    alert_rule_test:
      - alertname: ClickHouseStuck
        eval_time: 2m
        exp_alerts:
          - exp_labels: { kind: merge-freeze-deadlock, severity: critical, database: app, table: events, id: 3f9a1c, remedy: drain-keep-freeze }
            exp_annotations:
              summary: merge-freeze-deadlock on app.events
              cause: merge-freeze-deadlock
              next: chtriage fix 3f9a1c --dry-run
              explain: chtriage explain merge-freeze-deadlock
      - alertname: ClickHouseAtRisk
        eval_time: 12m
        exp_alerts:
          - exp_labels: { kind: disk-full, severity: warning, id: 77aa01 }
            exp_annotations:
              { summary: disk-full, cause: disk-full, next: chtriage check, explain: chtriage explain disk-full }
