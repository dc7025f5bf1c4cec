//! A module's kernels, each read when it is first needed.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::launch::Launch;
use super::lower::lower;
use super::prepare::prepare;
use super::program::{Program, Unreadable};
use super::syntax::outline::Outline;
use super::trace::Trace;

/// The bodies of the kernels in one PTX file.
pub(crate) struct Bodies {
    text: Box<str>,
    index: OnceLock<Result<Index, Unreadable>>,
}

struct Index {
    outline: Outline,
    bodies: HashMap<String, OnceLock<Body>>,
}

/// One kernel, ready to run, or the reason why it is not. A clone shares the original's memory.
#[derive(Clone)]
pub(crate) struct Body {
    pub(super) program: Result<Arc<Program>, Unreadable>,
}

impl Bodies {
    /// Keeps `text`, as `source::text` gives it, and reads none of it yet.
    pub fn new(text: impl Into<Box<str>>) -> Self {
        Self { text: text.into(), index: OnceLock::new() }
    }

    /// The kernel whose name in the PTX is `symbol`.
    pub fn body(&self, symbol: &str) -> Body {
        let index = match self.index.get_or_init(|| Index::new(&self.text)) {
            Ok(index) => index,
            Err(unreadable) => return Body { program: Err(unreadable.clone()) },
        };
        let Some(body) = index.bodies.get(symbol) else {
            return Body { program: Err(Unreadable::undeclared(symbol)) };
        };
        let read = || {
            let lowered = lower(&self.text, &index.outline, index.outline.kernels[symbol].clone());
            Body { program: lowered.and_then(prepare).map(Arc::new) }
        };
        body.get_or_init(read).clone()
    }
}

impl Index {
    fn new(text: &str) -> Result<Self, Unreadable> {
        let outline = Outline::parse(text)?;
        let bodies = outline.kernels.keys().map(|name| (name.clone(), OnceLock::new())).collect();
        Ok(Self { outline, bodies })
    }
}

impl Body {
    /// Runs the threads of `launch` that seem to reach furthest.
    pub fn trace(&self, launch: &Launch) -> Trace {
        Trace::new(self.clone(), launch)
    }
}

impl fmt::Debug for Bodies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bodies").field("bytes", &self.text.len()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").field("unreadable", &self.program.as_ref().err()).finish()
    }
}
