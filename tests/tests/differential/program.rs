//! A program that uses streams, as data. It prints in a form that a person can follow.

use std::fmt;
use std::ops::Range;

use cudarc::driver::sys::CUstreamCaptureMode;

/// The elements in every buffer.
pub const LEN: usize = 4;

/// Contexts, streams and buffers refer to each other by their index here.
#[derive(Clone)]
pub struct Program {
    /// For each `CudaContext` value, whether it starts with event tracking. All are of one context.
    pub tracking: Vec<bool>,
    pub streams: Vec<Stream>,
    pub buffers: Vec<Buffer>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy)]
pub struct Stream {
    pub context: usize,
    pub kind: StreamKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StreamKind {
    Default,
    PerThread,
    New,
}

#[derive(Clone, Copy)]
pub enum Buffer {
    /// Zeroing records the buffer's event, if its context tracks events.
    Device {
        stream: usize,
        is_zeroed: bool,
    },
    Unified {
        context: usize,
    },
}

#[derive(Clone)]
pub struct Step {
    /// Labels the step's work. Steps are numbered from 1, and keep their numbers as others go.
    pub number: usize,
    pub action: Action,
    /// With one, the step is tried a second time if it fails.
    pub sabotage: Option<Sabotage>,
}

#[derive(Clone)]
pub enum Action {
    /// `to = from + number`.
    Launch {
        form: Form,
        stream: usize,
        to: Place,
        from: Place,
    },
    /// Makes a builder for each half of `to`, and then launches them in `order`.
    Halves {
        to: usize,
        halves: [Half; 2],
        order: Vec<usize>,
        meanwhile: Option<Meanwhile>,
    },
    Upload {
        route: Route,
        stream: usize,
        to: Place,
    },
    Download {
        route: Route,
        stream: usize,
        from: Place,
    },
    Copy {
        route: Route,
        stream: usize,
        to: Place,
        from: Place,
    },
    /// The host reads a unified buffer in place, and then writes it.
    TouchOnHost(usize),
    /// Drops a buffer, and allocates another in its place.
    Renew(usize),
    Synchronize(usize),
    Join {
        stream: usize,
        other: usize,
    },
    SetTracking {
        context: usize,
        is_on: bool,
    },
    /// Runs the steps on a new thread, which has no current context, and waits for it.
    Thread(Vec<Step>),
    /// Runs the steps while `stream` is being captured, and then launches the graph.
    Capture {
        stream: usize,
        mode: CUstreamCaptureMode,
        steps: Vec<Step>,
    },
}

/// How a launch is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Cudarc,
    Tuple,
    Builder,
    /// A tuple of one struct, which holds the buffers.
    StructInTuple,
    StructInBuilder,
    /// A tuple, with an option that takes `cuLaunchKernelEx`.
    Extended,
    Raw,
    SafeTuple,
    SafeStructInBuilder,
}

/// How a copy is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Cudarc,
    Copier,
    /// A `Copier` with an iterator on the host, which takes it through staging.
    Staged,
    /// A copy that does not block, which is waited for at once. It has to own a whole buffer, so
    /// for a view this is `Copier`.
    Pending,
}

/// What happens to a `CudaContext` value after builders have their arguments, and before they launch.
/// Each can change whether it tracks events.
#[derive(Clone, Copy, Debug)]
pub enum Meanwhile {
    SetTracking {
        context: usize,
        is_on: bool,
    },
    /// The stream is made just before the builders, and may be the value's only new one.
    DropStream {
        context: usize,
    },
    /// The stream is dropped after the launches.
    NewStream {
        context: usize,
    },
}

#[derive(Clone, Copy)]
pub struct Half {
    pub form: Form,
    pub stream: usize,
    pub from: Place,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub buffer: usize,
    pub part: Part,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// The buffer itself, and no view.
    Whole,
    Left,
    Right,
}

#[derive(Clone, Copy)]
pub enum Sabotage {
    /// An error that some `Drop` has left in a context.
    LeftInContext(usize),
    /// A driver call fails, after `skip` of its name have gone through.
    Fail { call: &'static str, skip: usize },
}

impl Part {
    pub fn range(self) -> Range<usize> {
        match self {
            Self::Whole => 0..LEN,
            Self::Left => 0..LEN / 2,
            Self::Right => LEN / 2..LEN,
        }
    }
}

impl Program {
    /// Every step, those inside others too.
    pub fn all_steps(&self) -> Vec<&Step> {
        let mut all: Vec<_> = self.steps.iter().collect();
        let mut next = 0;
        while let Some(&step) = all.get(next) {
            if let Action::Thread(steps) | Action::Capture { steps, .. } = &step.action {
                all.extend(steps);
            }
            next += 1;
        }
        all
    }

    pub fn without(&self, number: usize) -> Self {
        let mut program = self.clone();
        remove(&mut program.steps, number);
        program
    }
}

fn remove(steps: &mut Vec<Step>, number: usize) {
    steps.retain(|step| step.number != number);
    for step in steps {
        if let Action::Thread(steps) | Action::Capture { steps, .. } = &mut step.action {
            remove(steps, number);
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, is_tracking) in self.tracking.iter().enumerate() {
            writeln!(f, "     c{at} = context, tracking {is_tracking}")?;
        }
        for (at, Stream { context, kind }) in self.streams.iter().enumerate() {
            writeln!(f, "     s{at} = {kind:?} stream of c{context}")?;
        }
        for (at, buffer) in self.buffers.iter().enumerate() {
            match buffer {
                Buffer::Device { stream, is_zeroed } => {
                    writeln!(f, "     b{at} = buffer of s{stream}, zeroed {is_zeroed}")?;
                }
                Buffer::Unified { context } => writeln!(f, "     b{at} = unified of c{context}")?,
            }
        }
        write_steps(f, &self.steps, 0)
    }
}

fn write_steps(f: &mut fmt::Formatter<'_>, steps: &[Step], indent: usize) -> fmt::Result {
    for step in steps {
        write!(f, "{:3}: {:indent$}{}", step.number, "", step.action)?;
        match step.sabotage {
            Some(Sabotage::LeftInContext(context)) => writeln!(f, "; an error is in c{context}")?,
            Some(Sabotage::Fail { call, skip }) => writeln!(f, "; {call} fails after {skip}")?,
            None => writeln!(f)?,
        }
        if let Action::Thread(steps) | Action::Capture { steps, .. } = &step.action {
            write_steps(f, steps, indent + 4)?;
        }
    }
    Ok(())
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launch { form, stream, to, from } => {
                write!(f, "launch {to} <- {from} on s{stream} ({form:?})")
            }
            Self::Halves { to, halves: [left, right], order, meanwhile } => {
                write!(f, "builders for b{to}'s halves, {left} and {right}, ")?;
                if let Some(meanwhile) = meanwhile {
                    write!(f, "then {meanwhile:?}, ")?;
                }
                write!(f, "launched {order:?}")
            }
            Self::Upload { route, stream, to } => write!(f, "upload {to} on s{stream} ({route:?})"),
            Self::Download { route, stream, from } => {
                write!(f, "download {from} on s{stream} ({route:?})")
            }
            Self::Copy { route, stream, to, from } => {
                write!(f, "copy {to} <- {from} on s{stream} ({route:?})")
            }
            Self::TouchOnHost(buffer) => write!(f, "read and write b{buffer} on the host"),
            Self::Renew(buffer) => write!(f, "drop b{buffer} and allocate it again"),
            Self::Synchronize(stream) => write!(f, "synchronize s{stream}"),
            Self::Join { stream, other } => write!(f, "s{stream} joins s{other}"),
            Self::SetTracking { context, is_on } => write!(f, "tracking of c{context} {is_on}"),
            Self::Thread(_) => write!(f, "on a new thread:"),
            Self::Capture { stream, mode, .. } => write!(f, "capture s{stream} in {mode:?}:"),
        }
    }
}

impl fmt::Display for Half {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<- {} on s{} ({:?})", self.from, self.stream, self.form)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.part {
            Part::Whole => write!(f, "b{}", self.buffer),
            Part::Left | Part::Right => write!(f, "b{}[{:?}]", self.buffer, self.part.range()),
        }
    }
}
