//! The tokens of preprocessed C++, each with the place that the line markers give it.

use std::collections::HashSet;

use memchr::{memchr, memchr_iter, memmem};

/// The header that nvcc includes first. All in its folder is CUDA's.
const FIRST_HEADER: &[u8] = b"cuda_runtime.h";

/// Whose files are read.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::toolchain::bindings) enum Files {
    /// Not CUDA's headers, nor those that the preprocessor takes for the system's.
    Users,
    All,
}

/// A word, a literal, `::`, `->`, or one other character.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub text: &'a [u8],
    /// As it is between the quotes of a line marker.
    pub file: &'a [u8],
    pub line: usize,
}

impl Token<'_> {
    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    pub fn is_word(&self) -> bool {
        let is_literal = self.text[0].is_ascii_digit() || self.text.ends_with(b"\"");
        is_in_word(self.text[0]) && !is_literal
    }

    pub fn to_text(self) -> String {
        String::from_utf8_lossy(self.text).into_owned()
    }
}

pub(super) struct Tokens<'a> {
    rest: &'a [u8],
    file: &'a [u8],
    line: usize,
    wanted: Files,
    toolkit: Option<&'a [u8]>,
    system_headers: HashSet<&'a [u8]>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8], wanted: Files) -> Self {
        Self {
            rest: text,
            file: b"",
            line: 1,
            wanted,
            toolkit: None,
            system_headers: HashSet::new(),
        }
    }

    fn take(&mut self, length: usize) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(length.min(self.rest.len()));
        taken
    }

    /// [`take`](Self::take) for what may have several lines.
    fn take_lines(&mut self, length: usize) -> &'a [u8] {
        let taken = self.take(length);
        self.line += memchr_iter(b'\n', taken).count();
        taken
    }

    /// How far it is to the end of the next `end`.
    fn through(&self, end: &[u8]) -> usize {
        memmem::find(self.rest, end).map_or(self.rest.len(), |at| at + end.len())
    }

    /// Passes over a directive, and over the text after it if that is of a file that is not wanted.
    fn directive(&mut self) {
        let length = memchr(b'\n', self.rest).map_or(self.rest.len(), |at| at + 1);
        let line = self.take(length);
        self.line += 1;
        if let Some((number, file, flags)) = marker(line) {
            (self.line, self.file) = (number, file);
            // Without the 1, which enters a file, a 3 may stand for a system header's macro.
            if flags.starts_with(b"1 3") {
                self.system_headers.insert(file);
            }
            let folder = file.strip_suffix(FIRST_HEADER);
            self.toolkit =
                self.toolkit.or(folder.filter(|it| matches!(it.last(), Some(b'/' | b'\\'))));
        }
        let is_cudas = self.toolkit.is_some_and(|folder| self.file.starts_with(folder));
        if self.wanted == Files::Users && (is_cudas || self.system_headers.contains(self.file)) {
            let mut signs = memchr_iter(b'#', self.rest);
            let next = signs.find(|&at| at == 0 || self.rest[at - 1] == b'\n');
            self.take(next.unwrap_or(usize::MAX));
        }
    }

    fn quoted_length(&self, quote: u8) -> usize {
        let mut at = 1;
        while at < self.rest.len() && self.rest[at] != quote && self.rest[at] != b'\n' {
            at += if self.rest[at] == b'\\' { 2 } else { 1 };
        }
        at + usize::from(self.rest.get(at) == Some(&quote))
    }

    /// That of a word, a number such as `1'000`, or a raw string.
    fn word_length(&self) -> usize {
        let (is_number, mut at) = (self.rest[0].is_ascii_digit(), 1);
        while at < self.rest.len()
            && (is_in_word(self.rest[at]) || (is_number && self.rest[at] == b'\''))
        {
            at += 1;
        }
        if let (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", [b'"', inside @ ..]) = self.rest.split_at(at)
            && let Some(open) = memchr(b'(', inside)
        {
            return self.through(&[b")", &inside[..open], b"\""].concat());
        }
        at
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            let (file, line) = (self.file, self.line);
            let length = match *self.rest {
                [] => return None,
                [space @ (b' ' | b'\t' | b'\n' | b'\r' | b'\x0b' | b'\x0c'), ref rest @ ..] => {
                    (self.rest, self.line) = (rest, line + usize::from(space == b'\n'));
                    continue;
                }
                [b'#', ..] => {
                    self.directive();
                    continue;
                }
                // The preprocessor can be asked to keep comments.
                [b'/', second @ (b'/' | b'*'), ..] => {
                    self.take(2);
                    self.take_lines(self.through(if second == b'/' { b"\n" } else { b"*/" }));
                    continue;
                }
                [quote @ (b'"' | b'\''), ..] => self.quoted_length(quote),
                [b':', b':', ..] | [b'-', b'>', ..] => 2,
                [first, ..] if is_in_word(first) => self.word_length(),
                _ => 1,
            };
            let is_string = self.rest.get(length - 1) == Some(&b'"');
            let text = if is_string { self.take_lines(length) } else { self.take(length) };
            return Some(Token { text, file, line });
        }
    }
}

/// The backslash is that of `\U000000e9`, which is how gcc writes a letter that is not ASCII.
fn is_in_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'\\' | 0x80..)
}

/// The line, the file and the flags of `# 12 "a.h" 1 3`, or of `#line 12 "a.h"`.
fn marker(line: &[u8]) -> Option<(usize, &[u8], &[u8])> {
    let line = line.strip_prefix(b"#line").or_else(|| line.strip_prefix(b"#"))?;
    let (open, close) = (memchr(b'"', line)?, line.iter().rposition(|&byte| byte == b'"')?);
    let number = str::from_utf8(&line[..open]).ok()?.trim().parse::<u32>().ok()?;
    Some((number as usize, line.get(open + 1..close)?, line[close + 1..].trim_ascii()))
}
