//! A record beside each compiled file of what it was compiled from.
//!
//! Its first line is a hash of the compiler's setting and of the files' contents, and each further
//! line names one of the files. A stamp that is missing or damaged only costs a compilation.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The source and the headers of `output`, if compiling them under `setting` would give it again.
pub(super) fn unchanged_files(output: &Path, setting: u64) -> Option<Vec<PathBuf>> {
    let stamp = fs::read_to_string(path(output)).ok()?;
    let mut lines = stamp.lines();
    let recorded = lines.next()?;
    let files: Vec<_> = lines.map(PathBuf::from).collect();
    if recorded == hash(output, setting, &files)? { Some(files) } else { None }
}

/// Records that `output` came from `files` in a compilation that began at `started`.
pub(super) fn write(output: &Path, setting: u64, files: &[PathBuf], started: SystemTime) {
    let hash = hash(output, setting, files);
    // A file that was saved meanwhile may not be what the compiler read.
    let is_older = |file: &PathBuf| {
        fs::metadata(file).and_then(|file| file.modified()).is_ok_and(|saved| saved <= started)
    };
    if let Some(hash) = hash
        && !files.is_empty()
        && files.iter().all(is_older)
    {
        let lines: String = files.iter().map(|file| format!("{}\n", file.display())).collect();
        let _ = fs::write(path(output), format!("{hash}\n{lines}"));
    }
}

pub(super) fn remove(output: &Path) {
    let _ = fs::remove_file(path(output));
}

fn path(output: &Path) -> PathBuf {
    output.with_extension("stamp")
}

/// It covers the output too, and our version, since a later one may attach more of the types.
fn hash(output: &Path, setting: u64, files: &[PathBuf]) -> Option<String> {
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), setting, fs::read(output).ok()?).hash(&mut hasher);
    for file in files {
        fs::read(file).ok()?.hash(&mut hasher);
    }
    Some(format!("{:016x}", hasher.finish()))
}
