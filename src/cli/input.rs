//! Manifests from files, folders and standard input. They stay text here: `manifest` reads them.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::Error;
use crate::manifest;
use crate::model::Refusal;
use crate::proto as pb;

/// Stops a mistake such as `-f /dev/zero` before it takes the machine's memory.
const FILE_MIB: u64 = 256;

#[derive(clap::Args)]
pub struct Files {
    /// A YAML or JSON file, a folder of them, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    pub paths: Vec<PathBuf>,
    /// Also read the folders inside a folder
    #[arg(short = 'R', long, requires = "paths")]
    recursive: bool,
}

impl Files {
    pub fn read(&self) -> Result<Vec<pb::File>, Error> {
        read_all(&self.paths, self.recursive)
    }
}

pub fn read_all(paths: &[PathBuf], recursive: bool) -> Result<Vec<pb::File>, Error> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(read(path)?);
            continue;
        }
        let found = manifests_in(path, recursive).map_err(Error::because(format!("cannot list {}", path.display())))?;
        if found.is_empty() {
            return Err(Error::failed(format!("{} holds no .yaml, .yml or .json file", path.display())));
        }
        for path in found {
            files.push(read(&path)?);
        }
    }
    Ok(files)
}

pub fn read(path: &Path) -> Result<pb::File, Error> {
    let (name, bytes) = if path == "-" {
        ("standard input".to_owned(), read_standard_input())
    } else {
        (path.display().to_string(), fs::File::open(path).and_then(read_bounded))
    };
    let bytes = bytes.map_err(Error::because(format!("cannot read {name}")))?;
    if bytes.len() as u64 > FILE_MIB << 20 {
        return Err(Refusal::too_large(format!("a file may have at most {FILE_MIB} MiB")).from_origin(&name).into());
    }
    let text = manifest::text(&bytes).map_err(|refusal| refusal.from_origin(&name))?;
    Ok(pb::File { name, text })
}

/// A second reading would find it empty, and take that for a manifest with no objects.
fn read_standard_input() -> io::Result<Vec<u8>> {
    static TAKEN: AtomicBool = AtomicBool::new(false);
    if TAKEN.swap(true, Ordering::Relaxed) {
        return Err(io::Error::other("- may be given only once"));
    }
    read_bounded(io::stdin())
}

fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take((FILE_MIB << 20) + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// In name order. Links to folders are not followed, so there are no cycles.
fn manifests_in(folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            if recursive {
                found.extend(manifests_in(&path, true)?);
            }
        } else if path
            .extension()
            .is_some_and(|it| ["yaml", "yml", "json"].iter().any(|known| it.eq_ignore_ascii_case(known)))
        {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

/// The files of an `apply` or a `diff`, and what they are the whole truth about.
#[derive(clap::Args)]
#[command(mut_arg("paths", |paths| paths.required(true)))]
pub struct Desired {
    #[command(flatten)]
    files: Files,
    /// Also delete the objects that match --selector and are not in the files
    #[arg(long)]
    prune: bool,
    /// With --prune, the labels of the objects that the files own
    #[arg(short = 'l', long, requires = "prune")]
    selector: Option<String>,
}

impl Desired {
    /// Only a namespace that was given counts as named, for a prune.
    pub fn request(&self, namespace: Option<&String>) -> Result<pb::ApplyRequest, Error> {
        Ok(pb::ApplyRequest {
            files: self.files.read()?,
            namespace: namespace.cloned().unwrap_or_default(),
            prune: self.prune.then(|| self.selector.clone().unwrap_or_default()),
            ..Default::default()
        })
    }
}
