//! What a kernel expects: read from PTX or a binary, mangled names and debug types.

// Without the default features, parts of this room have no caller.
#![cfg_attr(not(all(feature = "binaries", feature = "cudarc")), allow(dead_code))]

mod annotate;
pub(crate) mod architecture;
#[cfg_attr(not(feature = "binaries"), path = "without_binaries.rs")]
pub(crate) mod binary;
mod comment;
mod debug;
pub(crate) mod fingerprint;
pub(crate) mod instance;
mod internal;
mod kernel;
pub(crate) mod known;
pub(crate) mod limits;
pub(crate) mod mangled;
pub(crate) mod names;
pub(crate) mod ptx;
#[cfg(feature = "binaries")]
pub(crate) mod simulated;
pub(crate) mod structure;
mod symbol;
pub(crate) mod target;
mod typed;

use std::sync::{Arc, OnceLock};

pub use annotate::annotate;
#[cfg(feature = "nvcc")]
pub(crate) use annotate::{annotate_with, with_types_array};
pub use kernel::{Parameter, Signature};
pub use ptx::LaunchBounds;
use ptx::{Ptx, source};
pub use symbol::SymbolSignature;
use target::{Contents, Device};
use typed::{Typed, Unreadable};

use crate::error::{Error, Result};
use crate::report::Evidence;

/// The kernels and symbols of one file: PTX, or a binary. It needs no GPU.
///
/// Each kernel gets the best [`Evidence`] that the file has for it. A cubin that was built with
/// `-G` shows every field, but alignments only together with its PTX.
///
/// # Limits
///
/// Reading stops with [`Error::Limit`] as soon as the input passes one of these. They hold for a
/// PTX file, and for each cubin or PTX file in a binary.
///
/// | Input | Limit |
/// |---|---|
/// | size | 1 GiB |
/// | types nested by value, typedefs included | 256 levels |
/// | types, fields and enumerators that parameters and symbols reach | 1,048,576 |
/// | namespaces around those types, counted for each | 4,194,304 |
/// | kernels, functions and variables, where 16 parameters count as one | 4,194,304 |
/// | parameters of one function | 65,536 |
/// | DWARF entries | 16,777,216 |
///
/// A name over 64 KiB is left mangled, and a type over 1 TiB counts as damage.
///
/// A small file must not expand into gigabytes, so these hold too:
///
/// - A binary's code may decompress to 100 times the file's size, or to 1 GiB if that is more.
///   Sizes are checked before anything is decompressed.
/// - Each cubin or PTX file may have one kernel, function or variable for each byte that it is
///   stored in, or 262,144 if that is more. The same goes for its DWARF entries.
/// - A whole binary has that limit on kernels, functions and variables too, by its own size, and at
///   most 4,194,304 of them.
/// - Over all its architectures and modules, a binary may have one type, field or enumerator for
///   each of its bytes, or 1,048,576 if that is more.
#[derive(Clone, Debug)]
pub struct Signatures {
    kernels: Vec<Signature>,
    symbols: Vec<SymbolSignature>,
    contents: Contents,
}

impl Signatures {
    /// Reads PTX, with the types of a `-G` build or of [`annotate`] if it has them.
    ///
    /// The PTX is UTF-8, with or without a byte order mark, CRLF or trailing NULs.
    ///
    /// # Errors
    ///
    /// If the input is not PTX, is malformed or is past a limit. Damaged types are no error: they
    /// are ignored, and every report says so.
    pub fn from_ptx(ptx: impl AsRef<[u8]>) -> Result<Self> {
        Self::new(&Ptx::parse(source::text(ptx.as_ref())?)?)
    }

    /// Reads PTX, a cubin, a fatbin, or the fatbins in an ELF `.o`, `.a` or `.so` file.
    ///
    /// Each kernel is listed once, from the architecture with the best evidence for it. Where its
    /// architectures disagree, its reports say so; [`from_image_for`](Self::from_image_for) picks one.
    ///
    /// Among architectures with equal evidence, the newest counts. A kernel that several modules of
    /// a library share is listed once too. Two that share a name and differ, as `static` kernels
    /// can, are both listed, and [`kernel`](Self::kernel) finds the first.
    ///
    /// Code for link-time optimisation, obfuscated code and entries of a new kind are passed over,
    /// and listed in [`unread`](Self::unread). Windows objects and libraries are not read, though a
    /// cubin or a fatbin that was built on Windows is. The entries of a file of 8 MiB or more are
    /// read on several threads.
    ///
    /// ```no_run
    /// use device_repr::{DevicePointer, Signatures};
    ///
    /// let signatures = Signatures::from_image(std::fs::read("fill.fatbin")?)?;
    /// assert_eq!(signatures.architectures(), ["sm_80", "sm_90", "sm_90 (PTX)"]);
    /// assert!(!signatures.kernel("fill")?.check::<(DevicePointer<f32>, u32)>().is_refused());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`from_ptx`](Self::from_ptx), or [`Error::Binary`] if a binary is damaged, is of a
    /// new format, holds no GPU code that can be read, or the feature `binaries` is off.
    pub fn from_image(image: impl AsRef<[u8]>) -> Result<Self> {
        let image = image.as_ref();
        if target::is_binary(image) { binary::read_all(image) } else { Self::from_ptx(image) }
    }

    /// Reads only the code that the driver would run on a device of this compute capability, such
    /// as `(8, 6)`. A PTX file is read whatever its target.
    ///
    /// That is the newest cubin that the device runs, or else the newest PTX, and of equal ones the
    /// first.
    ///
    /// | Code for | Runs on |
    /// |---|---|
    /// | `sm_80` | 8.0 and later versions 8.x |
    /// | `sm_80 (PTX)` | 8.0 and everything later |
    /// | `sm_100f`, cubin or PTX | 10.0 and later versions 10.x |
    /// | `sm_90a`, cubin or PTX | 9.0 only |
    ///
    /// PTX adds to what a cubin shows only if the cubin was compiled from it, since any other saw
    /// another `__CUDA_ARCH__`. A cubin for `sm_90a` does not say whether it comes from
    /// `compute_90a` or `compute_90`. The first is assumed, unless PTX for `compute_90` comes next
    /// in the fatbin, and then neither counts.
    ///
    /// # Errors
    ///
    /// As for [`from_image`](Self::from_image), or if a binary has no code for such a device.
    pub fn from_image_for(image: impl AsRef<[u8]>, compute_capability: (i32, i32)) -> Result<Self> {
        let image = image.as_ref();
        if !target::is_binary(image) {
            return Self::from_ptx(image);
        }
        Ok(binary::read_for(image, Device::new(compute_capability))?.signatures)
    }

    /// The bytes for [`from_image`](Self::from_image). Of PTX past the limit, these are only as many
    /// as it takes to be refused.
    #[cfg(feature = "bindings")]
    #[doc(hidden)]
    pub fn read_image(mut file: impl std::io::Read) -> std::io::Result<Vec<u8>> {
        use std::io::Read;

        let mut image = Vec::new();
        file.by_ref().take(limits::FILE.most as u64 + 1).read_to_end(&mut image)?;
        if target::is_binary(&image) {
            file.read_to_end(&mut image)?;
        }
        Ok(image)
    }

    pub(crate) fn new(ptx: &Ptx) -> Result<Self> {
        let typed = match comment::read(ptx) {
            Ok(None) => debug::read(ptx, &debug::Lowered::default()),
            from_comment => from_comment,
        };
        Self::with_types(ptx, typed, Evidence::Plain)
    }

    /// `untyped_evidence` is that of a kernel which `typed` does not describe.
    fn with_types(
        ptx: &Ptx,
        typed: Result<Option<Typed>, Unreadable>,
        untyped_evidence: Evidence,
    ) -> Result<Self> {
        let typed = match typed {
            Ok(typed) => typed.unwrap_or_else(|| Typed::none(None)),
            Err(Unreadable::TooLarge(error)) => return Err(*error),
            Err(Unreadable::Damaged(problem)) => Typed::none(Some(format!(
                "the file's types are damaged ({problem}); build it again"
            ))),
        };
        let (types, why_untyped) = (Arc::new(typed.types), typed.why_untyped.map(Arc::from));
        let mut typed_kernels = typed.kernels.into_iter();
        let kernels = ptx.entries.iter().map(|entry| {
            let typed_parameters = typed_kernels.next().flatten();
            let is_typed = typed_parameters.is_some();
            let mut typed_parameters = typed_parameters.unwrap_or_default().into_iter();
            let parameter =
                |&declared| Parameter { declared, named: typed_parameters.next().flatten() };
            Signature {
                symbol: entry.symbol.to_owned(),
                parameters: entry.parameters.iter().map(parameter).collect(),
                bounds: Some(entry.bounds),
                built_for: Vec::new(),
                disagreement: None,
                types: types.clone(),
                basis: if is_typed { Evidence::Typed } else { untyped_evidence },
                why_untyped: why_untyped.clone().filter(|_| !is_typed),
                inferred: OnceLock::new(),
            }
        });
        let symbols = ptx.variables.iter().map(|&(symbol, declared)| {
            let ty = typed.variables.get(symbol);
            SymbolSignature::new(symbol, declared, ty.map(|&ty| (&types, ty)))
        });
        let architectures = ptx.target.iter().map(|target| format!("{target:.20} (PTX)")).collect();
        let ptx_target = ptx.target.and_then(architecture::Architecture::of_ptx);
        let contents = Contents { architectures, ptx_target, ..Contents::default() };
        Ok(Self { kernels: kernels.collect(), symbols: symbols.collect(), contents })
    }

    /// The kernel called `name`: its name in the PTX, its C++ name such as `ns::scale<float>`, or
    /// as much of that as is unique, such as `scale`. Add the parameters to pick an overload.
    /// Types are spelled as the demangler spells them, as in `scale(float*, int)`.
    ///
    /// # Errors
    ///
    /// If no kernel or several go by that name. The error lists the candidates, and the
    /// architectures that the file was built for.
    pub fn kernel(&self, name: &str) -> Result<&Signature> {
        let symbols: Vec<_> = self.kernels.iter().map(Signature::mangled_name).collect();
        Ok(&self.kernels[self.resolve("kernel", name, &symbols)?])
    }

    /// Every kernel, in the file's order.
    pub fn kernels(&self) -> &[Signature] {
        &self.kernels
    }

    /// The `__device__` or `__constant__` variable called `name`, found as a kernel is.
    ///
    /// # Errors
    ///
    /// If no variable or several go by that name.
    pub fn symbol(&self, name: &str) -> Result<&SymbolSignature> {
        let symbols: Vec<_> = self.symbols.iter().map(|symbol| symbol.symbol.as_str()).collect();
        Ok(&self.symbols[self.resolve("symbol", name, &symbols)?])
    }

    /// Every variable, in the file's order.
    pub fn symbols(&self) -> &[SymbolSignature] {
        &self.symbols
    }

    /// What the file was built for, oldest first: `sm_80` for a cubin, and `sm_80 (PTX)` for PTX.
    pub fn architectures(&self) -> &[String] {
        &self.contents.architectures
    }

    /// A sentence for each part of a binary that was passed over, such as code for link-time
    /// optimisation. A kernel that is only in such a part is not listed.
    pub fn unread(&self) -> &[String] {
        &self.contents.unread
    }

    /// A PTX file's `.target`.
    pub(crate) fn ptx_target(&self) -> Option<architecture::Architecture> {
        self.contents.ptx_target
    }

    fn resolve(&self, kind: &'static str, name: &str, symbols: &[&str]) -> Result<usize> {
        if let Some(exact) = symbols.iter().position(|&symbol| symbol == name) {
            return Ok(exact);
        }
        names::resolve(kind, name, symbols).map_err(|mut error| {
            if let Error::UnknownName { note, .. } = &mut error {
                *note = self.contents.missing_name_note();
            }
            error
        })
    }
}
