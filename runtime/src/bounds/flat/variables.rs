//! Where each variable of each function is kept.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use device_repr_ptx::module::data::initial_bytes;
use device_repr_ptx::module::{Declaration, Function, Module};
use device_repr_ptx::program::{Opcode, Operand, Owner, Program, Symbol, Variable};
use device_repr_ptx::{Kind, Space};

use super::Result;
use crate::bounds::Uncheckable;
use crate::bounds::code::{Code, Reg};
use crate::image::limits::FILE;

/// The array that holds every local variable.
pub(in crate::bounds) const FRAME: &str = "$frame";

/// The most local memory that a thread can have.
const MAX_FRAME: usize = 512 << 10;
/// A larger argument of a call is kept in the frame.
const MAX_IN_REGISTERS: usize = 1024;
/// A larger variable is no string.
const MAX_STRING: usize = 1 << 16;

pub(in crate::bounds) fn parameter_name(index: usize) -> String {
    format!("$parameter{index}")
}

#[derive(Clone)]
pub(super) enum Binding<'a> {
    /// The kernel's parameter at this position.
    Parameter(usize),
    /// So many bytes from this offset in the frame.
    Frame { offset: usize, size: usize },
    /// An argument or a result of a call, eight bytes in each register.
    Words(Vec<Reg>),
    /// A variable in shared memory, under this name.
    Shared(String),
    /// One of the module's variables in global or constant memory, under the second name.
    Module(&'a str, String),
}

#[derive(Debug)]
pub(in crate::bounds) struct ModuleVariable {
    /// In the original.
    pub symbol: String,
    /// In the flat function, if the kernel names it.
    pub name: String,
    pub is_named: bool,
    pub is_const: bool,
    pub size: usize,
    pub align: usize,
    /// What it begins with, before the zeros. `None` if that is an address, or is not needed.
    pub initial: Option<Vec<u8>>,
}

impl ModuleVariable {
    pub fn declaration(&self) -> String {
        let space = if self.is_const { "const" } else { "global" };
        format!(".{space} .align {} .b8 {}[{}]", self.align, self.name, self.size)
    }

    /// Whether it begins as a string.
    pub fn is_text(&self) -> bool {
        self.initial.as_deref().is_some_and(|initial| is_text(initial, self.size))
    }
}

/// Whether a variable of `size` bytes that begins with `initial` may be a string. Compilers write `""`
/// as one byte without an initialiser.
pub(super) fn is_text(initial: &[u8], size: usize) -> bool {
    size.max(initial.len()) <= MAX_STRING && (size == 1 || !initial.is_empty())
}

#[derive(Default)]
pub(super) struct Variables<'a> {
    frame_size: usize,
    frame_align: usize,
    /// The module's variables that the kernel names.
    named: HashMap<&'a str, String>,
    /// By the function that declares it, if any does, and its position there.
    shared: HashMap<(&'a str, Option<usize>), String>,
    shared_names: HashSet<&'a str>,
    pub shared_declarations: String,
}

impl<'a> Variables<'a> {
    /// The binding of each of the program's variables, and where the last local one ends.
    pub fn bind(
        &mut self,
        function: &Function<'a>,
        program: &Program<'a>,
        mut frame_end: usize,
        code: &mut Code,
    ) -> Result<(Vec<Binding<'a>>, usize)> {
        let (mut bindings, has_address) = (Vec::new(), addresses_taken(program));
        for (index, (owner, declared)) in program.variables.iter().enumerate() {
            let Declaration { name, space, size, .. } = *declared;
            let variable = Variable::new(index);
            bindings.push(match (space, owner) {
                // A function's parameters are its first variables.
                (Space::Parameter, _)
                    if function.is_kernel && index < function.parameters.len() =>
                {
                    Binding::Parameter(index)
                }
                _ if declared.ty.kind == Kind::Opaque => {
                    return Err(refusal(name, "a texture or a surface, whose memory is no buffer"));
                }
                (Space::Parameter, _) if !has_address[variable] && size <= MAX_IN_REGISTERS => {
                    Binding::Words((0..size.div_ceil(8)).map(|_| code.register(64)).collect())
                }
                (Space::Parameter | Space::Local, Owner::Function) => {
                    // A call copies its arguments in words.
                    let (align, room) = match space {
                        Space::Local => (declared.align, size),
                        _ => (declared.align.max(8), size.next_multiple_of(8)),
                    };
                    let offset = frame_end.next_multiple_of(align);
                    frame_end = offset + room;
                    self.frame_align = self.frame_align.max(align);
                    self.frame_size = self.frame_size.max(frame_end);
                    if frame_end > MAX_FRAME {
                        return Err(Uncheckable::new("its local variables take over 512 KiB"));
                    }
                    Binding::Frame { offset, size }
                }
                (Space::Shared, Owner::Module) => self.shared((name, None), declared),
                (Space::Shared, Owner::Function) => {
                    self.shared((function.name, Some(index)), declared)
                }
                (Space::Global | Space::Const, Owner::Module) if !declared.is_extern => {
                    let new_name = format!("$variable{}", self.named.len());
                    Binding::Module(name, self.named.entry(name).or_insert(new_name).clone())
                }
                _ => return Err(refusal(name, "a variable that the module cannot look up")),
            });
        }
        Ok((bindings, frame_end))
    }

    fn shared(&mut self, key: (&'a str, Option<usize>), declared: &Declaration<'a>) -> Binding<'a> {
        let (count, Declaration { name, size, align, .. }) = (self.shared.len(), *declared);
        let name = self.shared.entry(key).or_insert_with(|| {
            // The simulator's reports show the name, so it stays unless it could be taken for another.
            let can_stay = !name.contains(['$', '%']) && self.shared_names.insert(name);
            let name = if can_stay { name.to_owned() } else { format!("$shared{count}") };
            _ = match size {
                0 => writeln!(
                    self.shared_declarations,
                    ".extern .shared .align {align} .b8 {name}[];"
                ),
                _ => {
                    writeln!(self.shared_declarations, ".shared .align {align} .b8 {name}[{size}];")
                }
            };
            name
        });
        Binding::Shared(name.clone())
    }

    pub fn frame_declaration(&self) -> String {
        match (self.frame_align, self.frame_size.max(1)) {
            (0, _) => String::new(),
            (align, size) => format!("  .local .align {align} .b8 {FRAME}[{size}];\n"),
        }
    }

    /// The variables that the kernel names, and those to which it may be given a pointer.
    pub fn of_module(&self, module: &Module) -> Result<Vec<ModuleVariable>> {
        let is_in_memory =
            |it: &&Declaration| matches!(it.space, Space::Global | Space::Const) && !it.is_extern;
        let mut bytes = 0;
        let describe = |declared: &Declaration| {
            let name = self.named.get(declared.name);
            // Of a large table that the kernel does not name, only the size matters.
            let is_wanted = name.is_some() || declared.size <= 256;
            let initial = is_wanted.then(|| initial_bytes(declared, &mut |_| None).ok()).flatten();
            // A few characters can give an array without a size many bytes.
            bytes += initial.as_ref().map_or(0, Vec::len);
            if bytes > FILE.most {
                return Err(Uncheckable::new(
                    "its module's variables begin with over 1 GiB of values",
                ));
            }
            Ok(ModuleVariable {
                symbol: declared.name.to_owned(),
                name: name.cloned().unwrap_or_default(),
                is_named: name.is_some(),
                is_const: declared.space == Space::Const,
                size: declared.size.max(initial.as_ref().map_or(0, Vec::len)),
                align: declared.align,
                initial,
            })
        };
        module.variables.values().filter(is_in_memory).map(describe).collect()
    }
}

fn refusal(name: &str, what: &str) -> Uncheckable {
    Uncheckable::new(format!("it uses `{name:.80}`, {what}"))
}

/// By variable: whether it is used in another way than as a call's argument or with `ld` and `st`.
fn addresses_taken(program: &Program) -> Vec<bool> {
    let mut is_taken = vec![false; program.variables.len()];
    for instruction in program.instructions.iter().filter(|it| it.opcode != Opcode::Call) {
        let moves_words = matches!(instruction.opcode, Opcode::Ld | Opcode::St)
            && instruction.has("param")
            && instruction.guard.is_none()
            && instruction.first_type().is_some_and(|ty| ty.bits <= 64);
        for operand in &instruction.operands {
            match *operand {
                Operand::Address(..) if moves_words => {}
                Operand::Symbol(Symbol::Variable(variable))
                | Operand::Sum(Symbol::Variable(variable), _)
                | Operand::Address(Some(Symbol::Variable(variable)), _) => {
                    is_taken[variable] = true
                }
                _ => {}
            }
        }
    }
    is_taken
}
