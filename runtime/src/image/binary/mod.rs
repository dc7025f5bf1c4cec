//! Cubins, fatbins, and the host objects and libraries that hold them.
//!
//! A cubin is machine code for one architecture. A fatbin holds one module several times, as
//! cubins and as PTX, and the driver picks one of these entries for its device.
//!
//! NVIDIA documents neither format. The reader follows what the toolkits write, and is tested on
//! cubins from CUDA 11.8 and 13.0, and on fatbins that are plain or compressed with zstd or LZ4. On
//! a GPU, `tests/tests/gpu/binary_oracle.rs` compares the sizes that it reads, and its choice among
//! architectures, with `cuFuncGetParamInfo`.

mod attributes;
mod choice;
mod container;
mod cubin;
mod difference;
mod entry;
mod fatbin;
mod merge;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use choice::Choice;
use entry::Entry;

use super::Signatures;
use super::architecture::Architecture;
use super::limits::{self, Limit};
use super::ptx::source;
use super::target::{Contents, Device, Runnable};
use crate::error::{Error, Result};
use crate::report::Evidence;
use crate::system::parallel;

/// A thread is started for each of so many bytes of a file, so a small one starts none. Nearly all
/// of the time is decompression.
const BYTES_PER_THREAD: usize = 4 << 20;

const ENTRY: Limit = Limit::new(1 << 30, "bytes of one architecture's code; split the module");
/// A file's entries may expand to this many times its size, or to the size of one `ENTRY`.
const EXPANSION: usize = 100;

/// Every kernel and variable of a binary, whichever architectures it is built for.
pub(crate) fn read_all(file: &[u8]) -> Result<Signatures> {
    let modules = container::modules(file)?;
    let readable: Vec<&Entry> = modules.iter().flatten().filter(|e| e.is_readable()).collect();
    if readable.is_empty() {
        return Err(nothing_readable(&modules));
    }
    check_expansion(file, readable.iter().copied())?;
    let tally = Tally::new(file);
    let mut read =
        parallel::map(file.len() / BYTES_PER_THREAD, &readable, |entry| tally.add(entry.read()?))?
            .into_iter();

    let mut merged = Vec::new();
    for module in &modules {
        let entries = module.iter().filter(|entry| entry.is_readable());
        let builds = entries.map(|entry| entry.architecture).zip(&mut read);
        merged.push(merge::architectures(builds.collect()));
    }
    let mut signatures = merge::modules(merged);
    signatures.contents = contents(&modules);
    Ok(signatures)
}

/// The code that the driver runs on `device`.
pub(crate) fn read_for(file: &[u8], device: Device) -> Result<Runnable> {
    let modules = container::modules(file)?;
    read_chosen(file, &modules, &choices(&modules, device), device)
}

/// [`read_for`], of one cubin or fatbin that the driver is about to load. The outer error says that the
/// driver could crash on a fatbin, and the inner one only that we cannot read the file.
pub(crate) fn read_for_driver(file: &[u8], device: Device) -> Result<Result<Runnable>> {
    // A later format is for the driver to judge, and the caller has checked a cubin.
    let must_check = fatbin::is_known_format(file);
    let modules = match container::modules(file) {
        Err(error) if !must_check => return Ok(Err(error)),
        modules => modules?,
    };
    let mut choices = choices(&modules, device);
    if let [Choice { runs, contents, .. }] = &mut choices[..]
        && must_check
        && runs.is_readable()
        && !runs.is_ptx()
    {
        check_expansion(file, [*runs].into_iter())?;
        super::structure::check(contents.insert(runs.contents()?)).map_err(|problem| {
            damaged(&format!("fatbin's code for {}", runs.architecture), problem)
        })?;
    }
    Ok(read_chosen(file, &modules, &choices, device).map(|mut read| {
        let others = choices[0].look_alikes(device, &read);
        read.has_sure_counts = have_no_more_parameters(file, &others, &read.signatures);
        read
    }))
}

/// The entry that `device` runs of each module that has one.
fn choices<'a>(modules: &'a [Vec<Entry>], device: Device) -> Vec<Choice<'a>> {
    let mut choices: Vec<_> = modules.iter().filter_map(|m| choice::choose(m, device)).collect();
    // A library's other modules are still of use. If there are none, reading says what is wrong.
    if choices.iter().any(|choice| choice.runs.is_readable()) {
        choices.retain(|choice| choice.runs.is_readable());
    }
    choices
}

fn read_chosen(
    file: &[u8],
    modules: &[Vec<Entry>],
    choices: &[Choice],
    device: Device,
) -> Result<Runnable> {
    let mut contents = contents(modules);
    if choices.is_empty() {
        let problem = format!(
            "the binary has no cubin or PTX that runs on sm_{}, since it was built for {}; add a \
             `-gencode` for that architecture",
            device.sm,
            contents.architectures.join(", ")
        );
        return Err(Error::Binary { problem });
    }
    check_expansion(file, choices.iter().flat_map(Choice::entries))?;
    contents.chosen = names(choices.iter().map(|choice| choice.runs.architecture));

    let tally = Tally::new(file);
    let mut read = parallel::map(file.len() / BYTES_PER_THREAD, choices, |choice| {
        let runnable = choice.read()?;
        // The PTX of a library's many modules is no one module's.
        let ptx = runnable.ptx.filter(|_| choices.len() == 1);
        Ok(Runnable { signatures: tally.add(runnable.signatures)?, ptx, ..runnable })
    })?;
    let first = read.remove(0);
    let others = read.into_iter().map(|runnable| runnable.signatures);
    let mut signatures = merge::modules([first.signatures].into_iter().chain(others).collect());
    signatures.contents = contents;
    Ok(Runnable { signatures, ..first })
}

/// Whether all the `others` can be read, and give no kernel more parameters than `read` does.
fn have_no_more_parameters(file: &[u8], others: &[&Entry], read: &Signatures) -> bool {
    let counts = read.kernels.iter().map(|kernel| (&kernel.symbol, kernel.parameters.len()));
    let counts: HashMap<_, _> = counts.collect();
    let has_no_more = |kernel: &super::Signature| {
        counts.get(&kernel.symbol).is_none_or(|&count| kernel.parameters.len() <= count)
    };
    let agrees =
        |entry: &&Entry| entry.read().is_ok_and(|other| other.kernels.iter().all(has_no_more));
    check_expansion(file, others.iter().copied()).is_ok() && others.iter().all(agrees)
}

/// The PTX that comes nearest to what `device` runs of a cubin or a fatbin: the source of that
/// code, or else the newest PTX that the device could compile, or else the oldest.
pub(crate) fn ptx_to_run(file: &[u8], device: Device) -> Result<Option<String>> {
    if let Ok(Runnable { ptx: Some(source), .. }) = read_for(file, device) {
        return Ok(Some(source));
    }
    let modules = container::modules(file)?;
    let entries = modules.iter().flatten().filter(|entry| entry.is_ptx());
    let usable = entries.clone().filter(|entry| entry.architecture.runs_on(device.sm));
    let newest = usable.rev().max_by_key(|entry| entry.architecture);
    let Some(entry) = newest.or_else(|| entries.min_by_key(|entry| entry.architecture)) else {
        return Ok(None);
    };
    check_expansion(file, [entry].into_iter())?;
    Ok(Some(source::text(&entry.contents()?)?.to_owned()))
}

/// Calls `visit` with each PTX file that a binary embeds.
pub(crate) fn each_ptx(file: &[u8], mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let modules = container::modules(file)?;
    let entries = modules.iter().flatten().filter(|entry| entry.is_ptx() && entry.is_readable());
    check_expansion(file, entries.clone())?;
    for entry in entries {
        visit(&entry.contents()?)?;
    }
    Ok(())
}

fn contents(modules: &[Vec<Entry>]) -> Contents {
    let entries = modules.iter().flatten();
    let unread: BTreeSet<String> = entries.clone().filter_map(Entry::why_unreadable).collect();
    Contents {
        architectures: names(entries.map(|entry| entry.architecture)),
        unread: unread.into_iter().collect(),
        ..Contents::default()
    }
}

/// Each name once, oldest first.
fn names(architectures: impl Iterator<Item = Architecture>) -> Vec<String> {
    architectures.collect::<BTreeSet<_>>().iter().map(Architecture::to_string).collect()
}

/// Refuses a file that claims to expand too far, before any of it is decompressed.
fn check_expansion<'a>(file: &[u8], entries: impl Iterator<Item = &'a Entry<'a>>) -> Result<()> {
    let mut total = 0_usize;
    for entry in entries {
        ENTRY.check(entry.size)?;
        total = total.saturating_add(entry.size);
    }
    Limit::new(ENTRY.most.max(file.len() * EXPANSION), "bytes of decompressed code; split the file")
        .check(total)
}

/// Counts the kernels, variables and types of all entries, which are in memory at once.
struct Tally {
    symbols: AtomicUsize,
    most_symbols: Limit,
    types: AtomicUsize,
    most_types: Limit,
}

impl Tally {
    fn new(file: &[u8]) -> Self {
        // A compiler's output takes several bytes for each type or field, even when compressed.
        let most = limits::TYPES.most.max(file.len());
        let most_types = Limit::new(most, "types and fields in a binary; split the file");
        let most_symbols = limits::SYMBOLS.for_stored(file.len());
        Self { symbols: AtomicUsize::new(0), most_symbols, types: AtomicUsize::new(0), most_types }
    }

    fn add(&self, signatures: Signatures) -> Result<Signatures> {
        let Signatures { kernels, symbols, .. } = &signatures;
        let parameters: usize = kernels.iter().map(|kernel| kernel.parameters.len()).sum();
        let symbols = kernels.len() + symbols.len() + parameters / limits::PARAMETERS_PER_SYMBOL;
        self.most_symbols.check(self.symbols.fetch_add(symbols, Ordering::Relaxed) + symbols)?;
        let types = count_types(&signatures);
        self.most_types.check(self.types.fetch_add(types, Ordering::Relaxed) + types)?;
        Ok(signatures)
    }
}

/// The types, fields and enumerators that `signatures` keeps. Those that are shared count once.
fn count_types(signatures: &Signatures) -> usize {
    let of_kernels = signatures.kernels.iter().map(|kernel| &kernel.types);
    let typed = signatures.symbols.iter().filter(|symbol| symbol.evidence() == Evidence::Typed);
    let mut seen = HashSet::new();
    let graphs = of_kernels.chain(typed.map(|symbol| &symbol.types));
    let distinct = graphs.filter(|types| seen.insert(Arc::as_ptr(types)));
    // Every graph begins with `void`, even that of a file without types.
    distinct.flat_map(|types| &types.nodes()[1..]).map(|node| 1 + node.shape.part_count()).sum()
}

fn nothing_readable(modules: &[Vec<Entry>]) -> Error {
    let reasons = contents(modules).unread;
    let problem = if reasons.is_empty() {
        "the file holds no GPU code; give one that nvcc has compiled from CUDA source".to_owned()
    } else {
        format!("nothing in the binary can be read: {}", reasons.join("; "))
    };
    Error::Binary { problem }
}

fn damaged(what: &str, problem: impl std::fmt::Display) -> Error {
    let problem = format!("the {what} is damaged ({problem}); build or copy it again");
    Error::Binary { problem }
}
