//! The files that the command reads and writes. `-` is standard input or output.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use device_repr::__private::Obstacles;
use device_repr::{Signature, Signatures};
use device_repr_ptx::Target;

use crate::Result;

/// A file's contents, with a name for messages.
pub struct Input {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Input {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, bytes) = if is_standard(path) {
            ("standard input".to_owned(), Signatures::read_image(io::stdin()))
        } else {
            (path.display().to_string(), File::open(path).and_then(Signatures::read_image))
        };
        Ok(Self { bytes: bytes.map_err(|error| format!("{name}: {error}"))?, name })
    }

    /// Those of the code that `device` runs, or of all. It warns of each part that was passed over.
    pub fn signatures(&self, device: Option<Target>) -> Result<Signatures> {
        let read = match device.map(compute_capability) {
            Some(compute_capability) => Signatures::from_image_for(&self.bytes, compute_capability),
            None => Signatures::from_image(&self.bytes),
        };
        let signatures = read.map_err(|error| self.message(error))?;
        for part in signatures.unread() {
            eprintln!("warning: {}", self.message(part));
        }
        Ok(signatures)
    }

    /// What keeps `kernels` from a safe launch on `device`, or on any.
    pub fn obstacles(&self, kernels: &[Signature], device: Option<Target>) -> Result<Obstacles> {
        let found = Obstacles::find(&self.bytes, kernels, device.map(compute_capability));
        Ok(found.map_err(|error| self.message(error))?)
    }

    /// `problem`, after the file's name.
    pub fn message(&self, problem: impl Display) -> String {
        format!("{}: {problem}", self.name)
    }
}

/// Refuses a list that would read standard input twice, and get nothing the second time.
pub fn check_distinct(paths: &[impl AsRef<Path>]) -> Result<()> {
    if paths.iter().filter(|path| is_standard(path.as_ref())).count() > 1 {
        return Err("`-` is given twice; standard input can be only one of the files".into());
    }
    Ok(())
}

pub fn write(path: &Path, contents: &[u8], standard_output: &mut impl Write) -> Result<()> {
    if is_standard(path) {
        return Ok(standard_output.write_all(contents)?);
    }
    let written = device_repr::__private::write_file(path, contents);
    Ok(written.map_err(|error| format!("{}: {error}", path.display()))?)
}

fn compute_capability(Target { sm, .. }: Target) -> (i32, i32) {
    ((sm / 10) as i32, (sm % 10) as i32)
}

fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}
