//! The figures of a run, and their table.

use std::{fmt, fs, thread};

use comfy_table::{Table, presets::ASCII_MARKDOWN};
use serde::{Deserialize, Serialize};

use crate::{Result, bench::Bench};

pub const MIB: f64 = 1024.0 * 1024.0;

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub machine: String,
    pub scale: f64,
    pub seconds: f64,
    pub rows: Vec<Row>,
    /// Those of the binary that `--against` names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_rows: Vec<Row>,
    pub failures: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    /// Starts with the name that `--only` takes.
    pub id: String,
    pub measure: String,
    pub unit: Unit,
    pub value: f64,
    pub baseline: Option<Baseline>,
    pub target: Option<Target>,
    pub met: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    pub name: String,
    pub value: f64,
    /// The row's value over this one.
    pub ratio: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// A bound on the ratio.
    AtLeast(f64),
    /// A bound on the ratio.
    AtMost(f64),
    /// A bound on the value.
    Under(f64),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    PerSecond,
    Seconds,
    Bytes,
    Cores,
}

impl Report {
    pub async fn new(bench: &Bench) -> Result<Self> {
        let processors = fs::read_to_string("/proc/cpuinfo")?;
        let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let machine = format!(
            "{} cores ({}), Postgres {}",
            thread::available_parallelism()?,
            model.map_or(std::env::consts::ARCH, |(_, model)| model),
            bench.postgres.setting("server_version").await?,
        );
        Ok(Self {
            machine,
            scale: bench.options.scale,
            seconds: 0.0,
            rows: Vec::new(),
            other_rows: Vec::new(),
            failures: Vec::new(),
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new();
        table.load_style(ASCII_MARKDOWN);
        table.set_header(["Name", "Measure", "Value", "Baseline", "Ratio", "Target", "Result"]);
        table.add_rows(self.rows.iter().map(Row::cells));
        write!(f, "{table}\n\nMeasured on {}, in {:.0} s.", self.machine, self.seconds)?;
        if self.scale != 1.0 {
            write!(f, " Sizes are scaled by {}, and the targets are meant for full size.", self.scale)?;
        }
        Ok(())
    }
}

impl Row {
    pub fn new(id: impl Into<String>, measure: impl Into<String>, value: f64, unit: Unit) -> Self {
        Self { id: id.into(), measure: measure.into(), unit, value, baseline: None, target: None, met: None }
    }

    pub fn against(self, name: impl Into<String>, value: f64) -> Self {
        Self { baseline: Some(Baseline { name: name.into(), value, ratio: self.value / value }), ..self }
    }

    /// Comes after [`Row::against`]: a row with no baseline neither meets its target nor misses it.
    pub fn target(self, target: Target) -> Self {
        let met = self.baseline.as_ref().map(|baseline| match target {
            Target::AtLeast(bound) => baseline.ratio >= bound,
            Target::AtMost(bound) => baseline.ratio <= bound,
            Target::Under(bound) => self.value < bound,
        });
        Self { target: Some(target), met, ..self }
    }

    /// Of several takes of one row, that with the median ratio, or with the median value if it has no baseline.
    pub fn median(mut takes: Vec<Self>) -> Option<Self> {
        let rank = |row: &Self| row.baseline.as_ref().map_or(row.value, |baseline| baseline.ratio);
        takes.sort_by(|one, other| rank(one).total_cmp(&rank(other)));
        let middle = takes.len() / 2;
        takes.into_iter().nth(middle)
    }

    pub fn ratio(&self) -> String {
        self.baseline.as_ref().map(|baseline| format!("{} ×", figure(baseline.ratio))).unwrap_or_default()
    }

    pub fn cells(&self) -> [String; 7] {
        let baseline = self.baseline.as_ref().map(|it| format!("{} ({})", self.unit.show(it.value), it.name));
        let bound = |bound: f64| (bound * 1000.0).round() / 1000.0;
        let target = match self.target {
            Some(Target::AtLeast(least)) => format!("≥ {} ×", bound(least)),
            Some(Target::AtMost(most)) => format!("≤ {} ×", bound(most)),
            Some(Target::Under(limit)) => format!("< {}", self.unit.show(limit)),
            None => String::new(),
        };
        let result = match (self.met, self.target) {
            (Some(true), _) => "met",
            (Some(false), _) => "missed",
            (None, Some(_)) => "no baseline",
            (None, None) => "",
        };
        [
            self.id.clone(),
            self.measure.clone(),
            self.unit.show(self.value),
            baseline.unwrap_or_default(),
            self.ratio(),
            target,
            result.into(),
        ]
    }
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        match self {
            Self::PerSecond => format!("{}/s", figure(value)),
            Self::Seconds if value >= 1.0 => format!("{} s", figure(value)),
            Self::Seconds => format!("{} ms", figure(value * 1000.0)),
            Self::Bytes if value >= MIB => format!("{} MiB", figure(value / MIB)),
            Self::Bytes => format!("{} KiB", figure(value / 1024.0)),
            Self::Cores => format!("{value:.2} CPU"),
        }
    }
}

/// With at least three digits.
fn figure(value: f64) -> String {
    match value {
        100.0.. => thousands(value.round() as usize),
        10.0.. => format!("{value:.1}"),
        1.0.. => format!("{value:.2}"),
        _ => format!("{value:.3}"),
    }
}

pub fn thousands(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", thousands(count / 1000), count % 1000),
    }
}
