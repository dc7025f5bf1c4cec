//! The `device-repr` command.

mod annotate;
mod bindings;
mod doctor;
mod dry_run;
mod files;
mod lint;
mod show;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;
use device_repr::__private::stand_in;

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// The exit code when the command cannot do what it was asked.
const ERROR: u8 = 2;

/// Builds CUDA kernels with their types, and shows, lints and dry-runs them.
///
/// Exits with 0 on success, 1 if a lint or a dry run has a finding or a self-test fails, and 2 on an
/// error. `device-repr nvcc` exits as nvcc does, and with 2 if there is no nvcc.
#[derive(Parser)]
#[command(name = "device-repr", version)]
enum Command {
    /// Print the signatures and layouts of kernels and symbols
    Show(show::Options),
    /// Run nvcc, and attach types to the PTX, cubins, fatbins and objects that it writes
    ///
    /// The real nvcc is the first argument if that is a program called nvcc, or else the one that
    /// DEVICE_REPR_NVCC names, or else the first other than this program on the PATH, in CUDA_HOME,
    /// in CUDA_PATH or in /usr/local/cuda. A link to this program that is called nvcc does the same.
    Nvcc {
        /// nvcc's own arguments
        arguments: Vec<OsString>,
    },
    /// Attach the types of a -G build to optimised PTX
    Annotate(annotate::Options),
    /// Print a Rust module whose methods launch the kernels with typed, named arguments
    Bindings(bindings::Options),
    /// Look for hazards in kernels
    ///
    /// It goes on after a file that it cannot read. With several files, each report begins with
    /// the file's name.
    Lint(lint::Options),
    /// Find how far a launch reaches into its buffers, without a GPU
    DryRun(dry_run::Options),
    /// Print the driver, compiler and device, and test on the device that arguments arrive whole
    ///
    /// It tests every size from 1 to 129 bytes at its best alignment, the vector types, and the
    /// product of every pair of optional bytes. That is some 170 compilations with NVRTC.
    Doctor {
        /// The device's ordinal
        #[arg(long, default_value_t = 0)]
        device: usize,
    },
}

fn main() -> ExitCode {
    let command = match stand_in::arguments() {
        Some(arguments) => Command::Nvcc { arguments },
        None => Command::parse(),
    };
    let error = match run(command) {
        Ok(code) => return code,
        Err(error) => error,
    };
    if error.downcast_ref::<io::Error>().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {error}");
    ExitCode::from(ERROR)
}

fn run(command: Command) -> Result<ExitCode> {
    let mut out = BufWriter::new(io::stdout());
    let code = match command {
        Command::Show(options) => show::run(&options, &mut out),
        // SAFETY: this program has started no thread, and it exits with the code.
        Command::Nvcc { arguments } => Ok(unsafe { stand_in::run(&arguments) }?),
        Command::Annotate(options) => annotate::run(&options, &mut out),
        Command::Bindings(options) => bindings::run(&options, &mut out),
        Command::Lint(options) => lint::run(&options, &mut out),
        Command::DryRun(options) => dry_run::run(&options, &mut out),
        // Its tests take a while, so each line is shown at once.
        Command::Doctor { device } => doctor::run(device, &mut io::stdout()),
    }?;
    out.flush()?;
    Ok(code)
}
