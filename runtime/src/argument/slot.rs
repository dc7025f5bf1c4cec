//! The run-time half of an argument.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr;

use cudarc::driver::{CudaEvent, CudaStream, SyncOnDrop};

use super::Spec;

/// What a null pointer is read from, and the one byte of an empty C++ struct.
static ZERO: u64 = 0;

/// One argument with its type and lifetime erased. Whoever holds it keeps the argument borrowed.
#[derive(Debug)]
pub struct Slot {
    pub(crate) spec: &'static Spec,
    /// The value, or the cudarc buffer.
    pub(super) data: *const (),
    /// For a buffer: makes the stream wait for it, and fills in `bound`.
    bind: Option<Bind>,
    bound: Bound,
}

pub(super) type Bind = unsafe fn(&mut Slot, &CudaStream);

#[derive(Debug)]
struct Bound {
    address: u64,
    is_empty: bool,
    /// The stream that the buffer belongs to. Null for a value.
    owner: *const CudaStream,
    /// What to record after the launch. Null if nothing.
    event: *const CudaEvent,
}

impl Slot {
    #[inline]
    pub(super) fn value(spec: &'static Spec, data: *const ()) -> Self {
        match spec.layout.size {
            0 => Self::null(spec),
            _ => Self::new(spec, data, None),
        }
    }

    #[inline]
    pub(super) fn null(spec: &'static Spec) -> Self {
        Self::new(spec, ptr::from_ref(&ZERO).cast(), None)
    }

    #[inline]
    pub(super) fn new(spec: &'static Spec, data: *const (), bind: Option<Bind>) -> Self {
        let bound = Bound { address: 0, is_empty: true, owner: ptr::null(), event: ptr::null() };
        Self { spec, data, bind, bound }
    }

    /// Keeps what `device_ptr` returned. We record the event ourselves, and only after a launch.
    #[inline]
    pub(super) fn keep(
        &mut self,
        (address, guard): (u64, SyncOnDrop),
        owner: &CudaStream,
        is_empty: bool,
        record: bool,
    ) {
        let event = match *ManuallyDrop::new(guard) {
            SyncOnDrop::Record(Some((event, _))) if record => ptr::from_ref(event),
            _ => ptr::null(),
        };
        self.bound = Bound { address, is_empty, owner, event };
    }

    /// Makes `stream` wait for the argument, and returns the driver's pointer to it. For a buffer
    /// that points into `self`. cudarc stashes any error in the context.
    ///
    /// # Safety
    ///
    /// The argument is still borrowed.
    #[inline]
    pub(crate) unsafe fn bind(&mut self, stream: &CudaStream) -> *mut c_void {
        let Some(bind) = self.bind else {
            return self.data.cast_mut().cast();
        };
        // SAFETY: `bind` was made for the type of `data`, which is live by our contract.
        unsafe { bind(self, stream) };
        (&raw const self.bound.address).cast_mut().cast()
    }

    /// The address and the stream of a bound buffer. An empty one counts as null, since a kernel
    /// reads none of it.
    ///
    /// # Safety
    ///
    /// The argument is still borrowed.
    #[inline]
    pub(crate) unsafe fn buffer(&self) -> Option<(u64, &CudaStream)> {
        let address = if self.bound.is_empty { 0 } else { self.bound.address };
        // SAFETY: null, or held by the buffer.
        unsafe { self.bound.owner.as_ref() }.map(|owner| (address, owner))
    }

    /// The event that marks a bound buffer as in use.
    ///
    /// # Safety
    ///
    /// The argument is still borrowed.
    #[inline]
    pub(crate) unsafe fn event(&self) -> Option<&CudaEvent> {
        // SAFETY: null, or held by the buffer.
        unsafe { self.bound.event.as_ref() }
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
