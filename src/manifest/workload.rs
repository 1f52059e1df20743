//! The workloads in a file, and the one that a request is about.

use std::{collections::BTreeMap, fmt};

use super::{
    convert, helm,
    items::{self, RawObject},
    kinds::{Identity, PodOwner},
    syntax::InputUsage,
    template,
    warnings::Warnings,
};
use crate::{
    model::Refusal,
    proto::{self as pb, object_ref::Kind},
    text::{LISTED, excerpt, listed, quoted},
};

/// The command line asks about each in turn, and every request carries the whole file.
pub const MAX_WORKLOADS: usize = 256;

/// A file that has one of these beside its workload is answered, with a warning.
const IN_CHARTS: [Kind; 7] = [
    Kind::LimitRange,
    Kind::PersistentVolumeClaim,
    Kind::PersistentVolume,
    Kind::StorageClass,
    Kind::PodDisruptionBudget,
    Kind::Cohort,
    Kind::Topology,
];

#[derive(Debug)]
pub struct ParsedWorkload {
    /// A pod, a placement, or a Job that is to be placed.
    pub object: pb::Object,
    pub warnings: Vec<String>,
    /// Where the object is in the user's manifest: empty, or a path such as `spec.template`.
    pub path: &'static str,
}

/// Which workload of a file a request is about.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// The file's only pod, placement or queued Job.
    ToPlace,
    /// A pod, a placement, or the pod template of a Deployment, a Job or the like. It is the file's only one if the
    /// text is empty, and otherwise the one that `NAME`, `KIND/NAME` or a position such as `#2` picks.
    ToAsk(&'a str),
}

/// How a user refers to one of a file's workloads.
#[derive(Debug, Clone)]
pub struct WorkloadName {
    /// Among the file's workloads, from 1.
    position: usize,
    kind: &'static str,
    name: String,
}

impl WorkloadName {
    /// The text for [`Wanted::ToAsk`] that picks this one, even if it has no name or shares it.
    pub fn selector(&self) -> String {
        format!("#{}", self.position)
    }

    fn is_picked_by(&self, selector: &str) -> bool {
        match selector.split_once('/') {
            Some((kind, name)) => kind.eq_ignore_ascii_case(self.kind) && name == self.name,
            None => selector == self.name || selector == self.selector(),
        }
    }
}

impl fmt::Display for WorkloadName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.as_str() {
            "" => write!(f, "{} {}", self.kind, self.selector()),
            name => write!(f, "{}/{}", self.kind, excerpt(name)),
        }
    }
}

pub fn read_workload(text: &str, wanted: Wanted) -> Result<ParsedWorkload, Refusal> {
    let (RawWorkload { object: raw, owner, kind, .. }, omissions) = find(text, wanted)?;
    let mut warnings = Warnings::default();
    let object = match owner {
        Some(owner) => template::pod_of(owner, &raw.root(), &mut warnings.about("")),
        None => convert::object(kind, &raw.root(), &mut warnings.about("")),
    };
    let object = object.map_err(|refusal| refusal.from_origin(&raw.origin))?;
    if let (Wanted::ToPlace, Kind::Pod) = (wanted, kind) {
        helm::warn_if_hook(&raw.root(), &mut warnings.about(""));
    }
    let warnings = [warnings.into_lines(), omissions].concat();
    Ok(ParsedWorkload { object, warnings, path: owner.map_or("", |owner| owner.template) })
}

/// The workloads that a question about the whole file covers, in order.
pub fn workload_names(text: &str) -> Result<Vec<WorkloadName>, Refusal> {
    Ok(Contents::read(text, "", false)?.installed().map(|workload| workload.name.clone()).collect())
}

/// A workload whose fields have not been read yet.
#[derive(Clone)]
pub struct RawWorkload<'a> {
    pub object: RawObject<'a>,
    /// Set if the workload is the object's pod template.
    pub owner: Option<&'static PodOwner>,
    kind: Kind,
    name: WorkloadName,
    is_helm_test: bool,
}

/// The wanted workload, and warnings about what else the file holds.
pub fn find<'a>(text: &'a str, wanted: Wanted) -> Result<(RawWorkload<'a>, Vec<String>), Refusal> {
    let selector = match wanted {
        Wanted::ToPlace => "",
        Wanted::ToAsk(selector) => selector,
    };
    let contents = Contents::read(text, selector, matches!(wanted, Wanted::ToPlace))?;
    if let Wanted::ToPlace = wanted
        && let Some(RawWorkload { object, name, .. }) = contents.installed().find(|workload| workload.owner.is_some())
    {
        let message = format!("a {} cannot be placed, only asked about; place its pods", name.kind);
        return Err(Refusal::invalid(message).within("kind").from_origin(&object.origin));
    }
    // Such an object could change the answer, so it is passed over only for a caller who has picked a workload.
    if let Some((kind, origin)) = contents.first_unapplied.as_ref().filter(|_| selector.is_empty()) {
        let refusal = Refusal::invalid(format!("{kind} is not a workload; apply it first"));
        return Err(refusal.within("kind").from_origin(origin));
    }
    let chosen = if selector.is_empty() { contents.only(wanted)? } else { contents.picked(selector)? };
    Ok((chosen.clone(), contents.omissions(chosen)))
}

/// A file's objects, sorted by what a request for one workload does with them.
#[derive(Default)]
struct Contents<'a> {
    /// With a selector, only those that it picks and Helm's tests, so that it can pick from a file of any size.
    workloads: Vec<RawWorkload<'a>>,
    /// The first few of all.
    names: Vec<WorkloadName>,
    count: usize,
    foreign: BTreeMap<String, u32>,
    /// Berth's other kinds.
    unapplied: BTreeMap<String, u32>,
    first_unapplied: Option<(Kind, String)>,
}

impl<'a> Contents<'a> {
    fn read(text: &'a str, selector: &str, is_to_place: bool) -> Result<Self, Refusal> {
        let mut contents = Self::default();
        items::for_each("", text, &mut InputUsage::for_bytes(text.len())?, &mut |object| {
            match &object.identity {
                _ if is_to_place && object.is_queued_job() => contents.add(object, Kind::Job, None, selector)?,
                &Identity::Berth(kind @ (Kind::Pod | Kind::Placement)) => contents.add(object, kind, None, selector)?,
                &Identity::Template(owner) => contents.add(object, Kind::Pod, Some(owner), selector)?,
                &Identity::Berth(kind) => {
                    super::count(&mut contents.unapplied, kind.as_str_name());
                    if !IN_CHARTS.contains(&kind) {
                        contents.first_unapplied.get_or_insert((kind, object.origin));
                    }
                }
                Identity::Foreign(kind) => super::count(&mut contents.foreign, kind),
            }
            Ok(())
        })?;
        Ok(contents)
    }

    fn add(
        &mut self,
        object: RawObject<'a>,
        kind: Kind,
        owner: Option<&'static PodOwner>,
        selector: &str,
    ) -> Result<(), Refusal> {
        self.count += 1;
        let name = WorkloadName {
            position: self.count,
            kind: owner.map_or(kind.as_str_name(), |owner| owner.kind),
            name: object.name(),
        };
        if self.names.len() < LISTED {
            self.names.push(name.clone());
        }
        let is_helm_test = helm::is_test(&object.root());
        if selector.is_empty() || is_helm_test || name.is_picked_by(selector) {
            self.workloads.push(RawWorkload { object, owner, kind, name, is_helm_test });
        }
        if self.workloads.len() > MAX_WORKLOADS {
            return Err(Refusal::too_large(format!(
                "is past the limit of {MAX_WORKLOADS} workloads; pick one by name"
            )));
        }
        Ok(())
    }

    /// All but Helm's tests, unless the file holds nothing else.
    fn installed(&self) -> impl Iterator<Item = &RawWorkload<'a>> {
        let has_only_tests = self.workloads.iter().all(|workload| workload.is_helm_test);
        self.workloads.iter().filter(move |workload| has_only_tests || !workload.is_helm_test)
    }

    fn only(&self, wanted: Wanted) -> Result<&RawWorkload<'a>, Refusal> {
        let mut installed = self.installed();
        let first = installed.next().ok_or_else(|| self.no_workload())?;
        let Some(second) = installed.next() else { return Ok(first) };
        let remedy = match wanted {
            Wanted::ToPlace => "give one at a time, or apply them together".to_owned(),
            Wanted::ToAsk(_) => format!("pick one by name: {}", listed(&self.names, self.count)),
        };
        Err(Refusal::invalid(format!("is a second workload; {remedy}")).from_origin(&second.object.origin))
    }

    fn picked(&self, selector: &str) -> Result<&RawWorkload<'a>, Refusal> {
        let picked: Vec<_> = self.workloads.iter().filter(|workload| workload.name.is_picked_by(selector)).collect();
        let fault = match picked.as_slice() {
            [only] => return Ok(only),
            [] if self.count == 0 => return Err(self.no_workload()),
            [] => format!("is none of the manifest's workloads: {}", listed(&self.names, self.count)),
            several => {
                let describe = |workload: &&RawWorkload| format!("{} for {}", workload.name.selector(), workload.name);
                let choices: Vec<_> = several.iter().take(LISTED).map(describe).collect();
                format!("is the name of {} workloads; give {}", several.len(), listed(&choices, several.len()))
            }
        };
        Err(Refusal::invalid(format!("{} {fault}", quoted(selector))).within("workloadName"))
    }

    fn no_workload(&self) -> Refusal {
        match counted(self.foreign.iter().chain(&self.unapplied)).as_str() {
            "" => Refusal::invalid("the manifest is empty; give a Pod or a Placement"),
            others => Refusal::invalid(format!("the manifest has no Pod or Placement, only {others}")),
        }
    }

    fn omissions(&self, chosen: &RawWorkload) -> Vec<String> {
        let mut omissions = Vec::new();
        if !self.foreign.is_empty() {
            omissions.push(format!("skipped what is not the workload: {}", counted(&self.foreign)));
        }
        if !self.unapplied.is_empty() {
            let unapplied = counted(&self.unapplied);
            omissions.push(format!("skipped what counts only once it is applied to the fleet: {unapplied}"));
        }
        let tests = self.workloads.iter().filter(|other| other.is_helm_test && !chosen.is_helm_test);
        omissions.extend(helm::skipped_tests(&tests.map(|test| &test.name).collect::<Vec<_>>()));
        omissions
    }
}

/// As in "1 ConfigMap, 2 Service".
fn counted<'a>(kinds: impl IntoIterator<Item = (&'a String, &'a u32)>) -> String {
    kinds.into_iter().map(|(kind, count)| format!("{count} {kind}")).collect::<Vec<_>>().join(", ")
}
