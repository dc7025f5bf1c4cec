//! What the file system knows of a file, short of its contents.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// What changes whenever a file is written or replaced. It spares reading a compiler of 70 MB.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Version {
    size: u64,
    modified: Option<SystemTime>,
    created: Option<SystemTime>,
    /// The inode, and when it last changed. Unlike `modified`, no program can set that time back.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl Version {
    /// `None` unless `path` leads to a plain file.
    pub fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let file = fs::metadata(path).ok().filter(|file| file.is_file())?;
        Some(Self {
            size: file.len(),
            modified: file.modified().ok(),
            created: file.created().ok(),
            #[cfg(unix)]
            inode: (file.ino(), file.ctime(), file.ctime_nsec()),
        })
    }

    pub fn is_current(&self, path: &Path) -> bool {
        Self::of(path).as_ref() == Some(self)
    }
}

/// Whether `path` has been written since `time`, or has been put in place with any date.
pub(crate) fn is_changed_since(path: &Path, time: SystemTime) -> bool {
    let Some(version) = Version::of(path) else { return false };
    #[cfg(unix)]
    let changed = {
        let (_, seconds, nanoseconds) = version.inode;
        SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds as u64, nanoseconds as u32))
    };
    #[cfg(not(unix))]
    let changed = version.modified.max(version.created);
    changed >= Some(time)
}

/// Whether a shell would take `path` for a program.
pub(crate) fn is_program(path: &Path) -> bool {
    let Ok(file) = fs::metadata(path) else { return false };
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file) & 0o111 == 0 {
        return false;
    }
    file.is_file()
}

/// Makes `path` older than any source. Some tools take a time of zero for a missing file.
pub(crate) fn backdate(path: &Path) -> io::Result<()> {
    set_modified(path, SystemTime::UNIX_EPOCH + Duration::from_secs(1))
}

pub(crate) fn set_modified(path: &Path, time: SystemTime) -> io::Result<()> {
    // Windows wants the right to write, and Unix refuses that for a folder.
    File::options().read(true).write(cfg!(windows)).open(path)?.set_modified(time)
}
