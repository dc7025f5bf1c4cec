//! One host value against one declaration: the rules that arguments and symbols share.

use super::compare::{self, Mismatch, Pair};
use super::report::Finding;
use super::rule::Rule;
use super::{Policy, help, table};
use crate::image::ptx::Declared;
use crate::model::Type;

/// A host value and the parameter or variable that it is meant for.
#[derive(Clone, Copy)]
pub(super) struct Assignment<'a> {
    pub host: Type<'a>,
    pub host_align: usize,
    pub kernel: Type<'a>,
    pub declared: Declared,
    /// The argument's index.
    pub index: Option<usize>,
    pub name: Option<&'a str>,
}

impl Assignment<'_> {
    /// The mismatch for values of two sizes.
    pub fn sizes(&self, rule: Rule) -> Mismatch {
        let Self { host, kernel, .. } = *self;
        let message = compare::sizes_differ(host, kernel);
        Mismatch::whole(rule, message, help::use_type(kernel.unwrapped()))
    }

    /// The mismatch for values of one size, if their alignments differ.
    pub fn alignments(&self) -> Option<Mismatch> {
        let Self { host, kernel, host_align, .. } = *self;
        let align = self.declared.align.filter(|&align| align != host_align)?;
        let message = format!(
            "Rust's `{host}` is aligned to {host_align}, and the kernel's `{kernel}` to {align}"
        );
        let help = help::align(host.unwrapped(), host_align, kernel.unwrapped(), align);
        Some(Mismatch::whole(Rule::Alignment, message, Some(help)))
    }

    /// Compares the contents, and turns those mismatches and `whole` into findings.
    pub fn findings(
        &self,
        whole: Vec<Mismatch>,
        policy: &Policy,
        notes: &mut Vec<String>,
    ) -> Vec<Finding> {
        let mut comparison = compare::compare(self.host, self.kernel);
        if comparison.is_partial {
            notes
                .push(format!("some fields of `{}`, which is too intricate to compare", self.host));
        }
        let own = &mut comparison.pairs[0].mismatches;
        if self.host.size != self.kernel.size && !self.kernel.unwrapped().is_composite() {
            // Against a single number, the size says it all.
            own.clear();
        }
        own.splice(0..0, whole);

        let mut findings = Vec::new();
        for pair in &comparison.pairs {
            let mismatches = worth_reporting(pair, policy);
            let aligns = [Some(self.host_align), self.declared.align]
                .map(|a| a.filter(|_| pair.path.is_empty()));
            let is_about_fields =
                mismatches.iter().any(|m| m.rule != Rule::Signedness || !m.path().is_empty());
            let table = is_about_fields.then(|| table::draw(pair, &mismatches, aligns)).flatten();
            findings.extend(mismatches.into_iter().map(|mismatch| {
                let path = format!("{}{}", pair.path, mismatch.path());
                let name = self.name.or((path.starts_with('[')).then_some("buffer"));
                let mut finding = Finding::new(mismatch.rule, &mismatch.message)
                    .with_help(mismatch.help.clone())
                    .at(self.index, name, &path);
                finding.table.clone_from(&table);
                finding
            }));
        }
        findings
    }
}

/// The mismatches that the policy reports, less those that only follow from a moved or resized field.
fn worth_reporting<'p>(pair: &'p Pair, policy: &Policy) -> Vec<&'p Mismatch> {
    let within = |path: &str, field: &str| {
        path.strip_prefix(field).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let mut kept: Vec<&Mismatch> = Vec::new();
    for mismatch in &pair.mismatches {
        let level = policy.level(mismatch.rule);
        let follows = kept.iter().any(|moved| {
            matches!(moved.rule, Rule::FieldOffset | Rule::FieldWidth)
                && policy.level(moved.rule) >= level
                && [
                    (&mismatch.host_path, &moved.host_path),
                    (&mismatch.kernel_path, &moved.kernel_path),
                ]
                .iter()
                .any(|(path, field)| !field.is_empty() && within(path, field))
        });
        if level != super::Level::Allow && !follows {
            kept.push(mismatch);
        }
    }
    kept
}
