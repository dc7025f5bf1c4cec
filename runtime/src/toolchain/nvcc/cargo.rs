//! What a build script tells cargo.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::build::Build;
use super::plan::Step;

fn is_build_script() -> bool {
    // Cargo sets this for build scripts only.
    std::env::var_os("CARGO_CFG_TARGET_ARCH").is_some()
}

pub(crate) fn warn(messages: &str) {
    for line in messages.lines() {
        if is_build_script() {
            println!("cargo::warning={line}");
        } else {
            log::warn!("{line}");
        }
    }
}

/// Asks to be run again when `file` changes.
pub(crate) fn watch(file: &Path) {
    if is_build_script() {
        println!("cargo::rerun-if-changed={}", file.display());
    }
}

/// Asks to be run again when the environment variable `name` changes.
#[cfg(feature = "bindings")]
pub(crate) fn watch_variable(name: &str) {
    if is_build_script() {
        println!("cargo::rerun-if-env-changed={name}");
    }
}

/// The sources of `build`, and the headers that they include. System headers count too, since
/// `-isystem` makes any library's so.
pub(super) fn sources(build: &Build) -> Vec<PathBuf> {
    let preprocessed: BTreeSet<_> =
        build.plan.steps.iter().filter_map(Step::preprocessed).collect();
    let mut sources = BTreeSet::new();
    for file in preprocessed {
        let text = fs::read(build.invocation.locate(file)).unwrap_or_default();
        sources.extend(String::from_utf8_lossy(&text).lines().filter_map(marked_file));
    }
    let sources = sources.iter().map(|source| build.invocation.locate(source));
    // The preprocessor also marks `<built-in>` and its working folder.
    sources.filter(|source| source.is_file()).collect()
}

/// The file in a line marker such as `# 1 "a.h" 1`.
fn marked_file(line: &str) -> Option<String> {
    let marker = line.strip_prefix("# ").or_else(|| line.strip_prefix("#line "))?;
    let (file, _flags) = marker.split_once('"')?.1.rsplit_once('"')?;
    Some(file.replace("\\\"", "\"").replace("\\\\", "\\"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_markers_give_their_files() {
        let cases = [
            ("# 1 \"my headers/b3.h\" 1", Some("my headers/b3.h")),
            ("#line 3 \"C:\\\\src\\\\a.cu\"", Some("C:\\src\\a.cu")),
            ("# 1 \"/usr/include/math.h\" 1 3 4", Some("/usr/include/math.h")),
            ("#pragma message \"a.h\"", None),
        ];
        for (line, file) in cases {
            assert_eq!(marked_file(line).as_deref(), file, "{line}");
        }
    }
}
