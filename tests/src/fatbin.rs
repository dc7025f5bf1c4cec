//! Fatbins and archives that nvcc would not write, from parts that it did.

use std::ops::Range;

/// Where an entry's header holds each field.
pub mod field {
    use std::ops::Range;

    pub const KIND: Range<usize> = 0..2;
    pub const HEADER_SIZE: Range<usize> = 4..8;
    pub const PADDED_SIZE: Range<usize> = 8..16;
    pub const COMPRESSED_SIZE: Range<usize> = 16..20;
    pub const SM: Range<usize> = 28..32;
    pub const FLAGS: Range<usize> = 40..48;
    pub const DECOMPRESSED_SIZE: Range<usize> = 56..64;
}

/// An entry's header and payload.
#[derive(Clone, Debug)]
pub struct Entry(Vec<u8>);

impl Entry {
    pub fn ptx(sm: u64, text: &str) -> Self {
        Self::new(1, sm, &[text.as_bytes(), b"\0"].concat())
    }

    pub fn cubin(sm: u64, cubin: &[u8]) -> Self {
        Self::new(2, sm, cubin)
    }

    fn new(kind: u64, sm: u64, payload: &[u8]) -> Self {
        Self([&[0; 64], payload].concat())
            .with(field::KIND, kind)
            .with(field::HEADER_SIZE, 64)
            .with(field::PADDED_SIZE, payload.len() as u64)
            .with(field::SM, sm)
    }

    pub fn is_ptx(&self) -> bool {
        self.0[field::KIND] == [1, 0]
    }

    /// The text of an entry that holds PTX and is not compressed.
    pub fn text(&self) -> &str {
        let header_size = u32::from_le_bytes(self.0[field::HEADER_SIZE].try_into().unwrap());
        str::from_utf8(&self.0[header_size as usize..]).unwrap().trim_end_matches('\0')
    }

    #[must_use]
    pub fn with(mut self, field: Range<usize>, value: u64) -> Self {
        self.0[field.clone()].copy_from_slice(&value.to_le_bytes()[..field.len()]);
        self
    }
}

/// The entries of a sound fatbin.
pub fn entries(fatbin: &[u8]) -> Vec<Entry> {
    let (mut rest, mut entries) = (&fatbin[16..], Vec::new());
    while !rest.is_empty() {
        let number = |field: Range<usize>| {
            rest[field].iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
        };
        let size = number(field::HEADER_SIZE) + number(field::PADDED_SIZE);
        entries.push(Entry(rest.split_off(..size).unwrap().to_vec()));
    }
    entries
}

pub fn fatbin(entries: impl IntoIterator<Item = Entry>) -> Vec<u8> {
    let entries: Vec<u8> = entries.into_iter().flat_map(|entry| entry.0).collect();
    let size = (entries.len() as u64).to_le_bytes();
    [&[0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0], &size, &entries[..]].concat()
}

/// A static library whose members are called `0.o`, `1.o` and so on.
pub fn archive(members: &[&[u8]]) -> Vec<u8> {
    let mut archive = b"!<arch>\n".to_vec();
    for (index, member) in members.iter().enumerate() {
        let (name, size) = (format!("{index}.o/"), member.len());
        archive
            .extend(format!("{name:16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644).bytes());
        archive.extend(*member);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    archive
}
