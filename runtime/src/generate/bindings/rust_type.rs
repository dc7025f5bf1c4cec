//! A Rust type as the bindings write it.

use std::fmt;

/// A named type inside any number of arrays and generic types, such as `[Range<f32>; 2]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct RustType {
    /// A path. The arguments of a type of the user's own are a part of it.
    pub core: String,
    /// From the innermost on.
    wrappers: Vec<Wrapper>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Wrapper {
    Array(usize),
    Generic(String),
}

impl RustType {
    pub fn named(path: impl Into<String>) -> Self {
        Self { core: path.into(), wrappers: Vec::new() }
    }

    pub fn void() -> Self {
        Self::named("core::ffi::c_void")
    }

    pub fn in_array(mut self, len: usize) -> Self {
        self.wrappers.push(Wrapper::Array(len));
        self
    }

    pub fn in_generic(mut self, path: &str) -> Self {
        self.wrappers.push(Wrapper::Generic(path.to_owned()));
        self
    }

    /// This type with `new` in place of `old`, if it is `old` or wraps it.
    pub fn replace(&self, old: &Self, new: &str) -> Self {
        match self.wrappers.strip_prefix(&old.wrappers[..]) {
            Some(outer) if self.core == old.core => {
                Self { core: new.to_owned(), wrappers: outer.to_vec() }
            }
            _ => self.clone(),
        }
    }
}

/// `types` without the wrappers that all of them are in: `i32` and `f64` for `[Range<i32>; 2]` and
/// `[Range<f64>; 2]`.
pub(super) fn what_differs(mut types: Vec<RustType>) -> Vec<RustType> {
    while let Some(shared) = types.first().and_then(|first| first.wrappers.last()) {
        let unwrap = |mut ty: RustType| {
            // `void` has no layout, so it cannot be a type argument.
            (ty.wrappers.pop()? == *shared && ty != RustType::void()).then_some(ty)
        };
        let Some(inner) = types.iter().cloned().map(unwrap).collect() else { break };
        types = inner;
    }
    types
}

impl fmt::Display for RustType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.wrappers.iter().fold(self.core.clone(), |inner, wrapper| match wrapper {
            Wrapper::Array(len) => format!("[{inner}; {len}]"),
            Wrapper::Generic(path) => format!("{path}<{inner}>"),
        }))
    }
}
