//! Atomics, which a pointer may point to and a field may not simply be.
//!
//! Copies and launches read a value's bytes through a `&`. Another thread may store to an atomic
//! behind that `&`, which would be a data race in safe code. The host never reads a pointee.

use core::sync::atomic;

use crate::descriptor::{DeviceLayout, Layout};
use crate::hints::{Atomic, Probe};
use crate::pointer::Pointee;

macro_rules! atomics {
    ($($width:literal: $($atomic:ident $plain:ty),*;)*) => {$($(
        #[cfg(target_has_atomic = $width)]
        #[diagnostic::do_not_recommend]
        impl Pointee for atomic::$atomic {
            fn layout() -> Option<&'static Layout> {
                Some(<$plain>::LAYOUT)
            }
        }

        #[cfg(target_has_atomic = $width)]
        impl<const ALLOW_BOOL: bool> Probe<atomic::$atomic, ALLOW_BOOL> {
            #[doc(hidden)]
            pub const HINT: Atomic = Atomic;
        }
    )*)*};
}

atomics! {
    "8": AtomicBool bool, AtomicI8 i8, AtomicU8 u8;
    "16": AtomicI16 i16, AtomicU16 u16;
    "32": AtomicI32 i32, AtomicU32 u32;
    "64": AtomicI64 i64, AtomicU64 u64;
    "ptr": AtomicIsize isize, AtomicUsize usize;
}
