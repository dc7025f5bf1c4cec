//! The values that a thread has stored in its local variables. Debug builds keep most things there.

use device_repr_ptx::Space;
use device_repr_ptx::integer::IntegerType;

use super::value::{Kind, Value, Window};
use crate::dry_run::program::Transfer;

/// A value stored when this many are remembered is unknown when it is loaded.
const MAX_CELLS: usize = 256;

/// Every byte outside the cells is unknown. No two cells overlap, and they are in order.
#[derive(Default)]
pub(super) struct Stack {
    cells: Vec<Cell>,
}

struct Cell {
    start: u64,
    end: u64,
    value: Value,
}

impl Stack {
    pub fn clear(&mut self) {
        self.cells.clear();
    }

    /// A store may move every cell.
    pub fn steps_to_store(&self) -> usize {
        6 + self.cells.len() / 16
    }

    pub fn load(&self, start: u64, ty: IntegerType) -> Value {
        let end = start.saturating_add(ty.bytes() as u64);
        let Some(cell) = self.cells.get(self.first_ending_after(start)) else {
            return Value::UNKNOWN;
        };
        if start < cell.start || end > cell.end {
            return Value::UNKNOWN;
        }
        if ty.bits == 64 {
            return cell.value;
        }
        if !cell.value.is_number() {
            return Value::UNKNOWN;
        }
        Value::number(ty.extend(cell.value.bits >> (8 * (start - cell.start))))
    }

    /// Carries out `store`, whose address register holds `address`, as far as it affects the stack.
    pub fn store(&mut self, store: &Transfer, address: Value, value: Value) {
        match address.kind {
            Kind::Within(Window::Stack { .. }) => {
                self.write(address.bits.wrapping_add_signed(store.offset), store.ty, value);
            }
            Kind::Pointer(_) | Kind::Within(_) if store.space == Space::Generic => {}
            // It could be anywhere on the stack.
            _ => self.clear(),
        }
    }

    fn write(&mut self, start: u64, ty: IntegerType, value: Value) {
        let end = start.saturating_add(ty.bytes() as u64);
        let first = self.first_ending_after(start);
        let after = self.cells.partition_point(|cell| cell.start < end);
        self.cells.drain(first..after.max(first));
        if value.kind != Kind::Unknown && self.cells.len() < MAX_CELLS {
            self.cells.insert(first, Cell { start, end, value });
        }
    }

    fn first_ending_after(&self, position: u64) -> usize {
        self.cells.partition_point(|cell| cell.end <= position)
    }
}
