//! Writes the figures of a run into `docs/`.

use std::{fs, path::Path};

use crate::{Result, chart, report::Report};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/performance.md");
const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/performance.svg");
const BEGIN: &str = "<!-- scripts/bench --publish writes from here -->";
const END: &str = "<!-- to here -->";

pub fn publish(file: &Path) -> Result<()> {
    let json = fs::read_to_string(file).map_err(|error| format!("{}: {error}", file.display()))?;
    let report: Report = serde_json::from_str(&json)?;
    ensure!(report.failures.is_empty(), "the run had failures: {}", report.failures.join("; "));

    let page = fs::read_to_string(PAGE)?;
    let ((before, _), (_, after)) =
        page.split_once(BEGIN).zip(page.split_once(END)).ok_or("the page has no markers")?;
    let image = "![Pods a second and peak memory, of Berth and of kube-scheduler](performance.svg)";
    fs::write(CHART, chart::draw(&report)?)?;
    fs::write(PAGE, format!("{before}{BEGIN}\n\n{image}\n\n{report}\n\n{END}{after}"))?;
    Ok(())
}
