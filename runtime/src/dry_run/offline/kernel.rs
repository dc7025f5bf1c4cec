//! Finds the PTX of the kernel that is to be tried.

use crate::dry_run::body::{Bodies, Body};
use crate::error::{Error, Result};
use crate::image::architecture::Architecture;
use crate::image::ptx::{Ptx, source};
use crate::image::target::{Device, Runnable};
use crate::image::{Signature, Signatures, binary, target};

pub(super) fn read(image: &[u8], kernel: &str) -> Result<(Signature, Body)> {
    if !target::is_binary(image) {
        return read_ptx(image, kernel);
    }
    let signatures = Signatures::from_image(image)?;
    let symbol = signatures.kernel(kernel)?.mangled_name();
    let mut found = None;
    binary::each_ptx(image, |ptx| {
        if found.is_none() {
            let parsed = Ptx::parse(source::text(ptx)?)?;
            if parsed.positions.contains_key(symbol) {
                found = Some((ptx.to_vec(), parsed.target.and_then(Architecture::of_ptx)));
            }
        }
        Ok(())
    })?;
    let (first, target) = found.ok_or_else(|| Error::DryRun {
        problem: format!(
            "the binary has only machine code for `{kernel}`, and a dry run needs PTX; add a \
             `-gencode` with `code=compute_NN`, or give what `nvcc -ptx` writes"
        ),
    })?;
    if let Some(target) = target
        && let Ok(Runnable { ptx: Some(ptx), source_sm, .. }) =
            binary::read_for(image, Device { sm: target.sm, ignores_cubins: false })
        && source_sm == Some(target.sm)
        && let Ok(runs) = read_ptx(ptx.as_bytes(), symbol)
    {
        return Ok(runs);
    }
    read_ptx(&first, symbol)
}

fn read_ptx(ptx: &[u8], kernel: &str) -> Result<(Signature, Body)> {
    let text = source::text(ptx)?;
    let signature = Signatures::from_ptx(text)?.kernel(kernel)?.clone();
    let body = Bodies::of(text).body(signature.mangled_name());
    Ok((signature, body))
}
