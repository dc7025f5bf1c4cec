//! nvcc's warnings, each once and on one line.
//!
//! nvcc repeats a warning for each architecture, each instance of a template and each source that
//! includes the header. Every time, it adds the line of source and the chain of instantiations.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::toolchain::warning::{is_build_script, warn};

/// What a warning says, with its file and the line in that.
type Identity = (String, PathBuf, String);

/// What this run of a build script has shown, for any of its commands.
static SHOWN: Mutex<BTreeSet<Identity>> = Mutex::new(BTreeSet::new());

/// Shows the `messages` of commands that have succeeded. Their paths start at `folder`.
pub(in crate::toolchain) fn show(messages: &str, folder: &Path) {
    let lines = if is_build_script() {
        shorten(messages, folder, &mut SHOWN.lock().unwrap_or_else(PoisonError::into_inner))
    } else {
        shorten(messages, folder, &mut BTreeSet::new())
    };
    warn(&lines.join("\n"));
}

enum Message<'a> {
    Warning(Warning<'a>),
    /// Anything else, such as a line of `-Xptxas -v`. It means something each time.
    Other(&'a str),
}

#[derive(Default)]
struct Warning<'a> {
    /// Empty if it has no place.
    file: &'a str,
    /// `(12)` or `:12:3`.
    line: &'a str,
    text: String,
    /// Where the chain of instantiations began, as in `line 3 of a.cu`.
    origin: Option<&'a str>,
}

impl<'a> Warning<'a> {
    /// Reads the first line of a warning, a remark or a note.
    fn parse(line: &'a str) -> Option<Self> {
        let kinds = [": warning", ": remark", ": note"];
        if let Some(at) = kinds.iter().filter_map(|kind| line.find(kind)).min() {
            let (place, text) = (&line[..at], line[at + 2..].to_owned());
            let file = place.trim_end_matches(|c: char| c.is_ascii_digit() || "():,".contains(c));
            return Some(Self { file, line: &place[file.len()..], text, origin: None });
        }
        // Those of nvcc itself and of ptxas, and the advice on how to suppress one.
        let is_warning = line.split(':').next()?.trim_end().ends_with(" warning");
        (is_warning || line.starts_with("Remark: "))
            .then(|| Self { text: line.to_owned(), ..Self::default() })
    }

    /// Takes in an indented `line` that follows it, and is not of the source.
    fn continue_with(&mut self, line: &'a str) {
        let is_in_chain = self.origin.is_some() || line.starts_with("detected during");
        if is_in_chain {
            let origin = line.rfind(" at line ").map(|at| &line[at + " at ".len()..]);
            self.origin = origin.or(self.origin).or(Some(""));
        } else {
            self.text = format!("{} {line}", self.text);
        }
    }
}

fn parse(messages: &str) -> Vec<Message<'_>> {
    let is_caret = |line: &str| line.contains('^') && line.chars().all(|c| " \t^~".contains(c));
    // gcc and clang put a margin before the source, and before what they draw under it.
    let has_margin = |line: &str| {
        let margin = line.split_once(" |").map(|(margin, _)| margin);
        margin.is_some_and(|margin| margin.chars().all(|c| " +".contains(c) || c.is_ascii_digit()))
    };
    let (mut all, mut lines) = (Vec::new(), messages.lines().peekable());
    while let Some(line) = lines.next() {
        let (text, is_indented) = (line.trim(), line.starts_with([' ', '\t']));
        let is_source = lines.next_if(|next| is_caret(next)).is_some() || has_margin(line);
        let is_include = line.starts_with("In file included from ")
            || (is_indented && text.starts_with("from ") && text.ends_with([':', ',']));
        if text.is_empty() || is_source || is_include {
            continue;
        }
        match (all.last_mut(), Warning::parse(line)) {
            (Some(Message::Warning(last)), _) if is_indented => last.continue_with(text),
            (Some(Message::Warning(last)), Some(note)) if note.text.starts_with("note") => {
                last.text = format!("{}; {text}", last.text);
            }
            (_, Some(warning)) => all.push(Message::Warning(warning)),
            (_, None) => all.push(Message::Other(line)),
        }
    }
    all
}

/// A line for each text among `messages`, with all its places that have not been `shown`.
fn shorten(messages: &str, folder: &Path, shown: &mut BTreeSet<Identity>) -> Vec<String> {
    // The line of each text, the folder of its first place, and whether it has a second.
    let mut firsts: HashMap<String, (usize, Option<PathBuf>, bool)> = HashMap::new();
    let mut lines: Vec<String> = Vec::new();
    for message in parse(messages) {
        let Warning { file, line, text, origin } = match message {
            Message::Warning(warning) => warning,
            Message::Other(line) => {
                lines.push(line.to_owned());
                continue;
            }
        };
        // Two sources may reach one header by different paths.
        let real = fs::canonicalize(folder.join(file)).ok().filter(|real| real.is_file());
        let real = real.unwrap_or_else(|| file.into());
        if !shown.insert((text.clone(), real.clone(), line.to_owned())) {
            continue;
        }
        if let Some((at, first_folder, has_second)) = firsts.get_mut(&text) {
            let name = real.file_name().filter(|_| real.parent() == first_folder.as_deref());
            let name = name.map_or(file.into(), |name| name.to_string_lossy());
            lines[*at] += &format!("{} {name}{line}", if *has_second { "," } else { "; also at" });
            *has_second = true;
            continue;
        }
        let place = if file.is_empty() { String::new() } else { format!("{file}{line}: ") };
        let origin = origin.filter(|origin| !origin.is_empty());
        let origin = origin.map(|origin| format!(" (instantiated from {origin})"));
        lines.push(format!("{place}{text}{}", origin.unwrap_or_default()));
        firsts.insert(text, (lines.len() - 1, real.parent().map(Path::to_owned), false));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    const MESSAGES: &str = "\
nvcc warning : an old architecture
In file included from b.h:1,
                 from a.cu:2:
c.h:3: warning: \"N\" redefined
    3 | #define N 2
      |
c.h:1: note: this is the location of the previous definition
    1 | #define N 1
lib/v.h(10): warning #177-D: variable \"x\" was never referenced
    int x; // k.cu(1): warning: in the source
        ^
          detected during:
            instantiation of \"void f(T) [with T=int]\" at line 20
            instantiation of \"void k(T) [with T=int]\" at line 7 of a.cu

Remark: The warnings can be suppressed

lib/v.h(10): warning #177-D: variable \"x\" was never referenced
    int x;
        ^
          detected during instantiation of \"void f(T) [with T=char]\" at line 8 of a.cu

lib/w.h(4): warning #177-D: variable \"x\" was never referenced\r
a.cu(5): warning #177-D: variable \"x\" was never referenced
a.cu(6): warning #1-D: two functions fit:
            function \"g(int)\"
    | g(0);
      ^
ptxas info    : Used 8 registers
    0 bytes stack frame
";

    #[test]
    fn each_warning_has_one_line_with_all_its_places_and_other_lines_stay() {
        let others = ["ptxas info    : Used 8 registers", "    0 bytes stack frame"];
        let warnings = [
            "nvcc warning : an old architecture",
            "c.h:3: warning: \"N\" redefined; c.h:1: note: this is the location of the previous \
             definition",
            "lib/v.h(10): warning #177-D: variable \"x\" was never referenced (instantiated from \
             line 7 of a.cu); also at w.h(4), a.cu(5)",
            "Remark: The warnings can be suppressed",
            "a.cu(6): warning #1-D: two functions fit: function \"g(int)\"",
        ];
        let (folder, mut shown) = (Path::new("absent"), BTreeSet::new());
        let lines = shorten(&MESSAGES.repeat(2), folder, &mut shown);
        assert_eq!(lines, [&warnings[..], &others, &others].concat());
        assert_eq!(shorten(MESSAGES, folder, &mut shown), others);
    }
}
