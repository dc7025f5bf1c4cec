//! The run-time half of an argument.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::{CudaEvent, CudaStream};

use super::Spec;

/// What a null pointer is read from, and the one byte of an empty C++ struct.
static ZERO: u64 = 0;

/// One argument with its type and lifetime erased. Whoever holds it keeps the argument borrowed.
#[derive(Debug)]
pub struct Slot {
    pub(crate) spec: &'static Spec,
    /// The value, or the cudarc buffer.
    data: *const (),
    bound: Option<Bound>,
}

/// Makes a stream wait for a buffer, and returns its address and the event to record afterwards.
pub(super) type Wait = unsafe fn(*const (), &CudaStream) -> (u64, *const CudaEvent);

/// What is known of a buffer.
#[derive(Debug)]
pub(super) struct Bound {
    /// Of a tracked buffer, only after `wait`.
    pub address: u64,
    pub is_empty: bool,
    /// The stream that the buffer belongs to.
    pub owner: *const CudaStream,
    /// `None` where cudarc tracks no events.
    pub wait: Option<Wait>,
    /// What to record after the launch, or null.
    pub event: *const CudaEvent,
}

impl Slot {
    #[inline]
    pub(super) fn value(spec: &'static Spec, data: *const ()) -> Self {
        match spec.layout.size {
            0 => Self::null(spec),
            _ => Self { spec, data, bound: None },
        }
    }

    #[inline]
    pub(super) fn null(spec: &'static Spec) -> Self {
        Self { spec, data: ptr::from_ref(&ZERO).cast(), bound: None }
    }

    #[inline]
    pub(super) fn buffer(spec: &'static Spec, data: *const (), bound: Bound) -> Self {
        Self { spec, data, bound: Some(bound) }
    }

    /// Whether this is a buffer whose events a launch has to wait for and record.
    #[inline]
    pub(crate) fn is_tracked(&self) -> bool {
        self.bound.as_ref().is_some_and(|bound| bound.wait.is_some())
    }

    /// Makes `stream` wait for a tracked buffer. cudarc stashes any error in the context.
    ///
    /// # Safety
    ///
    /// The argument is still borrowed.
    #[inline]
    pub(crate) unsafe fn wait(&mut self, stream: &CudaStream) {
        if let Some(Bound { address, event, wait: Some(wait), .. }) = &mut self.bound {
            // SAFETY: `wait` was made for the type of `data`, which is live by our contract.
            (*address, *event) = unsafe { wait(self.data, stream) };
        }
    }

    /// The driver's pointer to the argument. For a buffer it points into `self`.
    #[inline]
    pub(crate) fn parameter(&self) -> *mut c_void {
        let address = self.bound.as_ref().map(|bound| ptr::from_ref(&bound.address).cast());
        address.unwrap_or(self.data).cast_mut().cast()
    }

    /// A buffer's address, after [`wait`](Self::wait). An empty one counts as null, since a kernel
    /// reads none of it, and so does a value.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.bound.as_ref().filter(|bound| !bound.is_empty).map_or(0, |bound| bound.address)
    }

    /// The stream that a buffer belongs to.
    ///
    /// # Safety
    ///
    /// The argument is still borrowed.
    #[inline]
    pub(crate) unsafe fn owner(&self) -> Option<&CudaStream> {
        // SAFETY: the buffer holds it in an `Arc`.
        self.bound.as_ref().map(|bound| unsafe { &*bound.owner })
    }

    /// The event that marks a tracked buffer as in use, after [`wait`](Self::wait).
    ///
    /// # Safety
    ///
    /// The argument is still borrowed.
    #[inline]
    pub(crate) unsafe fn event(&self) -> Option<&CudaEvent> {
        // SAFETY: null, or held by the buffer.
        unsafe { self.bound.as_ref()?.event.as_ref() }
    }

    /// The bits of an integer, zero-extended.
    ///
    /// # Safety
    ///
    /// The argument is still borrowed, and is an integer or a newtype of one.
    #[inline]
    pub(crate) unsafe fn integer(&self) -> u128 {
        // SAFETY: an integer of that size is there, though a packed newtype may misalign it.
        unsafe {
            match self.spec.layout.size {
                1 => self.data.cast::<u8>().read().into(),
                2 => self.data.cast::<u16>().read_unaligned().into(),
                4 => self.data.cast::<u32>().read_unaligned().into(),
                8 => self.data.cast::<u64>().read_unaligned().into(),
                _ => self.data.cast::<u128>().read_unaligned(),
            }
        }
    }

    /// The driver's pointer to a null pointer.
    pub(crate) fn null_parameter() -> *mut c_void {
        ptr::from_ref(&ZERO).cast_mut().cast()
    }
}
