//! The checks that every launch of one kernel gets, as far as they need no driver.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use super::plan::{Plan, Plans};
use super::policy::{Level, Policy};
use super::report::Finding;
use super::rule::Rule;
use crate::argument::Prepared;
use crate::error::{Error, Result};
use crate::image::{Evidence, Signature};

/// A kernel's signature and policy, with the verdicts reached so far.
pub(crate) struct Checker {
    signature: Signature,
    policy: Policy,
    plans: Plans,
    /// The reports on types that have been logged.
    logged: Mutex<HashSet<String>>,
}

impl Checker {
    pub(crate) fn new(signature: Signature, policy: Policy) -> Self {
        Self { signature, policy, plans: Plans::default(), logged: Mutex::default() }
    }

    pub(crate) fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Checks the arguments' types, or recalls the verdict on them.
    #[inline]
    pub(crate) fn check_types(&self, launch: &Prepared) -> Result<&Plan> {
        let plan = self.plans.get_or_insert(launch.slots(), || self.plan(launch));
        if plan.is_refused {
            return Err(Error::Refused(plan.report.clone()));
        }
        // A logger may itself launch, so it is not called while the plan is being made.
        if plan.is_new() {
            self.log_once(plan);
        }
        Ok(plan)
    }

    #[cold]
    fn plan(&self, launch: &Prepared) -> Plan {
        let specs: Box<[_]> = launch.slots().iter().map(|slot| slot.spec).collect();
        let (report, guards) = self.signature.judge(&specs, &self.policy);
        Plan::new(specs, report, guards)
    }

    /// One list of types may have several plans, and is still logged once.
    #[cold]
    fn log_once(&self, plan: &Plan) {
        let report = &plan.report;
        let is_first =
            self.logged.lock().unwrap_or_else(PoisonError::into_inner).insert(report.to_string());
        let deserves_a_warning = !report.findings().is_empty()
            || report.evidence() == Evidence::None
            || self.signature.absence.is_some();
        if is_first {
            let level = if deserves_a_warning { log::Level::Warn } else { log::Level::Debug };
            log::log!(level, "{report}");
        }
    }

    /// Applies the guards on values, and adds what they find to `findings`. `is_address` says
    /// whether a kernel can use a number that is suspiciously small for an address.
    ///
    /// # Safety
    ///
    /// `plan` is the one for `launch`, whose arguments are still borrowed.
    #[inline]
    pub(crate) unsafe fn check_values(
        &self,
        plan: &Plan,
        launch: &Prepared,
        is_address: fn(u64) -> bool,
        findings: &mut Vec<Finding>,
    ) {
        for guard in &plan.guards {
            // SAFETY: the guard was made for this list of types, and the arguments are alive.
            let bits = unsafe { guard.read(launch) };
            if guard.passes(bits) || !self.is_worth_reporting(plan, guard.rule()) {
                continue;
            }
            let is_excused = match guard.rule() {
                Rule::LengthForPointer => is_address(bits as u64),
                Rule::MisalignedBuffer => guard.is_of_empty_buffer(launch),
                _ => false,
            };
            if !is_excused {
                findings.push(guard.finding(&self.signature, bits));
            }
        }
    }

    /// Whether a finding of `rule` would refuse the launch, or would be logged.
    pub(crate) fn is_worth_reporting(&self, plan: &Plan, rule: Rule) -> bool {
        match self.policy.level(rule) {
            Level::Allow => false,
            Level::Warn => !plan.has_warned(rule),
            Level::Refuse => true,
        }
    }

    /// Refuses the launch for what its values showed, or logs each kind of finding once.
    #[inline]
    pub(crate) fn refuse_or_warn(&self, plan: &Plan, findings: Vec<Finding>) -> Result<()> {
        if findings.is_empty() {
            return Ok(());
        }
        let report = self.signature.report(&self.policy, findings);
        if report.is_refused() {
            return Err(Error::Refused(report));
        }
        let mut is_news = false;
        for finding in report.findings() {
            is_news |= plan.note_warning(finding.rule);
        }
        if is_news {
            log::warn!("{report}");
        }
        Ok(())
    }

    /// The error for findings that no policy lets through.
    #[cold]
    pub(crate) fn refusal(&self, findings: Vec<Finding>) -> Error {
        Error::Refused(self.signature.report(&self.policy, findings))
    }
}
