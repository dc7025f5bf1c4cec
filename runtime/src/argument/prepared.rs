//! One launch's arguments with their types erased: the parameters' bytes, and the buffers in use.

use std::ffi::c_void;
use std::fmt;
use std::mem::MaybeUninit;
use std::ptr;

#[cfg(feature = "cudarc")]
use device_repr_core::Layout;
use smallvec::SmallVec;

use super::Argument;
#[cfg(feature = "cudarc")]
use super::handle::{Handle, Order, UsedBuffer};
use super::spec::Spec;

/// Up to this many parameters, buffers, and bytes of storage, a launch allocates nothing. The longest
/// tuple has 32 arguments, of which the last may fill two parameters.
const INLINE_PARAMETERS: usize = 33;
#[cfg(feature = "cudarc")]
const INLINE_BUFFERS: usize = 64;
const INLINE_BYTES: usize = 4096;

/// The unit of storage. A value's padding is uninitialised, and is copied as it is.
type Word = MaybeUninit<u64>;

/// What the driver takes: one pointer for each parameter. One packed buffer would be no faster,
/// and from alignment 32 up the driver's offsets in it differ from C's. A checked copy has one more.
pub(crate) type Parameters = SmallVec<[*mut c_void; INLINE_PARAMETERS + 1]>;

/// The arguments of one launch. Every form of launch makes one of these.
///
/// It points into its arguments and has no lifetime to show that. With a lifetime, its destructor
/// would forbid a builder's argument that is declared after the builder, which cudarc allows. So
/// `push` is unsafe, and its caller keeps the arguments borrowed.
// After adding a field, look at the builder in the `launch` benchmark. Given one more zeroed word,
// LLVM makes a new builder by copying kilobytes.
pub struct Prepared {
    slots: SmallVec<[Slot; INLINE_PARAMETERS]>,
    /// The bytes of those arguments that do not hold their own, such as a buffer's address.
    storage: SmallVec<[Word; INLINE_BYTES / size_of::<Word>()]>,
    #[cfg(feature = "cudarc")]
    buffers: SmallVec<[UsedBuffer; INLINE_BUFFERS]>,
    /// Whether the launch's context tracks events. Each buffer takes this value when it is pushed,
    /// so a builder, which lives long, updates it before each push and each launch.
    #[cfg(feature = "cudarc")]
    pub(crate) is_tracked: bool,
    /// Whether any buffer [is ordered](UsedBuffer::is_ordered).
    #[cfg(feature = "cudarc")]
    pub(crate) has_ordered_buffers: bool,
}

/// One parameter. An argument that fills two has two.
struct Slot {
    spec: &'static Spec,
    bytes: Bytes,
}

/// Where a buffer's address is among the parameters, and the buffer's size in bytes.
#[cfg(feature = "cudarc")]
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Extent {
    pub parameter: usize,
    pub offset: usize,
    pub size: usize,
}

/// Where an argument's bytes are.
#[derive(Clone, Copy)]
enum Bytes {
    InPlace(*const u8),
    /// At this position in the storage, which moves as it grows.
    Stored(usize),
}

impl Bytes {
    #[inline]
    fn address(self, storage: *const Word) -> *const u8 {
        match self {
            Self::InPlace(address) => address,
            Self::Stored(position) => storage.cast::<u8>().wrapping_add(position),
        }
    }
}

impl Prepared {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            slots: SmallVec::new(),
            storage: SmallVec::new(),
            #[cfg(feature = "cudarc")]
            buffers: SmallVec::new(),
            #[cfg(feature = "cudarc")]
            is_tracked: false,
            #[cfg(feature = "cudarc")]
            has_ordered_buffers: false,
        }
    }

    /// Appends an argument.
    ///
    /// # Safety
    ///
    /// For as long as `self` is used, what `argument` borrows stays borrowed, and a value passed
    /// without `&` stays where it is.
    // Inlined, the lengths are constants for a tuple or a chain of `arg`s, which leaves plain stores.
    #[inline(always)]
    pub(crate) unsafe fn push<A: Argument>(&mut self, argument: &mut A) {
        let (spec, size) = (A::SPEC, A::SPEC.layout.size());
        match argument.__in_place() {
            Some(address) if size > 0 => {
                self.slots.push(Slot { spec, bytes: Bytes::InPlace(address) })
            }
            _ => {
                let position = self.storage.len() * size_of::<Word>();
                // The driver reads one byte for an empty C++ struct.
                for _ in 0..size.max(1).div_ceil(size_of::<Word>()) {
                    self.storage.push(Word::new(0));
                }
                for _ in 0..spec.parameter_count {
                    self.slots.push(Slot { spec, bytes: Bytes::Stored(position) });
                }
                // SAFETY: the caller keeps the argument's buffers borrowed for as long as `self` is used.
                unsafe { argument.__write(self, position) };
            }
        }
    }

    /// Copies the bytes of `value` to `position` in the storage.
    #[inline]
    pub(crate) fn write_value<T>(&mut self, position: usize, value: &T) {
        let storage = self.storage.as_mut_slice();
        assert!(position + size_of::<T>() <= size_of_val(storage));
        // SAFETY: the assertion keeps the target within the storage, which `&mut self` keeps from
        // overlapping `value`. It is `MaybeUninit`, so it may take the value's padding.
        unsafe {
            let target = storage.as_mut_ptr().cast::<u8>().add(position);
            target.copy_from_nonoverlapping(ptr::from_ref(value).cast(), size_of::<T>());
        }
    }

    /// The type of each parameter.
    #[inline]
    pub(crate) fn specs(&self) -> impl ExactSizeIterator<Item = &'static Spec> {
        self.slots.iter().map(|slot| slot.spec)
    }

    /// Whether the parameters have exactly these types. Specs are compared by address, and one type
    /// may have several, so `false` does not prove that the types differ.
    #[inline]
    pub(crate) fn has_specs(&self, specs: &[&'static Spec]) -> bool {
        self.slots.len() == specs.len()
            && self.slots.iter().zip(specs).all(|(slot, &spec)| ptr::eq(slot.spec, spec))
    }

    /// The `size` bytes at `offset` in parameter `index`, as an unsigned integer.
    ///
    /// # Safety
    ///
    /// The arguments are still borrowed. `size` is 1, 2, 4, 8 or 16, and those bytes lie in the
    /// parameter and are initialised.
    #[inline]
    pub(crate) unsafe fn read_integer(&self, index: usize, offset: usize, size: usize) -> u128 {
        let bytes = self.bytes(index).wrapping_add(offset);
        // SAFETY: the caller promises `size` initialised bytes there, and each arm reads that many.
        // No read assumes alignment, which a packed struct would not give.
        unsafe {
            // Most are addresses, so they skip the jump table.
            if size == 8 {
                return bytes.cast::<u64>().read_unaligned().into();
            }
            match size {
                1 => bytes.read().into(),
                2 => bytes.cast::<u16>().read_unaligned().into(),
                4 => bytes.cast::<u32>().read_unaligned().into(),
                _ => bytes.cast::<u128>().read_unaligned(),
            }
        }
    }

    /// Where the bytes of parameter `index` are, until `self` is changed or moved.
    #[inline]
    pub(crate) fn bytes(&self, index: usize) -> *const u8 {
        self.slots[index].bytes.address(self.storage.as_ptr())
    }

    /// Fills `parameters` with pointers that are valid until `self` is changed or moved.
    #[inline(always)]
    pub(crate) fn list_parameters(&self, parameters: &mut Parameters) {
        let storage = self.storage.as_ptr();
        // `extend` takes several times as long for a short list.
        for slot in &self.slots {
            parameters.push(slot.bytes.address(storage).cast_mut().cast());
        }
    }
}

#[cfg(feature = "cudarc")]
impl Prepared {
    /// With no call between this and the pushes of a tuple, the compiler knows the lists' lengths.
    #[inline(always)]
    pub(crate) fn with_tracking(is_tracked: bool) -> Self {
        Self { is_tracked, ..Self::new() }
    }

    /// Notes a buffer of the argument that is being pushed, whose address belongs at `position`.
    /// cudarc gives the address only together with a wait, so it is filled in at each launch.
    ///
    /// # Safety
    ///
    /// The buffer stays borrowed, in the way that `handle` borrows it, for as long as `self` is used.
    #[inline(always)]
    pub(super) unsafe fn write_buffer(
        &mut self,
        position: usize,
        layout: &'static Layout,
        handle: Handle<'_>,
    ) {
        // SAFETY: only the lifetime changes. The handle never leaves `self`, and the caller keeps the
        // buffer borrowed for as long as `self` is used.
        let handle = unsafe { std::mem::transmute::<Handle<'_>, Handle<'static>>(handle) };
        let buffer = UsedBuffer {
            handle,
            layout,
            parameter: self.slots.len() - 1,
            position,
            is_tracked: self.is_tracked,
            address: 0,
            order: Order::Unordered,
        };
        self.has_ordered_buffers |= buffer.is_ordered();
        self.buffers.push(buffer);
    }

    #[inline]
    pub(crate) fn buffers(&self) -> &[UsedBuffer] {
        &self.buffers
    }

    #[inline]
    pub(crate) fn extents(&self) -> impl Iterator<Item = Extent> {
        self.buffers.iter().map(|buffer| {
            let (parameter, size) = (buffer.parameter, buffer.handle.size());
            Extent { parameter, offset: self.offset_of(buffer), size }
        })
    }

    #[inline]
    pub(crate) fn buffer_mut(&mut self, index: usize) -> &mut UsedBuffer {
        &mut self.buffers[index]
    }

    /// Calls `address_of` for each buffer, and puts the address where the kernel will find it.
    #[inline(always)]
    pub(crate) fn fill_addresses<E>(
        &mut self,
        mut address_of: impl FnMut(&mut UsedBuffer) -> Result<u64, E>,
    ) -> Result<(), E> {
        let storage = self.storage.as_mut_slice();
        for buffer in &mut self.buffers {
            buffer.address = address_of(buffer)?;
            // Every argument begins at a word, and a pointer in it is aligned.
            storage[buffer.position / size_of::<Word>()] = Word::new(buffer.address);
        }
        Ok(())
    }

    /// The offset of a buffer's address within its parameter.
    pub(crate) fn offset_of(&self, buffer: &UsedBuffer) -> usize {
        match self.slots[buffer.parameter].bytes {
            Bytes::Stored(start) => buffer.position - start,
            Bytes::InPlace(_) => unreachable!("an argument with a buffer is always stored"),
        }
    }
}

impl fmt::Debug for Prepared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.specs().map(|spec| spec.layout.name())).finish()
    }
}
