//! The flags that client commands share.

use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::builder::NonEmptyStringValueParser;
use tonic::Code;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use super::Error;
use super::output::Format;
use crate::model::Refusal;
use crate::proto as pb;
use crate::v1::client::{Builder, Client};

#[derive(clap::Args)]
pub struct Common {
    /// The namespace of whatever states none
    #[arg(short, long, value_parser = NonEmptyStringValueParser::new())]
    pub namespace: Option<String>,
    /// How to print the answer
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    pub output: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Common {
    pub fn namespace(&self) -> String {
        self.namespace.as_deref().unwrap_or("default").to_owned()
    }

    pub fn client(&self) -> Result<Client, Error> {
        Ok(self.connection.builder(&self.connection.servers)?.build()?)
    }

    /// A replica of the first release ignores the fields that it does not know, and would do something else than was
    /// asked. It is told from later ones by a call that it lacks.
    pub async fn require_recent_server(&self, feature: &str) -> Result<(), Error> {
        match self.client()?.list_targets(pb::ListTargetsRequest::default().with_page_size(1)).await {
            Err(status) if status.code() == Code::Unimplemented => {
                Err(Refusal::invalid(format!("the server is too old for {feature}; upgrade it first")).into())
            }
            Err(status) if status.code() == Code::Unavailable => Err(status.into()),
            Ok(_) | Err(_) => Ok(()),
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// A replica's address. Give several, with commas, to fail over
    #[arg(short, long = "server", value_name = "URL", env = "BERTH_SERVER", value_delimiter = ',')]
    #[arg(default_value = "127.0.0.1:50051")]
    pub servers: Vec<String>,
    /// A file that holds a bearer token. Without it, the token is that in BERTH_TOKEN, if any
    #[arg(long, value_name = "FILE", env = "BERTH_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// The authorities to trust, as PEM, in place of the system's
    #[arg(long, value_name = "FILE", env = "BERTH_CERTIFICATE_AUTHORITY")]
    certificate_authority: Option<PathBuf>,
    /// A certificate for mutual TLS, as PEM
    #[arg(long, value_name = "FILE", env = "BERTH_CLIENT_CERTIFICATE", requires = "client_key")]
    client_certificate: Option<PathBuf>,
    /// That certificate's private key, as PEM
    #[arg(long, value_name = "FILE", env = "BERTH_CLIENT_KEY", requires = "client_certificate")]
    client_key: Option<PathBuf>,
}

impl Connection {
    pub fn builder(&self, servers: &[String]) -> Result<Builder, Error> {
        let mut builder = Client::builder(servers.iter().map(|server| server.trim()));
        if let Some(token) = self.token()? {
            builder = builder.token(token.trim());
        }
        if let Some(tls) = self.tls()? {
            builder = builder.tls(tls);
        }
        Ok(builder)
    }

    /// No flag takes the token itself, because any user can read a process's arguments.
    fn token(&self) -> Result<Option<String>, Error> {
        match &self.token_file {
            Some(path) => read(path).map(Some),
            None => Ok(env::var("BERTH_TOKEN").ok().filter(|token| !token.is_empty())),
        }
    }

    fn tls(&self) -> Result<Option<ClientTlsConfig>, Error> {
        let identity = self.client_certificate.as_ref().zip(self.client_key.as_ref());
        let tls = match (&self.certificate_authority, identity) {
            (Some(path), _) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(path)?)),
            (None, Some(_)) => ClientTlsConfig::new().with_native_roots(),
            (None, None) => return Ok(None),
        };
        Ok(Some(match identity {
            Some((certificate, key)) => tls.identity(Identity::from_pem(read(certificate)?, read(key)?)),
            None => tls,
        }))
    }
}

fn read(path: &Path) -> Result<String, Error> {
    fs::read_to_string(path).map_err(Error::because(format!("cannot read {}", path.display())))
}
