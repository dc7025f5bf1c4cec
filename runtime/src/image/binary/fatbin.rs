//! The headers of a fatbin and of its entries. NVIDIA does not document them; this is what nvcc 11
//! to 13 write.

use device_repr_ptx::Features;
use object::pod::{self, Pod};
use object::{LittleEndian as LE, U16, U32, U64};

use super::damaged;
use super::entry::{Encoding, Entry};
use crate::error::{Error, Result};
use crate::image::architecture::{Architecture, Form};

pub(super) const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const VERSION: u16 = 1;

// An entry's flags.
const OLD_COMPRESSION: u64 = 0x1000;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const SPECIFIC: u64 = 0x10_0000;
const FAMILY: u64 = 0x20_0000;

#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    magic: [u8; 4],
    version: U16<LE>,
    header_size: U16<LE>,
    entries_size: U64<LE>,
}

/// The fixed start of an entry's header. Names and options may follow it.
#[derive(Clone, Copy)]
#[repr(C)]
struct EntryHeader {
    kind: U16<LE>,
    _version: U16<LE>,
    header_size: U32<LE>,
    padded_size: U64<LE>,
    compressed_size: U32<LE>,
    _options_and_code_version: [u8; 8],
    sm: U32<LE>,
    _name: [u8; 8],
    flags: U64<LE>,
    obfuscation_key: U64<LE>,
    decompressed_size: U64<LE>,
}

// SAFETY: it is `repr(C)`, and its fields are integers, each at a multiple of its size. So it has
// no padding, and any bytes are a valid value.
unsafe impl Pod for Header {}
// SAFETY: it is `repr(C)`, and its fields are integers and bytes with no padding between them, so
// any bytes are a valid value.
unsafe impl Pod for EntryHeader {}

const _: () = assert!(size_of::<Header>() == 16 && size_of::<EntryHeader>() == 64);

/// Whether `file` begins as a fatbin in the format that we read.
pub(super) fn is_known_format(file: &[u8]) -> bool {
    file.strip_prefix(&MAGIC).is_some_and(|rest| rest.starts_with(&VERSION.to_le_bytes()))
}

/// The entries of each fatbin in `bytes`. A linker lays them back to back, with zeros between.
pub(super) fn parse_all(mut bytes: &[u8]) -> Result<Vec<Vec<Entry<'_>>>> {
    let mut fatbins = Vec::new();
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        bytes = &bytes[start..];
        fatbins.push(take_fatbin(&mut bytes)?);
    }
    Ok(fatbins)
}

fn take_fatbin<'a>(bytes: &mut &'a [u8]) -> Result<Vec<Entry<'a>>> {
    if !bytes.starts_with(&MAGIC) {
        return Err(damaged("fatbin", "other bytes lie where a fatbin should begin"));
    }
    let header: Header = peek(bytes)?;
    let version = header.version.get(LE);
    if version != VERSION {
        let problem = format!(
            "the fatbin is in format {version}, and this release reads format {VERSION}; update \
             device-repr, or build it again if it is damaged"
        );
        return Err(Error::Binary { problem });
    }
    take_header::<Header>(bytes, header.header_size.get(LE).into())?;
    let mut rest = take(bytes, header.entries_size.get(LE))?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        entries.push(take_entry(&mut rest)?);
    }
    Ok(entries)
}

fn take_entry<'a>(bytes: &mut &'a [u8]) -> Result<Entry<'a>> {
    let header: EntryHeader = peek(bytes)?;
    take_header::<EntryHeader>(bytes, header.header_size.get(LE).into())?;
    let mut stored = take(bytes, header.padded_size.get(LE))?;
    let (encoding, mut size) = (header.encoding(), stored.len());
    if matches!(encoding, Encoding::Zstd | Encoding::Lz4) {
        stored = take(&mut stored, header.compressed_size.get(LE).into())?;
        size = header.decompressed_size.get(LE) as usize;
    }
    Ok(Entry { architecture: header.architecture(), encoding, stored, size })
}

impl EntryHeader {
    fn has(&self, flag: u64) -> bool {
        self.flags.get(LE) & flag != 0
    }

    fn architecture(&self) -> Architecture {
        let form = match self.kind.get(LE) {
            1 => Form::Ptx,
            2 => Form::Cubin,
            8 => Form::Lto,
            kind => Form::Other(kind),
        };
        let features = if self.has(SPECIFIC) {
            Features::Specific
        } else if self.has(FAMILY) {
            Features::Family
        } else {
            Features::Portable
        };
        Architecture { sm: self.sm.get(LE), features, form }
    }

    fn encoding(&self) -> Encoding {
        if self.obfuscation_key.get(LE) != 0 {
            Encoding::Unknown
        } else if self.has(ZSTD) {
            Encoding::Zstd
        } else if self.has(LZ4) {
            Encoding::Lz4
        } else if self.has(OLD_COMPRESSION) || self.decompressed_size.get(LE) != 0 {
            Encoding::Unknown
        } else {
            Encoding::Plain
        }
    }
}

fn peek<T: Pod>(bytes: &[u8]) -> Result<T> {
    let (header, _) =
        pod::from_bytes(bytes).map_err(|()| damaged("fatbin", "a header is cut short"))?;
    Ok(*header)
}

/// Passes a header that begins with a `T` and claims to be `size` bytes.
fn take_header<T>(bytes: &mut &[u8], size: u64) -> Result<()> {
    if size < size_of::<T>() as u64 {
        return Err(damaged("fatbin", format!("a header claims to be only {size} bytes")));
    }
    take(bytes, size).map(drop)
}

fn take<'a>(bytes: &mut &'a [u8], size: u64) -> Result<&'a [u8]> {
    let left = bytes.len();
    bytes.split_off(..size as usize).ok_or_else(|| {
        damaged("fatbin", format!("it is cut short: a part of {size} bytes has only {left}"))
    })
}
