//! The verdict on each list of argument types that a kernel has seen.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::guard::Guard;
use super::policy::Policy;
use crate::argument::{Prepared, Spec};
use crate::image::Signature;
use crate::report::Report;

/// What a kernel makes of one list of argument types.
pub(crate) struct Plan {
    specs: Box<[&'static Spec]>,
    pub report: Report,
    pub is_refused: bool,
    /// What is left to check of the values at each launch.
    pub guards: Vec<Guard>,
    has_launched: AtomicBool,
}

impl Plan {
    #[cold]
    pub fn new(signature: &Signature, policy: &Policy, launch: &Prepared) -> Self {
        let given = launch.specs().map(|spec| Some(spec.given()));
        let (report, guards) = signature.judge(given.collect(), policy);
        let (specs, is_refused) = (launch.specs().collect(), report.is_refused());
        Self { specs, report, is_refused, guards, has_launched: AtomicBool::new(false) }
    }

    /// Marks the plan as used, and returns whether this is its first launch.
    #[inline]
    pub fn mark_launched(&self) -> bool {
        !self.has_launched.load(Ordering::Relaxed)
            && !self.has_launched.swap(true, Ordering::Relaxed)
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
        let node =
            || Box::new(Node { plan: make(), hash: hash(launch), children: Default::default() });
        let mut current = self.0.get_or_init(node);
        if launch.has_specs(&current.plan.specs) {
            return &current.plan;
        }
        let wanted = hash(launch);
        let mut route = wanted;
        while current.hash != wanted || !launch.has_specs(&current.plan.specs) {
            route = route.rotate_left(BITS_PER_LEVEL);
            current = current.children[route as usize % current.children.len()].0.get_or_init(node);
        }
        &current.plan
    }
}

/// Fibonacci hashing of the specs' addresses. It mixes the high bits best, so routes begin there.
fn hash(launch: &Prepared) -> u64 {
    launch.specs().fold(0, |hash: u64, spec| {
        let address = ptr::from_ref(spec).addr() as u64;
        (hash.rotate_left(26) ^ address).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}
