//! The instances of templates that the user names, and the source in which each is made.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use memchr::memmem;

use super::templates::{self, Files};
use crate::error::{Error, Result};
use crate::generate::bindings::KernelTemplate;
use crate::image::names;
use crate::toolchain::nvcc::headers::{marked_names, marked_path};

/// What would end an expression, hide a part of it, or stand for another character. The digraph
/// `<:` is not among them, since it is also the start of `<::`.
const FORBIDDEN: [&str; 9] = ["//", "/*", "<%", "%>", "%:", ":>", "??", "_Pragma", "__pragma"];

/// A template's name with its arguments, such as `ns::fill<float, 4>`, and nothing else.
#[derive(Debug)]
pub(super) struct TemplateId {
    /// All of it, on one line.
    pub text: String,
    /// Where its `<` is.
    arguments_start: usize,
}

/// One way to make an instance.
#[derive(Clone)]
pub(super) struct Instance<'a> {
    pub id: &'a TemplateId,
    /// Its place in the user's list, from 1.
    pub number: usize,
    /// The template that its name means.
    pub template: KernelTemplate,
    pub source: &'a Path,
    /// Whether it is made by an explicit instantiation. Only that overrides an `extern template`,
    /// but it is an error where the source has the same one.
    pub is_explicit: bool,
}

impl Instance<'_> {
    /// The C++ that names it at the end of a source.
    pub fn in_full(&self) -> String {
        format!("::{}{}", self.template.name(), self.id.arguments())
    }
}

impl TemplateId {
    pub fn parse(given: &str) -> Result<Self> {
        let text = Vec::from_iter(given.split_whitespace()).join(" ");
        let id = Self { arguments_start: text.find('<').unwrap_or(text.len()), text };
        let is_name = |part: &&str| {
            part.chars().all(is_in_name) && part.starts_with(|c: char| !c.is_numeric())
        };
        let cause = if !id.parts().iter().all(is_name) {
            "it does not begin with a template's name and `<`".to_owned()
        } else if id.arguments().is_empty() {
            "it has no template arguments, not even `<>`".to_owned()
        } else if let Some(part) = forbidden_part(id.arguments()) {
            format!("it holds {part:?}; give such an argument a name in the source")
        } else if !is_one_list(id.arguments()) {
            "its brackets do not pair up, or something follows them; an argument with an operator \
             such as `<<` goes in parentheses"
                .to_owned()
        } else {
            return Ok(id);
        };
        let problem = format!(
            "{given:?} is not one instance of a template, such as \"fill<float, 4>\": {cause}"
        );
        Err(Error::Bindings { problem })
    }

    fn name(&self) -> &str {
        self.text[..self.arguments_start].trim_end()
    }

    fn parts(&self) -> Vec<&str> {
        self.name().strip_prefix("::").unwrap_or(self.name()).split("::").map(str::trim).collect()
    }

    fn arguments(&self) -> &str {
        &self.text[self.arguments_start..]
    }

    /// How many of the names in its arguments `source` cannot know.
    fn unknown_names(&self, source: &Source) -> usize {
        let words = self.arguments().split(|c| !is_in_name(c));
        let names = words.filter(|word| word.starts_with(|c: char| !c.is_numeric()));
        names.filter(|name| !source.mentions(name)).count()
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn forbidden_part(arguments: &str) -> Option<String> {
    // Quotes may be around one letter or digit, which can hide nothing.
    let mut parts = arguments.split('\'');
    let is_one_letter = |part: &str| part.len() == 1 && part.chars().all(is_in_name);
    if !parts.clone().skip(1).step_by(2).all(is_one_letter) {
        return Some("'".to_owned());
    }
    let is_allowed = |c: char| is_in_name(c) || " :,.<>()[]*&+-/%!~|^=?".contains(c);
    let character = parts.find_map(|part| part.chars().find(|&c| !is_allowed(c)));
    let is_digraph = arguments.replace("<::", "").contains("<:");
    let sequence = FORBIDDEN.into_iter().find(|part| arguments.contains(part));
    character.map(String::from).or(sequence.or(is_digraph.then_some("<:")).map(String::from))
}

/// Whether the `<` that begins `arguments` is closed by their last character, and no sooner.
fn is_one_list(arguments: &str) -> bool {
    let mut closers = Vec::new();
    for (at, c) in arguments.char_indices() {
        // In parentheses, `<` and `>` may be operators.
        let is_in_list = closers.last().is_none_or(|&closer| closer == '>');
        match c {
            '<' if is_in_list => closers.push('>'),
            '(' => closers.push(')'),
            '[' => closers.push(']'),
            '>' if !is_in_list => {}
            '>' | ')' | ']' if closers.pop() != Some(c) => return false,
            _ => {}
        }
        if closers.is_empty() {
            return at + 1 == arguments.len();
        }
    }
    false
}

/// A `.cu` file as the preprocessor leaves it.
pub(super) struct Source<'a> {
    path: &'a Path,
    preprocessed: Vec<Vec<u8>>,
    templates: Vec<KernelTemplate>,
}

impl<'a> Source<'a> {
    pub fn new(path: &'a Path, preprocessed: Vec<Vec<u8>>) -> Self {
        Self { path, templates: templates::find(&preprocessed, Files::All), preprocessed }
    }

    /// Whether `name` is a word in it or in its headers. Only the files themselves have the macros.
    fn mentions(&self, name: &str) -> bool {
        let has = |text: &[u8]| {
            let joins = |at: usize| text.get(at).is_some_and(|&byte| is_in_name(byte.into()));
            let mut places = memmem::find_iter(text, name);
            places.any(|at| !joins(at.wrapping_sub(1)) && !joins(at + name.len()))
        };
        let is_in_files = |text: &[u8]| {
            let files: HashSet<_> = marked_names(text).collect();
            let mut files = files.into_iter().map(marked_path).filter(|file| file.is_file());
            files.any(|file| fs::read(file).is_ok_and(|text| has(&text)))
        };
        self.preprocessed.iter().any(|text| has(text) || is_in_files(text))
    }
}

/// The ways in which `sources` may make the instance `id`, the likeliest first. There is at least
/// one.
pub(super) fn resolve<'a>(
    id: &'a TemplateId,
    number: usize,
    sources: &[Source<'a>],
) -> Result<Vec<Instance<'a>>> {
    let all =
        || sources.iter().flat_map(|source| source.templates.iter().map(move |it| (source, it)));
    let parts = id.parts();
    let mut found: Vec<_> = all().filter(|(_, template)| template.may_be_called(&parts)).collect();
    if found.iter().any(|(_, template)| template.parts == parts) {
        found.retain(|(_, template)| template.parts == parts);
    }
    let mut seen = HashSet::new();
    let templates = found.iter().map(|&(_, template)| template);
    let distinct: Vec<_> = templates.filter(|template| seen.insert(template.identity())).collect();
    // Of overloads in one source, the arguments may fit only one. The compiler will tell.
    let is_in_all = |(source, _): &(&Source, _)| {
        let is_own = |it: &&KernelTemplate| {
            source.templates.iter().any(|own| own.identity() == it.identity())
        };
        distinct.iter().all(|it| it.parts == distinct[0].parts && is_own(it))
    };
    found.retain(is_in_all);
    found.dedup_by_key(|(source, _)| source.path);
    if distinct.is_empty() {
        return Err(unknown(id, all().map(|(_, it)| it.name()).collect()));
    } else if found.is_empty() {
        return Err(ambiguous(id, &distinct));
    }
    // Several sources may include the template, and only a later one define an argument. This
    // order saves compilations that would fail.
    found.sort_by_cached_key(|(source, _)| id.unknown_names(source));
    let mut ways = Vec::new();
    for (&Source { path: source, .. }, template) in found {
        let way =
            |is_explicit| Instance { id, number, template: template.clone(), source, is_explicit };
        ways.extend(template.has_extern.then(|| way(true)));
        ways.push(way(false));
    }
    Ok(ways)
}

fn unknown(id: &TemplateId, known: Vec<String>) -> Error {
    let mut error = names::unknown("kernel template", id.name(), known.iter().map(String::as_str));
    if let Error::UnknownName { note, .. } = &mut error {
        *note = Some(format!(
            "`{}` needs a `__global__` template with its body in one of the `.cu` files or their \
             headers; a file that is compiled already can get no more instances",
            id.text
        ));
    }
    error
}

fn ambiguous(id: &TemplateId, templates: &[&KernelTemplate]) -> Error {
    let fix = if templates.iter().all(|it| it.parts == templates[0].parts) {
        "give each file `Bindings` of its own, or make the instance in the file that you mean"
    } else {
        "write the namespaces of the one that you mean"
    };
    let list = templates.iter().map(|it| format!("\n  {} at {}", it.name(), it.place()));
    let problem =
        format!("`{}` fits several templates; {fix}:{}", id.text, list.collect::<String>());
    Error::Bindings { problem }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_template_id_is_an_instance() {
        let good = [
            "adamw<__nv_bfloat16, float>",
            " ::a :: b <\n\tstd::array<const T*, 3>, ::c<>> ",
            "k<>",
            "k<(1 << 4), (a > b), -1, 'x', &f, float[2], void(int)>",
            "größe<int>",
        ];
        for text in good {
            assert!(!TemplateId::parse(text).unwrap().text.contains('\n'));
        }
        let bad = [
            ("", "does not begin"),
            ("void k<int>", "does not begin"),
            ("a::<int>", "does not begin"),
            ("k", "no template arguments"),
            ("k<int", "do not pair up"),
            ("k<int>(int*)", "something follows"),
            ("k<int>, j<int>", "something follows"),
            ("k<1 << 4>", "goes in parentheses"),
            ("k<int), (j<int>>", "do not pair up"),
            ("k<int>; int x<1>", "holds \";\""),
            ("k<\n#include <a>\n>", "holds \"#\""),
            ("k<\"a\">", "holds \"\\\"\""),
            ("k<'(', ')'>", "holds \"'\""),
            ("k<([] {})>", "holds \"{\""),
            ("k<([] <% %>)>", "holds \"<%\""),
            ("k<(a<:1)>", "holds \"<:\""),
            ("k<int /* > */>", "holds \"/*\""),
            ("k<int\\>", "holds \"\\\\\""),
        ];
        for (text, cause) in bad {
            let error = TemplateId::parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn an_instance_goes_to_the_one_source_that_can_make_it() {
        let source = |path: &'static str, text: &str| {
            let text = format!("# 1 \"shared.h\"\nKERNEL shared() {{}}\n# 1 \"{path}\"\n{text}");
            let text = text.replace("KERNEL", "template <class T> __attribute__((global)) void");
            Source::new(Path::new(path), vec![text.into_bytes()])
        };
        let sources = [
            source("a.cu", "int Ops; KERNEL twice() {} KERNEL over() {}\nKERNEL over(int) {}"),
            source(
                "b.cu",
                "struct Op; KERNEL twice() {} KERNEL top() {}
                 namespace x { KERNEL k() {} KERNEL top() {} inline namespace v { KERNEL deep() {} } }
                 namespace y { KERNEL k() {} }",
            ),
        ];
        let cases = [
            ("shared<int>", "a.cu ::shared<int>"),
            ("shared<Op>", "b.cu ::shared<Op>"),
            ("over<int>", "a.cu ::over<int>"),
            ("top<int>", "b.cu ::top<int>"),
            ("y::k<int>", "b.cu ::y::k<int>"),
            ("x::deep<int>", "b.cu ::x::v::deep<int>"),
            ("k<int>", "namespaces of the one that you mean:\n  x::k at b.cu:2\n  y::k at b.cu:3"),
            ("twice<int>", "in the file that you mean:\n  twice at a.cu:1\n  twice at b.cu:1"),
            ("shard<int>", "no kernel template is called `shard`; the nearest are `shared`"),
            ("y::deep<int>", "no kernel template is called `y::deep`"),
        ];
        for (text, expected) in cases {
            let outcome = match resolve(&TemplateId::parse(text).unwrap(), 1, &sources) {
                Ok(ways) => format!("{} {}", ways[0].source.display(), ways[0].in_full()),
                Err(error) => error.to_string(),
            };
            assert!(outcome.contains(expected), "{text}: {outcome}");
        }
    }
}
