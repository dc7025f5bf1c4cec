//! What the words after an opcode mean.

use crate::dry_run::machine::integer::{Comparison, IntegerType};
use crate::dry_run::program::Space;

pub(super) fn integer_type(modifier: &str) -> Option<IntegerType> {
    Some(match modifier {
        "pred" => IntegerType::PREDICATE,
        "b8" | "u8" => IntegerType::unsigned(8),
        "b16" | "u16" => IntegerType::unsigned(16),
        "b32" | "u32" => IntegerType::unsigned(32),
        "b64" | "u64" => IntegerType::unsigned(64),
        "s8" => IntegerType::signed(8),
        "s16" => IntegerType::signed(16),
        "s32" => IntegerType::signed(32),
        "s64" => IntegerType::signed(64),
        _ => return None,
    })
}

/// The bytes in one lane of a load, a store or an atomic.
pub(super) fn lane_size(modifier: &str) -> Option<usize> {
    match modifier {
        "f16" | "bf16" => Some(2),
        "f32" | "f16x2" | "bf16x2" => Some(4),
        "f64" => Some(8),
        "b128" => Some(16),
        "pred" => None,
        _ => integer_type(modifier).map(IntegerType::bytes),
    }
}

pub(super) fn lane_count(modifier: &str) -> Option<usize> {
    match modifier {
        "v2" => Some(2),
        "v4" => Some(4),
        "v8" => Some(8),
        _ => None,
    }
}

/// The state spaces among `modifiers`, in order.
pub(super) fn spaces(modifiers: &[&str]) -> impl Iterator<Item = Space> {
    modifiers.iter().enumerate().filter_map(|(position, &modifier)| {
        let qualifier = modifiers.get(position + 1).copied();
        match (modifier, qualifier) {
            ("global", _) => Some(Space::Global),
            ("const", _) | ("shared", Some("cluster")) => Some(Space::Unchecked),
            ("shared", _) => Some(Space::Shared),
            ("local", _) => Some(Space::Local),
            ("param", _) => Some(Space::Parameter),
            _ => None,
        }
    })
}

pub(super) fn space(modifiers: &[&str]) -> Space {
    spaces(modifiers).next().unwrap_or(Space::Generic)
}

pub(super) fn comparison(modifier: &str) -> Option<Comparison> {
    Some(match modifier {
        "eq" => Comparison::Equal,
        "ne" => Comparison::NotEqual,
        "lt" | "lo" => Comparison::Less,
        "le" | "ls" => Comparison::LessOrEqual,
        "gt" | "hi" => Comparison::Greater,
        "ge" | "hs" => Comparison::GreaterOrEqual,
        _ => return None,
    })
}
