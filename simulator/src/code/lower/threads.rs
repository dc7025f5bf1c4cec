//! What threads do together: barriers, exchanges within a warp, and matrices.

use device_repr_ptx::integer::{IntegerType, Operation};
use device_repr_ptx::program::{Instruction, Opcode, Operand};

use super::Lowering;
use super::memory::space;
use crate::code::step::{
    Action, Barrier, Collective, CollectiveKind, Exchange, Shuffle, Special, Vote,
};
use crate::lanes::Lanes;
use crate::matrix::{Product, Transfer};

impl<'a> Lowering<'_, 'a> {
    pub fn barrier(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let mut words = instruction.modifiers.clone();
        words.retain(|word| !["cta", "aligned"].contains(word));
        let (results, mut inputs) = instruction.results_and_inputs();
        let vote = match words[..] {
            ["warp", "sync"] => return self.exchange(instruction),
            ["cluster", "arrive"] | ["cluster", "arrive", "release" | "relaxed"] => {
                self.emit(Action::ArriveInCluster);
                return Some(());
            }
            ["cluster", "wait"] | ["cluster", "wait", "acquire"] => {
                self.emit(Action::AwaitCluster);
                return Some(());
            }
            ["sync" | "arrive"] => None,
            ["red", "and", "pred"] => Some(Vote::All),
            ["red", "or", "pred"] => Some(Vote::Any),
            ["red", "popc", "u32"] => Some(Vote::Count),
            _ => return None,
        };
        let mut reduction = None;
        if let Some(vote) = vote {
            let predicate = self.value(inputs.split_off_last()?)?;
            reduction = Some((vote, predicate, self.slot(results.first()?)?));
        }
        let (number, threads) = match self.values(inputs)?[..] {
            [number] => (number, None),
            [number, threads] => (number, Some(threads)),
            _ => return None,
        };
        let is_aligned = instruction.opcode == Opcode::Bar || instruction.has("aligned");
        let waits = words != ["arrive"];
        self.emit(Action::Barrier(Box::new(Barrier {
            number,
            threads,
            waits,
            is_aligned,
            reduction,
        })));
        Some(())
    }

    pub fn exchange(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let (results, inputs) = instruction.results_and_inputs();
        let results = results.first().map_or(Some(Vec::new()), |results| self.slots(results))?;
        if instruction.opcode == Opcode::Activemask {
            self.emit(Action::Special { to: *results.first()?, which: Special::ActiveMask });
            return Some(());
        }
        let mut words = instruction.modifiers.clone();
        words.retain(|word| *word != "sync");
        let ty = || instruction.first_type()?.integer();
        let reduce = |operation| Some((Exchange::Reduce(operation, ty()?), 1));
        let (exchange, input_count) = match (instruction.opcode, &words[..]) {
            (Opcode::Bar, ["warp"]) => (Exchange::Synchronise, 0),
            (Opcode::Elect, []) => (Exchange::Elect, 0),
            (Opcode::Shfl, ["up", "b32"]) => (Exchange::Shuffle(Shuffle::Up), 3),
            (Opcode::Shfl, ["down", "b32"]) => (Exchange::Shuffle(Shuffle::Down), 3),
            (Opcode::Shfl, ["bfly", "b32"]) => (Exchange::Shuffle(Shuffle::Butterfly), 3),
            (Opcode::Shfl, ["idx", "b32"]) => (Exchange::Shuffle(Shuffle::Index), 3),
            (Opcode::Vote, ["all", "pred"]) => (Exchange::Vote(Vote::All), 1),
            (Opcode::Vote, ["any", "pred"]) => (Exchange::Vote(Vote::Any), 1),
            (Opcode::Vote, ["uni", "pred"]) => (Exchange::Vote(Vote::Uniform), 1),
            (Opcode::Vote, ["ballot", "b32"]) => (Exchange::Vote(Vote::Ballot), 1),
            (Opcode::Match, ["any", _]) => (Exchange::MatchAny(ty()?), 1),
            (Opcode::Match, ["all", _]) => (Exchange::MatchAll(ty()?), 1),
            (Opcode::Redux, ["add", _]) => reduce(Operation::Add)?,
            (Opcode::Redux, ["min", _]) => reduce(Operation::Minimum)?,
            (Opcode::Redux, ["max", _]) => reduce(Operation::Maximum)?,
            (Opcode::Redux, ["and", _]) => reduce(Operation::And)?,
            (Opcode::Redux, ["or", _]) => reduce(Operation::Or)?,
            (Opcode::Redux, ["xor", _]) => reduce(Operation::Xor)?,
            _ => return None,
        };
        let mut inputs = self.values(inputs)?;
        let members =
            inputs.pop().filter(|_| instruction.has("sync") && inputs.len() == input_count)?;
        let kind = CollectiveKind::Exchange(exchange);
        self.emit(Action::Collective(Box::new(Collective { kind, members, inputs, results })));
        Some(())
    }

    pub fn matrix(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let (results, operands) = instruction.results_and_inputs();
        let results = results.first().map_or(Some(Vec::new()), |results| self.slots(results))?;
        let (kind, inputs) = match operands {
            [at @ Operand::Address(..), rest @ ..] => {
                let (transfer, at) =
                    (Transfer::new(instruction)?, self.address(at, space(instruction))?);
                let (stored, stride) = rest.split_at_checked(usize::from(results.is_empty()))?;
                let stride = match stride {
                    [] => self.constant(transfer.default_stride),
                    [stride] => self.value(stride)?,
                    _ => return None,
                };
                let mut inputs = vec![
                    at.base,
                    self.operate(
                        Operation::Convert(IntegerType::signed(32)),
                        IntegerType::U64,
                        &[stride],
                    ),
                ];
                inputs.extend(self.values(stored)?);
                let registers = results.len().max(inputs.len() - 2);
                if transfer.pieces.iter().any(|piece| piece.register >= registers) {
                    return None;
                }
                (CollectiveKind::Transfer { transfer, space: at.space, offset: at.offset }, inputs)
            }
            _ => (CollectiveKind::Product(Product::new(instruction)?), self.values(operands)?),
        };
        let members = self.constant(Lanes::ALL.0.into());
        self.emit(Action::Collective(Box::new(Collective { kind, members, inputs, results })));
        Some(())
    }
}
