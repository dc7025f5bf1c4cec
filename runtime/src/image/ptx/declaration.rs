//! What plain PTX says of a parameter or a variable.

use std::fmt;

use device_repr_ptx::module::Declaration;
use device_repr_ptx::{Kind, Space};

use crate::model::{Scalar, Shape, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Declared {
    pub size: usize,
    /// `None` for a declaration that was read from a cubin, or that the driver gave.
    pub align: Option<usize>,
    pub class: Class,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Class {
    /// `.uN` or `.sN`. Compilers write `.u` for either sign, and up to sm_90 for pointers.
    Integer,
    Float,
    BFloat,
    /// `.ptr`; Triton's are `.global` too.
    Pointer {
        global: bool,
    },
    /// `.bN`, which says nothing of the kind.
    Bits,
    /// `name[N]`: a struct, a vector, a `__half` or an `__int128`.
    Aggregate,
}

/// The kind as a letter, the size and the alignment.
pub(crate) type Fingerprint = (u8, usize, usize);

impl Declared {
    /// What a cubin or the driver shows. A size that no register has must be an aggregate's.
    pub fn of_size(size: usize) -> Self {
        let class = if matches!(size, 1 | 2 | 4 | 8 | 16) { Class::Bits } else { Class::Aggregate };
        Self { size, align: None, class }
    }

    pub(super) fn of(declared: &Declaration) -> Self {
        let class = match (declared.points_to, declared.ty.kind) {
            _ if declared.is_array || declared.lanes > 1 => Class::Aggregate,
            (Some(space), _) => Class::Pointer { global: space == Space::Global },
            (_, Kind::Unsigned | Kind::Signed) => Class::Integer,
            (_, Kind::Float) => Class::Float,
            (_, Kind::BFloat) => Class::BFloat,
            (_, Kind::Predicate | Kind::Bits | Kind::Packed | Kind::Opaque) => Class::Bits,
        };
        Self { size: declared.size, align: Some(declared.align), class }
    }

    /// Whether a compiler could have made this declaration of `ty`.
    pub fn fits(&self, ty: Type<'_>) -> bool {
        let is_float = ty.scalar().is_some_and(Scalar::is_float);
        let is_pointer = ty.pointee().is_some();
        ty.size == self.size
            && ty.shape != Shape::Unknown
            && match self.class {
                Class::Integer => !is_float && !ty.is_composite(),
                Class::Float | Class::BFloat => is_float,
                Class::Pointer { .. } => is_pointer,
                Class::Bits => true,
                Class::Aggregate => !is_pointer,
            }
    }

    /// What two builds of one source agree on. That leaves out `.ptr`, which optimisers add.
    pub fn fingerprint(&self) -> Fingerprint {
        let class = match self.class {
            Class::Integer | Class::Pointer { .. } | Class::Bits => b'i',
            Class::Float | Class::BFloat => b'f',
            Class::Aggregate => b'a',
        };
        (class, self.size, self.align.unwrap_or(0))
    }

    /// This declaration, if it agrees with `stored`. A cubin's has only a size to agree on, and
    /// takes the rest from `stored`.
    pub fn matched_with(self, stored: Fingerprint) -> Option<Self> {
        let (letter, _, align) = stored;
        let mut declared = self;
        if declared.align.is_none() && align.is_power_of_two() {
            declared.align = Some(align);
            declared.class = match letter {
                b'f' => Class::Float,
                b'a' => Class::Aggregate,
                _ => Class::Bits,
            };
        }
        if declared.align.is_none() || declared.fingerprint() != stored {
            return None;
        }
        Some(declared)
    }
}

impl fmt::Display for Declared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = self.size * 8;
        match self.class {
            Class::Integer => write!(f, ".u{bits}"),
            Class::Float => write!(f, ".f{bits}"),
            Class::BFloat => write!(f, ".bf{bits}"),
            Class::Pointer { .. } => write!(f, ".u{bits} .ptr"),
            Class::Bits => write!(f, ".b{bits}"),
            Class::Aggregate => write!(f, ".b8[{}]", self.size),
        }
    }
}
