//! A file for each command: its flags, its help, and what it does.

mod admit;
mod apply;
mod approve;
mod completions;
mod delete;
mod demo;
mod explain;
mod filter;
mod get;
mod health;
mod heartbeat;
mod history;
mod place;
mod preview;
mod ready;
mod rebalance;
mod rollback;
mod score;
mod serve;
mod taint;
mod token;
mod watch;

use super::Error;

#[derive(clap::Subcommand)]
pub enum Command {
    Demo(demo::Demo),
    Serve(serve::Serve),
    Apply(apply::Apply),
    Get(get::Get),
    Delete(delete::Delete),
    Taint(taint::Taint),
    Heartbeat(heartbeat::Heartbeat),
    Admit(admit::Admit),
    Filter(filter::Filter),
    Score(score::Score),
    Place(place::Place),
    Rebalance(rebalance::Rebalance),
    Rollback(rollback::Rollback),
    Approve(approve::Approve),
    Ready(ready::Ready),
    Watch(watch::Watch),
    Explain(explain::Explain),
    Preview(preview::Preview),
    History(history::History),
    Health(health::Health),
    Token(token::Token),
    Completions(completions::Completions),
}

impl Command {
    pub async fn run(self) -> Result<(), Error> {
        match self {
            Self::Demo(command) => command.run().await,
            Self::Serve(command) => command.run().await,
            Self::Apply(command) => command.run().await,
            Self::Get(command) => command.run().await,
            Self::Delete(command) => command.run().await,
            Self::Taint(command) => command.run().await,
            Self::Heartbeat(command) => command.run().await,
            Self::Admit(command) => command.run().await,
            Self::Filter(command) => command.run().await,
            Self::Score(command) => command.run().await,
            Self::Place(command) => command.run().await,
            Self::Rebalance(command) => command.run().await,
            Self::Rollback(command) => command.run().await,
            Self::Approve(command) => command.run().await,
            Self::Ready(command) => command.run().await,
            Self::Watch(command) => command.run().await,
            Self::Explain(command) => command.run().await,
            Self::Preview(command) => command.run().await,
            Self::History(command) => command.run().await,
            Self::Health(command) => command.run().await,
            Self::Token(command) => command.run(),
            Self::Completions(command) => command.run(),
        }
    }
}
