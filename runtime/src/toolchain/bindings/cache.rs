//! The last output for one source, which serves for as long as its [key](crate::toolchain::nvcc::recipe)
//! stays the same.
//!
//! It is one file: a hash of the key and of the rest, nvcc's warnings, a NUL, and the output. So no
//! interruption and no second build can pair an output with another's key, and a file that is missing
//! or damaged only costs a compilation.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::system::file;

pub(super) struct Slot(PathBuf);

pub(super) struct Compiled {
    pub warnings: String,
    pub image: Vec<u8>,
}

impl Slot {
    pub fn new(folder: &Path, source: &Path) -> Self {
        // Two sources may have one name, so the slot's comes from the whole path.
        Self(folder.join(format!("{:016x}.compiled", hash(source))))
    }

    pub fn is_filled(&self) -> bool {
        self.0.exists()
    }

    pub fn read(&self, key: u64) -> Option<Compiled> {
        let contents = fs::read(&self.0).ok()?;
        let (seal, rest) = contents.split_first_chunk()?;
        if u64::from_le_bytes(*seal) != hash((key, rest)) {
            return None;
        }
        let end = memchr::memchr(0, rest)?;
        let warnings = String::from_utf8_lossy(&rest[..end]).into_owned();
        Some(Compiled { warnings, image: rest[end + 1..].to_owned() })
    }

    pub fn write(&self, key: u64, compiled: &Compiled) {
        let warnings = compiled.warnings.replace('\0', "");
        let rest = [warnings.as_bytes(), &[0], &compiled.image].concat();
        let seal = hash((key, &rest[..])).to_le_bytes();
        let _ = file::write(&self.0, &[&seal[..], &rest].concat());
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
