//! A random program from a seed. It may be one that cudarc does not take.

use cudarc::driver::sys::CUstreamCaptureMode::*;
use fastrand::Rng;

use crate::program::{
    Action, Buffer, Form, Half, Meanwhile, Part, Place, Program, Route, Sabotage, Step, Stream,
    StreamKind,
};

/// Numbers that a step may use for its parts, so that each launch of [`Action::Halves`] has one.
const NUMBERS_PER_STEP: usize = 5;

const HOST_ROUTES: &[Route] = &[Route::Copier, Route::Staged, Route::Pending];

pub fn program(seed: u64) -> Program {
    let mut random = Rng::with_seed(seed);
    let contexts = if random.f32() < 0.3 { 1 } else { 2 };
    let tracking: Vec<_> = (0..contexts).map(|_| random.f32() < 0.7).collect();
    let streams: Vec<_> =
        (0..random.usize(2..=4)).map(|_| stream(&mut random, &tracking)).collect();
    let buffers = (0..random.usize(2..=4)).map(|_| buffer(&mut random, &streams)).collect();
    let mut generator =
        Generator::new(random, Program { tracking, streams, buffers, steps: Vec::new() });
    let steps = generator.steps(16);
    Program { steps, ..generator.program }
}

fn stream(random: &mut Rng, contexts: &[bool]) -> Stream {
    let kind = match random.u32(0..10) {
        0..3 => StreamKind::Default,
        3 => StreamKind::PerThread,
        _ => StreamKind::New,
    };
    Stream { context: random.usize(..contexts.len()), kind }
}

pub fn buffer(random: &mut Rng, streams: &[Stream]) -> Buffer {
    let stream = random.usize(..streams.len());
    if random.f32() < 0.2 {
        return Buffer::Unified { context: streams[stream].context };
    }
    Buffer::Device { stream, is_zeroed: random.bool() }
}

pub struct Generator {
    pub random: Rng,
    pub program: Program,
    /// How many of the launches and copies stay cudarc's when the program runs on us.
    share_of_cudarc: f32,
    last_number: usize,
    /// The stream that is being captured at this point of the program.
    captured: Option<usize>,
}

impl Generator {
    /// For the steps of `program`, which has its streams and buffers.
    pub fn new(mut random: Rng, program: Program) -> Self {
        let share_of_cudarc = if random.bool() { 0.0 } else { 0.4 };
        Self { random, program, share_of_cudarc, last_number: 0, captured: None }
    }

    pub fn next_number(&mut self) -> usize {
        self.last_number += NUMBERS_PER_STEP;
        self.last_number
    }

    fn steps(&mut self, most: usize) -> Vec<Step> {
        (0..self.random.usize(1..=most)).map(|_| self.step()).collect()
    }

    fn step(&mut self) -> Step {
        let number = self.next_number();
        if self.random.f32() < 0.3 {
            return Step { number, action: self.surrounding_action(), sabotage: None };
        }
        let sabotage = if self.random.f32() < 0.1 { Some(self.sabotage()) } else { None };
        Step { number, action: self.launch_or_copy(), sabotage }
    }

    pub fn launch_or_copy(&mut self) -> Action {
        let (stream, to) = (self.stream(), self.place());
        let from = self.source_for(to);
        match self.random.u32(0..12) {
            0..6 => {
                let form = self.form(&[
                    Form::Tuple,
                    Form::Builder,
                    Form::StructInTuple,
                    Form::StructInBuilder,
                    Form::Extended,
                    Form::Raw,
                ]);
                Action::Launch { form, stream, to, from }
            }
            6..8 => {
                let launches = self.random.usize(2..NUMBERS_PER_STEP);
                let order = (0..launches).map(|_| self.random.usize(..2)).collect();
                let halves = [self.half(to.buffer), self.half(to.buffer)];
                Action::Halves { to: to.buffer, halves, order, meanwhile: self.meanwhile() }
            }
            8 => Action::Copy { route: self.route(&[Route::Copier]), stream, to, from },
            9 => Action::Upload { route: self.route(HOST_ROUTES), stream, to },
            _ => {
                let route = self.route(HOST_ROUTES);
                Action::Download { route, stream, from }
            }
        }
    }

    /// What a program does with cudarc alone, around its launches and copies.
    fn surrounding_action(&mut self) -> Action {
        let (stream, buffer) = (self.stream(), self.place().buffer);
        match self.random.u32(0..13) {
            0..3 => match self.program.buffers[buffer] {
                Buffer::Unified { .. } => Action::TouchOnHost(buffer),
                Buffer::Device { .. } => Action::Renew(buffer),
            },
            3 => Action::Synchronize(stream),
            4..6 => Action::Join { stream, other: self.stream() },
            6 => Action::SetTracking { context: self.context(), is_on: self.random.bool() },
            7..10 => Action::Thread(self.steps(3)),
            _ => self.capture(stream),
        }
    }

    fn capture(&mut self, stream: usize) -> Action {
        let mode = self.pick(&[
            CU_STREAM_CAPTURE_MODE_GLOBAL,
            CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
            CU_STREAM_CAPTURE_MODE_RELAXED,
        ]);
        let outer = self.captured.replace(stream);
        let steps = self.steps(4);
        self.captured = outer;
        Action::Capture { stream, mode, steps }
    }

    fn sabotage(&mut self) -> Sabotage {
        if self.random.bool() {
            return Sabotage::LeftInContext(self.context());
        }
        let call = self.pick(&["cuStreamWaitEvent", "cuLaunchKernel", "cuEventRecord"]);
        Sabotage::Fail { call, skip: self.random.usize(..2) }
    }

    fn meanwhile(&mut self) -> Option<Meanwhile> {
        let context = self.context();
        match self.random.u32(0..8) {
            0..2 => Some(Meanwhile::SetTracking { context, is_on: self.random.bool() }),
            2 => Some(Meanwhile::DropStream { context }),
            3 => Some(Meanwhile::NewStream { context }),
            _ => None,
        }
    }

    fn half(&mut self, buffer: usize) -> Half {
        let from = self.source_for(Place { buffer, part: Part::Left });
        let form = self.form(&[Form::Builder, Form::StructInBuilder]);
        Half { form, stream: self.stream(), from }
    }

    pub fn form(&mut self, ours: &[Form]) -> Form {
        if self.random.f32() < self.share_of_cudarc { Form::Cudarc } else { self.pick(ours) }
    }

    fn route(&mut self, ours: &[Route]) -> Route {
        if self.random.f32() < self.share_of_cudarc { Route::Cudarc } else { self.pick(ours) }
    }

    fn context(&mut self) -> usize {
        self.random.usize(..self.program.tracking.len())
    }

    pub fn stream(&mut self) -> usize {
        let any = self.random.usize(..self.program.streams.len());
        if self.random.f32() < 0.6 { self.captured.unwrap_or(any) } else { any }
    }

    fn place(&mut self) -> Place {
        let part = self.pick(&[Part::Whole, Part::Whole, Part::Left, Part::Right]);
        Place { buffer: self.random.usize(..self.program.buffers.len()), part }
    }

    /// As many elements as `to` has, in another buffer.
    fn source_for(&mut self, to: Place) -> Place {
        let count = self.program.buffers.len();
        let buffer = (to.buffer + self.random.usize(1..count)) % count;
        let part = match to.part {
            Part::Whole => Part::Whole,
            Part::Left | Part::Right => self.pick(&[Part::Left, Part::Right]),
        };
        Place { buffer, part }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }
}
