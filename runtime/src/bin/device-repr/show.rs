//! `device-repr show`: the signatures and layouts of kernels and symbols.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use device_repr::SymbolSignature;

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
    #[arg(long, value_name = "sm_NN", value_parser = compute_capability)]
    arch: Option<(i32, i32)>,
    /// Also print the one-byte symbols that CUDA's own headers define
    #[arg(long)]
    all: bool,
}

pub fn run(options: &Options, out: &mut impl Write) -> Result<ExitCode> {
    let input = Input::read(&options.file)?;
    let signatures = match options.arch {
        Some(compute_capability) => input.signatures_for(compute_capability)?,
        None => input.signatures()?,
    };
    if let Some(name) = &options.kernel {
        writeln!(out, "{}", signatures.kernel(name)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    if signatures.architectures().len() > 1 {
        writeln!(out, "built for {}\n", signatures.architectures().join(", "))?;
    }
    if signatures.kernels().is_empty() {
        writeln!(out, "the file has no kernels")?;
    }
    for kernel in signatures.kernels() {
        writeln!(out, "{kernel}\n")?;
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

fn compute_capability(text: &str) -> std::result::Result<(i32, i32), &'static str> {
    let digits = text.strip_prefix("sm_").unwrap_or(text).trim_end_matches(['a', 'f']);
    match digits.parse::<i32>() {
        Ok(number @ 10..) => Ok((number / 10, number % 10)),
        _ => Err("write an architecture such as sm_86"),
    }
}

/// Whether it is an empty object such as `thrust::seq`. Some headers define dozens.
fn is_cudas_own(symbol: &SymbolSignature) -> bool {
    let namespace = symbol.name().split_once("::").map(|(outermost, _)| outermost);
    symbol.size() == 1 && namespace.is_some_and(|name| CUDA_NAMESPACES.contains(&name))
}
