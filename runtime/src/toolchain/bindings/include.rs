//! The paths by which a module includes the compiled files that it was generated from.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// The path of each of `files` from a module, where `folder` leads from that module to the innermost
/// folder that holds them all. So two files of one name never get one path.
pub(super) fn paths(folder: &str, files: &[Option<&Path>]) -> Result<Vec<Option<String>>> {
    let files = files.iter().map(|file| file.map(resolve).transpose());
    let files: Vec<_> = files.collect::<Result<_>>()?;
    let holds_all = |outer: &&Path| files.iter().flatten().all(|file| file.starts_with(outer));
    let first = files.iter().flatten().next();
    let shared = first.and_then(|first| first.ancestors().skip(1).find(holds_all));
    let is_nested = |file: &PathBuf| file.parent() != shared;
    if let Some(shared) = shared
        && files.iter().flatten().any(is_nested)
        && Path::new(folder).file_name().is_some_and(|name| !shared.ends_with(name))
    {
        let problem = format!(
            "the files lie in several folders, and `{folder}` is not the one that holds them all; \
             give the path from the module to `{}`",
            shared.display()
        );
        return Err(Error::Bindings { problem });
    }
    let from_module = |file: &PathBuf| {
        let inner = shared.and_then(|shared| file.strip_prefix(shared).ok());
        let parts = inner.and_then(|inner| inner.iter().map(|part| part.to_str()).collect());
        let parts: Vec<_> = parts.ok_or_else(|| {
            cannot_include(file, "its path is not UTF-8, or is on another drive than the others")
        })?;
        let folder = if folder.is_empty() { "." } else { folder.trim_end_matches('/') };
        Ok(format!("{folder}/{}", parts.join("/")))
    };
    files.iter().map(|file| file.as_ref().map(from_module).transpose()).collect()
}

/// `file` in its folder's real place. It keeps its own name, even if it is a link.
fn resolve(file: &Path) -> Result<PathBuf> {
    let folder = Path::new(".").join(file).with_file_name("").canonicalize();
    let folder = folder.map_err(|error| cannot_include(file, &error.to_string()))?;
    Ok(folder.join(file.file_name().unwrap_or_default()))
}

fn cannot_include(file: &Path, cause: &str) -> Error {
    let problem =
        format!("`{}` cannot be included ({cause}); move it, or embed it", file.display());
    Error::Bindings { problem }
}
