//! The tree of DWARF entries, with just the attributes that describe types.

use std::collections::HashMap;

use gimli::{
    AttributeValue, DebugAbbrev, DebugInfo, DebugStr, DwAte, DwTag, EndianSlice, LittleEndian,
    Reader as _,
};

use crate::image::limits;
use crate::image::typed::{Result, Unreadable, damaged};

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// What the demangler calls a namespace that has no name.
const ANONYMOUS: &str = "(anonymous namespace)";

/// Bounds what a damaged file can make us copy for each type.
const MOST_SCOPES: usize = 16;

/// An entry's offset in `.debug_info`, by which others refer to it.
pub(super) type Offset = usize;

#[derive(Default)]
pub(super) struct Entry<'a> {
    pub tag: Option<DwTag>,
    pub name: &'a str,
    pub linkage_name: Option<&'a str>,
    pub ty: Option<Offset>,
    pub size: Option<usize>,
    pub encoding: Option<DwAte>,
    /// A member's offset. `None` for a static member, a virtual base, and some in unions.
    pub location: Option<usize>,
    pub bit_size: Option<usize>,
    /// From the most significant bit of the storage unit. Negative in packed structs.
    pub bit_offset: Option<i64>,
    /// From the start of the struct.
    pub data_bit_offset: Option<usize>,
    pub count: Option<usize>,
    pub value: Option<i128>,
    pub is_declaration: bool,
    pub align: Option<usize>,
    pub line: Option<usize>,
    /// Whether rustc compiled the entry's unit.
    pub is_rust: bool,
    pub parent: Option<Offset>,
    pub children: Vec<Offset>,
}

#[derive(Default)]
pub(super) struct Entries<'a> {
    by_offset: HashMap<Offset, Entry<'a>>,
    /// Functions and variables outside functions, by their names in the PTX.
    pub symbols: HashMap<&'a str, Offset>,
    /// Whether any entry has a type. Line information alone has none.
    pub has_types: bool,
}

impl From<gimli::Error> for Unreadable {
    fn from(error: gimli::Error) -> Self {
        damaged(error)
    }
}

impl<'a> Entries<'a> {
    /// Walks the units by hand: `Dwarf::unit` wants a line table, and PTX has none.
    /// `stored_size` is that of the module in its file.
    pub fn read(
        info: &'a [u8],
        abbrev: &'a [u8],
        strings: &'a [u8],
        stored_size: usize,
    ) -> Result<Self> {
        let mut entries = Self::default();
        let strings = DebugStr::new(strings, LittleEndian);
        let mut units = DebugInfo::new(info, LittleEndian).units();
        let mut work = 0;
        while let Some(unit) = units.next()? {
            work += abbrev.len();
            limits::DEBUG_ENTRIES.check(work)?;
            let abbreviations = unit.abbreviations(&DebugAbbrev::new(abbrev, LittleEndian))?;
            let mut cursor = unit.entries(&abbreviations);
            let mut parents: Vec<(Offset, DwTag)> = Vec::new();
            let mut is_rust = false;
            while let Some(raw) = cursor.next_dfs()? {
                work += 1 + raw.attrs().len() / 16;
                limits::DEBUG_ENTRIES.check(work)?;
                limits::DEBUG_ENTRIES.for_stored(stored_size).check(entries.by_offset.len())?;
                let offset = unit.offset().0 + raw.offset().0;
                parents.truncate(usize::try_from(raw.depth()).unwrap_or(0));
                let mut entry = Entry { tag: Some(raw.tag()), is_rust, ..Entry::default() };
                for attribute in raw.attrs() {
                    entry.add_attribute(attribute, unit.offset().0, &strings);
                }
                is_rust = entry.is_rust;
                entries.insert(offset, entry, parents.last().copied());
                parents.push((offset, raw.tag()));
            }
        }
        Ok(entries)
    }

    fn insert(&mut self, offset: Offset, mut entry: Entry<'a>, parent: Option<(Offset, DwTag)>) {
        let Some((parent, scope)) = parent else {
            return;
        };
        entry.parent = Some(parent);
        self.has_types |= entry.ty.is_some();
        let is_global = matches!(scope, gimli::DW_TAG_compile_unit | gimli::DW_TAG_namespace);
        let is_symbol =
            matches!(entry.tag, Some(gimli::DW_TAG_subprogram | gimli::DW_TAG_variable));
        if is_symbol && is_global && !entry.is_declaration {
            self.symbols.insert(entry.linkage_name.unwrap_or(entry.name), offset);
        }
        if let Some(parent) = self.by_offset.get_mut(&parent) {
            parent.children.push(offset);
        }
        self.by_offset.insert(offset, entry);
    }

    pub fn get(&self, offset: Offset) -> Result<&Entry<'a>> {
        (self.by_offset.get(&offset)).ok_or_else(|| damaged("a reference leads to no entry"))
    }

    /// The namespaces and classes around `entry`, outermost first. nvcc gives none.
    pub fn scope(&self, entry: &Entry) -> Vec<String> {
        let parent = |entry: &Entry| self.by_offset.get(&entry.parent?);
        let outwards = std::iter::successors(parent(entry), |entry| parent(entry));
        let name = |outer: &Entry| match outer.name {
            "" if outer.tag == Some(gimli::DW_TAG_namespace) => Some(ANONYMOUS.to_owned()),
            "" => None,
            name => Some(name.to_owned()),
        };
        let mut scope: Vec<_> = outwards.take(MOST_SCOPES).filter_map(name).collect();
        scope.reverse();
        scope
    }

    pub fn children<'e>(
        &'e self,
        parent: &'e Entry<'a>,
        tags: &'e [DwTag],
    ) -> impl Iterator<Item = &'e Entry<'a>> {
        let children = parent.children.iter().map(|child| &self.by_offset[child]);
        children.filter(|child| child.tag.is_some_and(|tag| tags.contains(&tag)))
    }
}

impl<'a> Entry<'a> {
    fn add_attribute(
        &mut self,
        attribute: &gimli::Attribute<Slice<'a>>,
        unit: Offset,
        strings: &DebugStr<Slice<'a>>,
    ) {
        let value = attribute.raw_value();
        let text = || {
            let bytes = value.string_value(strings)?.slice();
            std::str::from_utf8(bytes).ok().filter(|name| name.len() <= limits::NAME)
        };
        let in_range = |number: u64| Some(number as usize).filter(|&n| n <= limits::TYPE_SIZE);
        let number = || value.udata_value().and_then(in_range);
        match attribute.name() {
            gimli::DW_AT_name => self.name = text().unwrap_or(""),
            gimli::DW_AT_linkage_name | gimli::DW_AT_MIPS_linkage_name => {
                self.linkage_name = text()
            }
            gimli::DW_AT_type => {
                self.ty = match value {
                    AttributeValue::UnitRef(offset) => unit.checked_add(offset.0),
                    AttributeValue::DebugInfoRef(offset) => Some(offset.0),
                    _ => None,
                }
            }
            gimli::DW_AT_byte_size => self.size = number(),
            gimli::DW_AT_encoding => self.encoding = value.u8_value().map(DwAte),
            gimli::DW_AT_data_member_location => {
                self.location = number().or_else(|| constant_offset(value).and_then(in_range));
            }
            gimli::DW_AT_bit_size => self.bit_size = number(),
            gimli::DW_AT_bit_offset => {
                // nvcc writes a negative one as an unsigned number of 64 bits.
                self.bit_offset = value.sdata_value().or(value.udata_value().map(u64::cast_signed));
            }
            gimli::DW_AT_data_bit_offset => self.data_bit_offset = number(),
            gimli::DW_AT_alignment => self.align = number(),
            gimli::DW_AT_decl_line => self.line = number(),
            gimli::DW_AT_language => {
                self.is_rust = value.u16_value() == Some(gimli::DW_LANG_Rust.0);
            }
            gimli::DW_AT_count => self.count = number(),
            gimli::DW_AT_upper_bound => self.count = number().map(|last| last + 1),
            gimli::DW_AT_const_value | gimli::DW_AT_discr_value => {
                let signed = || value.sdata_value().map(i128::from);
                self.value = value.udata_value().map(i128::from).or_else(signed);
            }
            gimli::DW_AT_declaration => self.is_declaration = value != AttributeValue::Flag(false),
            _ => {}
        }
    }
}

/// DWARF 2 gives an offset as the program `DW_OP_plus_uconst N`.
fn constant_offset(value: AttributeValue<Slice>) -> Option<u64> {
    let mut program = value.exprloc_value()?.0;
    if program.read_u8().ok()? != gimli::DW_OP_plus_uconst.0 {
        return None;
    }
    let offset = program.read_uleb128().ok()?;
    if program.is_empty() { Some(offset) } else { None }
}
