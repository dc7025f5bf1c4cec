//! Which architectures a file is built for, and which of its code a device runs.

use super::Signatures;
use super::architecture::Architecture;
use super::ptx::source::Binary;

pub(super) const ARCHIVE: &[u8] = b"!<arch>\n";
pub(super) const THIN_ARCHIVE: &[u8] = b"!<thin>\n";

/// Whether `file` is a cubin, a fatbin, or a host object or library.
pub(crate) fn is_binary(file: &[u8]) -> bool {
    Binary::recognise(file).is_some() || file.starts_with(ARCHIVE) || file.starts_with(THIN_ARCHIVE)
}

/// Whether the binary `file` is a cubin or a fatbin, and no host object or library.
#[cfg(feature = "bindings")]
pub(crate) fn is_loadable(file: &[u8]) -> bool {
    const MACHINE: std::ops::Range<usize> = 0x12..0x14;
    const CUDA: u16 = 190;
    match Binary::recognise(file) {
        Some(Binary::Cubin) => file.get(MACHINE) == Some(&CUDA.to_le_bytes()),
        Some(Binary::Fatbin) => true,
        None => false,
    }
}

/// What decides the driver's choice among a fatbin's entries.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Device {
    /// 86 for compute capability 8.6.
    pub sm: u32,
    /// Whether the environment tells the driver to pass over a fatbin's cubins.
    pub ignores_cubins: bool,
}

impl Device {
    pub fn new((major, minor): (i32, i32)) -> Self {
        let sm = major.saturating_mul(10).saturating_add(minor);
        Self { sm: sm.try_into().unwrap_or(0), ignores_cubins: false }
    }
}

/// The part of a binary that one device runs.
pub(crate) struct Runnable {
    pub signatures: Signatures,
    /// The PTX that this very code was, or will be, compiled from.
    pub ptx: Option<String>,
    pub architecture: Architecture,
    /// The number of that PTX's architecture, whether or not the binary holds it.
    pub source_sm: Option<u32>,
    pub mentions_malloc: bool,
    /// Whether it is known that all code with this `source_sm` has as many parameters. Only
    /// `read_for_driver` looks.
    pub has_sure_counts: bool,
}

/// Whether PTX or a cubin names a function with which a kernel allocates. `new` calls one too.
pub(crate) fn mentions_malloc(code: &[u8]) -> bool {
    // The name ends with a NUL in a cubin, and with a comma where PTX calls it.
    memchr::memmem::find_iter(code, "alloc").any(|at| {
        let (before, after) = (&code[..at], &code[at + "alloc".len()..]);
        (before.ends_with(b"m") || before.ends_with(b"cudaM"))
            && matches!(after.trim_ascii_start(), [0 | b',', ..])
    })
}

/// What a file holds, beside the kernels that were read from it.
#[derive(Clone, Debug, Default)]
pub(super) struct Contents {
    pub architectures: Vec<String>,
    /// The `.target`, if the file is PTX.
    pub ptx_target: Option<Architecture>,
    /// Those of `architectures` that were read for one device. Empty if all were read.
    pub chosen: Vec<String>,
    /// Why each part that was passed over cannot be read.
    pub unread: Vec<String>,
}

impl Contents {
    /// What to tell someone who has asked for a name that is not there.
    pub fn missing_name_note(&self) -> Option<String> {
        if self.architectures.is_empty() {
            return None;
        }
        let mut note = format!("the module was built for {}", self.architectures.join(", "));
        if !self.chosen.is_empty() && self.chosen != self.architectures {
            note += &format!(", and this device runs the code for {}", self.chosen.join(", "));
        }
        note += "; an `#if` on `__CUDA_ARCH__` can leave a name out of an architecture";
        for reason in &self.unread {
            note += &format!("; {reason}");
        }
        Some(note)
    }
}

#[cfg(test)]
mod tests {
    use super::mentions_malloc;

    #[test]
    fn only_the_function_counts_as_malloc() {
        for code in ["call.uni (r), \nmalloc, \n(p);", "call (r), cudaMalloc , (p);", "\0malloc\0"]
        {
            assert!(mentions_malloc(code.as_bytes()), "{code}");
        }
        for code in ["// k f malloc_bytes 1 use_malloc 2", "\0malloc_kernel\0", "tcgen05.alloc,"] {
            assert!(!mentions_malloc(code.as_bytes()), "{code}");
        }
    }
}
