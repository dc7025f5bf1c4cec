//! Checks the accesses of a loop of one block once, before it begins.
//!
//! That check never stops a thread. Where it is unsure, the thread checks each round's accesses as
//! usual. So the same launches stop, and their reports name the same element.
//!
//! This is the one place where the soundness of a copy rests on an analysis. If an address moves by
//! a fixed stride, a check of the first and the last round covers those between. The copy tests at
//! run time that no 32-bit index wraps on the way. It also tests that the loop's own condition ends
//! it by that round, or else counts the rounds. Where a test fails, and after that count, it checks
//! each round.

mod exit;
mod rounds;
mod walk;

use std::collections::HashSet;
use std::ops::Range;

use device_repr_ptx::Space;
use device_repr_ptx::program::{Block, Opcode, Operand, Symbol};
use exit::Exit;
use rounds::Rounds;
use walk::{Walk, walks};

use super::access::Access;
use super::ahead::Ahead;
use super::block::{Plan, WINDOW, involves_others, write_block};
use super::check::{Inputs, stop_if_any_fails};
use super::groups::{Group, groups};
use super::kernel::Kernel;
use super::stops::Stops;
use crate::bounds::code::{Code, emit};

/// With fewer groups than this, counting a loop's safe rounds saves less than it costs.
const FEWEST_GROUPS: usize = 4;
/// The most rounds that are counted so.
const MOST_ROUNDS: &str = "1000000.0";

/// Writes `block` if it is such a loop, and returns whether it has.
pub(super) fn write_loop<'k>(
    kernel: &'k Kernel<'k>,
    block: Block,
    code: &mut Code,
    stops: &mut Stops,
) -> bool {
    let range = kernel.program.blocks[block].clone();
    let instructions = &kernel.program.instructions[range.clone()];
    let to_itself = [Operand::Symbol(Symbol::Block(block))];
    if instructions.last().is_none_or(|last| last.operands != to_itself)
        || instructions.iter().any(|it| it.opcode == Opcode::Call)
    {
        return false;
    }
    if instructions.iter().any(|it| involves_others(it.opcode)) {
        return write_with_safe_rounds(kernel, range, code, stops).is_some();
    }
    // A loop that is not unrolled is mostly a short remainder, for which the check before it would
    // cost more.
    !kernel.is_not_unrolled(&range) && write_in_two_forms(kernel, range, code, stops).is_some()
}

/// Writes a loop that counts by a constant step twice: without checks, for a thread whose accesses are
/// inside in all rounds, and with them. ptxas then unrolls the first as it does the original.
fn write_in_two_forms<'k>(
    kernel: &'k Kernel<'k>,
    range: Range<usize>,
    code: &mut Code,
    stops: &mut Stops,
) -> Option<()> {
    let rounds = Rounds::of(kernel, range.clone());
    let exit = Exit::of(kernel, &rounds, range.clone())?;
    let is_always_made = |access: &Access| {
        access.count().is_none() && kernel.program.instructions[access.at].guard.is_none()
    };
    let walks =
        walks(kernel, (range.clone(), &rounds), candidates(kernel, &range, is_always_made), code);
    walks.first()?;
    let (last_round, unsure) = exit.last_round(code, &mut Ahead::new(kernel, range.start))?;
    let mut unsure =
        walks.iter().fold(unsure, |unsure, walk| walk.doubt(kernel, code, last_round, unsure));
    let uses = range.clone().filter_map(|at| kernel.later_uses.get(&at)).flatten();
    let mut whole_loads = HashSet::new();
    for &(load, _) in uses.filter(|(load, _)| !range.contains(load)) {
        if whole_loads.insert(load) {
            unsure = code.compute(1, "setp.ne.or.b32", &[&kernel.wide[&load].missing, &0, &unsure]);
        }
    }

    // The threads of a warp may take different forms, so they cannot vote there.
    let plan = || Plan { votes: false, ..Plan::new(kernel, range.clone()) };
    let (careful, after) = (code.label(), code.label());
    emit!(code, "@{unsure} bra {careful}");
    let (covered, target) = (covered_by(&walks), Some(code.here()));
    write_block(kernel, &Plan { covered, whole_loads, target, ..plan() }, code, stops);
    code.place(after);

    let interrupted = code.set_aside();
    code.place(careful);
    emit!(code, ".pragma \"nounroll\"");
    // A window of one takes the fewest registers, and the two forms have the same number.
    write_block(kernel, &Plan { window: 1, target: Some(careful), ..plan() }, code, stops);
    emit!(code, "bra {after}");
    code.resume(interrupted);
    Some(())
}

/// Writes a loop in which the threads work together, and so must all run one form. Each works out for
/// how many rounds its accesses are inside, and checks only from then on. That also suits a pipeline,
/// whose last rounds have addresses beyond the end, and mask them.
fn write_with_safe_rounds<'k>(
    kernel: &'k Kernel<'k>,
    range: Range<usize>,
    code: &mut Code,
    stops: &mut Stops,
) -> Option<()> {
    let has_fixed_size = |access: &Access| {
        (access.count().is_none() || access.switch.is_some())
            && !kernel.wide.contains_key(&access.at)
    };
    let mut groups = candidates(kernel, &range, has_fixed_size);
    // The checks stand before the first access, where a pipeline has started its products.
    let middle = groups.first()?.first().at;
    let inputs =
        |group: &Group, code: &mut Code| Inputs::of(group, &mut Ahead::new(kernel, middle), code);
    groups.retain(|group| inputs(group, &mut Code::default()).is_some());
    groups.get(FEWEST_GROUPS - 1)?;
    let walks = walks(kernel, (range.clone(), &Rounds::of(kernel, range.clone())), groups, code);
    walks.get(FEWEST_GROUPS - 1)?;

    let mut guess = code.compute(32, "mov.f32", &[&MOST_ROUNDS]);
    for walk in &walks {
        let own = walk.guess_last_round(kernel, code);
        guess = code.compute(32, "min.f32", &[&guess, &own]);
    }
    let guess = code.compute(32, "cvt.rzi.s32.f32", &[&guess]);
    let last_round = code.compute(32, "max.s32", &[&guess, &0]);
    let unsure = code.hold(1, 0);
    let unsure =
        walks.iter().fold(unsure, |unsure, walk| walk.doubt(kernel, code, last_round, unsure));
    let rounds_left = code.compute(32, "selp.b32", &[&-1, &last_round, &unsure]);

    let (again, careful, checked) = (code.here(), code.label(), code.label());
    if kernel.is_not_unrolled(&range) {
        emit!(code, ".pragma \"nounroll\"");
    }
    write_block(kernel, &Plan::new(kernel, range.start..middle), code, stops);
    let mut has_none = code.compute(1, "setp.lt.s32", &[&rounds_left, &0]);
    emit!(code, "@!{has_none} sub.s32 {rounds_left}, {rounds_left}, 1");
    if kernel.votes {
        has_none = code.compute(1, "vote.sync.any.pred", &[&has_none, &-1]);
    }
    emit!(code, "@{has_none} bra {careful}");
    code.place(checked);

    let interrupted = code.set_aside();
    code.place(careful);
    let mut checks = Vec::new();
    for Walk { group, .. } in &walks {
        let inputs = inputs(group, code).expect("they have been found before");
        checks.push((group, inputs, inputs.fails(kernel, group, code).0));
    }
    for window in checks.chunks(WINDOW) {
        stop_if_any_fails(kernel, window, kernel.votes, code, stops);
    }
    emit!(code, "bra {checked}");
    code.resume(interrupted);
    let plan = Plan {
        covered: covered_by(&walks),
        target: Some(again),
        ..Plan::new(kernel, middle..range.end)
    };
    write_block(kernel, &plan, code, stops);
    Some(())
}

/// The groups of those accesses in a loop that pass `test`, and that can keep their own addresses.
fn candidates<'k>(
    kernel: &'k Kernel<'k>,
    range: &Range<usize>,
    test: impl Fn(&Access) -> bool,
) -> Vec<Group<'k>> {
    let is_candidate = |access: &&Access| {
        let is_global = access.area().is_some_and(|area| area.space() == Space::Global);
        (is_global || access.space == Space::Local) && access.fixed_offset.is_none() && test(access)
    };
    groups(
        kernel,
        range.start,
        kernel.accesses[range.clone()].iter().flatten().filter(is_candidate),
    )
}

fn covered_by(walks: &[Walk]) -> HashSet<usize> {
    walks.iter().flat_map(|walk| &walk.group.members).map(|(access, _)| access.at).collect()
}
