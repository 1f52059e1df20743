rule_files: [bridge_alerts.yml]

tests:
  - name: only the loss of the last bridge is reported
    interval: 1m
    input_series:
      - {series: 'up{job="berth-bridge", instance="a"}', values: 0x20}
      - {series: 'up{job="berth-bridge", instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: BerthBridgeDown}
      - eval_time: 12m
        alertname: BerthBridgeDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No bridge is running, so no decision reaches the cluster."}

  - name: the side that cannot be reached is named, unless it only restarts
    interval: 1m
    input_series:
      - {series: 'berth_bridge_reachable{job="berth-bridge", instance="a", side="berth"}', values: 0 0 1x10}
      - {series: 'berth_bridge_reachable{job="berth-bridge", instance="a", side="cluster"}', values: 1x3 0x7}
    alert_rule_test:
      - {eval_time: 1m, alertname: BerthBridgeUnreachable}
      - eval_time: 6m
        alertname: BerthBridgeUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, job: berth-bridge, instance: a, side: cluster}
            exp_annotations: {summary: The bridge a cannot reach one side (cluster).}

  - name: a standby and a handover are in order, and a role that nobody plays is not
    interval: 1m
    input_series:
      - {series: 'berth_bridge_leading{job="berth-bridge", instance="a", role="pods"}', values: 1x3 0x10}
      - {series: 'berth_bridge_leading{job="berth-bridge", instance="b", role="pods"}', values: 0x4 1x9}
      - {series: 'berth_bridge_leading{job="berth-bridge", instance="a", role="placements"}', values: 1x6 0x7}
      - {series: 'berth_bridge_leading{job="berth-bridge", instance="b", role="placements"}', values: 0x14}
    alert_rule_test:
      - {eval_time: 4m, alertname: BerthBridgeNoLeader}
      - eval_time: 10m
        alertname: BerthBridgeNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: berth-bridge, role: placements}
            exp_annotations: {summary: "No bridge holds the lease for placements, so none is decided."}

  - name: what the leader holds back or has had refused is reported once it lasts
    interval: 1m
    input_series:
      - {series: 'berth_bridge_changes_held{job="berth-bridge", instance="a", role="placements"}', values: 0x4 2x15}
      - {series: 'berth_bridge_changes_held{job="berth-bridge", instance="b", role="placements"}', values: 0x20}
      - {series: 'berth_bridge_objects_refused{job="berth-bridge", instance="a", role="pods"}', values: 3x20}
      - {series: 'berth_bridge_objects_refused{job="berth-bridge", instance="a", role="placements"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: BerthBridgeChangesHeld}
      - {eval_time: 14m, alertname: BerthBridgeObjectsRefused}
      - eval_time: 6m
        alertname: BerthBridgeChangesHeld
        exp_alerts:
          - exp_labels: {severity: warning, job: berth-bridge}
            exp_annotations:
              summary: The guard holds back 2 changes on the hub. The bridge's log says how to let each through.
      - eval_time: 16m
        alertname: BerthBridgeObjectsRefused
        exp_alerts:
          - exp_labels: {severity: warning, job: berth-bridge, role: pods}
            exp_annotations: {summary: Berth refuses 3 objects that the bridge mirrors for pods. Its log names them.}

  - name: disagreements are reported for an hour, even a shadow's first
    interval: 1m
    input_series:
      - {series: 'berth_bridge_disagreements_total{job="berth-bridge", kind="Placement"}', values: _ _ 2x120}
      - {series: 'berth_bridge_disagreements_total{job="berth-bridge", kind="Pod"}', values: 0x90 1x30}
    alert_rule_test:
      - {eval_time: 80m, alertname: BerthBridgeDisagrees}
      - eval_time: 3m
        alertname: BerthBridgeDisagrees
        exp_alerts:
          - exp_labels: {severity: info, job: berth-bridge, kind: Placement}
            exp_annotations:
              summary: In the last hour Berth would have decided a Placement otherwise. The bridge's output says how.
      - eval_time: 95m
        alertname: BerthBridgeDisagrees
        exp_alerts:
          - exp_labels: {severity: info, job: berth-bridge, kind: Pod}
            exp_annotations:
              summary: In the last hour Berth would have decided a Pod otherwise. The bridge's output says how.
