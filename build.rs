//! Generates the messages and the gRPC services from `proto/`, with no `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

const API: [&str; 2] = ["berth/v1/scheduler.proto", "berth/v1/fleet.proto"];
const STORE: &str = "berth/store/v1/event.proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    println!("cargo::rerun-if-changed=migrations");
    let out = PathBuf::from(env::var("OUT_DIR")?);

    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_imports(true).include_source_info(true).open_files(API)?;
    fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;

    // Services go in a file of their own, so that the pure layers can use the messages without tonic.
    let services = out.join("services");
    fs::create_dir_all(&services)?;
    tonic_prost_build::configure()
        .out_dir(services)
        .extern_path(".berth.v1", "crate::proto")
        .compile_fds(compiler.file_descriptor_set())?;

    compiler.open_file(STORE)?;
    prost_build::Config::new()
        .btree_map(["."])
        .bytes([".berth.store.v1"])
        .enable_type_names()
        .enum_attribute(".berth.v1", "#[allow(clippy::large_enum_variant)]")
        .enum_attribute(".berth.store.v1", "#[allow(clippy::large_enum_variant)]")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
