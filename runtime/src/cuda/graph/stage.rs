//! The stream and the views that a recording's closure is given.
//!
//! They are of `CudaContext` values of our own, since a capture cannot wait for the events of the
//! user's buffers, and no stream can wait for an event that a capture has recorded.
//!
//! - The views' value always tracks events. So a stream that uses a view waits for an event of the
//!   capture, and is captured too.
//! - The stream is of that value if the user's tracks. Otherwise, and in an update, it is of one that tracks
//!   only while it has a fork. So cudarc orders streams as it does anywhere, and with one stream it leaves
//!   alone the events of a buffer that was used by mistake.
//!
//! The closure can keep a clone of either, as a cuBLAS handle does. The stage then stays, with the user's
//! context, until a later recording, or the drop of a graph, finds it unused.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtrMut, DriverError};

use super::refusing::Refusing;
use crate::argument::Prepared;
use crate::cuda::driver::stream::SideStream;
use crate::cuda::ordering::Refuser;
use crate::cuda::ordering::private_context::{new_value, start_tracking};
use crate::error::Result;
use crate::report::{Finding, Rule};

/// Every stage that was ever made. Its values can never be dropped, so they are used again.
static SLOTS: Mutex<Vec<Slot>> = Mutex::new(Vec::new());

struct Slot {
    /// One that does not track by itself, and one that does. Any other reference to them is a user's.
    values: [ManuallyDrop<Arc<CudaContext>>; 2],
    /// For as long as somebody does. It keeps the user's context.
    stream: Option<SideStream>,
}

impl Slot {
    fn new(context: &CudaContext) -> Result<Self, DriverError> {
        let values = [new_value(context)?, new_value(context)?];
        start_tracking(&values[1])?;
        let only_reference = |value: Arc<CudaContext>| {
            let (leaked, value) = (Arc::strong_count(&value) - 1, Arc::into_raw(value));
            // SAFETY: the value is new, so its other references are those that the two calls above have
            // leaked, which nothing uses. Ours stays, and keeps the value from being dropped in their place.
            unsafe {
                (0..leaked).for_each(|_| Arc::decrement_strong_count(value));
                ManuallyDrop::new(Arc::from_raw(value))
            }
        };
        Ok(Self { values: values.map(only_reference), stream: None })
    }

    /// `get_mut` looks at both counts at once, which another thread can trade for each other.
    fn is_unused(&mut self) -> bool {
        self.values.iter_mut().all(|value| Arc::get_mut(value).is_some())
    }
}

fn slots() -> MutexGuard<'static, Vec<Slot>> {
    SLOTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Two wrappers of one stream of the driver.
pub(in crate::cuda) struct Stage {
    pub stream: Arc<CudaStream>,
    /// What the views say that they were allocated on.
    pub owner: Arc<CudaStream>,
    // Last, so that the two above have gone.
    _sweep: Sweep,
}

impl Stage {
    /// It makes `context` current.
    pub(super) fn new(context: &Arc<CudaContext>, is_update: bool) -> Result<Self, DriverError> {
        let (side, mut slots) = (SideStream::new(context)?, slots());
        let is_free = |slot: &Slot| slot.stream.is_none() && *slot.values[0] == *context;
        let position = slots.iter().position(is_free).unwrap_or(slots.len());
        if position == slots.len() {
            slots.push(Slot::new(context)?);
        }
        let slot = &mut slots[position];
        let [plain, owner] = slot.values.each_ref().map(|value| {
            // An earlier closure may have left an error, or turned tracking off.
            _ = value.check_err();
            // SAFETY: the value has no buffers, so none lacks its events. The stream is of its driver
            // context, and the slot keeps it until every wrapper has let go of the value.
            unsafe {
                value.enable_event_tracking();
                value.wrap_borrowed_stream(side.cu_stream())
            }
        });
        slot.stream = Some(side);
        // An update needs no order, and is given the user's own buffers, whose events it must not capture.
        let is_tracked = context.is_managing_stream_synchronization() && !is_update;
        let stream = if is_tracked { owner.clone() } else { plain };
        Ok(Self { stream, owner, _sweep: Sweep })
    }

    /// Whether a buffer with this `owner` is a view or a temporary of this stage.
    pub fn has(&self, owner: &CudaStream) -> bool {
        [&self.stream, &self.owner].iter().any(|ours| Arc::ptr_eq(ours.context(), owner.context()))
    }

    /// Takes the errors that cudarc has left in the values.
    pub(super) fn check_err(&self) -> Result<(), DriverError> {
        self.stream.context().check_err().and(self.owner.context().check_err())
    }
}

/// Dropping it frees the slots that nobody uses any more.
pub(super) struct Sweep;

impl Drop for Sweep {
    fn drop(&mut self) {
        let mut slots = slots();
        let take_unused =
            |slot: &mut Slot| if slot.is_unused() { slot.stream.take() } else { None };
        let streams: Vec<_> = slots.iter_mut().filter_map(take_unused).collect();
        // The last reference to a context may go with a stream, which takes long.
        drop((slots, streams));
    }
}

/// Whether a buffer with this `owner` is a view or a temporary of any recording, open or ended.
#[inline]
pub(in crate::cuda) fn is_staged(owner: &CudaStream) -> bool {
    #[cold]
    fn is_in_slot(context: &Arc<CudaContext>) -> bool {
        slots().iter().flat_map(|slot| &slot.values).any(|value| Arc::ptr_eq(value, context))
    }
    // Nearly every user's value is primary, and none of ours is.
    !owner.context().is_primary() && is_in_slot(owner.context())
}

pub(in crate::cuda) const OUTSIDE_RECORDING: &str = "the buffer is a view or a temporary of a graph's \
    recording, and the stream is no part of that recording";

pub(in crate::cuda) const USE_ITS_STREAM: &str =
    "use the stream that the recording's closure is given, or a `fork` of it";

/// Refuses a launch outside any recording if one of its buffers exists only within one.
#[inline(always)]
pub(in crate::cuda) fn refuse_staged(refuser: &impl Refuser, launch: &Prepared) -> Result<()> {
    match launch.buffers().iter().find(|buffer| is_staged(buffer.handle.owner())) {
        None => Ok(()),
        Some(buffer) => {
            let finding = Finding::new(Rule::OutsideRecording, OUTSIDE_RECORDING, USE_ITS_STREAM);
            refuser.act_on(vec![refuser.at_buffer(finding, launch, buffer)])
        }
    }
}

/// Slices of memory that others own. They have events of their own, and free nothing.
pub(in crate::cuda) struct Aliases(Vec<CudaSlice<u8>>);

impl Aliases {
    /// `owner` is being captured, and has to be for as long as the aliases live. If it tracks events,
    /// each alias counts as written at this point of the capture.
    ///
    /// # Safety
    ///
    /// Each range is device memory, and stays so for as long as anything uses its alias outside a capture.
    pub unsafe fn in_capture(
        owner: &Arc<CudaStream>,
        ranges: impl IntoIterator<Item = Range<u64>>,
    ) -> Result<Self> {
        let mut this = Self(Vec::new());
        for Range { start, end } in ranges {
            // SAFETY: the caller vouches for the memory. Any bytes are `u8`s, and `drop` leaks the slice.
            let alias = || unsafe { owner.upgrade_device_ptr(start, (end - start) as usize) };
            // cudarc panics if it cannot make the events, and has no other way to make such a slice.
            this.0.push(catch_unwind(AssertUnwindSafe(alias)).map_err(|_| {
                let cause = "the driver could not make the events of a view";
                Refusing::RECORD.error(cause, "see cudarc's message above for its error")
            })?);
        }
        // The guard records the event.
        this.0.iter_mut().for_each(|alias| _ = alias.device_ptr_mut(owner));
        Ok(this)
    }
}

impl Deref for Aliases {
    type Target = [CudaSlice<u8>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Aliases {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl Drop for Aliases {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|alias| _ = alias.leak());
    }
}
