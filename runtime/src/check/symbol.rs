//! A Rust type against a `__device__` or `__constant__` variable.

use device_repr_core::DeviceLayout;

use super::assignment::Assignment;
use super::launch::no_debug_types;
use super::report::Subject;
use super::rule::Rule;
use super::{Policy, Report};
use crate::image::{Evidence, SymbolSignature};
use crate::model::{Shape, Type, Types};

impl SymbolSignature {
    /// Checks reading or writing the variable as a `T`, under the default policy. It needs no GPU.
    pub fn check<T: DeviceLayout>(&self) -> Report {
        self.check_with::<T>(&Policy::default())
    }

    /// [`check`](Self::check) under `policy`.
    pub fn check_with<T: DeviceLayout>(&self, policy: &Policy) -> Report {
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
        let is_harmless = self.declared.align > Some(align_of::<T>())
            && (self.evidence() == Evidence::Typed || is_numbers(assignment.host));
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
        Report::new(Subject::Symbol(name.to_owned()), self.evidence(), policy, findings, notes)
    }
}

fn is_numbers(ty: Type) -> bool {
    match ty.unwrapped().shape {
        Shape::Array { of, .. } => is_numbers(ty.get(of)),
        _ => !ty.unwrapped().is_composite(),
    }
}
