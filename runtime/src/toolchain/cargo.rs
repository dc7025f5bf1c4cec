//! When cargo is to run a build script again.
//!
//! Cargo does so when a watched path is missing, or is newer than the start of the script's last
//! run. For a folder it takes the newest of all that is in it. Directives have one colon, since
//! cargo refuses `cargo::` from a package whose `rust-version` is below 1.77.

mod links;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, fs, io};

use walkdir::{DirEntry, WalkDir};

use super::warning::is_build_script;

const SOURCE_EXTENSIONS: [&str; 12] =
    ["cu", "cuh", "h", "hh", "hpp", "hxx", "inc", "inl", "ipp", "c", "cc", "cpp"];

/// The most entries of a folder that is watched whole. Cargo visits them all in every build.
const MOST_IN_FOLDER: usize = 500;

/// The files and folders that this run of the script has looked at.
static SEEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Asks to be run again when the environment variable `name` changes.
pub(super) fn watch_variable(name: &str) {
    if is_build_script() {
        println!("cargo:rerun-if-env-changed={name}");
    }
}

/// Asks to be run again when a file at one of `paths` changes, goes or appears, or when a link on
/// the way to it is turned.
pub(super) fn watch(paths: impl IntoIterator<Item = PathBuf>) {
    let Some(out) = out_dir() else { return };
    let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    let to_absent = out.join("device-repr-absent");
    if seen.is_empty() {
        let _ = fs::remove_dir_all(&to_absent);
    }
    let (mut folders, mut absent) = (BTreeSet::new(), BTreeSet::new());
    for path in paths.into_iter().filter_map(|path| std::path::absolute(path).ok()) {
        if !seen.insert(path.clone()) {
            continue;
        }
        if !path.is_file() {
            let missing = path.ancestors().take_while(|part| !part.exists());
            absent.extend(missing.last().map(Path::to_owned));
            continue;
        }
        links::watch(&path, &out);
        // What is in `OUT_DIR` comes from the script itself, and so is always newer.
        if !is_within(&path, &out) {
            rerun_if_changed(&path);
            folders.extend(path.parent().map(Path::to_owned));
        }
    }
    absent.retain(|path| path.parent().is_some_and(|folder| !is_within(folder, &out)));
    if link_to_each(&absent, &to_absent).is_err() {
        folders.extend(absent.iter().filter_map(|path| Some(path.parent()?.to_owned())));
    } else if seen.insert(to_absent.clone()) {
        rerun_if_changed(&to_absent);
    }
    // A package manager puts files in place with their old dates. Only the folder's date shows it.
    for folder in folders {
        if !is_within(&folder, &out) && holds_only_sources(&folder, &seen) {
            rerun_if_changed(&folder);
        }
    }
}

/// Asks to be run again in the next build.
pub(super) fn run_again() {
    if let Some(out) = out_dir() {
        rerun_if_changed(&out.join("device-repr-an-input-changed-during-the-build"));
    }
}

fn rerun_if_changed(path: &Path) {
    // A path that cargo cannot be told becomes one that is missing, so the script always runs.
    println!("cargo:rerun-if-changed={}", path.to_string_lossy().replace('\n', "?"));
}

pub(super) fn out_dir() -> Option<PathBuf> {
    fs::canonicalize(env::var_os("OUT_DIR").filter(|_| is_build_script())?).ok()
}

fn is_within(path: &Path, canonical_folder: &Path) -> bool {
    fs::canonicalize(path).is_ok_and(|path| path.starts_with(canonical_folder))
}

/// Makes `folder` look changed to cargo as soon as one of the `absent` paths exists, and no sooner.
///
/// It holds a symbolic link to each, and cargo passes over a link that leads nowhere. Watching the
/// path's own folder would not do: that may hold the Rust sources, or `target`.
#[cfg(unix)]
fn link_to_each(absent: &BTreeSet<PathBuf>, folder: &Path) -> io::Result<()> {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    fs::create_dir_all(folder)?;
    for path in absent {
        let name = BuildHasherDefault::<DefaultHasher>::new().hash_one(path.as_os_str());
        match std::os::unix::fs::symlink(path, folder.join(format!("{name:016x}"))) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            linked => linked?,
        }
    }
    crate::system::metadata::backdate(folder)
}

#[cfg(not(unix))]
fn link_to_each(_: &BTreeSet<PathBuf>, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Whether `folder` is small, and has nothing but `inputs` and C++ that the script does not write.
/// So it changes only with them.
fn holds_only_sources(folder: &Path, inputs: &BTreeSet<PathBuf>) -> bool {
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    // Whatever the script has written, in this run or an earlier one, is newer than the script.
    let built = env::current_exe().ok().and_then(|script| modified(&script));
    let is_source = |path: &PathBuf| {
        SOURCE_EXTENSIONS.iter().any(|known| path.extension() == Some(known.as_ref()))
            && modified(path) < built
    };
    let mut entries = tree(folder);
    let mut first = entries.by_ref().take(MOST_IN_FOLDER);
    first.all(|path| is_source(&path) || inputs.contains(&path) || path.is_dir())
        && entries.next().is_none()
}

/// `folder` and all that cargo would visit in it.
fn tree(folder: &Path) -> impl Iterator<Item = PathBuf> {
    WalkDir::new(folder).follow_links(true).into_iter().flatten().map(DirEntry::into_path)
}
