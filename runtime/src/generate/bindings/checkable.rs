//! Which of a file's kernels can have a safe launch, as far as that is known without a device.

use std::collections::HashMap;

use device_repr_ptx::module::Module;

use crate::bounds::Checkable;
use crate::error::Result;
use crate::image::ptx::source;
use crate::image::target::{Device, is_binary};
use crate::image::{Signature, binary};
use crate::system::parallel;

/// A thread is started for each of so many bytes of PTX, so a small file starts none.
const BYTES_PER_THREAD: usize = 1 << 20;

/// What keeps each kernel of a file from a safe launch, by its name in the PTX.
#[derive(Debug, Default)]
pub struct Obstacles(HashMap<String, Option<String>>);

impl Obstacles {
    /// Reads the `kernels` of `image`: in the PTX of the code that a device of this compute
    /// capability runs, or else in all the PTX that it has.
    pub fn find(
        image: &[u8],
        kernels: &[Signature],
        compute_capability: Option<(i32, i32)>,
    ) -> Result<Self> {
        let mut found = Self::default();
        let mut add = |ptx: &[u8]| found.add(source::text(ptx)?, kernels, is_binary(image));
        if !is_binary(image) {
            add(image)?;
        } else if let Some(device) = compute_capability.map(Device::new) {
            binary::read_for(image, device)?.ptx.map_or(Ok(()), |ptx| add(ptx.as_bytes()))?;
        } else {
            binary::each_ptx(image, add)?;
        }
        Ok(found)
    }

    /// What [`of`](Self::of) has said of each kernel before.
    pub(crate) fn given<'a>(
        reasons: impl Iterator<Item = (&'a Signature, Option<&'a str>)>,
    ) -> Self {
        let owned = |(kernel, reason): (&Signature, Option<&str>)| {
            (kernel.mangled_name().to_owned(), reason.map(str::to_owned))
        };
        Self(reasons.map(owned).collect())
    }

    fn add(&mut self, ptx: &str, kernels: &[Signature], is_embedded: bool) -> Result<()> {
        let module = Module::parse(ptx)?;
        let place = match module.target {
            Some(target) if is_embedded => format!(" (in the PTX for {target:.20})"),
            _ => String::new(),
        };
        let is_open = |symbol: &&str| {
            module.function(symbol).is_some() && self.0.get(*symbol).is_none_or(Option::is_none)
        };
        let symbols: Vec<_> = kernels.iter().map(Signature::mangled_name).filter(is_open).collect();
        let reasons = parallel::map(ptx.len() / BYTES_PER_THREAD, &symbols, |symbol| {
            Ok(Checkable::read(&module, symbol).err().map(|why| format!("{why}{place}")))
        })?;
        self.0.extend(symbols.into_iter().map(str::to_owned).zip(reasons));
        Ok(())
    }

    /// Why `kernel` has no safe launch, if it has none. It ends a sentence after "since".
    pub fn of(&self, kernel: &Signature) -> Option<&str> {
        const NO_PTX: &str = "the binary does not hold the PTX of its code; build it with `nvcc \
                              -ptx`, or add a `-gencode` with `code=compute_NN` for each architecture";
        self.0.get(kernel.mangled_name()).map_or(Some(NO_PTX), Option::as_deref)
    }
}
