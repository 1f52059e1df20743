//! Two binaries' figures from one run, side by side.

use std::fmt;

use comfy_table::{Table, presets::ASCII_MARKDOWN};

use crate::report::{Report, Row, Unit};

/// Each row of a report beside the other binary's row of the same name.
pub struct Comparison<'r>(pub &'r Report);

impl fmt::Display for Comparison<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(report) = self;
        let mut table = Table::new();
        table.load_style(ASCII_MARKDOWN);
        table.set_header(["Name", "Value", "The other's", "Change", "Ratio", "The other's", "Change"]);
        for ours in &report.rows {
            if let Some(theirs) = report.other_rows.iter().find(|theirs| theirs.id == ours.id) {
                table.add_row(cells(ours, theirs));
            }
        }
        write!(f, "{table}")
    }
}

fn cells(ours: &Row, theirs: &Row) -> [String; 7] {
    let unit = ours.unit;
    let baselines = ours.baseline.as_ref().zip(theirs.baseline.as_ref());
    [
        ours.id.clone(),
        unit.show(ours.value),
        unit.show(theirs.value),
        change(unit, ours.value, theirs.value),
        ours.ratio(),
        theirs.ratio(),
        baselines.map(|(ours, theirs)| change(unit, ours.ratio, theirs.ratio)).unwrap_or_default(),
    ]
}

fn change(unit: Unit, ours: f64, theirs: f64) -> String {
    let percent = ((ours / theirs - 1.0) * 100.0).round();
    let is_better = match unit {
        Unit::PerSecond => percent > 0.0,
        Unit::Seconds | Unit::Bytes | Unit::Cores => percent < 0.0,
    };
    if percent == 0.0 { "none".into() } else { format!("{percent:+}%, {}", if is_better { "better" } else { "worse" }) }
}
