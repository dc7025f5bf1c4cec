//! Loads, stores, atomics and fences.

use device_repr_ptx::integer::IntegerType;
use device_repr_ptx::program::{Instruction, Opcode, Operand, Symbol};
use device_repr_ptx::{Kind, Space};

use super::{Lowering, has_only};
use crate::arithmetic;
use crate::code::slots::SINK;
use crate::code::step::{Action, Atomic, Load, Ordering, Store, Update};
use crate::race::Scope;

pub const SPACES: &[&str] = &["global", "shared", "local", "const", "param"];
pub const SCOPES: &[&str] = &["cta", "cluster", "gpu", "sys"];
pub const ORDERS: &[&str] =
    &["weak", "volatile", "mmio", "relaxed", "acquire", "release", "acq_rel"];
pub const CACHE_HINTS: &[&str] = &["nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "L1", "L2"];
const TYPES: &[&str] = &[
    "v2", "v4", "v8", "b8", "b16", "b32", "b64", "b128", "u8", "u16", "u32", "u64", "s8", "s16",
    "s32", "s64", "f32", "f64",
];

impl<'a> Lowering<'_, 'a> {
    pub fn load(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let [results, from, ..] = &instruction.operands[..] else { return None };
        let (element, count) = elements(instruction)?;
        let mut to = Vec::new();
        for result in results.items() {
            // nvcc widens a load over elements that it never uses, and that may be another thread's.
            let is_used = !matches!(*result, Operand::Symbol(Symbol::Register(it)) if !self.slots.is_read[it]);
            let slots = self.slots(result)?.into_iter();
            to.extend(slots.map(|slot| (is_used && slot != SINK).then_some(slot)));
        }
        if to.len() != count
            || !has_only(instruction, &[SPACES, SCOPES, ORDERS, CACHE_HINTS, TYPES])
        {
            return None;
        }
        let (from, ordering) = (self.address(from, space(instruction))?, ordering(instruction));
        self.emit(Action::Load(Box::new(Load { from, element, to, ordering })));
        Some(())
    }

    pub fn store(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let [to, stored, ..] = &instruction.operands[..] else { return None };
        let (element, count) = elements(instruction)?;
        let mut values = Vec::new();
        for item in stored.items() {
            match item {
                Operand::Sink => values.push(None),
                _ => values.extend(self.values(std::slice::from_ref(item))?.into_iter().map(Some)),
            }
        }
        if values.len() != count
            || !has_only(instruction, &[SPACES, SCOPES, ORDERS, CACHE_HINTS, TYPES])
        {
            return None;
        }
        let (to, ordering) = (self.address(to, space(instruction))?, ordering(instruction));
        let element_bytes = element.bytes();
        self.emit(Action::Store(Box::new(Store { to, element_bytes, values, ordering })));
        Some(())
    }

    pub fn atomic(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let (results, inputs) = instruction.results_and_inputs();
        let (at, inputs) = inputs.split_first()?;
        let (element, count) = elements(instruction)?;
        let mut operands = self.values(inputs.get(..1)?)?;
        let is_plain =
            has_only(instruction, &[SPACES, SCOPES, ORDERS, TYPES, &["L2", "cas", "exch"]]);
        let update = if is_plain && instruction.has("cas") {
            Update::CompareAndSwap(std::mem::replace(
                &mut operands,
                self.values(inputs.get(1..2)?)?,
            ))
        } else if is_plain && instruction.has("exch") {
            Update::Exchange
        } else {
            Update::Calculate(arithmetic::atomic(instruction)?)
        };
        let results = results.first().map_or(Some(Vec::new()), |results| self.slots(results))?;
        if operands.len() != count {
            return None;
        }
        let ordering = ordering(instruction);
        let ordering = Ordering { scope: ordering.scope.or(Some(Scope::Device)), ..ordering };
        let at = self.address(at, space(instruction))?;
        self.emit(Action::Atomic(Box::new(Atomic {
            at,
            element,
            update,
            operands,
            results,
            is_seen: instruction.writes().any(|register| self.slots.is_read[register]),
            ordering,
        })));
        Some(())
    }

    pub fn fence(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        // The simulator has one view of memory, whichever proxy uses it.
        if instruction.has("proxy") {
            return Some(());
        }
        let kinds = &["sc", "gl", "mbarrier_init", "sync_restrict"];
        let is_device = instruction.opcode == Opcode::Membar && instruction.has("gl");
        let scope = scope(instruction).or(is_device.then_some(Scope::Device))?;
        has_only(instruction, &[SCOPES, ORDERS, kinds]).then(|| self.emit(Action::Fence(scope)))
    }
}

pub fn space(instruction: &Instruction) -> Space {
    instruction.spaces().next().unwrap_or(Space::Generic)
}

/// The type and the number of the elements in an access. 128 bits are two.
pub fn elements(instruction: &Instruction) -> Option<(IntegerType, usize)> {
    let ty = instruction.first_type().filter(|ty| ty.bits >= 8)?;
    let element = IntegerType { bits: ty.bits.min(64), is_signed: ty.kind == Kind::Signed };
    let count = instruction.lanes() * usize::from(ty.bits / element.bits);
    (count * element.bytes() <= 32).then_some((element, count))
}

fn scope(instruction: &Instruction) -> Option<Scope> {
    instruction.modifiers.iter().find_map(|modifier| match *modifier {
        "cta" => Some(Scope::Block),
        "cluster" => Some(Scope::Cluster),
        "gpu" | "sys" | "volatile" => Some(Scope::Device),
        _ => None,
    })
}

fn ordering(instruction: &Instruction) -> Ordering {
    let both = instruction.has("acq_rel");
    Ordering {
        scope: scope(instruction),
        acquires: both || instruction.has("acquire"),
        releases: both || instruction.has("release"),
    }
}
