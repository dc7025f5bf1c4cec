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
        let file = match Linted::new(path, &policy) {
            Ok(file) => file,
            Err(error) => {
                out.flush()?;
                eprintln!("error: {error}");
                unread += 1;
                continue;
            }
        };
        for report in &file.reports {
            if options.files.len() > 1 {
                write!(out, "{}: ", file.name)?;
            }
            writeln!(out, "{report}\n")?;
            if report.symbol().is_some() {
                variables_with_findings += 1;
            } else {
                kernels_with_findings += 1;
            }
        }
        kernels += file.kernels;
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

struct Linted {
    name: String,
    kernels: usize,
    reports: Vec<Report>,
}

impl Linted {
    fn new(path: &Path, policy: &Policy) -> Result<Self> {
        let input = Input::read(path)?;
        let kernels = input.signatures(None)?.kernels().len();
        let reports =
            device_repr::lint(&input.bytes, policy).map_err(|error| input.message(error))?;
        Ok(Self { name: input.name, kernels, reports })
    }
}
