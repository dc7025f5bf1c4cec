//! The files that the preprocessor has read, and the places where a new one would change its work.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use memchr::{memchr_iter, memmem};

use super::plan::Plan;

/// The environment variables that name folders with headers.
pub(super) const VARIABLES: [&str; 3] = ["CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE"];
/// The options that do.
const OPTIONS: [&str; 4] = ["-I", "-isystem", "-iquote", "-idirafter"];

/// Every file that is marked in the `preprocessed` texts, and every place in which a header that
/// they name may be sought. System headers count too, since `-isystem` makes any library's so.
pub(super) fn paths(plan: &Plan, preprocessed: &[Vec<u8>]) -> BTreeSet<PathBuf> {
    let invocation = &plan.invocation;
    let marked: BTreeSet<_> = preprocessed.iter().flat_map(|text| marked_names(text)).collect();
    let marked = marked.into_iter().map(|name| invocation.locate(marked_path(name)));
    // Markers also name `<built-in>`, the working folder, and whatever a `#line` says.
    let read: Vec<_> = marked.filter(|file| file.is_file()).collect();
    let folders = search_folders(plan);

    let (mut paths, mut names) = (BTreeSet::new(), BTreeSet::new());
    for file in &read {
        let text = fs::read(file).unwrap_or_default();
        for (opening, name) in included_names(&text) {
            if opening == b'"' {
                paths.insert(file.with_file_name(path_from(name)));
            }
            names.insert(name.to_owned());
        }
    }
    for folder in &folders {
        paths.extend(names.iter().map(|name| folder.join(path_from(name))));
    }

    // Where a macro or `-include` names a header, only its path tells its name. It is sought beside
    // the source, or in the working folder, before the others.
    let sources = plan.steps.iter().filter_map(|step| step.value_of("--orig_src_file_name"));
    // The user's source may itself be included, by one that adds instances of its templates.
    let included = read.iter().filter(|file| file.extension().is_some_and(|end| end == "cu"));
    let sources = sources.map(|source| invocation.locate(source)).chain(included.cloned());
    let beside = sources.map(|source| source.with_file_name(""));
    let first: BTreeSet<_> = beside.chain([invocation.locate("")]).collect();
    for file in &read {
        for name in folders.iter().filter_map(|folder| file.strip_prefix(folder).ok()) {
            paths.extend(first.iter().chain(&folders).map(|folder| folder.join(name)));
        }
    }
    paths.extend(read);
    paths
}

fn search_folders(plan: &Plan) -> BTreeSet<PathBuf> {
    let mut folders = Vec::new();
    for list in VARIABLES.into_iter().filter_map(|name| plan.invocation.variable(name)) {
        folders.extend(env::split_paths(&list));
    }
    for step in plan.steps.iter().filter(|step| step.has("-E")) {
        folders.extend(step.values_of(&OPTIONS).into_iter().map(PathBuf::from));
    }
    folders.iter().map(|folder| plan.invocation.locate(folder)).collect()
}

/// What is between the quotes of each line marker, such as `# 1 "a.h" 1`.
pub(in crate::toolchain) fn marked_names(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr_iter(b'#', text).filter(|&at| at == 0 || text[at - 1] == b'\n').filter_map(|at| {
        let line = first_line(&text[at..]);
        let marker = line.strip_prefix(b"# ").or_else(|| line.strip_prefix(b"#line "))?;
        let is_quote = |&byte: &u8| byte == b'"';
        marker.get(marker.iter().position(is_quote)? + 1..marker.iter().rposition(is_quote)?)
    })
}

/// The file whose `name` is between the quotes of a line marker.
pub(in crate::toolchain) fn marked_path(name: &[u8]) -> PathBuf {
    path_from(&unescape(name))
}

/// A C string's bytes. clang writes all that is not ASCII in octal.
fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    loop {
        let (byte, length) = match *text {
            [] => return bytes,
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'), 4)
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        text = &text[length..];
    }
}

/// The name after each `#include` or `__has_include` of a source, with its opening `"` or `<`.
/// Those in comments and in skipped branches do no harm.
fn included_names(source: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    memmem::find_iter(source, "include").filter_map(|at| {
        let rest = first_line(&source[at + "include".len()..]);
        let rest = rest.strip_prefix(b"_next").unwrap_or(rest).trim_ascii_start();
        let (&opening, rest) =
            rest.strip_prefix(b"(").unwrap_or(rest).trim_ascii_start().split_first()?;
        let closing = match opening {
            b'"' => b'"',
            b'<' => b'>',
            _ => return None,
        };
        Some((opening, &rest[..rest.iter().position(|&byte| byte == closing)?]))
    })
}

fn first_line(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(b'\n', text).unwrap_or(text.len())]
}

fn path_from(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    let name = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes);
    #[cfg(not(unix))]
    let name = &*String::from_utf8_lossy(bytes);
    Path::new(name).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_markers_give_their_files() {
        let cases: [(&str, &[&str]); 5] = [
            ("# 1 \"my headers/b3.h\" 1", &["my headers/b3.h"]),
            ("int x;\r\n#line 3 \"C:\\\\src\\\\a.cu\"\r\n", &["C:\\src\\a.cu"]),
            ("# 1 \"/usr/include/math.h\" 1 3 4", &["/usr/include/math.h"]),
            ("# 1 \"jos\\303\\251/\\\"a\\\".h\"", &["josé/\"a\".h"]),
            ("#pragma message \"a.h\"\nputs(\"# 1 \", \"b.h\");", &[]),
        ];
        for (text, files) in cases {
            let found: Vec<_> = marked_names(text.as_bytes()).map(unescape).collect();
            assert!(found.iter().eq(files.iter().map(|file| file.as_bytes())), "{text}");
        }
    }

    #[test]
    fn a_source_gives_the_names_that_it_includes_or_asks_for() {
        let source = "#include \"a b.h\"\r\n# include_next<c/d.h>\n#include MACRO\n\
                      #if __has_include( <e.h> ) || __has_include(\"f.h\")\n// include <\n>";
        let found: Vec<_> = included_names(source.as_bytes()).collect();
        let expected: [(u8, &[u8]); 4] =
            [(b'"', b"a b.h"), (b'<', b"c/d.h"), (b'<', b"e.h"), (b'"', b"f.h")];
        assert_eq!(found, expected);
    }
}
