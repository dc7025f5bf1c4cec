//! The entry of a fatbin that the driver runs on a device, and the PTX that it was compiled from.

use std::borrow::Cow;
use std::collections::HashMap;

use super::cubin::Cubin;
use super::entry::Entry;
use crate::error::Result;
use crate::image::architecture::Form;
use crate::image::ptx::source;
use crate::image::target::{Device, Runnable, mentions_malloc};
use crate::image::{Signature, Signatures};

pub(super) struct Choice<'a> {
    pub runs: &'a Entry<'a>,
    module: &'a [Entry<'a>],
    /// The contents of `runs`, if they have been decompressed already.
    pub contents: Option<Cow<'a, [u8]>>,
}

/// The driver takes the newest cubin that the device can run, and else compiles the newest PTX.
pub(super) fn choose<'a>(module: &'a [Entry<'a>], device: Device) -> Option<Choice<'a>> {
    let newest = |form| {
        let entries = module.iter().filter(|entry| entry.architecture.form == form);
        let usable = entries.filter(|entry| entry.architecture.runs_on(device.sm));
        // Of equal entries the driver takes the first, and `max_by_key` the last.
        usable.rev().max_by_key(|entry| entry.architecture)
    };
    let (cubin, ptx) = (newest(Form::Cubin), newest(Form::Ptx));
    let runs = if device.ignores_cubins { ptx.or(cubin) } else { cubin.or(ptx) }?;
    Some(Choice { runs, module, contents: None })
}

impl<'a> Choice<'a> {
    /// Every entry that [`read`](Self::read) may decompress.
    pub fn entries(&self) -> impl Iterator<Item = &'a Entry<'a>> + use<'a> {
        let runs = self.runs;
        let sources = self.module.iter().filter(move |entry| may_be_source(entry, runs));
        sources.chain([runs])
    }

    /// The other entries that the device could run, and that the driver might report as it does `read`.
    /// It gives only the number of a function's source, so `sm_90` for `sm_90a` too.
    pub fn look_alikes(&self, device: Device, read: &Runnable) -> Vec<&'a Entry<'a>> {
        let sm = read.source_sm.unwrap_or(0);
        // `read` has the PTX only if that has been found to agree.
        let compared = [Some(self.runs), read.ptx.as_ref().and_then(|_| self.source(sm))];
        let is_alike = |entry: &&Entry| {
            let may_have_source = match entry.architecture.form {
                Form::Ptx => entry.architecture.sm == sm,
                Form::Cubin | Form::Other(_) => entry.architecture.sm >= sm,
                Form::Lto => false,
            };
            let is_compared = compared.iter().flatten().any(|known| std::ptr::eq(*known, *entry));
            may_have_source && !is_compared && entry.architecture.runs_on(device.sm)
        };
        self.module.iter().filter(is_alike).collect()
    }

    pub fn read(&self) -> Result<Runnable> {
        if self.runs.is_ptx() {
            return read_ptx(self.runs);
        }
        let contents = match &self.contents {
            Some(contents) => contents,
            None => &self.runs.contents()?,
        };
        let cubin = Cubin::parse(contents)?;
        let mut runnable = Runnable {
            signatures: cubin.signatures(self.runs.stored.len())?,
            ptx: None,
            architecture: self.runs.architecture,
            source_sm: cubin.source_sm(),
            mentions_malloc: mentions_malloc(contents),
            has_sure_counts: false,
        };
        // The cubin runs even if its PTX is damaged.
        if let Some(source) = runnable.source_sm.and_then(|sm| self.source(sm))
            && let Ok(source) = read_ptx(source)
            && add_source(&mut runnable.signatures, source.signatures)
        {
            (runnable.ptx, runnable.mentions_malloc) = (source.ptx, source.mentions_malloc);
        }
        Ok(runnable)
    }

    /// The PTX for `sm` that the cubin was compiled from. Any other saw another `__CUDA_ARCH__`, so it
    /// proves nothing.
    fn source(&self, sm: u32) -> Option<&'a Entry<'a>> {
        let is_for_sm = |entry: &&Entry| entry.is_ptx() && entry.architecture.sm == sm;
        // A cubin for `sm_90a` does not say whether it comes from `compute_90a`, as it nearly always
        // does, or from `compute_90`. One `-gencode` puts its cubin before its PTX, so where PTX for
        // `compute_90` comes next, either may be the source.
        let mut later = self.module.iter().skip_while(|entry| !std::ptr::eq(*entry, self.runs));
        let next = later.find(is_for_sm).map(|entry| entry.architecture.features);
        if next.is_some_and(|features| features < self.runs.architecture.features) {
            return None;
        }
        self.module.iter().filter(is_for_sm).find(|entry| may_be_source(entry, self.runs))
    }
}

/// Whether `entry` is PTX from which the cubin `runs` may have been compiled.
fn may_be_source(entry: &Entry, runs: &Entry) -> bool {
    !runs.is_ptx()
        && entry.is_ptx()
        && entry.is_readable()
        && entry.architecture.features == runs.architecture.features
        && entry.architecture.sm <= runs.architecture.sm
}

fn read_ptx(entry: &Entry) -> Result<Runnable> {
    let contents = entry.contents()?;
    let signatures = entry.read_ptx(&contents)?;
    Ok(Runnable {
        source_sm: signatures.ptx_target().map(|target| target.sm),
        signatures,
        ptx: Some(source::text(&contents)?.to_owned()),
        architecture: entry.architecture,
        mentions_malloc: mentions_malloc(&contents),
        has_sure_counts: false,
    })
}

/// Adds what the PTX shows to the cubin's kernels. Returns `false`, and adds nothing, if it turns out
/// not to be their source.
fn add_source(cubin: &mut Signatures, source: Signatures) -> bool {
    let in_ptx: HashMap<&str, &Signature> =
        source.kernels.iter().map(|kernel| (kernel.mangled_name(), kernel)).collect();
    let is_in_ptx = |kernel: &Signature| {
        let sizes = in_ptx.get(kernel.mangled_name()).map(|found| found.parameter_sizes());
        sizes == Some(kernel.parameter_sizes())
    };
    if !cubin.kernels.iter().all(is_in_ptx) {
        return false;
    }
    for kernel in &mut cubin.kernels {
        let ptx_kernel = in_ptx[kernel.mangled_name()];
        if ptx_kernel.basis >= kernel.basis {
            // Flags of ptxas can add to the bounds that the PTX declares.
            *kernel = Signature { bounds: kernel.bounds, ..ptx_kernel.clone() };
        }
    }
    let symbols = source.symbols.into_iter().chain(std::mem::take(&mut cubin.symbols));
    cubin.symbols = super::merge::symbols(symbols);
    true
}
