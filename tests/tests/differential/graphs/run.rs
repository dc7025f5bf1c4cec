//! Runs a program with graphs on the simulator, or with their steps in place of each replay.

use std::collections::BTreeMap;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream};
use device_repr::{Error, Graph, Result};
use device_repr_tests::gpu::ONE;

use super::body::{Added, Body, Tools};
use super::held::{self, Held, Holdings};
use super::program::{GraphProgram, Inner, Loan, Outer, Recording, Which};
use crate::buffers::{Target, with_source, with_target};
use crate::copies::Lane;
use crate::launches::Kernels;
use crate::program::{Action, LEN, Step, StreamKind};
use crate::run::{Failure, Library, Outcome, Run, simulator};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Graphs,
    /// Each replay makes the recorded steps on its own stream, and so in their recorded order.
    OneByOne,
    /// cudarc makes each recording's steps once, with their forks and joins, and nothing is replayed. This
    /// shows the gaps in cudarc's own ordering.
    Forked,
}

/// How a run went, apart from its [`Outcome`].
#[derive(Default)]
pub struct Notes {
    /// The replays and updates that were refused after a lent buffer had been replaced.
    pub refused: Vec<usize>,
    /// Those that were made.
    pub replays: Vec<Replay>,
    /// The graphs that have drawn in a stream, which does not happen to a default one.
    pub drawing_in: Vec<usize>,
}

pub struct Replay {
    pub number: usize,
    pub graph: usize,
    /// The driver's handle.
    pub stream: usize,
    pub is_tracked: bool,
}

pub fn run(program: &GraphProgram, mode: Mode) -> Result<(Outcome, Notes), Failure> {
    let simulator = simulator();
    let library = if program.is_safe { Library::Safe } else { Library::Ours };
    let plain = Run::new(&program.setting, library, &simulator).expect("the set-up is valid");
    let mut run =
        GraphRun { program, mode, plain, graphs: BTreeMap::new(), notes: Notes::default() };
    for &(number, ref step) in &program.steps {
        simulator.set_label(number);
        let result = run.step(number, step);
        run.plain.errors.gather(result).map_err(|error| Failure { number, error })?;
    }
    Ok((run.plain.finish(), run.notes))
}

struct GraphRun<'a> {
    program: &'a GraphProgram,
    mode: Mode,
    plain: Run<'a>,
    graphs: BTreeMap<usize, Recorded<'a>>,
    notes: Notes,
}

struct Recorded<'a> {
    recording: &'a Recording,
    /// Only in [`Mode::Graphs`].
    graph: Option<Graph>,
    added: Added,
    /// Whether a buffer that it was lent has been replaced since.
    is_stale: bool,
}

impl<'a> GraphRun<'a> {
    fn step(&mut self, number: usize, step: &'a Outer) -> Result<()> {
        match *step {
            Outer::Plain(ref action) => {
                if let Action::Renew(buffer) = *action {
                    for it in self.graphs.values_mut() {
                        it.is_stale |= !matches!(it.recording.loans[buffer], Loan::None);
                    }
                }
                let step = Step { number, action: action.clone(), sabotage: None };
                self.plain.steps(&[step]).map_err(|failure| failure.error)?;
            }
            Outer::ReplaceStream { stream, kind } => {
                let context =
                    &self.plain.errors.contexts[self.program.setting.streams[stream].context];
                self.plain.lanes[stream] = Lane::new(context.default_stream());
                if kind == StreamKind::New {
                    self.plain.lanes[stream] = Lane::new(context.new_stream()?);
                }
            }
            Outer::Record { stream, ref recording } => {
                let graph = match self.mode {
                    Mode::Graphs => Some(self.record(number, stream, recording)?),
                    Mode::OneByOne => None,
                    Mode::Forked => return self.make_forked(number, stream, recording),
                };
                let added = Added::new();
                self.graphs.insert(number, Recorded { recording, graph, added, is_stale: false });
            }
            Outer::Replay { graph, stream } => {
                let result = self.replay(number, graph, &self.plain.stream(stream));
                self.excuse_refusal(number, graph, result)?;
            }
            Outer::Update { graph, which } => {
                let result = self.update(number, graph, which);
                self.excuse_refusal(number, graph, result)?;
            }
            Outer::DropGraph(graph) => drop(self.graphs.remove(&graph)),
        }
        Ok(())
    }

    fn record(&mut self, graph: usize, stream: usize, recording: &Recording) -> Result<Graph> {
        let Run { buffers, errors, kernels, lanes, .. } = &mut self.plain;
        let is_new = |stream: usize| !lanes[stream].stream.cu_stream().is_null();
        if recording
            .steps
            .iter()
            .any(|it| matches!(it.1, Inner::DrawIn { existing, .. } if is_new(existing)))
        {
            self.notes.drawing_in.push(graph);
        }
        let mut holdings = held::borrow(buffers, &recording.loans);
        let (lists, names) = held::lists(&mut holdings);
        let tools = Tools { mode: self.mode, simulator: errors.simulator, kernels, lanes };
        Graph::record(&lanes[stream].stream, lists, |stream, views| {
            Body::new(tools, stream, held::of_views(views, names)).make(
                graph,
                recording,
                &Added::new(),
            )
        })
    }

    /// Like a recording, it has its own `CudaContext` value, which tracks if that of `stream` does.
    fn make_forked(&mut self, graph: usize, stream: usize, recording: &Recording) -> Result<()> {
        let Run { buffers, errors, kernels, lanes, .. } = &mut self.plain;
        let (context, mut views) = (CudaContext::new(0)?, Vec::new());
        let is_tracked = lanes[stream].stream.context().is_managing_stream_synchronization();
        let stream = if is_tracked { context.new_stream()? } else { context.default_stream() };
        for name in held::borrow(buffers, &recording.loans).into_keys() {
            views.push((name, stream.alloc_zeros(LEN)?));
        }
        let holdings =
            views.iter_mut().map(|(name, it)| (*name, Held::Write(Target::Slice(it)))).collect();
        let tools = Tools { mode: self.mode, simulator: errors.simulator, kernels, lanes };
        Body::new(tools, &stream, holdings).make(graph, recording, &Added::new())?;
        // As in a graph, the views outlive every step.
        Ok(stream.context().synchronize()?)
    }

    fn replay(&mut self, number: usize, graph: usize, stream: &Arc<CudaStream>) -> Result<()> {
        let Some(Recorded { recording, graph: real, added, .. }) = self.graphs.get_mut(&graph)
        else {
            return Ok(());
        };
        let Run { buffers, errors, kernels, lanes, .. } = &mut self.plain;
        let loans = &recording.loans;
        if let Some(real) = real {
            real.launch(stream, held::lists(&mut held::borrow(buffers, loans)).0)?;
        } else {
            let tools = Tools { mode: self.mode, simulator: errors.simulator, kernels, lanes };
            use_all(kernels, stream, held::borrow(buffers, loans))?;
            Body::new(tools, stream, held::borrow(buffers, loans)).make(graph, recording, added)?;
            use_all(kernels, stream, held::borrow(buffers, loans))?;
        }
        let is_tracked = stream.context().is_managing_stream_synchronization();
        self.notes.replays.push(Replay {
            number,
            graph,
            stream: stream.cu_stream().addr(),
            is_tracked,
        });
        Ok(())
    }

    fn update(&mut self, number: usize, graph: usize, which: Which) -> Result<()> {
        let Some(Recorded { recording, graph, added, .. }) = self.graphs.get_mut(&graph) else {
            return Ok(());
        };
        let mut new = added.clone();
        for (launch, step) in &recording.steps {
            if matches!(step, Inner::Launch { form, .. } if which.has(*form)) {
                new.insert(*launch, number);
            }
        }
        if let Some(graph) = graph {
            let Run { buffers, errors, kernels, lanes, .. } = &mut self.plain;
            let tools = Tools { mode: self.mode, simulator: errors.simulator, kernels, lanes };
            let holdings = held::borrow(buffers, &recording.loans);
            graph.update(|stream| {
                Body::new(tools, stream, holdings).update(recording, which, &new)
            })?;
        }
        *added = new;
        Ok(())
    }

    /// A graph may refuse a step once a buffer that it was lent has been replaced.
    fn excuse_refusal(&mut self, number: usize, graph: usize, result: Result<()>) -> Result<()> {
        let is_stale = self.graphs.get(&graph).is_some_and(|it| it.is_stale);
        match result {
            Err(Error::Graph { .. } | Error::Refused(_))
                if is_stale && self.mode == Mode::Graphs =>
            {
                self.notes.refused.push(number);
                Ok(())
            }
            result => result,
        }
    }
}

/// Launches a kernel that does nothing on each buffer. A replay is ordered like a safe launch of all that it
/// is lent, even what no step uses.
fn use_all(kernels: &Kernels, stream: &CudaStream, holdings: Holdings) -> Result<()> {
    holdings.into_values().try_for_each(|held| match held {
        Held::Read(source) => with_source!(&source, |it| kernels.idle.launch(stream, ONE, (it,))),
        Held::Write(mut target) => {
            with_target!(&mut target, |it| kernels.idle.launch(stream, ONE, (it,)))
        }
        Held::Temporary(_) => unreachable!("only a recording has temporaries"),
    })
}
