//! What a list of argument types lends a kernel, and why a safe launch refuses the list.

use device_repr_core::__private::Borrow;
use device_repr_core::{Field, Layout};

use super::launch::is_integer;
use crate::argument::{Prepared, Spec};
use crate::image::{Parameter, Signature};
use crate::model::{Kind, LayoutDetails, Types};
use crate::report::{Finding, Rule};

const ADDRESS_SIZE: usize = size_of::<u64>();

/// A place among the arguments that holds a buffer's address, or null.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Loan {
    pub parameter: usize,
    pub offset: usize,
    /// The way to it within the argument, such as `.lights`.
    pub path: String,
    pub is_writable: bool,
    pub element_size: usize,
}

impl Loan {
    /// Makes `finding` name this place.
    pub fn place(&self, finding: Finding, signature: &Signature) -> Finding {
        let name = signature.parameters().get(self.parameter).and_then(Parameter::name);
        finding.at(Some(self.parameter), name, &self.path)
    }
}

/// The addresses among one list of argument types.
#[derive(Default)]
pub(crate) struct Loans {
    /// The buffers, and the arguments whose type says that they are null.
    pub known: Vec<Loan>,
    /// The other addresses. A safe launch takes them only if they are null.
    pub raw: Vec<Loan>,
    /// Why no safe launch can have these types.
    pub findings: Vec<Finding>,
}

/// Where a part of an argument is.
struct Part<'a> {
    signature: &'a Signature,
    parameter: usize,
    offset: usize,
    path: String,
    /// Whether it is in a union or a variant, and so may be uninitialised.
    may_be_absent: bool,
}

impl Part<'_> {
    fn inner(&self, offset: usize, step: &str) -> Self {
        Self { offset: self.offset + offset, path: format!("{}{step}", self.path), ..*self }
    }

    fn loan(&self) -> Loan {
        let Self { parameter, offset, .. } = *self;
        Loan { parameter, offset, path: self.path.clone(), is_writable: false, element_size: 1 }
    }
}

impl Loans {
    /// Arguments that the kernel has no parameter for are left out.
    pub fn of(signature: &Signature, launch: &Prepared) -> Self {
        let mut loans = Self::default();
        for (parameter, spec) in launch.specs().enumerate().take(signature.parameters().len()) {
            let path = String::new();
            let whole = Part { signature, parameter, offset: 0, path, may_be_absent: false };
            if spec.is_null {
                loans.known.push(whole.loan());
            } else if is_integer_for_pointer(spec, signature, parameter) {
                loans.raw.push(whole.loan());
            } else {
                loans.add(spec.layout, &whole);
            }
        }
        loans
    }

    fn add(&mut self, layout: &'static Layout, part: &Part) {
        if let Some(borrow) = layout.buffer_borrow() {
            return self.add_buffer(layout.pointee(), borrow, part);
        }
        match layout.kind() {
            Kind::Pointer(_) if part.may_be_absent => {
                let message = "it can hold a raw address, whose bounds a safe launch cannot know";
                self.findings.push(part.loan().place(raw_address(message), part.signature));
            }
            Kind::Pointer(_) => self.raw.push(part.loan()),
            Kind::Array(element, len) if element.size() >= ADDRESS_SIZE => {
                for index in 0..len {
                    self.add(element, &part.inner(index * element.size(), &format!("[{index}]")));
                }
            }
            Kind::Struct(fields) => self.add_fields(fields, part),
            Kind::Union(fields) => {
                self.add_fields(fields, &Part { may_be_absent: true, ..part.inner(0, "") });
            }
            Kind::Enum { variants, .. } => {
                for variant in variants {
                    let part = part.inner(0, &format!(".{}", variant.name()));
                    self.add_fields(variant.fields(), &Part { may_be_absent: true, ..part });
                }
            }
            Kind::Array(..) | Kind::Scalar(_) | Kind::Opaque => {}
        }
    }

    fn add_fields(&mut self, fields: &[Field], parent: &Part) {
        for field in fields {
            self.add(field.layout(), &parent.inner(field.offset(), &format!(".{}", field.name())));
        }
    }

    fn add_buffer(&mut self, element: Option<&Layout>, borrow: Borrow, part: &Part) {
        let is_writable = borrow.is_mutable();
        let element_size = element.map_or(1, Layout::size);
        let loan = Loan { is_writable, element_size, ..part.loan() };
        if is_writable && let Some(finding) = restricted(element) {
            self.findings.push(loan.place(finding, part.signature));
        }
        self.known.push(loan);
    }

    /// Why a safe launch cannot have these arguments: for their types, or for an address that is not null.
    ///
    /// # Safety
    ///
    /// These are the loans for the types of `launch`, whose arguments are still borrowed.
    #[inline]
    pub unsafe fn refusals(&self, signature: &Signature, launch: &Prepared) -> Vec<Finding> {
        let mut findings =
            if self.findings.is_empty() { Vec::new() } else { self.findings.clone() };
        for loan in &self.raw {
            // SAFETY: an address or a 64-bit integer lies there, outside any union or variant.
            let address = unsafe { launch.read_integer(loan.parameter, loan.offset, ADDRESS_SIZE) };
            if address != 0 {
                let message = "it is a raw address, whose bounds a safe launch cannot know";
                findings.push(loan.place(raw_address(message), signature));
            }
        }
        findings
    }
}

fn is_integer_for_pointer(spec: &Spec, signature: &Signature, parameter: usize) -> bool {
    let mut types = Types::new();
    let host = types.lower(spec.layout);
    spec.layout.size() == ADDRESS_SIZE
        && is_integer(types.get(host).unwrapped())
        && signature.type_of(parameter).unwrapped().pointee().is_some()
}

fn raw_address(message: &str) -> Finding {
    let help = "pass a reference to the buffer, which a struct can hold with \
                `#[derive(KernelArgument)]`; `InPlace` gives one buffer to two parameters";
    Finding::new(Rule::RawAddress, message, help)
}

/// The finding for a buffer that the kernel may fill with any bytes, unless those are valid elements.
fn restricted(element: Option<&Layout>) -> Option<Finding> {
    let (which, help) = match element {
        Some(element) if !element.is_restricted() => return None,
        Some(element) => (
            format!("not all are a valid `{}`", element.name()),
            "use an integer in place of each `bool` and enum, or pass the buffer with `&`",
        ),
        None => (
            "`OpaqueBuffer` hides whether all are valid elements".to_owned(),
            "give the element `#[derive(DeviceRepr)]`, and pass the buffer without `OpaqueBuffer`",
        ),
    };
    let message = format!("the kernel may write any bytes to this `&mut` buffer, and {which}");
    Some(Finding::new(Rule::RestrictedElement, message, help))
}
