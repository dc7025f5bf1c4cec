//! Rust from kernels: a module whose methods take only the arguments that the kernels take.
//!
//! `selection` chooses the kernels. `merge` finds their distinct C++ types, `catalogue` decides
//! what each becomes, `templates` which are generic, and `takes` what each parameter accepts.
//! `scope` gives out the names. Most other files each write one kind of item.
//!
//! `toolchain/bindings` has compiled the sources and read their signatures. The generated code asserts
//! each layout, since a `repr` is only inferred.

mod bit_fields;
mod borrowed;
mod builtin;
mod catalogue;
pub(crate) mod checkable;
mod choices;
mod code;
mod defaults;
mod entry;
mod enums;
mod families;
mod fields;
mod instances;
mod kernels;
mod launch_method;
mod layout;
mod libraries;
mod members;
mod merge;
mod methods;
mod module;
mod names;
mod rust_type;
mod safe;
mod scope;
mod selection;
mod takes;
mod templates;
mod types;
mod variants;
mod word_breaks;
mod writer;

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use catalogue::Catalogue;
use checkable::Obstacles;
pub(crate) use choices::Choices;
use code::{quote, sentence};
use entry::Form;
use families::Family;
use kernels::Binding;
use scope::Scope;
pub(crate) use selection::{KernelTemplate, choose};
use takes::Takes;
use writer::Writer;

use crate::error::{Error, Result};
use crate::image::{Signature, Signatures, SymbolSignature};
use crate::model::Type;
use crate::report::Evidence;

/// A compiled module.
pub(crate) struct File {
    pub path: PathBuf,
    /// Its place among the images that the bindings embed.
    pub position: usize,
    pub signatures: Signatures,
    /// The kernels that get bindings, once [`choose`] has run.
    pub chosen: Vec<Signature>,
    /// Those of the chosen kernels.
    pub obstacles: Obstacles,
    /// The user's templates, if the file was compiled from its source.
    pub templates: Vec<KernelTemplate>,
    /// The templates of which the file was asked to make an instance.
    pub requested: Vec<KernelTemplate>,
    pub embedding: Embedding,
}

/// How the bindings hold a file.
pub(crate) enum Embedding {
    /// By its path from the bindings' own file.
    Include(String),
    Text(String),
    Bytes(Vec<u8>),
}

/// A kernel or a variable, with the file that has it.
#[derive(Clone, Copy)]
struct InFile<'a, S> {
    signature: S,
    file: &'a File,
}

type Kernel<'a> = InFile<'a, &'a Signature>;
type Variable<'a> = InFile<'a, &'a SymbolSignature>;

impl<'a> Kernel<'a> {
    /// Its C++ name, with enumerators in place of their values where the file gives them.
    fn name(self) -> String {
        let Self { signature, .. } = self;
        signature.enumerated().map_or_else(|| signature.name().to_owned(), |name| name.spelling)
    }

    fn parameter_types(self) -> impl Iterator<Item = Type<'a>> {
        (0..self.signature.parameters().len()).map(|index| self.signature.type_of(index))
    }
}

/// The module, and warnings of what was left out. The documentation of `Kernels` has those too.
pub(crate) fn generate(files: &[File], choices: &Choices) -> Result<(String, Vec<String>)> {
    check_distinct(files)?;
    let (mut kernels, mut variables, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    for file @ File { signatures, chosen, .. } in files {
        let name = quote(file.name());
        kernels.extend(chosen.iter().map(|signature| Kernel { signature, file }));
        let declared = signatures.symbols().iter().filter(|symbol| is_users_own(symbol));
        variables.extend(declared.map(|signature| Variable { signature, file }));
        warnings.extend(selection::empty_file_warning(file, choices));
        // A file that was meant to have types, unlike Triton's, says why it has none.
        let mut untyped = chosen.iter();
        if let Some((kernel, why)) = untyped.find_map(|k| Some((k.name(), k.why_untyped.as_ref()?)))
        {
            let (kernel, why) = (quote(kernel), sentence(why));
            warnings.push(format!("{name} has weak bindings, such as that of {kernel}: {why}."));
        }
        for reason in signatures.unread() {
            warnings.push(format!("A part of {name} is left out: {}.", sentence(reason)));
        }
    }
    let mut type_names = Scope::reserving(&["Kernels", "EMBEDDED"]);
    let catalogue = Catalogue::new(&kernels, &variables, choices, &mut type_names)?;
    let mut keep = |name: &str, obstacle: Option<String>| {
        warnings.extend(obstacle.iter().map(|why| format!("{} is left out: {why}.", quote(name))));
        obstacle.is_none()
    };
    kernels
        .retain(|Kernel { signature, .. }| keep(signature.name(), obstacle(signature, &catalogue)));
    variables.retain(|Variable { signature, .. }| {
        keep(signature.name(), signature.disagreement.as_deref().map(architectures_disagree))
    });

    let mut methods = Scope::reserving(module::METHODS);
    let mut bindings: Vec<_> = kernels.iter().map(|&one| Binding::new(one, &catalogue)).collect();
    let sets = instances::sets(&bindings, choices);
    let family_methods = methods::name_all(&mut bindings, choices, &sets, &mut methods);
    let families = Family::all_of(&bindings, choices, &sets, family_methods, &mut warnings)?;

    let mut writer = Writer::new(type_names);
    let notes = [warnings.clone(), selection::notes(files, choices)].concat();
    module::write_kernels_type(&kernels, &notes, &mut writer.code);
    let accessors = module::write_variables(&variables, &catalogue, &mut methods, &mut writer.code);
    let (mut launches, any_bytes) = (Vec::new(), catalogue.any_bytes_types());
    for (index, binding) in bindings.iter().enumerate() {
        launches.push(binding.write(index, &mut writer));
    }
    for (method, family) in &families {
        launches.push(family.write(method, &any_bytes, &mut writer));
    }
    safe::write(&bindings, &families, &launches, &accessors, &mut writer);
    types::write_all(&catalogue, &mut writer.code);
    borrowed::write_all(&kernels, &catalogue, &mut writer);
    writer.write_names();
    module::write_embedded(files, &kernels, &variables, &catalogue, &mut writer.code);
    warnings.extend(selection::template_warnings(files, choices));
    Ok((module::around(&writer.code.finish(), files), warnings))
}

/// Refuses a kernel or a variable of which only their order would tell two copies apart.
fn check_distinct(files: &[File]) -> Result<()> {
    let mut seen = HashSet::new();
    for File { path, signatures, .. } in files {
        let variables = signatures.symbols().iter().filter(|symbol| is_users_own(symbol));
        let names = signatures.kernels().iter().map(Signature::mangled_name);
        let names: BTreeSet<_> = names.chain(variables.map(|one| one.symbol.as_str())).collect();
        if let Some(name) = names.into_iter().find(|&name| !seen.insert((path, name))) {
            let problem = format!(
                "two inputs are called `{}`, and both have `{name}`; add each file once, and give \
                 each image a name of its own",
                path.display()
            );
            return Err(Error::Bindings { problem });
        }
    }
    Ok(())
}

/// Whether someone declared the variable for the host to use. The compiler and CUDA's libraries
/// leave many of their own: strings, tables, and empty objects.
fn is_users_own(variable: &SymbolSignature) -> bool {
    let (name, is_typed) = (variable.name(), variable.evidence() == Evidence::Typed);
    let is_reserved =
        name.starts_with(['$', '{']) || name.starts_with("__") || name.contains("::__");
    // A virtual table, or a class's type information.
    let is_of_class = variable.symbol.starts_with("_ZT");
    let is_in_function = name.replace("(anonymous namespace)", "").contains(")::");
    // A user's namespace may be called `cuda` too. libcu++ leaves only empty objects directly in
    // it.
    let is_in_library = ["cuda::std::", "cub::", "thrust::"].iter().any(|it| name.starts_with(it))
        || (name.starts_with("cuda::") && variable.size() == 1 && !is_typed);
    let is_empty = variable.size() == 0 || variable.ty().is_empty_record();
    !(is_reserved || is_of_class || is_in_function || is_in_library || is_empty)
}

/// Why the kernel cannot be bound, if it cannot.
fn obstacle(signature: &Signature, catalogue: &Catalogue) -> Option<String> {
    if let Some(disagreement) = &signature.disagreement {
        return Some(architectures_disagree(disagreement));
    }
    for (index, parameter) in signature.parameters().iter().enumerate() {
        let entry = catalogue.entry(signature.type_of(index));
        let is_generated = matches!(entry.form, Form::Record(_))
            && Takes::for_parameter(signature, index, catalogue).rust_type()
                == catalogue.spell(entry.ty).as_ref();
        if is_generated && parameter.align().is_some_and(|align| align != entry.align.bytes) {
            return Some(format!(
                "two C++ types called {} have the same fields and differ in alignment; rename one",
                quote(entry.ty)
            ));
        }
    }
    None
}

fn architectures_disagree(disagreement: &str) -> String {
    format!(
        "its architectures disagree, {}; declare it alike under every `__CUDA_ARCH__`",
        sentence(disagreement)
    )
}
