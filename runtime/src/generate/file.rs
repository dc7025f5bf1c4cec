//! Writing a file so that a failure leaves the old one whole.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

/// As many symbolic links as Linux follows.
const MOST_LINKS: usize = 40;

/// Like [`fs::write`], but `path` holds either all of its old contents or all of the new.
///
/// A symbolic link stays one, and the file keeps its permissions.
pub fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    match fs::metadata(path) {
        // A device or a pipe holds nothing that could be lost, and must not be replaced.
        Ok(metadata) if !metadata.is_file() => fs::write(path, contents),
        _ => Replacement::new(path, contents)?.commit(),
    }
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

/// The file that `path` leads to. Unlike `fs::canonicalize`, this finds one that is yet to be made.
fn behind_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(link) = fs::read_link(&path) else { break };
        path.pop();
        path.push(link);
    }
    path
}

fn create_beside(target: &Path) -> io::Result<(PathBuf, File)> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    loop {
        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        let path = target.with_file_name(format!(".device-repr-{}-{count}", std::process::id()));
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
            file => return Ok((path, file?)),
        }
    }
}
