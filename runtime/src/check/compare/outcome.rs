//! What a comparison finds, before a policy makes findings of it.

use super::Pair;
use super::piece::Piece;
use crate::report::Rule;

/// One difference within a value.
#[derive(Clone)]
pub(crate) struct Mismatch {
    pub rule: Rule,
    pub host_path: String,
    pub kernel_path: String,
    /// Whether it is about a field that only the kernel has.
    pub is_at_kernel_field: bool,
    pub offset: usize,
    pub message: String,
    pub help: String,
}

impl Mismatch {
    /// A mismatch of the value as a whole.
    pub fn whole(rule: Rule, message: String, help: impl Into<String>) -> Self {
        Self {
            rule,
            host_path: String::new(),
            kernel_path: String::new(),
            is_at_kernel_field: false,
            offset: 0,
            message,
            help: help.into(),
        }
    }

    pub(super) fn new(
        rule: Rule,
        host: &Piece,
        kernel: &Piece,
        message: String,
        help: impl Into<String>,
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
        if self.is_at_kernel_field { &self.kernel_path } else { &self.host_path }
    }
}

/// What comparing some bytes turned up.
#[derive(Clone, Default)]
pub(super) struct Outcome<'a> {
    pub mismatches: Vec<Mismatch>,
    /// What only a strict policy objects to. It is kept apart so that it sways no other verdict.
    pub idioms: Vec<Mismatch>,
    /// What the pointers point to, which is still to be compared.
    pub pointees: Vec<Pair<'a>>,
    /// The paths of the host's fields whose contents one side does not describe.
    pub unchecked: Vec<String>,
}

impl Outcome<'_> {
    /// The most mismatches of one rule that are kept for one value. One is enough for a verdict.
    pub const MOST: usize = 8;

    /// No mismatch, since the contents of `host` could not be compared.
    pub fn unchecked(host: &Piece) -> Self {
        Self { unchecked: vec![host.path.clone()], ..Self::default() }
    }

    pub fn differs_beyond_sign(&self) -> bool {
        self.mismatches.iter().any(|mismatch| mismatch.rule != Rule::Signedness)
    }

    pub fn push(&mut self, mismatch: Mismatch) {
        push_if_new(&mut self.mismatches, mismatch);
    }

    pub fn merge(&mut self, other: Self) {
        for mismatch in other.mismatches {
            push_if_new(&mut self.mismatches, mismatch);
        }
        for idiom in other.idioms {
            push_if_new(&mut self.idioms, idiom);
        }
        for new in other.pointees {
            let is_same = |old: &Pair| old.host.id == new.host.id && old.kernel.id == new.kernel.id;
            if !self.pointees.iter().any(is_same) {
                self.pointees.push(new);
            }
        }
        for path in other.unchecked {
            if self.unchecked.len() < Self::MOST && !self.unchecked.contains(&path) {
                self.unchecked.push(path);
            }
        }
    }
}

fn push_if_new(mismatches: &mut Vec<Mismatch>, new: Mismatch) {
    let mut alike = mismatches.iter().filter(|old| old.rule == new.rule);
    if alike.clone().count() < Outcome::MOST && !alike.any(|old| old.path() == new.path()) {
        mismatches.push(new);
    }
}

impl From<Mismatch> for Outcome<'_> {
    fn from(mismatch: Mismatch) -> Self {
        Self { mismatches: vec![mismatch], ..Self::default() }
    }
}
