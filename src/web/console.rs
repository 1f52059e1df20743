//! The files of the console, which the build takes from `console/`.

use super::{Error, respond, whole};
use crate::{grpc::Response, model::Refusal};

const FILES: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/console.rs"));

pub fn file(path: &str) -> Result<Response, Error> {
    let wanted = if path == "/" { "index.html" } else { path.trim_start_matches('/') };
    let file = FILES.iter().find(|(name, _)| *name == wanted);
    let (name, contents) = file.ok_or_else(|| Refusal::not_found("there is no such page; the console is at /"))?;
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    Ok(respond(content_type, whole(*contents)))
}
