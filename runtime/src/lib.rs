//! Launches CUDA kernels with no `unsafe`. What Rust passes is checked against what the kernel reads,
//! field by field, and bounds checks hold the kernel to the buffers that it is lent.
//!
//! ```no_run
//! use device_repr::cudarc::driver::LaunchConfig;
//! use device_repr::{DeviceRepr, Module};
//!
//! #[derive(Clone, Copy, DeviceRepr)]
//! #[repr(C)]
//! struct Params { dt: f32, n: u32 }
//!
//! let context = device_repr::context(0)?;
//! let stream = context.default_stream();
//! let step = Module::load(&context, std::fs::read("step.ptx")?)?.safe_kernel("step")?;
//!
//! let mut positions = stream.alloc_zeros::<f32>(1024)?;
//! let params = Params { dt: 0.01, n: 1024 };
//! // Refused, with both layouts side by side, unless the kernel takes just this.
//! step.launch(&stream, LaunchConfig::for_num_elems(1024), (&mut positions, params))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | have rustc check your launches | [`Bindings`], [`include_bindings!`] |
//! | describe a type | [`DeviceRepr`], [`DevicePointer`], [`Float4`], [`DeviceOption`] |
//! | launch | [`Module`], [`SafeKernel`], [`Argument`], [`LaunchOptions`] |
//! | launch with `unsafe`, and no bounds checks | [`Kernel`] |
//! | record launches once, and replay them | [`Graph`] |
//! | pass a struct of buffers | [`KernelArgument`], [`Span`] |
//! | check without a GPU | [`Signatures`], [`DryRun`], [`Report`], [`lint`] |
//! | check fields as well as sizes | [`toolchain`], [`annotate`], [`Evidence`] |
//! | launch through cust or an older cudarc | [`Checker`] |
//! | choose what is refused | [`Policy`] |
//! | copy and convert | [`Copier`] |
//! | write a type only once | [`Header`], [`self_test`] |
//!
//! The default feature `cudarc` brings all that calls the driver, on cudarc 0.19.10 or a later 0.19.
//! The default feature `binaries` reads cubins, fatbins and libraries. `half`, `f8` and `num-complex`
//! give those crates' numbers layouts, `bindings` and `nvcc` are for build scripts, and `cli` builds the `device-repr` command.

#![deny(missing_docs)]
// On docs.rs, each item shows the feature that it needs.
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(not(all(target_pointer_width = "64", target_endian = "little")))]
compile_error!("CUDA needs a 64-bit, little-endian host");

mod argument;
mod bounds;
mod check;
#[cfg(feature = "cudarc")]
mod cuda;
mod dry_run;
mod error;
mod generate;
mod image;
mod model;
mod report;
mod system;
#[cfg(any(feature = "cudarc", feature = "nvcc"))]
pub mod toolchain;
mod warning;

/// The cudarc that this release is built on, whose types are in the API.
#[cfg(feature = "cudarc")]
pub use cudarc;
/// Checks that a type is plain bytes with a defined layout, and describes it.
///
/// The derive never sees a kernel. It is a launch, or [`Signature::check`], that compares this
/// description with the kernel's type.
///
/// It takes structs with `repr(C)` or `repr(transparent)`, unions with `repr(C)`, and enums with
/// `repr(C)`, an integer `repr` or both. Every field is a [`DeviceLayout`] type. It implements that
/// trait, cudarc's `DeviceRepr`, and cudarc's `ValidAsZeroBits` wherever zero is a valid value.
/// It implements none of bytemuck's traits, so `#[derive(Pod)]` can stand beside it.
///
/// | `#[device_repr(...)]` | On | Effect |
/// |---|---|---|
/// | `max_align = N` | type | Sets the cap on alignment, which is 32. |
/// | `allow_bool` | type, field | Takes `bool`, for which only 0 and 1 are valid. |
/// | `like = Type` | field | Takes a foreign `bytemuck::Pod` type, and describes it as `Type`, which has the same size and alignment. |
/// | `opaque` | field | Takes a foreign `bytemuck::Pod` type as bytes, whose contents are not checked. |
/// | `unsafe(like = Type)` | field | Takes any type, such as an atomic. You promise that it and `Type` have the same valid bytes and the same padding. |
/// | `unsafe(opaque)` | field | Takes any type. You promise that any bytes are a valid value. |
/// | `crate = "path"` | type | Names this crate, if it is renamed. |
///
/// With either `unsafe` you also promise that the field refers to no host memory, and that no other
/// thread changes it while it is copied or passed to a kernel. Copies and launches read a value
/// through a `&`, so a store to an atomic field meanwhile would be a data race.
///
/// A `like` field is checked number by number. Of an opaque one, only the name, the offset and the
/// size are checked. The cap on alignment exists because by-value structs aligned to 64 or 128
/// corrupted the next argument on CUDA 7 to 9.1. On CUDA 13 they arrive whole.
///
/// ```
/// use device_repr::{DevicePointer, DeviceRepr};
///
/// #[derive(DeviceRepr)]
/// #[repr(C)]
/// struct Image<T> {
///     pixels: DevicePointer<T>,
///     size: [u32; 2],
///     #[device_repr(allow_bool)]
///     flipped: bool,
/// }
/// ```
pub use device_repr_derive::DeviceRepr;
/// Makes a struct that borrows buffers an [`Argument`].
///
/// Its fields are whatever a launch takes: references to buffers, `Option`s and arrays of them,
/// spans, [`DeviceLayout`] values, and other such structs. The kernel gets them in their order, laid
/// out as C would, with a pointer for each buffer. Each buffer is borrowed, tracked and checked as if
/// it were an argument of its own.
///
/// The struct goes to a launch or a builder by value, or by `&mut` to serve many launches. It is no
/// [`DeviceLayout`], since reading one from the device would forge its borrows. It takes the
/// attributes `max_align`, `crate` and `like` of [`DeviceRepr`], and `#[repr(align(N))]` for
/// `alignas(N)`. It cannot be packed. Nor can it implement `Drop`, since a builder keeps the
/// buffers of a struct that it has been given by value.
///
/// `Signature::check::<(Scene,)>()` checks such a struct without a GPU, and
/// `Header::definitions().with::<Scene>()` writes its C++. A `DevicePointer` field gets only the
/// check of its type.
///
/// ```no_run
/// use device_repr::KernelArgument;
/// use device_repr::cudarc::driver::{CudaSlice, LaunchConfig};
///
/// // The kernel sees `struct Scene { const float* x; float* y; unsigned n; }`.
/// #[derive(KernelArgument)]
/// struct Scene<'a> {
///     x: &'a CudaSlice<f32>,
///     y: &'a mut CudaSlice<f32>,
///     n: u32,
/// }
///
/// let context = device_repr::context(0)?;
/// let stream = context.default_stream();
/// let step = device_repr::Module::load(&context, std::fs::read("step.ptx")?)?.safe_kernel("step")?;
/// let (x, mut y) = (stream.alloc_zeros(1024)?, stream.alloc_zeros(1024)?);
/// let mut scene = Scene { x: &x, y: &mut y, n: 1024 };
/// for _ in 0..100 {
///     step.launch(&stream, LaunchConfig::for_num_elems(1024), (&mut scene,))?;
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub use device_repr_derive::KernelArgument;

#[cfg(feature = "cudarc")]
pub use argument::bindings::explicit::{AssumeConst, Null};
pub use argument::{Argument, Arguments, TritonScratch};
#[cfg(feature = "cudarc")]
pub use argument::{
    Buffer, BufferMut, Buffers, BuilderArgument, InPlace, Opaque, OpaqueBuffer, Span, SpanLength,
    SpanMut,
};
pub use check::{Checker, Policy, lint};
#[cfg(feature = "cudarc")]
pub use cuda::{
    Builder, Conversion, Copier, DeviceConversion, Graph, Kernel, LaunchOptions, Lossless, Lossy,
    Module, ModuleOptions, Pending, RawLaunch, SafeBuilder, SafeKernel, Symbol, cast, cast_mut,
    context, self_test, self_test_against, stopped,
};
#[doc(inline)]
pub use device_repr_core::*;
pub use dry_run::offline::{DryRun, DryRunOutcome, Reach};
pub use error::{Error, Result};
pub use generate::header::Header;
pub use image::{LaunchBounds, Parameter, Signature, Signatures, SymbolSignature, annotate};
pub use report::{Evidence, Finding, Level, Report};

#[cfg(feature = "bindings")]
pub use toolchain::bindings::Bindings;

/// The traits and types in the signatures of generated bindings.
///
/// `Bindings`, with the feature `bindings`, generates those in a build script, and
/// [`include_bindings!`] includes them. You will meet what is here in their documentation and in
/// compile errors, and seldom need to name it.
#[cfg(feature = "cudarc")]
pub mod bindings {
    pub use crate::argument::bindings::fields::{Unaligned, zeroed};
    pub use crate::argument::bindings::floats::*;
    pub use crate::argument::bindings::parameters::{
        AnyInteger, AnyPointer, ConstPointer, ConstVoidPointer, MutPointer, MutVoidPointer,
        PassesAs, PointerOrInteger,
    };
    pub use crate::argument::bindings::safe::SafeArgument;
    pub use crate::cuda::bindings::KernelId;
    pub use crate::cuda::module::symbol::ConstSymbol;
    pub use device_repr_core::__private::AnyBytes;
    // Only generated code uses these. That may be checked in, so they are kept for good too.
    #[doc(hidden)]
    pub use {
        crate::__arguments as arguments,
        crate::__method as method,
        crate::__pod as pod,
        crate::argument::bindings::fields::{
            from_first_bytes, read_bits, read_signed_bits, write_bits,
        },
        crate::cuda::bindings::{Embedded, Loaded, OwnType},
        bytemuck,
        device_repr_core::__private::ZeroValid,
    };
}

/// For the derives' output, the simulator and the `device-repr` command. Not public API.
#[doc(hidden)]
pub mod __private {
    pub use std::{assert, mem::size_of};

    pub use device_repr_core::__private::*;

    #[cfg(feature = "cudarc")]
    pub use crate::argument::bindings::push;
    pub use crate::argument::{Argument, Member, Pass, Prepared, SealedArguments, Spec, member};
    #[cfg(feature = "cudarc")]
    pub use crate::bounds::AROUND_CLEARING;
    #[cfg(feature = "cudarc")]
    pub use crate::cuda::checked::stops::simulated as stops;
    #[cfg(feature = "cli")]
    pub use crate::dry_run::offline::command::{__Field, __Kind, __Type};
    #[cfg(feature = "cli")]
    pub use crate::generate::bindings::checkable::Obstacles;
    #[cfg(feature = "binaries")]
    pub use crate::image::simulated::{Pointer, pointer_at, ptx_to_run, variable_name};
    #[cfg(feature = "cli")]
    pub use crate::{report::list, system::file::write as write_file, toolchain::nvcc::stand_in};
}
