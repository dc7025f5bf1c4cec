//! The places in which a linker seeks the libraries that `-l` names.

use std::env;
use std::path::PathBuf;

use super::invocation::Invocation;
use super::plan::Step;

/// The environment variable that names folders with libraries, for nvlink too.
pub(super) const VARIABLE: &str = "LIBRARY_PATH";

/// Each library of `step` in each of its folders, whether it is there or not.
pub(super) fn paths(invocation: &Invocation, step: &Step) -> Vec<PathBuf> {
    let given = step.values_of(&["-L", "--library-path=", "--library-path"]);
    let mut folders = Vec::from_iter(given.into_iter().map(PathBuf::from));
    // nvcc gives each linker the toolkit's folders. Other tools have options such as `-lineinfo`.
    if folders.is_empty() {
        return Vec::new();
    }
    folders.extend(invocation.variable(VARIABLE).iter().flat_map(env::split_paths));

    let mut paths = Vec::new();
    for name in step.values_of(&["-l", "--library="]).into_iter().flat_map(file_names) {
        paths.extend(folders.iter().map(|folder| invocation.locate(folder).join(&name)));
    }
    paths
}

fn file_names(library: &str) -> Vec<String> {
    match library.strip_prefix(':') {
        Some(file) => vec![file.to_owned()],
        None if cfg!(windows) => vec![format!("{library}.lib")],
        None => vec![format!("lib{library}.a"), format!("lib{library}.so")],
    }
}
