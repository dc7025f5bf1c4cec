//! Makes the steps of a recording: in a graph's closure, in an update's, or one by one.

use std::collections::BTreeMap;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use device_repr::{Copier, Result};
use device_repr_simulator::Simulator;

use super::held::{Held, Holdings};
use super::program::{Inner, Name, Piece, Recording, Way, Which};
use super::run::Mode;
use crate::buffers::{Source, Target, with_source, with_target};
use crate::copies::Lane;
use crate::launches::{Kernels, Shift};
use crate::program::{Form, LEN};

/// What updates have added to the value of each launch, by its number.
pub type Added = BTreeMap<usize, usize>;

pub struct Tools<'a> {
    pub mode: Mode,
    pub simulator: &'a Simulator,
    pub kernels: &'a Kernels,
    pub lanes: &'a [Lane],
}

pub struct Body<'a, 'm> {
    tools: Tools<'a>,
    stream: &'a Arc<CudaStream>,
    holdings: Holdings<'m>,
    /// The forks, and the streams that were drawn in.
    others: BTreeMap<usize, Arc<CudaStream>>,
}

impl<'a, 'm> Body<'a, 'm> {
    pub fn new(tools: Tools<'a>, stream: &'a Arc<CudaStream>, holdings: Holdings<'m>) -> Self {
        Self { tools, stream, holdings, others: BTreeMap::new() }
    }

    /// The temporaries that are left are dropped with the label of the `graph`.
    pub fn make(mut self, graph: usize, recording: &Recording, added: &Added) -> Result<()> {
        for (number, step) in &recording.steps {
            self.tools.simulator.set_label(*number);
            self.step(*number, step, added)?;
        }
        self.tools.simulator.set_label(graph);
        Ok(())
    }

    /// Makes the launches among `which` again, on stand-ins for the temporaries.
    pub fn update(mut self, recording: &Recording, which: Which, added: &Added) -> Result<()> {
        for (number, step) in &recording.steps {
            match step {
                Inner::Launch { form, .. } if !which.has(*form) => {}
                Inner::Launch { .. } | Inner::Allocate { .. } | Inner::Free(_) => {
                    self.step(*number, step, added)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn stream(&self, number: usize) -> Arc<CudaStream> {
        self.others.get(&number).unwrap_or(self.stream).clone()
    }

    /// The same, but for a stream that was drawn in, or a fork of one. What such a stream allocates is no
    /// temporary, since it is of the program's `CudaContext` value.
    fn allocating_stream(&self, number: usize) -> Arc<CudaStream> {
        let stream = self.stream(number);
        let is_ours = Arc::ptr_eq(stream.context(), self.stream.context());
        if is_ours { stream } else { self.stream.clone() }
    }

    fn step(&mut self, number: usize, step: &Inner, added: &Added) -> Result<()> {
        match *step {
            Inner::Launch { form, stream, ref to, ref from } => {
                let by = number + added.get(&number).unwrap_or(&0);
                self.launch(form, stream, to, from, by)?;
            }
            Inner::Copy { way, stream, ref to, ref from } => self.copy(way, stream, to, from)?,
            Inner::Fill { stream, ref to } => {
                let stream = self.stream(stream);
                if let Some(held) = self.holdings.get_mut(&to.of) {
                    with_target!(&mut held.target(to.range.clone()), |to| stream.memset_zeros(to))?;
                }
            }
            Inner::Allocate { stream, is_zeroed } => {
                let stream = self.allocating_stream(stream);
                let slice = if is_zeroed {
                    stream.alloc_zeros(LEN)
                } else {
                    // SAFETY: any bytes are an `f32`, and the simulator's new memory is always the same.
                    unsafe { stream.alloc(LEN) }
                };
                self.holdings.insert(Name::Temporary(number), Held::Temporary(slice?));
            }
            Inner::Free(temporary) => drop(self.holdings.remove(&Name::Temporary(temporary))),
            _ if self.tools.mode == Mode::OneByOne => {}
            Inner::Fork(stream) => drop(self.others.insert(number, self.stream(stream).fork()?)),
            Inner::DrawIn { existing, stream } => {
                let existing = &self.tools.lanes[existing].stream;
                // No capture can hold the default stream.
                if !existing.cu_stream().is_null() {
                    existing.join(&self.stream(stream))?;
                    self.others.insert(number, existing.clone());
                }
            }
            Inner::Join { stream, other } => self.stream(stream).join(&self.stream(other))?,
            Inner::DropStream(stream) => drop(self.others.remove(&stream)),
        }
        Ok(())
    }

    fn launch(
        &mut self,
        form: Form,
        stream: usize,
        to: &Piece,
        from: &Piece,
        by: usize,
    ) -> Result<()> {
        let form = if self.tools.mode == Mode::Forked { Form::Cudarc } else { form };
        let (kernels, stream, len) =
            (self.tools.kernels, self.stream(stream), to.range.len() as u32);
        self.with_ends(to, from, |to, from| {
            Shift { to, from, by: by as f32, len }.ready(form, kernels, &stream)()
        })
    }

    fn copy(&mut self, way: Way, stream: usize, to: &Piece, from: &Piece) -> Result<()> {
        let allocates = way == Way::Converting;
        let stream = if allocates { self.allocating_stream(stream) } else { self.stream(stream) };
        // Outside a graph a `Copier` may make the host wait, which would hide the races of other steps.
        let is_cudarcs = way == Way::Cudarc || self.tools.mode != Mode::Graphs;
        self.with_ends(to, from, |mut to, from| {
            with_target!(&mut to, |to| with_source!(&from, |from| match (is_cudarcs, allocates) {
                (true, false) => Ok(stream.memcpy_dtod(from, to)?),
                (true, true) => Ok(stream.memcpy_dtod(&stream.clone_dtod(from)?, to)?),
                (false, false) => Copier::new(&stream).copy_into(from, to),
                (false, true) => {
                    let copier = Copier::new(&stream);
                    copier.lossy().copy_into(&copier.copy::<f64, f32>(from)?, to)
                }
            }))
        })
    }

    fn with_ends(
        &mut self,
        to: &Piece,
        from: &Piece,
        work: impl FnOnce(Target, Source) -> Result<()>,
    ) -> Result<()> {
        let Some(mut target) = self.holdings.remove(&to.of) else { return Ok(()) };
        let result = self.holdings.get(&from.of).map_or(Ok(()), |source| {
            work(target.target(to.range.clone()), source.source(from.range.clone()))
        });
        self.holdings.insert(to.of, target);
        result
    }
}
