//! Addresses in device memory.

use core::ffi::c_void;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::marker::PhantomData;

use crate::descriptor::{Described, Kind, Layout};

/// The address of a `T` in device memory: a `T*` in a struct that a kernel reads.
///
/// It is a number and nothing more. **It does not keep its buffer alive**, does not borrow it, and
/// takes no part in cudarc's event tracking. Keep the buffer until the kernel has finished, and
/// order other streams' use of it yourself. `DevicePointer<c_void>` is a `void*`.
///
/// In `Signature::check` it also stands for a buffer of `T`.
///
/// Unlike a raw pointer it is `Send`, `Sync` and `Pod`. `T` may be an atomic integer or
/// `AtomicBool`, so that `DevicePointer<AtomicU32>` is an `unsigned*`.
#[repr(transparent)]
pub struct DevicePointer<T> {
    address: u64,
    pointee: PhantomData<fn() -> T>,
}

impl<T> DevicePointer<T> {
    /// The null pointer.
    pub const fn null() -> Self {
        Self::from_address(0)
    }

    /// The address of the first element of a cudarc slice or view.
    ///
    /// Where cudarc tracks events, this makes the buffer's own stream wait for the buffer's last
    /// write. Such a wait spoils the capture of a graph, so make the pointer before a capture begins.
    #[cfg(feature = "cudarc")]
    #[inline]
    pub fn new(buffer: &impl cudarc::driver::DevicePtr<T>) -> Self {
        let (address, read) = buffer.device_ptr(buffer.stream());
        // Dropping it would record a read that has not happened.
        core::mem::forget(read);
        Self::from_address(address)
    }

    /// A pointer from a `CUdeviceptr`.
    pub const fn from_address(address: u64) -> Self {
        Self { address, pointee: PhantomData }
    }

    /// The `CUdeviceptr`.
    pub const fn address(self) -> u64 {
        self.address
    }

    /// Whether the address is zero.
    pub const fn is_null(self) -> bool {
        self.address == 0
    }

    /// The same address as a pointer to another type.
    pub const fn cast<U>(self) -> DevicePointer<U> {
        DevicePointer::from_address(self.address)
    }
}

/// What a pointer may point to.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no device layout, so a device type cannot point to it",
    label = "points to a type that a kernel cannot read",
    note = "add `#[derive(DeviceRepr)]` to it, or point to `core::ffi::c_void`"
)]
pub trait Pointee {
    fn layout() -> Option<&'static Layout>;
}

#[diagnostic::do_not_recommend]
impl<T: Described> Pointee for T {
    fn layout() -> Option<&'static Layout> {
        Some(T::__LAYOUT)
    }
}

impl Pointee for c_void {
    fn layout() -> Option<&'static Layout> {
        None
    }
}

crate::__implement!([<T>] DevicePointer<T>, [T: Pointee,], described [T: Pointee,], zero [],
    any [], &Layout::new::<Self>(Kind::Pointer(T::layout)));
crate::__implement!(ours [<T>] *mut T, [T: Pointee,], described [T: Pointee,], zero [],
    any [], &Layout::new::<Self>(Kind::Pointer(T::layout)));
crate::__implement!(ours [<T>] *const T, [T: Pointee,], described [T: Pointee,], zero [],
    any [], &Layout::new::<Self>(Kind::Pointer(T::layout)));

// SAFETY: it is a transparent `u64`, and zero is the null pointer.
unsafe impl<T> bytemuck::Zeroable for DevicePointer<T> {}
// SAFETY: it is a transparent `u64`, and any address is valid since the host never dereferences it.
unsafe impl<T: 'static> bytemuck::Pod for DevicePointer<T> {}

// By hand, since the derives would ask the same of `T`.
impl<T> Copy for DevicePointer<T> {}

impl<T> Clone for DevicePointer<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Default for DevicePointer<T> {
    fn default() -> Self {
        Self::null()
    }
}

impl<T> Eq for DevicePointer<T> {}

impl<T> PartialEq for DevicePointer<T> {
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address
    }
}

impl<T> Hash for DevicePointer<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address.hash(state);
    }
}

impl<T> fmt::Debug for DevicePointer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DevicePointer({:#x})", self.address)
    }
}
