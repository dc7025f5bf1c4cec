//! From `.cu` files or compiled ones to a module of bindings.

mod architecture;
mod compile;
mod inputs;
mod instances;
mod obstacles;
mod templates;
mod wrapper;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::{env, fs};

use inputs::{Contents, Input};

use super::warning::warn;
use crate::error::{Error, Result};
use crate::generate::bindings::checkable::Obstacles;
use crate::generate::bindings::{self, Choices, Embedding, File};
use crate::image::Signatures;
use crate::image::ptx::source;
use crate::image::target::{is_binary, is_loadable};
use crate::system::file;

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
///
/// # On docs.rs
///
/// docs.rs has no nvcc, so give it a copy of the module. Write that before you publish, with the
/// options that match your build script's:
///
/// ```sh
/// device-repr bindings src/sph.cu -o src/sph.rs
/// ```
///
/// ```no_run
/// // build.rs
/// fn main() -> device_repr::Result<()> {
///     println!("cargo:rustc-check-cfg=cfg(no_nvcc)");
///     println!("cargo:rerun-if-env-changed=DOCS_RS");
///     if std::env::var_os("DOCS_RS").is_some() {
///         println!("cargo:rustc-cfg=no_nvcc");
///         return Ok(());
///     }
///     device_repr::Bindings::new().file("src/sph.cu").build("sph")
/// }
/// ```
///
/// ```ignore
/// // src/lib.rs
/// #[cfg(no_nvcc)]
/// pub mod sph;
/// #[cfg(not(no_nvcc))]
/// device_repr::include_bindings!(pub mod sph);
/// ```
///
/// `DOCS_RS=1 cargo doc` tries it. `cfg(docsrs)` would not do, since that is not set while docs.rs
/// builds your crate as another's dependency.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Bindings {
    inputs: Vec<Input>,
    nvcc_args: Vec<OsString>,
    instances: Vec<String>,
    include_from: Option<String>,
    choices: Choices,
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
    ///
    /// On Windows, the host compiler gets `/Zc:preprocessor`, which CUB, Thrust and libcu++ need
    /// from CUDA 13.2. To keep its traditional preprocessor, add `-Xcompiler=/Zc:preprocessor-`.
    pub fn nvcc_args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.nvcc_args.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Makes instances of `__global__` templates, with no change to the files. A template has a
    /// kernel only for each of its instances, and the build warns of a template of yours that has
    /// none. Overloads count as one template for that warning.
    ///
    /// ```no_run
    /// device_repr::Bindings::new()
    ///     .file("src/train.cu")
    ///     .instances(["adamw<__nv_bfloat16, float>", "optim::norm<floatX, 256>"])
    ///     .build("train")?;
    /// # Ok::<(), device_repr::Error>(())
    /// ```
    ///
    /// Each is a template's name and its arguments, and nothing else. The name needs only the
    /// namespaces that tell it from others. The arguments are read as at the end of the `.cu` file,
    /// so they can use its typedefs and macros. Give each that has no default.
    ///
    /// The instance is made in the `.cu` file that defines or includes the template. If several
    /// include it, that is the first one which knows the names in the arguments. It does no harm to
    /// name an instance twice, or one that this file makes itself.
    pub fn instances(mut self, instances: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.instances.extend(instances.into_iter().map(Into::into));
        self
    }

    /// Gives bindings only to the kernels that fit one of `patterns`, and to the types that they
    /// use: `kernels(["step", "blur_*"])`. Variables keep theirs, and the compiled code is embedded
    /// whole.
    ///
    /// A pattern is a kernel's name in C++, with or without its namespaces, or the method's name
    /// that it has when all are chosen. One `*` stands for any text. A template's name stands for
    /// all its instances, and there is no warning of a template that no pattern names. Each pattern
    /// must fit a kernel.
    ///
    /// Without any pattern, all kernels get bindings except those of CUB, Thrust and libcu++, which
    /// CUDA's headers add to a file. A pattern brings those back, and `"*"` chooses every kernel.
    pub fn kernels(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.choices.kernels.extend(patterns.into_iter().map(Into::into));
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
    ///
    /// If such a file is rebuilt and the module is not, each launch is checked against the new file. A
    /// kernel or a variable is also an error at its first use if the module has the wrong parameter
    /// names, bit-fields, enum values or default values for it.
    pub fn include_from(mut self, folder: &str) -> Self {
        self.include_from = Some(folder.to_owned());
        self
    }

    /// In a build script: compiles what has changed, and writes the module `name` for
    /// [`include_bindings!`](crate::include_bindings).
    ///
    /// Cargo is told to run the script again when a file, a header, an option or a compiler
    /// changes. Files are compiled side by side, and each only if its preprocessed text, nvcc's
    /// steps, the compilers or the script itself have changed.
    ///
    /// A kernel that cannot be bound is left out, with a warning that says why. Each of nvcc's
    /// warnings is given once, on one line with all its places.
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
                write_if_changed(&folder.join(&copy), bytes)?;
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
    /// If a file cannot be compiled or read, if a name that was given matches nothing in the files,
    /// if an instance is malformed or fits several templates, or if two files that are to be
    /// included have one name.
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
                _ if is_binary(bytes) => Embedding::Bytes(bytes.to_owned()),
                _ => Embedding::Text(source::text(bytes)?.to_owned()),
            })
        })
    }

    /// Checks that no two of the files, which have these `contents`, would be included as one.
    fn check_names_differ(&self, contents: &[Contents]) -> Result<()> {
        let mut by_name = HashMap::new();
        let files = self.inputs.iter().zip(contents).filter(|(input, _)| input.is_compiled_file());
        for (Input { path, .. }, Contents { bytes, .. }) in files {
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
        contents: Vec<Contents>,
        cache: Option<&Path>,
        embed: impl Fn(usize, &[u8]) -> Result<Embedding>,
    ) -> Result<String> {
        let mut files = Vec::new();
        for (position, (input, contents)) in self.inputs.iter().zip(&contents).enumerate() {
            files.push(File {
                path: input.path.clone(),
                position,
                signatures: signatures(input, &contents.bytes)?,
                chosen: Vec::new(),
                obstacles: Obstacles::default(),
                templates: contents.templates.clone(),
                requested: contents.requested.clone(),
                embedding: embed(position, &contents.bytes)?,
            });
        }
        bindings::choose(&mut files, &self.choices)?;
        for (file, Contents { bytes, .. }) in files.iter_mut().zip(&contents) {
            file.obstacles = obstacles::find(&file.path, bytes, &file.chosen, cache)?;
        }
        let (code, warnings) = bindings::generate(&files, &self.choices)?;
        warnings.iter().for_each(|warning| warn(warning));
        Ok(code)
    }

    fn read_all(&self, cache: Option<&Path>) -> Result<Vec<Contents>> {
        inputs::read_all(&self.inputs, &self.nvcc_args, &self.instances, cache)
    }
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
