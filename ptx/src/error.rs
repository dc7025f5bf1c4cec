use std::fmt;

use crate::lexer::line_ends;

/// A `Result` with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why PTX cannot be read or analysed.
#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// The text does not begin with `.version`.
    NotPtx,
    /// The PTX is malformed.
    Syntax {
        /// The line, counted from 1.
        line: usize,
        /// What is wrong there.
        problem: String,
    },
    /// The input is past a limit that keeps time and memory in bounds.
    Limit {
        /// What is counted, and then what to do.
        what: &'static str,
        /// The most that is taken.
        limit: usize,
    },
}

impl Error {
    /// A [`Syntax`](Self::Syntax) error at the byte `offset` of `text`.
    pub fn at(text: &str, offset: usize, problem: impl Into<String>) -> Self {
        Self::Syntax { line: 1 + line_ends(&text[..offset]), problem: problem.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotPtx => {
                f.write_str("the text does not begin with `.version`, so it is not PTX")
            }
            Self::Syntax { line, problem } => write!(f, "at line {line}, {problem}"),
            Self::Limit { what, limit } => write!(f, "it is past the limit of {limit} {what}"),
        }
    }
}

impl std::error::Error for Error {}
