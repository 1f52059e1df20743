//! The flags that the commands which write share.

use clap::builder::{PossibleValuesParser, TypedValueParser};

#[derive(clap::Args)]
pub struct Writing {
    /// Store nothing, and print what would happen
    #[arg(long, value_name = "HOW", action = clap::ArgAction::Set, num_args = 0..=1, require_equals = true)]
    // kubectl's values. Berth has only the one kind of dry run.
    #[arg(value_parser = PossibleValuesParser::new(["server", "client", "none"]).map(|how| how != "none"))]
    #[arg(default_value = "none", default_missing_value = "server")]
    #[arg(hide_default_value = true, hide_possible_values = true)]
    pub dry_run: bool,
    /// Why, for the history
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    pub reason: String,
    /// Go ahead even if the guard would refuse
    #[arg(long)]
    pub force: bool,
}
