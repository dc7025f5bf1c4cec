//! The first pass: makes one plain function of a kernel and all that it calls, or refuses the kernel.
//!
//! In that function:
//! - the only calls are to `vprintf` and `__assertfail`, and their arguments are registers;
//! - all local variables lie in one array, [`FRAME`], so no return address or spill lies among them;
//! - an address that needs a check is a 64-bit register and a small constant;
//! - only `mov` takes the address of a variable that is not in shared memory.

pub(super) mod allowed;
mod calls;
mod functions;
mod instruction;
mod printing;
mod variables;

use std::collections::HashMap;
use std::fmt::Write;
use std::rc::Rc;

use device_repr_ptx::Target;
use device_repr_ptx::module::{Bounds, Function, Module, file_name};
use device_repr_ptx::program::{Opcode, Program};
use functions::FunctionPointers;
pub(super) use printing::DriverCall;
use variables::{Binding, Variables};
pub(super) use variables::{FRAME, ModuleVariable, parameter_name};

use super::Uncheckable;
use super::code::{Code, Label, Reg, emit};
use crate::dry_run::lines::{Line, Lines};
use crate::image::limits::{FILE, STATEMENTS};

type Result<T> = std::result::Result<T, Uncheckable>;

/// The longest chain of calls that is followed.
const MAX_DEPTH: usize = 200;

#[derive(Debug)]
pub(super) struct Flat {
    /// A module with the one function.
    pub text: String,
    pub name: String,
    pub version: (u32, u32),
    pub target: String,
    pub is_debug: bool,
    pub bounds: Bounds,
    /// The size and the alignment of each.
    pub parameters: Vec<(usize, usize)>,
    /// The module's variables in global and constant memory, in the order of their names.
    pub variables: Vec<ModuleVariable>,
    /// The declarations of the kernel's shared variables.
    pub shared: String,
    /// What each call is, in order.
    pub calls: Vec<DriverCall>,
    /// The kernel's source file, and what each `.loc` stands for there.
    pub file: Option<String>,
    pub lines: Vec<Line>,
}

pub(super) fn flatten(module: &Module, kernel: &Function) -> Result<Flat> {
    let target = module.target.ok_or_else(|| Uncheckable::new("its PTX names no architecture"))?;
    let mut flattener = Flattener {
        module,
        code: Code::default(),
        variables: Variables::default(),
        callees: HashMap::new(),
        callers: Vec::new(),
        addresses: HashMap::new(),
        functions: FunctionPointers::default(),
        calls: Vec::new(),
        bytes_read: 0,
        position: Lines::default(),
        lines: Vec::new(),
        maps_generic_address: false,
        has_generic_barrier: false,
    };
    let program = Program::parse(module, kernel, STATEMENTS)?;
    let scope = flattener.scope(kernel, &program, 0)?;
    flattener.body(&program, &scope)?;
    emit!(flattener.code, "ret");
    if flattener.maps_generic_address && flattener.has_generic_barrier {
        return Err(Uncheckable::new(
            "it may reach another block's `mbarrier` by a generic address",
        ));
    }

    let Flattener { code, variables, functions, calls, position, lines, .. } = flattener;
    let path = position.file.and_then(|file| module.files.get(&file));
    let mut flat = Flat {
        text: String::new(),
        name: kernel.name.to_owned(),
        version: module.version,
        target: target.to_owned(),
        is_debug: module.is_debug,
        bounds: kernel.bounds,
        parameters: kernel.parameters.iter().map(|p| (p.size, p.align)).collect(),
        variables: variables.of_module(module)?,
        shared: variables.shared_declarations.clone(),
        calls,
        file: path.map(|path| file_name(path).to_owned()),
        lines,
    };
    let mut text = flat.header(flat.version) + &flat.shared;
    for variable in flat.variables.iter().filter(|variable| variable.is_named) {
        _ = writeln!(text, "{};", variable.declaration());
    }
    let body = code.finish(&variables.frame_declaration());
    functions.check_unnamed(&body)?;
    flat.text = text + &flat.signature(None) + &body;
    Ok(flat)
}

impl Flat {
    pub fn header(&self, (major, minor): (u32, u32)) -> String {
        format!(".version {major}.{minor}\n.target {}\n.address_size 64\n", self.target)
    }

    /// Whether it was compiled for this architecture or a later one.
    pub fn is_for(&self, sm: u32) -> bool {
        self.target.parse().is_ok_and(|target: Target| target.sm >= sm)
    }

    /// Where a further parameter that is aligned to 8 would begin.
    pub fn parameter_bytes(&self) -> usize {
        let add = |end: usize, &(size, align): &(usize, usize)| end.next_multiple_of(align) + size;
        self.parameters.iter().fold(0, add).next_multiple_of(8)
    }

    /// The position of the variable that the original calls `symbol`, which the kernel names.
    pub fn variable(&self, symbol: &str) -> usize {
        self.variables.partition_point(|it| it.symbol.as_str() < symbol)
    }

    /// From `.entry` to the end of the parameters, of which `last` declares one more.
    pub fn signature(&self, last: Option<String>) -> String {
        let declare = |(index, (size, align))| {
            format!(".param .align {align} .b8 {}[{size}]", parameter_name(index))
        };
        let parameters = self.parameters.iter().copied().enumerate().map(declare);
        let parameters: Vec<_> = parameters.chain(last).collect();
        format!(".visible .entry {}(\n  {}\n)\n", self.name, parameters.join(",\n  "))
    }
}

struct Flattener<'m, 'a> {
    module: &'m Module<'a>,
    code: Code,
    variables: Variables<'a>,
    /// The functions that have been called so far.
    callees: HashMap<&'a str, Rc<Program<'a>>>,
    /// The functions that are being inlined, outermost first.
    callers: Vec<&'a str>,
    /// The registers that have been given a module variable's address. `None` if also something else.
    addresses: HashMap<Reg, Option<&'a str>>,
    functions: FunctionPointers<'a>,
    calls: Vec<DriverCall>,
    /// The bytes of the functions and formats, counted again for each call.
    bytes_read: usize,
    position: Lines,
    lines: Vec<Line>,
    /// Whether there is a generic address of another block's shared memory, and one of an `mbarrier`.
    maps_generic_address: bool,
    has_generic_barrier: bool,
}

/// What the names of one function stand for, in one call of it.
struct Scope<'a> {
    is_kernel: bool,
    registers: Vec<Reg>,
    variables: Vec<Binding<'a>>,
    labels: Vec<Label>,
    /// Where a return leads.
    end: Label,
    /// Where its local variables end in the frame, and those of what it calls begin.
    frame_end: usize,
}

impl<'a> Flattener<'_, 'a> {
    fn scope(
        &mut self,
        function: &Function<'a>,
        program: &Program<'a>,
        frame_start: usize,
    ) -> Result<Scope<'a>> {
        if let Some(odd) = program.registers.iter().find(|it| it.lanes > 1 || it.is_array) {
            let name = odd.name;
            return Err(Uncheckable::new(format!("its register `{name:.80}` is a vector")));
        }
        let code = &mut self.code;
        let registers = program.registers.iter().map(|it| code.register(it.ty.bits)).collect();
        let labels = program.blocks.iter().map(|_| code.label()).collect();
        let (variables, frame_end) = self.variables.bind(function, program, frame_start, code)?;
        let (is_kernel, end) = (function.is_kernel, code.label());
        Ok(Scope { is_kernel, registers, variables, labels, end, frame_end })
    }

    fn body(&mut self, program: &Program<'a>, scope: &Scope<'a>) -> Result<()> {
        // Of the pragmas only this one stays. Another would let ptxas spill into shared memory.
        let text = self.module.text;
        let is_nounroll =
            |span: &&std::ops::Range<usize>| text[(*span).clone()].contains("\"nounroll\"");
        let mut pragmas = program.directives.iter().filter(is_nounroll).peekable();
        let mut next_location = 0;
        for (range, &label) in program.blocks.iter().zip(&scope.labels) {
            self.code.place(label);
            for at in range.clone() {
                let instruction = &program.instructions[at];
                while pragmas.next_if(|span| span.start < instruction.span.start).is_some() {
                    emit!(self.code, ".pragma \"nounroll\"");
                }
                let after_location = instruction.location.map_or(0, |last| last.index() + 1);
                for source in &program.locations[next_location..after_location] {
                    self.position.set(source);
                }
                next_location = after_location;
                self.note_line();
                // A call that needs no jump leaves its caller's block whole.
                let is_last_return = at + 1 == program.instructions.len()
                    && instruction.opcode == Opcode::Ret
                    && instruction.guard.is_none();
                if !is_last_return {
                    self.instruction(instruction, program, scope)?;
                }
                self.check_size()?;
            }
        }
        self.code.place(scope.end);
        Ok(())
    }

    fn check_size(&self) -> Result<()> {
        let is_too_large = self.code.exceeds(STATEMENTS - 100) || self.bytes_read > FILE.most;
        if is_too_large { Err(Uncheckable::too_large()) } else { Ok(()) }
    }

    fn note_line(&mut self) {
        let line = self.position.current;
        if self.lines.last().copied().unwrap_or_default() != line {
            self.lines.push(line);
            self.code.add_line(format_args!("  .loc 1 {} 0", line.own));
        }
    }
}
