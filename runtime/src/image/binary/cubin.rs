//! A cubin: an ELF file with the machine code of one architecture.

use std::collections::HashMap;

use device_repr_ptx::Features;
use object::elf::{self, FileHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, SectionIndex};

use super::attributes;
use super::container::{is_called, section_names};
use crate::error::{Error, Result};
use crate::image::architecture::{Architecture, Form};
use crate::image::ptx::{Declared, Ptx};
use crate::image::{Signatures, comment, debug, limits};
use crate::report::Evidence;

/// The type of a `.nv.info` section. That of a kernel links to the kernel's code.
const INFO_SECTION: u32 = 0x7000_0000;
/// In a symbol's `st_other`: the function is a kernel.
const IS_KERNEL: u8 = 0x10;
/// The symbol type of a variable in a cubin that is still to be linked.
const UNLINKED_VARIABLE: u8 = 13;
/// Where `__device__` and `__constant__` variables are.
const VARIABLE_SECTIONS: [&[u8]; 3] = [b".nv.global\0", b".nv.global.init\0", b".nv.constant3\0"];

/// From this ABI on, the header's flags are laid out anew. CUDA 12.8 uses it from sm_100, and
/// CUDA 13 for every architecture.
const NEW_ABI: u8 = 8;
const OLD_SPECIFIC_FLAG: u32 = 0x800;
const NEW_SPECIFIC_FLAG: u32 = 0x8;
/// The record in `.nv.compat` that takes the place of the flag in CUDA 13.
const SPECIFIC_RECORD: u8 = 0x09;

pub(super) struct Cubin<'a> {
    file: &'a [u8],
    header: &'a FileHeader64<LE>,
    sections: SectionTable<'a, FileHeader64<LE>>,
    section_names: &'a [u8],
}

impl<'a> Cubin<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self> {
        let header = FileHeader64::<LE>::parse(file).map_err(damaged)?;
        if header.e_machine(LE) != elf::EM_CUDA {
            return Err(damaged("it is not for a GPU"));
        }
        // Nothing here needs them, but they come last, and so show whether the file is whole.
        header.program_headers(LE, file).map_err(|_| damaged("it is cut short"))?;
        let sections = header.sections(LE, file).map_err(damaged)?;
        let section_names = section_names(header, file).map_err(damaged)?;
        Ok(Self { file, header, sections, section_names })
    }

    /// A cubin does not show `sm_100f`, which runs wherever `sm_100` does.
    pub fn architecture(&self) -> Architecture {
        let flags = self.header.e_flags(LE).0;
        let (sm, is_specific) = if self.has_new_abi() {
            ((flags >> 8) & 0xff, flags & NEW_SPECIFIC_FLAG != 0 || self.has_specific_record())
        } else {
            (flags & 0xff, flags & OLD_SPECIFIC_FLAG != 0)
        };
        let features = if is_specific { Features::Specific } else { Features::Portable };
        Architecture { sm, features, form: Form::Cubin }
    }

    /// The architecture of the PTX that this was compiled from: 80 for `compute_80`.
    pub fn source_sm(&self) -> Option<u32> {
        if !self.has_new_abi() {
            return Some((self.header.e_flags(LE).0 >> 16) & 0xff);
        }
        let section = self.section(b".note.nv.cuinfo\0").or(self.section(b".note.nv.cuver\0"))?;
        let note = section.notes(LE, self.file).ok()??.next().ok()??;
        // The note's own version comes first.
        let &[_, _, low, high] = note.desc().first_chunk()?;
        Some(u16::from_le_bytes([low, high]).into())
    }

    /// `stored_size` is the size before decompression, by which the limits grow.
    pub fn signatures(&self, stored_size: usize) -> Result<Signatures> {
        let (mut module, type_arrays) = self.declarations(stored_size)?;
        let typed = if type_arrays.is_empty() {
            let names = [&b".debug_info\0"[..], b".debug_abbrev\0", b".debug_str\0"];
            let sections = names.map(|name| self.contents(name));
            debug::read_sections(&module, sections, &Default::default())
        } else {
            comment::read_arrays(&mut module, &type_arrays).map(Some)
        };
        Signatures::with_types(&module, typed, Evidence::Sizes)
    }

    /// The kernels and variables, as a `Ptx` so that one code matches both with their types. Then
    /// the contents of the variables that carry our types, of which a linked cubin has several.
    fn declarations(&self, stored_size: usize) -> Result<(Ptx<'a>, Vec<&'a [u8]>)> {
        let symbols = self.sections.symbols(LE, self.file, elf::SHT_SYMTAB).map_err(damaged)?;
        // Even a module without kernels has one.
        if symbols.is_empty() {
            return Err(damaged("it has no symbol table"));
        }
        let mut kernel_infos = self.kernel_infos();
        let (mut module, mut type_arrays) = (Ptx::empty(stored_size), Vec::new());
        let mut budget = Budget(self.file.len());
        for (index, symbol) in symbols.enumerate() {
            let Some(section_index) = symbols.symbol_section(LE, symbol, index).map_err(damaged)?
            else {
                continue;
            };
            let section = self.sections.section(section_index).map_err(damaged)?;
            let is_kernel =
                symbol.st_type() == elf::STT_FUNC && symbol.st_other().0 & IS_KERNEL != 0;
            if !is_kernel && !self.is_variable(symbol, section) {
                continue;
            }
            module.admit(1, 0)?;
            let name = budget.spend(symbols.symbol_name(LE, symbol).map_err(damaged)?)?;
            let name = str::from_utf8(name).map_err(|_| damaged("a name is not UTF-8"))?;
            if is_kernel {
                let info = kernel_infos.remove(&section_index);
                let info =
                    info.ok_or_else(|| damaged(format!("`{name:.80}` has no attributes")))?;
                let info = budget.spend(info.data(LE, self.file).map_err(damaged)?)?;
                let kernel = attributes::read(name, info)?;
                module.admit(0, kernel.parameters.len())?;
                module.positions.insert(name, module.entries.len());
                module.entries.push(kernel);
            } else if comment::is_types_symbol(name) {
                type_arrays.push(budget.spend(self.initial_value(symbol, section)?)?);
            } else {
                module.variables.push((name, Declared::of_size(symbol.st_size(LE) as usize)));
            }
        }
        Ok((module, type_arrays))
    }

    /// The `.nv.info` sections, by the section of the code that each describes.
    fn kernel_infos(&self) -> HashMap<SectionIndex, &'a SectionHeader64<LE>> {
        let infos = self.sections.iter().filter(|section| section.sh_type(LE).0 == INFO_SECTION);
        infos.map(|section| (section.info_link(LE), section)).collect()
    }

    fn is_variable(&self, symbol: &Sym64<LE>, section: &SectionHeader64<LE>) -> bool {
        (symbol.st_type() == elf::STT_OBJECT || symbol.st_type().0 == UNLINKED_VARIABLE)
            && (1..=limits::TYPE_SIZE as u64).contains(&symbol.st_size(LE))
            && VARIABLE_SECTIONS.iter().any(|name| is_called(section, self.section_names, name))
    }

    fn initial_value(&self, symbol: &Sym64<LE>, section: &SectionHeader64<LE>) -> Result<&'a [u8]> {
        let bytes = section.data(LE, self.file).map_err(damaged)?;
        let (start, size) = (symbol.st_value(LE) as usize, symbol.st_size(LE) as usize);
        let value = bytes.get(start..).and_then(|rest| rest.get(..size));
        value.ok_or_else(|| damaged("a variable lies outside its section"))
    }

    fn has_new_abi(&self) -> bool {
        self.header.e_ident.abi_version >= NEW_ABI
    }

    fn has_specific_record(&self) -> bool {
        let mut bytes = self.contents(b".nv.compat\0");
        std::iter::from_fn(|| attributes::take_record(&mut bytes))
            .any(|record| record.attribute == SPECIFIC_RECORD && record.value.first() == Some(&1))
    }

    fn section(&self, name: &[u8]) -> Option<&'a SectionHeader64<LE>> {
        self.sections.iter().find(|section| is_called(*section, self.section_names, name))
    }

    /// Empty where there is no such section.
    fn contents(&self, name: &[u8]) -> &'a [u8] {
        self.section(name).and_then(|section| section.data(LE, self.file).ok()).unwrap_or_default()
    }
}

/// The bytes that may still be read. The parts of a sound file do not overlap, so they add up to
/// less than its size. Without this, many symbols could each lead to the same huge part.
struct Budget(usize);

impl Budget {
    fn spend<'a>(&mut self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        self.0 = self.0.checked_sub(bytes.len()).ok_or_else(|| damaged("its parts overlap"))?;
        Ok(bytes)
    }
}

fn damaged(problem: impl std::fmt::Display) -> Error {
    super::damaged("cubin", problem)
}
