rule_files: [alerts.yml]

tests:
  - name: one lost replica is a warning, and the last one is critical
    interval: 1m
    input_series:
      - {series: 'up{job="berth", instance="a"}', values: 0x20}
      - {series: 'up{job="berth", instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: BerthReplicaDown}
      - {eval_time: 9m, alertname: BerthDown}
      - eval_time: 6m
        alertname: BerthReplicaDown
        exp_alerts:
          - exp_labels: {severity: warning, job: berth, instance: a}
            exp_annotations: {summary: a is down.}
      - eval_time: 12m
        alertname: BerthDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica is running, so nothing fails over."}

  - name: a replica that is cut off or behind is named, unless it recovers at once
    interval: 1m
    input_series:
      - {series: 'berth_replica_stale{job="berth", instance="a"}', values: 1 0 1x10}
      - {series: 'berth_replica_lag{job="berth", instance="a"}', values: 20x10}
      - {series: 'berth_replica_lag{job="berth", instance="b"}', values: 5000x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: BerthStoreUnreachable}
      - eval_time: 3m
        alertname: BerthStoreUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, job: berth, instance: a}
            exp_annotations: {summary: "a cannot reach its store. It takes no writes, and its answers may be old."}
      - eval_time: 6m
        alertname: BerthReplicaLagging
        exp_alerts:
          - exp_labels: {severity: warning, job: berth, instance: b}
            exp_annotations: {summary: b is 5000 revisions behind.}

  - name: a replica that cannot write is named with the cause, unless it recovers at once
    interval: 1m
    input_series:
      - {series: 'berth_replica_write_fault{job="berth", instance="a", cause="lock_held"}', values: 1 0x10}
      - {series: 'berth_replica_write_fault{job="berth", instance="a", cause="disk_full"}', values: 0 0 1x3 0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: BerthCannotWrite}
      - {eval_time: 7m, alertname: BerthCannotWrite}
      - eval_time: 3m
        alertname: BerthCannotWrite
        exp_alerts:
          - exp_labels: {severity: critical, job: berth, instance: a, cause: disk_full}
            exp_annotations: {summary: "a cannot write to its store (disk_full), so it fails nothing over."}

  - name: calls that miss their deadlines are failures
    interval: 1m
    input_series:
      - series: rpc_server_call_duration_seconds_count{job="berth", rpc_response_status_code="DEADLINE_EXCEEDED"}
        values: 0+10x15
    alert_rule_test:
      - eval_time: 10m
        alertname: BerthCallsFailing
        exp_alerts:
          - exp_labels: {severity: critical, job: berth}
            exp_annotations: {summary: 100% of calls fail through no fault of the caller's.}

  - name: Berth's failures count, and callers' mistakes do not
    interval: 1m
    input_series:
      - series: rpc_server_call_duration_seconds_count{job="berth", rpc_response_status_code="OK"}
        values: 0+50x30
      - series: rpc_server_call_duration_seconds_count{job="berth", rpc_response_status_code="INVALID_ARGUMENT"}
        values: 0+40x30
      - series: rpc_server_call_duration_seconds_count{job="berth", rpc_response_status_code="UNAVAILABLE"}
        values: 0x14 10+10x15
    alert_rule_test:
      - {eval_time: 14m, alertname: BerthCallsFailing}
      - eval_time: 30m
        alertname: BerthCallsFailing
        exp_alerts:
          - exp_labels: {severity: critical, job: berth}
            exp_annotations: {summary: 10% of calls fail through no fault of the caller's.}

  - name: slow commits are reported once they begin
    interval: 1m
    input_series:
      - {series: 'berth_commit_duration_seconds_bucket{job="berth", le="0.5"}', values: 0+10x15 150x15}
      - {series: 'berth_commit_duration_seconds_bucket{job="berth", le="1"}', values: 0+10x31}
      - {series: 'berth_commit_duration_seconds_bucket{job="berth", le="+Inf"}', values: 0+10x31}
    alert_rule_test:
      - {eval_time: 15m, alertname: BerthCommitsSlow}
      - eval_time: 30m
        alertname: BerthCommitsSlow
        exp_alerts:
          - exp_labels: {severity: warning, job: berth}
            exp_annotations: {summary: The slowest commits take over half a second. Look at the store.}

  - name: late evictions are reported, even as a replica's first, and timely ones are not
    interval: 1m
    input_series:
      - {series: 'berth_expiry_lateness_seconds_bucket{job="berth", le="1"}', values: _ _ 0+1x28 28x10}
      - {series: 'berth_expiry_lateness_seconds_count{job="berth"}', values: _ _ 3+1x39}
    alert_rule_test:
      - {eval_time: 20m, alertname: BerthEvictionsLate}
      - eval_time: 3m
        alertname: BerthEvictionsLate
        exp_alerts:
          - exp_labels: {severity: warning, job: berth}
            exp_annotations: {summary: Evictions took place over a second after their deadlines.}
      - eval_time: 35m
        alertname: BerthEvictionsLate
        exp_alerts:
          - exp_labels: {severity: warning, job: berth}
            exp_annotations: {summary: Evictions took place over a second after their deadlines.}

  - name: what both replicas say of the fleet fires once
    interval: 1m
    input_series:
      - {series: 'berth_brake{job="berth", instance="a", kind="cluster"}', values: 1x40}
      - {series: 'berth_brake{job="berth", instance="b", kind="cluster"}', values: 1x40}
      - {series: 'berth_brake{job="berth", instance="a", kind="node"}', values: 0x40}
      - {series: 'berth_targets_held{job="berth", instance="a"}', values: 2x40}
      - {series: 'berth_targets_held{job="berth", instance="b"}', values: 2x40}
      - {series: 'berth_decisions_unsatisfied{job="berth", instance="a"}', values: 3x40}
      - {series: 'berth_decisions_unsatisfied{job="berth", instance="b"}', values: 3x40}
      - {series: 'berth_decisions_deferred{job="berth", instance="a"}', values: 400x40}
      - {series: 'berth_decisions_deferred{job="berth", instance="b"}', values: 400x40}
      - {series: 'berth_workloads_set_aside{job="berth", instance="a"}', values: 0x4 2x35}
      - {series: 'berth_workloads_set_aside{job="berth", instance="b"}', values: 0x4 2x35}
    alert_rule_test:
      - {eval_time: 4m, alertname: BerthWorkloadsSetAside}
      - eval_time: 6m
        alertname: BerthWorkloadsSetAside
        exp_alerts:
          - exp_labels: {severity: critical, job: berth}
            exp_annotations: {summary: "2 workloads cannot be decided, so they will not fail over. Their decisions say why."}
      - {eval_time: 4m, alertname: BerthDecisionsDeferred}
      - {eval_time: 14m, alertname: BerthTargetsHeld}
      - {eval_time: 29m, alertname: BerthDecisionsUnsatisfied}
      - eval_time: 1m
        alertname: BerthBrakeOn
        exp_alerts:
          - exp_labels: {severity: critical, job: berth, kind: cluster}
            exp_annotations:
              summary: So many clusters are silent that none is evicted for it. Can their agents reach Berth?
      - eval_time: 6m
        alertname: BerthDecisionsDeferred
        exp_alerts:
          - exp_labels: {severity: warning, job: berth}
            exp_annotations: {summary: "Changes arrive faster than they are decided: 400 workloads wait."}
      - eval_time: 16m
        alertname: BerthTargetsHeld
        exp_alerts:
          - exp_labels: {severity: warning, job: berth}
            exp_annotations: {summary: Workloads still hold 2 targets that a taint would evict.}
      - eval_time: 31m
        alertname: BerthDecisionsUnsatisfied
        exp_alerts:
          - exp_labels: {severity: info, job: berth}
            exp_annotations: {summary: "3 workloads lack some of what they asked for. `berth explain NAME` says why."}

  - name: workloads with no target left are critical, unless they find one at once
    interval: 1m
    input_series:
      - {series: 'berth_workloads_lost{job="berth", instance="a"}', values: 1 0 2x3 0x3}
      - {series: 'berth_workloads_lost{job="berth", instance="b"}', values: 1 0 2x3 0x3}
    alert_rule_test:
      - {eval_time: 0m, alertname: BerthWorkloadsLost}
      - {eval_time: 7m, alertname: BerthWorkloadsLost}
      - eval_time: 3m
        alertname: BerthWorkloadsLost
        exp_alerts:
          - exp_labels: {severity: critical, job: berth}
            exp_annotations: {summary: "2 workloads have lost every target. `berth status` names them."}
