//! Amounts of named resources.

use std::collections::BTreeMap;

use super::{
    Name, Quantity, Refusal, Within, limits,
    quantity::{NANOS_PER_UNIT, Style},
    refusal::ensure,
    syntax::check_key,
};

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const PODS: &str = "pods";

const NANOS_PER_MILLI: i128 = 1_000_000;

/// A whole number of a resource's scheduling units: millicores for cpu, and ones for the rest.
pub type Amount = i128;

/// Quantities by resource name, none negative.
#[derive(Debug, Clone, Default)]
pub struct Resources(Vec<(Name, Quantity)>);

impl Resources {
    pub fn parse(quantities: &BTreeMap<String, String>) -> Result<Self, Refusal> {
        Refusal::past_limit(quantities.len(), limits::RESOURCES)?;
        let parse = |(name, text): (&String, &String)| {
            check_key(name)?;
            Ok((name.into(), Quantity::not_negative(text).within(format_args!("[{name}]"))?))
        };
        quantities.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }

    /// What a container or an overhead asks for, which is held to stricter rules than what a target offers.
    pub fn parse_requested(quantities: &BTreeMap<String, String>) -> Result<Self, Refusal> {
        let resources = Self::parse(quantities)?;
        for (name, quantity) in resources.iter() {
            check_requested(name, *quantity).within(format_args!("[{name}]"))?;
        }
        Ok(resources)
    }

    pub fn get(&self, name: &str) -> Option<Quantity> {
        self.iter().find(|(other, _)| other == name).map(|(_, quantity)| *quantity)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Name, Quantity)> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_map(&self) -> BTreeMap<String, String> {
        self.iter().map(|(name, quantity)| (name.to_string(), quantity.to_string())).collect()
    }
}

/// By value, to the thousandth, so `0.25` equals `250m`.
impl PartialEq for Resources {
    fn eq(&self, other: &Self) -> bool {
        let same = |(a, b): (&(Name, Quantity), &(Name, Quantity))| a.0 == b.0 && a.1.millis() == b.1.millis();
        self.0.len() == other.0.len() && self.iter().zip(other.iter()).all(same)
    }
}

/// Whether a request for it may be below its limit.
pub(super) fn may_overcommit(name: &str) -> bool {
    !is_extended(name) && !name.starts_with("hugepages-")
}

fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

fn check_requested(name: &str, quantity: Quantity) -> Result<(), Refusal> {
    let standard = matches!(name, CPU | MEMORY | "ephemeral-storage") || name.starts_with("hugepages-");
    if !standard && (!name.contains('/') || name.starts_with("requests.")) {
        let own = name.rsplit('/').next().unwrap_or(name);
        return Err(Refusal::invalid(format!(
            "must be cpu, memory, ephemeral-storage, hugepages-SIZE, or an extended resource, which has a domain: \
             write example.com/{own}, here and on the nodes"
        )));
    }
    let rule = "an extended resource comes in whole numbers; count it in a smaller unit";
    ensure(!is_extended(name) || quantity.millis() % 1000 == 0, "", rule)
}

impl Quantity {
    pub(super) fn not_negative(text: &str) -> Result<Self, Refusal> {
        let quantity: Self = text.parse()?;
        ensure(quantity.nanos() >= 0, "", "must not be negative")?;
        Ok(quantity)
    }

    /// Rounded up, as the API server stores it.
    pub fn millis(self) -> i128 {
        (self.nanos() + NANOS_PER_MILLI - 1) / NANOS_PER_MILLI
    }

    /// Rounded up, as the scheduler counts it.
    pub fn amount(self, resource: &str) -> Amount {
        amount_of_millis(resource, self.millis())
    }

    /// An amount as people would write it for that resource.
    pub fn of(resource: &str, amount: Amount) -> Self {
        let bytes = matches!(resource, MEMORY | "ephemeral-storage") || resource.starts_with("hugepages-");
        let style = if bytes && amount % 1024 == 0 { Style::Binary } else { Style::Decimal };
        Self::new(amount.saturating_mul(if resource == CPU { NANOS_PER_MILLI } else { NANOS_PER_UNIT }), style)
    }
}

pub(super) fn amount_of_millis(resource: &str, millis: i128) -> Amount {
    if resource == CPU { millis } else { (millis + 999) / 1000 }
}
