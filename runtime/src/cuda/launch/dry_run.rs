//! The dry run of a real launch.

use std::sync::{Arc, Mutex, PoisonError};

use device_repr_core::__private::Borrow;
use device_repr_core::Layout;

use super::call::Call;
use super::traces::{KeptTrace, TraceCache};
use crate::argument::Prepared;
use crate::check::Checker;
use crate::check::geometry::Geometry;
use crate::cuda::driver::context::make_current;
use crate::cuda::driver::memory::DriverMemory;
use crate::dry_run::body::Bodies;
use crate::dry_run::launch::{Buffer, Launch};
use crate::dry_run::trace::Trace;
use crate::error::Result;
use crate::model::LayoutDetails;
use crate::report::{Finding, Level, Rule, Subject};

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
    cache: TraceCache,
    has_logged_notes: bool,
}

impl DryRunner {
    pub fn new(bodies: Arc<Bodies>) -> Self {
        Self { bodies, state: Mutex::default() }
    }

    /// Refuses, or warns of, the accesses that the kernel would certainly make and should not. The
    /// stream's context is current, and stays so.
    ///
    /// # Safety
    ///
    /// The arguments of `launch` are still borrowed, and its buffers have their addresses.
    #[inline]
    pub unsafe fn run(&self, checker: &Checker, call: &Call, launch: &Prepared) -> Result<()> {
        let (signature, mut geometry) = (checker.signature(), call.geometry());
        // Without either, the cluster stays unknown: `set_attribute` or a raw launch may give one.
        geometry.cluster = geometry.cluster.or(signature.bounds().cluster);
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let State { described, cache, has_logged_notes } = &mut *state;
        // SAFETY: the caller still borrows the arguments, and has filled in the buffers' addresses.
        if unsafe { cache.is_repeat(&geometry, launch) } {
            return Ok(());
        }

        // SAFETY: the caller still borrows the arguments, so the bytes that `launch` points to are live.
        unsafe { describe(&geometry, launch, described) };
        let run = || Trace::new(self.bodies.body(signature.mangled_name()), described);
        let KeptTrace { trace, clean } = cache.trace(launch, described, run);
        let memory = DriverMemory { stream: call.stream, may_run_later: call.is_raw };
        let findings = trace.findings(described, signature, &memory);
        // What a launch writes through a `&` depends on nothing that a repeat may change.
        let is_settled = |finding: &Finding| {
            finding.rule == Rule::WriteThroughSharedBorrow
                && checker.policy.level(finding.rule) != Level::Refuse
        };
        if findings.iter().all(is_settled) && !trace.uses_raw_address(described) {
            clean.remember(launch);
        }
        if findings.is_empty() && (*has_logged_notes || trace.notes().is_empty()) {
            return Ok(());
        }

        let notes = trace.notes();
        let has_new_notes = !notes.is_empty() && !std::mem::replace(has_logged_notes, true);
        // A logger may itself launch this kernel.
        drop(state);
        let report = signature.report(Subject::DryRun, &checker.policy, findings, notes);
        if has_new_notes && report.findings().is_empty() {
            log::debug!("{report}");
        }
        checker.refuse_or_warn(report)?;
        // A logger may have made another context current.
        Ok(make_current(call.stream.context())?)
    }
}

/// Fills `described` with `launch`, in the form that the dry run reads.
///
/// # Safety
///
/// The arguments of `launch` are still borrowed.
unsafe fn describe(geometry: &Geometry, launch: &Prepared, described: &mut Launch) {
    described.geometry = *geometry;
    described.clear();
    for (index, spec) in launch.specs().enumerate() {
        // SAFETY: the argument is alive, and its layout truly describes these bytes.
        unsafe { described.push_value(spec.layout, launch.bytes(index)) };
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
