//! A program's buffers, and each type in which a launch or a copy can borrow them.

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, UnifiedSlice, UnifiedView, UnifiedViewMut};

use crate::program::{LEN, Part};

pub enum Memory {
    Device(CudaSlice<f32>),
    Unified(UnifiedSlice<f32>),
}

pub enum Source<'a> {
    Slice(&'a CudaSlice<f32>),
    View(CudaView<'a, f32>),
    Unified(&'a UnifiedSlice<f32>),
    UnifiedView(UnifiedView<'a, f32>),
}

pub enum Target<'a> {
    Slice(&'a mut CudaSlice<f32>),
    View(CudaViewMut<'a, f32>),
    Unified(&'a mut UnifiedSlice<f32>),
    UnifiedView(UnifiedViewMut<'a, f32>),
}

impl Memory {
    pub fn source(&self, part: Part) -> Source<'_> {
        match (self, part) {
            (Self::Device(slice), Part::Whole) => Source::Slice(slice),
            (Self::Device(slice), _) => Source::View(slice.slice(part.range())),
            (Self::Unified(slice), Part::Whole) => Source::Unified(slice),
            (Self::Unified(slice), _) => Source::UnifiedView(slice.slice(part.range())),
        }
    }

    pub fn target(&mut self, part: Part) -> Target<'_> {
        match (self, part) {
            (Self::Device(slice), Part::Whole) => Target::Slice(slice),
            (Self::Device(slice), _) => Target::View(slice.slice_mut(part.range())),
            (Self::Unified(slice), Part::Whole) => Target::Unified(slice),
            (Self::Unified(slice), _) => Target::UnifiedView(slice.slice_mut(part.range())),
        }
    }

    pub fn halves(&mut self) -> [Target<'_>; 2] {
        match self {
            Self::Device(slice) => <[_; 2]>::from(slice.split_at_mut(LEN / 2)).map(Target::View),
            Self::Unified(slice) => {
                <[_; 2]>::from(slice.split_at_mut(LEN / 2)).map(Target::UnifiedView)
            }
        }
    }
}

impl From<CudaSlice<f32>> for Memory {
    fn from(slice: CudaSlice<f32>) -> Self {
        Self::Device(slice)
    }
}

impl From<UnifiedSlice<f32>> for Memory {
    fn from(slice: UnifiedSlice<f32>) -> Self {
        Self::Unified(slice)
    }
}

/// Evaluates `$body` with `$name` as the `&` of whichever type a `&Source` holds.
macro_rules! with_source {
    ($source:expr, |$name:ident| $body:expr) => {
        match $source {
            &$crate::buffers::Source::Slice($name) => $body,
            $crate::buffers::Source::View($name) => $body,
            &$crate::buffers::Source::Unified($name) => $body,
            $crate::buffers::Source::UnifiedView($name) => $body,
        }
    };
}

/// Evaluates `$body` with `$name` as the `&mut` of whichever type a `&mut Target` holds.
macro_rules! with_target {
    ($target:expr, |$name:ident| $body:expr) => {
        match $target {
            &mut $crate::buffers::Target::Slice(&mut ref mut $name) => $body,
            $crate::buffers::Target::View($name) => $body,
            &mut $crate::buffers::Target::Unified(&mut ref mut $name) => $body,
            $crate::buffers::Target::UnifiedView($name) => $body,
        }
    };
}

/// Evaluates `$body` with `$name` as whichever type a `Memory` holds.
macro_rules! with_owned {
    ($memory:expr, |$name:ident| $body:expr) => {
        match $memory {
            $crate::buffers::Memory::Device($name) => $body,
            $crate::buffers::Memory::Unified($name) => $body,
        }
    };
}

pub(crate) use {with_owned, with_source, with_target};
