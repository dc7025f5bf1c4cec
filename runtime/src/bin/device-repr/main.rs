//! The `device-repr` command.

mod doctor;
mod dry_run;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use device_repr::{Level, Policy, Signatures};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Shows, annotates and lints the kernels in PTX files.
///
/// Exits with 0 on success, 1 if a lint or a dry run has a finding or a self-test fails, and 2 on an error.
#[derive(Parser)]
#[command(name = "device-repr", version)]
enum Command {
    /// Print the signatures and layouts of kernels and symbols
    Show {
        /// A PTX file
        file: PathBuf,
        /// Print only this kernel
        kernel: Option<String>,
    },
    /// Attach the types of a -G build to optimised PTX
    Annotate {
        /// The PTX that you ship
        optimised: PathBuf,
        /// The same source built with the same flags and -G
        debug: PathBuf,
        /// Where to write the result, which may be OPTIMISED
        #[arg(short, long, value_name = "OUT")]
        output: PathBuf,
    },
    /// Look for hazards in kernels
    Lint {
        /// A PTX file
        file: PathBuf,
        /// Do not report this lint
        #[arg(long, value_name = "NAME")]
        allow: Vec<String>,
    },
    /// Find how far a launch reaches into its buffers, without a GPU
    DryRun(dry_run::Options),
    /// Print the driver, compiler and device, and prove on the device that arguments arrive whole
    Doctor {
        /// The device's ordinal
        #[arg(long, default_value_t = 0)]
        device: usize,
    },
}

fn main() -> ExitCode {
    match run(Command::parse(), &mut io::stdout().lock()) {
        Ok(code) => code,
        Err(error) => match error.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(io::ErrorKind::BrokenPipe) => ExitCode::SUCCESS,
            _ => {
                eprintln!("error: {error}");
                ExitCode::from(2)
            }
        },
    }
}

fn run(command: Command, out: &mut impl Write) -> Result<ExitCode> {
    match command {
        Command::Show { file, kernel } => show(&read(&file)?.1, kernel.as_deref(), out)?,
        Command::Annotate { optimised, debug, output } => {
            let annotated = device_repr::annotate(read(&optimised)?.0, read(&debug)?.0)?;
            fs::write(&output, annotated).map_err(about(&output))?;
        }
        Command::DryRun(options) => return dry_run::run(&options, out),
        Command::Doctor { device } => return doctor::run(device, out),
        Command::Lint { file, allow } => {
            let allowed = |policy: Policy, name: &String| policy.with(name, Level::Allow);
            let policy = allow.iter().try_fold(Policy::default(), allowed)?;
            let (bytes, signatures) = read(&file)?;
            let reports = device_repr::lint(bytes, &policy).map_err(about(&file))?;
            reports.iter().try_for_each(|report| writeln!(out, "{report}\n"))?;
            writeln!(
                out,
                "kernels with findings: {} of {}",
                reports.len(),
                signatures.kernels().len()
            )?;
            return Ok(ExitCode::from(u8::from(!reports.is_empty())));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn show(signatures: &Signatures, kernel: Option<&str>, out: &mut impl Write) -> Result<()> {
    if let Some(name) = kernel {
        return Ok(writeln!(out, "{}", signatures.kernel(name)?)?);
    }
    if signatures.kernels().is_empty() {
        writeln!(out, "the file has no kernels")?;
    }
    signatures.kernels().iter().try_for_each(|kernel| writeln!(out, "{kernel}\n"))?;
    Ok(signatures.symbols().iter().try_for_each(|symbol| writeln!(out, "{symbol}\n"))?)
}

/// Reads a file and parses it at once, so that any error names the file.
fn read(path: &Path) -> Result<(Vec<u8>, Signatures)> {
    let bytes = fs::read(path).map_err(about(path))?;
    let signatures = Signatures::from_ptx(&bytes).map_err(about(path))?;
    Ok((bytes, signatures))
}

fn about<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> String {
    move |error| format!("{}: {error}", path.display())
}
