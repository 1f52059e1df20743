//! The `berth` command.

mod commands;
mod connection;
mod error;
mod input;
mod kinds;
mod output;
mod pages;
mod progress;
mod show;
mod source;
mod time;
mod waiting;
mod workloads;
mod writing;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, error::ErrorKind};

use commands::Command;
use error::Error;

const EXAMPLES: &str = "Examples:
  berth demo                                            watch a failover, with nothing to set up
  berth serve                                           run a server that keeps its state in SQLite
  berth apply -f examples/fleet                         store clusters and placements
  berth status                                          see what is wrong, and why
  berth taint cluster frankfurt outage=power:NoSelect   move work off a cluster
  berth explain checkout                                see why a workload is where it is";

/// Says where a workload should run, why there, and until when
#[derive(Parser)]
#[command(name = "berth", version, after_help = EXAMPLES, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Exits with 0 for an answer, 1 for a refusal or a failure, and 2 for a mistake in the arguments. `diff` follows
/// its namesake instead.
pub fn main() -> ExitCode {
    let Cli { command } = parse(command_first(std::env::args_os().collect())).unwrap_or_else(|error| error.exit());
    let failure = if matches!(command, Command::Diff(_)) { ExitCode::from(2) } else { ExitCode::FAILURE };
    match run(command) {
        Ok(()) | Err(Error::ClosedPipe) => ExitCode::SUCCESS,
        Err(Error::Differs) => ExitCode::FAILURE,
        Err(error) => {
            output::error(&error);
            failure
        }
    }
}

fn parse(args: Vec<OsString>) -> Result<Cli, clap::Error> {
    let matches = Cli::command().try_get_matches_from(args)?;
    if let Some((name, arguments)) = matches.subcommand().filter(|(name, _)| *name != "get")
        && matches!(arguments.try_get_one("output"), Ok(Some(output::Format::Name)))
    {
        return Err(Cli::command().error(ErrorKind::InvalidValue, format!("`-o name` is for `get`, not for `{name}`")));
    }
    Cli::from_arg_matches(&matches)
}

fn run(command: Command) -> Result<(), Error> {
    let mut runtime = match command {
        Command::Serve(_) | Command::Demo(_) => tokio::runtime::Builder::new_multi_thread(),
        #[cfg(feature = "bridge")]
        Command::Bridge(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = runtime.enable_all().build().map_err(Error::because("cannot start the runtime"))?;
    let result = runtime.block_on(command.run());
    // Dropping it would wait for a name lookup that hangs.
    runtime.shutdown_background();
    result
}

/// Turns `berth -n shop get pods` into `berth get -n shop pods`: kubectl takes its flags on either side.
fn command_first(mut args: Vec<OsString>) -> Vec<OsString> {
    let mut position = 1;
    while let Some(word) = args.get(position).and_then(|word| word.to_str()) {
        match word {
            "-n" | "-o" | "-s" => position += 2,
            "-h" | "--help" | "-V" | "--version" => break,
            _ if word.starts_with("--") && !word.contains('=') => position += 2,
            _ if word.starts_with('-') => position += 1,
            _ if Command::has_subcommand(word) => {
                args[1..=position].rotate_right(1);
                break;
            }
            _ => break,
        }
    }
    args
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_of_every_command_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn only_get_prints_names() {
        let parses = |typed: &str| parse(typed.split(' ').map(OsString::from).collect()).is_ok();
        assert!(parses("berth get pods -o name") && parses("berth status -o json") && !parses("berth status -o name"));
    }

    #[test]
    fn flags_may_come_before_the_command() {
        for (typed, read) in [
            ("berth get pods -n shop", "berth get pods -n shop"),
            ("berth -n demo get pods", "berth get -n demo pods"),
            (
                "berth -A -ojson --server=a --token-file token get pods",
                "berth get -A -ojson --server=a --token-file token pods",
            ),
            ("berth -n shop gte get", "berth -n shop gte get"),
            ("berth -n", "berth -n"),
        ] {
            assert_eq!(command_first(typed.split(' ').map(OsString::from).collect()).join(" ".as_ref()), read);
        }
    }
}
