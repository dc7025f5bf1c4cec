//! PTX as it is being written.
//!
//! No text of the user's is copied. Each instruction is written anew from what was parsed, so ptxas
//! reads what we have read. Every name of ours has a `$` in it, and no other name that we write does.

use std::fmt::{self, Display, Write};

use device_repr_ptx::Type;
use device_repr_ptx::program::{Instruction, Opcode, Operand, Symbol};

/// Adds a statement to a [`Code`], in the manner of `format!`.
macro_rules! emit {
    ($code:expr, $($format:tt)*) => {
        $code.add(format_args!($($format)*))
    };
}
pub(super) use emit;

/// The widths that a register can have, and the letter in the names of each.
const WIDTHS: [(u8, char); 6] = [(1, 'p'), (8, 'b'), (16, 'h'), (32, 'w'), (64, 'd'), (128, 'q')];

/// A register of the code that is being written. All but a predicate hold plain bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Reg {
    /// A position among the [`WIDTHS`].
    width: u8,
    number: u32,
}

impl Reg {
    pub fn bits(self) -> u8 {
        WIDTHS[usize::from(self.width)].0
    }
}

impl Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%${}{}", WIDTHS[usize::from(self.width)].1, self.number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Label(u32);

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "$L{}", self.0)
    }
}

/// The body of one kernel.
#[derive(Default)]
pub(super) struct Code {
    text: String,
    /// What seldom runs, and so stands after the rest.
    aside: String,
    /// How many there are of each width.
    registers: [u32; WIDTHS.len()],
    labels: u32,
    /// What the last `.loc` has said.
    line: u32,
    /// How many have been added, with the labels, and their bytes.
    statements: usize,
    bytes: usize,
}

impl Code {
    /// Whether it has over so many `statements`, or far more text or registers than those would need.
    pub fn exceeds(&self, statements: usize) -> bool {
        self.statements > statements
            || self.bytes > 200 * statements
            || self.registers.iter().any(|&count| count as usize > 8 * statements)
    }

    /// A new register that is at least so wide.
    pub fn register(&mut self, bits: u8) -> Reg {
        let width = WIDTHS.partition_point(|&(width, _)| width < bits).min(WIDTHS.len() - 1);
        self.registers[width] += 1;
        Reg { width: width as u8, number: self.registers[width] - 1 }
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    pub fn place(&mut self, label: Label) {
        self.add_line(format_args!("{label}:"));
    }

    /// A new label, placed here.
    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.place(label);
        label
    }

    pub fn add(&mut self, statement: impl Display) {
        self.add_line(format_args!("  {statement};"));
    }

    /// Says that what follows comes from this line of the source, if one is known.
    pub fn add_location(&mut self, line: u32) {
        if std::mem::replace(&mut self.line, line) != line {
            self.add_line(format_args!("  .loc 1 {line} 0"));
        }
    }

    pub fn add_line(&mut self, line: impl Display) {
        let start = self.text.len();
        _ = writeln!(self.text, "{line}");
        self.statements += 1;
        self.bytes += self.text.len() - start;
    }

    /// Adds `operation result, inputs`, and returns the result, which is a new register.
    pub fn compute(&mut self, bits: u8, operation: impl Display, inputs: &[&dyn Display]) -> Reg {
        let result = self.register(bits);
        emit!(self, "{operation} {result}, {}", Listed(inputs, ", "));
        result
    }

    /// A new register with the present value of `value`.
    pub fn hold(&mut self, bits: u8, value: impl Display) -> Reg {
        match bits {
            1 => self.compute(1, "mov.pred", &[&value]),
            _ => self.compute(bits, format_args!("mov.b{bits}"), &[&value]),
        }
    }

    /// `address + offset`, which for no offset is the same register.
    pub fn offset(&mut self, address: Reg, offset: i64) -> Reg {
        if offset == 0 { address } else { self.compute(64, "add.s64", &[&address, &offset]) }
    }

    pub fn clear(&mut self, register: Reg) {
        match register.bits() {
            1 => emit!(self, "mov.pred {register}, 0"),
            8 => emit!(self, "cvt.u8.u32 {register}, 0"),
            128 => {
                let half = self.hold(64, 0);
                emit!(self, "mov.b128 {register}, {{{half}, {half}}}");
            }
            bits => emit!(self, "mov.b{bits} {register}, 0"),
        }
    }

    /// Begins code that stands aside. It must end in a jump, and then in [`resume`](Self::resume).
    #[must_use]
    pub fn set_aside(&mut self) -> Interrupted {
        Interrupted(std::mem::take(&mut self.text), std::mem::take(&mut self.line))
    }

    pub fn resume(&mut self, Interrupted(text, line): Interrupted) {
        self.line = line;
        self.aside += &std::mem::replace(&mut self.text, text);
    }

    /// The whole body in its braces, after these `declarations` of its own.
    pub fn finish(self, declarations: &str) -> String {
        let mut body = format!("{{\n{declarations}");
        for (&(bits, letter), count) in WIDTHS.iter().zip(self.registers) {
            let ty = if bits == 1 { "pred".to_owned() } else { format!("b{bits}") };
            if count > 0 {
                _ = writeln!(body, "  .reg .{ty} %${letter}<{count}>;");
            }
        }
        body + &self.text + &self.aside + "}\n"
    }
}

/// The code that came before what is being set aside.
pub(super) struct Interrupted(String, u32);

/// Shows items with a separator between them.
pub(super) struct Listed<'a, T>(pub &'a [T], pub &'a str);

impl<T: Display> Display for Listed<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, item) in self.0.iter().enumerate() {
            write!(f, "{}{item}", if index == 0 { "" } else { self.1 })?;
        }
        Ok(())
    }
}

/// An instruction under our names, whose parts can be changed before it is added.
#[derive(Clone)]
pub(super) struct Statement<'a> {
    /// The predicate, and the value that it must have.
    pub guard: Option<(String, bool)>,
    pub opcode: Opcode,
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<String>,
}

impl<'a> Statement<'a> {
    /// `instruction`, with each symbol as `name` gives it.
    pub fn of(instruction: &Instruction<'a>, name: &dyn Fn(Symbol<'a>) -> String) -> Self {
        use Opcode::{Elect, Lop3, Match, Setp, Shfl};

        let opcode = instruction.opcode;
        let operands = instruction.operands.iter().map(|operand| match operand {
            Operand::List(pair) if matches!(opcode, Elect | Lop3 | Match | Setp | Shfl) => {
                let pair: Vec<_> = pair.iter().map(|item| operand_text(item, name)).collect();
                pair.join("|")
            }
            _ => operand_text(operand, name),
        });
        Self {
            guard: instruction.guard.map(|guard| (name(guard.predicate), guard.when)),
            opcode,
            modifiers: instruction.modifiers.clone(),
            operands: operands.collect(),
        }
    }

    /// Names the space of an instruction that names none.
    pub fn add_space(&mut self, space: &'a str) {
        let is_shape = |word: &&str| Type::parse(word).is_some() || is_vector(word);
        let position = self.modifiers.iter().position(is_shape).unwrap_or(self.modifiers.len());
        self.modifiers.insert(position, space);
    }
}

pub(super) fn is_vector(modifier: &str) -> bool {
    matches!(modifier, "v2" | "v4" | "v8")
}

impl Display for Statement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((predicate, when)) = &self.guard {
            write!(f, "@{}{predicate} ", if *when { "" } else { "!" })?;
        }
        f.write_str(self.opcode.name())?;
        self.modifiers.iter().try_for_each(|modifier| write!(f, ".{modifier}"))?;
        write!(f, " {}", Listed(&self.operands, ", "))
    }
}

pub(super) fn operand_text<'a>(
    operand: &Operand<'a>,
    name: &dyn Fn(Symbol<'a>) -> String,
) -> String {
    match operand {
        &Operand::Symbol(symbol) => name(symbol),
        Operand::Sink => "_".to_owned(),
        &Operand::Not(symbol) => format!("!{}", name(symbol)),
        &Operand::Component(symbol, part) => format!("{}.{part}", name(symbol)),
        &Operand::Integer(bits) => (bits as i64).to_string(),
        Operand::Single(value) => format!("0f{:08X}", value.to_bits()),
        Operand::Double(value) => format!("0d{:016X}", value.to_bits()),
        &Operand::Sum(symbol, offset) => format!("{}+{offset}", name(symbol)),
        &Operand::Address(Some(base), offset) => address_text(name(base), offset),
        Operand::Address(None, address) => format!("[{address}]"),
        Operand::List(items) | Operand::Coordinates(items) => {
            let items: Vec<_> = items.iter().map(|item| operand_text(item, name)).collect();
            format!("{{{}}}", items.join(", "))
        }
        // `flat::allowed` lets only numbers and operators through.
        &Operand::Other { text, .. } => text.to_owned(),
    }
}

pub(super) fn address_text(base: impl Display, offset: i64) -> String {
    if offset == 0 { format!("[{base}]") } else { format!("[{base}+{offset}]") }
}
