//! Generates the messages and the gRPC services, with no `protoc`: today's from `proto/`, and the frozen ones of
//! `berth::messages` and `berth::services` from the first release's descriptor set. Also lists the console's files.

use std::{
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
};

use heck::{ToSnakeCase, ToUpperCamelCase};
use protox::prost_reflect::{DescriptorPool, FieldDescriptor, Kind, MessageDescriptor, prost_types::FileDescriptorSet};

const API: [&str; 2] = ["berth/v1/scheduler.proto", "berth/v1/fleet.proto"];
const STORE: &str = "berth/store/v1/event.proto";
const RELEASED: &str = "proto/released/cd1c858.binpb";
const CONSOLE: &str = "console";

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    println!("cargo::rerun-if-changed=proto");
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-changed={CONSOLE}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    generate_current(&out)?;
    list_console_files(&out)?;
    generate_released(&folder(&out, "released")?)
}

fn generate_current(out: &Path) -> Result {
    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_imports(true).include_source_info(true).open_files(API)?;
    fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;

    let pool = compiler.descriptor_pool();
    fs::write(out.join("impls.rs"), object_conversions(&pool)? + &setters(&pool))?;
    services(out, "crate::proto")?
        .build_server(cfg!(feature = "server"))
        .compile_fds(compiler.file_descriptor_set())?;

    compiler.open_file(STORE)?;
    messages(out).type_attribute(".berth.v1", "#[non_exhaustive]").compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}

fn generate_released(out: &Path) -> Result {
    let pool = DescriptorPool::decode(fs::read(RELEASED)?.as_slice())?;
    let files = FileDescriptorSet { file: pool.file_descriptor_protos().cloned().collect() };
    fs::write(out.join("impls.rs"), object_conversions(&pool)?)?;
    services(out, "crate::messages")?.build_server(false).compile_fds(files.clone())?;
    messages(out).compile_fds(files)?;
    Ok(())
}

/// An array of each file's name and contents.
fn list_console_files(out: &Path) -> Result {
    let mut entries = Vec::new();
    for file in fs::read_dir(Path::new(&env::var("CARGO_MANIFEST_DIR")?).join(CONSOLE))? {
        let file = file?;
        entries.push(format!("({:?}, include_bytes!({:?})),", file.file_name(), file.path()));
    }
    entries.sort();
    Ok(fs::write(out.join("console.rs"), format!("[{}]", entries.concat()))?)
}

fn messages(out: &Path) -> prost_build::Config {
    let mut config = prost_build::Config::new();
    config
        .out_dir(out)
        .btree_map(["."])
        .bytes([".berth.store.v1"])
        // Few decisions have these, and there may be a million decisions in memory.
        .boxed(".berth.store.v1.Summary.preemption")
        .boxed(".berth.store.v1.Summary.nomination")
        .boxed(".berth.store.v1.Summary.eviction")
        .boxed(".berth.store.v1.Summary.loss")
        .enable_type_names()
        .enum_attribute(".berth", "#[allow(clippy::large_enum_variant)]");
    config
}

/// Services go in a file of their own, so that the pure layers can use the messages without tonic.
fn services(out: &Path, messages_module: &str) -> Result<tonic_prost_build::Builder> {
    Ok(tonic_prost_build::configure().out_dir(folder(out, "services")?).extern_path(".berth.v1", messages_module))
}

fn folder(parent: &Path, name: &str) -> Result<PathBuf> {
    let path = parent.join(name);
    fs::create_dir_all(&path)?;
    Ok(path)
}

/// `From<Pod> for Object`, and the same for every other kind.
fn object_conversions(pool: &DescriptorPool) -> Result<String> {
    let object = pool.get_message_by_name("berth.v1.Object").ok_or("there is no message Object")?;
    let kinds = object.oneofs().find(|oneof| oneof.name() == "kind").ok_or("Object has no oneof kind")?;
    let conversion = |field: FieldDescriptor| {
        let (source, variant) = (rust_type(&field.kind()), field.name().to_upper_camel_case());
        format!(
            "impl From<{source}> for Object {{
                fn from(value: {source}) -> Self {{
                    Self {{ kind: Some(object::Kind::{variant}(value)), ..Self::default() }}
                }}
            }}\n"
        )
    };
    Ok(kinds.fields().map(conversion).collect())
}

/// A `with_FIELD` method for every field, because another crate cannot write a literal of a non-exhaustive struct.
fn setters(pool: &DescriptorPool) -> String {
    let block = |message: MessageDescriptor| {
        let methods: String = message.fields().map(|field| setter(&field)).collect();
        format!("impl {} {{\n{methods}}}\n", rust_path(message.full_name()))
    };
    pool.all_messages()
        .filter(|message| message.package_name() == "berth.v1" && !message.is_map_entry())
        .map(block)
        .collect()
}

fn setter(field: &FieldDescriptor) -> String {
    let kind = field.kind();
    let (parameter, value) = match &kind {
        Kind::Message(entry) if field.is_map() => {
            let (key_type, key) = argument(&entry.map_entry_key_field().kind(), "key");
            let (item_type, item) = argument(&entry.map_entry_value_field().kind(), "item");
            let entries = format!("value.into_iter().map(|(key, item)| ({key}, {item})).collect()");
            (format!("impl IntoIterator<Item = ({key_type}, {item_type})>"), entries)
        }
        _ if field.is_list() => {
            let item_type = argument(&kind, "item").0;
            (format!("impl IntoIterator<Item = {item_type}>"), "value.into_iter().map(Into::into).collect()".into())
        }
        _ => argument(&kind, "value"),
    };
    let name = field.name();
    let assignment = match field.containing_oneof().filter(|oneof| !oneof.is_synthetic()) {
        Some(oneof) => {
            let choices = rust_path(oneof.full_name());
            format!("self.r#{} = Some({choices}::{}({value}))", oneof.name(), name.to_upper_camel_case())
        }
        None if field.supports_presence() => format!("self.r#{name} = Some({value})"),
        None => format!("self.r#{name} = {value}"),
    };
    format!(
        "/// Sets `{name}`.
        #[must_use]
        pub fn with_{name}(mut self, value: {parameter}) -> Self {{ {assignment}; self }}\n"
    )
}

/// The type that a setter takes for one value, and the expression that turns `variable` into what prost stores.
fn argument(kind: &Kind, variable: &str) -> (String, String) {
    match kind {
        Kind::String | Kind::Bytes | Kind::Message(_) => {
            (format!("impl Into<{}>", rust_type(kind)), format!("{variable}.into()"))
        }
        Kind::Enum(_) => (rust_type(kind), format!("{variable}.into()")),
        // With `impl Into<u64>`, a bare literal would not compile.
        _ => (rust_type(kind), variable.into()),
    }
}

fn rust_type(kind: &Kind) -> String {
    match kind {
        Kind::Message(message) => rust_path(message.full_name()),
        Kind::Enum(choices) => rust_path(choices.full_name()),
        Kind::String => "String".into(),
        Kind::Bytes => "Vec<u8>".into(),
        Kind::Bool => "bool".into(),
        Kind::Float => "f32".into(),
        Kind::Double => "f64".into(),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => "i32".into(),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => "i64".into(),
        Kind::Uint32 | Kind::Fixed32 => "u32".into(),
        Kind::Uint64 | Kind::Fixed64 => "u64".into(),
    }
}

/// Where prost puts a type: `berth.v1.ClusterQueue.Spec` is `cluster_queue::Spec`.
fn rust_path(full_name: &str) -> String {
    if let Some(name) = full_name.strip_prefix("google.protobuf.") {
        return format!("::prost_types::{name}");
    }
    let mut parents: Vec<_> = full_name.trim_start_matches("berth.v1.").split('.').collect();
    let name = parents.pop().unwrap_or_default().to_upper_camel_case();
    parents.iter().map(|parent| parent.to_snake_case() + "::").chain([name]).collect()
}
