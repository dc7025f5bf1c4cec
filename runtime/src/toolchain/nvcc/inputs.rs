//! What an nvcc command depends on: its tools, its options, and the files that its steps name.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::options::{self, Options};
use super::plan::Plan;
use super::{headers, libraries};
use crate::system::metadata::{Version, is_changed_since, is_program};
use crate::toolchain::cargo;
use crate::toolchain::warning::is_build_script;

/// The environment variables by which nvcc chooses its tools, and adds to their options.
const VARIABLES: [&str; 14] = [
    "PATH",
    "NVCC_CCBIN",
    "GCC_EXEC_PREFIX",
    "COMPILER_PATH",
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "LIBRARIES",
    libraries::VARIABLE,
    "CUDAFE_FLAGS",
    "NVVM_FLAGS",
    "NV_NVVM_VERSION",
    "OCG_FLAGS",
    "PTXAS_FLAGS",
    "NVLINK_FLAGS",
];

/// The files are noted before the command runs, each with the version that it had then.
pub(super) struct Inputs<'a> {
    pub plan: &'a Plan<'a>,
    noted: SystemTime,
    /// nvcc, the programs that it runs, its profile and libdevice.
    pub tools: BTreeMap<PathBuf, Version>,
    /// Options files, libraries, and the files that the steps name, such as the source.
    pub files: BTreeMap<PathBuf, Version>,
    /// What is to be watched whatever the command does: tools, and the places that come before
    /// them on the `PATH`; options files; the places of libraries; and the files that the command
    /// itself names.
    certain: Vec<PathBuf>,
}

impl<'a> Inputs<'a> {
    pub fn of(plan: &'a Plan<'a>) -> Self {
        let invocation = &plan.invocation;
        let mut inputs = Self {
            plan,
            noted: SystemTime::now(),
            tools: BTreeMap::new(),
            files: BTreeMap::new(),
            certain: Vec::new(),
        };
        inputs.add_tools();
        let libraries = plan.tool_steps().flat_map(|step| libraries::paths(invocation, step));
        for file in Options::of(invocation).files.into_iter().chain(libraries) {
            inputs.files.extend(versioned(&file));
            inputs.certain.push(file);
        }
        let is_output = |name: &str| plan.steps.iter().any(|step| step.output() == Some(name));
        for word in plan.tool_steps().flat_map(|step| &step.arguments) {
            // A file may follow an option, as in `-Wp,@flags` or `--name=file`.
            for name in word.split(['=', ',', '@']).chain([word.as_str()]) {
                let file = invocation.locate(name);
                if file.is_file() && !is_output(name) {
                    inputs.files.extend(versioned(&file));
                    inputs.certain.extend(invocation.has_argument(name).then_some(file));
                }
            }
        }
        inputs
    }

    fn add_tools(&mut self) {
        let (plan, invocation) = (self.plan, &self.plan.invocation);
        let path = invocation.variable("PATH").unwrap_or_default();
        self.add_program(Path::new(invocation.program()), &path);

        let path = plan.setting("PATH").map_or(&*path, OsStr::new);
        for step in plan.tool_steps() {
            self.add_program(Path::new(&step.program), path);
        }
        // The command's own program may be a wrapper around this one.
        if let Some(folder) = plan.setting("_HERE_").map(|folder| invocation.locate(folder)) {
            self.add_tool(folder.join("nvcc").with_extension(env::consts::EXE_EXTENSION));
            self.add_tool(folder.join("nvcc.profile"));
        }
        if let Some(folder) = plan.setting("NVVMIR_LIBRARY_DIR") {
            self.add_tool(invocation.locate(folder).join("libdevice.10.bc"));
        }
    }

    /// Looks for `program` as a shell would.
    fn add_program(&mut self, program: &Path, path: &OsStr) {
        let is_bare = program.components().count() == 1;
        let folders = if is_bare { env::split_paths(path).collect() } else { vec![PathBuf::new()] };
        for folder in folders {
            let mut place = self.plan.invocation.locate(folder.join(program));
            if place.extension().is_none() {
                place.set_extension(env::consts::EXE_EXTENSION);
            }
            self.add_tool(place.clone());
            if is_program(&place) {
                return;
            }
        }
    }

    fn add_tool(&mut self, place: PathBuf) {
        self.tools.extend(versioned(&place));
        self.certain.push(place);
    }

    /// In a build script, after the command: asks to be run again when anything changes that it has
    /// depended on. `preprocessed` is the text that it has compiled.
    pub fn watch(&self, preprocessed: &[Vec<u8>]) {
        if !is_build_script() {
            return;
        }
        for variable in [&VARIABLES[..], &options::VARIABLES, &headers::VARIABLES].concat() {
            cargo::watch_variable(variable);
        }
        // A step names the files that it writes too, and those have changed by now.
        let read = self.files.iter().filter(|(file, version)| version.is_current(file));
        let files = read.map(|(file, _)| file).chain(&self.certain).cloned();
        let files: Vec<_> = files.chain(headers::paths(self.plan, preprocessed)).collect();
        // Cargo would miss a file that was moved in with an old date, after nvcc had read the last.
        if files.iter().any(|file| is_changed_since(file, self.noted)) {
            cargo::run_again();
        }
        cargo::watch(files);
    }
}

fn versioned(file: &Path) -> Option<(PathBuf, Version)> {
    Some((file.to_owned(), Version::of(file)?))
}
