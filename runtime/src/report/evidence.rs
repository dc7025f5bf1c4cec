//! What a check has to go on.

use std::fmt;

/// How much is known of a kernel's parameters. Later variants know more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Evidence {
    /// Nothing: a binary that cannot be read, where the driver is older than CUDA 12.4.
    None,
    /// Count and size, from a cubin's parameter table or from the driver.
    Sizes,
    /// Also alignment, and float or integer, from the `.param` list.
    Plain,
    /// Also signedness, pointees and `const`, from a C++ kernel's name.
    Mangled,
    /// Also the names, offsets and types of all fields, from debug types.
    Typed,
}

impl Evidence {
    /// What it cannot show, and how to get better.
    pub(super) fn limits(self) -> Option<&'static str> {
        Some(match self {
            Self::None => {
                "any of the arguments; reading this binary's parameters needs a driver for CUDA 12.4 or \
                 later, or its PTX given to `Module::load_with_ptx`"
            }
            Self::Sizes => {
                "alignments, kinds and fields; build with `device-repr nvcc`, or give the PTX to \
                 `Module::load_with_ptx`"
            }
            Self::Plain => "fields and buffer elements; attach types with `device_repr::annotate`",
            Self::Mangled => "fields and enums; attach types with `device_repr::annotate`",
            Self::Typed => return None,
        })
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "nothing",
            Self::Sizes => "the parameters' sizes",
            Self::Plain => "plain PTX",
            Self::Mangled => "the kernel's C++ name",
            Self::Typed => "the kernel's debug types",
        })
    }
}
