//! A launch keeps the address of each field, which a `DerefMut` could free, or a second borrow
//! invalidate.

use std::ops::{Deref, DerefMut};

struct Inner {
    n: u32,
}

struct Outer(Box<Inner>);

impl Deref for Outer {
    type Target = Inner;

    fn deref(&self) -> &Inner {
        &self.0
    }
}

impl DerefMut for Outer {
    fn deref_mut(&mut self) -> &mut Inner {
        &mut self.0
    }
}

device_repr::bindings::arguments!(Outer { n: u32 });

struct Boxed {
    n: Box<u32>,
}

device_repr::bindings::arguments!(Boxed { n: u32 });

device_repr::bindings::arguments!(Inner { n: u32, n: u32 });

fn main() {}
