//! The source that nvcc compiles in place of the user's, when instances of templates are wanted.
//!
//! nvcc includes the user's file before it, so the instances see all its names and macros, and its
//! lines keep their places. Taking a kernel's address makes the instance, needs none of its
//! parameters, and does no harm if the file has made it already.

use std::ffi::OsString;
use std::fs;
use std::path::{self, Path};

use super::instances::Instance;
use super::{cannot_write, write_if_changed};
use crate::error::{Error, Result};
use crate::toolchain::nvcc::cache::hash;

/// The file's name in nvcc's messages. Its line 1 is the first instance.
const NAME: &str = "instances";

/// Writes the wrapper of `source` under `folder`, and returns the arguments that compile it.
pub(super) fn write(source: &Path, instances: &[Instance], folder: &Path) -> Result<Vec<OsString>> {
    let included = as_option(source)?;
    let lines = instances.iter().map(|instance| format!("(void)(&{});\n", instance.in_full()));
    let text = format!(
        "inline void device_repr_instances() {{\n#line 1 \"{NAME}\"\n{}}}\n",
        lines.collect::<String>()
    );
    // nvcc names what is private to a file after its name and a hash of its path. Ours has the
    // user's name, and cicc is told a path that is the same in each run, as a temporary folder's is
    // not.
    let folder = folder.join(format!("{:016x}.instances", hash((source, &text))));
    let file = folder.join(source.file_name().unwrap_or_default());
    fs::create_dir_all(&folder).map_err(|error| cannot_write(&folder, &error))?;
    write_if_changed(&file, text.as_bytes())?;
    let path = format!("--orig_src_path_name={:016x}", hash(source));
    Ok(vec!["-Xcicc".into(), path.into(), "-include".into(), included, file.into()])
}

/// `source` as the value of `-include`, which nvcc splits at commas and gives to a shell.
fn as_option(source: &Path) -> Result<OsString> {
    let text = source.to_string_lossy();
    if text.contains(['"', '$', '`', '\n']) || (cfg!(unix) && text.contains('\\')) {
        let problem = format!(
            "nvcc cannot add instances to {text:?}; give it a path without a quote, a backslash, \
             `$` or a line break"
        );
        return Err(Error::Bindings { problem });
    }
    // Microsoft's compiler does not look in the working folder.
    let whole = if cfg!(windows) { path::absolute(source).ok() } else { None };
    let quote = if text.contains(',') { "\"" } else { "" };
    let mut option = OsString::from(quote);
    option.extend([whole.as_deref().unwrap_or(source).as_os_str(), quote.as_ref()]);
    Ok(option)
}

/// A note on each of `instances` at which nvcc's `messages` have an error.
pub(super) fn notes(messages: &str, source: &Path, instances: &[Instance]) -> String {
    let mut notes = String::new();
    for (line, Instance { id, template }) in (1..).zip(instances) {
        if messages.contains(&format!("{NAME}({line}): error")) {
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
