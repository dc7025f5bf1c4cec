//! The verdict on each list of argument types that a kernel has seen.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::argument::{Role, Slot, Spec};
use crate::check::guard::Guard;
use crate::check::rule::Rule;
use crate::check::{Policy, Report};
use crate::error::{Error, Result};
use crate::image::{Evidence, Signature};

/// A list that only grows, so that reading it takes no lock. Most kernels have one entry.
#[derive(Default)]
pub(super) struct Plans(OnceLock<Box<Plan>>);

pub(super) struct Plan {
    pub arguments: Box<[Expected]>,
    pub report: Report,
    pub is_refused: bool,
    /// Accepted, and with one slot for each parameter.
    pub is_ordinary: bool,

    /// The positions of [`TritonScratch`](crate::TritonScratch), last first.
    pub scratch: Box<[usize]>,
    /// One bit for each rule that a value has been warned of.
    warned: AtomicU64,
    next: Plans,
}

pub(super) struct Expected {
    spec: &'static Spec,
    /// The bits that a buffer's address may not have: its guard, in the form that is quickest.
    pub misalignment: u64,
    pub guard: Option<Box<Guard>>,
}

impl Plans {
    fn iter(&self) -> impl Iterator<Item = &Plan> {
        std::iter::successors(self.0.get(), |plan| plan.next.0.get()).map(Box::as_ref)
    }

    #[inline(always)]
    pub fn find(&self, slots: &[Slot]) -> Option<&Plan> {
        let mut plan = self.0.get()?;
        while !plan.is_for(slots) {
            plan = plan.next.0.get()?;
        }
        Some(plan)
    }

    /// The plan for `slots`, made now if there is none.
    pub fn get(&self, slots: &[Slot], signature: &Signature, policy: &Policy) -> &Plan {
        let mut link = self;
        loop {
            match link.0.get() {
                Some(plan) if plan.is_for(slots) => return plan,
                Some(plan) => link = &plan.next,
                None => self.extend(link, slots, signature, policy),
            }
        }
    }

    /// Adds a plan at `end`, unless another thread gets there first.
    #[cold]
    fn extend(&self, end: &Self, slots: &[Slot], signature: &Signature, policy: &Policy) {
        let specs: Box<[_]> = slots.iter().map(|slot| slot.spec).collect();
        let (report, guards) = signature.judge(&specs, policy);
        let mut arguments: Box<[_]> =
            specs.iter().map(|spec| Expected { spec, misalignment: 0, guard: None }).collect();
        for guard in guards {
            let expected = &mut arguments[guard.slot];
            expected.misalignment = guard.alignment().map_or(0, |align| align as u64 - 1);
            expected.guard = Some(Box::new(guard));
        }
        let plan = Plan {
            scratch: (0..specs.len()).rev().filter(|&at| specs[at].role == Role::Scratch).collect(),
            arguments,

            is_refused: report.is_refused(),
            is_ordinary: !report.is_refused()
                && specs.iter().all(|spec| spec.role != Role::Scratch),
            report: report.clone(),

            warned: AtomicU64::new(0),
            next: Self::default(),
        };
        let deserves_a_word = !report.findings().is_empty()
            || report.evidence() == Evidence::None
            || signature.absence.is_some();
        if end.0.set(Box::new(plan)).is_err() || report.is_refused() {
            return;
        }
        // One list of types may come under several addresses, and is still logged once.
        let first = self.iter().find(|plan| plan.report == report);
        if first.is_some_and(|plan| plan.is_for(slots)) {
            log::log!(
                if deserves_a_word { log::Level::Warn } else { log::Level::Debug },
                "{report}"
            );
        }
    }
}

impl Plan {
    #[inline(always)]
    fn is_for(&self, slots: &[Slot]) -> bool {
        self.arguments.len() == slots.len()
            && (0..slots.len()).all(|at| std::ptr::eq(slots[at].spec, self.arguments[at].spec))
    }

    /// Whether a warning of `rule` has been logged already.
    pub fn has_warned(&self, rule: Rule) -> bool {
        self.warned.load(Ordering::Relaxed) & 1 << rule as u64 != 0
    }

    /// Refuses for what the values showed, or logs it once.
    pub fn settle(&self, report: Report) -> Result<()> {
        if report.is_refused() {
            return Err(Error::Refused(report));
        }
        let rules =
            report.findings().iter().fold(0, |rules, finding| rules | 1 << finding.rule as u64);
        if self.warned.fetch_or(rules, Ordering::Relaxed) & rules != rules {
            log::warn!("{report}");
        }
        Ok(())
    }
}

const _: () = assert!(Rule::ALL.len() <= u64::BITS as usize);
