//! What every measure starts from.

use std::{ops::Range, path::Path, sync::Arc};

use crate::{
    Options, Result,
    floor::{Floor, Kind},
    postgres::Postgres,
    server::Berth,
};

pub struct Bench {
    pub options: Options,
    pub postgres: Arc<Postgres>,
}

impl Bench {
    pub async fn new(options: Options, postgres: &str) -> Result<Self> {
        ensure!(options.scale > 0.0 && options.scale <= 10.0, "--scale must be above 0 and at most 10");
        Ok(Self { options, postgres: Arc::new(Postgres::connect(postgres).await?) })
    }

    /// The same, for another binary.
    pub fn with_binary(&self, berth: &Path) -> Self {
        Self { options: Options { berth: berth.into(), ..self.options.clone() }, postgres: self.postgres.clone() }
    }

    /// A count under `--scale`, never too small to take a median of.
    pub fn scaled(&self, count: usize) -> usize {
        ((count as f64 * self.options.scale).round() as usize).max(10)
    }

    /// A number of clusters under `--scale`, always enough for each region to fill a placement with some to spare.
    pub fn clusters(&self, count: usize) -> usize {
        self.scaled(count).max(400)
    }

    /// A length of time under `--scale`.
    pub fn seconds(&self, seconds: usize) -> usize {
        (seconds as f64 * self.options.scale).ceil() as usize
    }

    pub fn rounds(&self) -> Range<u16> {
        0..self.options.rounds
    }

    /// A server on an empty database.
    pub async fn berth(&self) -> Result<Berth> {
        Berth::start(&self.options.berth, self.postgres.create_database().await?).await
    }

    pub async fn floor(&self, kind: Kind) -> Result<Floor> {
        Floor::start(kind, self.postgres.create_database().await?).await
    }
}
