//! What a report calls a piece of memory, and an element of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use device_repr::__private::{pointer_at, stops};
use device_repr::Signature;

use crate::address::{self, BLOCK_SPAN, FRAME_SPAN, LOCAL, SHARED};
use crate::code::shared::SharedKind;
use crate::execute::{Grid, Job};
use crate::image::{Image, Pointer};
use crate::memory::REACH;
use crate::memory::history::Namer;

/// What it takes to name a launch's global memory. It outlives the launch, for races between streams.
pub struct Names {
    image: Arc<Image>,
    kernel: String,
    /// For a safe launch, since its checked copy has no types.
    original: Option<Signature>,
    parameters: Vec<Vec<u8>>,
    variables: Arc<BTreeMap<String, u64>>,
}

/// A piece of memory, as the kernel's source knows it.
pub struct Named {
    pub title: String,
    pub piece: Piece,
    /// The address of element 0.
    pub first: u64,
    pub end: u64,
    pub element_bytes: usize,
}

#[derive(Clone, Copy)]
pub enum Piece {
    Buffer,
    Array,
    DynamicArray,
    Frame,
}

impl Piece {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Buffer => "buffer",
            Self::Array | Self::DynamicArray => "array",
            Self::Frame => "frame",
        }
    }
}

impl Named {
    pub fn element(&self, address: u64) -> String {
        let index = (address.wrapping_sub(self.first) as i64).div_euclid(self.element_bytes as i64);
        format!("{} {index}", if self.element_bytes == 1 { "byte" } else { "element" })
    }

    pub fn elements(&self) -> u64 {
        self.end.saturating_sub(self.first) / self.element_bytes as u64
    }
}

impl Names {
    pub fn new(job: &Job) -> Self {
        let (kernel, mut parameters) = (job.launch.kernel.clone(), job.launch.parameters.clone());
        let (original, shared) = parameters.last().and_then(|table| stops::original(table)).unzip();
        // The table of a checked copy is no argument of the user's.
        parameters.pop_if(|_| original.is_some());
        let variables = shared.map_or_else(|| job.variables.clone(), Arc::new);
        Self { image: job.image.clone(), kernel, original, parameters, variables }
    }

    pub fn namer(self: &Arc<Self>, start: u64, len: usize, element_bytes: usize) -> Namer {
        let names = self.clone();
        Arc::new(move |offset| {
            let named = names.allocation(start, len, start + offset as u64, element_bytes);
            [named.title.clone(), named.element(start + offset as u64)]
        })
    }

    /// The allocation at `start`, by the pointer into it that is nearest before `address`.
    pub fn allocation(&self, start: u64, len: usize, address: u64, element_bytes: usize) -> Named {
        let end = start + len as u64;
        let into = self.words().filter(|(word, ..)| (start..=end).contains(word));
        if let Some(found) = into.min_by_key(|&(word, ..)| (word > address, word.abs_diff(address)))
        {
            return Named { end, ..self.argument(found, element_bytes) };
        }
        let title = match self.variables.iter().find(|(_, at)| **at == start) {
            Some((name, _)) => format!("the variable `{}`", self.image.symbol_name(name)),
            None => format!("the buffer at {start:#x}"),
        };
        Named { title, piece: Piece::Buffer, first: start, end, element_bytes }
    }

    /// The null pointer that `address` most likely comes from.
    pub fn null_pointer(&self, address: u64, element_bytes: usize) -> Option<Named> {
        if (address as i64).unsigned_abs() >= REACH {
            return None;
        }
        let zeros: Vec<_> = self.words().filter(|&(word, ..)| word == 0).collect();
        let mut pointers = zeros.clone();
        pointers.retain(|&(_, parameter, offset)| self.pointer(parameter, offset).is_some());
        match (&zeros[..], &pointers[..]) {
            (_, &[only]) | (&[only], _) => Some(self.argument(only, element_bytes)),
            // With no zero among the arguments, it is more likely a pointer that lost its upper half.
            ([], _) if (address as i64).unsigned_abs() >= 1 << 16 => None,
            _ => Some(Named {
                title: "a pointer".to_owned(),
                piece: Piece::Buffer,
                first: 0,
                end: 0,
                element_bytes,
            }),
        }
    }

    /// Each word of the arguments that could be a pointer, with its parameter and its offset.
    fn words(&self) -> impl Iterator<Item = (u64, usize, usize)> {
        self.parameters.iter().enumerate().flat_map(|(parameter, bytes)| {
            let words = bytes.as_chunks().0.iter().enumerate();
            words.map(move |(position, &word)| (u64::from_le_bytes(word), parameter, position * 8))
        })
    }

    fn pointer(&self, parameter: usize, offset: usize) -> Option<Pointer> {
        match &self.original {
            Some(original) => pointer_at(original, parameter, offset),
            None => self.image.pointer(&self.kernel, parameter, offset),
        }
    }

    fn argument(
        &self,
        (first, parameter, offset): (u64, usize, usize),
        element_bytes: usize,
    ) -> Named {
        let pointer = self.pointer(parameter, offset);
        let mut title = format!("argument {}", parameter + 1);
        match pointer.as_ref().map(|pointer| &pointer.name).filter(|name| !name.is_empty()) {
            Some(name) => title += &format!(", `{name}`"),
            None if self.parameters[parameter].len() > 8 => {
                title += &format!(", the pointer at its byte {offset}")
            }
            None => {}
        }
        let typed = pointer.and_then(|pointer| pointer.element_bytes).filter(|&bytes| bytes > 0);
        Named {
            title,
            piece: Piece::Buffer,
            first,
            end: first,
            element_bytes: typed.unwrap_or(element_bytes),
        }
    }
}

impl Grid<'_> {
    /// The memory that a generic `address` is in or near. Without types, its elements have `element_bytes`.
    pub fn name(&self, address: u64, element_bytes: usize) -> Named {
        let named = |title: &str, piece, first, bytes: usize| Named {
            title: title.to_owned(),
            piece,
            first,
            end: first + bytes as u64,
            element_bytes,
        };
        if address::is_in(SHARED, address) {
            let (layout, dynamic) = (&self.job.code.shared, self.job.launch.shared_memory as usize);
            let array = &layout.arrays[layout.nearest(address % BLOCK_SPAN, dynamic)];
            let title = match &array.kind {
                SharedKind::Static { name, .. } => {
                    format!("the shared array `{}`", self.job.image.symbol_name(name))
                }
                SharedKind::Dynamic => "the dynamic shared memory".to_owned(),
                SharedKind::Reserved => "the shared memory that CUDA reserves".to_owned(),
            };
            let piece =
                if array.kind == SharedKind::Dynamic { Piece::DynamicArray } else { Piece::Array };
            return named(
                &title,
                piece,
                address / BLOCK_SPAN * BLOCK_SPAN + array.address,
                layout.bytes_of(array, dynamic),
            );
        }
        if address::is_in(LOCAL, address) {
            let depth = (address.wrapping_sub(LOCAL) / FRAME_SPAN) as usize;
            let title =
                if depth == 0 { "the kernel's arguments" } else { "the thread's local memory" };
            let first = LOCAL.wrapping_add(address::frame(depth % (1 << 20)));
            return Named { element_bytes: 1, ..named(title, Piece::Frame, first, 0) };
        }
        match self.memory.nearest(address) {
            Some(nearest) => {
                self.names.allocation(nearest.address, nearest.len, address, element_bytes)
            }
            None => named("the grid's barrier", Piece::Buffer, address, 0),
        }
    }
}
