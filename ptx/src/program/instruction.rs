//! One instruction, and which registers it reads and writes.

use super::{Location, Opcode, Operand, Register, Symbol};
use crate::{Space, Span, Type};

/// An instruction, known or not.
#[derive(Clone, Debug)]
pub struct Instruction<'a> {
    /// The predicate after `@`.
    pub guard: Option<Guard<'a>>,
    /// Its first word.
    pub opcode: Opcode,
    /// The other words, without their dots. `shared::cta` is one.
    pub modifiers: Vec<&'a str>,
    /// In the text's order.
    pub operands: Vec<Operand<'a>>,
    /// From the guard to the `;`.
    pub span: Span,
    /// The last `.loc` before it.
    pub location: Option<Location>,
}

/// An instruction runs only if `predicate` has the value `when`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guard<'a> {
    /// A register, or a special one.
    pub predicate: Symbol<'a>,
    /// False for `@!`.
    pub when: bool,
}

impl<'a> Instruction<'a> {
    /// Whether a modifier is `word`, or is `word` with qualifiers, as `shared::cta` is `shared`.
    pub fn has(&self, word: &str) -> bool {
        let mut rests = self.modifiers.iter().filter_map(|modifier| modifier.strip_prefix(word));
        rests.any(|rest| rest.is_empty() || rest.starts_with("::"))
    }

    /// The state spaces that it names. A copy names its target's first.
    pub fn spaces(&self) -> impl Iterator<Item = Space> {
        self.modifiers.iter().copied().filter_map(Space::parse)
    }

    /// The first type that it names. Of a load, a store or an atomic, that is the type of each lane.
    pub fn first_type(&self) -> Option<Type> {
        self.modifiers.iter().copied().find_map(Type::parse)
    }

    /// 4 for `.v4`, and 1 for a scalar.
    pub fn lanes(&self) -> usize {
        [("v2", 2), ("v4", 4), ("v8", 8)].iter().find(|(word, _)| self.has(word)).map_or(1, |v| v.1)
    }

    /// The operands that it writes, and then the others. An unknown instruction is taken to follow
    /// PTX's rule that the result comes first, unless that is an address.
    pub fn results_and_inputs(&self) -> (&[Operand<'a>], &[Operand<'a>]) {
        use Opcode::*;

        let count = match (self.opcode, &self.operands[..]) {
            (_, []) | (Bra | Brx | Nanosleep | Stackrestore, _) => 0,
            (_, [first, ..]) if first.is_address() => 0,
            (Call, [first, ..]) => usize::from(matches!(first, Operand::List(_))),
            (Bar | Barrier, _) => usize::from(self.has("red")),
            (Tcgen05, [_, _, ..]) if self.has("red") => 2,
            (Tcgen05, _) => usize::from(self.has("ld")),
            _ => 1,
        };
        self.operands.split_at(count)
    }

    /// The registers that it may write. The carry flag is none.
    pub fn writes(&self) -> impl Iterator<Item = Register> {
        self.results_and_inputs().0.iter().flat_map(Operand::symbols).filter_map(Symbol::register)
    }

    /// The registers that it may read, with its guard, and with a result that keeps a part of its value.
    pub fn reads(&self) -> impl Iterator<Item = Register> {
        let (results, inputs) = self.results_and_inputs();
        let may_accumulate = matches!(self.opcode, Opcode::Wgmma | Opcode::Unknown);
        let results = results.iter().flat_map(Operand::items);
        let kept =
            results.filter(move |part| may_accumulate || matches!(part, Operand::Component(..)));
        let symbols = kept.chain(inputs).flat_map(Operand::symbols);
        symbols.chain(self.guard.map(|guard| guard.predicate)).filter_map(Symbol::register)
    }

    /// Whether a thread that runs it leaves the function, or stops for good.
    pub fn ends_function(&self) -> bool {
        matches!(self.opcode, Opcode::Ret | Opcode::Exit | Opcode::Trap)
    }
}
