//! `device-repr dry-run`: one launch from the command line, tried without a GPU.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use device_repr::{DevicePointer, DryRun, Parameter};

use crate::Result;
use crate::files::Input;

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
    /// number, or _ for a value that is not known. After BYTES, +N starts the buffer N bytes past
    /// an aligned address
    #[arg(allow_negative_numbers = true)]
    arguments: Vec<String>,
}

pub fn run(options: &Options, out: &mut impl Write) -> Result<ExitCode> {
    let input = Input::read(&options.file)?;
    let signatures = input.signatures(None)?;
    let parameters = signatures.kernel(&options.kernel)?.parameters();
    let mut launch = DryRun::new(&input.bytes, &options.kernel)?;
    launch.grid(options.grid).block(options.block).shared_mem_bytes(options.shared);
    if let Some(cluster) = options.cluster {
        launch.cluster(cluster);
    }

    let mut buffers = Vec::new();
    for (index, text) in options.arguments.iter().enumerate() {
        // With a wrong count the arguments may be out of place, so that is the error to give.
        if options.arguments.len() != parameters.len() {
            launch.unknown_arg();
            continue;
        }
        let mut label = format!("argument {}", index + 1);
        if let Some(name) = parameters[index].name() {
            label += &format!(", `{name}`");
        }
        let buffer = add_argument(&mut launch, &parameters[index], text)
            .map_err(|problem| format!("{label}: {problem}"))?;
        buffers.extend(buffer.map(|buffer| (label, buffer)));
    }

    let outcome = launch.run()?;
    writeln!(out, "{}", outcome.report())?;
    if !buffers.is_empty() {
        writeln!(out)?;
    }
    for (label, (pointer, bytes)) in buffers {
        writeln!(out, "{label}, of length {bytes}: {}", outcome.reach(pointer))?;
    }
    Ok(if outcome.report().findings().is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Returns the pointer and the length, if the argument is a buffer.
fn add_argument(
    launch: &mut DryRun,
    parameter: &Parameter,
    text: &str,
) -> Result<Option<(DevicePointer<u8>, usize)>, String> {
    let buffer = text.split_once(':').filter(|(kind, _)| ["in", "out"].contains(kind));
    let is_pointer = buffer.is_some() || text == "null";
    if is_pointer && (parameter.size() != 8 || parameter.__is_float() == Some(true)) {
        return Err(format!(
            "the parameter is not a pointer, so it cannot take `{text}`; give a number, or _"
        ));
    }
    match buffer {
        Some((kind, extent)) => {
            let (bytes, offset) = extent.split_once('+').unwrap_or((extent, "0"));
            let (Ok(bytes), Ok(offset)) = (bytes.parse(), offset.parse()) else {
                return Err(format!(
                    "`{text}` does not give a buffer's size in bytes; write `{kind}:4000` or `{kind}:4000+4`"
                ));
            };
            let pointer =
                if kind == "in" { launch.buffer(bytes) } else { launch.buffer_mut(bytes) };
            let pointer = launch.misalign(pointer, offset);
            launch.arg(&pointer);
            return Ok(Some((pointer, bytes)));
        }
        None if text == "null" => _ = launch.arg(&DevicePointer::<u8>::null()),
        None if text == "_" => _ = launch.unknown_arg(),
        None => add_number(launch, parameter, text)?,
    }
    Ok(None)
}

fn add_number(launch: &mut DryRun, parameter: &Parameter, text: &str) -> Result<(), String> {
    let integer = integer(text);
    if integer.is_none() && text.parse::<f64>().is_err() {
        return Err(format!(
            "`{text}` is not an argument; write in:BYTES, out:BYTES, null, a number or _"
        ));
    }
    let integer = match (integer, parameter.__is_float()) {
        (None, Some(false)) => {
            return Err(format!(
                "the parameter is an integer, and `{text}` is not; give a whole number"
            ));
        }
        (Some(integer), Some(false) | None) => integer,
        // The dry run computes with no floats.
        _ => {
            launch.unknown_arg();
            return Ok(());
        }
    };
    // The PTX does not give the sign, so either will do.
    let bits = 8 * parameter.size().clamp(1, 16);
    let fits = bits == 128 || ((-1 << (bits - 1))..(1 << bits)).contains(&integer);
    if !fits {
        return Err(format!(
            "{text} does not fit the parameter's {bits} bits; give a smaller number"
        ));
    }
    match (parameter.size(), integer < 0) {
        (1, false) => launch.arg(&(integer as u8)),
        (1, true) => launch.arg(&(integer as i8)),
        (2, false) => launch.arg(&(integer as u16)),
        (2, true) => launch.arg(&(integer as i16)),
        (4, false) => launch.arg(&(integer as u32)),
        (4, true) => launch.arg(&(integer as i32)),
        (8, false) => launch.arg(&(integer as u64)),
        (8, true) => launch.arg(&(integer as i64)),
        (16, _) => launch.arg(&integer),
        (size, _) => {
            return Err(format!("the parameter is a struct of {size} bytes; write _ for it"));
        }
    };
    Ok(())
}

fn integer(text: &str) -> Option<i128> {
    if let Some(digits) = text.strip_prefix("0x") {
        return i128::from_str_radix(digits, 16).ok();
    }
    match text {
        "false" => Some(0),
        "true" => Some(1),
        _ => text.parse().ok(),
    }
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
