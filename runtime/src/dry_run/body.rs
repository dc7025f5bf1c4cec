//! A module's kernels, each read when it is first needed.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use device_repr_ptx::module::{Function, Module};

use super::inline::{Inlined, inline};
use super::launch::Launch;
use super::narrow::narrow;
use super::program::{Program, Unreadable};
use super::prune::prune;
use crate::check::geometry::Geometry;

self_cell::self_cell! {
    /// The bodies of the kernels in one PTX file.
    pub(crate) struct Bodies {
        owner: Box<str>,
        #[not_covariant]
        dependent: LazyIndex,
    }
}

type LazyIndex<'a> = OnceLock<Result<Index<'a>, Unreadable>>;

struct Index<'a> {
    module: Module<'a>,
    bodies: HashMap<&'a str, OnceLock<Body>>,
}

/// One kernel, ready to run, or the reason why it is not. A clone shares the original's memory.
#[derive(Clone)]
pub(crate) struct Body {
    pub(super) program: Result<Arc<Program>, Unreadable>,
}

impl Bodies {
    /// Keeps `text`, as `source::text` gives it, and reads none of it yet.
    pub fn of(text: impl Into<Box<str>>) -> Self {
        Self::new(text.into(), |_| OnceLock::new())
    }

    /// Gives `work` the module's declarations, or says why they cannot be read.
    #[cfg(feature = "cudarc")]
    pub fn with_module<T>(&self, work: impl FnOnce(&Module) -> T) -> Result<T, String> {
        self.with_dependent(|text, index| match index.get_or_init(|| Index::new(text)) {
            Ok(index) => Ok(work(&index.module)),
            Err(Unreadable(problem)) => Err(problem.clone()),
        })
    }

    /// The kernel whose name in the PTX is `symbol`.
    pub fn body(&self, symbol: &str) -> Body {
        let body = self.with_dependent(|text, index| {
            let index = index.get_or_init(|| Index::new(text)).as_ref().map_err(Clone::clone)?;
            let (kernel, body) = (index.module.function(symbol).zip(index.bodies.get(symbol)))
                .ok_or_else(|| Unreadable(format!("`{symbol:.80}` is not declared")))?;
            Ok(body.get_or_init(|| Body { program: read(&index.module, kernel) }).clone())
        });
        body.unwrap_or_else(|unreadable| Body { program: Err(unreadable) })
    }
}

impl Body {
    /// A number that two launches have in common if their shapes and the integers that matter are
    /// the same, and seldom otherwise.
    pub fn fingerprint(&self, launch: &Launch) -> u64 {
        let mix = |sum: u64, part: u64| sum.wrapping_mul(1_000_003).wrapping_add(part);
        let Geometry { grid, block, .. } = &launch.geometry;
        let of_geometry = grid.iter().chain(block).map(|&size| size.into()).fold(0, mix);
        let reads = self.program.as_ref().map_or(&[][..], |program| &program.arguments);
        let values = reads.iter().take(64).map(|&(_, read)| launch.read(read));
        values.filter(|value| value.is_number()).map(|value| value.bits).fold(of_geometry, mix)
    }
}

impl<'a> Index<'a> {
    fn new(text: &'a str) -> Result<Self, Unreadable> {
        let module = Module::parse(text)?;
        let kernels = module.functions.iter().filter(|function| function.is_kernel);
        let bodies = kernels.map(|kernel| (kernel.name, OnceLock::new())).collect();
        Ok(Self { module, bodies })
    }
}

fn read(module: &Module, kernel: &Function) -> Result<Arc<Program>, Unreadable> {
    let Inlined { mut program, loads, .. } = inline(module, kernel)?;
    narrow(&mut program, &loads);
    prune(&mut program)?;
    Ok(Arc::new(program))
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").field("unreadable", &self.program.as_ref().err()).finish()
    }
}
