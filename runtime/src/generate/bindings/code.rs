//! Rust source, indented as it is written, and text from kernels made harmless inside it.

/// The width past which a list is given a line for each item.
const WIDTH: usize = 100;
/// The most characters of a C++ name or declaration that a comment shows. Templates have thousands.
const LONGEST_QUOTE: usize = 400;

#[derive(Default)]
pub(super) struct Code {
    text: String,
    depth: usize,
}

impl Code {
    /// Adds each line of `lines`, indented by the brackets that are open before it.
    pub fn add(&mut self, lines: impl AsRef<str>) {
        for line in lines.as_ref().lines().map(str::trim) {
            if line.starts_with(['}', ')', ']', '>']) {
                self.depth -= 1;
            }
            self.add_line(line);
            if line.ends_with(['{', '(', '[', '<']) && !line.starts_with("//") {
                self.depth += 1;
            }
        }
    }

    /// Adds `line` as it is, after the indentation.
    pub fn add_line(&mut self, line: &str) {
        if !line.is_empty() {
            self.text += &"    ".repeat(self.depth);
        }
        self.text += line;
        self.text.push('\n');
    }

    /// Adds text that must not be indented, such as the inside of a string.
    pub fn add_verbatim(&mut self, text: &str) {
        self.text += text;
    }

    /// Separates two items, unless a block has just begun.
    pub fn blank_line(&mut self) {
        if !self.text.ends_with("{\n") {
            self.text.push('\n');
        }
    }

    /// Adds `open`, the `items` and `close`: on one line if they fit, and else one to a line.
    pub fn add_list(&mut self, open: &str, items: &[String], close: &str) {
        let line = format!("{open}{}{close}", items.join(", "));
        if items.is_empty() || 4 * self.depth + line.len() <= WIDTH {
            return self.add(line);
        }
        self.add(open);
        for item in items {
            self.add(format!("{item},"));
        }
        self.add(close);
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
        if self.text.lines().next_back().is_some_and(|line| line.trim_start().starts_with("///")) {
            self.add_line("///");
        }
        let (mut line, mut is_in_quote) = ("///".to_owned(), false);
        for word in paragraph.as_ref().split_whitespace() {
            // A line of a quote could begin as a list or a code block does.
            if !is_in_quote && line != "///" && 4 * self.depth + line.len() + word.len() >= WIDTH {
                self.add_line(&line);
                line = "///".to_owned();
            }
            line = format!("{line} {word}");
            is_in_quote ^= word.matches('`').count() % 2 == 1;
        }
        self.add_line(&line);
    }

    /// Adds a block of C++ to the documentation.
    pub fn add_cpp_doc(&mut self, lines: &[String]) {
        self.add_doc("```cpp");
        for line in lines {
            self.add_line(&format!("/// {}", harmless(line)));
        }
        self.add_line("/// ```");
    }

    pub fn finish(self) -> String {
        self.text
    }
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
