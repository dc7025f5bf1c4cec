//! A program that records and replays graphs, as data.

use std::fmt;
use std::ops::Range;

use crate::program::{Action, Form, Part, Program, StreamKind};

#[derive(Clone)]
pub struct GraphProgram {
    /// The contexts, streams and buffers. It has no steps.
    pub setting: Program,
    /// Whether our launches outside the graphs are safe ones.
    pub is_safe: bool,
    pub steps: Vec<(usize, Outer)>,
}

/// A step outside any recording. A graph has the number of the step that records it.
///
/// A step does nothing if its graph or its temporary does not exist, so any step can be taken out.
#[derive(Clone)]
pub enum Outer {
    Plain(Action),
    /// Drops a stream, and takes another. Tracking begins with the first new one, and ends with the last.
    ReplaceStream {
        stream: usize,
        kind: StreamKind,
    },
    Record {
        stream: usize,
        recording: Recording,
    },
    Replay {
        graph: usize,
        stream: usize,
    },
    /// From now on, each launch among `which` adds this step's number as well as its own.
    Update {
        graph: usize,
        which: Which,
    },
    DropGraph(usize),
}

#[derive(Clone)]
pub struct Recording {
    /// How each of the program's buffers is lent.
    pub loans: Vec<Loan>,
    pub steps: Vec<(usize, Inner)>,
}

#[derive(Clone, Copy)]
pub enum Loan {
    None,
    Read(Part),
    Write(Part),
    /// Both halves of `split_at_mut`, as two buffers.
    Halves,
}

#[derive(Clone, Copy, Debug)]
pub enum Which {
    All,
    Safe,
    Unsafe,
}

/// A step of a recording. Temporaries and streams have the number of the step that makes them, and any
/// other number means the closure's own stream.
#[derive(Clone)]
pub enum Inner {
    /// `to = from + number`.
    Launch {
        form: Form,
        stream: usize,
        to: Piece,
        from: Piece,
    },
    Copy {
        way: Way,
        stream: usize,
        to: Piece,
        from: Piece,
    },
    Fill {
        stream: usize,
        to: Piece,
    },
    Allocate {
        stream: usize,
        is_zeroed: bool,
    },
    Free(usize),
    Fork(usize),
    /// One of the program's streams joins `stream`, and so becomes part of the recording.
    DrawIn {
        existing: usize,
        stream: usize,
    },
    Join {
        stream: usize,
        other: usize,
    },
    DropStream(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Cudarc,
    Copier,
    /// A `Copier` converts to a temporary of `f64`, and back.
    Converting,
}

#[derive(Clone)]
pub struct Piece {
    pub of: Name,
    pub range: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    /// What is lent of a buffer. Only [`Loan::Halves`] has a second view.
    View {
        buffer: usize,
        is_second: bool,
    },
    Temporary(usize),
}

impl Which {
    /// An update cannot change a launch that cudarc or the user has given to the driver.
    pub fn has(self, form: Form) -> bool {
        match form {
            Form::Cudarc | Form::Raw => false,
            Form::SafeTuple | Form::SafeStructInBuilder => !matches!(self, Self::Unsafe),
            _ => !matches!(self, Self::Safe),
        }
    }
}

impl Inner {
    /// Whether it is a launch that we do not give to the driver, so that a graph does not know its accesses.
    pub fn is_opaque(&self) -> bool {
        matches!(self, Self::Launch { form: Form::Cudarc | Form::Raw, .. })
    }
}

impl GraphProgram {
    /// Each recorded step, with the number of its graph and its own.
    pub fn recorded(&self) -> impl Iterator<Item = (usize, usize, &Inner)> {
        self.steps.iter().flat_map(|(graph, step)| {
            let steps = match step {
                Outer::Record { recording, .. } => &recording.steps[..],
                _ => &[],
            };
            steps.iter().map(|(number, step)| (*graph, *number, step))
        })
    }

    pub fn without(&self, number: usize) -> Self {
        let mut program = self.clone();
        program.steps.retain(|step| step.0 != number);
        for (_, step) in &mut program.steps {
            if let Outer::Record { recording, .. } = step {
                recording.steps.retain(|step| step.0 != number);
            }
        }
        program
    }
}

impl fmt::Display for GraphProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}     launches outside graphs are safe: {}", self.setting, self.is_safe)?;
        for (number, step) in &self.steps {
            write!(f, "{number:3}: ")?;
            match step {
                Outer::Plain(action) => writeln!(f, "{action}"),
                Outer::ReplaceStream { stream, kind } => writeln!(f, "s{stream} = {kind:?} stream"),
                Outer::Record { stream, recording } => {
                    write!(f, "g{number} = record on s{stream} as r0, lending{recording}")
                }
                Outer::Replay { graph, stream } => writeln!(f, "replay g{graph} on s{stream}"),
                Outer::Update { graph, which } => writeln!(f, "update g{graph} ({which:?})"),
                Outer::DropGraph(graph) => writeln!(f, "drop g{graph}"),
            }?;
        }
        Ok(())
    }
}

impl fmt::Display for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, loan) in self.loans.iter().enumerate() {
            match loan {
                Loan::None => {}
                Loan::Read(part) => write!(f, " v{at} = &b{at}[{:?}];", part.range())?,
                Loan::Write(part) => write!(f, " v{at} = &mut b{at}[{:?}];", part.range())?,
                Loan::Halves => write!(f, " v{at}, w{at} = b{at}'s halves;")?,
            }
        }
        writeln!(f)?;
        for (number, step) in &self.steps {
            write!(f, "{number:3}:     ")?;
            match step {
                Inner::Launch { form, stream, to, from } => {
                    writeln!(f, "launch {to} <- {from} on r{stream} ({form:?})")
                }
                Inner::Copy { way, stream, to, from } => {
                    writeln!(f, "copy {to} <- {from} on r{stream} ({way:?})")
                }
                Inner::Fill { stream, to } => writeln!(f, "fill {to} on r{stream}"),
                Inner::Allocate { stream, is_zeroed } => {
                    writeln!(f, "t{number} = temporary of r{stream}, zeroed {is_zeroed}")
                }
                Inner::Free(temporary) => writeln!(f, "drop t{temporary}"),
                Inner::Fork(stream) => writeln!(f, "r{number} = fork of r{stream}"),
                Inner::DrawIn { existing, stream } => {
                    writeln!(f, "r{number} = s{existing}, which joins r{stream}")
                }
                Inner::Join { stream, other } => writeln!(f, "r{stream} joins r{other}"),
                Inner::DropStream(stream) => writeln!(f, "drop r{stream}"),
            }?;
        }
        Ok(())
    }
}

impl fmt::Display for Piece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.of {
            Name::View { buffer, is_second: false } => write!(f, "v{buffer}[{:?}]", self.range),
            Name::View { buffer, is_second: true } => write!(f, "w{buffer}[{:?}]", self.range),
            Name::Temporary(number) => write!(f, "t{number}[{:?}]", self.range),
        }
    }
}
