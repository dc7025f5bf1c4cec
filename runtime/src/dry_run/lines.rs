//! The source line of each instruction, from the `.loc` directives before it.
//!
//! Only the kernel's own file counts: the line that calls `atomicAdd` says more than one inside it.

use std::collections::HashMap;

use device_repr_ptx::program::{Position, Source};

/// Where an instruction is in the kernel's file. A line that is not known is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Line {
    /// The line of the kernel itself.
    pub own: u32,
    /// The line of a function that the kernel calls from there.
    pub helper: u32,
}

impl Line {
    /// "saxpy.cu:9, in a helper at saxpy.cu:3", if the PTX says so much.
    pub fn source(self, file: Option<&str>) -> Option<String> {
        let (Self { own, helper }, file) = (self, file.filter(|_| self.own != 0)?);
        Some(match helper {
            0 => format!("{file}:{own}"),
            _ => format!("{file}:{own}, in a helper at {file}:{helper}"),
        })
    }
}

#[derive(Default)]
pub(crate) struct Lines {
    /// The kernel's file, which its first `.loc` names.
    pub file: Option<u32>,
    /// The line of that `.loc`, where the kernel begins.
    first: u32,
    pub current: Line,
    /// The line of the call that is being followed.
    call: Line,
    /// What each position last stood for. An `inlined_at` names only the nearest caller, and the
    /// latest `.loc` of that caller names the next.
    latest: HashMap<[u32; 3], Line>,
}

impl Lines {
    pub fn set(&mut self, source: &Source) {
        let key = |Position { file, line, column }| [file, line, column];
        if self.file.is_none() {
            (self.file, self.first) = (Some(source.position.file), source.position.line);
        }
        let caller = source.inlined_at.map_or(self.call, |at| {
            self.latest.get(&key(at)).copied().unwrap_or_else(|| self.line(at, self.call))
        });
        self.current = self.line(source.position, caller);
        self.latest.insert(key(source.position), self.current);
    }

    fn line(&self, position: Position, caller: Line) -> Line {
        match (Some(position.file) == self.file, caller.own) {
            // Triton and `-G` do not say where a function was inlined, so the line before it stays.
            (true, 0) if (1..self.first).contains(&position.line) => {
                Line { helper: position.line, ..self.current }
            }
            (true, 0) => Line { own: position.line, helper: 0 },
            (true, own) if own != position.line => Line { own, helper: position.line },
            (false, 0) => self.current,
            _ => caller,
        }
    }

    /// Follows a call from the current line. What it returns is for [`leave`](Self::leave).
    pub fn enter(&mut self) -> Line {
        std::mem::replace(&mut self.call, self.current)
    }

    pub fn leave(&mut self, outer_call: Line) {
        self.current = std::mem::replace(&mut self.call, outer_call);
    }
}
