//! Writing a file so that a failure leaves the old one whole.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

/// As many symbolic links as Linux follows.
const MOST_LINKS: usize = 40;

/// Like [`fs::write`], but `path` holds either all of its old contents or all of the new.
///
/// The file is written beside its place and then renamed, which takes the right to create a file in
/// the folder. A symbolic link stays one, and the file keeps its permissions. A device, a pipe and
/// an open file such as `/dev/stdout` are written in place.
pub fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    if is_stream(path) {
        return fs::write(path, contents);
    }
    Replacement::new(path, contents)?.commit()
}

/// Whether `path` must not be replaced: a device, a pipe, or an open file such as `/dev/stdout`.
/// Whoever holds that open would not see a new file under its name.
pub(crate) fn is_stream(path: &Path) -> bool {
    let is_open_file = |path: PathBuf| {
        (path.starts_with("/dev") || path.starts_with("/proc"))
            && path.parent().is_some_and(|folder| folder.ends_with("fd"))
    };
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) || links(path).any(is_open_file)
}

/// New contents for a file, which wait beside it. Dropping this leaves the file as it is.
pub(crate) struct Replacement {
    target: PathBuf,
    beside: PathBuf,
}

impl Replacement {
    pub fn new(path: &Path, contents: &[u8]) -> io::Result<Self> {
        let target = behind_links(path);
        // A rename would replace a read-only file too, so ask for the right to write it.
        let permissions = match OpenOptions::new().write(true).open(&target) {
            Ok(old) => Some(old.metadata()?.permissions()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let (beside, mut file) = create_beside(&target)?;
        let replacement = Self { target, beside };
        if let Some(permissions) = permissions {
            file.set_permissions(permissions)?;
        }
        file.write_all(contents)?;
        // Some file systems report a full disk only now.
        file.sync_all()?;
        Ok(replacement)
    }

    pub fn commit(self) -> io::Result<()> {
        fs::rename(&self.beside, &self.target)
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        // After a commit there is nothing to remove.
        let _ = fs::remove_file(&self.beside);
    }
}

/// Removes the file at `path`, and not a link to it.
#[cfg(all(feature = "cli", target_os = "linux"))]
pub(crate) fn remove(path: &Path) {
    let _ = fs::remove_file(behind_links(path));
}

/// Removes each [`Replacement`] for `path` that `process` still had when it was killed.
#[cfg(all(feature = "cli", target_os = "linux"))]
pub(crate) fn remove_replacements(path: &Path, process: u32) {
    let folder = Path::new(".").join(behind_links(path)).with_file_name("");
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix_of(process)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// The file that `path` leads to. Unlike `fs::canonicalize`, this finds one that is yet to be made.
fn behind_links(path: &Path) -> PathBuf {
    links(path).last().unwrap_or_default()
}

/// `path`, and then each path that its symbolic links lead to.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |path: &PathBuf| Some(path.with_file_name(fs::read_link(path).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS + 1)
}

fn create_beside(target: &Path) -> io::Result<(PathBuf, File)> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    loop {
        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        let path = target.with_file_name(format!("{}{count}", prefix_of(std::process::id())));
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
            file => return Ok((path, file?)),
        }
    }
}

/// How the name of each of `process`'s replacements begins.
fn prefix_of(process: u32) -> String {
    format!(".device-repr-{process}-")
}
