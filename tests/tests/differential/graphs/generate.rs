//! A random program with graphs from a seed. None of its steps is a misuse, but for a replay or an update
//! after a buffer was replaced.

use fastrand::Rng;

use super::program::{GraphProgram, Inner, Loan, Name, Outer, Piece, Recording, Way, Which};
use crate::generate::{Generator, buffer};
use crate::program::{Action, Buffer, Form, LEN, Meanwhile, Part, Program, Stream, StreamKind};

pub fn program(seed: u64) -> GraphProgram {
    let mut random = Rng::with_seed(seed);
    let contexts = if random.f32() < 0.7 { 1 } else { 2 };
    let tracking: Vec<_> = (0..contexts).map(|_| random.f32() < 0.9).collect();
    // Where every stream starts as the default one, no buffer keeps a new stream, and tracking can end.
    let share_of_new = [0.0, 0.6, 0.9][random.usize(..3)];
    let streams: Vec<_> = (0..random.usize(2..=4))
        .map(|_| Stream {
            context: random.usize(..tracking.len()),
            kind: if random.f32() < share_of_new { StreamKind::New } else { StreamKind::Default },
        })
        .collect();
    let buffers = (0..random.usize(2..=4)).map(|_| buffer(&mut random, &streams)).collect();
    let setting = Program { tracking, streams, buffers, steps: Vec::new() };
    let mut outside =
        Outside { plain: Generator::new(random, setting), graphs: Vec::new(), steps: Vec::new() };
    for _ in 0..outside.plain.random.usize(6..=20) {
        outside.add_steps();
    }
    let Outside { mut plain, steps, .. } = outside;
    GraphProgram { is_safe: plain.random.bool(), setting: plain.program, steps }
}

struct Outside {
    plain: Generator,
    graphs: Vec<usize>,
    steps: Vec<(usize, Outer)>,
}

impl Outside {
    fn add(&mut self, step: Outer) {
        self.steps.push((self.plain.next_number(), step));
    }

    fn add_steps(&mut self) {
        let stream = self.plain.stream();
        if self.graphs.is_empty() || self.plain.random.f32() < 0.08 {
            let (graph, recording) = (self.plain.next_number(), recording(&mut self.plain));
            self.graphs.push(graph);
            return self.steps.push((graph, Outer::Record { stream, recording }));
        }
        let graph = self.plain.pick(&self.graphs);
        let buffer = self.plain.random.usize(..self.plain.program.buffers.len());
        match self.plain.random.u32(0..20) {
            0..7 => {
                self.add(Outer::Replay { graph, stream });
                self.drop_something(graph, stream, buffer);
            }
            7..9 => {
                let which = self.plain.pick(&[Which::All, Which::All, Which::Safe, Which::Unsafe]);
                self.add(Outer::Update { graph, which });
            }
            9..11 => self.replace_stream(stream),
            11 => {
                let other = self.plain.stream();
                self.add(Outer::Plain(match self.plain.program.buffers[buffer] {
                    Buffer::Unified { .. } => Action::TouchOnHost(buffer),
                    Buffer::Device { .. } => Action::Join { stream, other },
                }));
            }
            _ => {
                let mut action = self.plain.launch_or_copy();
                if let Action::Halves { meanwhile, .. } = &mut action {
                    meanwhile.take_if(|it| matches!(it, Meanwhile::SetTracking { .. }));
                }
                self.add(Outer::Plain(action));
            }
        }
    }

    /// Perhaps drops what a replay is still using.
    fn drop_something(&mut self, graph: usize, stream: usize, buffer: usize) {
        if self.plain.random.f32() < 0.2 {
            self.replace_stream(stream);
        }
        if self.plain.random.f32() < 0.1 {
            self.graphs.retain(|&other| other != graph);
            self.add(Outer::DropGraph(graph));
        }
        if self.plain.random.f32() < 0.15 {
            self.add(Outer::Plain(Action::Renew(buffer)));
            // Few of the graphs so far can be replayed now, so the next steps record others.
            for graph in std::mem::take(&mut self.graphs) {
                self.add(Outer::Replay { graph, stream });
            }
        }
    }

    fn replace_stream(&mut self, stream: usize) {
        let kind = self.plain.pick(&[StreamKind::Default, StreamKind::New]);
        self.add(Outer::ReplaceStream { stream, kind });
    }
}

fn recording(plain: &mut Generator) -> Recording {
    let mut inside = Inside { plain, memory: Vec::new(), streams: vec![0] };
    let loans = (0..inside.plain.program.buffers.len()).map(|at| inside.lend(at)).collect();
    let steps = (0..inside.plain.random.usize(1..=20)).filter_map(|_| inside.step()).collect();
    Recording { loans, steps }
}

/// What a recording has at some point.
struct Inside<'a> {
    plain: &'a mut Generator,
    /// Each view and temporary, with its length and whether it may be written.
    memory: Vec<(Name, usize, bool)>,
    streams: Vec<usize>,
}

impl Inside<'_> {
    fn lend(&mut self, buffer: usize) -> Loan {
        let part = self.plain.pick(&[Part::Whole, Part::Whole, Part::Left, Part::Right]);
        let (loan, views) = match self.plain.random.u32(0..10) {
            0 => (Loan::None, vec![]),
            1..4 => (Loan::Read(part), vec![(part, false)]),
            4..8 => (Loan::Write(part), vec![(part, true)]),
            _ => (Loan::Halves, vec![(Part::Left, true), (Part::Right, true)]),
        };
        for (at, (part, is_mutable)) in views.into_iter().enumerate() {
            let name = Name::View { buffer, is_second: at == 1 };
            self.memory.push((name, part.range().len(), is_mutable));
        }
        loan
    }

    /// `None` if the recording lacks what the chosen step needs.
    fn step(&mut self) -> Option<(usize, Inner)> {
        let (number, stream) = (self.plain.next_number(), self.plain.pick(&self.streams));
        let len = self.plain.pick(&[1, LEN / 2, LEN / 2, LEN]);
        let step = match self.plain.random.u32(0..26) {
            0..10 => {
                let form = self.plain.form(&[
                    Form::SafeTuple,
                    Form::SafeTuple,
                    Form::SafeStructInBuilder,
                    Form::Tuple,
                    Form::Builder,
                    Form::StructInTuple,
                    Form::Extended,
                    Form::Raw,
                ]);
                let to = self.piece(len, None)?;
                Inner::Launch { form, stream, from: self.piece(len, Some(&to))?, to }
            }
            10..13 => {
                let way = self.plain.pick(&[Way::Cudarc, Way::Copier, Way::Converting]);
                let to = self.piece(len, None)?;
                Inner::Copy { way, stream, from: self.piece(len, Some(&to))?, to }
            }
            13 => Inner::Fill { stream, to: self.piece(len, None)? },
            14..17 => {
                self.memory.push((Name::Temporary(number), LEN, true));
                Inner::Allocate { stream, is_zeroed: self.plain.random.f32() < 0.7 }
            }
            17..19 => {
                let (name, ..) = self.plain.random.choice(self.memory.iter().copied())?;
                let Name::Temporary(temporary) = name else { return None };
                self.memory.retain(|it| it.0 != name);
                Inner::Free(temporary)
            }
            19..22 => {
                self.streams.push(number);
                Inner::Fork(stream)
            }
            22 => {
                self.streams.push(number);
                Inner::DrawIn { existing: self.plain.stream(), stream }
            }
            23 => {
                let other = self.plain.pick(&self.streams);
                (other != stream).then_some(Inner::Join { stream, other })?
            }
            _ => {
                let at = self.streams.iter().position(|&it| it == stream && it != 0)?;
                Inner::DropStream(self.streams.remove(at))
            }
        };
        Some((number, step))
    }

    /// `len` elements to write, or else to read into a `target`.
    fn piece(&mut self, len: usize, target: Option<&Piece>) -> Option<Piece> {
        let suits = |&(name, size, is_mutable): &(Name, usize, bool)| {
            size >= len && target.map_or(is_mutable, |target| target.of != name)
        };
        let choices: Vec<_> = self.memory.iter().copied().filter(suits).collect();
        let (of, size, _) = self.plain.random.choice(choices)?;
        let start = self.plain.random.usize(..=size - len);
        Some(Piece { of, range: start..start + len })
    }
}
