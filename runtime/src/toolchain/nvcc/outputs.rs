//! The files that an nvcc command writes, and how to keep unfinished ones from looking finished.

use std::fs;
use std::path::PathBuf;

use super::plan::{Kind, Plan, Step, TEMPORARY};
use crate::system::file;
use crate::system::metadata::{self, Version};

/// The files that a command is about to write.
pub(super) struct Outputs(Vec<Output>);

struct Output {
    path: PathBuf,
    /// The version that was there before the command.
    earlier: Option<Version>,
    /// That of the step which writes it.
    #[cfg_attr(not(all(feature = "cli", target_os = "linux")), expect(dead_code))]
    kind: Kind,
}

impl Output {
    fn is_written(&self) -> bool {
        Version::of(&self.path) != self.earlier
    }
}

impl Outputs {
    pub fn of(plan: &Plan) -> Self {
        let output = |step: &Step| {
            let name = step.output().filter(|&name| name != "-" && !name.contains(TEMPORARY))?;
            let path = Some(plan.invocation.locate(name)).filter(|path| !file::is_stream(path))?;
            Some(Output { earlier: Version::of(&path), path, kind: step.kind })
        };
        Self(plan.steps.iter().filter_map(output).collect())
    }

    /// Removes the unfinished work of `process`. An earlier build's output stays if it is untouched.
    #[cfg(all(feature = "cli", target_os = "linux"))]
    pub fn remove_what_was_written_by(&self, process: u32) {
        // Without its dependency file, make would take such an output for up to date.
        let one_stays =
            self.0.iter().any(|output| output.earlier.is_some() && !output.is_written());
        for output in &self.0 {
            if output.is_written() && !(output.kind == Kind::Dependencies && one_stays) {
                file::remove(&output.path);
            }
            file::remove_replacements(&output.path, process);
        }
    }

    /// Runs `finish` while all that nvcc has written is dated back. If this process is killed
    /// meanwhile, a build system then sees that the outputs are still to be made.
    pub fn backdated_during<T>(&self, finish: impl FnOnce() -> T) -> T {
        let mut backdated = Vec::new();
        for Output { path: file, .. } in self.0.iter().filter(|output| output.is_written()) {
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
