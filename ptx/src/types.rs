//! The words for types and state spaces, which declarations and instructions share.

use crate::integer::IntegerType;

/// The type of one value, such as `.u32`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Type {
    /// What its bits mean.
    pub kind: Kind,
    /// From 1 to 128.
    pub bits: u8,
}

/// What the bits of a [`Type`] mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// `.pred`.
    Predicate,
    /// `.bN`, which says nothing.
    Bits,
    /// `.uN`.
    Unsigned,
    /// `.sN`.
    Signed,
    /// `.fN`, `.tf32`, or a float of 8 bits.
    Float,
    /// `.bf16`.
    BFloat,
    /// Several floats side by side, such as `.f16x2`.
    Packed,
    /// A reference to a texture, a surface or a sampler.
    Opaque,
}

impl Type {
    /// The type that `word` names, without its dot.
    pub fn parse(word: &str) -> Option<Self> {
        let (kind, bits) = match word.as_bytes() {
            b"pred" => (Kind::Predicate, 1),
            b"bf16" => (Kind::BFloat, 16),
            b"e4m3" | b"e5m2" => (Kind::Float, 8),
            b"tf32" => (Kind::Float, 32),
            b"e4m3x2" | b"e5m2x2" => (Kind::Packed, 16),
            b"f16x2" | b"bf16x2" | b"e4m3x4" | b"e5m2x4" => (Kind::Packed, 32),
            b"texref" | b"surfref" | b"samplerref" => (Kind::Opaque, 64),
            b"b1" => (Kind::Bits, 1),
            b"b128" => (Kind::Bits, 128),
            b"u4" => (Kind::Unsigned, 4),
            b"s4" => (Kind::Signed, 4),
            [b'b', digits @ ..] => (Kind::Bits, width(digits)?),
            [b'u', digits @ ..] => (Kind::Unsigned, width(digits)?),
            [b's', digits @ ..] => (Kind::Signed, width(digits)?),
            [b'f', digits @ ..] if digits != b"8" => (Kind::Float, width(digits)?),
            _ => return None,
        };
        Some(Self { kind, bits })
    }

    /// The bytes that it takes in a declaration.
    pub fn bytes(self) -> usize {
        self.bits.div_ceil(8).into()
    }

    /// This type, if integer arithmetic takes it.
    pub fn integer(self) -> Option<IntegerType> {
        match (self.kind, self.bits) {
            (Kind::Predicate, _) | (Kind::Bits | Kind::Unsigned, 8..=64) => {
                Some(IntegerType::unsigned(self.bits))
            }
            (Kind::Signed, 8..=64) => Some(IntegerType::signed(self.bits)),
            _ => None,
        }
    }
}

fn width(digits: &[u8]) -> Option<u8> {
    match digits {
        b"8" => Some(8),
        b"16" => Some(16),
        b"32" => Some(32),
        b"64" => Some(64),
        _ => None,
    }
}

/// Where a variable is, or where an address points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    /// An instruction names no space, and so the address itself decides.
    Generic,
    /// `.reg`.
    Register,
    /// `.param`.
    Parameter,
    /// `.local`: the thread's own memory.
    Local,
    /// `.shared` or `.shared::cta`: the block's own memory.
    Shared,
    /// `.shared::cluster`: the shared memory of any block of the cluster.
    Cluster,
    /// `.global`.
    Global,
    /// `.const`.
    Const,
    /// Whatever memory lies behind a texture or a surface.
    Texture,
    /// The tensor cores' own memory, which `tcgen05` uses.
    Tensor,
}

impl Space {
    /// The space that `word` names, without its dot.
    pub fn parse(word: &str) -> Option<Self> {
        Some(match word {
            "reg" => Self::Register,
            "param" | "param::entry" | "param::func" => Self::Parameter,
            "local" => Self::Local,
            "shared" | "shared::cta" => Self::Shared,
            "shared::cluster" => Self::Cluster,
            "global" => Self::Global,
            "const" => Self::Const,
            "tex" => Self::Texture,
            _ => return None,
        })
    }
}
