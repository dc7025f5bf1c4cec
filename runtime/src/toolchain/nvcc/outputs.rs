//! The files that an nvcc command writes, and how to keep unfinished ones from looking finished.

use std::fs;
use std::path::PathBuf;

use super::invocation::Invocation;
use super::metadata::{self, Version};
use super::plan::{Plan, Step, TEMPORARY};
use crate::generate::file;

/// Each file that a command is about to write, with the version that is there now.
#[derive(Default)]
pub(super) struct Outputs(Vec<(PathBuf, Option<Version>)>);

impl Outputs {
    pub fn of(invocation: &Invocation, plan: &Plan) -> Self {
        let named = plan.steps.iter().filter_map(Step::output);
        let lasting = named.filter(|&name| name != "-" && !name.contains(TEMPORARY));
        let files =
            lasting.map(|name| invocation.locate(name)).filter(|path| !file::is_stream(path));
        Self(files.map(|file| (file.clone(), Version::of(&file))).collect())
    }

    /// Those that have been written by now.
    fn written(&self) -> impl Iterator<Item = &PathBuf> {
        let written = self.0.iter().filter(|(file, before)| Version::of(file) != *before);
        written.map(|(file, _)| file)
    }

    /// Removes the unfinished work of `process`. An earlier build's output stays if it is untouched.
    #[cfg(all(feature = "cli", target_os = "linux"))]
    pub fn remove_what_was_written_by(&self, process: u32) {
        for path in self.written() {
            file::remove(path);
        }
        for (path, _) in &self.0 {
            file::remove_replacements(path, process);
        }
    }

    /// Runs `finish` while all that nvcc has written is dated back. If this process is killed
    /// meanwhile, a build system then sees that the outputs are still to be made.
    pub fn backdated_during<T>(&self, finish: impl FnOnce() -> T) -> T {
        let mut backdated = Vec::new();
        for file in self.written() {
            if let Ok(time) = fs::metadata(file).and_then(|file| file.modified())
                && metadata::backdate(file).is_ok()
            {
                backdated.push((file, Version::of(file), time));
            }
        }
        let result = finish();
        for (file, version, time) in backdated {
            if Version::of(file) == version {
                let _ = metadata::set_modified(file, time);
            }
        }
        result
    }
}
