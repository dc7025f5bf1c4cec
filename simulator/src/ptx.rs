//! What a driver keeps of a module's kernels.

use std::ops::Range;

use device_repr_ptx::module::{Bounds, Function, Module};
use device_repr_ptx::program::Program;
use device_repr_ptx::{Space, Target};

pub struct Entry {
    pub name: String,
    /// Where each lies, if they are packed as C would.
    pub parameters: Vec<Range<usize>>,
    pub bounds: Bounds,
    pub static_shared: u32,
    /// The number in the file's `.target`.
    pub sm: u32,
}

impl Entry {
    /// `None` if the kernel's body cannot be read.
    pub fn new(module: &Module, kernel: &Function) -> Option<Self> {
        let variables = Program::parse(module, kernel, usize::MAX).ok()?.variables;
        let shared = variables.iter().filter(|(_, variable)| variable.space == Space::Shared);
        let static_shared: usize = shared.map(|(_, variable)| variable.size).sum();
        let mut end = 0_usize;
        let parameters = kernel.parameters.iter().map(|parameter| {
            let start = end.next_multiple_of(parameter.align);
            end = start + parameter.size;
            start..end
        });
        let target = module.target.and_then(|name| name.parse::<Target>().ok());
        Some(Self {
            name: kernel.name.to_owned(),
            parameters: parameters.collect(),
            bounds: kernel.bounds,
            static_shared: static_shared.try_into().ok()?,
            sm: target.map_or(0, |target| target.sm),
        })
    }
}
