//! Finds the `__global__` templates in what nvcc has preprocessed.
//!
//! Nothing that nvcc writes names a template without an instance. But in this text macros are
//! expanded and skipped branches are gone, so it is enough to follow namespaces and pass over
//! bodies.

mod tokens;

use std::collections::HashSet;

pub(super) use tokens::Files;
use tokens::{Token, Tokens};

use crate::generate::bindings::KernelTemplate;
use crate::toolchain::nvcc::headers::marked_path;

/// The words before a parenthesis that are not the name of what is declared.
const NOT_NAMES: [&str; 7] =
    ["__attribute__", "__declspec", "alignas", "decltype", "noexcept", "requires", "throw"];

/// The templates that `files` define in any of the `preprocessed` texts of one source.
pub(super) fn find(preprocessed: &[Vec<u8>], files: Files) -> Vec<KernelTemplate> {
    let mut seen = HashSet::new();
    let all = preprocessed.iter().flat_map(|text| scan(text, files));
    all.filter(|template| seen.insert(template.clone())).collect()
}

fn scan(text: &[u8], files: Files) -> Vec<KernelTemplate> {
    let mut tokens = Tokens::new(text, files).peekable();
    // The names that each open brace has added, and the declaration so far.
    let (mut scopes, mut head): (Vec<Vec<String>>, Vec<Token>) = (Vec::new(), Vec::new());
    let (mut found, mut declared, mut extern_words) = (Vec::new(), Vec::new(), HashSet::new());
    while let Some(token) = tokens.next() {
        match token.text {
            b";" if matches!(head[..], [a, b, ..] if a.is("extern") && b.is("template")) => {
                extern_words.extend(head.iter().copied().map(name));
            }
            b";" => declared.extend(kernel_template(&head, &scopes, &[])),
            b"}" => drop(scopes.pop()),
            b"{" => {
                if let Some(names) = opened_scope(&head) {
                    scopes.push(names);
                } else {
                    pass_over_body(&mut tokens);
                    if goes_on(&head, tokens.peek()) {
                        head.push(token);
                        continue;
                    }
                    found.extend(kernel_template(&head, &scopes, &declared));
                }
            }
            _ => {
                head.push(token);
                continue;
            }
        }
        head.clear();
    }
    for template in &mut found {
        template.has_extern = template.parts.last().is_some_and(|own| extern_words.contains(own));
    }
    found
}

fn pass_over_body<'a>(tokens: &mut impl Iterator<Item = Token<'a>>) {
    let mut depth = 1;
    while depth > 0 {
        match tokens.next().map(|token| token.text) {
            Some(b"{") => depth += 1,
            Some(b"}") | None => depth -= 1,
            Some(_) => {}
        }
    }
}

/// Whether the braces between `head` and `next` are part of an expression in a declaration.
fn goes_on(head: &[Token], next: Option<&Token>) -> bool {
    let since_braces = head.rsplit(|token| token.is("{")).next().unwrap_or_default();
    let is_operator = |next: &Token| !next.is_word() && !next.is_any(&[";", "}", "[", "::"]);
    // Any other `requires` begins a clause, after which the braces are the body.
    let begins_expression = |pair: &[Token]| {
        pair[0].is_any(&["requires", "&", "|", "and", "or"]) && pair[1].is("requires")
    };
    next.is_some_and(is_operator) || since_braces.windows(2).any(begins_expression)
}

/// The names that `namespace a::b`, or none that `namespace` or `extern "C"`, puts before others.
fn opened_scope(head: &[Token]) -> Option<Vec<String>> {
    if matches!(head, [.., word, language] if word.is("extern") && language.text[0] == b'"') {
        return Some(Vec::new());
    }
    let after = &head[head.iter().position(|token| token.is("namespace"))? + 1..];
    let words = outside_brackets(after).map(|at| after[at]).filter(Token::is_word);
    Some(words.filter(|it| !it.is("inline") && !it.is_any(&NOT_NAMES)).map(name).collect())
}

/// The positions of the `tokens` that are in no parentheses or square brackets. An opening one
/// counts.
fn outside_brackets(tokens: &[Token]) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    (0..tokens.len()).filter(move |&at| {
        let is_outside = depth == 0;
        depth += i32::from(tokens[at].is_any(&["(", "["]));
        depth -= i32::from(tokens[at].is_any(&[")", "]"]));
        is_outside
    })
}

/// The template that begins with `head`, if that is a kernel's. It may have been `declared` before.
fn kernel_template(
    head: &[Token],
    scopes: &[Vec<String>],
    declared: &[KernelTemplate],
) -> Option<KernelTemplate> {
    // That is `__attribute__((global))`, or `__declspec(__global__)` for Microsoft's compiler.
    let is_global = |words: &[Token]| {
        (words[0].is("__declspec") && words[2].is("__global__"))
            || (words[0].is("__attribute__") && words[3].is_any(&["global", "__global__"]))
    };
    if !head.windows(4).any(is_global) {
        return None;
    }
    let before_result = outside_brackets(head).take_while(|&at| !head[at].is("->"));
    let called = before_result.filter(|&at| head[at].is("(")).filter_map(|at| at.checked_sub(1));
    let mut at = called.filter(|&at| head[at].is_word() && !head[at].is_any(&NOT_NAMES)).last()?;
    // In `void (name)(T)`, the name is inside the parentheses.
    if head[at].is("void") {
        at += head[at..].iter().position(|token| token.is(")"))? - 1;
    }

    let list = head[..at].windows(2).position(|pair| pair[0].is("template") && pair[1].is("<"));
    let list = list.map(|start| &head[start + 2..at]);
    // Each `auto` among the parameters is a template parameter too.
    let autos = head[at..].iter().filter(|token| token.is("auto")).map(|_| "T".to_owned());
    let parameters =
        Vec::from_iter(parameter_names(list.unwrap_or_default()).into_iter().chain(autos));
    // `template <>` begins a specialisation, which is a kernel already.
    if list.and_then(<[_]>::first).map_or(parameters.is_empty(), |first| first.is(">")) {
        return None;
    }

    let (mut parts, mut before) = (vec![name(head[at])], &head[..at]);
    while let [rest @ .., scope, colons] = before
        && colons.is("::")
        && scope.is_word()
        && !scope.is("void")
    {
        parts.insert(0, name(*scope));
        before = rest;
    }
    Some(KernelTemplate {
        parts: full_name(scopes.concat(), parts, declared),
        parameters,
        file: marked_path(head[at].file),
        line: head[at].line,
        has_extern: false,
    })
}

/// The name of what is `written` so inside `scope`. One with `::` refers to a declaration, and may
/// repeat a namespace of `scope`, or leave out one that is inline or has a `using`.
fn full_name(scope: Vec<String>, written: Vec<String>, declared: &[KernelTemplate]) -> Vec<String> {
    if written.len() > 1 {
        let fits =
            declared.iter().filter(|it| it.parts.starts_with(&scope) && it.may_be_called(&written));
        if let Some(nearest) = fits.min_by_key(|it| it.parts.len()) {
            return nearest.parts.clone();
        }
    }
    [scope, written].concat()
}

/// The names in the `list` after `template <`, for a message. Those with a default are left out.
fn parameter_names(list: &[Token]) -> Vec<String> {
    let (mut names, mut last, mut has_default, mut depth) = (Vec::new(), None, false, 0);
    for token in outside_brackets(list).map(|at| list[at]) {
        match token.text {
            b"," | b">" if depth == 0 => {
                names.extend(last.take().filter(|_| !has_default).map(name));
                has_default = false;
                if token.is(">") {
                    break;
                }
            }
            b"<" => depth += 1,
            b">" => depth -= 1,
            b"=" => has_default = true,
            _ if token.is_word() => last = Some(token),
            _ => {}
        }
    }
    names
}

/// The word, with each `\U000000e9` as its letter.
fn name(word: Token) -> String {
    let text = word.to_text();
    let mut parts = text.split("\\U");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |mut name, part| {
        let (digits, rest) = part.split_at_checked(8).unwrap_or(("", part));
        name.extend(u32::from_str_radix(digits, 16).ok().and_then(char::from_u32));
        name + rest
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str, files: Files) -> Vec<KernelTemplate> {
        find(&[text.replace("KERNEL", "__attribute__((global))").into_bytes()], files)
    }

    #[test]
    fn each_definition_of_a_kernel_template_is_found_with_its_full_name() {
        let cases = [
            ("template <class T, int N = 4> static KERNEL void a(T* y) { if (y) {} }", "a<T>"),
            ("template <class T> void KERNEL __attribute__((launch_bounds(f(1)))) a(T) {}", "a<T>"),
            ("template <class T> __declspec(__global__) void a(T) noexcept(true) {}", "a<T>"),
            ("template <class... T> KERNEL auto a(T...) -> enable_if_t<f(1)> {}", "a<T>"),
            ("template <template <class> class C, bool B = (1 > 0)> KERNEL void a() {}", "a<C>"),
            ("template <class T, enable_if_t<is<T>{}, int> = 0> KERNEL void a(T = {}) {}", "a<T>"),
            ("template <class T> requires requires(T t) { t.x; } KERNEL void a(T) {}", "a<T>"),
            ("template <class T> requires C<T> && requires { T(); } KERNEL void a(T) {}", "a<T>"),
            (
                "namespace n { inline namespace v { template <int N> KERNEL void a(); }
                 namespace m { template <int N> KERNEL void b(); template <int N> KERNEL void c(); }
                 template <int N> KERNEL void n::m::b() {} } using namespace n;
                 template <int N> KERNEL void n::a() {} template <int N> KERNEL void m::c() {}",
                "n::m::b<N> n::v::a<N> n::m::c<N>",
            ),
            ("template <class T> KERNEL typename If<f(1)>::type a(T) {}", "a<T>"),
            ("template <class T> KERNEL void n::a(T) {}", "n::a<T>"),
            ("template <class T> KERNEL void (n::a)(T) {}", "n::a<T>"),
            ("KERNEL void a(auto* y) {} KERNEL auto plain(int) -> void {}", "a<T>"),
            ("template <class T> KERNEL void caf\\U000000e9s(T) {}", "cafés<T>"),
            (
                "namespace n::m { namespace { inline namespace v __attribute__((x)) {
                 extern \"C++\" { template <int N> KERNEL void a() {} } } } }
                 using namespace n; namespace o = n; struct S { int f() { return 1; } } s{};
                 template <int M> KERNEL void b() {}",
                "n::m::v::a<N> b<M>",
            ),
            (
                "auto s = \"{\\\"\"; char c = '{'; int n = 1'000; auto r = R\"x(\n# \")\" {)x\";
                 /* { */ // {\r\n#pragma {\r\ntemplate <class T>\r\nKERNEL void a(T) {}",
                "a<T>",
            ),
            ("template <class T> KERNEL void declared(T); KERNEL void plain() {}", ""),
            ("template <> KERNEL void a<int>(int) {} template KERNEL void a(char);", ""),
            ("template <class T> __attribute__((device)) void a(T global) { f(global); }", ""),
            ("template <class T> struct S { template <class U> friend KERNEL void a(U); };", ""),
            ("} template < { \"", ""),
        ];
        for (text, expected) in cases {
            let spell = |it: KernelTemplate| format!("{}<{}>", it.name(), it.parameters.join(", "));
            let names = Vec::from_iter(found(text, Files::Users).into_iter().map(spell));
            assert_eq!(names.join(" "), expected, "{text}");
        }
    }

    #[test]
    fn line_markers_tell_the_place_and_whose_template_it_is() {
        let text = "# 1 \"/cuda/include/cuda_runtime.h\" 1\n\
                    # 1 \"/cuda/include/more/a.h\" 1\ntemplate <int> KERNEL void cudas() {}\n\
                    # 1 \"/usr/include/b.h\" 1 3 4\n#pragma once\n\
                    template <int> KERNEL void systems() {}\n\
                    # 7 \"my headers/c.h\" 1\n\ntemplate <int>\nKERNEL void first() { f(\n\
                    # 9 \"my headers/c.h\" 3 4\n{ 0\n# 9 \"my headers/c.h\"\n}); }\n\
                    #line 3 \"k.cu\"\r\ntemplate <int> KERNEL void second() {}";
        let places = |files| Vec::from_iter(found(text, files).iter().map(KernelTemplate::place));
        assert_eq!(places(Files::Users), ["my headers/c.h:9", "k.cu:3"]);
        assert_eq!(places(Files::All)[..2], ["/cuda/include/more/a.h:1", "/usr/include/b.h:2"]);
    }
}
