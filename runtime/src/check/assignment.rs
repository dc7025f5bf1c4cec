//! One host value against one declaration: the rules that arguments and symbols share.

use super::compare::{self, Mismatch, Pair};
use super::{Policy, help, table};
use crate::image::ptx::{Class, Declared};
use crate::model::{Shape, Type};
use crate::report::Rule::{self, *};
use crate::report::{Finding, Level};

/// A host value and the parameter or variable that it is meant for.
#[derive(Clone, Copy)]
pub(super) struct Assignment<'a> {
    pub host: Type<'a>,
    pub host_align: usize,
    pub kernel: Type<'a>,
    pub declared: Declared,
    /// The argument's index, or `None` for a variable.
    pub index: Option<usize>,
    pub name: Option<&'a str>,
}

impl Assignment<'_> {
    /// The mismatch for values of two sizes.
    pub fn size_mismatch(&self, rule: Rule) -> Mismatch {
        let Self { host, kernel, .. } = *self;
        let message = compare::sizes_differ(host, kernel);
        Mismatch::whole(rule, message, help::use_type(host.unwrapped(), kernel.unwrapped()))
    }

    /// The mismatch for values of one size, if their alignments differ.
    pub fn alignment_mismatch(&self) -> Option<Mismatch> {
        let Self { host, kernel, host_align, .. } = *self;
        let align = self.declared.align.filter(|&align| align != host_align)?;
        let message = format!(
            "Rust's `{host}` is aligned to {host_align}, and the kernel's `{kernel}` to {align}"
        );
        let help = help::align(host.unwrapped(), host_align, kernel.unwrapped(), align);
        Some(Mismatch::whole(Alignment, message, help))
    }

    /// Compares the contents, and makes findings of their mismatches and of those `found` already.
    /// What could not be compared is added to `notes`.
    pub fn findings(
        &self,
        found: Vec<Mismatch>,
        policy: &Policy,
        notes: &mut Vec<String>,
    ) -> Vec<Finding> {
        let mut comparison = compare::compare(self.host, self.kernel);
        if comparison.is_partial {
            notes.push(format!(
                "some fields of `{}`, which has too many parts to compare them all",
                self.host
            ));
        }
        for path in &comparison.unchecked {
            let place = Finding::place(self.index, self.full_path(path).as_deref());
            notes.push(format!("the contents of {place}, which one side has as opaque bytes"));
        }

        let of_value = &mut comparison.pairs[0].mismatches;
        if self.host.size != self.kernel.size && !self.kernel.unwrapped().is_composite() {
            // Against a single number, the size says it all.
            of_value.clear();
        }
        of_value.splice(0..0, found);
        if let Some(cause) =
            of_value.first().and_then(|first| self.pointer_confused_with_struct(first))
        {
            *of_value = vec![cause];
        }

        let mut findings = Vec::new();
        for pair in &comparison.pairs {
            let mismatches = worth_reporting(pair, policy);
            let table = self.table(pair, &mismatches);
            let has_fields = mismatches.iter().any(|mismatch| !mismatch.path().is_empty());
            for mismatch in &mismatches {
                let path = self.full_path(&format!("{}{}", pair.path, mismatch.path()));
                // The findings about its fields say more than "make the sizes agree" does.
                let is_about_size =
                    matches!(mismatch.rule, ArgumentTooSmall | ArgumentTooLarge | SymbolSize);
                let is_explained = is_about_size && mismatch.path().is_empty() && has_fields;
                let mut finding = Finding::new(mismatch.rule, &mismatch.message, &mismatch.help)
                    .at(self.index, path.as_deref(), "");
                finding.help.take_if(|_| is_explained);
                finding.table.clone_from(&table);
                findings.push(finding);
            }
        }
        findings
    }

    /// `path` after the name of the parameter or variable, where either says anything.
    fn full_path(&self, path: &str) -> Option<String> {
        match self.name {
            Some(name) => Some(format!("{name}{path}")),
            None if path.is_empty() => None,
            None if path.starts_with('[') => Some(format!("buffer{path}")),
            None => Some(path.trim_start_matches('.').to_owned()),
        }
    }

    /// The cause of `symptom`, if an address was passed for a struct or the reverse. Mending the
    /// alignment or the fields could then make a wrong launch pass.
    fn pointer_confused_with_struct(&self, symptom: &Mismatch) -> Option<Mismatch> {
        let Self { host, kernel, .. } = *self;
        // A variable is no argument.
        self.index?;
        let is_kernel_struct = kernel.is_composite()
            || (kernel.shape == Shape::Bytes && self.declared.class == Class::Aggregate);
        let help = if host.pointee().is_some() && is_kernel_struct && kernel.pointer_at(0).is_none()
        {
            help::BUFFER_FOR_VALUE
        } else if kernel.pointee().is_some()
            && host.unwrapped().is_composite()
            && host.pointer_at(0).is_none()
        {
            help::VALUE_FOR_POINTER
        } else {
            return None;
        };
        match symptom.rule {
            Alignment | FieldWidth | FieldKind => {
                Some(Mismatch::whole(ArgumentKind, compare::types_differ(host, kernel), help))
            }
            ArgumentTooSmall | ArgumentTooLarge | PointerForInteger => {
                Some(Mismatch { help: help.to_owned(), ..symptom.clone() })
            }
            _ => None,
        }
    }

    /// Both layouts side by side, unless the mismatches have nothing to do with layout.
    fn table(&self, pair: &Pair, mismatches: &[&Mismatch]) -> Option<String> {
        let others = [Signedness, ArgumentKind, TypesSwapped, Reinterpreted, BytesForPointer];
        let is_about_layout =
            |mismatch: &&Mismatch| !mismatch.path().is_empty() || !others.contains(&mismatch.rule);
        if !mismatches.iter().any(is_about_layout) {
            return None;
        }
        // Only the value's own alignment is known, and not that of what it points to.
        let aligns = [Some(self.host_align), self.declared.align];
        table::draw(pair, mismatches, if pair.path.is_empty() { aligns } else { [None; 2] })
    }
}

/// The mismatches that the policy reports, less those that only follow from a moved or resized field.
fn worth_reporting<'p>(pair: &'p Pair, policy: &Policy) -> Vec<&'p Mismatch> {
    let mut kept: Vec<&Mismatch> = Vec::new();
    for mismatch in &pair.mismatches {
        let level = policy.level(mismatch.rule);
        let is_cause = |earlier: &&Mismatch| {
            matches!(earlier.rule, FieldOffset | FieldWidth)
                && policy.level(earlier.rule) >= level
                && (is_within(&mismatch.host_path, &earlier.host_path)
                    || is_within(&mismatch.kernel_path, &earlier.kernel_path))
        };
        if level != Level::Allow && !kept.iter().any(is_cause) {
            kept.push(mismatch);
        }
    }
    kept
}

/// Whether `path` leads to `field` or into it. An empty `field` is a value that is a single number.
fn is_within(path: &str, field: &str) -> bool {
    let Some(rest) = path.strip_prefix(field) else { return false };
    rest.is_empty() || (!field.is_empty() && rest.starts_with(['.', '[']))
}
