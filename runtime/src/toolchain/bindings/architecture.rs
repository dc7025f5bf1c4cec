//! The architecture to build for, where the user's arguments name none.

use std::env;
use std::path::Path;
use std::process::Command;

use device_repr_ptx::{Features, Target};

use crate::error::{Error, Result};
use crate::toolchain::cargo;
use crate::toolchain::warning::is_build_script;

/// candle and other crates that build kernels read this too.
const VARIABLE: &str = "CUDA_COMPUTE_CAP";
/// The oldest that CUDA 13 builds for. Its PTX runs on every GPU since 2018.
const WITHOUT_A_GPU: u32 = 75;

pub(super) fn choose(nvcc: &Path) -> Result<Target> {
    cargo::watch_variable(VARIABLE);
    let named = env::var_os(VARIABLE).unwrap_or_default();
    let named = named.to_string_lossy();
    if !named.trim().is_empty() {
        return named.trim().parse().map_err(|_| Error::Bindings {
            problem: format!(
                "the environment variable {VARIABLE} is {named:?}; set it to one compute \
                 capability, such as 86, or unset it"
            ),
        });
    }
    // Cargo sets these two for a build script. This machine's GPU says nothing of another's.
    let is_for_this_machine = !is_build_script() || env::var_os("HOST") == env::var_os("TARGET");
    let wanted = if is_for_this_machine { oldest_gpu() } else { None }.unwrap_or(WITHOUT_A_GPU);
    // A toolkit that is older than the GPU still makes PTX that the GPU can run.
    let known = numbers(Command::new(nvcc).arg("--list-gpu-arch"));
    let nearest = known.into_iter().filter(|&known| known <= wanted).max();
    Ok(Target { sm: nearest.unwrap_or(wanted), features: Features::Portable })
}

fn oldest_gpu() -> Option<u32> {
    let mut query = Command::new("nvidia-smi");
    numbers(query.args(["--query-gpu=compute_cap", "--format=csv"])).into_iter().min()
}

/// The architectures that `command` prints, one to a line. None if it cannot be run.
fn numbers(command: &mut Command) -> Vec<u32> {
    let output = command.output().map(|output| output.stdout).unwrap_or_default();
    let lines = String::from_utf8_lossy(&output).into_owned();
    lines.lines().filter_map(|line| Some(line.trim().parse::<Target>().ok()?.sm)).collect()
}
