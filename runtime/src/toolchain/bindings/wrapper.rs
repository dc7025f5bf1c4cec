//! The source that nvcc compiles in place of the user's, when instances of templates are wanted.
//!
//! The user's file is included before it, so the instances see all its names and macros, and its
//! lines keep their places. Taking a kernel's address makes the instance, needs none of its
//! parameters, and does no harm if the file has made it already.

use std::ffi::OsString;
use std::fs;
use std::path::{self, Path, PathBuf};

use super::instances::Instance;
use super::{cannot_write, write_if_changed};
use crate::error::Result;
use crate::toolchain::nvcc::cache::hash;

/// The file's name in nvcc's messages. A line's number is that of its instance.
const NAME: &str = "instances";

/// Writes the wrapper of `source` under `folder`. Returns the options that it needs, and its path.
pub(super) fn write(
    source: &Path,
    instances: &[&Instance],
    folder: &Path,
) -> Result<(Vec<OsString>, PathBuf)> {
    let (mut options, mut text) = inclusion(source);
    let (mut explicit, mut addresses) = (String::new(), String::new());
    for instance in instances {
        let (line, name) = (format!("#line {} \"{NAME}\"", instance.number), instance.in_full());
        if instance.is_explicit {
            explicit += &format!("{line}\ntemplate __global__ decltype({name}) ({name});\n");
        } else {
            addresses += &format!("{line}\n(void)(&{name});\n");
        }
    }
    text.extend(
        format!("{explicit}inline void device_repr_instances() {{\n{addresses}}}\n").bytes(),
    );
    // nvcc names what is private to a file after its name and a hash of its path. Ours has the
    // user's name, and cicc is told a path that is the same in each run, as a temporary folder's is
    // not.
    let folder = folder.join(format!("{:016x}.instances", hash((source, &text))));
    let file = folder.join(source.file_name().unwrap_or_default());
    fs::create_dir_all(&folder).map_err(|error| cannot_write(&folder, &error))?;
    write_if_changed(&file, &text)?;
    let path = format!("--orig_src_path_name={:016x}", hash(source));
    options.extend(["-Xcicc".into(), path.into()]);
    Ok((options, file))
}

/// The options that include `source`, or else the line that does.
fn inclusion(source: &Path) -> (Vec<OsString>, Vec<u8>) {
    // nvcc splits the option's value at commas, and puts a backslash before an apostrophe.
    let needs_line = source.to_string_lossy().contains([',', '\'']);
    // The option keeps this machine's folders out of `__FILE__`. But neither the line nor
    // Microsoft's compiler looks in the working folder.
    let whole = if needs_line || cfg!(windows) { path::absolute(source).ok() } else { None };
    let path = whole.as_deref().unwrap_or(source).as_os_str();
    if needs_line {
        (Vec::new(), [b"#include \"", path.as_encoded_bytes(), b"\"\n"].concat())
    } else {
        (vec!["-include".into(), path.into()], Vec::new())
    }
}

/// Whether nvcc's `messages` have an error at `instance` itself, and not inside its template.
pub(super) fn is_refused(instance: &Instance, messages: &str) -> bool {
    messages.contains(&format!("{NAME}({}): error", instance.number))
}

/// A note on each of `instances` that nvcc's `messages` refuse.
pub(super) fn notes(messages: &str, instances: &[&Instance]) -> String {
    let mut notes = String::new();
    for instance @ Instance { id, template, source, .. } in instances {
        if is_refused(instance, messages) {
            notes += &format!(
                "\n  note: `{}` is made at the end of `{}`, from the template at {}. Give each \
                 template argument that has no default, as it is written there outside any \
                 namespace. If the arguments fit several overloads, make the instance in the source",
                id.text,
                source.display(),
                template.place()
            );
        }
    }
    notes
}
