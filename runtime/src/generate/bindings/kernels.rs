//! For each kernel, a struct of named arguments and a method that launches it.

use super::Kernel;
use super::catalogue::Catalogue;
use super::code::{Code, literal, quote, sentence, with_arguments};
use super::launch_method::Method;
use super::names::Case;
use super::scope::Scope;
use super::takes::Takes;
use super::writer::{Slot, Writer, Written};
use crate::image::instance::Enumerated;
use crate::image::{LaunchBounds, Parameter, Signature};
use crate::report::Evidence;

pub(super) const KERNEL_ID: &str = "device_repr::bindings::KernelId";

/// A kernel with its Rust names.
pub(super) struct Binding<'a> {
    pub kernel: Kernel<'a>,
    /// Its C++ name, with enumerators in place of their values where the file gives them.
    pub name: String,
    /// Empty until all methods are named.
    pub method: String,
    pub slots: Vec<Slot>,
    /// Why it has no safe method, if it has none.
    pub obstacle: Option<String>,
}

impl<'a> Binding<'a> {
    pub fn new(kernel: Kernel<'a>, catalogue: &Catalogue) -> Self {
        let signature = kernel.signature;
        let slots = slots(signature, catalogue);
        let obstacle = kernel.file.obstacles.of(signature).map(sentence).or_else(|| {
            let index = kernel.parameter_types().position(|ty| catalogue.needs_raw_address(ty))?;
            Some(format!(
                "`{}` has a pointer in a union, a packed struct or a type of your own, which takes \
                 only a raw address",
                slots[index].name
            ))
        });
        Self { kernel, name: kernel.name(), method: String::new(), slots, obstacle }
    }

    /// The name of its `KernelId`.
    pub fn constant(&self) -> String {
        self.method.to_ascii_uppercase()
    }

    /// Writes its part of `Kernels`. `index` is its place among all kernels.
    pub fn write(&self, index: usize, writer: &mut Writer) -> Method {
        let (signature, image) = (self.kernel.signature, self.kernel.file.position);
        let (constant, symbol) = (self.constant(), literal(signature.mangled_name()));
        let fingerprints =
            (0..self.slots.len()).map(|index| literal(&signature.fingerprint(index)));
        let fingerprints = format!("&[{}]", Vec::from_iter(fingerprints).join(", "));
        let start = format!("pub const {constant}: {KERNEL_ID}<Self> = {KERNEL_ID}::new(");
        let id = ["&EMBEDDED".into(), image.to_string(), index.to_string(), symbol, fingerprints];
        let has_enumerators = signature.enumerated().and_then(Enumerated::name).is_some();
        let end =
            if has_enumerators { &format!(").named({});", literal(&self.name)) } else { ");" };
        let arguments = write_arguments(&self.method, &self.slots, writer);
        let (name, own_id) = (self.method.clone(), format!("Self::{constant}"));
        let method = Method { name, generics: Vec::new(), arguments, id: own_id };
        writer.code.add_block("\nimpl Kernels", |code| {
            code.add_doc(format!("The kernel {}.", quote(&self.name)));
            code.add_list(&start, &id, end);
            method.write_unsafe(code, |code| {
                code.add_doc(format!("Launches {}.", quote(&self.name)));
                code.add_cpp_doc(&declaration(&self.name, signature));
                describe_bounds(signature.bounds(), code);
                describe_evidence(signature, code);
                if let Some(why) = &self.obstacle {
                    code.add_doc(format!("It has no safe method, since {why}."));
                }
            });
        });
        method
    }
}

fn slots(signature: &Signature, catalogue: &Catalogue) -> Vec<Slot> {
    // Counted from 1, as in reports.
    let numbered = (1..).zip(signature.parameters());
    let cpp_names: Vec<_> = numbered.filter_map(|(at, one)| Some((at, one.name()?))).collect();
    let distinct = cpp_names.iter().map(|&(position, name)| {
        // The parameters of a pack have one name.
        let is_shared = cpp_names.iter().any(|&(other, own)| own == name && other != position);
        if is_shared { format!("{name}_at_{position}") } else { name.to_owned() }
    });
    // The source's names go first, so that none has to yield to one of ours.
    let mut scope = Scope::default();
    let mut names = scope.name_members(&Vec::from_iter(distinct)).into_iter();
    let mut slots = Vec::new();
    for (index, parameter) in signature.parameters().iter().enumerate() {
        let name = parameter.name().and_then(|_| names.next());
        slots.push(Slot {
            name: name.unwrap_or_else(|| scope.take_field(&format!("arg{}", index + 1), "unnamed")),
            declaration: quote(signature.declaration(index)),
            takes: Takes::for_parameter(signature, index, catalogue),
            lens: Vec::new(),
            varies: false,
        });
    }
    slots
}

/// Writes the struct of the arguments of `method`.
pub(super) fn write_arguments(method: &str, slots: &[Slot], writer: &mut Writer) -> Written {
    let stem = Case::Camel.spell(&format!("{method}_args"));
    // Kernels often take a C++ struct of just this name.
    let wanted = if writer.types.has(&stem) { format!("{method}_kernel_args") } else { stem };
    let name = writer.types.take_type(&Case::Camel.spell(&wanted), method);
    writer.code.blank_line();
    writer.code.add_doc(format!("The arguments of [`Kernels::{method}`]."));
    writer.code.add("#[derive(Clone, Copy, Debug)]");
    let written = writer.write_struct(name, slots);

    let generic = with_arguments(&written.name, &written.parameters);
    let open = format!("device_repr::bindings::arguments!({generic} {{ ");
    writer.code.blank_line();
    writer.code.add_list(&open, &written.fields, " });");
    written
}

/// The kernel as its source declares it, as far as that is known.
fn declaration(name: &str, signature: &Signature) -> Vec<String> {
    let count = signature.parameters().len();
    let parameters: Vec<_> = (0..count).map(|index| signature.declaration(index)).collect();
    let start = format!("__global__ void {name}(");
    let line = format!("{start}{})", parameters.join(", "));
    if line.len() <= 88 || count == 0 {
        return vec![line];
    }
    let mut lines = vec![start];
    for (index, parameter) in parameters.iter().enumerate() {
        lines.push(format!("    {parameter}{}", if index + 1 == count { ")" } else { "," }));
    }
    lines
}

fn describe_bounds(bounds: LaunchBounds, code: &mut Code) {
    if let Some(block) = bounds.max_block {
        let threads: u128 = block.into_iter().map(u128::from).product();
        code.add_doc(format!("A block has at most {threads} threads."));
    }
    if let Some([x, y, z]) = bounds.required_block {
        code.add_doc(format!("The block must be ({x}, {y}, {z})."));
    }
    if let Some([x, y, z]) = bounds.cluster {
        code.add_doc(format!("It runs in clusters of ({x}, {y}, {z}) blocks."));
    }
}

fn describe_evidence(signature: &Signature, code: &mut Code) {
    let unchecked = match signature.evidence() {
        Evidence::Typed if signature.parameters().iter().all(Parameter::is_typed) => return,
        Evidence::Typed => {
            return code.add_doc(
                "**This binding is weak.** The debug types leave out some of its parameters, as \
                 nvcc's do for a large struct that the kernel does not use. Those take any argument, \
                 whose size is checked at launch.",
            );
        }
        Evidence::Mangled => "the parameters' names, or what your own C++ types hold",
        Evidence::Plain => {
            "the parameters' names, signs, elements, `const` or the fields of structs"
        }
        _ => "more than the number of parameters. Their sizes are checked at launch",
    };
    code.add_doc(format!(
        "**This binding is weak.** It was made from {}, without debug types, so it does not know \
         {unchecked}.",
        signature.evidence()
    ));
    if let Some(why_untyped) = &signature.why_untyped {
        code.add_doc(format!("The cause: {}.", sentence(why_untyped)));
    }
    if signature.evidence() == Evidence::Plain && signature.bounds().required_block.is_some() {
        code.add_doc(
            "Triton 3.6 appends two scratch pointers to the parameters of the source. Pass \
             `device_repr::Null` for them, unless the kernel's metadata asks for scratch memory.",
        );
    }
}
