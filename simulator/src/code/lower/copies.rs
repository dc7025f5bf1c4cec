//! Asynchronous copies, and the `mbarrier` objects that count them.

use device_repr_ptx::integer::{IntegerType, Operation};
use device_repr_ptx::program::{Instruction, Opcode, Operand, Symbol};
use device_repr_ptx::{Kind, Space};

use super::memory::{CACHE_HINTS, ORDERS, SCOPES, SPACES, elements, space};
use super::{Lowering, has_only};
use crate::code::slots::SINK;
use crate::code::step::{Action, AsyncCopy, Completion, Groups, MBarrier, MBarrierOperation};

impl<'a> Lowering<'_, 'a> {
    pub fn copy(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let groups = if instruction.has("bulk") { Groups::Bulk } else { Groups::Plain };
        let only_reads = instruction.has("read");
        match (&instruction.modifiers[..], &instruction.operands[..]) {
            ([.., "commit_group"], []) => self.emit(Action::CommitCopies(groups)),
            ([.., "wait_group"] | [.., "wait_group", "read"], &[Operand::Integer(latest)]) => {
                self.emit(Action::AwaitCopies { groups, latest: latest as u32, only_reads });
            }
            (["async", "wait_all"], []) => {
                self.emit(Action::CommitCopies(groups));
                self.emit(Action::AwaitCopies { groups, latest: 0, only_reads });
            }
            (["async", "mbarrier", "arrive", ..], [at]) => {
                let operation =
                    MBarrierOperation::ArriveAfterCopies { counts: instruction.has("noinc") };
                let at = self.address(at, space(instruction))?;
                self.emit(Action::MBarrier(Box::new(MBarrier { at, operation, result: SINK })));
            }
            (["async", "bulk", "prefetch", ..], _) => {}
            _ => {
                let copy = self.one_copy(instruction)?;
                self.emit(Action::Copy(Box::new(copy)));
            }
        }
        Some(())
    }

    /// `st.async` and `red.async`: a write, whose bytes an `mbarrier` then counts.
    pub fn counted_write(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let [_, _, barrier] = &instruction.operands[..] else { return None };
        let mut write = instruction.clone();
        write.modifiers.retain(|word| !["async", "mbarrier::complete_tx::bytes"].contains(word));
        if write.opcode == Opcode::St { self.store(&write) } else { self.atomic(&write) }?;
        let (element, count) = elements(&write)?;
        let operation =
            MBarrierOperation::CompleteBytes(self.constant((element.bytes() * count) as u64));
        let at = self.address(barrier, space(&write))?;
        self.emit(Action::MBarrier(Box::new(MBarrier { at, operation, result: SINK })));
        Some(())
    }

    fn one_copy(&mut self, instruction: &Instruction<'a>) -> Option<AsyncCopy> {
        let policy = usize::from(instruction.has("L2::cache_hint"));
        let operands = &instruction.operands[..instruction.operands.len().checked_sub(policy)?];
        let [to, from, size, rest @ ..] = operands else { return None };
        let mut spaces = instruction.spaces();
        let (to, from) = (self.address(to, spaces.next()?)?, self.address(from, spaces.next()?)?);
        let bytes = self.value(size)?;
        if !has_only(
            instruction,
            &[SPACES, CACHE_HINTS, &["async", "bulk", "bulk_group", "mbarrier", "multicast"]],
        ) {
            return None;
        }
        if instruction.has("bulk") {
            let completion = match rest {
                [] => Completion::Group(Groups::Bulk),
                [barrier] => Completion::Counted(self.address(barrier, Space::Cluster)?, None),
                [barrier, ranks] => Completion::Counted(
                    self.address(barrier, Space::Cluster)?,
                    Some(self.value(ranks)?),
                ),
                _ => return None,
            };
            return Some(AsyncCopy { to, from, read_bytes: bytes, piece_bytes: 16, completion });
        }
        let &Operand::Integer(piece_bytes @ (4 | 8 | 16)) = size else { return None };
        let read_bytes = match rest {
            [] => bytes,
            [ignores] if self.is_predicate(ignores) => {
                let inputs = [self.constant(0), bytes, self.value(ignores)?];
                self.operate(Operation::Select, IntegerType::U32, &inputs)
            }
            [count] => self.value(count)?,
            _ => return None,
        };
        let (piece_bytes, completion) = (piece_bytes as usize, Completion::Group(Groups::Plain));
        Some(AsyncCopy { to, from, read_bytes, piece_bytes, completion })
    }

    fn is_predicate(&self, operand: &Operand) -> bool {
        let (Operand::Symbol(Symbol::Register(register))
        | Operand::Not(Symbol::Register(register))) = *operand
        else {
            return false;
        };
        self.program.registers[register].ty.kind == Kind::Predicate
    }

    pub fn mbarrier(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        use MBarrierOperation::*;

        let (name, (results, inputs)) =
            (*instruction.modifiers.first()?, instruction.results_and_inputs());
        let result = results.first().map_or(Some(SINK), |result| self.slot(result))?;
        let variants = &[name, "b64", "expect_tx", "noComplete", "parity"];
        if !has_only(instruction, &[SPACES, SCOPES, ORDERS, variants]) {
            return None;
        }
        if name == "pending_count" {
            let inputs = [self.value(inputs.first()?)?, self.constant(32)];
            self.operate_into(result, Operation::ShiftRight, IntegerType::U64, &inputs);
            return Some(());
        }
        let (at, inputs) = inputs.split_first()?;
        let (zero, one, leaves) = (self.constant(0), self.constant(1), name == "arrive_drop");
        let operation = match (name, &self.values(inputs)?[..]) {
            ("init", &[count]) => Initialise { count },
            ("inval", []) => Invalidate,
            ("expect_tx", &[bytes]) => Arrive { bytes, count: zero, leaves },
            ("complete_tx", &[bytes]) => CompleteBytes(bytes),
            ("arrive" | "arrive_drop", &[bytes]) if instruction.has("expect_tx") => {
                Arrive { bytes, count: one, leaves }
            }
            ("arrive" | "arrive_drop", &[count]) => Arrive { bytes: zero, count, leaves },
            ("arrive" | "arrive_drop", []) => Arrive { bytes: zero, count: one, leaves },
            ("test_wait" | "try_wait", &[parity] | &[parity, _]) => Test { parity },
            _ => return None,
        };
        let at = self.address(at, space(instruction))?;
        self.emit(Action::MBarrier(Box::new(MBarrier { at, operation, result })));
        Some(())
    }
}
