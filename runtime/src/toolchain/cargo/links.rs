//! How cargo sees that a symbolic link has been turned to an older file or folder.
//!
//! Cargo gives a watched file the date of what it leads to. It takes a link's own date only while it
//! visits a folder: that of the watched folder, and of each link within.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use super::{is_within, rerun_if_changed, run_again, tree};
use crate::toolchain::warning::warn;

/// The most entries that cargo is to visit, in every build, for the sake of a link. A toolkit has
/// fewer, and a link such as `/scratch` may lead to millions.
const MOST_ENTRIES: usize = 50_000;

/// The folders that this run of the script has considered for their links.
static SEEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Asks to be run again when any link on the way to `file` is turned. `file` must exist, so that
/// its links have an end.
pub(super) fn watch(file: &Path, out: &Path) {
    for link in file.ancestors().filter(|part| part.is_symlink()) {
        if let (Some(Ok(folder)), Some(name), Ok(target)) =
            (link.parent().map(fs::canonicalize), link.file_name(), fs::read_link(link))
        {
            if !folder.starts_with(out) {
                watch_one(&folder.join(name), out);
            }
            // With a slash at its end, a link would pass for a folder.
            watch(&PathBuf::from_iter(&folder.join(target)), out);
        }
    }
}

fn watch_one(link: &Path, out: &Path) {
    let folder = if link.is_dir() { link } else { link.parent().unwrap_or(link) };
    if !SEEN.lock().unwrap_or_else(PoisonError::into_inner).insert(folder.to_owned()) {
        return;
    }
    let package = env::var_os("CARGO_MANIFEST_DIR").map(fs::canonicalize).and_then(Result::ok);
    let (Some(package), Ok(real)) = (package, fs::canonicalize(folder)) else { return };
    let holds_out = out.starts_with(&real);
    // Such a link is the way to the project itself, or to what the script has written.
    if link.is_dir() && (holds_out || package.starts_with(&real) || is_within(link, out)) {
        return;
    }
    if !holds_out && tree(folder).nth(MOST_ENTRIES).is_none() {
        rerun_if_changed(folder);
    } else if holds_out || link.starts_with(&package) {
        warn(&format!(
            "the build script runs in every build, since cargo cannot see whether the symbolic \
             link `{}` is turned; name what it leads to, or use a link to a small folder",
            link.display()
        ));
        run_again();
    }
}
