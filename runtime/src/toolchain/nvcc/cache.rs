//! The last output for one source, which serves for as long as its key stays the same.
//!
//! Nothing here guesses which headers a source includes. The key is made of the preprocessed text, of
//! the steps that nvcc lists, and of the tools that take those steps.
//!
//! An entry is one file: a hash of the key and of the rest, nvcc's warnings, a NUL, and the output. So
//! no interruption and no second build can pair an output with another's key, and a file that is
//! missing or damaged only costs a compilation.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use super::inputs::Inputs;
use super::invocation::Invocation;
use super::plan::{Kind, Plan, TEMPORARY};
use super::{read, run};
use crate::error::Result;
use crate::system::file;

/// Settings that differ between an editor and a shell. The key has the tools that they lead to.
const SEARCH_PATHS: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

/// What nvcc has made of one source.
pub(in crate::toolchain) struct Compiled {
    pub image: Vec<u8>,
    pub warnings: String,
    /// The text that it has compiled, for each architecture.
    pub preprocessed: Vec<Vec<u8>>,
}

/// What `command` makes of `source`, in `output`. It runs only if the cache `folder` lacks that.
pub(in crate::toolchain) fn compile(
    command: &Command,
    source: &Path,
    output: &Path,
    folder: Option<&Path>,
) -> Result<Compiled> {
    let plan = Plan::ask(Invocation::new(command))?;
    let inputs = Inputs::of(&plan);
    // Two sources may have one name, so the entry's comes from the whole path.
    let entry = folder.map(|folder| folder.join(format!("{:016x}.compiled", hash(source))));
    let cache = entry.and_then(|entry| Cache::new(entry, &inputs, output));
    if let Some(compiled) = cache.as_ref().and_then(Cache::read) {
        return Ok(compiled);
    }
    let (built, warnings) = run(&inputs)?;
    let image = read(output)?;
    // The key is of the text that nvcc has compiled, which a source that was saved meanwhile no
    // longer gives. An output without types is not kept, since the next try may get them.
    if let Some(cache) = cache.filter(|_| built.why_untyped.is_none()) {
        cache.write(&built.preprocessed, &warnings, &image);
    }
    Ok(Compiled { image, warnings, preprocessed: built.preprocessed })
}

/// The text that `command` would compile. `None` if its preprocessor fails, or cannot run alone.
pub(in crate::toolchain) fn preprocessed(command: &Command) -> Result<Option<Vec<Vec<u8>>>> {
    let plan = Plan::ask(Invocation::new(command))?;
    let can_run = plan.steps.iter().all(|step| step.kind != Kind::Expanded);
    Ok(can_run.then(|| preprocess(&plan)).flatten().filter(|texts| !texts.is_empty()))
}

struct Cache<'a> {
    entry: PathBuf,
    inputs: &'a Inputs<'a>,
    /// The part of the key that is known before any source is preprocessed.
    setup: u64,
}

impl<'a> Cache<'a> {
    /// The name of `output` is no part of the key. `None` if nvcc does not say how it makes that, or
    /// leaves part of a step to its shell.
    fn new(entry: PathBuf, inputs: &'a Inputs, output: &Path) -> Option<Self> {
        let plan = inputs.plan;
        let is_known = plan.steps.iter().all(|s| matches!(s.kind, Kind::Literal | Kind::Removal));
        if plan.compilations().next().is_none() || !is_known {
            return None;
        }
        let output = output.to_str()?;
        let settings = plan.environment.iter().filter(|(name, _)| !SEARCH_PATHS.contains(&&**name));
        let steps = plan.steps.iter().map(|step| {
            let words = step.arguments.iter().map(|word| same_in_each_run(word, output));
            (&step.program, Vec::from_iter(words))
        });
        let files = inputs.files.keys().map(|file| fs::read(file).ok().map(hash));
        let files: Vec<_> = files.collect::<Option<_>>()?;
        let command = (Vec::from_iter(settings), Vec::from_iter(steps));
        Some(Self { entry, inputs, setup: hash((this_program()?, &inputs.tools, command, files)) })
    }

    /// The warnings and the output, if they are current. Cargo is then told all that running the
    /// command would have told it.
    fn read(&self) -> Option<Compiled> {
        let contents = fs::read(&self.entry).ok()?;
        let (seal, rest) = contents.split_first_chunk()?;
        let preprocessed = preprocess(self.inputs.plan)?;
        if *seal != self.seal(&preprocessed, rest)? {
            return None;
        }
        self.inputs.watch(&preprocessed);
        let end = memchr::memchr(0, rest)?;
        let warnings = String::from_utf8_lossy(&rest[..end]).into_owned();
        Some(Compiled { image: rest[end + 1..].to_owned(), warnings, preprocessed })
    }

    fn write(&self, preprocessed: &[Vec<u8>], warnings: &str, image: &[u8]) {
        let rest = [warnings.replace('\0', "").as_bytes(), &[0], image].concat();
        if let Some(seal) = self.seal(preprocessed, &rest) {
            let _ = file::write(&self.entry, &[&seal[..], &rest].concat());
        }
    }

    /// `None` if a tool or a file has changed since it was noted, so that nobody knows which version
    /// was used.
    fn seal(&self, preprocessed: &[Vec<u8>], rest: &[u8]) -> Option<[u8; 8]> {
        let mut files = self.inputs.tools.iter().chain(&self.inputs.files);
        let is_current = files.all(|(file, version)| version.is_current(file));
        is_current.then(|| hash((self.setup, preprocessed, rest)).to_le_bytes())
    }
}

/// The text that the command would compile now. `None` if the preprocessor fails.
fn preprocess(plan: &Plan) -> Option<Vec<Vec<u8>>> {
    let text = |file| {
        let mut step = plan.steps.iter().find(|step| step.output() == Some(file))?.clone();
        // Without `-o`, the text comes on standard output.
        step.remove("-o")?;
        let output = plan.command(&step).output().ok()?;
        output.status.success().then_some(output.stdout)
    };
    plan.preprocessed_files().map(text).collect()
}

/// The size and date of the running program. It holds device-repr, and any other build of that may
/// attach other types, whatever its version number. Its inode changes whenever cargo links it anew.
pub(in crate::toolchain) fn this_program() -> Option<(u64, SystemTime)> {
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

pub(in crate::toolchain) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
