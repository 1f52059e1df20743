use crate::access;
use crate::cli::{Error, output};

const EXAMPLES: &str = "Give the token to the caller, as BERTH_TOKEN or in a --token-file.
Put the hash in the server's --access-file:

  callers:
    - {name: ops, role: admin, tokenHash: \"sha256:...\"}";

/// Make a bearer token, and its hash for the access file
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Token {}

impl Token {
    pub fn run(self) -> Result<(), Error> {
        let (token, hash) = access::new_token();
        output::print(&format!("token: {token}\ntokenHash: {hash}\n"))
    }
}
