//! The dry run of a real launch.

use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::CudaStream;
use device_repr_core::__private::Borrow;
use device_repr_core::Layout;

use super::call::Call;
use super::events::tracks_events;
use super::kernel::Inner;
use super::memory::DriverMemory;
use crate::argument::Prepared;
use crate::check::plan::Plan;
use crate::check::rule::Rule;
use crate::dry_run::body::Bodies;
use crate::dry_run::launch::{Buffer, Launch};
use crate::dry_run::trace::Trace;
use crate::error::Result;
use crate::model::LayoutDetails;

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
    /// Kept for its memory, so that a launch like an earlier one allocates nothing.
    described: Launch,
    /// The last to be used comes first.
    traces: Vec<Trace>,
    has_logged_notes: bool,
}

impl DryRunner {
    pub fn new(bodies: Arc<Bodies>) -> Self {
        Self { bodies, state: Mutex::default() }
    }
}

impl Inner {
    /// Refuses, or warns of, the accesses that the kernel would certainly make and should not. The
    /// stream's context is current.
    ///
    /// # Safety
    ///
    /// The arguments of `launch` are still borrowed, and its buffers have their addresses.
    pub unsafe fn dry_run(
        &self,
        runner: &DryRunner,
        stream: &CudaStream,
        call: &Call,
        plan: &Plan,
        launch: &Prepared,
    ) -> Result<()> {
        let signature = self.checker.signature();
        let mut state = runner.state.lock().unwrap_or_else(PoisonError::into_inner);
        let State { described, traces, has_logged_notes } = &mut *state;

        let geometry = call.geometry();
        (described.grid, described.block) = (geometry.grid, geometry.block);
        described.dynamic_shared = geometry.dynamic_shared;
        // Otherwise it is unknown: an attribute of the function, or a raw launch, may give one.
        described.cluster = geometry.cluster.or(signature.bounds().cluster);
        // SAFETY: the arguments are still borrowed.
        unsafe { describe_arguments(launch, described) };

        let known = traces.iter().position(|trace| trace.holds_for(described));
        match known {
            Some(position) => traces[..=position].rotate_right(1),
            None => {
                traces.truncate(KEPT_TRACES - 1);
                traces.insert(0, runner.bodies.body(signature.mangled_name()).trace(described));
            }
        }
        // Without event tracking, a `&` and a `&mut` buffer are ordered alike.
        let check_shared_borrows = tracks_events(stream)
            && self.checker.is_worth_reporting(plan, Rule::WriteThroughSharedBorrow);
        let memory = DriverMemory { stream, may_run_later: call.is_raw };
        let findings = traces[0].findings(described, signature, &memory, check_shared_borrows);
        if findings.is_empty() && (known.is_some() || *has_logged_notes) {
            return Ok(());
        }

        let notes = traces[0].notes();
        let has_new_notes = !notes.is_empty() && !std::mem::replace(has_logged_notes, true);
        // A logger may itself launch this kernel.
        drop(state);
        let report = signature.dry_run_report(self.checker.policy(), findings, notes);
        if has_new_notes && report.findings().is_empty() {
            log::debug!("{report}");
        }
        plan.refuse_or_warn(report)
    }
}

/// # Safety
///
/// The arguments of `launch` are still borrowed.
unsafe fn describe_arguments(launch: &Prepared, described: &mut Launch) {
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
            is_mutable: buffer.layout.buffer_borrow() == Some(Borrow::Mutable),
        });
    }
}
