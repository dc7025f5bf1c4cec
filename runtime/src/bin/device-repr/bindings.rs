//! `device-repr bindings`: the Rust module for some kernels.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use device_repr::Bindings;

use crate::Result;
use crate::files::{self, Input};

#[derive(clap::Args)]
pub struct Options {
    /// PTX, cubins, fatbins or .cu files, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where to write the module, or - for standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Refer to each FILE in this folder, which is relative to the module, and embed no copy
    #[arg(long, value_name = "FOLDER")]
    include_from: Option<String>,
    /// Make this instance of a template in a .cu file, as in 'fill<float, 4>'
    #[arg(long, value_name = "TEMPLATE<ARGUMENTS>")]
    instance: Vec<String>,
    /// Bind only the kernels that are named so, as in 'blur_*'. Without it, all but CUDA's own
    #[arg(long, value_name = "PATTERN")]
    kernel: Vec<String>,
    /// Use a Rust type of your own for a C++ type, as in Params=crate::Params
    #[arg(long, value_name = "CPP=RUST")]
    replace_type: Vec<String>,
    /// Let this C++ enum take any value
    #[arg(long, value_name = "ENUM")]
    flag_enum: Vec<String>,
    /// Add a generic method for the kernels NAME_*, or for those listed, as in add=add_f32,add_f16
    #[arg(long, value_name = "NAME[=KERNELS]")]
    family: Vec<String>,
    /// Arguments for nvcc, where a FILE is a .cu file
    #[arg(last = true)]
    nvcc_args: Vec<OsString>,
}

pub fn run(options: &Options, out: &mut impl Write) -> Result<ExitCode> {
    files::check_distinct(&options.files)?;
    if let Ok(output) = fs::canonicalize(&options.output)
        && options.files.iter().any(|file| fs::canonicalize(file).is_ok_and(|file| file == output))
    {
        let output = options.output.display();
        return Err(format!("`{output}` is one of the inputs; give `-o` a `.rs` file").into());
    }
    let mut bindings = Bindings::new().nvcc_args(&options.nvcc_args);
    bindings = bindings.instances(&options.instance).kernels(&options.kernel);
    for path in &options.files {
        if path == Path::new("-") {
            bindings = bindings.image("stdin", Input::read(path)?.bytes);
        } else {
            bindings = bindings.file(path);
        }
    }
    if let Some(folder) = &options.include_from {
        bindings = bindings.include_from(folder);
    }
    for pair in &options.replace_type {
        let Some((cpp_name, rust_path)) = pair.rsplit_once('=') else {
            return Err(format!(
                "`--replace-type {pair}` names no Rust type; write `{pair}=crate::YourType`"
            )
            .into());
        };
        bindings = bindings.replace_type(cpp_name, rust_path);
    }
    for name in &options.flag_enum {
        bindings = bindings.flag_enum(name);
    }
    for family in &options.family {
        bindings = match family.split_once('=') {
            Some((name, kernels)) => bindings.family(name, kernels.split(',')),
            None => bindings.family(family, [format!("{family}_*")]),
        };
    }
    files::write(&options.output, bindings.generate()?.as_bytes(), out)?;
    Ok(ExitCode::SUCCESS)
}
