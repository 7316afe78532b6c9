# Alert rules for `chtriage serve`. The scrape job has to be named chtriage.
# Every `next` command needs the connection flags that `serve` was given.
groups:
  - name: chtriage
    rules:
      - alert: ClickHouseStuck
        expr: chtriage_finding_info{severity="critical"}
        for: 30s
        labels:
          severity: critical
        annotations: &finding
          summary: >-
            {{ $labels.kind }}{{ if $labels.table }} on {{ $labels.database }}.{{ $labels.table }}{{ end }}
          cause: "{{ $labels.kind }}"
          next: >-
            {{ if $labels.remedy }}chtriage fix {{ $labels.id }} --dry-run{{ else }}chtriage check{{ end }}
          explain: chtriage explain {{ $labels.kind }}

      - alert: ClickHouseAtRisk
        expr: chtriage_finding_info{severity="warning"}
        for: 10m
        labels:
          severity: warning
        annotations: *finding

      - alert: ClickHouseNodeDown
        expr: chtriage_node_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.node }} cannot be read"
          cause: node-down
          next: chtriage check

      - alert: ClickHouseNotFullySeen
        expr: chtriage_gaps > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Part of the cluster cannot be read, so a fault may go unseen
          cause: not-seen
          next: chtriage check

      - alert: ChtriageNotWatching
        expr: chtriage_stalled == 1 or up{job="chtriage"} == 0 or absent(up{job="chtriage"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: chtriage serve is down or has stalled, so no other alert can fire
          cause: not-watching
          next: journalctl -u chtriage

      - alert: ChtriageNotRecording
        expr: chtriage_recording_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The recording does not reach the disk
          cause: not-recording
          next: journalctl -u chtriage
