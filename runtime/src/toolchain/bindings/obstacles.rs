//! Remembers which kernels of a file can be checked. To find that out is to read every instruction,
//! which takes a build script, unoptimised, over half a second for each megabyte of PTX.
//!
//! An entry is one file: a hash of the program, the image, the kernels' names and the rest, and
//! then each kernel's reason, which may be empty, and a NUL. One that is missing or damaged only
//! costs that time.

use std::fs;
use std::path::Path;

use crate::error::Result;
use crate::generate::bindings::checkable::Obstacles;
use crate::image::Signature;
use crate::system::file;
use crate::toolchain::nvcc::cache::{hash, this_program};

/// The obstacles of the `kernels` of `image`, which is the input called `name`. They are kept for the
/// next time in the folder `cache`.
pub(super) fn find(
    name: &Path,
    image: &[u8],
    kernels: &[Signature],
    cache: Option<&Path>,
) -> Result<Obstacles> {
    let Some((folder, program)) = cache.zip(this_program()) else {
        return Obstacles::find(image, kernels, None);
    };
    let entry = folder.join(format!("{:016x}.obstacles", hash(name)));
    let key = hash((program, image, Vec::from_iter(kernels.iter().map(Signature::mangled_name))));
    let seal = |reasons: &str| format!("{:016x}", hash((key, reasons)));
    if let Ok(kept) = fs::read_to_string(&entry)
        && let Some((its_seal, reasons)) = kept.split_at_checked(16)
        && its_seal == seal(reasons)
    {
        let reasons = reasons.split('\0').map(|reason| Some(reason).filter(|why| !why.is_empty()));
        return Ok(Obstacles::given(kernels.iter().zip(reasons)));
    }
    let found = Obstacles::find(image, kernels, None)?;
    let reason = |kernel| found.of(kernel).unwrap_or_default().replace('\0', " ") + "\0";
    let reasons: String = kernels.iter().map(reason).collect();
    let _ = file::write(&entry, (seal(&reasons) + &reasons).as_bytes());
    Ok(found)
}
