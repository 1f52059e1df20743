# For those who run `berth bridge`, scraped as the job berth-bridge. With no bridge, BerthBridgeDown fires.
groups:
  - name: berth-bridge
    rules:
      - alert: BerthBridgeDown
        expr: absent(up{job="berth-bridge"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No bridge is running, so no decision reaches the cluster.

      - alert: BerthBridgeUnreachable
        expr: berth_bridge_reachable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The bridge {{ $labels.instance }} cannot reach one side ({{ $labels.side }})."

      # A shadow takes no lease, and has no such series.
      - alert: BerthBridgeNoLeader
        expr: max by (job, role) (berth_bridge_leading) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No bridge holds the lease for {{ $labels.role }}, so none is decided."

      - alert: BerthBridgeChangesHeld
        expr: max by (job) (berth_bridge_changes_held) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The guard holds back {{ $value }} changes on the hub. The bridge's log says how to let each through."

      - alert: BerthBridgeObjectsRefused
        expr: max by (job, role) (berth_bridge_objects_refused) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Berth refuses {{ $value }} objects that the bridge mirrors for {{ $labels.role }}. Its log names them."

      # increase() cannot see a series' first sample, and most disagreements are found as a shadow starts.
      - alert: BerthBridgeDisagrees
        expr: |
          sum by (job, kind) (
            increase(berth_bridge_disagreements_total[1h]) > 0
            or (berth_bridge_disagreements_total unless berth_bridge_disagreements_total offset 1h)
          ) > 0
        labels: {severity: info}
        annotations:
          summary: "In the last hour Berth would have decided a {{ $labels.kind }} otherwise. The bridge's output says how."
