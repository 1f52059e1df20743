# Every replica reports the fleet's gauges, so those alerts take the maximum and fire once.
groups:
  - name: berth-service
    rules:
      - alert: BerthDown
        expr: absent(up{job="berth"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No replica is running, so nothing fails over.

      - alert: BerthReplicaDown
        expr: up{job="berth"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down."

      - alert: BerthStoreUnreachable
        expr: berth_replica_stale == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store. It takes no writes, and its answers may be old."

      - alert: BerthCannotWrite
        expr: berth_replica_write_fault == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its store ({{ $labels.cause }}), so it fails nothing over."

      - alert: BerthReplicaLagging
        expr: berth_replica_lag > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} revisions behind."

      - alert: BerthCallsFailing
        expr: |
          sum by (job) (rate(rpc_server_call_duration_seconds_count{
            job="berth", rpc_response_status_code=~"UNKNOWN|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED|INTERNAL|UNAVAILABLE"
          }[5m]))
          / sum by (job) (rate(rpc_server_call_duration_seconds_count{job="berth"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls fail through no fault of the caller's."

      - alert: BerthCommitsSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(berth_commit_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The slowest commits take over half a second. Look at the store.

  - name: berth-fleet
    rules:
      - record: berth:late_evictions:total
        expr: |
          berth_expiry_lateness_seconds_count - ignoring (le) berth_expiry_lateness_seconds_bucket{le=~"1|1.0"}

      # increase() cannot see a series' first sample, and after an outage that is the one that matters.
      - alert: BerthEvictionsLate
        expr: |
          sum by (job) (
            increase(berth:late_evictions:total[10m]) > 0
            or (berth:late_evictions:total unless berth:late_evictions:total offset 10m)
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: Evictions took place over a second after their deadlines.

      - alert: BerthBrakeOn
        expr: max by (job, kind) (berth_brake) == 1
        labels: {severity: critical}
        annotations:
          summary: "So many {{ $labels.kind }}s are silent that none is evicted for it. Can their agents reach Berth?"

      - alert: BerthWorkloadsLost
        expr: max by (job) (berth_workloads_lost) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} workloads have lost every target. `berth status` names them."

      - alert: BerthWorkloadsSetAside
        expr: max by (job) (berth_workloads_set_aside) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} workloads cannot be decided, so they will not fail over. Their decisions say why."

      - alert: BerthTargetsHeld
        expr: max by (job) (berth_targets_held) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Workloads still hold {{ $value }} targets that a taint would evict."

      - alert: BerthDecisionsUnsatisfied
        expr: max by (job) (berth_decisions_unsatisfied) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} workloads lack some of what they asked for. `berth explain NAME` says why."

      - alert: BerthDecisionsDeferred
        expr: max by (job) (berth_decisions_deferred) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Changes arrive faster than they are decided: {{ $value }} workloads wait."
