//! A key that two nvcc commands share only if they give the same output.
//!
//! Nothing here guesses which headers a source includes. The key is made of the preprocessed text,
//! which is all that the device compiler reads of them, of the steps that nvcc lists, and of the
//! tools that take those steps.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use super::inputs::Inputs;
use super::invocation::Invocation;
use super::plan::{Plan, Step, TEMPORARY};

/// Settings that differ between an editor and a shell. The key has the tools that they lead to.
const SEARCH_PATHS: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

pub(in crate::toolchain) struct Recipe<'a> {
    invocation: Invocation<'a>,
    plan: Plan,
    inputs: Inputs,
    /// The part of the key that is known before any source is preprocessed.
    setup: DefaultHasher,
}

impl<'a> Recipe<'a> {
    /// How `command` makes `output`, whose name is no part of the key. `None` if nvcc does not say,
    /// or leaves part of a step to its shell.
    pub fn ask(command: &'a Command, output: &Path) -> Option<Self> {
        let invocation = Invocation::new(command);
        let plan = Plan::ask(&invocation).ok()?;
        if plan.compilations().next().is_none() || !plan.steps.iter().all(|step| step.is_literal) {
            return None;
        }
        let inputs = Inputs::of(&invocation, &plan);

        let mut setup = DefaultHasher::new();
        (this_program()?, &inputs.tools).hash(&mut setup);
        for setting in plan.environment.iter().filter(|(name, _)| !SEARCH_PATHS.contains(&&**name))
        {
            setting.hash(&mut setup);
        }
        let output = output.to_str()?;
        for step in &plan.steps {
            let words = step.arguments.iter().map(|word| same_in_each_run(word, output));
            (&step.program, words.collect::<Vec<_>>()).hash(&mut setup);
        }
        for file in inputs.files.keys() {
            fs::read(file).ok()?.hash(&mut setup);
        }
        Some(Self { invocation, plan, inputs, setup })
    }

    /// The text that the command would compile now. `None` if the preprocessor fails.
    pub fn preprocess(&self) -> Option<Vec<Vec<u8>>> {
        let text = |file| {
            let step = self.plan.steps.iter().find(|step| step.output() == Some(file))?;
            let mut step: Step = step.clone();
            // Without `-o`, the text comes on standard output.
            let at = step.arguments.iter().rposition(|word| word == "-o")?;
            step.arguments.drain(at..at + 2);
            let output = self.plan.command(&self.invocation, &step).output().ok()?;
            output.status.success().then_some(output.stdout)
        };
        self.plan.preprocessed_files().map(text).collect()
    }

    /// The key of what the command makes from `preprocessed`. `None` if a tool or a file has changed
    /// since [`ask`](Self::ask), so that nobody knows which version was used.
    pub fn key(&self, preprocessed: &[Vec<u8>]) -> Option<u64> {
        let mut files = self.inputs.tools.iter().chain(&self.inputs.files);
        let mut key = self.setup.clone();
        preprocessed.hash(&mut key);
        files.all(|(file, version)| version.is_current(file)).then(|| key.finish())
    }

    /// Tells cargo all that running the command would have told it.
    pub fn watch(&self, preprocessed: &[Vec<u8>]) {
        self.inputs.watch(&self.invocation, &self.plan, preprocessed);
    }
}

/// The size and date of the running program. It holds device-repr, and any other build of that may
/// attach other types, whatever its version number. Its inode changes whenever cargo links it anew.
fn this_program() -> Option<(u64, SystemTime)> {
    let program = env::current_exe().and_then(fs::metadata).ok()?;
    Some((program.len(), program.modified().ok()?))
}

/// `word` without the name of the output, and without nvcc's process id in those of temporary files.
fn same_in_each_run(word: &str, output: &str) -> String {
    let word = word.replace(output, "");
    let mut parts = word.split(TEMPORARY);
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |word, part| word + part.trim_start_matches(|c: char| c.is_ascii_hexdigit()))
}
