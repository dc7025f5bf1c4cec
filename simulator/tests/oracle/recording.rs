//! A family's recording. It has a line for each case: the case's hash, its result, and its name.

use std::hash::Hasher;
use std::path::{Path, PathBuf};

use fnv::FnvHasher;

use crate::case::Case;

/// The result of a case whose judge has accepted the output.
const ACCEPTED: &str = "accepted";
/// The result of a case that gave no output, or one that its judge refused.
pub const FAILED: &str = "failed";

pub struct Line<'a> {
    /// The [`case_hash`], which tells a stale recording from a wrong result.
    pub case: &'a str,
    pub result: &'a str,
    pub name: &'a str,
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a str) -> Self {
        let (case, rest) = line.split_once(' ').expect("a line has three fields");
        let (result, name) = rest.split_once(' ').expect("a line has three fields");
        Self { case, result, name }
    }
}

pub fn line(case: &Case, result: &str) -> String {
    format!("{} {result} {}\n", case_hash(case), case.name)
}

/// A hash of all that decides a case's output.
pub fn case_hash(case: &Case) -> String {
    let Case { grid, block, shared_bytes, is_cooperative, output_size, parameters, .. } = case;
    let rest = [*shared_bytes, u32::from(*is_cooperative), *output_size as u32];
    let numbers = [*grid, *block, rest].concat().into_iter().flat_map(u32::to_le_bytes);
    let numbers: Vec<u8> = numbers.collect();
    let hash = hash(&[case.ptx.as_bytes(), &case.input, &numbers, &parameters.concat()]);
    format!("{:08x}", hash >> 32)
}

/// What a recording keeps of `output`, or what the case's judge has against it.
pub fn result(case: &Case, output: &[u8]) -> Result<String, String> {
    match &case.judge {
        Some(judge) => judge(&case.input, output).map(|()| ACCEPTED.to_owned()),
        None => Ok(format!("{:016x}", hash(&[output]))),
    }
}

fn hash(parts: &[&[u8]]) -> u64 {
    let mut hasher = FnvHasher::default();
    parts.iter().for_each(|part| hasher.write(part));
    hasher.finish()
}

/// The folder that a GPU's results are written to.
pub fn folder() -> Option<PathBuf> {
    std::env::var_os("ORACLE_DIR").map(PathBuf::from)
}

/// Where something of one case is kept in that folder.
pub fn case_file(folder: &Path, family: &str, case: &Case, extension: &str) -> PathBuf {
    folder.join(family).join(case_hash(case)).with_extension(extension)
}
