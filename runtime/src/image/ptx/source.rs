//! From a file as it was saved to the text that the parser and the driver see.

use crate::error::{Error, Result};
use crate::image::limits;

/// The kinds of compiled module that the driver loads beside PTX.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Binary {
    Cubin,
    Fatbin,
}

impl Binary {
    pub fn recognise(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x7f, b'E', b'L', b'F', ..] => Some(Self::Cubin),
            [0x50, 0xed, 0x55, 0xba, ..] => Some(Self::Fatbin),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Cubin => "cubin",
            Self::Fatbin => "fatbin",
        }
    }
}

/// The text without a byte order mark or trailing NULs.
pub(crate) fn text(bytes: &[u8]) -> Result<&str> {
    limits::FILE.check(bytes.len())?;
    let not_ptx = |problem| Error::NotPtx { problem };
    if let Some(binary) = Binary::recognise(bytes) {
        let name = binary.name();
        return Err(not_ptx(format!(
            "it is a {name}; give the PTX that it was built from, which `nvcc -ptx` writes"
        )));
    }
    if let Some(problem) = foreign_format(bytes) {
        return Err(not_ptx(problem));
    }
    let text = simdutf8::compat::from_utf8(bytes)
        .map_err(|error| not_ptx(format!("it is not UTF-8 text ({error}); save it as UTF-8")))?;
    if !text.contains('\n') && text.trim_end().contains('\r') {
        return Err(not_ptx("its lines end in a bare CR; save it with LF or CRLF".to_owned()));
    }
    let text = text.trim_start_matches('\u{feff}');
    // Line ends before the first trailing NUL are kept.
    let padding_start = text.trim_end_matches(['\0', '\r', '\n']).len();
    match text[padding_start..].find('\0') {
        Some(first_nul) => Ok(&text[..padding_start + first_nul]),
        None => Ok(text),
    }
}

/// What a file is and what to do, if it is in a well-known format that is not read.
fn foreign_format(bytes: &[u8]) -> Option<String> {
    let name = match bytes {
        [0x1f, 0x8b, ..] => return Some("it is a gzip file; decompress it first".to_owned()),
        [b'M', b'Z', ..] => "Windows program or DLL (PE)",
        // For x86-64, for ARM64, and as `/bigobj` writes it.
        [0x64, 0x86 | 0xaa, ..] | [0, 0, 0xff, 0xff, ..] => "Windows object file (COFF)",
        // Of 32 or 64 bits, and universal.
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => {
            "macOS binary (Mach-O)"
        }
        _ => return None,
    };
    Some(format!(
        "it is a {name}, which device-repr does not read; build the kernels with `nvcc -ptx` or \
         `nvcc -fatbin`, or extract them with `cuobjdump`"
    ))
}

/// [`text`] for the driver, which would stop at a NUL even in a comment.
pub(crate) fn loadable(bytes: &[u8]) -> Result<&str> {
    let text = text(bytes)?;
    match memchr::memchr(0, text.as_bytes()) {
        Some(at) => {
            let problem = "a NUL byte, where the driver would stop; remove it";
            Err(device_repr_ptx::Error::at(text, at, problem).into())
        }
        None => Ok(text),
    }
}

/// The error for text that does not begin with `.version`.
pub(super) fn not_ptx(text: &str) -> Error {
    let is_cuda = ["__global__", "__device__", "#include"].iter().any(|word| text.contains(word));
    let is_path =
        !text.contains('\n') && [".ptx", ".cubin", ".fatbin"].iter().any(|e| text.ends_with(e));
    let problem = if text.trim().is_empty() {
        "it is empty; check the step that writes it"
    } else if is_cuda {
        "it is CUDA C++ source; compile it with `nvcc -ptx` or NVRTC"
    } else if is_path {
        "it is a file's name; pass the file's contents"
    } else {
        "it does not begin with `.version`; pass what `nvcc -ptx` writes"
    };
    Error::NotPtx { problem: problem.to_owned() }
}
