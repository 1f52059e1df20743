//! What admission adds to the pods that name a class.

use super::{Labels, Refusal, Resources, TargetKind, Toleration, Within};
use crate::proto as pb;

#[derive(Debug)]
pub struct RuntimeClass {
    pub overhead: Option<Resources>,
    /// Even an empty block makes admission merge the pod's tolerations.
    pub scheduling: Option<Scheduling>,
}

#[derive(Debug)]
pub struct Scheduling {
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
}

impl RuntimeClass {
    pub(super) fn parse(message: &pb::RuntimeClass) -> Result<Self, Refusal> {
        let pb::RuntimeClass { metadata: _, handler: _, overhead, scheduling } = message;
        let overhead = overhead.as_ref().map(|overhead| Resources::parse_requested(&overhead.pod_fixed));
        Ok(Self {
            overhead: overhead.transpose().within("overhead.podFixed")?,
            scheduling: scheduling.as_ref().map(Scheduling::parse).transpose().within("scheduling")?,
        })
    }
}

impl Scheduling {
    fn parse(message: &pb::runtime_class::Scheduling) -> Result<Self, Refusal> {
        let pb::runtime_class::Scheduling { node_selector, tolerations } = message;
        let tolerations = Toleration::parse_all(tolerations, TargetKind::Node).within("tolerations")?;
        for (index, later) in tolerations.iter().enumerate() {
            if tolerations[..index]
                .iter()
                .any(|earlier| *later == Toleration { seconds: later.seconds, ..earlier.clone() })
            {
                let refusal = Refusal::invalid("must differ from the earlier tolerations in more than its seconds");
                return Err(refusal.within(format_args!("tolerations[{index}]")));
            }
        }
        Ok(Self { node_selector: Labels::parse(node_selector).within("nodeSelector")?, tolerations })
    }
}
