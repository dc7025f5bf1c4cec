//! Compiles `.cu` files side by side, each only if it has changed.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs, thread};

use super::{architecture, stamp};
use crate::error::{Error, Result};
use crate::image::parallel;
use crate::toolchain::nvcc::find::{NVCC_VARIABLE, TOOLKIT_VARIABLES, find};
use crate::toolchain::nvcc::{self, cargo};

/// The environment variables by which nvcc itself takes options.
const NVCC_SETTINGS: [&str; 3] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"];
/// Those by which its preprocessor finds headers.
const HEADER_PATHS: [&str; 3] = ["CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE"];

pub(super) struct Compiler {
    nvcc: PathBuf,
    /// All but the source and the output.
    arguments: Vec<OsString>,
    /// The architecture, if we have chosen it.
    chosen: Option<String>,
    /// A hash of all that decides the output, apart from the source and its headers.
    setting: u64,
}

impl Compiler {
    pub fn find(users_arguments: &[OsString]) -> Result<Self> {
        let variables = [&[NVCC_VARIABLE][..], &TOOLKIT_VARIABLES, &NVCC_SETTINGS, &HEADER_PATHS];
        for variable in variables.concat() {
            cargo::watch_variable(variable);
        }
        let nvcc = find(&[])?;
        let settings = NVCC_SETTINGS.map(|variable| env::var_os(variable).unwrap_or_default());
        let given = users_arguments.iter().chain(&settings).map(|text| text.to_string_lossy());
        let given = with_options_files(Vec::from_iter(given).join(" "));
        let has = |options: &[&str]| words(&given).any(|word| options.contains(&word));

        let mut arguments = users_arguments.to_vec();
        let has_code = has(&["-gencode", "--generate-code", "-code", "--gpu-code"]);
        if !has(&["-ptx", "--ptx", "-fatbin", "--fatbin", "-cubin", "--cubin"]) {
            let has_several = has_code || has(&["all", "all-major"]);
            arguments.push(if has_several { "-fatbin" } else { "-ptx" }.into());
        }
        let mut chosen = None;
        if !has_code && !has(&["-arch", "--gpu-architecture"]) {
            let architecture = chosen.insert(architecture::choose(&nvcc)?);
            arguments.push(format!("-arch={architecture}").into());
        }

        let version = Command::new(&nvcc).arg("--version").output().map(|output| output.stdout);
        let mut setting = DefaultHasher::new();
        (&nvcc, version.unwrap_or_default(), &arguments, &given, HEADER_PATHS.map(env::var_os))
            .hash(&mut setting);
        Ok(Self { nvcc, arguments, chosen, setting: setting.finish() })
    }

    /// The file in `folder` that each of `sources` is compiled to.
    pub fn compile_all(&self, sources: &[&Path], folder: &Path) -> Result<Vec<PathBuf>> {
        // Cargo tells a build script how many jobs it may run.
        let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok());
        let jobs = jobs.unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get));
        // A source that is named twice must not be compiled twice at once.
        let mut distinct = sources.to_vec();
        distinct.sort();
        distinct.dedup();
        parallel::map(jobs, &distinct, |source| self.compile(source, &output(source, folder)))?;
        Ok(sources.iter().map(|source| output(source, folder)).collect())
    }

    fn compile(&self, source: &Path, output: &Path) -> Result<()> {
        if let Some(files) = stamp::unchanged_files(output, self.setting) {
            for file in files {
                cargo::watch(&file);
            }
            return Ok(());
        }
        stamp::remove(output);
        let started = SystemTime::now();
        let mut command = Command::new(&self.nvcc);
        // After `./`, a name that begins with `-` is no option.
        let source = if source.to_string_lossy().starts_with('-') {
            &Path::new(".").join(source)
        } else {
            source
        };
        command.args(&self.arguments).arg(source).arg("-o").arg(output);
        let built = nvcc::run(&command).map_err(|error| self.explain(error))?;
        stamp::write(output, self.setting, &built.sources, started);
        Ok(())
    }

    /// Says which architecture we chose, since a kernel may need a later one. nvcc then only says
    /// that a name is undefined or that a feature needs another target.
    fn explain(&self, error: Error) -> Error {
        match (error, &self.chosen) {
            (Error::Compiler { problem }, Some(architecture)) if may_need_another(&problem) => {
                Error::Compiler {
                    problem: format!(
                        "{problem}\n  note: the build was for {architecture}; to choose another, add \
                     `.nvcc_args([\"-arch=sm_90\"])` or set CUDA_COMPUTE_CAP"
                    ),
                }
            }
            (error, _) => error,
        }
    }
}

fn words(options: &str) -> impl Iterator<Item = &str> {
    options.split(|c: char| c.is_whitespace() || c == '=').filter(|word| !word.is_empty())
}

/// `options`, and after them those in each `--options-file` that they name.
fn with_options_files(options: String) -> String {
    let mut all = options.clone();
    for (option, files) in words(&options).zip(words(&options).skip(1)) {
        if ["--options-file", "-optf"].contains(&option) {
            for file in files.split(',') {
                cargo::watch(Path::new(file));
                // nvcc itself reports one that cannot be read.
                all += &format!(" {}", fs::read_to_string(file).unwrap_or_default());
            }
        }
    }
    all
}

fn may_need_another(messages: &str) -> bool {
    ["is undefined", "overloaded function", "sm_", "compute_", "rchitecture"]
        .iter()
        .any(|sign| messages.contains(sign))
}

/// Two sources may have one name, so the output's comes from the whole path.
fn output(source: &Path, folder: &Path) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    source.hash(&mut hasher);
    folder.join(format!("{:016x}.compiled", hasher.finish()))
}
