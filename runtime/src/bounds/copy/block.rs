//! One block, with its checks.
//!
//! ptxas starts a block's loads together only if no branch lies between them. So the checks of the
//! next few groups, a *window*, are made ahead, before the first of them. Where an address is not known
//! so early, the access runs under a predicate, and the thread stops a little later. None of this
//! changes which launches stop, since a thread that begins a block makes all of its accesses.
//!
//! An access takes its address from the register that was compared, so a mistake in the grouping or
//! in looking ahead could not take it outside.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use device_repr_ptx::Space;
use device_repr_ptx::program::{Instruction, Opcode, Operand, Symbol};

use super::MAX_STATEMENTS;
use super::access::Access;
use super::ahead::Ahead;
use super::check::{Inputs, stop_if_any_fails};
use super::groups::{Group, groups};
use super::kernel::Kernel;
use super::products::keep_rounding;
use super::search::check_and_make;
use super::stops::Stops;
use super::strings::call;
use super::wide::{check_uses, load_in_parts};
use crate::bounds::code::{Code, Label, Listed, Reg, emit};

/// How many groups are checked together. Each holds two registers until its accesses are made.
pub(super) const WINDOW: usize = 8;

/// How to write a block.
pub(super) struct Plan {
    pub instructions: Range<usize>,
    pub window: usize,
    /// Whether a warp decides together to stop.
    pub votes: bool,
    /// The accesses that a check before the loop has covered.
    pub covered: HashSet<usize>,
    /// The wide loads that it has shown to be all inside.
    pub whole_loads: HashSet<usize>,
    /// Where the block's last instruction branches to, in place of its own target.
    pub target: Option<Label>,
}

impl Plan {
    pub fn new(kernel: &Kernel, instructions: Range<usize>) -> Self {
        let (covered, whole_loads) = Default::default();
        Self {
            instructions,
            window: WINDOW,
            votes: kernel.votes,
            covered,
            whole_loads,
            target: None,
        }
    }
}

/// A group whose check has been computed.
#[derive(Clone, Copy)]
struct Checked {
    inputs: Inputs,
    /// An address in the area's own space, and its distance from the first access.
    own: (Reg, i64),
    fails: Reg,
}

pub(super) fn write_block<'k>(
    kernel: &'k Kernel<'k>,
    plan: &Plan,
    code: &mut Code,
    stops: &mut Stops,
) {
    let range = plan.instructions.clone();
    let accesses = kernel.accesses[range.clone()].iter().flatten();
    let is_grouped = |access: &&Access| {
        access.fixed_offset.is_none()
            && !plan.covered.contains(&access.at)
            && !kernel.wide.contains_key(&access.at)
    };
    let groups = groups(kernel, range.start, accesses.filter(is_grouped));
    let mut memberships = HashMap::new();
    for (index, group) in groups.iter().enumerate() {
        memberships
            .extend(group.members.iter().map(|&(access, distance)| (access.at, (index, distance))));
    }
    let checked = vec![None; groups.len()];
    let votes = plan.votes;
    let mut writer = Writer {
        kernel,
        code,
        stops,
        groups: &groups,
        checked,
        window_end: 0,
        waiting: Vec::new(),
        votes,
    };
    for at in range.clone() {
        if writer.code.exceeds(MAX_STATEMENTS) {
            // The copy will be refused.
            return;
        }
        let instruction = &kernel.program.instructions[at];
        if involves_others(instruction.opcode) || ends_block(instruction) {
            writer.stop_if_any_has_failed();
        }
        writer.code.add_location(kernel.line(at).own);
        check_uses(kernel, at, &plan.whole_loads, writer.code, writer.stops);
        match (&kernel.accesses[at], memberships.get(&at)) {
            (Some(access), Some(&(group, distance))) => {
                writer.member(access, group, distance, plan.window)
            }
            (Some(access), None) => writer.single(access, plan.covered.contains(&at)),
            (None, _) => writer.other(at, plan.target),
        }
    }
    writer.stop_if_any_has_failed();
}

struct Writer<'w, 'k> {
    kernel: &'k Kernel<'k>,
    code: &'w mut Code,
    stops: &'w mut Stops,
    groups: &'w [Group<'k>],
    /// By group.
    checked: Vec<Option<Checked>>,
    /// The first group that is not in the present window.
    window_end: usize,
    /// The groups that may have failed without stopping the thread yet.
    waiting: Vec<usize>,
    votes: bool,
}

impl<'k> Writer<'_, 'k> {
    fn member(&mut self, access: &Access<'k>, group: usize, distance: i64, window: usize) {
        if group >= self.window_end {
            self.open_window(group, window);
        }
        let instruction = &self.kernel.program.instructions[access.at];
        let checked = self.checked[group]
            .or_else(|| self.check(group, &mut Ahead::new(self.kernel, access.at)));
        let Checked { inputs: Inputs { count, is_wanted, .. }, own: (own, start), fails } =
            checked.expect("all is known of an access where it stands");
        let can_wait = matches!(instruction.opcode, Opcode::Ld | Opcode::St | Opcode::Cp)
            && !instruction.has("bulk");
        let is_last = self.groups[self.window_end - 1].first().at <= access.at;
        if (is_last || !can_wait) && self.waiting.contains(&group) {
            self.stop_if_any_has_failed();
        }

        let space = self.groups[group].area.space();
        let mut statement = access.statement(self.kernel, space, (own, distance - start), count);
        statement.guard = match (self.waiting.contains(&group), is_wanted) {
            (false, is_wanted) => is_wanted.map(|it| (it.to_string(), true)),
            (true, Some(is_wanted)) => {
                Some((self.code.compute(1, "xor.pred", &[&is_wanted, &fails]).to_string(), true))
            }
            (true, None) => {
                instruction.writes().for_each(|it| self.code.clear(self.kernel.registers[it]));
                Some((fails.to_string(), false))
            }
        };
        self.code.add(statement);
    }

    /// Checks the group `first`, and those of the next few whose addresses are known here.
    fn open_window(&mut self, first: usize, size: usize) {
        self.stop_if_any_has_failed();
        let (kernel, start) = (self.kernel, self.groups[first].first().at);
        let (mut ahead, mut reached) = (Ahead::new(kernel, start), start);
        for (index, group) in self.groups.iter().enumerate().skip(first).take(size) {
            // No load moves across a barrier anyway.
            let between = &kernel.program.instructions[reached..group.first().at];
            if between
                .iter()
                .any(|it| matches!(it.opcode, Opcode::Bar | Opcode::Barrier | Opcode::Call))
            {
                break;
            }
            (reached, self.window_end) = (group.first().at, index + 1);
            self.check(index, &mut ahead);
        }
        self.stop_if_any_has_failed();
    }

    /// Computes whether a group fails, if `ahead` can tell. The group is then waiting.
    fn check(&mut self, index: usize, ahead: &mut Ahead) -> Option<Checked> {
        let (kernel, code, group) = (self.kernel, &mut *self.code, &self.groups[index]);
        let inputs = Inputs::of(group, ahead, code)?;
        let (base, (fails, offset)) = (inputs.base, inputs.fails(kernel, group, code));
        let own = match group.area.space() {
            Space::Global => (base, -group.first().offset),
            _ => (kernel.memory.own_address(code, group.area, base, offset), group.hull().0),
        };
        self.waiting.push(index);
        self.checked[index] = Some(Checked { inputs, own, fails });
        self.checked[index]
    }

    fn stop_if_any_has_failed(&mut self) {
        let check = |it: usize| {
            self.checked[it].map(|checked| (&self.groups[it], checked.inputs, checked.fails))
        };
        let checks: Vec<_> = self.waiting.drain(..).filter_map(check).collect();
        stop_if_any_fails(self.kernel, &checks, self.votes, self.code, self.stops);
    }

    /// An access that is in no group.
    fn single(&mut self, access: &Access<'k>, is_covered: bool) {
        let (kernel, wide) = (self.kernel, self.kernel.wide.get(&access.at));
        match (access.area(), access.fixed_offset) {
            (Some(area), Some(offset)) => {
                self.code.add(access.statement(
                    kernel,
                    area.space(),
                    (kernel.memory.start(area), offset),
                    None,
                ));
            }
            (Some(area), None) if is_covered => {
                wide.into_iter().for_each(|wide| self.code.clear(wide.missing));
                let count = access.switch.map(|switch| kernel.hold(self.code, switch));
                let count = count.map(|value| access.held_count(self.code, value));
                let base = kernel.registers[access.base];
                self.code.add(access.statement(kernel, area.space(), (base, access.offset), count));
            }
            _ => {
                // An earlier fault may be why this address is wrong, and is the one to report.
                self.stop_if_any_has_failed();
                match wide {
                    Some(wide) => load_in_parts(kernel, access, wide, self.code, self.stops),
                    None => check_and_make(kernel, access, self.code, self.stops),
                }
            }
        }
    }

    /// An instruction that has no access to check.
    fn other(&mut self, at: usize, target: Option<Label>) {
        let (kernel, code) = (self.kernel, &mut *self.code);
        let (instruction, mut statement) = (&kernel.program.instructions[at], kernel.statement(at));
        match (instruction.opcode, &instruction.operands[..], target) {
            (Opcode::Call, ..) => return call(kernel, at, code, self.stops),
            (Opcode::Bra, _, Some(target)) => statement.operands = vec![target.to_string()],
            (Opcode::Brx, [index, Operand::Symbol(Symbol::Targets(list))], _) => {
                let targets: Vec<_> =
                    kernel.program.target_lists[*list].iter().map(|&it| kernel.name(it)).collect();
                let index = kernel.hold(code, index);
                let mut fails = code.compute(1, "setp.ge.u32", &[&index, &targets.len()]);
                if let Some(is_wanted) = Ahead::new(kernel, at).guard(code, at).flatten() {
                    fails = code.compute(1, "and.pred", &[&fails, &is_wanted]);
                }
                let (stop, label) =
                    (self.stops.at_jump(code, kernel.line(at), index, targets.len()), code.label());
                emit!(code, "@{fails} bra {stop}");
                emit!(code, "{label}: .branchtargets {}", Listed(&targets, ", "));
                statement.operands = vec![index.to_string(), label.to_string()];
            }
            _ => {}
        }
        keep_rounding(kernel, at, &mut statement, code);
        code.add(statement);
    }
}

fn ends_block(instruction: &Instruction) -> bool {
    instruction.ends_function() || matches!(instruction.opcode, Opcode::Bra | Opcode::Brx)
}

/// Whether an instruction may wait for other threads, or depends on which of them run with this one.
#[rustfmt::skip]
pub(super) fn involves_others(opcode: Opcode) -> bool {
    use Opcode::*;

    matches!(
        opcode,
        Activemask | Bar | Barrier | Call | Elect | Ldmatrix | Match | Mbarrier | Mma | Movmatrix
            | Redux | Shfl | Stmatrix | Tcgen05 | Vote | Wgmma | Wmma
    )
}
