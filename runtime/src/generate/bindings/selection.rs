//! Which kernels get bindings, and what is said of those that are missing.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::PathBuf;

use super::code::quote;
use super::families::fits;
use super::methods::kernel_wish;
use super::names::Case;
use super::scope::Scope;
use super::{Choices, File, Kernel, libraries, module};
use crate::error::{Error, Result};
use crate::image::mangled::split_scope;
use crate::image::{Signature, names};

/// The definition of a `__global__` template in a source.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct KernelTemplate {
    /// Its namespaces, less the anonymous ones, and then its own name.
    pub parts: Vec<String>,
    /// The names of its template parameters.
    pub parameters: Vec<String>,
    pub file: PathBuf,
    pub line: usize,
    /// Whether an `extern template` may keep the source from making some of its instances.
    pub has_extern: bool,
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

    /// Whether `written` is its name, with any of its namespaces left out.
    pub fn may_be_called(&self, written: &[impl AsRef<str>]) -> bool {
        let mut parts = self.parts.iter();
        written.last().map(AsRef::as_ref) == self.parts.last().map(String::as_str)
            && written.iter().all(|one| parts.any(|part| part == one.as_ref()))
    }

    fn is_named_by(&self, pattern: &str) -> bool {
        let pattern = pattern.split('<').next().unwrap_or(pattern).trim();
        short_names(&self.parts()).iter().any(|name| fits(name, pattern))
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

/// The templates of which `kernels` has instances, each as its namespaces and its name.
fn instantiated(kernels: &[Signature]) -> HashSet<Vec<&str>> {
    let instances = kernels.iter().filter(|kernel| is_instance(kernel));
    instances.map(|kernel| libraries::qualified_name(kernel.mangled_name())).collect()
}

/// The names by which a pattern chooses all the instances and overloads that have these `parts`.
fn short_names(parts: &[&str]) -> Vec<String> {
    let Some(&own) = parts.last() else { return Vec::new() };
    let full = parts.join("::");
    vec![format!("::{full}"), full, own.to_owned(), Case::Snake.spell(own)]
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
        check_requested(file)?;
    }
    Ok(())
}

/// Checks that each template of which `file` was asked to make an instance gets bindings.
fn check_requested(file: &File) -> Result<()> {
    let chosen = instantiated(&file.chosen);
    let Some(lost) = file.requested.iter().find(|it| !chosen.contains(&it.parts())) else {
        return Ok(());
    };
    let name = lost.name();
    let cause = if instantiated(file.signatures.kernels()).contains(&lost.parts()) {
        format!("none of its kernels is chosen; add \"{name}\" to `kernels`")
    } else {
        format!(
            "nvcc has made no kernel of it in `{}`; if that file only declares this \
             specialisation, add the file that defines it",
            file.path.display()
        )
    };
    let problem = format!("`instances` names `{name}`, but {cause}, or remove the instance");
    Err(Error::Bindings { problem })
}

fn all(files: &[File]) -> impl Iterator<Item = Kernel<'_>> {
    files.iter().flat_map(|file| {
        file.signatures.kernels().iter().map(move |signature| Kernel { signature, file })
    })
}

/// Whether each kernel fits one of `patterns`.
fn match_patterns(files: &[File], patterns: &[String]) -> Result<Vec<bool>> {
    let squeeze = |text: &str| text.replace(char::is_whitespace, "");
    // These are the methods' names if no kernel is left out.
    let methods = Scope::reserving(module::METHODS).grant(all(files).map(kernel_wish));
    let names_of = |(kernel, method): (Kernel, String)| {
        let name = kernel.name();
        let mut names = short_names(&libraries::qualified_name(kernel.signature.mangled_name()));
        names.extend([squeeze(&name), squeeze(split_scope(&name).1), method]);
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

fn unmatched(files: &[File], pattern: &str) -> Error {
    if let Some(template) = without_instance(files).into_iter().find(|it| it.is_named_by(pattern)) {
        let advice = template.how_to_get_an_instance();
        return Error::Bindings { problem: format!("no kernel is called `{pattern}`. {advice}") };
    }
    let known = Vec::from_iter(all(files).map(Kernel::name));
    let mut error = names::unknown("kernel", pattern, known.iter().map(String::as_str));
    if let Error::UnknownName { note, .. } = &mut error {
        if pattern.contains('<') {
            *note =
                Some("a pattern has each template argument, and no typedef or macro".to_owned());
        } else if pattern.matches('*').count() > 1 {
            *note = Some("only the first `*` of a pattern stands for any text".to_owned());
        }
    }
    error
}

/// The user's templates of which no file has an instance, each once.
fn without_instance(files: &[File]) -> Vec<&KernelTemplate> {
    let mut seen = HashSet::new();
    for file in files {
        let made = instantiated(file.signatures.kernels());
        let used = file.templates.iter().filter(|it| made.contains(&it.parts()));
        seen.extend(used.map(KernelTemplate::identity));
    }
    let templates = files.iter().flat_map(|file| &file.templates);
    let own = templates.filter(|it| !libraries::has_name(&it.parts()));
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
