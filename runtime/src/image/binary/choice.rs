//! The entry of a fatbin that the driver runs on a device, and the PTX that it was compiled from.

use std::collections::HashMap;

use super::cubin::Cubin;
use super::entry::Entry;
use crate::error::Result;
use crate::image::architecture::Form;
use crate::image::ptx::source;
use crate::image::target::{Device, Runnable};
use crate::image::{Signature, Signatures};

pub(super) struct Choice<'a> {
    pub runs: &'a Entry<'a>,
    module: &'a [Entry<'a>],
}

/// The driver takes the newest cubin that the device can run, and else compiles the newest PTX.
pub(super) fn choose<'a>(module: &'a [Entry<'a>], device: Device) -> Option<Choice<'a>> {
    let newest = |form| {
        let entries = module.iter().filter(|entry| entry.architecture.form == form);
        let usable = entries.filter(|entry| entry.architecture.runs_on(device.sm));
        usable.max_by_key(|entry| entry.architecture)
    };
    let (cubin, ptx) = (newest(Form::Cubin), newest(Form::Ptx));
    let runs = if device.ignores_cubins { ptx.or(cubin) } else { cubin.or(ptx) }?;
    Some(Choice { runs, module })
}

impl<'a> Choice<'a> {
    /// Every entry that [`read`](Self::read) may decompress.
    pub fn entries(&self) -> impl Iterator<Item = &'a Entry<'a>> + use<'a> {
        let runs = self.runs;
        let sources = self.module.iter().filter(move |entry| may_be_source(entry, runs));
        sources.chain([runs])
    }

    pub fn read(&self) -> Result<Runnable> {
        if self.runs.is_ptx() {
            return read_ptx(self.runs);
        }
        let contents = self.runs.contents()?;
        let cubin = Cubin::parse(&contents)?;
        let signatures = cubin.signatures()?;

        // PTX for any other architecture saw another `__CUDA_ARCH__`, so it proves nothing.
        let sm = cubin.source_sm();
        let mut sources = self.module.iter().filter(|entry| may_be_source(entry, self.runs));
        let source = sources.find(|entry| Some(entry.architecture.sm) == sm);
        // The cubin runs even if that PTX is damaged.
        match source.and_then(|entry| read_ptx(entry).ok()) {
            Some(source) => Ok(combine(signatures, source)),
            None => Ok(Runnable { signatures, ptx: None }),
        }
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
    Ok(Runnable { signatures, ptx: Some(source::text(&contents)?.to_owned()) })
}

/// Adds what the PTX shows to the cubin's kernels, unless it turns out not to be their source.
fn combine(mut cubin: Signatures, source: Runnable) -> Runnable {
    let in_ptx: HashMap<&str, &Signature> =
        source.signatures.kernels.iter().map(|kernel| (kernel.mangled_name(), kernel)).collect();
    let is_in_ptx = |kernel: &Signature| {
        let ptx_kernel = in_ptx.get(kernel.mangled_name());
        ptx_kernel
            .is_some_and(|ptx_kernel| ptx_kernel.parameter_sizes() == kernel.parameter_sizes())
    };
    if !cubin.kernels.iter().all(is_in_ptx) {
        return Runnable { signatures: cubin, ptx: None };
    }
    for kernel in &mut cubin.kernels {
        let ptx_kernel = in_ptx[kernel.mangled_name()];
        if ptx_kernel.basis >= kernel.basis {
            // Flags of ptxas can add to the bounds that the PTX declares.
            *kernel = Signature { bounds: kernel.bounds, ..ptx_kernel.clone() };
        }
    }
    let symbols = source.signatures.symbols.into_iter().chain(cubin.symbols);
    cubin.symbols = super::merge::symbols(symbols);
    Runnable { signatures: cubin, ptx: source.ptx }
}
