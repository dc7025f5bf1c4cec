//! The source line of each step, with the lines at which it was inlined.

use std::collections::HashMap;

use device_repr_ptx::index_type;
use device_repr_ptx::program::{Position, Source};

index_type! {
    /// One of a function's [`Lines`].
    pub struct Line;
}

#[derive(Default)]
pub struct Lines(Vec<(Position, Option<Line>)>);

impl Lines {
    /// Also gives the line of each of `locations`. Code that the compiler made up has the line before.
    pub fn new(locations: &[Source]) -> (Self, Vec<Option<Line>>) {
        let key = |Position { file, line, column }| [file, line, column];
        // An `inlined_at` names only the nearest caller, whose latest `.loc` names the next.
        let mut latest = HashMap::new();
        let (mut lines, mut current) = (Vec::new(), None);
        let of_locations = locations.iter().map(|source| {
            if source.position.line != 0 {
                let caller = source.inlined_at.map(|at| {
                    *latest.entry(key(at)).or_insert_with(|| Line::push(&mut lines, (at, None)))
                });
                let line = Line::push(&mut lines, (source.position, caller));
                latest.insert(key(source.position), line);
                current = Some(line);
            }
            current
        });
        let of_locations = of_locations.collect();
        (Self(lines), of_locations)
    }

    /// The position of `line`, and then those of its callers.
    pub fn outwards(&self, line: Option<Line>) -> impl Iterator<Item = Position> {
        std::iter::successors(line, |&line| self.0[line].1).map(|line| self.0[line].0)
    }
}
