//! `device-repr show`: the signatures and layouts of kernels and symbols.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::slice;

use device_repr::__private::Obstacles;
use device_repr::{Signature, SymbolSignature};
use device_repr_ptx::Target;

use crate::Result;
use crate::files::Input;

/// The namespaces of the libraries that come with CUDA.
const CUDA_NAMESPACES: [&str; 6] = ["cuda", "cub", "thrust", "cooperative_groups", "nv", "std"];

#[derive(clap::Args)]
pub struct Options {
    /// PTX, a cubin, a fatbin, an object or a library, or - for standard input
    file: PathBuf,
    /// Print only this kernel
    kernel: Option<String>,
    /// Print only the code that a device of this architecture runs, such as sm_86
    #[arg(long, value_name = "sm_NN")]
    arch: Option<Target>,
    /// Also print the one-byte symbols that CUDA's own headers define
    #[arg(long)]
    all: bool,
}

pub fn run(options: &Options, out: &mut impl Write) -> Result<ExitCode> {
    let input = Input::read(&options.file)?;
    let signatures = input.signatures(options.arch)?;
    if let Some(name) = &options.kernel {
        let kernel = signatures.kernel(name)?;
        let obstacles = input.obstacles(slice::from_ref(kernel), options.arch)?;
        writeln!(out, "{}", describe(kernel, &obstacles))?;
        return Ok(ExitCode::SUCCESS);
    }
    let obstacles = input.obstacles(signatures.kernels(), options.arch)?;
    if signatures.architectures().len() > 1 {
        writeln!(out, "built for {}\n", signatures.architectures().join(", "))?;
    }
    if signatures.kernels().is_empty() {
        writeln!(out, "the file has no kernels")?;
    }
    for kernel in signatures.kernels() {
        writeln!(out, "{}\n", describe(kernel, &obstacles))?;
    }
    let mut left_out = 0;
    for symbol in signatures.symbols() {
        if options.all || !is_cudas_own(symbol) {
            writeln!(out, "{symbol}\n")?;
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 {
        writeln!(out, "one-byte symbols of CUDA's headers, which --all shows: {left_out}")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(kernel: &Signature, obstacles: &Obstacles) -> String {
    let note = obstacles.of(kernel).map(|why| format!("\n  it has no safe launch, since {why}"));
    format!("{kernel}{}", note.unwrap_or_default())
}

/// Whether it is an empty object such as `thrust::seq`. Some headers define dozens.
fn is_cudas_own(symbol: &SymbolSignature) -> bool {
    let namespace = symbol.name().split_once("::").map(|(outermost, _)| outermost);
    symbol.size() == 1 && namespace.is_some_and(|name| CUDA_NAMESPACES.contains(&name))
}
