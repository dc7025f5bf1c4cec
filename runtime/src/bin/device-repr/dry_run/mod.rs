//! `device-repr dry-run`: one launch from the command line, tried without a GPU.

mod argument;
mod syntax;
mod value;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use argument::Buffer;
use device_repr::__private::{__Kind as Kind, __Type as Type, list};
use device_repr::DryRun;

use crate::Result;
use crate::files::Input;

/// The most names that a message lists.
const MAX_LISTED: usize = 24;

#[derive(clap::Args)]
pub struct Options {
    /// PTX or a binary that embeds it, or - for standard input
    file: PathBuf,
    /// The kernel's name
    kernel: String,
    /// The number of blocks
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions)]
    grid: [u32; 3],
    /// The number of threads in a block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions)]
    block: [u32; 3],
    /// The number of blocks in a cluster [default: the kernel's own, or 1]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions)]
    cluster: Option<[u32; 3]>,
    /// The dynamic shared memory
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// One for each parameter: in:BYTES for a `&` buffer, out:BYTES for a `&mut` one, null, a
    /// number such as 1000 or 0x3e8, or _ for a value that is not known. After BYTES, +N starts the buffer N bytes past
    /// an aligned address. A struct is a quoted list, such as '{out:4000, 1000}' or
    /// '{y=out:4000, n=1000}'. Where the PTX has no types, a number in a list has 4 bytes unless a
    /// suffix says otherwise, as in 1000u64
    #[arg(allow_negative_numbers = true)]
    arguments: Vec<String>,
}

pub fn run(options: &Options, out: &mut impl Write) -> Result<ExitCode> {
    let input = Input::read(&options.file)?;
    let signatures = input.signatures(None)?;
    let signature = signatures.kernel(&options.kernel)?;
    let mut launch = DryRun::new(&input.bytes, &options.kernel)?;
    launch.grid(options.grid).block(options.block).shared_mem_bytes(options.shared);
    if let Some(cluster) = options.cluster {
        launch.cluster(cluster);
    }

    let (wanted, given) = (signature.parameters().len(), options.arguments.len());
    let mut buffers = Vec::new();
    for (index, text) in options.arguments.iter().enumerate() {
        // With a wrong count the arguments may be out of place, so that is the error to give.
        if given == wanted {
            buffers.extend(argument::add(&mut launch, signature, index, text)?);
        } else {
            launch.unknown_arg();
        }
    }

    let may_be_struct =
        |index| matches!(Type::of_parameter(signature, index).kind(), Kind::Struct | Kind::Bytes);
    let outcome = match launch.run() {
        Err(error) if given > wanted && (0..wanted).any(may_be_struct) => {
            return Err(format!("{error}; {}", syntax::QUOTE_BRACES).into());
        }
        outcome => outcome?,
    };
    writeln!(out, "{}", outcome.report())?;
    if !buffers.is_empty() {
        writeln!(out)?;
    }
    for Buffer { label, pointer, bytes } in buffers {
        writeln!(out, "{label}, of length {bytes}: {}", outcome.reach(pointer))?;
    }
    Ok(if outcome.report().findings().is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// "a, b and c", or the first few and how many more there are.
fn listed(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().saturating_sub(MAX_LISTED);
    let mut names = Vec::from_iter(names.take(MAX_LISTED));
    names.extend((more > 0).then(|| format!("{more} more")));
    list(&names, "and")
}

fn dimensions(text: &str) -> Result<[u32; 3], &'static str> {
    let sizes: Option<Vec<u32>> = text.split(',').map(|size| size.trim().parse().ok()).collect();
    match sizes.as_deref() {
        Some(&[x]) => Ok([x, 1, 1]),
        Some(&[x, y]) => Ok([x, y, 1]),
        Some(&[x, y, z]) => Ok([x, y, z]),
        _ => Err("give one to three whole numbers below 2^32, such as 256 or 16,16"),
    }
}
