# The safe behaviour. A larger fleet should also set guard.maxDisruptedPercent, such as 10.
apiVersion: berth/v1
kind: Settings
metadata:
  name: default
spec:
  # Work stays on a cluster for as long as that is feasible.
  stability: Sticky
  # A write that would leave any workload with nowhere to run is refused, unless it is forced.
  guard:
    maxEmptied: 0
