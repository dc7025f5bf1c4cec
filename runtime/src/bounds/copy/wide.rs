//! Loads that a compiler may have widened past the end of a buffer.
//!
//! If such a load is not all inside, the thread reads the bytes that are, one by one, and takes the
//! others as zero. It stops where one of those takes effect, which `dry_run::wide_loads` has found.
//! That rule does not follow a lane that an integer mask chooses, so such a lane stays zero.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::Range;

use device_repr_ptx::Space;
use device_repr_ptx::program::{Instruction, Opcode};

use super::access::Access;
use super::kernel::Kernel;
use super::memory::Bytes;
use super::search::{begin, search};
use super::stops::Stops;
use crate::bounds::code::{Code, Reg, Statement, address_text, emit};
use crate::dry_run::wide_loads::WideLoad;

/// The local array in which the bytes are gathered, and the most that a load takes. After those bytes
/// it has each load's last address that was partly outside, which would else take two registers.
pub(super) const GATHERED: &str = "$gathered";
pub(super) const MAX_BYTES: u64 = 32;

pub(super) struct Wide {
    pub load: WideLoad,
    pub size: u64,
    /// A bit for each byte that was outside when the load was last made.
    pub missing: Reg,
    /// Where [`GATHERED`] has its address.
    pub slot: u64,
}

/// Whether `instruction` computes with numbers of 64 bits. A compiler only takes apart a word of that
/// size that it has made of narrower loads.
pub(super) fn takes_whole_words(instruction: &Instruction) -> bool {
    use Opcode::{Add, Div, Mad, Mul, Rem, Sub};

    matches!(instruction.opcode, Add | Div | Mad | Mul | Rem | Sub)
        && instruction.first_type().is_some_and(|ty| ty.bits == 64)
}

pub(super) fn load_in_parts(
    kernel: &Kernel,
    access: &Access,
    wide: &Wide,
    code: &mut Code,
    stops: &mut Stops,
) {
    let (in_parts, size, missing) = (code.label(), wide.size, wide.missing);
    let make = |code: &mut Code, space, address: &dyn Display| {
        code.add(Statement { guard: None, ..access.statement(kernel, space, (address, 0), None) });
    };
    code.clear(missing);
    let (address, done) = begin(kernel, access, code);
    search(
        kernel,
        access,
        code,
        (address, Bytes::Fixed(size)),
        in_parts,
        &|code, space, address| make(code, space, &address),
    );
    code.place(done);

    let interrupted = code.set_aside();
    code.place(in_parts);
    emit!(code, "st.local.b64 [{GATHERED}+{}], {address}", wide.slot);
    gather(kernel, access, wide, address, code);
    stop_if_missing(kernel, access, wide, &wide.load.always, None, (code, stops));
    // The source wants some byte, and a compiler widens only a load that is aligned.
    let rest = code.compute(64, "and.b64", &[&address, &(size - 1)]);
    let fails = code.compute(1, "setp.ne.u64", &[&rest, &0]);
    let fails = code.compute(1, "setp.eq.or.u32", &[&missing, &mask(&(0..size as usize)), &fails]);
    let stop = stops.at_access(kernel, code, &[(access, 0)], address, Bytes::Fixed(size));
    emit!(code, "@{fails} bra {stop}");
    // Only global memory has loads of over 16 bytes, so such a one is made lane by lane.
    let whole =
        Statement { guard: None, ..access.statement(kernel, Space::Local, (GATHERED, 0), None) };
    if size <= 16 {
        code.add(whole);
    } else {
        let instruction = &kernel.program.instructions[access.at];
        let (lanes, bits) =
            (instruction.operands[0].items(), size as usize * 8 / instruction.lanes());
        for (index, lane) in lanes.iter().map(|it| it.symbols().pop()).enumerate() {
            if let Some(lane) = lane {
                emit!(
                    code,
                    "ld.local.b{bits} {}, [{GATHERED}+{}]",
                    kernel.name(lane),
                    index * bits / 8
                );
            }
        }
    }
    emit!(code, "bra {done}");
    code.resume(interrupted);
}

/// Copies each byte that is inside to [`GATHERED`], and notes each other one as missing.
fn gather(kernel: &Kernel, access: &Access, wide: &Wide, start: Reg, code: &mut Code) {
    let (index, gathered, byte) = (code.hold(32, 0), code.hold(64, GATHERED), code.register(32));
    let (again, is_outside, next) = (code.here(), code.label(), code.label());
    emit!(code, ".pragma \"nounroll\"");
    let distance = code.compute(64, "cvt.u64.u32", &[&index]);
    let address = code.compute(64, "add.s64", &[&start, &distance]);
    search(
        kernel,
        access,
        code,
        (address, Bytes::Fixed(1)),
        is_outside,
        &|code, space, address| {
            emit!(code, "ld.{}.u8 {byte}, [{address}]", kernel.space_name(space, Opcode::Ld));
        },
    );
    emit!(code, "bra {next}");
    code.place(is_outside);
    code.clear(byte);
    let bit = code.compute(32, "shl.b32", &[&1, &index]);
    emit!(code, "or.b32 {0}, {0}, {bit}", wide.missing);
    code.place(next);
    let place = code.compute(64, "add.s64", &[&gathered, &distance]);
    emit!(code, "st.local.u8 [{place}], {byte}");
    emit!(code, "add.s32 {index}, {index}, 1");
    let has_more = code.compute(1, "setp.lt.u32", &[&index, &wide.size]);
    emit!(code, "@{has_more} bra {again}");
}

/// Stops the thread if the instruction `at` is where a byte takes effect that was outside.
pub(super) fn check_uses(
    kernel: &Kernel,
    at: usize,
    whole_loads: &HashSet<usize>,
    code: &mut Code,
    stops: &mut Stops,
) {
    let uses = kernel.later_uses.get(&at).into_iter().flatten();
    for &(load, index) in uses.filter(|(load, _)| !whole_loads.contains(load)) {
        let (Some(access), wide) = (&kernel.accesses[load], &kernel.wide[&load]) else { continue };
        let (later, mut is_used) = (&wide.load.uses[index], None);
        for &(predicate, when) in &later.guards {
            let predicate = kernel.registers[predicate];
            let holds = if when { predicate } else { code.compute(1, "not.pred", &[&predicate]) };
            is_used = Some(
                is_used.map_or(holds, |others| code.compute(1, "and.pred", &[&others, &holds])),
            );
        }
        stop_if_missing(kernel, access, wide, &later.bytes, is_used, (code, stops));
    }
}

fn stop_if_missing(
    kernel: &Kernel,
    access: &Access,
    wide: &Wide,
    bytes: &Range<usize>,
    is_used: Option<Reg>,
    (code, stops): (&mut Code, &mut Stops),
) {
    if bytes.is_empty() {
        return;
    }
    let wanted = code.compute(32, "and.b32", &[&wide.missing, &mask(bytes)]);
    let mut fails = code.compute(1, "setp.ne.u32", &[&wanted, &0]);
    if let Some(is_used) = is_used {
        fails = code.compute(1, "and.pred", &[&fails, &is_used]);
    }
    let interrupted = code.set_aside();
    let stop = code.here();
    let address = code.compute(64, "ld.local.b64", &[&address_text(GATHERED, wide.slot as i64)]);
    let site = stops.at_part(kernel, code, access, address, bytes.clone());
    emit!(code, "bra {site}");
    code.resume(interrupted);
    emit!(code, "@{fails} bra {stop}");
}

fn mask(bytes: &Range<usize>) -> u64 {
    (1 << bytes.end) - (1 << bytes.start)
}
