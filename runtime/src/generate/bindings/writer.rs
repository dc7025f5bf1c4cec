//! Structs whose fields take arguments: those of a kernel's parameters, and those that borrow buffers.

use std::collections::BTreeSet;

use super::code::Code;
use super::scope::Scope;
use super::takes::Takes;

/// The module that is being written.
pub(super) struct Writer {
    pub code: Code,
    /// The names of its types and traits.
    pub types: Scope,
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

impl Slot {
    fn is_generic(&self) -> bool {
        self.varies || !matches!(self.takes, Takes::Value(_))
    }
}

impl Writer {
    pub fn new(types: Scope) -> Self {
        Self { code: Code::default(), types, marked: BTreeSet::new() }
    }

    /// A name for a type parameter that hides none of the module's types.
    pub fn type_parameter(&self, wanted: &str) -> String {
        self.types.unused(wanted)
    }

    /// The type parameters of a struct with these slots.
    pub fn type_parameters(&self, slots: &[Slot]) -> Vec<String> {
        let count = slots.iter().filter(|slot| slot.is_generic()).count();
        (1..=count).map(|number| self.type_parameter(&format!("P{number}"))).collect()
    }

    /// Each slot's name and Rust type.
    pub fn fields(&self, slots: &[Slot]) -> Vec<String> {
        let mut parameters = self.type_parameters(slots).into_iter();
        let field = |slot: &Slot| {
            let parameter = if slot.is_generic() { parameters.next() } else { None };
            let mut ty =
                parameter.or(slot.takes.type_name().map(str::to_owned)).unwrap_or_default();
            for len in slot.lens.iter().rev() {
                ty = format!("[{ty}; {len}]");
            }
            format!("{}: {ty}", slot.name)
        };
        slots.iter().map(field).collect()
    }

    /// Writes the struct, after its documentation and attributes.
    pub fn write_struct(&mut self, name: &str, slots: &[Slot]) {
        if slots.is_empty() {
            return self.code.add(format!("pub struct {name} {{}}"));
        }
        self.code.add_generic(&format!("pub struct {name}"), &self.type_parameters(slots), " {");
        for (slot, field) in slots.iter().zip(self.fields(slots)) {
            let description = slot.takes.description();
            let stop = if description.is_empty() { "" } else { "." };
            self.code.add_doc(format!("{}{stop} {description}", slot.declaration));
            self.code.add(format!("pub {field},"));
        }
        self.code.add("}");
    }

    /// The bound on each of the type parameters.
    pub fn bounds(&mut self, slots: &[Slot]) -> Vec<Bound> {
        let mut bounds = Vec::new();
        for slot in slots.iter().filter(|slot| slot.is_generic()) {
            match slot.takes.bound(&slot.name) {
                Some(path) => {
                    self.marked.insert(slot.name.clone());
                    bounds.push(Bound::Trait(path));
                }
                None => bounds.extend(slot.takes.type_name().map(|ty| Bound::Type(ty.to_owned()))),
            }
        }
        bounds
    }

    /// Writes the module of empty types that lets a compile error name a parameter.
    pub fn write_names(&mut self) {
        if self.marked.is_empty() {
            return;
        }
        self.code.add(
            "
            /// A type for each parameter's name, so that a compile error can say which is wrong.
            #[allow(missing_docs, missing_debug_implementations, missing_copy_implementations)]
            pub mod names {",
        );
        for name in &self.marked {
            self.code.add(format!("pub enum {name} {{}}"));
        }
        self.code.add("}");
    }
}

/// What a type parameter of such a struct must be for a launch.
pub(super) enum Bound {
    Trait(String),
    Type(String),
}
