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
        let (kind, bits) = match word {
            "pred" => (Kind::Predicate, 1),
            "bf16" => (Kind::BFloat, 16),
            "e4m3" | "e5m2" => (Kind::Float, 8),
            "f16" => (Kind::Float, 16),
            "f32" | "tf32" => (Kind::Float, 32),
            "f64" => (Kind::Float, 64),
            "e4m3x2" | "e5m2x2" => (Kind::Packed, 16),
            "f16x2" | "bf16x2" | "e4m3x4" | "e5m2x4" => (Kind::Packed, 32),
            "texref" | "surfref" | "samplerref" => (Kind::Opaque, 64),
            "b1" | "b8" | "b16" | "b32" | "b64" | "b128" => (Kind::Bits, word[1..].parse().ok()?),
            "u4" | "u8" | "u16" | "u32" | "u64" => (Kind::Unsigned, word[1..].parse().ok()?),
            "s4" | "s8" | "s16" | "s32" | "s64" => (Kind::Signed, word[1..].parse().ok()?),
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
