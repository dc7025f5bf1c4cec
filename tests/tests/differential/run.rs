//! Runs a program on the simulator, and says what came of it.

use std::sync::Arc;

use cudarc::driver::sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaStream, DriverError};
use device_repr::{Error, Result};
use device_repr_simulator::{Fault, Simulator};

use crate::buffers::Memory;
use crate::copies::Lane;
use crate::errors::Errors;
use crate::launches::{Kernels, Shift};
use crate::program::{
    Action, Buffer, Form, Half, LEN, Meanwhile, Place, Program, Route, Step, StreamKind,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Library {
    /// Every launch and copy is cudarc's.
    Cudarc,
    /// The same, and no step is sabotaged.
    CudarcUndisturbed,
    /// Each is as the program says.
    Ours,
    /// The same, except that the buffers of a struct are passed loose.
    OursLoose,
    /// As `Ours`, with a safe launch for each of our launches.
    Safe,
}

pub struct Outcome {
    pub faults: Vec<Fault>,
    /// What each step saw on the host, by its number. Under 0 is how each device buffer ends.
    pub seen: Vec<(usize, Vec<f32>)>,
}

/// The first step that has failed, or has left an error in a context.
pub struct Failure {
    pub number: usize,
    pub error: Error,
}

pub fn run(program: &Program, library: Library) -> Result<Outcome, Failure> {
    let simulator = simulator();
    let mut run = Run::new(program, library, &simulator).expect("the set-up is valid");
    run.steps(&program.steps)?;
    Ok(run.finish())
}

pub fn simulator() -> Simulator {
    let simulator = device_repr_tests::gpu::simulator();
    simulator.report_every_race();
    // A program may read a buffer that nothing has written, and that is no matter of order.
    simulator.allow("uninitialised-read").unwrap();
    simulator
}

pub struct Run<'a> {
    program: &'a Program,
    library: Library,
    pub errors: Errors<'a>,
    pub kernels: Kernels,
    pub lanes: Vec<Lane>,
    pub buffers: Vec<Memory>,
    seen: Vec<(usize, Vec<f32>)>,
}

impl<'a> Run<'a> {
    pub fn new(program: &'a Program, library: Library, simulator: &'a Simulator) -> Result<Self> {
        let mut contexts = Vec::new();
        for &is_tracking in &program.tracking {
            let context = CudaContext::new(0)?;
            set_tracking(&context, is_tracking);
            contexts.push(context);
        }
        let mut lanes = Vec::new();
        for stream in &program.streams {
            let context = &contexts[stream.context];
            lanes.push(Lane::new(match stream.kind {
                StreamKind::Default => context.default_stream(),
                StreamKind::PerThread => context.per_thread_stream(),
                StreamKind::New => context.new_stream()?,
            }));
        }
        let kernels = Kernels::load(&contexts[0])?;
        let errors = Errors::new(simulator, contexts);
        let (buffers, seen) = (Vec::new(), Vec::new());
        let mut run = Self { program, library, errors, kernels, lanes, buffers, seen };
        for buffer in 0..program.buffers.len() {
            run.allocate(buffer)?;
        }
        run.errors.contexts[0].synchronize()?;
        Ok(run)
    }

    pub fn finish(mut self) -> Outcome {
        let faults = self.errors.simulator.take_faults();
        self.read_all_buffers().expect("all the work is done");
        Outcome { faults, seen: self.seen }
    }

    fn allocate(&mut self, buffer: usize) -> Result<()> {
        // SAFETY: any bytes are a valid `f32`, and the simulator's new memory is always the same.
        let memory = unsafe {
            match self.program.buffers[buffer] {
                Buffer::Device { stream, is_zeroed: true } => {
                    Memory::Device(self.lanes[stream].stream.alloc_zeros(LEN)?)
                }
                Buffer::Device { stream, is_zeroed: false } => {
                    Memory::Device(self.lanes[stream].stream.alloc(LEN)?)
                }
                Buffer::Unified { context } => {
                    Memory::Unified(self.errors.contexts[context].alloc_unified(LEN, true)?)
                }
            }
        };
        self.buffers.insert(buffer, memory);
        Ok(())
    }

    pub fn steps(&mut self, steps: &[Step]) -> Result<(), Failure> {
        for step in steps {
            self.errors.simulator.set_label(step.number);
            if let Some(sabotage) = step.sabotage
                && self.library != Library::CudarcUndisturbed
            {
                self.errors.plant(sabotage);
            }
            let result = self.step(step)?;
            self.errors.disarm();
            self.errors.gather(result).map_err(|error| Failure { number: step.number, error })?;
        }
        Ok(())
    }

    /// The outer error is that of a step inside this one.
    fn step(&mut self, step: &Step) -> Result<Result<()>, Failure> {
        let number = step.number;
        Ok(match step.action {
            Action::Launch { form, stream, to, from } => {
                self.launch(number, form, stream, to, from)
            }
            Action::Halves { to, halves, ref order, meanwhile } => {
                self.halves(number, to, halves, order, meanwhile)
            }
            Action::Upload { route, stream, to } => self.upload(number, route, stream, to),
            Action::Download { route, stream, from } => self.download(number, route, stream, from),
            Action::Copy { route, stream, to, from } => self.copy(route, stream, to, from),
            Action::TouchOnHost(buffer) => self.touch_on_host(number, buffer),
            Action::Renew(buffer) => {
                drop(self.buffers.remove(buffer));
                self.allocate(buffer)
            }
            Action::Synchronize(stream) => self.stream(stream).synchronize().map_err(Error::from),
            Action::Join { stream, other } => {
                self.stream(stream).join(&self.stream(other)).map_err(Error::from)
            }
            Action::SetTracking { context, is_on } => {
                set_tracking(&self.errors.contexts[context], is_on);
                Ok(())
            }
            Action::Thread(ref steps) => {
                std::thread::scope(|scope| scope.spawn(|| self.steps(steps)).join().unwrap())?;
                Ok(())
            }
            Action::Capture { stream, mode, ref steps } => self.capture(stream, mode, steps)?,
        })
    }

    pub fn stream(&self, stream: usize) -> Arc<CudaStream> {
        self.lanes[stream].stream.clone()
    }

    fn form(&self, form: Form) -> Form {
        match (self.library, form) {
            (Library::Cudarc | Library::CudarcUndisturbed, _) => Form::Cudarc,
            (Library::OursLoose, Form::StructInTuple) => Form::Tuple,
            (Library::OursLoose, Form::StructInBuilder) => Form::Builder,
            (Library::Safe, Form::Builder | Form::StructInBuilder) => Form::SafeStructInBuilder,
            (Library::Safe, _) if form != Form::Cudarc => Form::SafeTuple,
            _ => form,
        }
    }

    fn route(&self, route: Route) -> Route {
        match self.library {
            Library::Cudarc | Library::CudarcUndisturbed => Route::Cudarc,
            Library::Ours | Library::OursLoose | Library::Safe => route,
        }
    }

    fn launch(
        &mut self,
        by: usize,
        form: Form,
        stream: usize,
        to: Place,
        from: Place,
    ) -> Result<()> {
        let (form, stream) = (self.form(form), self.stream(stream));
        let (target, others) = split(&mut self.buffers, to.buffer);
        let mut shift = Shift {
            to: target.target(to.part),
            from: others(from.buffer).source(from.part),
            by: by as f32,
            len: to.part.range().len() as u32,
        };
        self.errors.attempt(shift.ready(form, &self.kernels, &stream))
    }

    fn halves(
        &mut self,
        number: usize,
        to: usize,
        halves: [Half; 2],
        order: &[usize],
        meanwhile: Option<Meanwhile>,
    ) -> Result<()> {
        let mut spare_stream = None;
        if let Some(Meanwhile::DropStream { context }) = meanwhile {
            spare_stream = Some(self.errors.contexts[context].new_stream()?);
        }
        let forms = halves.map(|half| self.form(half.form));
        let (target, others) = split(&mut self.buffers, to);
        let (mut shifts, mut ready) = (Vec::new(), Vec::new());
        for (to, Half { from, .. }) in target.halves().into_iter().zip(halves) {
            let (from, len) = (others(from.buffer).source(from.part), LEN as u32 / 2);
            shifts.push(Shift { to, from, by: number as f32, len });
        }
        for (at, shift) in shifts.iter_mut().enumerate() {
            ready.push(shift.ready(
                forms[at],
                &self.kernels,
                &self.lanes[halves[at].stream].stream,
            ));
        }
        match meanwhile {
            Some(Meanwhile::SetTracking { context, is_on }) => {
                set_tracking(&self.errors.contexts[context], is_on);
            }
            Some(Meanwhile::DropStream { .. }) => spare_stream = None,
            Some(Meanwhile::NewStream { context }) => {
                spare_stream = Some(self.errors.contexts[context].new_stream()?);
            }
            None => {}
        }
        for (turn, &half) in order.iter().enumerate() {
            self.errors.simulator.set_label(number + turn);
            self.errors.attempt(&mut ready[half])?;
        }
        drop(spare_stream);
        Ok(())
    }

    fn upload(&mut self, number: usize, route: Route, stream: usize, to: Place) -> Result<()> {
        let (route, lane) = (self.route(route), &self.lanes[stream]);
        let values = vec![number as f32; to.part.range().len()];
        self.errors.attempt(|| lane.upload(route, &mut self.buffers, to, &values))?;
        refuse_if_captured(&lane.stream)
    }

    fn download(&mut self, number: usize, route: Route, stream: usize, from: Place) -> Result<()> {
        let (route, lane) = (self.route(route), &self.lanes[stream]);
        let mut values = vec![0.0; from.part.range().len()];
        self.errors.attempt(|| lane.download(route, &mut self.buffers, from, &mut values))?;
        self.seen.push((number, values));
        refuse_if_captured(&lane.stream)
    }

    fn copy(&mut self, route: Route, stream: usize, to: Place, from: Place) -> Result<()> {
        let (route, lane) = (self.route(route), &self.lanes[stream]);
        let (target, others) = split(&mut self.buffers, to.buffer);
        let (mut target, source) = (target.target(to.part), others(from.buffer).source(from.part));
        self.errors.attempt(|| lane.copy(route, &mut target, &source))
    }

    fn touch_on_host(&mut self, number: usize, buffer: usize) -> Result<()> {
        let Memory::Unified(unified) = &mut self.buffers[buffer] else {
            unreachable!("the generator touches only unified memory")
        };
        let values = unified.as_mut_slice()?;
        self.errors.simulator.host_writes(values);
        self.seen.push((number, values.to_vec()));
        values.fill(number as f32);
        Ok(())
    }

    fn capture(
        &mut self,
        stream: usize,
        mode: CUstreamCaptureMode,
        steps: &[Step],
    ) -> Result<Result<()>, Failure> {
        let stream = self.stream(stream);
        if let Err(error) = stream.begin_capture(mode) {
            return Ok(Err(error.into()));
        }
        self.steps(steps)?;
        let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let launch =
            stream.end_capture(flags).and_then(|graph| graph.expect("it has ended").launch());
        Ok(launch.map_err(Error::from))
    }

    /// Without events, since a capture may have left those unusable.
    fn read_all_buffers(&mut self) -> Result<()> {
        self.errors.contexts.iter().for_each(|context| set_tracking(context, false));
        let stream = self.errors.contexts[0].default_stream();
        for buffer in &self.buffers {
            if let Memory::Device(slice) = buffer {
                self.seen.push((0, stream.clone_dtoh(slice)?));
            }
        }
        Ok(())
    }
}

fn set_tracking(context: &CudaContext, is_on: bool) {
    // SAFETY: on the simulator, a race is only recorded.
    unsafe {
        if is_on { context.enable_event_tracking() } else { context.disable_event_tracking() }
    }
}

/// cudarc lets a graph keep the address of a host's slice, which is no program to hold us to.
fn refuse_if_captured(stream: &CudaStream) -> Result<()> {
    if stream.capture_status()? != CU_STREAM_CAPTURE_STATUS_NONE {
        return Err(DriverError(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED).into());
    }
    Ok(())
}

/// The buffer at `index`, and a function that gives any of the others.
fn split<'a>(
    buffers: &'a mut [Memory],
    index: usize,
) -> (&'a mut Memory, impl Fn(usize) -> &'a Memory) {
    let (before, rest) = buffers.split_at_mut(index);
    let (target, after) = rest.split_first_mut().expect("the index is in range");
    let (before, after) = (&*before, &*after);
    (target, move |other| if other < index { &before[other] } else { &after[other - index - 1] })
}
