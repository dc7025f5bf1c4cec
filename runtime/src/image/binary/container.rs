//! Finds the GPU code in a file: a cubin, a fatbin, or a host's ELF object, archive or library.

use object::LittleEndian as LE;
use object::elf::{ELFMAG, EM_CUDA, FileHeader64};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};

use super::cubin::Cubin;
use super::entry::{Encoding, Entry};
use super::{damaged, fatbin};
use crate::error::{Error, Result};
use crate::image::target::{ARCHIVE, THIN_ARCHIVE};

/// Where nvcc puts fatbins. The second holds those of `-dc`, which are still to be linked.
const SECTIONS: [&[u8]; 2] = [b".nv_fatbin\0", b"__nv_relfatbin\0"];

/// The entries of each module in `file`.
pub(super) fn modules(file: &[u8]) -> Result<Vec<Vec<Entry<'_>>>> {
    if file.starts_with(THIN_ARCHIVE) {
        let problem = "the file is a thin archive, which holds only the names of its objects; \
                       give the object files instead";
        return Err(Error::Binary { problem: problem.to_owned() });
    }
    if file.starts_with(ARCHIVE) { in_archive(file) } else { in_object(file) }
}

fn in_archive(file: &[u8]) -> Result<Vec<Vec<Entry<'_>>>> {
    let damaged = |error| damaged("archive", error);
    let mut modules = Vec::new();
    for member in ArchiveFile::parse(file).map_err(damaged)?.members() {
        let member = member.map_err(damaged)?;
        let mut found = in_object(member.data(file).map_err(damaged)?);
        if let Err(Error::Binary { problem }) = &mut found {
            *problem = format!("in `{:.80}`, {problem}", String::from_utf8_lossy(member.name()));
        }
        modules.extend(found?);
    }
    Ok(modules)
}

/// Nothing for a file of another kind, which an archive may well hold.
fn in_object(file: &[u8]) -> Result<Vec<Vec<Entry<'_>>>> {
    if file.starts_with(&fatbin::MAGIC) {
        return fatbin::parse_all(file);
    }
    if !file.starts_with(&ELFMAG) {
        return Ok(Vec::new());
    }
    let header = FileHeader64::<LE>::parse(file).map_err(|_| {
        let problem =
            "the file is cut short, or is not a 64-bit ELF file; build it again with nvcc";
        Error::Binary { problem: problem.to_owned() }
    })?;
    if header.e_machine(LE) != EM_CUDA {
        return in_host_object(header, file);
    }
    let architecture = Cubin::parse(file)?.architecture();
    let entry = Entry { architecture, encoding: Encoding::Plain, stored: file, size: file.len() };
    Ok(vec![vec![entry]])
}

fn in_host_object<'a>(header: &FileHeader64<LE>, file: &'a [u8]) -> Result<Vec<Vec<Entry<'a>>>> {
    let unreadable = |error| damaged("object file", error);
    let sections = header.section_headers(LE, file).map_err(unreadable)?;
    let names = section_names(header, file).map_err(unreadable)?;
    let (mut modules, mut total) = (Vec::new(), 0);
    for section in sections {
        if SECTIONS.iter().any(|name| is_called(section, names, name)) {
            let bytes = section.data(LE, file).map_err(unreadable)?;
            total += bytes.len();
            if total > file.len() {
                return Err(damaged("object file", "its sections overlap"));
            }
            modules.extend(fatbin::parse_all(bytes)?);
        }
    }
    Ok(modules)
}

/// The bytes of the table that holds the sections' names.
pub(super) fn section_names<'a>(
    header: &FileHeader64<LE>,
    file: &'a [u8],
) -> object::Result<&'a [u8]> {
    let sections = header.sections(LE, file)?;
    if sections.is_empty() {
        return Ok(&[]);
    }
    sections.section(header.section_strings_index(LE, file)?)?.data(LE, file)
}

/// Whether `section` is called `name`, which ends in a NUL.
///
/// Unlike a search for the end of each section's name, this takes no longer
/// when the names are huge, as those of C++ templates are.
pub(super) fn is_called(
    section: &impl SectionHeader<Endian = LE>,
    names: &[u8],
    name: &[u8],
) -> bool {
    names.get(section.sh_name(LE) as usize..).is_some_and(|rest| rest.starts_with(name))
}
