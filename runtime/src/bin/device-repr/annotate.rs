//! `device-repr annotate`: the types of a debug build, attached to optimised PTX.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use device_repr::Signatures;

use crate::Result;
use crate::files::{self, Input};

#[derive(clap::Args)]
pub struct Options {
    /// The PTX that you ship, or - for standard input
    optimised: PathBuf,
    /// The same source built with the same flags and -G, or - for standard input
    debug: PathBuf,
    /// Where to write the result, which may be OPTIMISED, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(options: &Options, out: &mut impl Write) -> Result<ExitCode> {
    files::check_distinct(&[&options.optimised, &options.debug])?;
    let annotated =
        device_repr::annotate(read_ptx(&options.optimised)?, read_ptx(&options.debug)?)?;
    files::write(&options.output, annotated.as_bytes(), out)?;
    Ok(ExitCode::SUCCESS)
}

/// Reads a file and parses it at once, so that any error names the file.
fn read_ptx(path: &Path) -> Result<Vec<u8>> {
    let input = Input::read(path)?;
    Signatures::from_ptx(&input.bytes).map_err(|error| input.message(error))?;
    Ok(input.bytes)
}
