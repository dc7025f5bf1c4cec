//! The checks that every launch of one kernel gets, as far as they need no driver.

use std::collections::HashSet;
use std::ffi::c_void;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use super::guard::{Guard, may_be_address};
use super::plan::{ByTypes, Plan};
use super::policy::Policy;
#[cfg(feature = "cudarc")]
use crate::argument::handle::UsedBuffer;
use crate::argument::prepared::Parameters;
use crate::argument::{Arguments, Prepared, Spec};
use crate::error::{Error, Result};
use crate::image::Signature;
use crate::report::finding::Topic;
use crate::report::{Evidence, Finding, Report, Subject};
use crate::warning::warn;

/// Checks one kernel's launches for a program that calls the driver by other means, such as cust or
/// an older cudarc. It needs no feature, and threads can share one.
///
/// Types and values are checked as in `Kernel::launch`, and each list of types only once. With no
/// driver to ask, an integer for a pointer is taken for a length only below 65,536. Buffers go as
/// [`DevicePointer`](crate::DevicePointer)s, so keeping them alive and ordering streams is left
/// to you, and the geometry to the driver.
///
/// ```
/// use device_repr::{Checker, DevicePointer, Signatures};
///
/// let ptx = ".version 8.0 .entry scale(.param .u64 y, .param .f32 gain) { ret; }";
/// let scale = Checker::new(Signatures::from_ptx(ptx)?.kernel("scale")?);
/// let y = DevicePointer::<f32>::null();
/// // `parameters` is what `cuLaunchKernel` takes as `kernelParams`.
/// assert_eq!(scale.with_parameters((y, 2.0_f32), |parameters| parameters.len())?, 2);
/// assert!(scale.with_parameters((y, 2.0_f64), |_| ()).is_err());
/// # Ok::<(), device_repr::Error>(())
/// ```
pub struct Checker {
    signature: Signature,
    pub(crate) policy: Policy,
    plans: ByTypes<Plan>,
    /// The reports without findings that have been logged.
    logged: Mutex<HashSet<String>>,
    /// The findings that have been warned of.
    warned: Mutex<HashSet<Topic>>,
}

impl Checker {
    /// A checker under the default policy.
    pub fn new(signature: &Signature) -> Self {
        Self::with(signature.clone(), Policy::default())
    }

    /// The same checker under another policy.
    #[must_use]
    pub fn with_policy(self, policy: Policy) -> Self {
        Self::with(self.signature, policy)
    }

    pub(crate) fn with(signature: Signature, policy: Policy) -> Self {
        let (logged, warned) = Default::default();
        Self { signature, policy, plans: ByTypes::default(), logged, warned }
    }

    /// What the kernel expects.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Checks `arguments`, and gives `call` a pointer to each parameter's bytes. They are for
    /// reading only, need not be aligned, and are valid until `call` returns. It returns what `call`
    /// returns.
    ///
    /// A list that holds one of cudarc's buffers does not build; `Kernel::launch_raw` takes those.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if the arguments are wrong. `call` has not been called then.
    pub fn with_parameters<A: Arguments, R>(
        &self,
        mut arguments: A,
        call: impl FnOnce(&mut [*mut c_void]) -> R,
    ) -> Result<R> {
        const {
            assert!(
                !Spec::any_has_buffers(A::SPECS),
                "a `Checker` has no stream on which to order a cudarc buffer; pass a `DevicePointer`, or use `Kernel::launch_raw`"
            )
        };
        let mut launch = Prepared::new();
        // SAFETY: `arguments` is neither moved nor changed until we return, so the pointers to it that
        // `launch` keeps stay valid.
        unsafe { arguments.__push(&mut launch) };
        let plan = self.check_types(&launch)?;
        // SAFETY: the plan is the one for `launch`, whose arguments we still hold.
        self.act_on(unsafe { self.check_values(plan, &launch, may_be_address, |_| false) })?;
        let mut parameters = Parameters::new();
        launch.list_parameters(&mut parameters);
        Ok(call(&mut parameters))
    }

    /// Checks the arguments' types, or recalls the verdict on them.
    #[inline(always)]
    pub(crate) fn check_types(&self, launch: &Prepared) -> Result<&Plan> {
        let plan =
            self.plans.get_or_insert(launch, || Plan::new(&self.signature, &self.policy, launch));
        if !plan.has_launched() {
            self.refuse_or_log(plan)?;
        }
        Ok(plan)
    }

    #[cold]
    fn refuse_or_log(&self, plan: &Plan) -> Result<()> {
        if plan.report.is_refused() {
            return Err(Error::Refused(plan.report.clone()));
        }
        // A logger may itself launch, so it is not called while the plan is being made.
        let is_first_launch = plan.mark_launched();
        if is_first_launch {
            self.log_once(&plan.report);
        }
        Ok(())
    }

    /// One list of types may have several plans, and is still logged once.
    fn log_once(&self, report: &Report) {
        if !report.findings().is_empty() {
            return self.warn_once(report.clone());
        }
        let is_first =
            self.logged.lock().unwrap_or_else(PoisonError::into_inner).insert(report.to_string());
        let lacks_evidence =
            report.evidence() == Evidence::None || self.signature.why_untyped.is_some();
        if is_first && lacks_evidence {
            warn(report);
        } else if is_first {
            log::debug!("{report}");
        }
    }

    /// Warns of those findings of `report` that are new.
    fn warn_once(&self, mut report: Report) {
        let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
        // Two findings of one report may share a topic, as both ends of a buffer do.
        report.retain(|finding| !warned.contains(&finding.topic()));
        warned.extend(report.findings().iter().map(Finding::topic));
        // A logger may itself launch this kernel.
        drop(warned);
        if !report.findings().is_empty() {
            warn(report);
        }
    }

    /// What the guards on values find. `is_address` says whether a kernel can use a number that is
    /// suspiciously small for an address.
    ///
    /// # Safety
    ///
    /// `plan` is the one for `launch`, whose arguments are still borrowed.
    #[inline(always)]
    pub(crate) unsafe fn check_values(
        &self,
        plan: &Plan,
        launch: &Prepared,
        is_address: fn(u64) -> bool,
        is_empty_buffer: impl Fn(&Guard) -> bool,
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        for guard in &plan.guards {
            // SAFETY: the arguments are alive, and the guard was made for this list of types. So an
            // integer or an address of `size` bytes lies at `offset`, and neither has padding.
            let bits = unsafe { launch.read_integer(guard.parameter, guard.offset, guard.size) };
            if !guard.passes(bits) {
                let is_empty = || is_empty_buffer(guard);
                findings.extend(guard.finding(&self.signature, bits, is_address, is_empty));
            }
        }
        findings
    }

    /// Refuses the launch for what its values showed, or warns of what is new.
    pub(crate) fn refuse_or_warn(&self, report: Report) -> Result<()> {
        if report.is_refused() {
            return Err(Error::Refused(report));
        }
        self.warn_once(report);
        Ok(())
    }

    /// [`refuse_or_warn`](Self::refuse_or_warn) for what is known only at launch, if there is anything.
    #[inline]
    pub(crate) fn act_on(&self, findings: Vec<Finding>) -> Result<()> {
        if findings.is_empty() {
            return Ok(());
        }
        self.refuse_or_warn(self.signature.report(
            Subject::Launch,
            &self.policy,
            findings,
            Vec::new(),
        ))
    }

    /// Makes `finding` name `buffer` as its place.
    #[cfg(feature = "cudarc")]
    pub(crate) fn at_buffer(
        &self,
        finding: Finding,
        launch: &Prepared,
        buffer: &UsedBuffer,
    ) -> Finding {
        let (index, offset) = (buffer.parameter, launch.offset_of(buffer));
        let fields = launch.specs().nth(index).map_or(Vec::new(), |spec| spec.given().buffers);
        let path =
            fields.iter().find(|field| field.offset == offset).map_or("", |field| &field.path);
        let parameter = self.signature.parameters().get(index);
        finding.at(Some(index), parameter.and_then(|parameter| parameter.name()), path)
    }
}

impl fmt::Debug for Checker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Checker").field(&self.signature.name()).finish()
    }
}
