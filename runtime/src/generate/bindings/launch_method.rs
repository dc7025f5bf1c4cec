//! A method that launches a kernel, in its `unsafe` and its safe form.

use super::code::{Code, with_arguments};
use super::takes::Bound;
use super::writer::Written;

#[derive(Clone)]
pub(super) struct Method {
    pub name: String,
    /// Each with its bound, such as `T` and `FillElement`.
    pub generics: Vec<(String, String)>,
    pub arguments: Written,
    /// The expression that gives its `KernelId`.
    pub id: String,
}

impl Method {
    /// Writes the method of `Kernels`. `document` writes what comes before its section on safety.
    pub fn write_unsafe(&self, code: &mut Code, document: impl FnOnce(&mut Code)) {
        self.write(false, code, document);
    }

    /// Writes the method of `SafeKernels`.
    pub fn write_safe(&self, code: &mut Code) {
        self.write(true, code, |code| {
            code.add_doc(format!("The safe launch of [`Kernels::{}`].", self.name));
        });
    }

    fn write(&self, is_safe: bool, code: &mut Code, document: impl FnOnce(&mut Code)) {
        let instantiate = |bound: &Bound| match bound {
            Bound::Trait { path, safe: Some(safe) } if is_safe => format!("impl {path} + {safe}"),
            Bound::Trait { path, .. } => format!("impl {path}"),
            Bound::Type(ty) => ty.to_string(),
        };
        let keywords = if is_safe { "pub fn" } else { "pub unsafe fn" };
        let type_arguments: Vec<_> = self.arguments.bounds.iter().map(instantiate).collect();
        let generics = self.generics.iter().map(|(name, bound)| format!("{name}: {bound}"));
        let name = with_arguments(&self.name, &Vec::from_iter(generics));
        let start = format!("{keywords} {name}({}", self.arguments.name);
        code.blank_line();
        code.add_block("device_repr::bindings::method!", |code| {
            document(code);
            code.add_generic(&start, &type_arguments, &format!(") = {};", self.id));
        });
    }
}
