//! A shared library that passes each call on to the program that has loaded it. It is no module of
//! this crate: the build script compiles it once for each library, with a `forward!` for each call.

#![allow(non_snake_case)]

use std::mem::transmute;
use std::sync::atomic::{AtomicPtr, Ordering};

#[cfg(not(target_pointer_width = "64"))]
compile_error!("the simulator needs a 64-bit target, as CUDA does");

/// The program's `find`, which is given the positions of a library and of one of its calls.
type Find = extern "C" fn(usize, usize) -> *const ();

static FIND: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());

#[unsafe(no_mangle)]
extern "C" fn device_repr_simulator_connect(find: Find) {
    FIND.store(find as *mut (), Ordering::Release);
}

/// The function behind a call, or null.
fn find(call: usize) -> *const () {
    // SAFETY: the pointer is null or a `Find`.
    let find = unsafe { transmute::<*mut (), Option<Find>>(FIND.load(Ordering::Acquire)) };
    find.map_or(std::ptr::null(), |find| find(LIBRARY, call))
}

macro_rules! forward {
    ($call:literal $name:ident $($word:ident)*) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($word: usize),*) -> u32 {
            type Target = unsafe extern "C" fn($($word: usize),*) -> u32;
            // SAFETY: `find` gives null or this call's function. That takes the first of these
            // parameters, each an integer or a pointer, which the C ABI passes as it does a word.
            // Apple packs narrow ones on the stack, but none that is taken comes after the eighth.
            unsafe {
                match transmute::<*const (), Option<Target>>(find($call)) {
                    Some(target) => target($($word),*),
                    None => REFUSAL,
                }
            }
        }
    };
}
