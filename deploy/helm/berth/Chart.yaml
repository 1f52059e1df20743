apiVersion: v2
name: berth
description: A scheduling service that says where a workload should run, why there, and until when
version: 0.2.0
appVersion: 0.2.0
# For the webhook's matchConditions, and for a preStop sleep in an image that has no shell.
kubeVersion: ">=1.30.0-0"
