//! The second pass: writes the flat function again, with its checks.
//!
//! `origins` says which *areas* of `memory` each `access` should be in. `block` checks those that
//! have one area, and `loops` moves such checks out of loops. `search` checks the others, and `wide`
//! the loads that may be partly outside. `strings` guards the calls, and `stops` ends the kernel.
//! `products` keeps the checks from changing how a sum is rounded.
//!
//! # What ptxas may assume
//!
//! A check is worth nothing if ptxas may reason its way past it. This pass and `flat` rule out each
//! such way:
//!
//! - ptxas may give a register that was never written one value in a check, and another after it.
//!   So the copy clears each register that may be read so, and the carry flag.
//! - It may move a local variable into such a register. So the copy hides the frame's address from
//!   it, and the frame stays in memory.
//! - It may work out a generic address's space from its origin, and cut it short. So the copy
//!   compares the whole address, and makes the access in a named space.
//! - It may spill a limit or a return address beside a local array, or into shared memory. So the
//!   copy holds local accesses to the frame, has no call of its own, and keeps no pragma but
//!   `nounroll`.
//! - It may believe `.uni` or a parameter's `.ptr .align`, or use a cache policy as an access's
//!   descriptor. So the copy has none of them.
//! - It may let a thread run on after `__builtin_unreachable`. So the copy has checks wherever that
//!   leads, and ends in a return.
//! - It may read beyond a `.param` or `.const` variable at an address that data decides. So the
//!   copy checks those like any other. A `.const` variable belongs to the original's module, so the
//!   copy reads it as global memory.
//!
//! # What keeps a copy cheap
//!
//! - ptxas starts loads together only if no branch lies between them. So in a block, accesses at
//!   constant distances share a check, and up to eight checks share a branch before the first
//!   access. Where a load of the same block decides the address, the access has a predicate, and
//!   the branch comes later.
//! - A loop that counts is written twice, and one check before it chooses the form without checks.
//!   ptxas then unrolls it as it does the original.
//! - The threads of a loop with barriers or `wgmma` must all run one form. So each counts the
//!   rounds that are surely inside, and checks only after those.
//! - In a kernel without a divergent branch, a warp votes on each stop, so that ptxas keeps its
//!   uniform registers.
//!
//! The copy has at least the original's occupancy, so it takes the same blocks and cooperative
//! grids. Where the checks do not fit in those registers, it spills.

mod access;
mod ahead;
mod block;
mod check;
mod groups;
mod in_step;
mod kernel;
mod loops;
mod memory;
mod origins;
mod products;
mod search;
mod stops;
mod strings;
mod wide;

use std::fmt::Write;

use block::{Plan, write_block};
use device_repr_ptx::analysis::{Effort, FlowGraph, Liveness};
use device_repr_ptx::module::{Bounds, Module};
use device_repr_ptx::program::{Block, Opcode, Program};
use kernel::Kernel;
use loops::write_loop;
pub(super) use memory::Area;
use memory::TABLE;
use stops::Stops;

use super::code::{Code, Listed, emit};
use super::flat::{FRAME, Flat};
use super::record::Key;
use super::{CheckedCopy, Terms, Uncheckable};

/// The bytes of parameters that any device takes, and those from PTX 8.1 and sm_70 on.
const OLD_PARAMETER_SPACE: usize = 4096;
const PARAMETER_SPACE: usize = 32_764;
/// The most statements that a copy may come to.
const MAX_STATEMENTS: usize = 4_000_000;
/// The comments around the statements that clear registers. The simulator leaves those out, since
/// they would hide a variable that the source gives no value.
pub const AROUND_CLEARING: [&str; 2] = ["// $clearing begins", "// $clearing ends"];

pub(super) fn write_copy(flat: &Flat, terms: Terms) -> Result<CheckedCopy, Uncheckable> {
    let module = Module::parse(&flat.text)?;
    let program = Program::parse(&module, &module.functions[0], usize::MAX)?;
    let mut code = Code::default();
    let kernel = &Kernel::new(flat, terms, (&module, &program), &mut code)?;
    // Some of what follows costs the square of the table's size.
    version_for(flat, kernel.memory.table_size())?;
    let stops = write_body(kernel, &mut code)?;
    stops.finish(kernel, &mut code);

    let (memory, table_size) = (&kernel.memory, kernel.memory.table_size());
    let mut ptx = flat.header(version_for(flat, table_size)?) + &flat.shared;
    ptx += &memory.declarations().map_err(|name| {
        Uncheckable::new(format!("the loaded module does not show its variable `{name:.80}`"))
    })?;
    ptx += &strings::declarations(kernel);
    ptx += &flat.signature(Some(format!(".param .align 8 .b8 {TABLE}[{table_size}]")));
    ptx += &directives(flat.bounds, terms.max_registers);
    ptx += &code.finish(&local_declarations(kernel));
    if !flat.lines.is_empty() {
        let is_plain = |c: char| c == ' ' || (c.is_ascii_graphic() && c != '"' && c != '\\');
        let name = flat.file.as_deref().unwrap_or("?").replace(|c| !is_plain(c), "?");
        _ = writeln!(ptx, ".file 1 \"{name}\"");
    }
    let key = Key {
        sites: stops.sites,
        areas: memory.recorded_areas().collect(),
        variables: flat.variables.iter().map(|it| it.symbol.clone()).collect(),
        frame_size: memory.fixed_size(Area::Frame).unwrap_or(0),
        parameter_sizes: flat.parameters.iter().map(|&(size, _)| size).collect(),
        file: flat.file.clone(),
    };
    let shared = memory.in_table.iter().map(|&index| &flat.variables[index]);
    let variables = shared.map(|it| (it.symbol.clone(), it.size)).collect();
    Ok(CheckedCopy {
        ptx,
        variables,
        limits: memory.limits.take(),
        record_words: key.record_words(),
        key,
    })
}

fn write_body<'k>(kernel: &'k Kernel<'k>, code: &mut Code) -> Result<Stops, Uncheckable> {
    clear_what_may_be_unwritten(kernel, code);
    let mut stops = Stops::new(code);
    for (index, range) in kernel.program.blocks.iter().enumerate() {
        code.place(kernel.labels[index]);
        if kernel.is_not_unrolled(range) {
            emit!(code, ".pragma \"nounroll\"");
        }
        if !write_loop(kernel, Block::new(index), code, &mut stops) {
            write_block(kernel, &Plan::new(kernel, range.clone()), code, &mut stops);
        }
        if code.exceeds(MAX_STATEMENTS) {
            return Err(Uncheckable::too_large());
        }
    }
    // No thread runs on into the code that stands aside.
    emit!(code, "ret");
    Ok(stops)
}

/// ptxas may take a register that was never written to have one value in a check, and another in the
/// access after it.
fn clear_what_may_be_unwritten(kernel: &Kernel, code: &mut Code) {
    let (program, effort) = (kernel.program, &mut Effort::default());
    let [before, after] = AROUND_CLEARING;
    code.add_line(before);
    match FlowGraph::of(program, effort).and_then(|graph| Liveness::of(program, &graph, effort)) {
        Ok(liveness) => {
            liveness.at_start(Block::new(0)).iter().for_each(|&it| code.clear(kernel.registers[it]))
        }
        Err(_) => kernel.registers.iter().for_each(|&register| code.clear(register)),
    }
    code.add_line(after);
    if program
        .instructions
        .iter()
        .any(|it| matches!(it.opcode, Opcode::Addc | Opcode::Madc | Opcode::Subc))
    {
        code.compute(32, "add.cc.u32", &[&0, &0]);
    }
}

fn local_declarations(kernel: &Kernel) -> String {
    let frame = kernel.program.variables.iter().find(|(_, it)| it.name == FRAME);
    let all = [
        frame.map(|(_, it)| (FRAME, it.align, it.size)),
        strings::room(&kernel.flat.calls).map(|size| (strings::ARGUMENTS, 8, size)),
        (!kernel.wide.is_empty()).then_some((
            wide::GATHERED,
            16,
            wide::MAX_BYTES as usize + 8 * kernel.wide.len(),
        )),
    ];
    let declare = |(name, align, size)| format!("  .local .align {align} .b8 {name}[{size}];\n");
    all.into_iter().flatten().map(declare).collect()
}

/// The version of PTX that has room for the parameters and a table of `table_size` bytes.
fn version_for(flat: &Flat, table_size: usize) -> Result<(u32, u32), Uncheckable> {
    let size = flat.parameter_bytes() + table_size;
    match (size, if flat.is_for(70) { PARAMETER_SPACE } else { OLD_PARAMETER_SPACE }) {
        (..=OLD_PARAMETER_SPACE, _) => Ok(flat.version),
        (size, limit) if size <= limit => Ok(flat.version.max((8, 1))),
        (size, limit) => Err(Uncheckable::new(format!(
            "its parameters and the sizes of its buffers take {size} bytes, and {} has room for {limit}",
            flat.target
        ))),
    }
}

fn directives(bounds: Bounds, max_registers: Option<u32>) -> String {
    let triple =
        |name, value: Option<[u32; 3]>| value.map(|it| format!(".{name} {}\n", Listed(&it, ", ")));
    let number = |name, value: Option<u32>| value.map(|it| format!(".{name} {it}\n"));
    let flag = |name, is_set: bool| is_set.then(|| format!(".{name}\n"));
    let all = [
        triple("maxntid", bounds.max_block),
        triple("reqntid", bounds.required_block),
        number("minnctapersm", bounds.min_resident_blocks),
        number("maxnreg", max_registers.or(bounds.max_registers)),
        flag("blocksareclusters", bounds.grid_counts_clusters),
        flag("explicitcluster", bounds.needs_cluster),
        triple("reqnctapercluster", bounds.required_cluster),
        number("maxclusterrank", bounds.max_cluster_blocks),
    ];
    all.into_iter().flatten().collect()
}
