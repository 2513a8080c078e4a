//! From a registry's text to descriptors, in memory.

use std::collections::{HashMap, VecDeque};
use std::panic::catch_unwind;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use prost_reflect::FileDescriptor;
use prost_reflect::prost::encoding::string;
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FileDescriptorProto, UninterpretedOption,
};
use protox::Compiler;
use protox::file::{File, FileResolver, GoogleFileResolver};
use skein_error::{Error, Result};

use super::builtin::{self, CONFLUENT_META};
use super::nesting::{check_descriptor, check_source};
use crate::RegisteredSchema;

/// What the schema's own file is called in errors.
const MAIN_FILE: &str = "(schema)";
pub(super) const FIELD_META: &str = "confluent.field_meta";

/// Every split of a scan compiles the table's schemas again, and that takes milliseconds.
static RECENT: Mutex<VecDeque<(RegisteredSchema, FileDescriptor)>> = Mutex::new(VecDeque::new());
const MAX_RECENT: usize = 32;
const MAX_RECENT_SCHEMA_BYTES: usize = 256 << 10;

pub(super) fn compile(schema: &RegisteredSchema) -> Result<FileDescriptor> {
    if let Some((_, file)) = RECENT.lock().iter().find(|(recent, _)| recent == schema) {
        return Ok(file.clone());
    }
    // The compiler takes its input for trusted, and a schema must not bring a statement's thread down.
    let file =
        catch_unwind(|| compile_afresh(schema)).unwrap_or_else(|_| Err(invalid("it cannot be compiled")))?;
    if schema.bytes() <= MAX_RECENT_SCHEMA_BYTES {
        let mut recent = RECENT.lock();
        recent.truncate(MAX_RECENT - 1);
        recent.push_front((schema.clone(), file.clone()));
    }
    Ok(file)
}

fn compile_afresh(schema: &RegisteredSchema) -> Result<FileDescriptor> {
    let references = schema.references.iter().map(|reference| (reference.name.as_str(), &reference.text));
    let references = references.filter(|(name, _)| GoogleFileResolver::new().open_file(name).is_err());
    let files = references.chain([(MAIN_FILE, &schema.text)]);
    let files = files.map(|(name, text)| Ok((name.to_owned(), parse(name, text)?))).collect::<Result<_>>()?;
    let mut compiler = Compiler::with_file_resolver(Files(files));
    compiler.open_file(MAIN_FILE).map_err(|error| compiler_error(&error))?;
    let file = compiler.descriptor_pool().get_file_by_name(MAIN_FILE);
    file.ok_or_else(|| Error::internal("compiled Protobuf schema is missing"))
}

struct Files(HashMap<String, File>);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        match (self.0.get(name), builtin::source(name)) {
            (Some(file), _) => Ok(file.clone()),
            (None, Some(source)) => File::from_source(name, &source),
            (None, None) => GoogleFileResolver::new().open_file(name),
        }
    }
}

fn parse(name: &str, text: &str) -> Result<File> {
    // Some clients register a serialised descriptor. Source that defines anything is never base64.
    if let Ok(mut descriptor) = STANDARD.decode(text.trim()) {
        // It is imported by the reference's name, and of two names the last wins.
        string::encode(1, &name.to_owned(), &mut descriptor);
        let file = File::decode_file_descriptor_proto(descriptor.as_slice()).map_err(invalid)?;
        return check_descriptor(file.file_descriptor_proto()).map(|()| file);
    }
    check_source(name, text)?;
    let file = File::from_source(name, text).map_err(|error| match compiler_error(&error) {
        error if text.contains("edition") && !text.contains("syntax") => {
            error.with_hint("Protobuf editions are not supported: only proto2 and proto3 are.")
        }
        error => error,
    })?;
    let descriptor = without_custom_options(file.file_descriptor_proto().clone());
    check_descriptor(&descriptor).map(|()| File::from_file_descriptor_proto(descriptor))
}

/// A registry does not check custom options, so schemas use some whose files they do not import.
/// Only Confluent's on a field bears on a type, and its file is imported if need be.
fn without_custom_options(mut file: FileDescriptorProto) -> FileDescriptorProto {
    file.options = None;
    file.service.clear();
    file.extension.iter_mut().for_each(|extension| extension.options = None);
    file.enum_type.iter_mut().for_each(strip_enum);
    let mut has_field_meta = false;
    file.message_type.iter_mut().for_each(|message| strip_message(message, &mut has_field_meta));
    if has_field_meta && !file.dependency.iter().any(|import| import == CONFLUENT_META) {
        file.dependency.push(CONFLUENT_META.to_owned());
    }
    file
}

fn strip_message(message: &mut DescriptorProto, has_field_meta: &mut bool) {
    if let Some(options) = &mut message.options {
        options.uninterpreted_option.retain(|option| is_named(option, "map_entry"));
    }
    for options in message.field.iter_mut().filter_map(|field| field.options.as_mut()) {
        options.uninterpreted_option.retain(|option| is_named(option, FIELD_META));
        *has_field_meta |= !options.uninterpreted_option.is_empty();
    }
    message.extension.iter_mut().for_each(|extension| extension.options = None);
    message.extension_range.iter_mut().for_each(|range| range.options = None);
    message.oneof_decl.iter_mut().for_each(|oneof| oneof.options = None);
    message.enum_type.iter_mut().for_each(strip_enum);
    message.nested_type.iter_mut().for_each(|nested| strip_message(nested, has_field_meta));
}

fn strip_enum(enumeration: &mut EnumDescriptorProto) {
    if let Some(options) = &mut enumeration.options {
        options.uninterpreted_option.retain(|option| is_named(option, "allow_alias"));
    }
    enumeration.value.iter_mut().for_each(|value| value.options = None);
}

fn is_named(option: &UninterpretedOption, name: &str) -> bool {
    option.name.first().is_some_and(|first| first.name_part.trim_start_matches('.') == name)
}

fn compiler_error(error: &protox::Error) -> Error {
    // Only the debug form has the file and the line.
    let invalid = invalid(format!("{error:?}"));
    if error.is_file_not_found() {
        return invalid.with_hint("Register the imported file, and list it among the schema's references.");
    }
    invalid
}

pub(super) fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::bad_data(format!("invalid Protobuf schema: {problem}"))
}
