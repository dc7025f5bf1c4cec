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
    pub report: Report,
    /// What is left to check of the values at each launch.
    pub guards: Vec<Guard>,
    /// The largest alignment that a guard asks of a buffer, or `None` if any guard tests an integer.
    #[cfg(feature = "cudarc")]
    alignment: Option<usize>,
    has_launched: AtomicBool,
}

impl Plan {
    #[cold]
    pub fn new(signature: &Signature, policy: &Policy, launch: &Prepared) -> Self {
        let given = launch.specs().map(|spec| Some(spec.given()));
        let (report, guards) = signature.judge(given.collect(), policy);
        Self {
            #[cfg(feature = "cudarc")]
            alignment: guards.iter().try_fold(1, |most, guard| Some(guard.alignment()?.max(most))),
            report,
            guards,
            has_launched: AtomicBool::new(false),
        }
    }

    /// Whether the addresses of the buffers of `launch` show that every guard passes, so that none
    /// need be read. A guard of alignment tests one of those addresses, or the null of a `None`.
    #[cfg(feature = "cudarc")]
    #[inline(always)]
    pub fn is_met_by_addresses(&self, launch: &Prepared) -> bool {
        let Some(alignment) = self.alignment else { return false };
        launch.buffers().iter().all(|buffer| buffer.address as usize & (alignment - 1) == 0)
    }

    /// Whether a launch with these types has been let through, and so has been logged.
    #[inline]
    pub fn has_launched(&self) -> bool {
        self.has_launched.load(Ordering::Relaxed)
    }

    /// Marks the plan as used, and returns whether this is its first launch.
    pub fn mark_launched(&self) -> bool {
        !self.has_launched.swap(true, Ordering::Relaxed)
    }
}

/// How many bits of a hash choose among a node's children.
const BITS_PER_LEVEL: u32 = 4;

/// A plan for each list of argument types, in a hash tree that only grows, so that reading it takes no
/// lock. Most kernels have one plan, at the root. Among 4,096, a plan is about four steps down.
pub(crate) struct ByTypes<P>(OnceLock<Box<Node<P>>>);

struct Node<P> {
    specs: Box<[&'static Spec]>,
    plan: P,
    hash: u64,
    children: [ByTypes<P>; 1 << BITS_PER_LEVEL],
}

impl<P> Default for ByTypes<P> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<P> ByTypes<P> {
    /// The plan for the types of `launch`. If there is none yet, `make` is called for one. A type
    /// that has several specs has a plan for each.
    #[inline(always)]
    pub fn get_or_insert(&self, launch: &Prepared, make: impl Fn() -> P) -> &P {
        match self.0.get() {
            Some(root) if launch.has_specs(&root.specs) => &root.plan,
            _ => self.search(launch, make),
        }
    }

    #[cold]
    fn search(&self, launch: &Prepared, make: impl Fn() -> P) -> &P {
        let node = || {
            let (specs, children) = (launch.specs().collect(), Default::default());
            Box::new(Node { specs, plan: make(), hash: hash(launch), children })
        };
        let mut current = self.0.get_or_init(node);
        let wanted = hash(launch);
        let mut route = wanted;
        while current.hash != wanted || !launch.has_specs(&current.specs) {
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
