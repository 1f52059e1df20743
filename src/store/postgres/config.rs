//! What a URL and libpq's environment variables ask for: which servers to try, and how to protect the connection.
//!
//! A setting that Berth does not know gets a warning. One that asks for protection is either honoured or refused.

use std::{net::IpAddr, path::Path};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};

use super::url::Parameters;

/// sqlx reads these as libpq does, and also `options[NAME]`.
const PASSED_TO_SQLX: [&str; 8] =
    ["user", "password", "dbname", "application_name", "options", "statement-cache-capacity", "sslcert", "sslkey"];
const READ_HERE: [&str; 5] = ["host", "hostaddr", "port", "sslmode", "sslrootcert"];

/// libpq's protections that Berth lacks: the parameter, its variable, and the values that ask for nothing more than
/// Berth does.
const UNSUPPORTED: [(&str, &str, &[&str]); 8] = [
    ("channel_binding", "PGCHANNELBINDING", &["disable", "prefer"]),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("sslcertmode", "PGSSLCERTMODE", &["disable", "allow"]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
];

pub struct Config {
    /// At least one.
    pub hosts: Vec<Host>,
    pub tls: Tls,
    pub password_is_ambiguous: bool,
}

pub struct Host {
    /// A URL of this host alone, in a form that sqlx takes.
    url: String,
    /// libpq's `hostaddr`, which takes the place of a DNS lookup.
    pub ip: Option<IpAddr>,
    /// For messages.
    pub address: String,
}

#[derive(Debug)]
pub enum Tls {
    /// The server is either not verified, or verified against the system's roots. sqlx does both rightly.
    Sqlx(PgSslMode),
    /// The server is verified against the named roots alone, which sqlx cannot do.
    OwnRoots(OwnRoots),
}

/// Each certificate or key is the name of a PEM file, or the PEM text itself.
#[derive(Debug)]
pub struct OwnRoots {
    pub roots: String,
    pub checks_host_name: bool,
    /// A server that has no TLS is used without it.
    pub allows_plaintext: bool,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
}

/// A URL's parameters, with the environment behind them.
struct Settings<'a> {
    parameters: Parameters,
    environment: &'a dyn Fn(&str) -> Option<String>,
}

impl Config {
    pub fn new(url: &str, environment: &dyn Fn(&str) -> Option<String>) -> Result<Config, String> {
        let settings = Settings { parameters: Parameters::parse(url)?, environment };
        settings.refuse_unsupported_protection()?;
        let hosts = settings.hosts()?;
        let tls = settings.tls()?;
        settings.warn_of_ignored_parameters();
        Ok(Config { hosts, tls, password_is_ambiguous: settings.parameters.password_is_ambiguous })
    }
}

impl Host {
    /// Made afresh for each connection, because sqlx's options keep the certificates and `.pgpass` as first read.
    pub fn options(&self) -> Result<PgConnectOptions, sqlx::Error> {
        let options: PgConnectOptions = self.url.parse()?;
        let name = options.get_application_name().unwrap_or("berth").to_owned();
        // PgBouncer refuses a connection that sets `extra_float_digits`, and Berth stores no float.
        Ok(options.application_name(&name).extra_float_digits(None).disable_statement_logging())
    }
}

/// The folder of the Unix socket, if the options name one.
pub fn socket_folder(options: &PgConnectOptions) -> Option<&Path> {
    let host = Path::new(options.get_host());
    options.get_socket().map(AsRef::as_ref).or(host.has_root().then_some(host))
}

impl Settings<'_> {
    fn get(&self, name: &str, variable: &str) -> Option<String> {
        self.parameters.get(name).map(str::to_owned).or_else(|| self.variable(variable))
    }

    fn variable(&self, name: &str) -> Option<String> {
        (self.environment)(name).filter(|value| !value.is_empty())
    }

    /// One of the files that libpq looks for in `~/.postgresql`, if it is there.
    fn default_file(&self, name: &str) -> Option<String> {
        Some(format!("{}/.postgresql/{name}", self.variable("HOME")?)).filter(|path| Path::new(path).exists())
    }

    fn hosts(&self) -> Result<Vec<Host>, String> {
        let list = |name, variable| -> Vec<String> {
            self.get(name, variable).unwrap_or_default().split(',').map(str::to_owned).collect()
        };
        let [names, ips, ports] = [list("host", "PGHOST"), list("hostaddr", "PGHOSTADDR"), list("port", "PGPORT")];
        let count = names.len().max(ips.len());
        let is_list = |list: &[String]| list.len() == count || list == [""];
        if !(is_list(&names) && is_list(&ips) && (is_list(&ports) || ports.len() == 1)) {
            return Err("host, hostaddr and port must be lists of one length, though one port may serve all".into());
        }
        let entry = |list: &[String], index: usize| list[index % list.len()].clone();
        (0..count).map(|index| self.host(&entry(&names, index), &entry(&ips, index), &entry(&ports, index))).collect()
    }

    /// An empty part takes its default.
    fn host(&self, name: &str, ip: &str, port: &str) -> Result<Host, String> {
        if !port.is_empty() && port.parse::<u16>().is_err() {
            return Err("a port is not a number up to 65535; in a user name or a password, write / as %2F".into());
        }
        let own = [("host", name), ("hostaddr", ip), ("port", port)].into_iter().filter(|(_, value)| !value.is_empty());
        let shared = self.parameters.iter().filter(|(name, _)| is_passed_to_sqlx(name));
        let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let query: Vec<_> =
            own.chain(shared).map(|(name, value)| format!("{}={}", encode(name), encode(value))).collect();
        let url = format!("postgres://?{}", query.join("&"));

        let options: PgConnectOptions = url.parse().map_err(|fault: sqlx::Error| fault.to_string())?;
        let address = match socket_folder(&options) {
            Some(folder) => folder.display().to_string(),
            None => format!("{}:{}", if ip.is_empty() { options.get_host() } else { ip }, options.get_port()),
        };
        Ok(Host { url, ip: ip.parse().ok(), address })
    }

    fn tls(&self) -> Result<Tls, String> {
        use PgSslMode::{Allow, Disable, Prefer, Require, VerifyCa, VerifyFull};

        let mode = self.ssl_mode()?;
        let requires_tls = matches!(mode, Some(Require | VerifyCa | VerifyFull));
        // Under `prefer`, libpq goes without TLS if the default file does not fit, so that file protects nothing there.
        let default_roots = || self.default_file("root.crt").filter(|_| requires_tls);
        let roots = self.get("sslrootcert", "PGSSLROOTCERT").or_else(default_roots);
        match (mode, roots.as_deref()) {
            (None | Some(VerifyFull), Some("system")) | (Some(VerifyFull), None) => Ok(Tls::Sqlx(VerifyFull)),
            // Anybody can get a certificate from a public authority, so those prove nothing without the host's name.
            (Some(_), Some("system")) => Err("sslrootcert=system needs sslmode=verify-full".into()),
            (Some(VerifyCa), None) => Err("sslmode=verify-ca needs sslrootcert; or use sslmode=verify-full".into()),
            (Some(Disable | Allow), _) | (None | Some(Prefer | Require), None) => Ok(Tls::Sqlx(mode.unwrap_or(Prefer))),
            (None | Some(Prefer | Require | VerifyCa | VerifyFull), Some(roots)) => match self.default_file("root.crl")
            {
                Some(list) => Err(format!("{list} asks for a revocation check, which Berth does not make")),
                None => Ok(Tls::OwnRoots(OwnRoots {
                    roots: roots.to_owned(),
                    checks_host_name: matches!(mode, Some(VerifyFull)),
                    allows_plaintext: !requires_tls,
                    client_certificate: self.get("sslcert", "PGSSLCERT"),
                    client_key: self.get("sslkey", "PGSSLKEY"),
                })),
            },
        }
    }

    fn ssl_mode(&self) -> Result<Option<PgSslMode>, String> {
        let source = if self.parameters.get("sslmode").is_some() { "sslmode" } else { "PGSSLMODE" };
        let mode = self.get("sslmode", "PGSSLMODE").map(|mode| mode.parse()).transpose();
        let mode =
            mode.map_err(|_| format!("{source} must be disable, allow, prefer, require, verify-ca or verify-full"))?;
        let requires_tls = self.parameters.iter().any(is_old_form_of_require)
            || (mode.is_none() && self.variable("PGREQUIRESSL").is_some_and(|value| value == "1"));
        let is_weaker = matches!(mode, None | Some(PgSslMode::Disable | PgSslMode::Allow | PgSslMode::Prefer));
        Ok(if requires_tls && is_weaker { Some(PgSslMode::Require) } else { mode })
    }

    fn refuse_unsupported_protection(&self) -> Result<(), String> {
        if self.parameters.get("sslpassword").is_some() {
            return Err("sslpassword is not supported; give a key that is not encrypted".into());
        }
        for (name, variable, harmless) in UNSUPPORTED {
            let is_harmless = |value: String| harmless.iter().any(|harmless| harmless.eq_ignore_ascii_case(&value));
            if !self.get(name, variable).is_none_or(is_harmless) {
                let source = if self.parameters.get(name).is_some() { name } else { variable };
                return Err(format!(
                    "{source} asks for a protection that Berth does not have; remove it to go without"
                ));
            }
        }
        for (name, value) in self.ignored_parameters() {
            let simplified = |text: &str| text.replace(['-', '_'], "").to_ascii_lowercase();
            if matches!(simplified(value).as_str(), "require" | "required" | "verifyca" | "verifyfull") {
                return Err(format!("{name:?} is not a parameter, and would protect nothing; did you mean sslmode?"));
            }
            if simplified(name) == "sslrootcert" {
                return Err(format!(
                    "{name:?} is not a parameter, and would protect nothing; did you mean sslrootcert?"
                ));
            }
        }
        Ok(())
    }

    fn warn_of_ignored_parameters(&self) {
        // Not the value, which may be a secret.
        for (parameter, _) in self.ignored_parameters() {
            tracing::warn!(?parameter, "ignoring a parameter of the database URL");
        }
    }

    fn ignored_parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parameters.iter().filter(|&(name, value)| {
            // Berth always looks for a server that takes writes.
            let is_met = name == "target_session_attrs" && matches!(value, "any" | "read-write" | "primary");
            !(is_met || is_passed_to_sqlx(name) || READ_HERE.contains(&name) || is_old_form_of_require((name, value)))
        })
    }
}

fn is_passed_to_sqlx(name: &str) -> bool {
    PASSED_TO_SQLX.contains(&name) || name.starts_with("options[")
}

/// libpq takes both for `sslmode=require`.
fn is_old_form_of_require(parameter: (&str, &str)) -> bool {
    matches!(parameter, ("ssl", "true") | ("requiressl", "1"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(url: &str, variable: &str) -> Result<Config, String> {
        let environment = |name: &str| Some(variable.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        Config::new(url, &environment)
    }

    #[test]
    fn hosts_and_ports_are_paired_as_in_libpq() {
        for (url, variable, expected) in [
            ("postgres://a:1,[::1]:2/berth", "", "a:1 [::1]:2"),
            ("postgres://a,b/berth?port=7", "", "a:7 b:7"),
            ("postgres://a,b/berth", "PGPORT=7,8", "a:7 b:8"),
            ("postgres://ignored/berth?host=a,/run/pg&port=1,2", "", "a:1 /run/pg"),
            ("postgres://:7/berth", "PGHOST=a,b", "a:7 b:7"),
            ("postgres://a:1,b:2?hostaddr=127.0.0.1,127.0.0.2", "", "127.0.0.1:1 127.0.0.2:2"),
        ] {
            let hosts: Vec<_> = config(url, variable).unwrap().hosts.into_iter().map(|host| host.address).collect();
            assert_eq!(hosts.join(" "), expected, "{url}");
        }
        for (url, expected) in [("postgres://a,b,c?port=1,2", "one length"), ("postgres://me:se/cret@db", "%2F")] {
            assert!(config(url, "").err().unwrap().contains(expected), "{url}");
        }
    }

    #[test]
    fn protection_is_given_or_refused() {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join(".postgresql")).unwrap();
        std::fs::write(home.path().join(".postgresql/root.crt"), "").unwrap();
        let home = format!("HOME={}", home.path().display());

        for (query, variable, expected) in [
            ("", "", "Sqlx(Prefer)"),
            ("sslmode=require", "", "Sqlx(Require)"),
            ("ssl=true", "", "Sqlx(Require)"),
            ("", "PGREQUIRESSL=1", "Sqlx(Require)"),
            ("sslmode=verify-full&ssl=true", "", "Sqlx(VerifyFull)"),
            ("sslrootcert=system", "", "Sqlx(VerifyFull)"),
            ("sslmode=disable", "PGSSLMODE=nonsense", "Sqlx(Disable)"),
            ("channel_binding=prefer&ssl_mode=disable&pool_size=3", "", "Sqlx(Prefer)"),
            ("sslmode=require&sslrootcert=ca.pem", "", "roots: \"ca.pem\", checks_host_name: false"),
            ("ssl-mode=verify-full", "PGSSLROOTCERT=ca.pem", "roots: \"ca.pem\", checks_host_name: true"),
            ("sslmode=require", &home, "root.crt\", checks_host_name: false"),
            ("", &home, "Sqlx(Prefer)"),
            ("sslrootcert=ca.pem", "", "allows_plaintext: true"),
            ("sslmode=verify-ca", "", "needs sslrootcert"),
            ("sslmode=require&sslrootcert=system", "", "needs sslmode=verify-full"),
            ("", "PGSSLMODE=verify_full", "PGSSLMODE must be"),
            ("ssl_mode=verify-full", "", "did you mean sslmode?"),
            ("sslRootCert=ca.pem", "", "did you mean sslrootcert?"),
            ("channel_binding=require", "", "channel_binding asks for a protection"),
            ("", "PGSSLCRL=revoked.pem", "PGSSLCRL asks for a protection"),
            ("ssl_min_protocol_version=TLSv1.3", "", "ssl_min_protocol_version asks for a protection"),
        ] {
            let outcome = match config(&format!("postgres://db/berth?{query}"), variable) {
                Ok(config) => format!("{:?}", config.tls),
                Err(refusal) => refusal,
            };
            assert!(outcome.contains(expected), "{query} {variable}: {outcome}");
        }
    }
}
