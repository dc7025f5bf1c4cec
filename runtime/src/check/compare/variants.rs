//! The variants of a Rust enum against the enumerators of the kernel's.
//!
//! A last enumerator that may only count the others, such as `AGG_COUNT`, is reported only if it
//! has traded places with another.

use std::collections::HashSet;

use super::matching::{self, Affixes, Name};
use super::piece::Piece;
use super::spelling::{normalised, words};
use super::{Mismatch, Outcome};
use crate::report::Rule;

/// The most variants that one message lists.
const MOST_LISTED: usize = 4;

pub(super) fn compare<'a>(
    host: &Piece,
    kernel: &Piece,
    ours: &[(String, i128)],
    theirs: &[(String, i128)],
) -> Outcome<'a> {
    let size = host.range().len();
    let (our_names, mut their_names) = (names(ours, size), names(theirs, size));
    if let Some(last) = their_names.last_mut() {
        last.may_be_filler = may_only_count(theirs);
    }
    let moved = matching::moved(&our_names, &their_names, Affixes::RemovedIfMostHaveThem);

    let mut with_other_values = Vec::new();
    for moved in &moved {
        let ((name, value), (other_name, other_value)) = (&ours[moved.host], &theirs[moved.kernel]);
        with_other_values.push(if normalised(name) == normalised(other_name) {
            format!("`{name}` is {value} in Rust and {other_value} in the kernel")
        } else {
            format!("`{name}` is {value} in Rust and `{other_name}` is {other_value} in the kernel")
        });
    }

    let has_moved: HashSet<_> = moved.iter().map(|moved| moved.host).collect();
    let known_values: HashSet<_> = their_names.iter().map(|name| name.place).collect();
    let mut unknown = Vec::new();
    for (index, (name, value)) in ours.iter().enumerate() {
        if !has_moved.contains(&index) && !known_values.contains(&our_names[index].place) {
            unknown.push(format!("`{name}` ({value})"));
        }
    }

    let mut outcome = Outcome::default();
    if !with_other_values.is_empty() {
        let help = "give the variants the kernel's values";
        let message = list(&with_other_values);
        outcome.push(Mismatch::new(Rule::VariantValue, host, kernel, message, help));
    }
    if !unknown.is_empty() {
        let message = format!("the kernel's enum has no value for {}", list(&unknown));
        let help = "add the variant to the C++ enum, or pass an integer if the values are flags";
        outcome.push(Mismatch::new(Rule::UnknownVariant, host, kernel, message, help));
    }
    outcome
}

/// Each name with its value's bits, since one side may call those negative and the other large.
fn names(variants: &[(String, i128)], size: usize) -> Vec<Name<'_>> {
    let mask = u128::MAX >> (128 - 8 * size);
    let name = |text, value| Name { text, place: value as u128 & mask, may_be_filler: false };
    variants.iter().map(|(text, value)| name(text, *value)).collect()
}

/// Whether the last enumerator may be there only to count the others, as `AGG_COUNT` often is. Rust's
/// `Count` need not mean that one. A `POOL_MAX` is taken for a value, unless another has that word too.
fn may_only_count(enumerators: &[(String, i128)]) -> bool {
    let Some(((last, _), others)) = enumerators.split_last() else { return false };
    match &words(last)[..] {
        [_, .., word] if word == "max" => {
            others.iter().any(|(name, _)| normalised(name).contains("max"))
        }
        [_, .., word] => ["count", "end", "last", "num"].contains(&word.as_str()),
        _ => false,
    }
}

fn list(items: &[String]) -> String {
    let more = if items.len() > MOST_LISTED { ", and more" } else { "" };
    items[..items.len().min(MOST_LISTED)].join(", ") + more
}
