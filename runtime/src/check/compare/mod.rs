//! Compares a host type with a kernel type, and then what they point to.

mod leaves;
mod matching;
mod names;
mod piece;
mod pointees;
mod spelling;
mod unions;
mod variants;
mod walk;

use std::collections::{HashSet, VecDeque};

use piece::Piece;
pub(super) use piece::child_path;
use walk::Walk;

use super::rule::Rule;
use crate::model::Bytes;
use crate::model::Type;

/// The message for two types of different sizes.
pub(super) fn sizes_differ(host: Type, kernel: Type) -> String {
    let [ours, theirs] = [host.size, kernel.size].map(Bytes);
    format!("Rust has `{host}`, {ours}, where the kernel has `{kernel}`, {theirs}")
}

/// One difference within a value.
#[derive(Clone)]
pub(super) struct Mismatch {
    pub rule: Rule,
    pub host_path: String,
    pub kernel_path: String,
    pub offset: usize,
    pub message: String,
    pub help: Option<String>,
}

impl Mismatch {
    /// A mismatch of the value as a whole.
    pub fn whole(rule: Rule, message: String, help: Option<String>) -> Self {
        let (host_path, kernel_path) = Default::default();
        Self { rule, host_path, kernel_path, offset: 0, message, help }
    }

    fn new(
        rule: Rule,
        host: &Piece,
        kernel: &Piece,
        message: String,
        help: Option<String>,
    ) -> Self {
        Self {
            host_path: host.path.clone(),
            kernel_path: kernel.path.clone(),
            offset: host.start.max(kernel.start),
            ..Self::whole(rule, message, help)
        }
    }

    /// The path that the user knows, which is the host's wherever the host has a field.
    pub fn path(&self) -> &str {
        match self.rule {
            Rule::FieldInHostPadding => &self.kernel_path,
            _ => &self.host_path,
        }
    }
}

/// What comparing some bytes turned up.
#[derive(Clone, Default)]
struct Outcome<'a> {
    mismatches: Vec<Mismatch>,
    /// Pairs of pointees still to compare, and the path to each pointer.
    pointees: Vec<(Type<'a>, Type<'a>, String)>,
}

impl Outcome<'_> {
    /// The most mismatches of one rule that are kept for one value. One is enough for a verdict.
    const MOST: usize = 8;

    fn push(&mut self, new: Mismatch) {
        let mut alike = self.mismatches.iter().filter(|old| old.rule == new.rule);
        if alike.clone().count() < Self::MOST && !alike.any(|old| old.path() == new.path()) {
            self.mismatches.push(new);
        }
    }

    fn merge(&mut self, other: Self) {
        other.mismatches.into_iter().for_each(|mismatch| self.push(mismatch));
        for new in other.pointees {
            if !self.pointees.iter().any(|old| (old.0.id, old.1.id) == (new.0.id, new.1.id)) {
                self.pointees.push(new);
            }
        }
    }
}

impl From<Option<Mismatch>> for Outcome<'_> {
    fn from(mismatch: Option<Mismatch>) -> Self {
        Self { mismatches: mismatch.into_iter().collect(), pointees: Vec::new() }
    }
}

/// A pair of types and their mismatches.
pub(super) struct Pair<'a> {
    /// The way from the argument to this pair: empty, or through pointers.
    pub path: String,
    pub host: Type<'a>,
    pub kernel: Type<'a>,
    pub mismatches: Vec<Mismatch>,
}

pub(super) struct Comparison<'a> {
    /// The value itself first, then each pair of pointees that differs.
    pub pairs: Vec<Pair<'a>>,
    /// Whether the work limit was reached, so that some fields went unchecked.
    pub is_partial: bool,
}

/// Compares the bytes that both types cover, and every pointee that they reach.
pub(super) fn compare<'a>(host: Type<'a>, kernel: Type<'a>) -> Comparison<'a> {
    let mut walk = Walk::default();
    let outcome = walk.values(host, kernel, Rule::ArgumentKind);
    let mut queue = VecDeque::from(outcome.pointees);
    let mut pairs =
        vec![Pair { path: String::new(), host, kernel, mismatches: outcome.mismatches }];
    let mut seen = HashSet::from([(host.id, kernel.id)]);
    while let Some((host, kernel, path)) = queue.pop_front() {
        if !seen.insert((host.id, kernel.id)) {
            continue;
        }
        let (path, outcome) = (path + "[]", walk.pointees(host, kernel));
        queue.extend(
            outcome.pointees.into_iter().map(|(h, k, inner)| (h, k, format!("{path}{inner}"))),
        );
        if !outcome.mismatches.is_empty() {
            pairs.push(Pair { path, host, kernel, mismatches: outcome.mismatches });
        }
    }
    Comparison { pairs, is_partial: walk.is_exhausted() }
}
