//! Where a function's own variables lie in its frame of local memory.
//!
//! First comes what only `ld.param` and `st.param` reach, and then what has an address.

use device_repr_ptx::Space;
use device_repr_ptx::program::{Opcode, Operand, Owner, Program, Symbol, Variable};

pub struct FrameLayout {
    /// By variable. `None` for one that is not in the frame.
    pub offsets: Vec<Option<usize>>,
    pub addressable_from: usize,
    pub bytes: usize,
}

impl FrameLayout {
    pub fn new(program: &Program, is_kernel: bool) -> Self {
        let offsets = vec![None; program.variables.len()];
        let mut layout = Self { offsets, addressable_from: 0, bytes: 0 };
        // By variable: the first and the last instruction that names it.
        let mut lives = vec![None; program.variables.len()];
        let mut has_address = vec![false; program.variables.len()];
        for (at, instruction) in program.instructions.iter().enumerate() {
            for operand in &instruction.operands {
                for variable in operand.symbols().into_iter().filter_map(variable) {
                    lives[variable] = Some((lives[variable].map_or(at, |(first, _)| first), at));
                    has_address[variable] |= instruction.opcode != Opcode::Call
                        && !matches!(operand, Operand::Address(..));
                }
            }
        }
        let (mut of_calls, mut hidden, mut addressable) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (owner, declared)) in program.variables.iter().enumerate() {
            let (own, symbol) = (Variable::new(index), Symbol::Variable(Variable::new(index)));
            // The signature is declared first.
            let is_signature = index < program.parameters.len() + program.results.len()
                && (program.parameters.contains(&symbol) || program.results.contains(&symbol));
            match (declared.space, lives[own]) {
                (Space::Local, _) if *owner == Owner::Function => addressable.push(own),
                (Space::Parameter, _) if is_signature && is_kernel => {}
                (Space::Parameter, _) if has_address[own] => addressable.push(own),
                (Space::Parameter, _) if is_signature => hidden.push(own),
                (Space::Parameter, Some(life)) => of_calls.push((life, own)),
                _ => {}
            }
        }

        // Each call has variables of its own, and the next one uses the same bytes.
        of_calls.sort();
        let (mut most, mut in_use_until) = (0, 0);
        for ((first, last), own) in of_calls {
            if first > in_use_until {
                layout.bytes = 0;
            }
            layout.place(program, own);
            (most, in_use_until) = (layout.bytes.max(most), last.max(in_use_until));
        }
        layout.bytes = most;
        hidden.into_iter().for_each(|own| layout.place(program, own));
        layout.addressable_from = layout.bytes;
        for (position, own) in addressable.into_iter().enumerate() {
            // As on a device, the first has the frame's own alignment.
            if position == 0 {
                layout.bytes = layout.bytes.next_multiple_of(16);
                layout.addressable_from = layout.bytes;
            }
            layout.place(program, own);
        }
        layout
    }

    fn place(&mut self, program: &Program, own: Variable) {
        let (_, declared) = &program.variables[own];
        // Compilers fill a call's variable with vectors, whatever alignment it declares.
        let least = if declared.space == Space::Parameter { declared.size.min(16) } else { 1 };
        let offset = self.bytes.next_multiple_of(declared.align.max(least.next_power_of_two()));
        (self.offsets[own], self.bytes) = (Some(offset), offset.saturating_add(declared.size));
    }
}

fn variable(symbol: Symbol) -> Option<Variable> {
    if let Symbol::Variable(variable) = symbol { Some(variable) } else { None }
}
