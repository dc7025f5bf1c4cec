//! The records in which a cubin describes a kernel to the driver. `cuobjdump -elf` prints them.

use super::damaged;
use crate::error::Result;
use crate::image::ptx::{Declared, Entry, LaunchBounds};

/// The format of a record whose 16-bit value is the length of the bytes that follow it.
const SIZED: u8 = 4;

const MAX_THREADS: u8 = 0x05;
const REQUIRED_THREADS: u8 = 0x10;
const PARAMETER: u8 = 0x17;
const PARAMETER_SPACE: u8 = 0x19;
const CLUSTER: u8 = 0x3d;
/// Replaces every `PARAMETER` of a kernel whose parameters take over 4,352 bytes.
const LARGE_PARAMETER: u8 = 0x45;
const BLOCKS_ARE_CLUSTERS: u8 = 0x5b;

pub(super) struct Record<'a> {
    pub attribute: u8,
    /// The bytes of a sized record, or else the 16-bit value.
    pub value: &'a [u8],
}

/// Splits the next record off `bytes`, unless it is cut short.
pub(super) fn take_record<'a>(bytes: &mut &'a [u8]) -> Option<Record<'a>> {
    let head = bytes.split_off(..4)?;
    let (format, attribute, mut value) = (head[0], head[1], &head[2..]);
    if format == SIZED {
        value = bytes.split_off(..u16::from_le_bytes([value[0], value[1]]).into())?;
    }
    Some(Record { attribute, value })
}

/// The kernel that a `.nv.info` section describes. It shows the sizes of the parameters, and neither
/// their alignments nor their kinds.
pub(super) fn read<'a>(kernel: &'a str, mut bytes: &[u8]) -> Result<Entry<'a>> {
    let damaged = |problem| damaged("cubin", format!("kernel `{kernel:.80}` has {problem}"));
    let (mut parameters, mut bounds) = (Vec::new(), LaunchBounds::default());
    let mut takes_parameters = false;
    while !bytes.is_empty() {
        let record =
            take_record(&mut bytes).ok_or_else(|| damaged("a record that is cut short"))?;
        let words = || three_words(record.value).ok_or_else(|| damaged("a record of a wrong size"));
        match record.attribute {
            MAX_THREADS => bounds.max_block = Some(words()?),
            REQUIRED_THREADS => bounds.required_block = Some(words()?),
            CLUSTER => bounds.cluster = Some(words()?),
            BLOCKS_ARE_CLUSTERS => bounds.grid_counts_clusters = true,
            PARAMETER_SPACE => takes_parameters = record.value.iter().any(|&byte| byte != 0),
            PARAMETER | LARGE_PARAMETER => {
                let [_, place, details] = words()?;
                let ordinal = place & 0xffff;
                let size =
                    if record.attribute == PARAMETER { details >> 18 } else { details & 0xffff };
                if parameters.len() > u16::MAX.into() {
                    return Err(damaged("more parameters than its table can number"));
                }
                parameters.push((ordinal as usize, size as usize));
            }
            _ => {}
        }
    }
    parameters.sort_unstable();
    let has_gap = parameters.iter().enumerate().any(|(index, &(ordinal, _))| index != ordinal);
    // A later toolkit may use yet another record, and its kernels must not seem to take nothing.
    if has_gap || (takes_parameters && parameters.is_empty()) {
        return Err(damaged("parameters that its table leaves out"));
    }
    let parameters = parameters.iter().map(|&(_, size)| Declared::of_size(size)).collect();
    Ok(Entry { symbol: kernel, parameters, bounds })
}

fn three_words(value: &[u8]) -> Option<[u32; 3]> {
    let (&[a, b, c], []) = value.as_chunks() else { return None };
    Some([a, b, c].map(u32::from_le_bytes))
}
