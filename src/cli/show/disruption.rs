//! What a write did to work that was placed.

use super::counted;
use crate::cli::output::{self, Page, YELLOW};
use crate::proto::Disruption;

/// The last line of a write's answer. A write that disrupts nothing has none.
pub fn line(page: &mut Page, disruption: Option<Disruption>) {
    if let Some(Disruption { moved: moved @ 1.., emptied }) = disruption {
        page.gap();
        page.styled(&[(YELLOW, &format!("Disruption: {moved} moved, {emptied} emptied."))]);
    }
}

pub fn warn(disruption: Option<Disruption>, dry_run: bool) {
    if let Some(Disruption { emptied: emptied @ 1.., .. }) = disruption {
        let leaves = if dry_run { "would leave" } else { "leaves" };
        output::warning(format!("this {leaves} {} with nowhere to run", counted(emptied as usize, "workload")));
    }
}
