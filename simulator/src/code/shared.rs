//! Where a kernel's shared arrays lie. They are as far apart as the addresses allow, so that an index
//! past the end of one does not land in the next.

use device_repr_ptx::Space;
use device_repr_ptx::module::Declaration;
use device_repr_ptx::program::{Owner, Program};

use super::step::Callee;
use crate::address::BLOCK_SPAN;

/// What a device keeps of each block's shared memory for CUDA's own headers.
pub const RESERVED_BYTES: usize = 1024;

pub struct SharedArray {
    pub kind: SharedKind,
    pub address: u64,
    /// Without the dynamic memory.
    pub bytes: usize,
}

#[derive(Clone, PartialEq)]
pub enum SharedKind {
    /// The function that declares it, if one does, and its position there.
    Static {
        name: String,
        owner: Option<(Callee, usize)>,
    },
    /// Every `extern` array.
    Dynamic,
    Reserved,
}

pub struct SharedLayout {
    /// By address.
    pub arrays: Vec<SharedArray>,
    /// The array that the launch's dynamic memory lengthens.
    grows: SharedKind,
}

impl SharedKind {
    pub fn of(function: Callee, variable: usize, owner: Owner, declared: &Declaration) -> Self {
        if declared.is_extern {
            return Self::Dynamic;
        }
        let owner = (owner == Owner::Function).then_some((function, variable));
        Self::Static { name: declared.name.to_owned(), owner }
    }
}

impl SharedLayout {
    pub fn new<'p>(programs: impl Iterator<Item = &'p Program<'p>>) -> Self {
        let (mut arrays, mut align) = (Vec::<SharedArray>::new(), 1024);
        for (function, program) in programs.enumerate() {
            for (variable, (owner, declared)) in program.variables.iter().enumerate() {
                if declared.space == Space::Shared {
                    let kind = SharedKind::of(Callee::new(function), variable, *owner, declared);
                    let bytes = if declared.is_extern { 0 } else { declared.size };
                    align = declared.align.max(align);
                    if arrays.iter().all(|array| array.kind != kind) {
                        arrays.push(SharedArray { kind, address: 0, bytes });
                    }
                }
            }
        }
        // nvcc makes `extern __shared__ float s[1]` a static array, which the dynamic memory follows.
        let grows = if let [only] = &arrays[..] { only.kind.clone() } else { SharedKind::Dynamic };
        arrays.push(SharedArray { kind: SharedKind::Reserved, address: 0, bytes: RESERVED_BYTES });
        arrays.sort_by_key(|array| array.kind == grows);

        let aligned = |bytes: usize| bytes.next_multiple_of(align) as u64;
        let needed: u64 = arrays.iter().map(|array| aligned(array.bytes)).sum();
        let gap = (BLOCK_SPAN / 2).saturating_sub(needed) / arrays.len() as u64;
        let gap = gap - gap % align as u64;
        let mut end = 0;
        for array in &mut arrays {
            array.address = end + gap;
            end = array.address + aligned(array.bytes);
        }
        Self { arrays, grows }
    }

    pub fn address_of(&self, kind: &SharedKind) -> Option<u64> {
        self.arrays.iter().find(|array| array.kind == *kind).map(|array| array.address)
    }

    pub fn static_bytes(&self) -> usize {
        self.arrays.iter().map(|array| array.bytes).sum::<usize>() - RESERVED_BYTES
    }

    /// The size of `array` in a launch with so much dynamic memory.
    pub fn bytes_of(&self, array: &SharedArray, dynamic: usize) -> usize {
        array.bytes + if array.kind == self.grows { dynamic } else { 0 }
    }

    /// The position of the array that is nearest to `address`.
    pub fn nearest(&self, address: u64, dynamic: usize) -> usize {
        let after = self.arrays.partition_point(|array| array.address <= address);
        let Some(before) = after.checked_sub(1) else { return 0 };
        let end = self.arrays[before].address + self.bytes_of(&self.arrays[before], dynamic) as u64;
        match self.arrays.get(after) {
            Some(next) if next.address - address < address.saturating_sub(end) => after,
            _ => before,
        }
    }
}
