//! The calls that the shared library exports, each beside the kind of object that it works on.
//!
//! A parameter that C declares as a pointer is a reference here wherever the driver's documentation
//! requires a valid one. The errors are those of driver 580 on an H100.

#![allow(non_snake_case)]

mod allocation;
pub mod capture;
pub mod context;
mod copy;
mod device;
pub mod event;
pub mod function;
mod geometry;
pub mod graph;
pub mod launch;
mod loading;
pub mod module;
mod pointer;
pub mod stream;
mod version;

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::{LazyLock, Mutex, PoisonError};

use cudarc::driver::sys::{CUresult, CUstreamCaptureMode};

use crate::Result;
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

static MACHINE: LazyLock<Mutex<Machine>> = LazyLock::new(Mutex::default);

thread_local! {
    static THREAD: Cell<Thread> = Cell::new(Thread { id: new_handle(), ..Thread::default() });
}

/// The state behind the exported calls. The copy of this crate that a test links has statics of its
/// own, and asks the shared library for these.
#[unsafe(no_mangle)]
extern "C" fn simulated_machine() -> &'static Mutex<Machine> {
    &MACHINE
}

/// Defines methods of [`Machine`], and exports each through [`call`] under its own name. A call
/// that is `unsafe`, or that counts as another, is written out instead.
macro_rules! exports {
    ($($(#[$doc:meta])* fn $name:ident(&mut $self:ident $(, $parameter:ident: $ty:ty)* $(,)?)
        -> $result:ty $body:block)*) => {$(
        impl $crate::machine::Machine {
            $(#[$doc])*
            fn $name(&mut $self $(, $parameter: $ty)*) -> $result $body
        }

        #[unsafe(no_mangle)]
        extern "C" fn $name($($parameter: $ty),*) -> cudarc::driver::sys::CUresult {
            super::call(stringify!($name), |machine| machine.$name($($parameter),*))
        }
    )*};
}
use exports;

/// Ends a call that has one result.
fn answer<T>(place: Out<T>, value: T) -> Result {
    place.write(value);
    Ok(())
}

/// Runs the `body` of the call `name`, unless a test has asked for it to fail.
fn call(name: &'static str, body: impl FnOnce(&mut Machine) -> Result) -> CUresult {
    let name = name.split_once("_v").map_or(name, |(unversioned, _)| unversioned);
    let mut machine = MACHINE.lock().unwrap_or_else(PoisonError::into_inner);
    machine.caller = THREAD.get();
    let result = machine.admit(name).and_then(|()| body(&mut machine));
    // A real driver that is too old for a call lacks it, and so cannot fail it.
    if result.is_err() && version::introduced(name) <= machine.settings.driver_version {
        machine.failed_calls.push(name);
    }
    machine.move_unified_memory();
    THREAD.set(machine.caller);
    result.err().unwrap_or(CUresult::CUDA_SUCCESS)
}

impl Machine {
    /// Notes the call `name`, and fails it if the driver is too old or a test has asked for that.
    fn admit(&mut self, name: &'static str) -> Result {
        self.calls.push(name);
        if version::introduced(name) > self.settings.driver_version {
            return Err(CUresult::CUDA_ERROR_NOT_SUPPORTED);
        }
        let failure = self.settings.failure.as_mut().filter(|failure| failure.call == name);
        let Some(failure) = failure else { return Ok(()) };
        if failure.skip > 0 {
            failure.skip -= 1;
            return Ok(());
        }
        let error = failure.error;
        if !failure.repeats {
            self.settings.failure = None;
        }
        Err(error)
    }
}
