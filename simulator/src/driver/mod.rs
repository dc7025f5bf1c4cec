//! The driver's calls, each beside the kind of object that it works on.
//!
//! A parameter that C declares as a pointer is a reference here wherever the driver's documentation
//! requires a valid one. The errors are those of driver 580 on an H100.
//!
//! There are two devices, with no peer access. `driver.rs` and `graph_driver.rs` in
//! `tests/tests/gpu` assert the rules for capture, graphs, events and addresses on both this driver
//! and a real one. These are not modelled:
//!
//! - A second opinion on PTX. Declarations are read with the library's own parser, so only the
//!   tests with compilers and on a GPU would show a wrong size of a parameter.
//! - Time, priorities, and the overlap that a programmatic dependent launch allows.
//! - A graph's waits for events outside it, and its records of them.
//! - The lower residency of clusters.
//! - Missing symbols. A call that is newer than the chosen version is still exported, and fails as
//!   not supported.

#![allow(non_snake_case)]

mod allocation;
pub mod capture;
pub mod context;
mod copy;
pub mod device;
pub mod error_names;
pub mod event;
pub mod function;
mod geometry;
pub mod graph;
pub mod instance;
pub mod launch;
mod loading;
pub mod module;
mod node;
mod occupancy;
mod pointer;
mod pool;
pub mod stream;
mod variables;
mod version;

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError, TryLockError};

use cudarc::driver::sys::{CUresult, CUstreamCaptureMode};

use crate::Result;
use crate::control::VARIABLE;
use crate::fault::{Fault, Rule};
use crate::machine::Machine;
use crate::table::{Handle, new_handle};

/// Where a call puts a result.
type Out<'a, T> = &'a mut MaybeUninit<T>;

/// What the driver keeps for each host thread.
#[derive(Clone, Copy)]
pub struct Thread {
    id: Handle,
    context: Option<Handle>,
    capture_mode: CUstreamCaptureMode,
}

impl Default for Thread {
    fn default() -> Self {
        let capture_mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
        Self { id: 0, context: None, capture_mode }
    }
}

/// The calls whose errors a `Drop` of cudarc's keeps in its context. None of them has a result.
const CALLS_OF_DROPS: &[&str] = &[
    "cuEventSynchronize",
    "cuMemFree",
    "cuMemFreeAsync",
    "cuMemFreeHost",
    "cuModuleUnload",
    "cuStreamWaitEvent",
];

static MACHINE: LazyLock<Mutex<Machine>> = LazyLock::new(Mutex::default);

thread_local! {
    static THREAD: Cell<Thread> = Cell::new(Thread { id: new_handle(), ..Thread::default() });
    pub static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

pub fn machine() -> MutexGuard<'static, Machine> {
    MACHINE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How many calls there have been, or `None` while one is under way.
pub fn calls_so_far() -> Option<u64> {
    match MACHINE.try_lock() {
        Ok(machine) => Some(machine.calls_so_far),
        Err(TryLockError::Poisoned(machine)) => Some(machine.get_ref().calls_so_far),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// A call that is simulated.
pub struct Call {
    pub name: &'static str,
    /// How many of the driver's parameters it takes. It may leave out the last ones.
    #[cfg_attr(not(test), expect(dead_code))]
    pub parameters: usize,
    /// An `extern "C"` function.
    pub function: *const (),
}

// SAFETY: the pointer is to a function, which any thread may call.
unsafe impl Sync for Call {}

pub fn calls() -> impl Iterator<Item = &'static Call> {
    const ALL: &[&[Call]] = &[
        allocation::CALLS,
        capture::CALLS,
        context::CALLS,
        copy::CALLS,
        device::CALLS,
        error_names::CALLS,
        event::CALLS,
        function::CALLS,
        graph::CALLS,
        instance::CALLS,
        launch::CALLS,
        loading::CALLS,
        module::CALLS,
        node::CALLS,
        occupancy::CALLS,
        pointer::CALLS,
        pool::CALLS,
        stream::CALLS,
        version::CALLS,
    ];
    ALL.iter().copied().flatten()
}

pub fn find(name: &str) -> Option<&'static Call> {
    calls().find(|call| call.name == name)
}

/// Defines methods of [`Machine`], and lists each in `CALLS` as the driver's call of that name. One
/// that is `unsafe` has the preconditions that the driver's documentation states.
macro_rules! exports {
    ($($(#[$doc:meta])* $(unsafe $(@$never:tt)?)? fn $name:ident(
        &mut $self:ident $(, $parameter:ident: $ty:ty)* $(,)?
    ) -> $result:ty $body:block)*) => {
        #[allow(clippy::too_many_arguments)]
        impl $crate::machine::Machine {$(
            $(#[$doc])*
            $(unsafe $($never)?)? fn $name(&mut $self $(, $parameter: $ty)*) -> $result $body
        )*}

        pub(super) const CALLS: &[super::Call] = &[$({
            #[allow(unused_unsafe)]
            unsafe extern "C" fn entry($($parameter: $ty),*) -> cudarc::driver::sys::CUresult {
                // SAFETY: the caller meets the preconditions of the driver's call of this name.
                super::call(stringify!($name), |machine| unsafe { machine.$name($($parameter),*) })
            }
            let parameters = <[&str]>::len(&[$(stringify!($parameter)),*]);
            super::Call { name: stringify!($name), parameters, function: entry as *const () }
        }),*];
    };
}
use exports;

/// Ends a call that has one result.
fn answer<T>(place: Out<T>, value: T) -> Result {
    place.write(value);
    Ok(())
}

/// An array that a call is given.
///
/// # Safety
///
/// `start` points to `count` handles, unless `count` is 0.
unsafe fn array<'a>(start: *const Handle, count: usize) -> &'a [Handle] {
    // SAFETY: the caller vouches for an array that is not empty.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

/// An array that a call gives out. It is null if it is empty, which a caller has to expect.
fn start_of<T>(array: &[T]) -> *const T {
    if array.is_empty() { std::ptr::null() } else { array.as_ptr() }
}

/// Runs the `body` of the call `symbol`, unless a test has asked for it to fail.
fn call(symbol: &'static str, body: impl FnOnce(&mut Machine) -> Result) -> CUresult {
    IS_IN_CALL.set(true);
    let earlier_reason = error_names::begin_call();
    let name = symbol.split_once("_v").map_or(symbol, |(unversioned, _)| unversioned);
    let mut machine = machine();
    machine.caller = THREAD.get();
    let exists = version::introduced(symbol) <= machine.settings.driver_version;
    // A panic that left this call would abort the process, and all its other tests.
    let result = catch_unwind(AssertUnwindSafe(|| {
        machine.admit(name, exists)?;
        body(&mut machine)
    }));
    let result = result.unwrap_or_else(|_| machine.report_own_bug(name));
    machine.conclude(name, exists, result);
    THREAD.set(machine.caller);
    // A panic within a capture drops buffers that cannot be freed there. No later test is to blame.
    let is_excused = std::thread::panicking() && CALLS_OF_DROPS.contains(&name);
    let result = result.err().filter(|_| !is_excused).unwrap_or(CUresult::CUDA_SUCCESS);
    error_names::end_call(earlier_reason, result);
    IS_IN_CALL.set(false);
    result
}

impl Machine {
    /// Notes the call `name`, and fails it if a test has asked for that, or unless it `exists` in
    /// a driver of this version.
    fn admit(&mut self, name: &'static str, exists: bool) -> Result {
        self.calls_so_far += 1;
        if let Some(log) = &mut self.hooks.log {
            log.calls.push(name);
        }
        if !exists {
            return Err(CUresult::CUDA_ERROR_NOT_SUPPORTED);
        }
        let failure = self.hooks.failure.as_mut().filter(|failure| failure.call == name);
        let Some(failure) = failure else { return Ok(()) };
        if failure.skip > 0 {
            failure.skip -= 1;
            return Ok(());
        }
        let error = failure.error;
        if !failure.repeats {
            self.hooks.failure = None;
        }
        // The caller would read results that nothing has written.
        assert_ne!(error, CUresult::CUDA_SUCCESS, "a call cannot fail with success");
        Err(error)
    }

    fn conclude(&mut self, name: &'static str, exists: bool, result: Result) {
        // A real driver that is too old for a call lacks it, and so cannot fail it.
        if let Some(log) = &mut self.hooks.log
            && result.is_err()
            && exists
        {
            log.failed_calls.push(name);
        }
        self.move_unified_memory();
        self.print_new_faults();
    }

    fn report_own_bug(&mut self, name: &str) -> Result {
        let fault = Fault::new(Rule::NotSimulated)
            .saying(format!("the simulator itself has panicked in `{name}`"))
            .advising("report this as a bug of device-repr-simulator");
        self.memory.faults.stop(fault);
        Err(CUresult::CUDA_ERROR_UNKNOWN)
    }

    /// Refuses a form of a call, which `what` names.
    fn not_simulated(&mut self, what: &str) -> CUresult {
        let reason = format!("{what} is not simulated; run this test on a GPU, with {VARIABLE}=0");
        self.refuse(CUresult::CUDA_ERROR_NOT_SUPPORTED, reason)
    }
}
