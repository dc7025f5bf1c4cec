//! The crate's one error type.

use std::fmt;

use crate::report::Report;

/// A `Result` with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong. `Debug` prints what `Display` does, so that `unwrap()` and `?` in
/// `main` read well.
#[non_exhaustive]
pub enum Error {
    /// A launch or the use of a symbol did not happen, for the reasons in the report.
    Refused(Report),
    /// An earlier kernel has failed a bounds check, and its context is lost.
    Stopped(Report),
    /// A kernel has no safe launch. Its `unsafe` one remains.
    #[non_exhaustive]
    Uncheckable {
        /// What cannot be checked, with the kernel's name.
        problem: String,
    },
    /// The input is something other than PTX.
    #[non_exhaustive]
    NotPtx {
        /// What it is, and what to do.
        problem: String,
    },
    /// The PTX is malformed.
    #[non_exhaustive]
    Syntax {
        /// The line, counted from 1.
        line: usize,
        /// What is wrong there.
        problem: String,
    },
    /// A cubin, a fatbin or a library is damaged, or holds no code that can be read.
    #[non_exhaustive]
    Binary {
        /// The cause and the fix.
        problem: String,
    },
    /// The input is past one of the stated limits.
    #[non_exhaustive]
    Limit {
        /// What is counted.
        what: &'static str,
        /// The most that is taken.
        limit: usize,
    },
    /// No kernel, symbol or finding has this name.
    #[non_exhaustive]
    UnknownName {
        /// "kernel", "symbol" or "finding".
        kind: &'static str,
        /// The name asked for.
        name: String,
        /// The nearest names that exist, nearest first.
        nearest: Vec<String>,
        /// The architectures that the module was built for, since a name may be in only some.
        note: Option<String>,
    },
    /// Several kernels or symbols go by this name.
    #[non_exhaustive]
    AmbiguousName {
        /// The name asked for.
        name: String,
        /// Their full names, each of which can be asked for.
        candidates: Vec<String>,
    },
    /// A policy tried to lower the level of a fatal finding, which always refuses the launch.
    #[non_exhaustive]
    FixedLevel {
        /// The finding's name.
        name: &'static str,
    },
    /// A file and its debug build (or a binary and its PTX) are not builds of one source, or the debug
    /// build has no types.
    #[non_exhaustive]
    Twin {
        /// How they differ, with the kernel's name.
        problem: String,
    },
    /// nvcc or NVRTC is missing, or has failed.
    #[non_exhaustive]
    Compiler {
        /// The cause, with the compiler's own messages.
        problem: String,
    },
    /// There is no driver or no such device, or it rejects a module.
    #[non_exhaustive]
    Load {
        /// The cause, with the driver's own messages.
        problem: String,
    },
    /// The device or its driver lacks something that a launch asks for. Nothing has run.
    #[non_exhaustive]
    Unsupported {
        /// What is lacking, and what to do.
        problem: String,
    },
    /// The two ends of a copy differ in length.
    #[non_exhaustive]
    Length {
        /// Elements in the source.
        source: usize,
        /// Elements in the target.
        target: usize,
    },
    /// An iterator gave more or fewer items than its `len()`.
    #[non_exhaustive]
    IteratorLength {
        /// What `len()` said.
        promised: usize,
        /// How many it had given when that was noticed.
        yielded: usize,
    },
    /// The device holds a `bool` or an enum that Rust does not allow.
    #[non_exhaustive]
    InvalidValue {
        /// The element's index.
        index: usize,
        /// The path to the field, from the element's type.
        field: String,
        /// The field's offset in the element.
        offset: usize,
        /// The byte or tag found.
        value: u128,
        /// The type for which it is invalid.
        expected: String,
    },
    /// A span is too long for the type of its length.
    #[non_exhaustive]
    SpanLength {
        /// Elements in the buffer.
        len: usize,
        /// The type of the length.
        ty: &'static str,
    },
    /// A copy or a cast cannot be done as asked.
    #[non_exhaustive]
    Copy {
        /// The cause and the fix.
        problem: String,
    },
    /// A graph cannot be recorded, replayed or updated as asked. Nothing of it has run.
    #[non_exhaustive]
    Graph {
        /// The cause and the fix.
        problem: String,
    },
    /// A [`DryRun`](crate::DryRun) has no PTX, or its untyped arguments do not fit the parameters.
    #[non_exhaustive]
    DryRun {
        /// The cause and the fix.
        problem: String,
    },
    /// The types cannot be written as C++.
    #[non_exhaustive]
    Header {
        /// The cause and the fix.
        problem: String,
    },
    /// Bindings cannot be generated as asked, or no longer match their kernels.
    #[non_exhaustive]
    Bindings {
        /// The cause and the fix.
        problem: String,
    },
    /// A kernel read something other than what was passed.
    #[non_exhaustive]
    SelfTest {
        /// The path to the field.
        field: String,
        /// The bytes passed.
        sent: Vec<u8>,
        /// The bytes that the kernel read.
        received: Vec<u8>,
    },
    /// The driver failed, for no reason that we can name. The driver's error is also the
    /// [`source`](std::error::Error::source).
    #[cfg(feature = "cudarc")]
    Driver(cudarc::driver::DriverError),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(report) | Self::Stopped(report) => report.fmt(f),
            Self::Uncheckable { problem } => {
                write!(
                    f,
                    "{problem}; change that, or launch it with `unsafe`, through `Module::kernel`"
                )
            }
            Self::NotPtx { problem } => write!(f, "the input is not PTX: {problem}"),
            Self::Syntax { line, problem } => write!(
                f,
                "malformed PTX at line {line}: {problem}; check that the file is whole, and that \
                 `ptxas` takes it"
            ),
            Self::Limit { what, limit } => {
                write!(f, "the input is past the limit of {limit} {what}")
            }
            Self::UnknownName { kind, name, nearest, note } => {
                write!(f, "no {kind} is called `{name}`; ")?;
                match nearest.as_slice() {
                    [] => write!(f, "the module shows no {kind}s"),
                    [only] => write!(f, "the nearest is `{only}`"),
                    _ => write!(f, "the nearest are `{}`", nearest.join("`, `")),
                }?;
                if let Some(note) = note {
                    write!(f, "\n  note: {note}")?;
                }
                Ok(())
            }
            Self::AmbiguousName { name, candidates } => {
                write!(f, "`{name}` is ambiguous; ask for one of:")?;
                candidates.iter().try_for_each(|name| write!(f, "\n  {name}"))
            }
            Self::FixedLevel { name } => {
                write!(f, "no policy can let `{name}` through; correct the launch instead")
            }
            Self::Binary { problem }
            | Self::Twin { problem }
            | Self::Compiler { problem }
            | Self::Load { problem }
            | Self::Unsupported { problem }
            | Self::Copy { problem }
            | Self::Graph { problem }
            | Self::DryRun { problem }
            | Self::Bindings { problem }
            | Self::Header { problem } => f.write_str(problem),
            Self::Length { source, target } => write!(
                f,
                "the source has {source} elements and the target {target}; slice the longer one"
            ),
            Self::SpanLength { len, ty } => write!(
                f,
                "the buffer has {len} elements, which is more than a span's `{ty}` length can hold; \
                 give the kernel a `size_t` length, or launch it on parts of the buffer"
            ),
            Self::IteratorLength { promised, yielded } => write!(
                f,
                "the iterator's `len()` was {promised}, but it gave {}{yielded} items; \
                 correct its `size_hint`",
                if yielded > promised { "at least " } else { "" }
            ),
            Self::InvalidValue { index, field, offset, value, expected } => write!(
                f,
                "element {index} is invalid: `{field}`, at byte {offset}, holds {value:#04x}, \
                 which is not a valid `{expected}`; correct the kernel, or make the field an integer"
            ),
            Self::SelfTest { field, sent, received } => write!(
                f,
                "self-test failed at `{field}`: sent {sent:02x?}, and the kernel read \
                 {received:02x?}; compare that field's type and offset in C++, and if they agree, \
                 try another version of the compiler"
            ),
            #[cfg(feature = "cudarc")]
            Self::Driver(error) => write!(f, "the CUDA driver failed: {error}"),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            #[cfg(feature = "cudarc")]
            Self::Driver(error) => Some(error),
            _ => None,
        }
    }
}

#[doc(hidden)]
impl From<device_repr_ptx::Error> for Error {
    fn from(error: device_repr_ptx::Error) -> Self {
        match error {
            device_repr_ptx::Error::NotPtx => Self::NotPtx { problem: error.to_string() },
            device_repr_ptx::Error::Syntax { line, problem } => Self::Syntax { line, problem },
            device_repr_ptx::Error::Limit { what, limit } => Self::Limit { what, limit },
        }
    }
}
