//! A namespace's defaults and bounds for the resources of its pods.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Refusal, Resources, Within, check_key, limits,
    refusal::{each, ensure},
    resources::may_overcommit,
};
use crate::proto::limit_range::{Item, Spec};

const CONTAINER: &str = "Container";
const POD: &str = "Pod";
const VOLUME_CLAIM: &str = "PersistentVolumeClaim";

#[derive(Debug, Default)]
pub struct LimitRange {
    pub container: LimitRangeItem,
    /// Bounds on the total over a pod's containers. It has no defaults.
    pub pod: LimitRangeItem,
}

#[derive(Debug, Default)]
pub struct LimitRangeItem {
    pub min: Resources,
    pub max: Resources,
    pub default_limit: Resources,
    pub default_request: Resources,
    /// The most that a limit divided by its request may be.
    pub max_ratio: Resources,
}

impl LimitRange {
    pub(super) fn parse(Spec { limits: items }: &Spec) -> Result<Self, Refusal> {
        let mut range = Self::default();
        let mut types = BTreeSet::new();
        each(items, limits::TERMS, |item| {
            check_type(&item.r#type).within("type")?;
            ensure(types.insert(&item.r#type), "type", format!("{} appears twice", item.r#type))?;
            let parsed = LimitRangeItem::parse(item)?;
            match item.r#type.as_str() {
                CONTAINER => range.container = parsed,
                POD => range.pod = parsed,
                _ => {}
            }
            Ok(())
        })
        .within("limits")?;
        Ok(range)
    }
}

fn check_type(name: &str) -> Result<(), Refusal> {
    check_key(name)?;
    let is_known = [CONTAINER, POD, VOLUME_CLAIM].contains(&name) || name.contains('/');
    ensure(is_known, "", "must be Container, Pod, PersistentVolumeClaim, or a name with a domain")
}

impl Item {
    /// As the API server does. A container's default limit falls back on `max`, and its default request on the default
    /// limit and then on `min`.
    pub(crate) fn fill_defaults(&mut self) {
        fn fall_back(quantities: &mut BTreeMap<String, String>, on: &BTreeMap<String, String>) {
            for (name, quantity) in on {
                quantities.entry(name.clone()).or_insert_with(|| quantity.clone());
            }
        }
        if self.r#type == CONTAINER {
            fall_back(&mut self.default, &self.max);
            fall_back(&mut self.default_request, &self.default);
            fall_back(&mut self.default_request, &self.min);
        }
    }
}

impl LimitRangeItem {
    fn parse(message: &Item) -> Result<Self, Refusal> {
        let mut message = message.clone();
        message.fill_defaults();
        let Item { r#type, max, min, default, default_request, max_limit_request_ratio } = &message;
        match r#type.as_str() {
            POD => {
                ensure(default.is_empty(), "default", "cannot be given for the type Pod")?;
                ensure(default_request.is_empty(), "defaultRequest", "cannot be given for the type Pod")?;
            }
            VOLUME_CLAIM => ensure(
                min.contains_key("storage") || max.contains_key("storage"),
                "",
                "needs a min or a max of storage",
            )?,
            _ => {}
        }
        let is_for_pods = [CONTAINER, POD].contains(&r#type.as_str());
        let parse = if is_for_pods { Resources::parse_requested } else { Resources::parse };
        let item = Self {
            min: parse(min).within("min")?,
            max: parse(max).within("max")?,
            default_limit: parse(default).within("default")?,
            default_request: parse(default_request).within("defaultRequest")?,
            max_ratio: Resources::parse(max_limit_request_ratio).within("maxLimitRequestRatio")?,
        };
        item.check_order()?;
        item.check_ratios()?;
        Ok(item)
    }

    /// For each resource, `min` ≤ `defaultRequest` ≤ `default` ≤ `max`, as far as they are given.
    fn check_order(&self) -> Result<(), Refusal> {
        let [min, request, limit, max] = [
            ("min", &self.min),
            ("defaultRequest", &self.default_request),
            ("default", &self.default_limit),
            ("max", &self.max),
        ];
        // A default that was filled in from another field is to blame only if that field is not.
        for ((field, lower), (other, upper)) in
            [(min, max), (min, limit), (limit, max), (min, request), (request, max), (request, limit)]
        {
            for (name, low) in lower.iter() {
                if let Some(high) = upper.get(name).filter(|high| low.millis() > high.millis()) {
                    let refusal = Refusal::invalid(format!("{low} is above the {other} of {high}"));
                    return Err(refusal.within(format_args!("{field}[{name}]")));
                }
            }
        }
        for (name, request) in self.default_request.iter().filter(|(name, _)| !may_overcommit(name)) {
            let is_equal = self.default_limit.get(name).is_none_or(|limit| limit.millis() == request.millis());
            ensure(is_equal, &format!("defaultRequest[{name}]"), "must equal the default")?;
        }
        Ok(())
    }

    fn check_ratios(&self) -> Result<(), Refusal> {
        for (name, ratio) in self.max_ratio.iter() {
            let field = format!("maxLimitRequestRatio[{name}]");
            ensure(ratio.millis() >= 1000, &field, "must be at least 1")?;
            if let (Some(min), Some(max)) = (self.min.get(name), self.max.get(name)) {
                let is_too_high = ratio.millis() as f64 / 1000.0 > max.millis() as f64 / min.millis() as f64;
                ensure(!is_too_high, &field, "is above max divided by min")?;
            }
        }
        Ok(())
    }
}
