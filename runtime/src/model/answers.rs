//! What debug types leave out, and a compiler says when it is asked.

use std::collections::HashMap;

use super::Id;

/// What the compiler has said of one type.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Answers {
    /// Its `alignof`.
    pub align: Option<usize>,
    /// Of a struct or a union.
    pub default: Option<DefaultValue>,
    /// Of an integer whose name does not tell, such as `char`.
    pub is_signed: Option<bool>,
}

/// The value of `T{}`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum DefaultValue {
    /// Its first bytes. The rest are zero, as is padding.
    Bytes(Vec<u8>),
    /// There is none, or none that the compiler can work out.
    NoConstant,
}

impl DefaultValue {
    /// Drops the zeros at the end, so that equal values compare equal.
    pub fn from_bytes(mut bytes: Vec<u8>) -> Self {
        bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        Self::Bytes(bytes)
    }

    /// The bytes in hexadecimal, or `-`. Stored files and fingerprints hold this.
    pub fn to_word(&self) -> String {
        match self {
            Self::Bytes(bytes) if bytes.is_empty() => "00".to_owned(),
            Self::Bytes(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
            Self::NoConstant => "-".to_owned(),
        }
    }

    pub fn from_word(word: &str) -> Option<Self> {
        if word == "-" {
            return Some(Self::NoConstant);
        }
        let byte = |at| u8::from_str_radix(word.get(at..at + 2)?, 16).ok();
        (0..word.len()).step_by(2).map(byte).collect::<Option<_>>().map(Self::from_bytes)
    }
}

/// All that nvcc gives beside the PTX of a debug build.
#[derive(Default)]
pub(crate) struct Supplement {
    /// The device code as C, or nothing if cicc wrote none.
    pub lowered: String,
    /// By the ids that the debug build's types have when they are read with `lowered`.
    pub answers: HashMap<Id, Answers>,
}
