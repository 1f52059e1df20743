use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::{Cli, Error, output};

const EXAMPLES: &str = "Examples:
  source <(berth completions bash)
  berth completions fish > ~/.config/fish/completions/berth.fish";

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<(), Error> {
        // Through a buffer, because the generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "berth", &mut script);
        output::print(&String::from_utf8_lossy(&script))
    }
}
