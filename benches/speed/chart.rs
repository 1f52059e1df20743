//! Berth beside kube-scheduler, as SVG bars.

use std::fmt::{self, Write};

use crate::{
    Result,
    report::{Report, Unit},
};

const WIDTH: usize = 760;
const LINE: usize = 28;
const BARS_FROM: f64 = 270.0;
const LONGEST_BAR: f64 = 390.0;
const BERTH: &str = "#0969da";
const OTHER: &str = "#8c959f";

pub fn draw(report: &Report) -> Result<String> {
    let row = |id: &str| report.rows.iter().find(|row| row.id == id).ok_or(format!("the run has no row {id}"));
    let peer = |id| -> Result<f64> { Ok(row(id)?.baseline.as_ref().ok_or("the run left kube-scheduler out")?.value) };
    let speed = [
        ("Berth, every node scored", row("pods")?.value, BERTH),
        ("kube-scheduler, default sampling", peer("pods/sampled")?, OTHER),
        ("kube-scheduler, every node scored", peer("pods")?, OTHER),
    ];
    let memory = [
        ("Berth", row("pods/memory")?.value, BERTH),
        ("Berth and Postgres", row("pods/memory")?.value + row("pods/postgres")?.value, BERTH),
        ("kube-scheduler, API server and etcd", peer("pods/memory")?, OTHER),
    ];

    let mut chart = Chart::default();
    chart.panel("Pods placed a second (longer is better)", Unit::PerSecond, &speed)?;
    chart.panel("Memory (shorter is better)", Unit::Bytes, &memory)?;
    let Chart { shapes, height } = chart;
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"
  font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%" height="100%" fill="#ffffff"/>
{shapes}</svg>
"##
    ))
}

#[derive(Default)]
struct Chart {
    shapes: String,
    height: usize,
}

impl Chart {
    fn panel(&mut self, title: &str, unit: Unit, bars: &[(&str, f64, &str)]) -> fmt::Result {
        let Self { shapes, height: y } = self;
        *y += LINE;
        writeln!(shapes, r#"<text x="16" y="{y}" font-weight="bold">{title}</text>"#)?;
        let most = bars.iter().map(|&(_, value, _)| value).fold(0.0, f64::max);
        for &(name, value, colour) in bars {
            *y += LINE;
            let top = *y - 14;
            let length = value / most * LONGEST_BAR;
            writeln!(shapes, r#"<text x="16" y="{y}">{name}</text>"#)?;
            writeln!(shapes, r#"<rect x="{BARS_FROM}" y="{top}" width="{length:.1}" height="18" fill="{colour}"/>"#)?;
            writeln!(shapes, r#"<text x="{:.1}" y="{y}">{}</text>"#, BARS_FROM + length + 8.0, unit.show(value))?;
        }
        *y += LINE / 2;
        Ok(())
    }
}
