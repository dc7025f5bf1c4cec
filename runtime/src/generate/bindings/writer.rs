//! Structs whose fields take arguments: those of a kernel's parameters, and those that borrow buffers.

use std::collections::BTreeSet;

use super::code::Code;
use super::rust_type::RustType;
use super::scope::Scope;
use super::takes::{Bound, Takes};

/// The module that is being written.
pub(super) struct Writer {
    pub code: Code,
    /// The names of its types and traits.
    pub types: Scope,
    /// `SafeKernels`, unless a C++ type has that name.
    pub safe_kernels: String,
    /// The names of parameters and fields that bounds refer to.
    marked: BTreeSet<String>,
}

/// A field of such a struct.
#[derive(Clone)]
pub(super) struct Slot {
    pub name: String,
    /// The C++ declaration, quoted.
    pub declaration: String,
    pub takes: Takes,
    /// The lengths of any arrays around it, from the outermost on.
    pub lens: Vec<usize>,
    /// Whether the struct is generic in the field, even if a launch takes only one type for it.
    pub varies: bool,
}

/// Such a struct, once it is written.
#[derive(Clone)]
pub(super) struct Written {
    pub name: String,
    /// Each with its type, as in `y: P1`.
    pub fields: Vec<String>,
    pub parameters: Vec<String>,
    /// One for each of the type parameters.
    pub bounds: Vec<Bound>,
}

impl Writer {
    /// `types` has the names of the C++ types.
    pub fn new(types: Scope) -> Self {
        // Every later name has another ending.
        let safe_kernels = types.unused("SafeKernels");
        Self { code: Code::new(), types, safe_kernels, marked: BTreeSet::new() }
    }

    /// Writes the struct, after its documentation and attributes.
    pub fn write_struct(&mut self, name: String, slots: &[Slot]) -> Written {
        let (mut fields, mut parameters, mut bounds) = (Vec::new(), Vec::new(), Vec::new());
        for slot in slots {
            let bound = slot.takes.bound(&slot.name);
            if matches!(bound, Bound::Trait { .. }) {
                self.marked.insert(slot.name.clone());
            }
            let element = match bound {
                Bound::Type(ty) if !slot.varies => ty,
                bound => {
                    let parameter = self.types.unused(&format!("P{}", parameters.len() + 1));
                    parameters.push(parameter.clone());
                    bounds.push(bound);
                    RustType::named(parameter)
                }
            };
            let ty = slot.lens.iter().copied().rfold(element, RustType::in_array);
            fields.push(format!("{}: {ty}", slot.name));
        }
        if slots.is_empty() {
            self.code.add(format!("pub struct {name} {{}}"));
        } else {
            self.code.add_generic(&format!("pub struct {name}"), &parameters, " {");
            self.code.indent("}", |code| {
                for (Slot { declaration, takes, .. }, field) in slots.iter().zip(&fields) {
                    let description = takes.description().map(|what| format!(". It takes {what}."));
                    code.add_doc(format!("{declaration}{}", description.unwrap_or_default()));
                    code.add(format!("pub {field},"));
                }
            });
        }
        Written { name, fields, parameters, bounds }
    }

    /// Writes the module of empty types that lets a compile error name a parameter.
    pub fn write_names(&mut self) {
        if self.marked.is_empty() {
            return;
        }
        self.code.add_block(
            "
            /// A type for each parameter's name, so that a compile error can say which is wrong.
            #[allow(missing_docs, missing_debug_implementations, missing_copy_implementations)]
            pub mod names",
            |code| self.marked.iter().for_each(|name| code.add(format!("pub enum {name} {{}}"))),
        );
    }
}
