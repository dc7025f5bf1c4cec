//! Whether the parts of a cubin lie where its headers say.
//!
//! The driver takes a cubin without its length, and follows its offsets and indices unchecked. So one
//! bad number crashes the process. This asks only what ELF itself demands, and nothing of what NVIDIA
//! may change, since a cubin that we cannot read must still load.
//!
//! Only the cubin that the driver would run is checked, and finding that in a fatbin takes the
//! feature `binaries`. No reader can vouch for the machine code itself.

const EM_CUDA: usize = 190;
const SECTION_HEADER: usize = 64;
const PROGRAM_HEADER: usize = 56;
const SYMBOL: usize = 24;

// A section's type.
const PROGRAM_BITS: usize = 1;
const SYMBOLS: usize = 2;
const NAMES: usize = 3;
const RELOCATIONS_WITH_ADDENDS: usize = 4;
const NO_BITS: usize = 8;
const RELOCATIONS: usize = 9;
const KERNEL_INFO: usize = 0x7000_0000;

/// In a section's flags.
const IS_CODE: usize = 4;
/// A symbol's type.
const VARIABLE: usize = 1;
/// From here on, the index of a section has a special meaning.
const RESERVED_INDEX: usize = 0xff00;
/// The real index is too large for its field, and is stored elsewhere.
const LARGE_INDEX: usize = 0xffff;

type Checked<T = ()> = Result<T, &'static str>;

struct Section {
    name: usize,
    kind: usize,
    flags: usize,
    offset: usize,
    size: usize,
    link: usize,
    info: usize,
}

/// What is wrong with `cubin`, as a clause.
pub(crate) fn check(cubin: &[u8]) -> Checked {
    const CUT_SHORT: &str = "it is cut short";
    let header = cubin.get(..64).ok_or(CUT_SHORT)?;
    let field = |at, width| number(header, at, width);
    if !header.starts_with(b"\x7fELF\x02\x01") || field(0x12, 2) != EM_CUDA {
        return Err("it is not for a GPU");
    }
    let (programs, sections) = (field(0x38, 2), field(0x3c, 2));
    if field(0x3a, 2) != SECTION_HEADER || (programs > 0 && field(0x36, 2) != PROGRAM_HEADER) {
        return Err("its headers have the wrong size");
    }
    let table = |at, count: usize, size| {
        part(cubin, field(at, 8), count.saturating_mul(size)).ok_or(CUT_SHORT)
    };
    for program in table(0x20, programs, PROGRAM_HEADER)?.chunks(PROGRAM_HEADER) {
        part(cubin, number(program, 8, 8), number(program, 32, 8))
            .ok_or("a segment lies outside the file")?;
    }

    // The first section holds the numbers that are too large for the header.
    let first = Section::new(table(0x28, 1, SECTION_HEADER)?);
    let count = if sections == 0 { first.size } else { sections };
    let names = if field(0x3e, 2) == LARGE_INDEX { first.link } else { field(0x3e, 2) };
    let headers = table(0x28, count, SECTION_HEADER)?.chunks(SECTION_HEADER);
    let file = File { bytes: cubin, sections: headers.map(Section::new).collect() };
    let names = file.names(names)?;
    // Sound tables do not overlap. Otherwise each of many sections could make us walk the whole file.
    let mut budget = cubin.len();
    file.sections.iter().try_for_each(|section| {
        if section.name >= names.len() {
            return Err("a section's name lies outside its table");
        }
        if matches!(section.kind, SYMBOLS | RELOCATIONS | RELOCATIONS_WITH_ADDENDS) {
            budget = budget.checked_sub(section.size).ok_or("its tables overlap")?;
        }
        file.check_section(section)
    })
}

struct File<'a> {
    bytes: &'a [u8],
    sections: Vec<Section>,
}

impl File<'_> {
    fn section(&self, index: usize) -> Checked<&Section> {
        self.sections.get(index).ok_or("it refers to a section that it does not have")
    }

    fn contents(&self, section: &Section) -> Checked<&[u8]> {
        part(self.bytes, section.offset, section.size).ok_or("a section lies outside the file")
    }

    fn names(&self, index: usize) -> Checked<&[u8]> {
        let section = self.section(index)?;
        let names = self.contents(section)?;
        if section.kind == NAMES && names.ends_with(&[0]) {
            Ok(names)
        } else {
            Err("a table of names is not one")
        }
    }

    fn check_section(&self, section: &Section) -> Checked {
        let linked = self.section(section.link)?;
        if section.has_contents() {
            self.contents(section)?;
        }
        match section.kind {
            SYMBOLS => self.check_symbols(self.contents(section)?, self.names(section.link)?),
            RELOCATIONS => self.check_relocations(section, 16, linked),
            RELOCATIONS_WITH_ADDENDS => self.check_relocations(section, 24, linked),
            // These name the code that they belong to. Code has a symbol's index there.
            PROGRAM_BITS | NO_BITS | KERNEL_INFO if section.flags & IS_CODE == 0 => {
                self.section(section.info).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn check_symbols(&self, symbols: &[u8], names: &[u8]) -> Checked {
        for symbol in symbols.chunks_exact(SYMBOL) {
            if number(symbol, 0, 4) >= names.len() {
                return Err("a symbol's name lies outside its table");
            }
            let index = number(symbol, 6, 2);
            if index == 0 || index >= RESERVED_INDEX {
                continue;
            }
            let section = self.section(index)?;
            let end = number(symbol, 8, 8).saturating_add(number(symbol, 16, 8));
            let is_variable = number(symbol, 4, 1) & 0xf == VARIABLE;
            if is_variable && section.kind == PROGRAM_BITS && end > section.size {
                return Err("a variable lies outside its section");
            }
        }
        Ok(())
    }

    fn check_relocations(&self, section: &Section, size: usize, symbols: &Section) -> Checked {
        let target = self.section(section.info)?;
        for relocation in self.contents(section)?.chunks_exact(size) {
            if number(relocation, 0, 8) >= target.size {
                return Err("a relocation lies outside its section");
            }
            if number(relocation, 12, 4) >= symbols.size / SYMBOL {
                return Err("a relocation refers to a symbol that it does not have");
            }
        }
        Ok(())
    }
}

impl Section {
    fn new(header: &[u8]) -> Self {
        let field = |at, width| number(header, at, width);
        Self {
            name: field(0, 4),
            kind: field(4, 4),
            flags: field(8, 8),
            offset: field(24, 8),
            size: field(32, 8),
            link: field(40, 4),
            info: field(44, 4),
        }
    }

    /// Memory that begins as zeros takes no room in the file. NVIDIA has types of its own for that,
    /// whose sections are all writable.
    fn has_contents(&self) -> bool {
        const IS_WRITABLE: usize = 1;
        let is_own_memory = self.kind > KERNEL_INFO && self.flags & IS_WRITABLE != 0;
        self.kind != NO_BITS && !is_own_memory
    }
}

fn part(bytes: &[u8], offset: usize, size: usize) -> Option<&[u8]> {
    bytes.get(offset..)?.get(..size)
}

/// The little-endian number of `width` bytes at `at` in a record that is long enough.
fn number(record: &[u8], at: usize, width: usize) -> usize {
    record[at..at + width].iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}
