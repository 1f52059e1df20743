//! Everything that reaches standard output and standard error. Users' text is escaped here.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};
use comfy_table::presets::NOTHING;
use serde_json::Value;

use super::Error;
use crate::manifest;
use crate::proto;
use crate::text::{escaped, escaped_json};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Wide,
    Name,
    Json,
    Yaml,
}

impl Format {
    /// Only `get` tells these three apart.
    pub fn is_for_people(self) -> bool {
        matches!(self, Self::Table | Self::Wide | Self::Name)
    }

    /// Prints an answer: as `page` words it for people, or in protobuf's JSON form.
    pub fn print(self, answer: &impl prost::Name, page: impl FnOnce() -> Page) -> Result<(), Error> {
        self.print_as(|| json(answer), page)
    }

    pub fn print_as(
        self,
        value: impl FnOnce() -> Result<Value, Error>,
        page: impl FnOnce() -> Page,
    ) -> Result<(), Error> {
        match self {
            Self::Table | Self::Wide | Self::Name => page().print(),
            Self::Json => print_json(&format!("{:#}", value()?)),
            Self::Yaml => print(&manifest::to_yaml(&value()?)),
        }
    }

    /// As [`Self::print`], for one of a stream: a line of JSON, or a YAML document.
    pub fn print_next(self, event: &impl prost::Name, page: impl FnOnce() -> Page) -> Result<(), Error> {
        self.print_next_as(|| json(event), page)
    }

    pub fn print_next_as(
        self,
        value: impl FnOnce() -> Result<Value, Error>,
        page: impl FnOnce() -> Page,
    ) -> Result<(), Error> {
        match self {
            Self::Table | Self::Wide | Self::Name => page().print(),
            Self::Json => print_json(&value()?.to_string()),
            Self::Yaml => print(&format!("---\n{}", manifest::to_yaml(&value()?))),
        }
    }
}

/// Text for people. It has colour only on a terminal, and there not under `NO_COLOR`.
#[derive(Default)]
pub struct Page(String, Headers);

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Headers {
    #[default]
    Shown,
    Hidden,
}

impl Page {
    pub fn with(headers: Headers) -> Self {
        Self(String::new(), headers)
    }

    /// For a page of one paragraph or more.
    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.styled(&[(BOLD, text)]);
    }

    pub fn line(&mut self, text: impl Display) {
        self.styled(&[(PLAIN, &text.to_string())]);
    }

    pub fn styled(&mut self, parts: &[(Style, &str)]) {
        for (style, text) in parts {
            self.0 += &format!("{style}{}{style:#}", escaped(text));
        }
        self.0.push('\n');
    }

    pub fn append(&mut self, other: Self) {
        self.0 += &other.0;
    }

    /// Starts a paragraph.
    pub fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    /// Drops a last paragraph that stayed empty.
    pub fn trimmed(mut self) -> Self {
        if self.0.ends_with("\n\n") {
            self.0.pop();
        }
        self
    }

    /// Leaves out the columns that have nothing in them, and the whole table if it has no row.
    pub fn table(&mut self, header: &[impl AsRef<str>], rows: impl IntoIterator<Item: AsRef<[String]>>) {
        let rows: Vec<_> = rows.into_iter().collect();
        if rows.is_empty() {
            return;
        }
        let has_text = |column: usize| rows.iter().any(|row| row.as_ref().get(column).is_some_and(|it| !it.is_empty()));
        let shown: Vec<bool> = (0..header.len()).map(has_text).collect();
        let mut table = comfy_table::Table::new();
        table.load_style(NOTHING);
        if self.1 == Headers::Shown {
            table.set_header(cells(header, &shown));
        }
        table.add_rows(rows.iter().map(|row| cells(row.as_ref(), &shown)));
        for column in table.column_iter_mut() {
            column.set_padding((0, 3));
        }
        self.0 += &table.trim_fmt();
        self.0.push('\n');
    }

    pub fn print(self) -> Result<(), Error> {
        write(anstream::stdout().lock(), &self.0)
    }
}

fn cells(row: &[impl AsRef<str>], shown: &[bool]) -> Vec<String> {
    row.iter().zip(shown).filter(|(_, shown)| **shown).map(|(cell, _)| escaped(cell.as_ref()).into_owned()).collect()
}

pub fn json(message: &impl prost::Name) -> Result<Value, Error> {
    proto::to_json(message).ok_or_else(|| Error::failed("the answer has no JSON form"))
}

fn print_json(json: &str) -> Result<(), Error> {
    print(&format!("{}\n", escaped_json(json)))
}

/// Prints text as it is.
pub fn print(text: &str) -> Result<(), Error> {
    write(io::stdout().lock(), text)
}

fn write(mut out: impl Write, text: &str) -> Result<(), Error> {
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Error::ClosedPipe,
        _ => Error::because("cannot write to standard output")(error),
    })
}

pub fn error(text: impl Display) {
    aside(RED.bold(), "error: ", text);
}

pub fn warning(text: impl Display) {
    aside(YELLOW.bold(), "warning: ", text);
}

pub fn note(text: impl Display) {
    aside(PLAIN, "", text);
}

fn aside(style: Style, label: &str, text: impl Display) {
    let mut page = Page::default();
    page.styled(&[(style, label), (PLAIN, &text.to_string())]);
    // There is nowhere left to report a failure of standard error.
    let _ = write(anstream::stderr().lock(), &page.0);
}

/// More lines than this end with a summary.
pub const SCREENFUL: usize = 20;

pub fn warnings(warnings: &[String]) {
    warnings.iter().for_each(warning);
}

pub fn staleness(stale: bool) {
    if stale {
        warning("this answer may be out of date, because the replica cannot reach its store");
    }
}

pub fn skipped(kinds: &BTreeMap<String, u32>) {
    if !kinds.is_empty() {
        let counts: Vec<_> = kinds.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        note(format!("skipped what is not Berth's: {}", counts.join(", ")));
    }
}
