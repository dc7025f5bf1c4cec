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
    pub(crate) content: Content,
}

#[derive(Debug)]
pub(crate) enum Content {
    Value(Value),
    Buffer(Buffer),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Value(*const ());

#[derive(Debug)]
pub(crate) struct Buffer {
    pub address: u64,
    pub(super) owner: *const CudaStream,
    pub(super) event: *const CudaEvent,
    /// Whether it is of the launch's own `CudaContext` value, and not unified.
    pub is_ordinary: bool,
    pub is_unified: bool,
    pub is_empty: bool,
}

impl Slot {
    #[inline(always)]
    pub(super) fn value(spec: &'static Spec, data: *const ()) -> Self {
        let value = if spec.layout.size() == 0 { Value::ZERO } else { Value(data) };
        Self { spec, content: Content::Value(value) }
    }

    #[inline(always)]
    pub(super) fn null(spec: &'static Spec) -> Self {
        Self { spec, content: Content::Value(Value::ZERO) }
    }

    /// The driver's pointer to the argument. For a buffer it points into `self`.
    pub(crate) fn parameter(&self) -> *mut c_void {
        match &self.content {
            Content::Value(value) => value.parameter(),
            Content::Buffer(buffer) => ptr::from_ref(&buffer.address).cast_mut().cast(),
        }
    }

    pub(crate) fn buffer(&self) -> Option<&Buffer> {
        match &self.content {
            Content::Value(_) => None,
            Content::Buffer(buffer) => Some(buffer),
        }
    }
}

impl Value {
    pub const ZERO: Self = Self(ptr::from_ref(&ZERO).cast());

    #[inline(always)]
    pub fn parameter(self) -> *mut c_void {
        self.0.cast_mut().cast()
    }

    /// The bits of an integer, zero-extended.
    ///
    /// # Safety
    ///
    /// The value is still borrowed, and is an integer of `size` bytes or a newtype of one.
    #[inline]
    pub unsafe fn integer(self, size: usize) -> u128 {
        // SAFETY: by our contract, though a packed newtype may misalign it.
        unsafe {
            match size {
                1 => self.0.cast::<u8>().read().into(),
                2 => self.0.cast::<u16>().read_unaligned().into(),
                4 => self.0.cast::<u32>().read_unaligned().into(),
                8 => self.0.cast::<u64>().read_unaligned().into(),
                _ => self.0.cast::<u128>().read_unaligned(),
            }
        }
    }
}

impl Buffer {
    /// Takes the event from cudarc's guard, so that it is recorded only if there is a launch.
    #[inline(always)]
    pub(super) fn disarm(guard: SyncOnDrop) -> *const CudaEvent {
        match *ManuallyDrop::new(guard) {
            SyncOnDrop::Record(Some((event, _))) => event,
            _ => ptr::null(),
        }
    }

    /// The stream that it belongs to, and the event that marks it as in use.
    ///
    /// # Safety
    ///
    /// The buffer is still borrowed.
    pub unsafe fn origin(&self) -> (&CudaStream, Option<&CudaEvent>) {
        // SAFETY: the buffer holds both.
        unsafe { (&*self.owner, self.event.as_ref()) }
    }
}
