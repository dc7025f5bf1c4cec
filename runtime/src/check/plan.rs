//! The verdict on each list of argument types that a kernel has seen.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::guard::Guard;
use super::report::Report;
use super::rule::Rule;
use crate::argument::prepared::Slot;
use crate::argument::{Prepared, Spec};
use crate::error::{Error, Result};

/// What a kernel makes of one list of argument types.
pub(crate) struct Plan {
    specs: Box<[&'static Spec]>,
    pub report: Report,
    pub is_refused: bool,
    /// What is left to check of the values at each launch.
    pub guards: Vec<Guard>,
    has_launched: AtomicBool,
    /// One bit for each rule that a value has been warned of.
    warned: AtomicU64,
}

const _: () = assert!(Rule::ALL.len() <= u64::BITS as usize);

impl Plan {
    pub fn new(specs: Box<[&'static Spec]>, report: Report, guards: Vec<Guard>) -> Self {
        Self {
            specs,
            is_refused: report.is_refused(),
            report,
            guards,
            has_launched: AtomicBool::new(false),
            warned: AtomicU64::new(0),
        }
    }

    /// Marks the plan as used, and returns whether this is its first launch.
    #[inline]
    pub fn mark_launched(&self) -> bool {
        !self.has_launched.load(Ordering::Relaxed)
            && !self.has_launched.swap(true, Ordering::Relaxed)
    }

    /// Whether a warning of `rule` has been logged already.
    pub fn has_warned(&self, rule: Rule) -> bool {
        self.warned.load(Ordering::Relaxed) & (1 << rule as u64) != 0
    }

    /// Refuses the launch for what its values showed, or logs each kind of finding once.
    pub fn refuse_or_warn(&self, report: Report) -> Result<()> {
        if report.is_refused() {
            return Err(Error::Refused(report));
        }
        let rules =
            report.findings().iter().fold(0, |rules, finding| rules | (1 << finding.rule as u64));
        let warned_before = self.warned.fetch_or(rules, Ordering::Relaxed);
        if rules & !warned_before != 0 {
            log::warn!("{report}");
        }
        Ok(())
    }
}

/// How many bits of a hash choose among a node's children.
const BITS_PER_LEVEL: u32 = 4;

/// A hash tree that only grows, so that reading it takes no lock. Most kernels have one plan, at the
/// root. Among 4,096, a plan is about four steps down.
#[derive(Default)]
pub(crate) struct Plans(OnceLock<Box<Node>>);

struct Node {
    plan: Plan,
    hash: u64,
    children: [Plans; 1 << BITS_PER_LEVEL],
}

impl Plans {
    /// The plan for the types of `launch`. If there is none yet, `make` is called for one. A type
    /// that has several specs has a plan for each.
    #[inline(always)]
    pub fn get_or_insert(&self, launch: &Prepared, make: impl Fn() -> Plan) -> &Plan {
        let slots = launch.slots();
        let node =
            || Box::new(Node { plan: make(), hash: hash(slots), children: Default::default() });
        let mut current = self.0.get_or_init(node);
        if launch.has_specs(&current.plan.specs) {
            return &current.plan;
        }
        let wanted = hash(slots);
        let mut route = wanted;
        while current.hash != wanted || !launch.has_specs(&current.plan.specs) {
            route = route.rotate_left(BITS_PER_LEVEL);
            current = current.children[route as usize % current.children.len()].0.get_or_init(node);
        }
        &current.plan
    }
}

/// Fibonacci hashing of the specs' addresses. It mixes the high bits best, so routes begin there.
fn hash(slots: &[Slot]) -> u64 {
    slots.iter().fold(0, |hash: u64, slot| {
        let address = ptr::from_ref(slot.spec).addr() as u64;
        (hash.rotate_left(26) ^ address).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}
