//! Which kernels get bindings, and what is said of those that are missing.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::PathBuf;

use super::code::quote;
use super::families::fits;
use super::names::{Case, Subject};
use super::scope::{Scope, Wish};
use super::{Choices, File, Kernel, libraries, module};
use crate::error::{Error, Result};
use crate::image::mangled::demangle;
use crate::image::{Signature, names};

/// The definition of a `__global__` template in a source.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KernelTemplate {
    /// Its namespaces, less the anonymous ones, and then its own name.
    pub parts: Vec<String>,
    /// The names of its template parameters.
    pub parameters: Vec<String>,
    pub file: PathBuf,
    pub line: usize,
}

impl KernelTemplate {
    pub fn name(&self) -> String {
        self.parts.join("::")
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.file.display(), self.line)
    }

    /// What is the same in each file that includes it, by whichever path.
    pub fn identity(&self) -> (String, PathBuf, usize) {
        let file = fs::canonicalize(&self.file).unwrap_or_else(|_| self.file.clone());
        (self.name(), file, self.line)
    }

    fn parts(&self) -> Vec<&str> {
        self.parts.iter().map(String::as_str).collect()
    }

    fn has_instance_among(&self, kernels: &[Signature]) -> bool {
        let parts = self.parts();
        kernels.iter().any(|kernel| {
            libraries::qualified_name(kernel.mangled_name()) == parts && is_instance(kernel)
        })
    }

    fn is_named_by(&self, pattern: &str) -> bool {
        let pattern = pattern.split('<').next().unwrap_or(pattern).trim();
        template_names(&self.parts()).iter().any(|name| fits(name, pattern))
    }

    fn how_to_get_an_instance(&self) -> String {
        let example = format!("{}<{}>", self.name(), self.parameters.join(", "));
        format!(
            "The template {} at {} has no instance, and so no kernel. Name one, with your own \
             arguments, as in {}",
            quote(self.name()),
            quote(self.place()),
            quote(format!(".instances([\"{example}\"])"))
        )
    }
}

/// Whether it is an instance of a template. Only such a name can be too much for the demangler.
fn is_instance(kernel: &Signature) -> bool {
    kernel.name().ends_with('>') || kernel.name() == kernel.mangled_name()
}

/// The names by which a pattern chooses all the instances of a template.
fn template_names(parts: &[&str]) -> Vec<String> {
    let Some(&own) = parts.last() else { return Vec::new() };
    vec![parts.join("::"), own.to_owned(), Case::Snake.spell(own)]
}

/// Gives each of `files` the kernels that are to have bindings.
pub(crate) fn choose(files: &mut [File], choices: &Choices) -> Result<()> {
    let is_chosen: Vec<_> = if choices.kernels.is_empty() {
        all(files).map(|kernel| !libraries::has_kernel(kernel.signature.mangled_name())).collect()
    } else {
        match_patterns(files, &choices.kernels)?
    };
    let mut is_chosen = is_chosen.into_iter();
    for file in files {
        let chosen = file.signatures.kernels().iter().filter(|_| is_chosen.next() == Some(true));
        file.chosen = chosen.cloned().collect();
        if let Some(lost) = file.requested.iter().find(|it| !it.has_instance_among(&file.chosen)) {
            let problem = format!(
                "`instances` names `{0}`, but none of its kernels is chosen; add \"{0}\" to \
                 `kernels`, or remove the instance",
                lost.name()
            );
            return Err(Error::Bindings { problem });
        }
    }
    Ok(())
}

fn all(files: &[File]) -> impl Iterator<Item = Kernel<'_>> {
    files.iter().flat_map(|file| {
        file.signatures.kernels().iter().map(move |signature| Kernel { signature, file })
    })
}

fn cpp_name(kernel: &Signature) -> String {
    kernel.enumerated().map_or_else(|| kernel.name().to_owned(), |name| name.spelling)
}

/// Whether each kernel fits one of `patterns`.
fn match_patterns(files: &[File], patterns: &[String]) -> Result<Vec<bool>> {
    let squeeze = |text: &str| text.replace(char::is_whitespace, "");
    let methods = Scope::reserving(module::METHODS).grant(all(files).map(wish));
    let names_of = |(Kernel { signature, .. }, method): (Kernel, String)| {
        let mut names = vec![squeeze(&cpp_name(signature)), method];
        if is_instance(signature) {
            names.extend(template_names(&libraries::qualified_name(signature.mangled_name())));
        }
        names
    };
    let names: Vec<_> = all(files).zip(methods).map(names_of).collect();
    let mut is_chosen = vec![false; names.len()];
    for pattern in patterns {
        let squeezed = squeeze(pattern);
        let is_named = |&at: &usize| names[at].iter().any(|name| fits(name, &squeezed));
        let named: Vec<_> = (0..names.len()).filter(is_named).collect();
        if named.is_empty() {
            return Err(unmatched(files, pattern));
        }
        named.into_iter().for_each(|at| is_chosen[at] = true);
    }
    Ok(is_chosen)
}

/// The names that its method could have, if no kernel were left out.
fn wish(kernel: Kernel) -> Wish {
    let types = Vec::from_iter(kernel.parameter_types().map(|ty| ty.to_string()));
    let subject = Subject {
        qualified: &cpp_name(kernel.signature),
        file: kernel.file,
        parameters: &types.join(", "),
        rest: &demangle(kernel.signature.mangled_name()).unwrap_or_default(),
    };
    Wish { parameter_count: Some(types.len()), ..subject.wish(Case::Snake) }
}

fn unmatched(files: &[File], pattern: &str) -> Error {
    if let Some(template) = without_instance(files).into_iter().find(|it| it.is_named_by(pattern)) {
        let advice = template.how_to_get_an_instance();
        return Error::Bindings { problem: format!("no kernel is called `{pattern}`. {advice}") };
    }
    let known = Vec::from_iter(all(files).map(|kernel| cpp_name(kernel.signature)));
    names::unknown("kernel", pattern, known.iter().map(String::as_str))
}

/// The user's templates of which no file has an instance, each once.
fn without_instance(files: &[File]) -> Vec<&KernelTemplate> {
    let templates =
        || files.iter().flat_map(|file| file.templates.iter().map(move |it| (it, file)));
    let used = templates().filter(|(it, file)| it.has_instance_among(file.signatures.kernels()));
    let mut seen: HashSet<_> = used.map(|(template, _)| template.identity()).collect();
    let own = templates().map(|(it, _)| it).filter(|it| !libraries::has_name(&it.parts()));
    own.filter(|template| seen.insert(template.identity())).collect()
}

/// Those of them that the user may want.
fn missed<'a>(files: &'a [File], choices: &Choices) -> Vec<&'a KernelTemplate> {
    let (patterns, mut missed) = (&choices.kernels, without_instance(files));
    missed.retain(|it| patterns.is_empty() || patterns.iter().any(|one| it.is_named_by(one)));
    missed
}

/// A warning of each template that gives no kernel. Its path keeps it out of the documentation,
/// which is to be the same on every machine.
pub(super) fn template_warnings(files: &[File], choices: &Choices) -> Vec<String> {
    let advice = missed(files, choices).into_iter().map(KernelTemplate::how_to_get_an_instance);
    advice.map(|advice| format!("{advice}, or leave it out with `kernels`.")).collect()
}

/// The warning that `file` gives no kernel, unless the user's choice or a template explains that.
pub(super) fn empty_file_warning(file: &File, choices: &Choices) -> Option<String> {
    let own = if file.signatures.kernels().is_empty() { "" } else { " but CUDA's own" };
    (file.chosen.is_empty() && file.templates.is_empty() && choices.kernels.is_empty()).then(|| {
        format!(
            "{} has no kernels{own}. A template has one only for each instance that the file makes.",
            quote(file.name())
        )
    })
}

/// Paragraphs of documentation on the templates and the kernels that have no bindings.
pub(super) fn notes(files: &[File], choices: &Choices) -> Vec<String> {
    let names = Vec::from_iter(missed(files, choices).into_iter().map(|it| quote(it.name())));
    let templates = (!names.is_empty()).then(|| {
        format!(
            "These templates have no kernel until `Bindings::instances` names an instance: {}.",
            names.join(", ")
        )
    });
    templates.into_iter().chain(left_out(files, choices)).collect()
}

fn left_out(files: &[File], choices: &Choices) -> Option<String> {
    let total = all(files).count();
    let count = total - files.iter().map(|file| file.chosen.len()).sum::<usize>();
    if count == 0 {
        return None;
    }
    let start = format!("The bindings leave out {count} of the {total} kernels");
    if !choices.kernels.is_empty() {
        return Some(format!("{start}, which `Bindings::kernels` does not name."));
    }
    let names = all(files).map(|kernel| libraries::qualified_name(kernel.signature.mangled_name()));
    let names = names.filter(|parts| libraries::has_name(parts));
    let names: BTreeSet<_> = names.filter_map(|parts| parts.last().map(quote)).collect();
    Some(format!(
        "{start}, which come from CUDA's own headers: {}. Name one in `Bindings::kernels` to have it.",
        Vec::from_iter(names).join(", ")
    ))
}
