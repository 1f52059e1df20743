apiVersion: berth/v1
kind: Settings
metadata:
  name: default
  labels: {owner: git}
spec:
  stability: Sticky
  # A merge that would leave a workload with nowhere to run is refused.
  guard:
    maxEmptied: 0
