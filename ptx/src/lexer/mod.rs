//! PTX as tokens, and a quick way past the bodies that make up most of a file.

mod scan;

use std::fmt;

use memchr::{memchr, memmem};
use scan::Scanner;

use crate::{Error, Result, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token<'a> {
    /// `.name` or `.name::qualifier`, without the dot.
    Directive(&'a str),
    /// An identifier, a register or a number.
    Word(&'a str),
    String,
    Punct(char),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directive(name) => write!(f, "`.{name:.80}`"),
            Self::Word(word) => write!(f, "`{word:.80}`"),
            Self::String => f.write_str("a string"),
            Self::Punct('\0') => f.write_str("a NUL byte"),
            Self::Punct(c) => write!(f, "`{}`", c.escape_debug()),
            Self::End => f.write_str("the end of the file"),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Lexer<'a> {
    text: &'a str,
    /// The offset and the line at which it began.
    origin: (usize, usize),
    /// Where the token before `token` ends.
    passed: usize,
    /// Where `token` starts and ends.
    start: usize,
    end: usize,
    /// The token that comes next.
    pub token: Token<'a>,
    scanner: Scanner,
    mark: Option<&'a str>,
    /// Where the last line comment starts whose first word begins with `mark`.
    pub marked: Option<usize>,
}

const IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
        byte += 1;
    }
    table
};

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        Self::starting_at(text, (0, 1), None)
    }

    pub fn starting_at(
        text: &'a str,
        origin: (usize, usize),
        mark: Option<&'a str>,
    ) -> Result<Self> {
        let ((at, _), token, scanner) = (origin, Token::End, Scanner::default());
        let mut lexer = Self {
            text,
            origin,
            passed: at,
            start: at,
            end: at,
            token,
            scanner,
            mark,
            marked: None,
        };
        lexer.advance()?;
        Ok(lexer)
    }

    /// Where the next token starts.
    pub fn offset(&self) -> usize {
        self.start
    }

    /// From `start` to the end of the last token that was passed.
    pub fn span_from(&self, start: usize) -> Span {
        start..self.passed
    }

    pub fn text_from(&self, start: usize) -> &'a str {
        &self.text[start..self.passed]
    }

    /// Moves on, and returns the token passed.
    pub fn advance(&mut self) -> Result<Token<'a>> {
        self.passed = self.end;
        self.skip_trivia()?;
        let (bytes, start) = (self.text.as_bytes(), self.end);
        let word_end = |from: usize| {
            from + bytes[from..].iter().take_while(|&&byte| IN_WORD[usize::from(byte)]).count()
        };
        let (token, end) = match bytes.get(start) {
            None => (Token::End, start),
            Some(b'"') => (Token::String, self.string_end(start)?),
            Some(b'.') => {
                let mut end = word_end(start + 1);
                while let [b':', b':', ..] = bytes[end..] {
                    end = word_end(end + 2);
                }
                (Token::Directive(&self.text[start + 1..end]), end)
            }
            Some(&byte) if IN_WORD[usize::from(byte)] || byte == b'%' => {
                let end = word_end(start + 1);
                (Token::Word(&self.text[start..end]), end)
            }
            Some(_) => {
                let c = self.text[start..].chars().next().unwrap_or_default();
                (Token::Punct(c), start + c.len_utf8())
            }
        };
        (self.start, self.end) = (start, end);
        Ok(std::mem::replace(&mut self.token, token))
    }

    #[inline]
    fn skip_trivia(&mut self) -> Result<()> {
        loop {
            let rest = self.text.as_bytes()[self.end..].trim_ascii_start();
            self.end = self.text.len() - rest.len();
            let [b'/', kind @ (b'/' | b'*'), comment @ ..] = rest else { return Ok(()) };
            if let (b'/', Some(mark)) = (kind, self.mark) {
                let indent = comment.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
                if comment[indent..].starts_with(mark.as_bytes()) {
                    self.marked = Some(self.end);
                }
            }
            self.end = self.comment_end(self.end)?;
        }
    }

    fn line_end(&self, start: usize) -> usize {
        memchr(b'\n', &self.text.as_bytes()[start..]).map_or(self.text.len(), |n| start + n)
    }

    /// The end of the comment, of either kind, that begins at `start`.
    #[inline]
    fn comment_end(&self, start: usize) -> Result<usize> {
        match &self.text.as_bytes()[start + 1..] {
            [b'*', rest @ ..] => memmem::find(rest, b"*/")
                .map(|length| start + length + 4)
                .ok_or_else(|| self.error_at(start, "this `/*` is never closed")),
            _ => Ok(self.line_end(start)),
        }
    }

    fn string_end(&self, start: usize) -> Result<usize> {
        let mut escaped = false;
        for (at, &byte) in self.text.as_bytes().iter().enumerate().skip(start + 1) {
            match byte {
                b'"' if !escaped => return Ok(at + 1),
                b'\n' => break,
                _ => escaped = byte == b'\\' && !escaped,
            }
        }
        Err(self.error_at(start, "this string is never closed"))
    }

    /// Passes `{ ... }` without making tokens of it, and returns what is between the braces.
    pub fn block(&mut self) -> Result<&'a str> {
        if self.token != Token::Punct('{') {
            return Err(self.expected("`{`"));
        }
        let bytes = self.text.as_bytes();
        let (mut at, mut depth) = (self.end, 1_usize);
        while depth > 0 {
            let Some(hit) = self.scanner.find(bytes, at) else {
                return Err(self.error("this `{` is never closed; is the file cut short?"));
            };
            at = if scan::ends_in_comment(&bytes[at..hit]) {
                self.line_end(hit)
            } else if bytes[hit] == b'"' {
                self.string_end(hit)?
            } else if bytes[hit] == b'*' && hit > at && bytes[hit - 1] == b'/' {
                self.comment_end(hit - 1)?
            } else {
                match bytes[hit] {
                    b'{' => depth += 1,
                    b'}' => depth -= 1,
                    _ => {}
                }
                hit + 1
            };
        }
        let inside = &self.text[self.end..at - 1];
        self.end = at;
        self.advance()?;
        Ok(inside)
    }

    /// Passes the next token if it is `c`.
    #[inline]
    pub fn eat(&mut self, c: char) -> Result<bool> {
        let found = self.token == Token::Punct(c);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    /// Passes the next token, which has to be `c`.
    pub fn punct(&mut self, c: char) -> Result<()> {
        if !self.eat(c)? {
            return Err(self.expected(&format!("`{c}`")));
        }
        Ok(())
    }

    /// Passes the next token if it is a directive, and returns its name.
    pub fn directive(&mut self) -> Result<Option<&'a str>> {
        match self.token {
            Token::Directive(name) => self.advance().map(|_| Some(name)),
            _ => Ok(None),
        }
    }

    #[inline]
    pub fn name(&mut self) -> Result<&'a str> {
        match self.token {
            Token::Word(name) if !name.starts_with(|c: char| c.is_ascii_digit()) => {
                self.advance().map(|_| name)
            }
            _ => Err(self.expected("a name")),
        }
    }

    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let number = match self.token {
            Token::Word(word) => integer(word).and_then(|number| number.try_into().ok()),
            _ => None,
        };
        let number = number.ok_or_else(|| self.expected("a number in range"))?;
        self.advance().map(|_| number)
    }

    /// Reads one item or more, with commas between.
    pub fn each_listed(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        item(self)?;
        while self.eat(',')? {
            item(self)?;
        }
        Ok(())
    }

    /// Passes the rest of a statement, and its `;`.
    pub fn skip_statement(&mut self) -> Result<()> {
        self.skip_until(&[';'])?;
        self.punct(';')
    }

    /// Passes all up to one of `ends` that is in no braces, within one statement.
    pub fn skip_until(&mut self, ends: &[char]) -> Result<()> {
        loop {
            match self.token {
                Token::Punct(c) if ends.contains(&c) => return Ok(()),
                Token::Punct('{') => _ = self.block()?,
                Token::End | Token::Directive("entry" | "func") => return Err(self.expected("`;`")),
                _ => _ = self.advance()?,
            }
        }
    }

    /// Passes `( ... )`, if that comes next.
    pub fn skip_parentheses(&mut self) -> Result<()> {
        let mut depth = usize::from(self.eat('(')?);
        while depth > 0 {
            match self.token {
                Token::Punct('(') => depth += 1,
                Token::Punct(')') => depth -= 1,
                Token::End | Token::Punct('{' | ';') => return Err(self.expected("`)`")),
                _ => {}
            }
            self.advance()?;
        }
        Ok(())
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        self.error(format!("expected {what}, found {}", self.token))
    }

    pub fn error(&self, problem: impl Into<String>) -> Error {
        self.error_at(self.start, problem)
    }

    pub fn error_at(&self, offset: usize, problem: impl Into<String>) -> Error {
        let (start, first_line) = self.origin;
        let line = first_line + line_ends(&self.text[start..offset]);
        Error::Syntax { line, problem: problem.into() }
    }
}

pub(crate) fn line_ends(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

/// A PTX integer literal, which is spelled as in C.
#[inline(always)]
pub(crate) fn integer(word: &str) -> Option<u64> {
    let word = word.strip_suffix('U').unwrap_or(word);
    match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&word[2..], 16).ok(),
        [b'0', b'b' | b'B', ..] => u64::from_str_radix(&word[2..], 2).ok(),
        [b'0', _, ..] => u64::from_str_radix(word, 8).ok(),
        b"WARP_SZ" => Some(32),
        _ => word.parse().ok(),
    }
}
