//! An argument list against a kernel's parameters.

use std::collections::HashMap;

use device_repr_core::__private::Borrow;

use super::assignment::Assignment;
use super::compare::{Mismatch, swapped_arguments};
use super::guard::Guard;
use super::{Policy, help};
use crate::argument::{Arguments, BufferField, Given};
use crate::image::ptx::Class;
use crate::image::{Parameter, Signature};
use crate::model::{Constness, Scalar, Shape, Type, Types};
use crate::report::{Evidence, Finding, Level, Report, Rule, Subject};

/// The most parameters that one help text lists.
const MOST_LISTED: usize = 40;

impl Signature {
    /// Checks a launch with arguments of the types `A`, under the default policy. It needs no GPU.
    ///
    /// ```
    /// use device_repr::{DevicePointer, Signatures};
    ///
    /// let ptx = ".version 8.0 .entry scale(.param .u64 y, .param .f32 gain) { ret; }";
    /// let signatures = Signatures::from_ptx(ptx)?;
    /// let scale = signatures.kernel("scale")?;
    /// assert!(scale.check::<(DevicePointer<f32>, f64)>().is_refused());
    /// assert!(scale.check::<(DevicePointer<f32>, f32)>().findings().is_empty());
    /// # Ok::<(), device_repr::Error>(())
    /// ```
    pub fn check<A: Arguments>(&self) -> Report {
        self.check_with::<A>(&Policy::default())
    }

    /// [`check`](Self::check) under `policy`.
    pub fn check_with<A: Arguments>(&self, policy: &Policy) -> Report {
        let filled =
            A::SPECS.iter().flat_map(|spec| std::iter::repeat_n(spec, spec.parameter_count));
        self.judge(filled.map(|spec| Some(spec.given())).collect(), policy).0
    }

    /// The verdict on the types, and what is left to check of the values at each launch. `given` has
    /// an entry for each parameter that is filled, which is `None` where the type is not to be checked.
    pub(crate) fn judge(
        &self,
        mut given: Vec<Option<Given>>,
        policy: &Policy,
    ) -> (Report, Vec<Guard>) {
        let (mut guards, mut notes) = (Vec::new(), Vec::new());
        if let Some(why) = &self.why_untyped {
            notes.push(format!("debug types, since {why}"));
        }
        if let Some(how) = &self.disagreement {
            notes.push(format!("the second of two architectures that disagree: {how}"));
        }
        let mut findings = Vec::from_iter(no_debug_types("kernel", self.evidence()));
        if self.evidence() != Evidence::None {
            findings.extend(self.wrong_count(given.len()));
        }

        given.truncate(self.parameters().len());
        let mut types = Types::new();
        let lower =
            |given: &Option<Given>| given.as_ref().map_or(Types::VOID, |it| types.lower(it.layout));
        let ids: Vec<_> = given.iter().map(lower).collect();
        let host: Vec<_> = ids.iter().map(|&id| types.get(id)).collect();
        let kernel: Vec<_> =
            (0..self.parameters().len()).map(|index| self.type_of(index)).collect();
        let mut swapped: HashMap<_, _> = swapped_arguments(&host, &kernel).into_iter().collect();
        for (index, (given, parameter)) in given.iter().zip(self.parameters()).enumerate() {
            let Some(Given { layout, buffers }) = given else { continue };
            let assignment = Assignment {
                host: host[index],
                host_align: layout.align(),
                kernel: kernel[index],
                declared: parameter.declared,
                index: Some(index),
                name: parameter.name(),
            };
            let mut mismatches = Vec::from_iter(swapped.remove(&index));
            mismatches.extend(size_or_alignment(&assignment));
            guards.extend(Guard::for_integer(index, &assignment));
            for buffer in buffers {
                let Some(pointer) = assignment.kernel.pointer_at(buffer.offset) else { continue };
                mismatches.extend(borrow_against_const(buffer, pointer));
                guards.extend(Guard::for_buffer(index, buffer, pointer));
            }
            let found = assignment.findings(mismatches, policy, &mut notes);
            guards.extend(Guard::for_signs(&assignment, &found));
            findings.extend(found);
            if self.evidence() == Evidence::Typed {
                notes.extend(left_open(&assignment, parameter.is_typed(), index));
            }
        }

        guards.retain(|guard| policy.level(guard.rule()) != Level::Allow);
        (self.report(Subject::Launch, policy, findings, notes), guards)
    }

    /// A report on this kernel. `subject` is the variant that says what was checked.
    pub(crate) fn report(
        &self,
        subject: fn(String) -> Subject,
        policy: &Policy,
        findings: Vec<Finding>,
        notes: Vec<String>,
    ) -> Report {
        policy.report(subject(self.name().to_owned()), self.evidence(), findings, notes)
    }

    fn wrong_count(&self, given: usize) -> Option<Finding> {
        let wanted = self.parameters().len();
        let plural = if wanted == 1 { "" } else { "s" };
        let message = format!("the kernel takes {wanted} argument{plural} and was given {given}");
        if given > wanted {
            let help =
                "the kernel never sees the extra arguments; remove them, or add its parameters";
            return Some(Finding::new(Rule::ExtraArgument, message, help));
        }
        let missing = &self.parameters()[given..];
        let is_global =
            |parameter: &Parameter| parameter.declared.class == Class::Pointer { global: true };
        let is_triton = self.bounds().required_block.is_some() && missing.iter().all(is_global);
        let help = match missing.len() {
            0 => return None,
            2 if is_triton => {
                "the missing ones look like Triton's two scratch pointers; end the list with `TritonScratch`"
            }
            1 if is_triton => {
                "Triton appends scratch pointers that its source does not show; end the list with \
                 `0_u64` for one, or with `TritonScratch` for the two of Triton 3.6"
            }
            _ => {
                let listed = 0..wanted.min(MOST_LISTED);
                let all: Vec<_> = listed.map(|index| self.declaration(index)).collect();
                let more = if wanted > MOST_LISTED { ", ..." } else { "" };
                &format!("pass one argument for each of ({}{more})", all.join(", "))
            }
        };
        Some(Finding::new(Rule::MissingArgument, message, help))
    }
}

/// The finding for a `subject`, a kernel or a variable, whose evidence is less than debug types.
pub(super) fn no_debug_types(subject: &str, evidence: Evidence) -> Option<Finding> {
    if evidence == Evidence::Typed {
        return None;
    }
    let message =
        format!("the {subject} has no debug types, so the fields of structs cannot be checked");
    Some(Finding::new(Rule::NoDebugTypes, message, help::ATTACH_TYPES))
}

pub(super) fn is_integer(ty: Type) -> bool {
    matches!(ty.scalar(), Some(Scalar::Signed | Scalar::Unsigned))
}

/// Whether the driver, reading the parameter's size, would get the low bytes of a wider integer.
pub(super) fn is_wider_integer(assignment: &Assignment) -> bool {
    let (host, kernel) = (assignment.host.unwrapped(), assignment.kernel.unwrapped());
    let takes_integer = match kernel.shape {
        Shape::Scalar(scalar) => !scalar.is_float(),
        Shape::Enum(_) => true,
        Shape::Bytes => assignment.declared.class == Class::Bits && kernel.size > 0,
        _ => false,
    };
    host.size > kernel.size && is_integer(host) && takes_integer
}

/// The rules about an argument's size and alignment.
fn size_or_alignment(assignment: &Assignment) -> Option<Mismatch> {
    let Assignment { host, kernel, declared, .. } = *assignment;
    // An empty C++ struct takes a byte, which we supply.
    let may_be_empty = kernel.is_empty_record() || kernel.shape == Shape::Bytes;
    let is_unit = host.size == 0 && kernel.size == 1 && may_be_empty;
    // CUDA 13 raised a tensor map's alignment from 64 to 128, and Triton still declares 64.
    let is_tensor_map = host.unwrapped().name.starts_with("CUtensorMap")
        && matches!(declared.align, Some(64 | 128));
    if is_unit {
        None
    } else if host.size < kernel.size {
        Some(assignment.size_mismatch(Rule::ArgumentTooSmall))
    } else if is_wider_integer(assignment) {
        Some(assignment.size_mismatch(Rule::WiderInteger))
    } else if host.size > kernel.size {
        Some(assignment.size_mismatch(Rule::ArgumentTooLarge))
    } else if is_tensor_map {
        None
    } else {
        assignment.alignment_mismatch()
    }
}

/// The rules about a `&` or `&mut` buffer and whether the kernel's `pointer` is `const`.
fn borrow_against_const(buffer: &BufferField, pointer: Type) -> Option<Mismatch> {
    let (_, constness) = pointer.pointee()?;
    let mismatch = if buffer.borrow == Borrow::Mutable && constness == Constness::Const {
        let message = format!("the buffer is `&mut`, and the kernel only reads its `{pointer}`");
        let help = "check that an input and an output are not swapped; otherwise pass `&`";
        Mismatch::whole(Rule::MutableForConst, message, help)
    } else if buffer.borrow == Borrow::Shared && constness == Constness::Mutable {
        let message =
            format!("the buffer is `&`, and the kernel may write through its `{pointer}`");
        let help = "pass `&mut`, or make the pointer `const` if the kernel only reads";
        Mismatch::whole(Rule::SharedForMutable, message, help)
    } else {
        return None;
    };
    Some(Mismatch { host_path: buffer.path.clone(), offset: buffer.offset, ..mismatch })
}

/// What debug types leave open about one parameter.
fn left_open(assignment: &Assignment, is_typed: bool, index: usize) -> Option<String> {
    let number = index + 1;
    if !is_typed {
        return Some(format!("the contents of argument {number}, which the debug types leave out"));
    }
    let (pointee, _) = assignment.kernel.pointee()?;
    if pointee.shape != Shape::Unknown || pointee.id == Types::VOID {
        return None;
    }
    Some(format!(
        "the elements of argument {number}, since the kernel never looks inside a `{pointee}`"
    ))
}
