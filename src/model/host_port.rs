//! The ports of its node that a pod takes.

use std::{collections::BTreeSet, fmt};

use super::{
    Name, Refusal, Within, check_text, limits,
    refusal::{each, ensure, known},
};
use crate::{
    proto::{self as pb, container::RestartPolicy, container_port::Protocol},
    text::one_line,
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostPort {
    pub number: u16,
    pub protocol: Protocol,
    /// As it was spelt.
    pub address: Name,
}

impl HostPort {
    /// Those of the containers and the sidecars. Another init container has ended by the time the pod runs.
    pub fn parse_all(spec: &pb::pod::Spec) -> Result<Vec<Self>, Refusal> {
        let mut held = BTreeSet::new();
        let container = |it: &pb::Container| Self::add_ports(it, spec.host_network, true, &mut held);
        each(&spec.containers, limits::CONTAINERS, container).within("containers")?;
        let init_container = |it: &pb::Container| {
            let mut own = BTreeSet::new();
            Self::add_ports(it, spec.host_network, false, &mut own)?;
            held.extend(own.into_iter().filter(|_| it.restart_policy() == RestartPolicy::Always));
            Ok(())
        };
        each(&spec.init_containers, limits::CONTAINERS, init_container).within("initContainers")?;
        Ok(held.into_iter().collect())
    }

    fn add_ports(
        container: &pb::Container,
        on_host_network: bool,
        must_agree: bool,
        taken: &mut BTreeSet<Self>,
    ) -> Result<(), Refusal> {
        let add = |pb::ContainerPort { container_port, host_port, protocol, host_ip }: &pb::ContainerPort| {
            ensure((1..=65_535).contains(container_port), "containerPort", "must be from 1 to 65535")?;
            let number = if on_host_network && *host_port == 0 { *container_port } else { *host_port };
            let agrees = !(on_host_network && must_agree) || number == *container_port;
            ensure(agrees, "hostPort", "must equal containerPort under hostNetwork")?;
            let number =
                u16::try_from(number).map_err(|_| Refusal::invalid("must be from 0 to 65535").within("hostPort"))?;
            let protocol = known::<Protocol>(*protocol).within("protocol")?.max(Protocol::Tcp);
            check_text(host_ip).within("hostIP")?;
            let is_new = number == 0 || taken.insert(Self { number, protocol, address: host_ip.into() });
            ensure(is_new, "hostPort", "is given twice in the pod")
        };
        each(&container.ports, limits::PORTS, add).map(drop).within("ports")
    }

    pub fn clashes_with(&self, other: &Self) -> bool {
        let is_any = |port: &Self| matches!(port.address.as_str(), "" | "0.0.0.0");
        (self.number, self.protocol) == (other.number, other.protocol)
            && (self.address == other.address || is_any(self) || is_any(other))
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.address.is_empty() { "" } else { ":" };
        write!(f, "{}{colon}{}/{}", one_line(&self.address), self.number, self.protocol.as_str_name())
    }
}
