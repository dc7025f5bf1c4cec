//! One build of a module, as it is stored.

use std::borrow::Cow;

use ruzstd::decoding::FrameDecoder;

use super::cubin::Cubin;
use super::damaged;
use crate::error::{Error, Result};
use crate::image::Signatures;
use crate::image::architecture::{Architecture, Form};
use crate::image::ptx::{Ptx, source};

/// An entry of a fatbin, or a cubin on its own.
pub(super) struct Entry<'a> {
    pub architecture: Architecture,
    pub encoding: Encoding,
    pub stored: &'a [u8],
    /// The bytes that `stored` claims to decode to.
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Plain,
    Zstd,
    /// One block, without a frame.
    Lz4,
    /// Another compression, or a vendor's obfuscation.
    Unknown,
}

impl<'a> Entry<'a> {
    pub fn is_ptx(&self) -> bool {
        self.architecture.form == Form::Ptx
    }

    pub fn is_readable(&self) -> bool {
        self.why_unreadable().is_none()
    }

    pub fn why_unreadable(&self) -> Option<String> {
        let reason = match (self.architecture.form, self.encoding) {
            (Form::Lto, _) => "shows no kernels until it is linked, so read the linked file",
            (Form::Other(_), _) | (_, Encoding::Unknown) => {
                "is stored in a way that this release of device-repr does not know; update \
                 device-repr, or build the file again with nvcc's default compression"
            }
            (Form::Cubin | Form::Ptx, _) => return None,
        };
        Some(format!("the code for {} {reason}", self.architecture))
    }

    /// The cubin or the PTX. The caller has checked `size` against the limits.
    pub fn contents(&self) -> Result<Cow<'a, [u8]>> {
        if let Some(problem) = self.why_unreadable() {
            return Err(Error::Binary { problem });
        }
        if self.encoding == Encoding::Plain {
            return Ok(Cow::Borrowed(self.stored));
        }
        let Self { architecture, size, .. } = self;
        let mut contents = bytemuck::try_zeroed_vec(*size).map_err(|()| Error::Binary {
            problem: format!(
                "there is no memory for the {size} bytes of the code for {architecture}; give the \
                 program more, or build the file again if it is damaged"
            ),
        })?;
        let written = if self.encoding == Encoding::Zstd {
            FrameDecoder::new().decode_all(self.stored, &mut contents).ok()
        } else {
            lz4_flex::block::decompress_into(self.stored, &mut contents).ok()
        };
        if written != Some(self.size) {
            let problem =
                format!("the code for {architecture} does not decompress to {size} bytes");
            return Err(damaged("fatbin", problem));
        }
        Ok(Cow::Owned(contents))
    }

    pub fn read(&self) -> Result<Signatures> {
        let contents = self.contents()?;
        if self.is_ptx() {
            return self.read_ptx(&contents);
        }
        Cubin::parse(&contents)?.signatures(self.stored.len())
    }

    /// Reads this entry's `contents`, and names the entry in an error.
    pub fn read_ptx(&self, contents: &[u8]) -> Result<Signatures> {
        let ptx =
            source::text(contents).and_then(|text| Ptx::parse_stored(text, self.stored.len()));
        ptx.and_then(|ptx| Signatures::new(&ptx)).map_err(|error| match error {
            Error::Limit { .. } => error,
            _ => damaged("fatbin", format!("in the code for {}, {error}", self.architecture)),
        })
    }
}
