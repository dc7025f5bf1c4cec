//! The dry run of a real launch.

use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::CudaStream;
use device_repr_core::__private::Borrow;
use device_repr_core::Layout;

use super::call::Call;
use super::kernel::Inner;
use super::memory::DriverMemory;
use super::stream::make_current;
use crate::argument::{Prepared, Spec};
use crate::check::geometry::Geometry;
use crate::dry_run::body::Bodies;
use crate::dry_run::launch::{Buffer, Launch};
use crate::dry_run::trace::Trace;
use crate::error::Result;
use crate::model::{Kind, LayoutDetails};
use crate::report::{Finding, Level, Rule};

/// How many traces a kernel keeps. A program often takes turns among a few shapes of launch.
const KEPT_TRACES: usize = 8;

/// What one kernel keeps for its dry runs.
pub(super) struct DryRunner {
    /// The whole module's, since kernels share the functions that they call.
    pub bodies: Arc<Bodies>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The latest launch. Its lists are reused, so that a launch like an earlier one allocates nothing.
    described: Launch,
    /// The most recently used comes first.
    traces: Vec<KeptTrace>,
    has_logged_notes: bool,
}

struct KeptTrace {
    trace: Trace,
    clean: CleanLaunch,
}

/// A launch that left nothing more to say under a trace. A later launch has no new finding, if the trace
/// holds for it, its types are the same and its buffers are no shorter. So it need not be described or judged.
struct CleanLaunch {
    /// Whether there has been such a launch. The lists are allocated beforehand, since only a
    /// launch that makes a new trace may allocate.
    exists: bool,
    /// One for each parameter. None has an enum with data in it.
    specs: Vec<&'static Spec>,
    /// For each buffer, its parameter, its offset there and its size.
    buffers: Vec<(usize, usize, usize)>,
    was_tracked: bool,
}

impl DryRunner {
    pub fn new(bodies: Arc<Bodies>) -> Self {
        Self { bodies, state: Mutex::default() }
    }
}

impl Inner {
    /// Refuses, or warns of, the accesses that the kernel would certainly make and should not. The
    /// stream's context is current, and stays so.
    ///
    /// # Safety
    ///
    /// The arguments of `launch` are still borrowed, and its buffers have their addresses.
    pub unsafe fn dry_run(
        &self,
        runner: &DryRunner,
        stream: &CudaStream,
        call: &Call,
        launch: &Prepared,
    ) -> Result<()> {
        let signature = self.checker.signature();
        let mut state = runner.state.lock().unwrap_or_else(PoisonError::into_inner);
        let State { described, traces, has_logged_notes } = &mut *state;

        let mut geometry = call.geometry();
        // Without either, the cluster stays unknown: `set_attribute` or a raw launch may give one.
        geometry.cluster = geometry.cluster.or(signature.bounds().cluster);
        // SAFETY: the caller still borrows the arguments, and has filled in the buffers' addresses.
        let is_repeat = |kept: &KeptTrace| unsafe { kept.is_repeated_by(&geometry, launch) };
        if let Some(position) = traces.iter().position(is_repeat) {
            move_to_front(traces, position);
            return Ok(());
        }

        // SAFETY: the caller still borrows the arguments, so the bytes that `launch` points to are live.
        unsafe { describe(&geometry, launch, described) };
        let known = traces.iter().position(|kept| kept.trace.holds_for(described));
        match known {
            Some(position) => move_to_front(traces, position),
            None => {
                let trace = runner.bodies.body(signature.mangled_name()).trace(described);
                traces.truncate(KEPT_TRACES - 1);
                traces.insert(0, KeptTrace { trace, clean: CleanLaunch::with_room_for(launch) });
            }
        }
        let KeptTrace { trace, clean } = &mut traces[0];
        let memory = DriverMemory { stream, may_run_later: call.is_raw };
        let findings = trace.findings(described, signature, &memory);
        // What a launch writes through a `&` depends on nothing that a repeat may change.
        let is_settled = |finding: &Finding| {
            finding.rule == Rule::WriteThroughSharedBorrow
                && self.checker.policy().level(finding.rule) != Level::Refuse
        };
        if findings.iter().all(is_settled) && !trace.uses_raw_address(described) {
            clean.remember(launch);
        }
        if findings.is_empty() && (known.is_some() || *has_logged_notes) {
            return Ok(());
        }

        let notes = trace.notes();
        let has_new_notes = !notes.is_empty() && !std::mem::replace(has_logged_notes, true);
        // A logger may itself launch this kernel.
        drop(state);
        let report = signature.dry_run_report(self.checker.policy(), findings, notes);
        if has_new_notes && report.findings().is_empty() {
            log::debug!("{report}");
        }
        self.checker.refuse_or_warn(report)?;
        // A logger may have made another context current.
        Ok(make_current(stream.context())?)
    }
}

#[inline]
fn move_to_front(traces: &mut [KeptTrace], position: usize) {
    if position > 0 {
        traces[..=position].rotate_right(1);
    }
}

impl KeptTrace {
    /// Whether `launch` is so like the clean one that it cannot have a new finding.
    ///
    /// # Safety
    ///
    /// The arguments of `launch` are still borrowed, and its buffers have their addresses.
    #[inline]
    unsafe fn is_repeated_by(&self, geometry: &Geometry, launch: &Prepared) -> bool {
        let clean = &self.clean;
        let read = |parameter: usize, offset: usize, size: usize| {
            // SAFETY: the trace asks only for bytes that were known in the clean launch, so they lie
            // in numbers or pointers of the parameter. This launch has the same types, and without
            // enums with data the same bytes of a type are initialised in each of its values.
            let bits = unsafe { launch.read_integer(parameter, offset, size) };
            bits as u64
        };
        clean.exists
            && (clean.was_tracked || !launch.is_tracked)
            && launch.has_specs(&clean.specs)
            && self.trace.holds_for_values(geometry, read)
            && clean.has_no_longer_buffers_than(launch)
    }
}

impl CleanLaunch {
    fn with_room_for(launch: &Prepared) -> Self {
        Self {
            exists: false,
            specs: Vec::with_capacity(launch.slots().len()),
            buffers: Vec::with_capacity(launch.buffers().len()),
            was_tracked: false,
        }
    }

    /// Does nothing if an argument has an enum with data, whose variant decides which bytes may be read.
    fn remember(&mut self, launch: &Prepared) {
        if launch.slots().iter().any(|slot| has_payloads(slot.spec.layout)) {
            return;
        }
        self.specs.clear();
        self.specs.extend(launch.slots().iter().map(|slot| slot.spec));
        self.buffers.clear();
        for buffer in launch.buffers() {
            self.buffers.push((buffer.parameter, launch.offset_of(buffer), buffer.handle.size()));
        }
        (self.exists, self.was_tracked) = (true, launch.is_tracked);
    }

    #[inline]
    fn has_no_longer_buffers_than(&self, launch: &Prepared) -> bool {
        let mut pairs = self.buffers.iter().zip(launch.buffers());
        self.buffers.len() == launch.buffers().len()
            && pairs.all(|(&(parameter, offset, size), buffer)| {
                (parameter, offset) == (buffer.parameter, launch.offset_of(buffer))
                    && size <= buffer.handle.size()
            })
    }
}

/// Whether some bytes of the type are initialised in one of its values and not in another.
fn has_payloads(layout: &Layout) -> bool {
    match layout.kind() {
        Kind::Enum { variants, .. } => variants.iter().any(|variant| !variant.fields().is_empty()),
        Kind::Array(element, _) => has_payloads(element),
        Kind::Struct(fields) => fields.iter().any(|field| has_payloads(field.layout())),
        _ => false,
    }
}

/// Fills `described` with `launch`, in the form that the dry run reads.
///
/// # Safety
///
/// The arguments of `launch` are still borrowed.
unsafe fn describe(geometry: &Geometry, launch: &Prepared, described: &mut Launch) {
    (described.grid, described.block) = (geometry.grid, geometry.block);
    (described.cluster, described.dynamic_shared) = (geometry.cluster, geometry.dynamic_shared);
    described.clear();
    for (index, slot) in launch.slots().iter().enumerate() {
        // SAFETY: the argument is alive, and its layout truly describes these bytes.
        unsafe { described.push_value(slot.spec.layout, launch.bytes(index)) };
    }
    for buffer in launch.buffers() {
        described.buffers.push(Buffer {
            parameter: buffer.parameter,
            offset: launch.offset_of(buffer),
            address: buffer.address,
            bytes: buffer.handle.size() as u64,
            element_size: buffer.layout.pointee().map_or(1, Layout::size),
            is_writable: match buffer.layout.buffer_borrow() {
                // Without event tracking, a `&` and a `&mut` buffer are ordered alike.
                Some(Borrow::Shared) => !launch.is_tracked,
                Some(Borrow::AssumedConst) => false,
                Some(Borrow::Mutable) | None => true,
            },
        });
    }
}
