# Alerts on the metrics of `hvdkit report --prometheus`. Name this file under `rule_files` in prometheus.yml.
# None needs a `for`: a metric changes only when `verify` has reached a new verdict.
groups:
  - name: hvdkit
    rules:
      - alert: HorovodCheckFailed
        # A drop in speed has an alert of its own.
        expr: |
          hvdkit_check_verdict{verdict="fail"} == 1
          unless (hvdkit_check_verdict{check="history"} and ignoring (check, verdict) hvdkit_slower_than_reference == 1)
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.module }} fails {{ $labels.check }} on {{ $labels.partition }}"
          description: "`hvdkit report` has the reason, and the fix if it is a known failure."

      - alert: HorovodCheckUndecided
        expr: hvdkit_check_verdict{verdict="undecided"} == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.check }} is undecided for {{ $labels.module }} on {{ $labels.partition }}"
          description: "The check ran and proved nothing, because of noise or of a faulty node."

      - alert: HorovodSlower
        expr: hvdkit_slower_than_reference == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.module }} has become slower on {{ $labels.partition }}"
          description: "`hvdkit report` says since when, and what changed then. If it is to stay: `hvdkit verify --accept`."

      - alert: HorovodNotChecked
        expr: abs(time() - hvdkit_last_run_timestamp_seconds) > 2 * 24 * 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.module }} has not been checked for two days{{ with $labels.partition }} on {{ . }}{{ end }}"
          description: "Look at the nightly job that runs `hvdkit verify --all` and `hvdkit report --prometheus`."

      - alert: HorovodMetricsMissing
        # Without metrics, no other alert could fire.
        expr: absent_over_time(hvdkit_last_run_timestamp_seconds[1h])
        labels:
          severity: warning
        annotations:
          summary: "There are no metrics from hvdkit"
          description: "The node exporter is down, or can't read the file that `hvdkit report --prometheus` writes."

      - alert: HorovodNodeSuspect
        expr: hvdkit_suspect_node_info
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} of {{ $labels.partition }} is suspect: {{ $labels.fault }}"
          description: "After the repair, clear it with `hvdkit verify --nodelist`."
