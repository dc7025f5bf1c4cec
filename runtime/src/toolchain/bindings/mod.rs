//! From `.cu` files or compiled ones to a module of bindings.

mod architecture;
mod compile;
mod obstacles;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use compile::Compiler;

use super::cargo;
use super::warning::warn;
use crate::error::{Error, Result};
use crate::generate::bindings::{self, Choices, Embedding, File};
use crate::image::Signatures;
use crate::image::ptx::source;
use crate::image::target::{is_binary, is_loadable};
use crate::system::{file, parallel};

/// Generates Rust from kernels, so that a launch with the wrong arguments does not compile.
///
/// In `build.rs`:
///
/// ```no_run
/// fn main() -> device_repr::Result<()> {
///     device_repr::Bindings::new().file("src/sph.cu").build("sph")
/// }
/// ```
///
/// The program then includes the module with [`include_bindings!`](crate::include_bindings). It has a
/// struct of named arguments for each kernel, and a Rust type for each C++ type that they use. Its type
/// `SafeKernels` has a method for each kernel that can be bounds-checked, and `Kernels` an `unsafe` one
/// for every kernel.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Bindings {
    inputs: Vec<Input>,
    nvcc_args: Vec<OsString>,
    include_from: Option<String>,
    choices: Choices,
}

#[derive(Clone, Debug)]
struct Input {
    path: PathBuf,
    /// The contents, if they were given and are not to be read from `path`.
    bytes: Option<Vec<u8>>,
}

impl Input {
    fn is_source(&self) -> bool {
        self.bytes.is_none() && self.path.extension().is_some_and(|ending| ending == "cu")
    }

    fn is_compiled_file(&self) -> bool {
        self.bytes.is_none() && !self.is_source()
    }
}

impl Bindings {
    /// Bindings for no files yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a `.cu` file, which nvcc will compile, or the PTX, cubin or fatbin of a build of your own.
    ///
    /// nvcc is the one that `DEVICE_REPR_NVCC` names, or else the first on the `PATH`, in
    /// `CUDA_HOME`, in `CUDA_PATH` or in `/usr/local/cuda`. A file of your own gives full bindings
    /// if `device-repr nvcc` or [`toolchain::nvcc`](crate::toolchain::nvcc) has built it.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        self.inputs.push(Input { path: path.as_ref().to_owned(), bytes: None });
        self
    }

    /// [`file`](Self::file) for each of `paths`. All go into one module, and share their types.
    pub fn files(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        paths.into_iter().fold(self, Self::file)
    }

    /// Adds PTX, a cubin or a fatbin that is in memory. `name` stands for a file's name.
    pub fn image(mut self, name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.inputs.push(Input { path: name.into(), bytes: Some(bytes.into()) });
        self
    }

    /// Adds arguments for nvcc, such as `-Iinclude` or `--use_fast_math`.
    ///
    /// Without an `-arch` or a `-gencode` among them, the architecture is the one that the
    /// environment variable `CUDA_COMPUTE_CAP` names, or else that of this machine's oldest GPU, or
    /// else `sm_75`. A build for another target does not look at this machine's GPUs. The result is
    /// PTX, which also runs on every later GPU. With `-gencode`, `-arch=all` or `-fatbin` it is a
    /// fatbin.
    pub fn nvcc_args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.nvcc_args.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Uses your own type, such as `crate::Params`, in place of the one generated for `cpp_name`.
    ///
    /// It has `#[derive(Clone, Copy, Debug, DeviceRepr)]`, and is `pub`. Its size and any known
    /// alignment are asserted at compile time. Its fields are checked by `Kernels::load`, and by a test in the bindings that
    /// needs no GPU.
    pub fn replace_type(mut self, cpp_name: &str, rust_path: &str) -> Self {
        self.choices.own_types.push((cpp_name.to_owned(), rust_path.to_owned()));
        self
    }

    /// Makes the enum `cpp_name` an integer with named constants, which takes any value and has `|`.
    /// An enum whose values are plainly flags, such as 1, 2 and 4, becomes one without this.
    pub fn flag_enum(mut self, cpp_name: &str) -> Self {
        self.choices.flag_enums.push(cpp_name.to_owned());
        self
    }

    /// Adds a generic method `name` for kernels that differ only in types:
    /// `family("affine", ["affine_*"])`. One `*` in a kernel's name stands for any text. The
    /// instances of a template get such a method without this.
    pub fn family(
        mut self,
        name: &str,
        kernels: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.choices
            .families
            .push((name.to_owned(), kernels.into_iter().map(Into::into).collect()));
        self
    }

    /// Makes [`generate`](Self::generate) refer to each compiled file with `include_bytes!`, and not
    /// copy it into the module. `folder` leads from the module's file to where those files lie.
    pub fn include_from(mut self, folder: &str) -> Self {
        self.include_from = Some(folder.to_owned());
        self
    }

    /// In a build script: compiles what has changed, and writes the module `name` for
    /// [`include_bindings!`](crate::include_bindings).
    ///
    /// Cargo is told to run the script again when a file, a header, an option or a compiler changes. A
    /// kernel that cannot be bound is left out, with a warning that says why.
    ///
    /// # Errors
    ///
    /// Outside a build script, and as for [`generate`](Self::generate).
    pub fn build(&self, name: &str) -> Result<()> {
        let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
        if !name.chars().all(is_in_name) || !name.starts_with(|c: char| !c.is_numeric()) {
            let problem = format!(
                "{name:?} cannot be the name of a Rust module; give `build` one such as \"kernels\""
            );
            return Err(Error::Bindings { problem });
        }
        let Some(out) = env::var_os("OUT_DIR") else {
            let problem = "OUT_DIR is not set, so this is no build script; call `build` from \
                           build.rs, or call `generate` to get the module as text";
            return Err(Error::Bindings { problem: problem.to_owned() });
        };
        let folder = Path::new(&out).join("device-repr");
        let images = folder.join(name);
        fs::create_dir_all(&images).map_err(|error| cannot_write(&images, &error))?;

        let code =
            self.module(self.read_all(Some(&images))?, Some(&images), |position, bytes| {
                let copy = format!("{name}/{position}.image");
                write_if_changed(&folder.join(&copy), &bytes)?;
                Ok(Embedding::Include(copy))
            })?;
        let module = format!("{name}.rs");
        write_if_changed(&folder.join(&module), code.as_bytes())?;
        println!("cargo:rustc-env=DEVICE_REPR_BINDINGS_{name}={module}");
        Ok(())
    }

    /// The module as text, for those who check it in. It holds a copy of the compiled code, unless
    /// [`include_from`](Self::include_from) is set. Warnings go to the `log` crate.
    ///
    /// # Errors
    ///
    /// If a file cannot be compiled or read, if a name that was given matches nothing in the files, or
    /// if two files that are to be included have one name.
    pub fn generate(&self) -> Result<String> {
        let contents = self.read_all(None)?;
        if self.include_from.is_some() {
            self.check_names_differ(&contents)?;
        }
        self.module(contents, None, |position, bytes| {
            let input = &self.inputs[position];
            Ok(match &self.include_from {
                Some(folder) if input.is_compiled_file() => {
                    let file = input.path.file_name().unwrap_or_default().to_string_lossy();
                    Embedding::Include(format!("{}/{file}", folder.trim_end_matches('/')))
                }
                _ if is_binary(&bytes) => Embedding::Bytes(bytes),
                _ => Embedding::Text(source::text(&bytes)?.to_owned()),
            })
        })
    }

    /// Checks that no two of the files, which have these `contents`, would be included as one.
    fn check_names_differ(&self, contents: &[Vec<u8>]) -> Result<()> {
        let mut by_name = HashMap::new();
        let files = self.inputs.iter().zip(contents).filter(|(input, _)| input.is_compiled_file());
        for (Input { path, .. }, bytes) in files {
            if let Some((other, its_bytes)) = by_name.insert(path.file_name(), (path, bytes))
                && its_bytes != bytes
            {
                let problem = format!(
                    "`{}` and `{}` have one name, so they cannot both be included from one folder; \
                     rename one, or let the module hold copies",
                    other.display(),
                    path.display()
                );
                return Err(Error::Bindings { problem });
            }
        }
        Ok(())
    }

    /// The module for inputs with these `contents`. `embed` gets the position and the bytes of each.
    fn module(
        &self,
        contents: Vec<Vec<u8>>,
        cache: Option<&Path>,
        embed: impl Fn(usize, Vec<u8>) -> Result<Embedding>,
    ) -> Result<String> {
        let mut files = Vec::new();
        for (position, (input, bytes)) in self.inputs.iter().zip(contents).enumerate() {
            let signatures = signatures(input, &bytes)?;
            let obstacles = obstacles::find(&input.path, &bytes, signatures.kernels(), cache)?;
            let (path, embedding) = (input.path.clone(), embed(position, bytes)?);
            files.push(File { path, position, signatures, obstacles, embedding });
        }
        let (code, warnings) = bindings::generate(&files, &self.choices)?;
        warnings.iter().for_each(|warning| warn(warning));
        Ok(code)
    }

    /// The compiled code of each input. What nvcc writes is kept in the folder `cache`.
    fn read_all(&self, cache: Option<&Path>) -> Result<Vec<Vec<u8>>> {
        if self.inputs.is_empty() {
            let problem = "the bindings have no kernels; name a `.cu` or `.ptx` file with `file`";
            return Err(Error::Bindings { problem: problem.to_owned() });
        }
        for input in self.inputs.iter().filter(|input| input.bytes.is_none()) {
            cargo::watch([input.path.clone()]);
            if !input.path.is_file() {
                let problem = format!(
                    "`{}` is not a file; in a build script, a path starts at the folder of Cargo.toml",
                    input.path.display()
                );
                return Err(Error::Bindings { problem });
            }
        }
        let has_source = self.inputs.iter().any(Input::is_source);
        let compiler = has_source.then(|| Compiler::find(&self.nvcc_args)).transpose()?;
        // Cargo tells a build script how many jobs it may run.
        let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok());
        parallel::map(jobs.unwrap_or(usize::MAX), &self.inputs, |input| match &compiler {
            Some(compiler) if input.is_source() => compiler.compile(&input.path, cache),
            _ => input.bytes.clone().map_or_else(|| read(&input.path), Ok),
        })
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::File::open(path).and_then(Signatures::read_image).map_err(|error| Error::Bindings {
        problem: format!("`{}` cannot be read: {error}", path.display()),
    })
}

fn signatures(input: &Input, bytes: &[u8]) -> Result<Signatures> {
    let path = input.path.display();
    if is_binary(bytes) && !is_loadable(bytes) {
        let problem = format!(
            "`{path}` is an object file or a library, which the driver cannot load; give the PTX or \
             the fatbin, which `nvcc -ptx` or `nvcc -fatbin` writes"
        );
        return Err(Error::Bindings { problem });
    }
    Signatures::from_image(bytes)
        .map_err(|error| Error::Bindings { problem: format!("`{path}`: {error}") })
}

/// Leaves a file alone that has these contents, so that rustc does not take it for changed.
fn write_if_changed(path: &Path, contents: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents) {
        return Ok(());
    }
    file::write(path, contents).map_err(|error| cannot_write(path, &error))
}

fn cannot_write(path: &Path, error: &std::io::Error) -> Error {
    Error::Bindings { problem: format!("`{}` cannot be written: {error}", path.display()) }
}
