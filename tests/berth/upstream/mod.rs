//! The cases that Kubernetes, Kueue and Open Cluster Management test themselves with, put to Berth over gRPC.

mod cluster_tolerations;
mod queue_gate;
mod runtime_class;
mod taint_score;
