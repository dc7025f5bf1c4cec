//! What stands for a buffer without a GPU: a made-up address, with no memory behind it.

use device_repr_core::__private::Borrow;
use device_repr_core::DevicePointer;

use crate::argument::BufferField;
use crate::dry_run::launch::{Buffer, Launch};
use crate::dry_run::machine::value::Place;
use crate::error::{Error, Result};

/// The distance between the addresses that are made up for buffers.
const SPACING: u64 = 1 << 48;
/// The longest buffer. It leaves room to misalign one, and for a pointer to its end.
const MAX_BYTES: u64 = SPACING / 2;

#[derive(Clone, Debug, Default)]
pub(super) struct StandIns(pub Vec<StandIn>);

#[derive(Clone, Copy, Debug)]
pub(super) struct StandIn {
    address: u64,
    bytes: u64,
    element_size: usize,
    borrow: Borrow,
}

impl StandIns {
    pub fn add<T>(&mut self, len: usize, borrow: Borrow) -> DevicePointer<T> {
        let address = (self.0.len() as u64 + 1).wrapping_mul(SPACING);
        let bytes = len.saturating_mul(size_of::<T>()) as u64;
        self.0.push(StandIn { address, bytes, element_size: size_of::<T>(), borrow });
        DevicePointer::from_address(address)
    }

    pub fn misalign(&mut self, address: u64, bytes: u32) -> u64 {
        let moved = address.wrapping_add(bytes.into());
        if let Some(stand_in) = self.0.get_mut(position(address)) {
            stand_in.address = moved;
        }
        moved
    }

    /// A buffer for each address among the arguments that points into a stand-in, or to its end.
    pub fn buffers_in(&self, launch: &Launch) -> Result<Vec<Buffer>> {
        if self.0.iter().any(|stand_in| stand_in.bytes > MAX_BYTES) {
            return Err(Error::Limit { what: "bytes in a buffer", limit: MAX_BYTES as usize });
        }
        let buffer = |(place, pointer): (Place, u64)| {
            let StandIn { address, bytes, element_size, borrow } = self.at(pointer)?;
            let (parameter, offset) = (place.parameter.into(), place.offset.into());
            let is_writable = borrow == Borrow::Mutable;
            Some(Buffer { parameter, offset, address, bytes, element_size, is_writable })
        };
        Ok(launch.possible_addresses().into_iter().filter_map(buffer).collect())
    }

    /// The pointers in one `parameter` that a real launch would have as buffers.
    pub fn fields_in(&self, launch: &Launch, parameter: usize) -> Vec<BufferField> {
        let field = |buffer: &Buffer| {
            let place = Place::new(parameter, buffer.offset).filter(|&at| launch.is_pointer(at))?;
            let ((path, _), borrow) = (launch.field_at(place), self.at(buffer.address)?.borrow);
            // No launch borrows a buffer twice as `&mut`. One that works in place passes addresses.
            let uses = launch.buffers.iter().filter(|other| other.address == buffer.address);
            let is_in_place = borrow == Borrow::Mutable && uses.count() > 1;
            (!is_in_place).then_some(BufferField { offset: buffer.offset, path, borrow })
        };
        launch
            .buffers
            .iter()
            .filter(|buffer| buffer.parameter == parameter)
            .filter_map(field)
            .collect()
    }

    /// Whether `address` is a stand-in's end, and so stands for an empty buffer or view.
    pub fn is_empty_at(&self, address: u64) -> bool {
        self.at(address).is_some_and(|stand_in| address - stand_in.address == stand_in.bytes)
    }

    fn at(&self, address: u64) -> Option<StandIn> {
        let stand_in = *self.0.get(position(address))?;
        (address.wrapping_sub(stand_in.address) <= stand_in.bytes).then_some(stand_in)
    }
}

/// The index of the buffer that `address` was made up for. For any other address it is past the end
/// of the list, or that of a buffer which does not contain the address.
pub(super) fn position(address: u64) -> usize {
    ((address / SPACING) as usize).wrapping_sub(1)
}
