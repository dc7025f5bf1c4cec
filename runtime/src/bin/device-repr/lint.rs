//! `device-repr lint`: hazards in the kernels of many files.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use device_repr::{Level, Policy, Report};

use crate::files::{self, Input};
use crate::{ERROR, Result};

#[derive(clap::Args)]
pub struct Options {
    /// PTX, cubins, fatbins, objects or libraries, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Do not report this lint
    #[arg(long, value_name = "NAME")]
    allow: Vec<String>,
}

pub fn run(options: &Options, out: &mut impl Write) -> Result<ExitCode> {
    files::check_distinct(&options.files)?;
    let mut policy = Policy::default();
    for name in &options.allow {
        policy = policy.with(name, Level::Allow)?;
    }

    let (mut kernels, mut unread) = (0, 0);
    let (mut kernels_with_findings, mut variables_with_findings) = (0, 0);
    for path in &options.files {
        // One bad file must not hide the findings in the others.
        let (name, its_kernels, reports) = match lint(path, &policy) {
            Ok(file) => file,
            Err(error) => {
                out.flush()?;
                eprintln!("error: {error}");
                unread += 1;
                continue;
            }
        };
        for report in &reports {
            if options.files.len() > 1 {
                write!(out, "{name}: ")?;
            }
            writeln!(out, "{report}\n")?;
            if report.symbol().is_some() {
                variables_with_findings += 1;
            } else {
                kernels_with_findings += 1;
            }
        }
        kernels += its_kernels;
    }
    if unread < options.files.len() {
        writeln!(out, "kernels with findings: {kernels_with_findings} of {kernels}")?;
    }
    if variables_with_findings > 0 {
        writeln!(out, "variables with findings: {variables_with_findings}")?;
    }
    if unread > 0 {
        return Ok(ExitCode::from(ERROR));
    }
    let is_clean = kernels_with_findings + variables_with_findings == 0;
    Ok(if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The file's name, its number of kernels, and its reports.
fn lint(path: &Path, policy: &Policy) -> Result<(String, usize, Vec<Report>)> {
    let input = Input::read(path)?;
    let kernels = input.signatures(None)?.kernels().len();
    let reports = device_repr::lint(&input.bytes, policy).map_err(|error| input.message(error))?;
    Ok((input.name, kernels, reports))
}
