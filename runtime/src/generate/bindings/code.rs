//! Rust source, and text from kernels made harmless inside it.
//!
//! It is written as text, since tokens cost too much in a build script, which is not optimised. For
//! candle's 705 kernels, `quote`, syn and prettyplease add a second of CPU time to each run. That is a
//! fifth of a run whose `.cu` files are cached, and four fifths of one that is given their PTX.
//! prettyplease also drops comments and blank lines, and users check this code in.

/// The width past which a list is given a line for each item.
const WIDTH: usize = 100;
/// The most characters of a C++ name or declaration that a comment shows. Templates have thousands.
const LONGEST_QUOTE: usize = 400;

/// The items of a module.
pub(super) struct Code {
    text: String,
    depth: usize,
    previous: Previous,
}

/// What was added last.
#[derive(PartialEq)]
enum Previous {
    StartOfBlock,
    Doc,
    Code,
}

impl Code {
    pub fn new() -> Self {
        Self { text: String::new(), depth: 1, previous: Previous::StartOfBlock }
    }

    /// Adds `lines` to the current block. The last one's indentation is their margin, which each loses.
    pub fn add(&mut self, lines: impl AsRef<str>) {
        let last = lines.as_ref().rsplit('\n').next().unwrap_or_default();
        let margin = &last[..last.len() - last.trim_start().len()];
        for line in lines.as_ref().split('\n') {
            if !line.is_empty() {
                self.text += &"    ".repeat(self.depth);
            }
            self.add_verbatim(line.strip_prefix(margin).unwrap_or(line));
        }
    }

    /// Adds lines that must not be indented, such as the inside of a string.
    pub fn add_verbatim(&mut self, lines: &str) {
        self.text.extend([lines, "\n"]);
        self.previous = Previous::Code;
    }

    /// Adds what `body` writes, indented, and then `close`.
    pub fn indent(&mut self, close: &str, body: impl FnOnce(&mut Self)) {
        (self.depth, self.previous) = (self.depth + 1, Previous::StartOfBlock);
        body(self);
        self.depth -= 1;
        self.add(close);
    }

    /// Adds `head`, and what `body` writes in braces.
    pub fn add_block(&mut self, head: impl AsRef<str>, body: impl FnOnce(&mut Self)) {
        self.add(format!("{} {{", head.as_ref()));
        self.indent("}", body);
    }

    /// Separates two items, unless a block has just begun.
    pub fn blank_line(&mut self) {
        if self.previous != Previous::StartOfBlock {
            self.add("");
        }
    }

    /// Adds `open`, the `items` and `close`: on one line if they fit, and else one to a line.
    pub fn add_list(&mut self, open: &str, items: &[String], close: &str) {
        let line = format!("{open}{}{close}", items.join(", "));
        if items.is_empty() || 4 * self.depth + line.len() <= WIDTH {
            return self.add(line);
        }
        self.add(open.trim_end());
        self.indent(close.trim_start(), |code| code.add(items.join(",\n") + ","));
    }

    /// Adds `before`, the type arguments in angle brackets if there are any, and `after`.
    pub fn add_generic(&mut self, before: &str, arguments: &[String], after: &str) {
        if arguments.is_empty() {
            self.add(format!("{before}{after}"));
        } else {
            self.add_list(&format!("{before}<"), arguments, &format!(">{after}"));
        }
    }

    /// Adds a paragraph of documentation, wrapped. Text from a kernel must have gone through [`quote`].
    pub fn add_doc(&mut self, paragraph: impl AsRef<str>) {
        if self.previous == Previous::Doc {
            self.add("///");
        }
        let (mut line, mut is_in_quote) = ("///".to_owned(), false);
        for word in paragraph.as_ref().split_whitespace() {
            // A line of a quote could begin as a list or a code block does.
            if !is_in_quote && line != "///" && 4 * self.depth + line.len() + word.len() >= WIDTH {
                self.add(line);
                line = "///".to_owned();
            }
            line = format!("{line} {word}");
            is_in_quote ^= word.matches('`').count() % 2 == 1;
        }
        self.add(line);
        self.previous = Previous::Doc;
    }

    /// Adds a block of C++ to the documentation, after a paragraph.
    pub fn add_cpp_doc(&mut self, lines: &[String]) {
        let lines: String = lines.iter().map(|line| format!("/// {}\n", harmless(line))).collect();
        self.add(format!("///\n/// ```cpp\n{lines}/// ```"));
        self.previous = Previous::Doc;
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// `name`, with `arguments` in angle brackets if there are any.
pub(super) fn with_arguments(name: &str, arguments: &[String]) -> String {
    if arguments.is_empty() { name.to_owned() } else { format!("{name}<{}>", arguments.join(", ")) }
}

/// `text` in backticks, for a comment.
pub(super) fn quote(text: impl ToString) -> String {
    let text = harmless(text.to_string().trim());
    if text.is_empty() { "(no name)".to_owned() } else { format!("`{text}`") }
}

/// A message that may hold names from a kernel, for a comment or a warning.
pub(super) fn sentence(message: &str) -> String {
    let is_quoted = [false, true].into_iter().cycle();
    let parts = message.split('`').zip(is_quoted);
    // Outside a quote, brackets would begin a link or a tag.
    let plain = |part| harmless(part).replace(['[', '<'], "(").replace([']', '>'], ")");
    parts.map(|(part, is_quoted)| if is_quoted { quote(part) } else { plain(part) }).collect()
}

/// `text` without what could end a comment or a quote, and so become code or a doc test.
fn harmless(text: &str) -> String {
    let mut result = String::new();
    for c in text.chars().take(LONGEST_QUOTE) {
        if c == ' ' || c.is_alphanumeric() || (c.is_ascii_graphic() && c != '`') {
            result.push(c);
        } else {
            result.extend(c.escape_unicode());
        }
    }
    if text.chars().nth(LONGEST_QUOTE).is_some() {
        result += "...";
    }
    result
}

/// `text` as a string literal.
pub(super) fn literal(text: &str) -> String {
    format!("\"{}\"", text.escape_default())
}
