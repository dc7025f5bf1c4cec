//! The dry run of a real launch.
//!
//! Each kernel keeps its traces behind one lock. So threads that launch one kernel at the same time
//! wait for each other, and for its first launch too. Nothing here disturbs a graph capture.
//!
//! A launch that repeats an earlier one skips both the run and the verdict. One that reaches
//! outside a buffer, uses a raw address, or passes an enum with data reuses the run and is judged
//! again.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use device_repr_core::__private::Borrow;
use device_repr_core::Layout;

use super::call::Call;
use super::traces::TraceCache;
use crate::argument::Prepared;
use crate::check::Checker;
use crate::check::geometry::Geometry;
use crate::cuda::driver::context::make_current;
use crate::cuda::driver::memory::DriverMemory;
use crate::dry_run::body::{Bodies, Body};
use crate::dry_run::launch::{Buffer, Launch};
use crate::error::Result;
use crate::model::LayoutDetails;
use crate::report::{Finding, Level, Rule, Subject};

/// What one kernel keeps for its dry runs.
pub(super) struct DryRunner {
    /// The whole module's, since kernels share the functions that they call.
    pub bodies: Arc<Bodies>,
    /// Whether the launches are safe ones.
    is_safe: bool,
    state: Mutex<State>,
}

struct State {
    cache: TraceCache,
    /// From the first launch on.
    body: Option<Body>,
    /// The latest launch. Its lists are reused, so that a launch like an earlier one allocates nothing.
    described: Launch,
    /// The notes of the accepted launch that was last logged.
    logged_notes: Option<Vec<String>>,
}

impl DryRunner {
    pub fn new(bodies: Arc<Bodies>, is_safe: bool) -> Self {
        let (cache, described) = (TraceCache::new(), Launch::default());
        Self {
            bodies,
            is_safe,
            state: Mutex::new(State { cache, body: None, described, logged_notes: None }),
        }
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
        // SAFETY: the caller still borrows the arguments, and has filled in the buffers' addresses.
        if unsafe { state.cache.is_repeat(&geometry, launch) } {
            return Ok(());
        }
        // SAFETY: the caller still borrows the arguments, so the bytes that `launch` points to are live.
        unsafe { describe(&geometry, launch, self.is_safe, &mut state.described) };
        self.judge(state, checker, call, launch)
    }

    /// `state` has `launch` described.
    #[inline(never)]
    fn judge(
        &self,
        mut state: MutexGuard<State>,
        checker: &Checker,
        call: &Call,
        launch: &Prepared,
    ) -> Result<()> {
        let (signature, policy) = (checker.signature(), &checker.policy);
        // No logger may run under the lock, not even to say what it has enabled.
        let logs_notes = log::max_level() >= log::Level::Debug;
        let State { cache, body, described, logged_notes } = &mut *state;
        let body = body.get_or_insert_with(|| self.bodies.body(signature.mangled_name()));
        let (kept, is_new) = cache.trace(body, launch, described, logs_notes);
        if kept.clean.covers(launch) {
            return Ok(());
        }
        let memory = DriverMemory { stream: call.stream, may_run_later: call.is_raw };
        let findings = kept.trace.findings(described, signature, policy, &memory);
        // The driver says which of these two an overrun is, and may say otherwise for a repeat.
        let is_settled = |finding: &Finding| {
            !matches!(finding.rule, Rule::OutOfBounds | Rule::OutsideView)
                && policy.level(finding.rule) != Level::Refuse
        };
        if findings.iter().all(is_settled) && !kept.trace.uses_raw_address(described) {
            kept.remember(launch, described);
        }
        if findings.is_empty() && !(is_new && logs_notes) {
            return Ok(());
        }

        let notes = kept.trace.notes(described, signature);
        let report = signature.report(Subject::DryRun, policy, findings, notes);
        let is_news = logs_notes
            && is_new
            && report.findings().is_empty()
            && logged_notes.as_deref() != Some(report.notes());
        if is_news {
            *logged_notes = Some(report.notes().to_vec());
        }
        // A logger may itself launch this kernel.
        drop(state);
        if is_news {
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
#[inline(never)]
unsafe fn describe(geometry: &Geometry, launch: &Prepared, is_safe: bool, described: &mut Launch) {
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
                Some(Borrow::Shared) => !launch.is_tracked && !is_safe,
                Some(Borrow::AssumedConst) => false,
                Some(Borrow::Mutable | Borrow::InPlace) | None => true,
            },
        });
    }
}
