//! The syntax of a Postgres URL.
//!
//! It is not that of an ordinary URL, and so not one that sqlx can parse: there may be several hosts, and a password
//! may hold `#` or `?`. In the query Berth follows sqlx and not libpq, so `+` is a space and `#` ends the URL.

use percent_encoding::percent_decode_str;

/// The parts of a URL, under libpq's names and in the order given.
#[derive(Default)]
pub struct Parameters {
    pairs: Vec<(String, String)>,
    /// The query holds a password that libpq would read differently.
    pub password_is_ambiguous: bool,
}

impl Parameters {
    /// The error never quotes the URL, since any part of a malformed one may be a password.
    pub fn parse(url: &str) -> Result<Parameters, String> {
        // A URL that comes from a file often ends in a line break.
        let url = url.trim().replace(['\t', '\r', '\n'], "");
        let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
        let (credentials, rest) = split_credentials(rest.ok_or("it must begin with postgres://")?);
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, database) = before_fragment(rest).split_once('/').unwrap_or((before_fragment(rest), ""));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(split_port).unzip();

        let mut parameters = Parameters::default();
        for (name, value) in [
            ("user", user),
            ("password", password),
            ("host", &hosts.join(",")),
            ("port", &ports.join(",")),
            ("dbname", database.trim_start_matches('/')),
        ] {
            // A list with no entry leaves the choice to the environment.
            if !value.is_empty() && (name != "port" || ports.iter().any(|port| !port.is_empty())) {
                parameters.pairs.push((name.to_owned(), decode(value)?));
            }
        }
        for pair in before_fragment(query).split('&').filter(|pair| !pair.is_empty()) {
            let pair = pair.replace('+', " ");
            let (name, value) = pair.split_once('=').unwrap_or((&pair, ""));
            parameters.pairs.push((libpq_name(&decode(name)?).to_owned(), decode(value)?));
        }
        parameters.password_is_ambiguous =
            query.split('&').any(|pair| pair.starts_with("password=") && pair.contains(['+', '#']));
        Ok(parameters)
    }

    /// The last value given, unless that is empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().rfind(|(other, _)| *other == name).map(|(_, value)| value).filter(|value| !value.is_empty())
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.pairs.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

/// Splits `user:password@rest` at the last `@` that comes before both the path and the query.
///
/// The difficulty is a `?` before that `@`, which is either part of a password or, as in `host?user=me@example`, the
/// start of a query. It starts a query if no password has begun, if the credentials have already ended, or if a user or
/// a password is named after it.
fn split_credentials(text: &str) -> (&str, &str) {
    let authority = text.split('/').next().unwrap_or(text);
    let names_credentials =
        |query: &str| query.split('&').any(|pair| pair.starts_with("user=") || pair.starts_with("password="));
    let authority = match authority.split_once('?') {
        Some((before, query)) if before.contains('@') || !before.contains(':') || names_credentials(query) => before,
        _ => authority,
    };
    authority.rfind('@').map_or(("", text), |at| (&text[..at], &text[at + 1..]))
}

/// An IPv6 address keeps its brackets.
fn split_port(address: &str) -> (&str, &str) {
    address.rsplit_once(':').filter(|_| !address.ends_with(']')).unwrap_or((address, ""))
}

fn before_fragment(text: &str) -> &str {
    text.split('#').next().unwrap_or(text)
}

fn decode(text: &str) -> Result<String, String> {
    let decoded =
        percent_decode_str(text).decode_utf8().map_err(|_| "a %-escape in it is not UTF-8; write % as %25")?;
    Ok(decoded.into_owned())
}

/// sqlx has other spellings of some names.
fn libpq_name(name: &str) -> &str {
    match name {
        "ssl-mode" => "sslmode",
        "ssl-root-cert" | "ssl-ca" => "sslrootcert",
        "ssl-cert" => "sslcert",
        "ssl-key" => "sslkey",
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_split_into_libpqs_parameters() {
        for (url, expected) in [
            ("postgres://", ""),
            ("postgresql://me:secret@db:5433/berth\n", "user=me password=secret host=db port=5433 dbname=berth"),
            ("postgres://me:a#b?c=d@db/berth", "user=me password=a#b?c=d host=db dbname=berth"),
            ("postgres://me:12?3@db", "user=me password=12?3 host=db"),
            ("postgres://me:a@b+c%2F@db", "user=me password=a@b+c/ host=db"),
            ("postgres://db:1?user=me@example", "host=db port=1 user=me@example"),
            ("postgres://me@db?application_name=a@b", "user=me host=db application_name=a@b"),
            ("postgres://a:1,b,[::1]:3/berth", "host=a,b,[::1] port=1,,3 dbname=berth"),
            ("postgres://a,[::1]", "host=a,[::1]"),
            ("postgres://%2Frun%2Fpg/berth#note", "host=/run/pg dbname=berth"),
            ("postgres://me@/berth?host=/run/pg", "user=me dbname=berth host=/run/pg"),
            ("postgres://db?options=-c+jit%3Doff&ssl-ca=x", "host=db options=-c jit=off sslrootcert=x"),
        ] {
            let parameters = Parameters::parse(url).unwrap();
            let pairs: Vec<_> = parameters.iter().map(|(name, value)| format!("{name}={value}")).collect();
            assert_eq!(pairs.join(" "), expected, "{url}");
        }
    }
}
