//! A file for each command: its flags, its help, and what it does.

mod admit;
mod apply;
mod approve;
#[cfg(feature = "bridge")]
mod bridge;
mod completions;
mod cordon;
mod delete;
mod demo;
mod describe;
mod diff;
mod drain;
mod dump;
mod explain;
mod filter;
mod get;
mod health;
mod heartbeat;
mod history;
mod label;
mod place;
mod preview;
mod ready;
mod rebalance;
mod rollback;
mod score;
mod serve;
mod status;
mod taint;
mod token;
mod version;
mod wait;
mod watch;

use super::Error;

#[derive(clap::Subcommand)]
pub enum Command {
    Demo(demo::Demo),
    Serve(serve::Serve),
    #[cfg(feature = "bridge")]
    Bridge(bridge::Bridge),
    Status(status::Status),
    Apply(apply::Apply),
    Diff(diff::Diff),
    Get(get::Get),
    Describe(describe::Describe),
    Delete(delete::Delete),
    Label(label::Label),
    Dump(dump::Dump),
    Taint(taint::Taint),
    /// Keep new work off clusters or nodes, and leave what is there
    #[command(after_help = cordon::EXAMPLES, long_about = None)]
    Cordon(cordon::Cordon),
    /// Let new work onto them again
    #[command(after_help = cordon::EXAMPLES, long_about = None)]
    Uncordon(cordon::Cordon),
    Drain(drain::Drain),
    Wait(wait::Wait),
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
    Version(version::Version),
    Token(token::Token),
    Completions(completions::Completions),
}

impl Command {
    pub async fn run(self) -> Result<(), Error> {
        match self {
            Self::Demo(command) => command.run().await,
            Self::Serve(command) => command.run().await,
            #[cfg(feature = "bridge")]
            Self::Bridge(command) => command.run().await,
            Self::Status(command) => command.run().await,
            Self::Diff(command) => command.run().await,
            Self::Describe(command) => command.run().await,
            Self::Label(command) => command.run().await,
            Self::Dump(command) => command.run().await,
            Self::Drain(command) => command.run().await,
            Self::Wait(command) => command.run().await,
            Self::Version(command) => command.run().await,
            Self::Cordon(command) => command.run(true).await,
            Self::Uncordon(command) => command.run(false).await,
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
