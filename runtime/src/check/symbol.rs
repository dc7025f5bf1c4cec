//! A Rust type against a `__device__` or `__constant__` variable.

use std::marker::PhantomData;

use device_repr_core::DeviceLayout;

use super::Policy;
use super::assignment::Assignment;
use super::guard::Guard;
use super::launch::no_debug_types;
use crate::image::SymbolSignature;
use crate::model::{Through, Types};
use crate::report::{Evidence, Level, Report, Rule, Subject};

impl SymbolSignature {
    /// Checks reading or writing the variable as a `T`, under the default policy. It needs no GPU.
    ///
    /// A variable may be aligned beyond its type, so a higher alignment is a finding only where `T`
    /// has fields that cannot be compared.
    pub fn check<T: DeviceLayout>(&self) -> Report {
        self.check_with::<T>(&Policy::default())
    }

    /// [`check`](Self::check) under `policy`.
    pub fn check_with<T: DeviceLayout>(&self, policy: &Policy) -> Report {
        self.judge::<T>(policy).0
    }

    /// The verdict on the type, and what is left to check of each value that is written.
    pub(crate) fn judge<T: DeviceLayout>(&self, policy: &Policy) -> (Report, WriteCheck<T>) {
        let (mut types, name) = (Types::new(), self.name());
        let host = types.lower(T::LAYOUT);
        let assignment = Assignment {
            host: types.get(host),
            host_align: align_of::<T>(),
            kernel: self.ty(),
            declared: self.declared,
            index: None,
            name: Some(name),
        };
        // A variable may be aligned beyond its type. That hints at other offsets only for a host
        // type with fields, and only where we cannot compare the fields themselves.
        let is_numbers = !assignment.host.innermost(Through::ArraysAndNewtypes).is_composite();
        let is_harmless = self.declared.align > Some(align_of::<T>())
            && (self.evidence() == Evidence::Typed || is_numbers);
        let mismatch = if size_of::<T>() != self.size() {
            Some(assignment.size_mismatch(Rule::SymbolSize))
        } else if is_harmless {
            None
        } else {
            assignment.alignment_mismatch()
        };
        let mut notes = Vec::new();
        let mut findings = Vec::from_iter(no_debug_types("variable", self.evidence()));
        findings.extend(assignment.findings(Vec::from_iter(mismatch), policy, &mut notes));
        let mut guards = Guard::for_signs(&assignment, &findings);
        // Where they would only warn, the warning of `signedness` has said enough.
        guards.retain(|guard| policy.level(guard.rule()) == Level::Refuse);
        let (name, evidence) = (name.to_owned(), self.evidence());
        let report = policy.report(Subject::Symbol(name.clone()), evidence, findings, notes);
        (report, WriteCheck { name, evidence, guards, value: PhantomData })
    }
}

/// The guards on the values of type `T` that are written to one variable.
#[derive(Debug)]
#[cfg_attr(not(feature = "cudarc"), expect(dead_code))]
pub(crate) struct WriteCheck<T> {
    name: String,
    evidence: Evidence,
    guards: Vec<Guard>,
    value: PhantomData<fn(T) -> T>,
}

#[cfg(feature = "cudarc")]
impl<T> WriteCheck<T> {
    /// The report that refuses `value`, if there is one.
    pub fn refusal(&self, value: &T) -> Option<Report> {
        // SAFETY: `judge` has made each guard for the `T` that `self` is marked with.
        let judge = |guard: &Guard| unsafe { guard.judge_variable(&self.name, value) };
        let findings: Vec<_> = self.guards.iter().filter_map(judge).collect();
        (!findings.is_empty()).then(|| {
            let subject = Subject::Symbol(self.name.clone());
            Policy::default().report(subject, self.evidence, findings, Vec::new())
        })
    }
}
