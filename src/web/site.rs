//! Keeps other sites' pages out. On loopback every caller is an admin, and any page in its browser can reach loopback.

use std::net::IpAddr;

use http::{Uri, header, uri::Authority};

use crate::{grpc::Request, model::Refusal, text::quoted};

pub struct Site {
    /// The names that it goes by, besides `localhost` and its addresses.
    pub hosts: Vec<String>,
    /// Whether a caller needs no credentials and no TLS, so that only the name tells a rebound page from Berth's own.
    pub checks_host: bool,
}

impl Site {
    pub(super) fn check(&self, request: &Request) -> Result<(), Refusal> {
        let stated = request.headers().get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let authority = stated.or_else(|| request.uri().authority().cloned());
        let authority = authority.ok_or_else(|| Refusal::invalid("is missing or malformed").within("Host"))?;
        // A page can have its own name resolve to this address, but cannot claim an address or `localhost` as its name.
        let host = authority.host();
        let is_local =
            host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        if self.checks_host && !is_local && !self.goes_by(host) {
            let message = format!("{} is not a name of this server; list it in --http-host if it is", quoted(host));
            return Err(Refusal::forbidden(message).within("Host"));
        }

        let Some(origin) = request.headers().get(header::ORIGIN) else { return Ok(()) };
        let origin = Uri::try_from(origin.as_bytes()).ok().filter(|origin| origin.scheme().is_some());
        // A proxy may rewrite Host, so a listed name is this site too.
        match origin.as_ref().and_then(Uri::authority) {
            Some(origin) if *origin == authority || self.goes_by(origin.host()) => Ok(()),
            _ => Err(Refusal::forbidden("another site's page may not call this server").within("Origin")),
        }
    }

    fn goes_by(&self, host: &str) -> bool {
        self.hosts.iter().any(|own| own.eq_ignore_ascii_case(host))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_own_pages_and_programs_get_in() {
        for (rule, checks_host, host, origin, allowed) in [
            ("curl", true, "127.0.0.1:8080", None, true),
            ("the console", true, "localhost:8080", Some("http://localhost:8080"), true),
            ("IPv6", true, "[::1]:8080", Some("http://[::1]:8080"), true),
            ("a listed name", true, "Berth.Example:80", None, true),
            ("a proxy that rewrites Host", true, "10.0.0.1:8080", Some("https://berth.example"), true),
            ("a rebound name", true, "other.example:8080", Some("http://other.example:8080"), false),
            ("any name, when callers need a token", false, "berth.svc", None, true),
            ("another site", false, "localhost:8080", Some("https://other.example"), false),
            ("another port", true, "localhost:8080", Some("http://localhost:3000"), false),
            ("a sandboxed page", true, "localhost", Some("null"), false),
        ] {
            let mut request = http::Request::get("/").header(header::HOST, host);
            if let Some(origin) = origin {
                request = request.header(header::ORIGIN, origin);
            }
            let site = Site { hosts: vec!["berth.example".into()], checks_host };
            assert_eq!(site.check(&request.body(Default::default()).unwrap()).is_ok(), allowed, "{rule}");
        }
    }
}
