//! The files that the user names, and their compiled code.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::compile::Compiler;
use super::instances::{self, Instance, Source, TemplateId};
use super::templates::{self, Files};
use super::wrapper;
use crate::error::{Error, Result};
use crate::generate::bindings::KernelTemplate;
use crate::image::Signatures;
use crate::system::parallel;
use crate::toolchain::cargo;
use crate::toolchain::nvcc::warnings;

#[derive(Clone, Debug)]
pub(super) struct Input {
    pub path: PathBuf,
    /// The contents, if they were given and are not to be read from `path`.
    pub bytes: Option<Vec<u8>>,
}

impl Input {
    fn is_source(&self) -> bool {
        self.bytes.is_none() && self.path.extension().is_some_and(|ending| ending == "cu")
    }

    pub fn is_compiled_file(&self) -> bool {
        self.bytes.is_none() && !self.is_source()
    }
}

/// The compiled code of an input. Only a source has the rest.
#[derive(Default)]
pub(super) struct Contents {
    pub bytes: Vec<u8>,
    /// The user's templates.
    pub templates: Vec<KernelTemplate>,
    /// The templates of the instances that were added to it.
    pub requested: Vec<KernelTemplate>,
    warnings: String,
}

/// Reads or compiles each of `inputs`. What nvcc writes is kept in the folder `cache`.
pub(super) fn read_all(
    inputs: &[Input],
    nvcc_args: &[OsString],
    instances: &[String],
    cache: Option<&Path>,
) -> Result<Vec<Contents>> {
    check_and_watch(inputs)?;
    let ids: Vec<_> = instances.iter().map(|id| TemplateId::parse(id)).collect::<Result<_>>()?;
    let has_source = inputs.iter().any(Input::is_source);
    let compiler = has_source.then(|| Compiler::find(nvcc_args)).transpose()?;
    let mut ways = resolve_all(&ids, inputs, compiler.as_ref())?;
    let all = loop {
        let instances = Vec::from_iter(ways.iter().map(|ways| &ways[0]));
        match parallel::map(jobs(), inputs, |input| {
            read_one(input, compiler.as_ref(), &instances, cache)
        }) {
            Err(Error::Compiler { problem }) if give_up_refused(&mut ways, &problem) => {}
            outcome => break outcome?,
        }
    };
    let messages = Vec::from_iter(all.iter().map(|contents| contents.warnings.as_str()));
    warnings::show(&messages.join("\n"), Path::new(""));
    Ok(all)
}

/// Compiles `input` with those of `instances` that it is to make, or reads it if it is no source.
fn read_one(
    input: &Input,
    compiler: Option<&Compiler>,
    instances: &[&Instance],
    cache: Option<&Path>,
) -> Result<Contents> {
    let Some(compiler) = compiler.filter(|_| input.is_source()) else {
        let bytes = input.bytes.clone().map_or_else(|| read(&input.path), Ok)?;
        return Ok(Contents { bytes, ..Contents::default() });
    };
    let own = Vec::from_iter(instances.iter().copied().filter(|it| it.source == input.path));
    let compiled = compiler.compile(&input.path, &own, cache)?;
    Ok(Contents {
        bytes: compiled.image,
        templates: templates::find(&compiled.preprocessed, Files::Users),
        requested: own.iter().map(|instance| instance.template.clone()).collect(),
        warnings: compiled.warnings,
    })
}

/// Drops the first of the `ways` of each instance that nvcc's `messages` refuse. Returns whether
/// there is any, and each has another way.
fn give_up_refused(ways: &mut [Vec<Instance>], messages: &str) -> bool {
    let refused = ways.iter_mut().filter(|ways| wrapper::is_refused(&ways[0], messages));
    let mut refused = Vec::from_iter(refused);
    refused.iter_mut().for_each(|ways| drop(ways.remove(0)));
    !refused.is_empty() && refused.iter().all(|ways| !ways.is_empty())
}

fn check_and_watch(inputs: &[Input]) -> Result<()> {
    if inputs.is_empty() {
        let problem = "the bindings have no kernels; name a `.cu` or `.ptx` file with `file`";
        return Err(Error::Bindings { problem: problem.to_owned() });
    }
    for input in inputs.iter().filter(|input| input.bytes.is_none()) {
        if cfg!(unix) && input.is_source() {
            check_for_shell(&input.path)?;
        }
        cargo::watch([input.path.clone()]);
        if !input.path.is_file() {
            let problem = format!(
                "`{}` is not a file; in a build script, a path starts at the folder of Cargo.toml",
                input.path.display()
            );
            return Err(Error::Bindings { problem });
        }
    }
    Ok(())
}

/// nvcc gives a shell the path of a `source` and its real path, each between double quotes. It opens
/// only the first, so the second has only to run no command.
fn check_for_shell(source: &Path) -> Result<()> {
    let real = fs::canonicalize(source).unwrap_or_default();
    let path = if source.to_string_lossy().contains(['"', '$', '`', '\\', '\n', '\r']) {
        source
    } else if ["\"", "`", "$("].iter().any(|part| real.to_string_lossy().contains(part)) {
        &real
    } else {
        return Ok(());
    };
    let problem = format!(
        "nvcc cannot compile {path:?}; give it a path without a double quote, a backquote, a \
         backslash, `$` or a line break"
    );
    Err(Error::Bindings { problem })
}

/// The ways to make each of `ids`.
fn resolve_all<'a>(
    ids: &'a [TemplateId],
    inputs: &'a [Input],
    compiler: Option<&Compiler>,
) -> Result<Vec<Vec<Instance<'a>>>> {
    let paths = inputs.iter().filter(|input| input.is_source()).map(|input| &*input.path);
    let sources = match compiler.filter(|_| !ids.is_empty()) {
        Some(compiler) => parallel::map(jobs(), &Vec::from_iter(paths), |&path| {
            Ok(Source::new(path, compiler.preprocess(path)?))
        })?,
        None => Vec::new(),
    };
    ids.iter().zip(1..).map(|(id, number)| instances::resolve(id, number, &sources)).collect()
}

/// How many compilers may run at once. Cargo tells that to a build script.
fn jobs() -> usize {
    env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()).unwrap_or(usize::MAX)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::File::open(path).and_then(Signatures::read_image).map_err(|error| Error::Bindings {
        problem: format!("`{}` cannot be read: {error}", path.display()),
    })
}
