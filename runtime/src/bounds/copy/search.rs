//! The check of an address that may be in several areas, or anywhere.

use device_repr_ptx::Space;

use super::access::Access;
use super::kernel::Kernel;
use super::memory::{Area, Bytes};
use super::stops::Stops;
use crate::bounds::code::{Code, Label, Reg, Statement, emit};

/// Checks `access` where it stands, and makes it in the space in which its address is found.
pub(super) fn check_and_make(kernel: &Kernel, access: &Access, code: &mut Code, stops: &mut Stops) {
    let (address, done) = begin(kernel, access, code);
    let count = access.count().map(|count| kernel.hold(code, count));
    let count = count.map(|value| access.held_count(code, value));
    let bytes = access.bytes(code, count);
    let missed = stops.at_access(kernel, code, &[(access, 0)], address, bytes);
    if let Some(is_malformed) = access.is_malformed(code, address, bytes) {
        emit!(code, "@{is_malformed} bra {missed}");
    }
    search(kernel, access, code, (address, bytes), missed, &|code, space, address| {
        code.add(Statement { guard: None, ..access.statement(kernel, space, (address, 0), count) });
    });
    code.place(done);
}

/// The address of `access`, and a label to place after it, to which its guard jumps.
pub(super) fn begin(kernel: &Kernel, access: &Access, code: &mut Code) -> (Reg, Label) {
    let done = code.label();
    if let Some((predicate, when)) = kernel.statement(access.at).guard {
        emit!(code, "@{}{predicate} bra {done}", if when { "!" } else { "" });
    }
    let base = code.hold(64, kernel.registers[access.base]);
    (code.offset(base, access.offset), done)
}

/// Looks for the `bytes` from `address` in each area that `access` may use. Where they are found,
/// `make` is given their space and their address in it. If they are not, it jumps to `missed`.
pub(super) fn search(
    kernel: &Kernel,
    access: &Access,
    code: &mut Code,
    (address, bytes): (Reg, Bytes),
    missed: Label,
    make: &dyn Fn(&mut Code, Space, Reg),
) {
    let (memory, done) = (&kernel.memory, code.label());
    let (global, others): (Vec<Area>, Vec<Area>) =
        access.allowed.iter().partition(|area| area.space() == Space::Global);
    for area in others {
        let next = code.label();
        let own_address = if area == Area::Shared {
            // The hardware holds a shared address to the block's, or the cluster's, own memory.
            let space =
                kernel.space_name(Space::Shared, kernel.program.instructions[access.at].opcode);
            let is_shared = code.compute(1, format_args!("isspacep.{space}"), &[&address]);
            emit!(code, "@!{is_shared} bra {next}");
            code.compute(64, format_args!("cvta.to.{space}.u64"), &[&address])
        } else {
            let offset = memory.offset_in(code, area, address, access.space);
            let is_outside = memory.is_outside(code, area, offset, bytes);
            emit!(code, "@{is_outside} bra {next}");
            memory.own_address(code, area, address, offset)
        };
        make(code, area.space(), own_address);
        emit!(code, "bra {done}");
        code.place(next);
    }

    let least = if let Bytes::Fixed(bytes) = bytes { bytes } else { 1 };
    let may_be_other_variable = access.origins.is_empty()
        && access.space != Space::Parameter
        && memory.has_other_variable(least);
    let mut is_in_none = match bytes {
        // A copy of no bytes may have any address.
        Bytes::Held(bytes) => code.compute(1, "setp.ne.u64", &[&bytes, &0]),
        Bytes::Fixed(_) if global.is_empty() && !may_be_other_variable => {
            emit!(code, "bra {missed}");
            return code.place(done);
        }
        Bytes::Fixed(_) => code.hold(1, -1),
    };
    for area in global {
        let offset = memory.offset_in(code, area, address, access.space);
        let is_outside = memory.is_outside(code, area, offset, bytes);
        is_in_none = code.compute(1, "and.pred", &[&is_in_none, &is_outside]);
    }
    if may_be_other_variable {
        let (found, interrupted) = (code.label(), code.set_aside());
        let look_further = code.here();
        memory.find_other_variable(code, (address, bytes), access.is_write, found);
        emit!(code, "bra {missed}");
        code.resume(interrupted);
        emit!(code, "@{is_in_none} bra {look_further}");
        code.place(found);
    } else {
        emit!(code, "@{is_in_none} bra {missed}");
    }
    make(code, Space::Global, address);
    code.place(done);
}
