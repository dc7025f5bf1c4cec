//! Writes each instruction twice: as PTX, and as a step of the oracle.

use fastrand::Rng;

use super::oracle::{Guard, Program, Step, Thread, Value, extend};
use super::regions::Region;

/// The `u64`s in the kernel's parameter `scalars`.
pub const SCALARS: usize = 16;

pub struct Writer {
    pub random: Rng,
    pub program: Program,
    /// The function that is being written.
    pub function: Function,
    /// The text of the device functions that are finished.
    pub callees: Vec<String>,
    pub regions: Vec<Region>,
    pub blocks: usize,
    pub block_size: usize,
    /// Rows of one number for each thread.
    pub data: Vec<u64>,
    pub scalars: Vec<u64>,
    /// Whether all threads get here, so that they may wait for each other.
    pub has_all_threads: bool,
    pub compares_addresses: bool,
    guard: Guard,
}

#[derive(Default)]
pub struct Function {
    pub text: String,
    pub is_callee: bool,
    names: usize,
}

impl Function {
    pub fn callee() -> Self {
        Self { is_callee: true, ..Self::default() }
    }

    /// `%sum` is a hash of all that a thread has loaded. `%slot` is the address of its 16 shared bytes.
    pub fn declarations(&self) -> String {
        let count = self.names;
        format!(
            ".reg .pred %p<{count}>; .reg .b16 %rs<{count}>; .reg .b32 %r<{count}>; .reg .b64 %rd<{count}>;
            .reg .b64 %sum; .reg .b32 %thread, %slot;
            mov.u64 %sum, 1; mov.u32 %thread, %tid.x; mov.u32 %slot, slots;
            mad.lo.u32 %slot, %thread, 16, %slot;"
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
}

impl Comparison {
    pub const ALL: [Self; 6] =
        [Self::Less, Self::AtMost, Self::Greater, Self::AtLeast, Self::Equal, Self::Unequal];

    pub fn negated(self) -> Self {
        Self::ALL[[3, 2, 1, 0, 5, 4][self as usize]]
    }

    /// The same test, of operands in the other order.
    pub fn swapped(self) -> Self {
        Self::ALL[[2, 3, 0, 1, 4, 5][self as usize]]
    }
}

impl Writer {
    pub fn new(mut random: Rng) -> Self {
        Self {
            blocks: random.usize(1..=2),
            block_size: [1, 1, 3, 4, 32, 64][random.usize(..6)],
            random,
            program: Program::default(),
            function: Function::default(),
            callees: Vec::new(),
            regions: Vec::new(),
            data: Vec::new(),
            scalars: Vec::new(),
            has_all_threads: true,
            compares_addresses: false,
            guard: None,
        }
    }

    pub fn threads(&self) -> usize {
        self.blocks * self.block_size
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// An instruction that the oracle need not know of.
    pub fn text(&mut self, instruction: impl AsRef<str>) {
        if let Some((predicate, when)) = self.guard {
            self.function.text += &format!("@{}{predicate} ", if when { "" } else { "!" });
        }
        self.function.text += &format!("{};\n", instruction.as_ref());
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.function.text += &format!("{}\n", line.as_ref());
    }

    pub fn step(&mut self, step: Step) {
        self.program.steps.push((self.guard, step));
    }

    /// Tells only the oracle what `to` now holds.
    pub fn define(&mut self, to: Value, result: impl Fn(&Thread) -> u64 + 'static) {
        self.step(Step::Set(to, Box::new(result)));
    }

    pub fn guarded(&mut self, guard: Guard, write: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.guard, guard);
        write(self);
        self.guard = outer;
    }

    pub fn register(&mut self, bits: u32) -> Value {
        let register =
            Value::Register { id: self.program.registers, name: self.function.names, bits };
        self.program.registers += 1;
        self.function.names += 1;
        register
    }

    pub fn label(&mut self) -> usize {
        self.program.labels.push(usize::MAX);
        self.program.labels.len() - 1
    }

    pub fn place(&mut self, label: usize) {
        self.program.labels[label] = self.program.steps.len();
        self.line(format!("L{label}:"));
    }

    pub fn jump(&mut self, guard: Guard, label: usize) {
        self.guarded(guard, |writer| {
            writer.text(format!("bra L{label}"));
            writer.step(Step::Jump(label));
        });
    }

    pub fn assign<const N: usize>(
        &mut self,
        to: Value,
        opcode: impl AsRef<str>,
        inputs: [Value; N],
        result: impl Fn([u64; N]) -> u64 + 'static,
    ) -> Value {
        let operands = inputs.map(|input| input.to_string()).join(", ");
        self.text(format!("{} {to}, {operands}", opcode.as_ref()));
        self.define(to, move |thread| result(inputs.map(|input| thread.get(input))));
        to
    }

    /// [`assign`](Self::assign) to a new register.
    pub fn compute<const N: usize>(
        &mut self,
        bits: u32,
        opcode: impl AsRef<str>,
        inputs: [Value; N],
        result: impl Fn([u64; N]) -> u64 + 'static,
    ) -> Value {
        let to = self.register(bits);
        self.assign(to, opcode, inputs, result)
    }

    pub fn set(&mut self, to: Value, from: Value) -> Value {
        self.assign(to, format!("mov.b{}", to.bits()), [from], |[from]| from)
    }

    pub fn copy(&mut self, from: Value) -> Value {
        let to = self.register(from.bits());
        self.set(to, from)
    }

    pub fn add_to(&mut self, to: Value, a: Value, b: Value) -> Value {
        let bits = to.bits();
        match (b, self.random.u8(..4)) {
            (Value::Number { value, .. }, 0) => {
                let negated = Value::number(bits, value.wrapping_neg() as i64);
                self.assign(to, format!("sub.s{bits}"), [a, negated], |[a, b]| a.wrapping_sub(b))
            }
            (_, 1) => self.assign(to, format!("add.u{bits}"), [b, a], |[a, b]| a.wrapping_add(b)),
            _ => self.assign(to, format!("add.s{bits}"), [a, b], |[a, b]| a.wrapping_add(b)),
        }
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        let to = self.register(a.bits());
        self.add_to(to, a, b)
    }

    pub fn times(&mut self, a: Value, factor: i64) -> Value {
        let bits = a.bits();
        if factor > 0 && factor.count_ones() == 1 && self.random.bool() {
            let amount = Value::number(32, factor.trailing_zeros().into());
            return self.compute(bits, format!("shl.b{bits}"), [a, amount], |[a, by]| a << by);
        }
        let inputs = [a, Value::number(bits, factor)];
        self.compute(bits, format!("mul.lo.s{bits}"), inputs, |[a, b]| a.wrapping_mul(b))
    }

    pub fn and(&mut self, a: Value, mask: i64) -> Value {
        let (bits, mask) = (a.bits(), Value::number(a.bits(), mask));
        self.compute(bits, format!("and.b{bits}"), [a, mask], |[a, b]| a & b)
    }

    pub fn select(&mut self, predicate: Value, a: Value, b: Value) -> Value {
        let (bits, inputs) = (a.bits(), [a, b, predicate]);
        self.compute(bits, format!("selp.b{bits}"), inputs, |[a, b, p]| if p == 1 { a } else { b })
    }

    pub fn convert(&mut self, bits: u32, value: Value, is_signed: bool) -> Value {
        let (from, sign) = (value.bits(), sign(is_signed));
        if from == bits {
            return value;
        }
        let opcode = format!("cvt.{sign}{bits}.{sign}{from}");
        self.compute(bits, opcode, [value], move |[value]| extend(value, from, is_signed))
    }

    pub fn compare(&mut self, a: Value, how: Comparison, b: Value, is_signed: bool) -> Value {
        let (a, how, b) = if self.one_in(4) { (b, how.swapped(), a) } else { (a, how, b) };
        let names = if !is_signed && self.one_in(4) {
            ["lo", "ls", "hi", "hs", "eq", "ne"]
        } else {
            ["lt", "le", "gt", "ge", "eq", "ne"]
        };
        let (bits, name) = (a.bits(), names[how as usize]);
        self.compute(1, format!("setp.{name}.{}{bits}", sign(is_signed)), [a, b], move |inputs| {
            let [a, b] = inputs.map(|input| match extend(input, bits, is_signed) {
                wide if is_signed => i128::from(wide as i64),
                wide => i128::from(wide),
            });
            [a < b, a <= b, a > b, a >= b, a == b, a != b][how as usize].into()
        })
    }

    /// The address of the element `index` from `base`, in one of the forms that compilers write.
    pub fn element(&mut self, base: Value, index: Value, is_signed: bool, width: i64) -> Value {
        let (sign, size) = (sign(is_signed), Value::number(32, width));
        let product = move |index, size| extend(index, 32, is_signed).wrapping_mul(size);
        let offset = match (index.bits(), self.random.u8(..3)) {
            (32, 0) => {
                let sum = move |[a, b, base]: [u64; 3]| product(a, b).wrapping_add(base);
                return self.compute(64, format!("mad.wide.{sign}32"), [index, size, base], sum);
            }
            (32, 1) => {
                self.compute(64, format!("mul.wide.{sign}32"), [index, size], move |[a, b]| {
                    product(a, b)
                })
            }
            _ => {
                let wide = self.convert(64, index, is_signed);
                self.times(wide, width)
            }
        };
        self.add(base, offset)
    }

    /// The same `value` in every thread: a literal, a parameter, or data.
    pub fn uniform(&mut self, bits: u32, value: i64) -> Value {
        match self.random.u8(..3) {
            0 => self.datum(bits, vec![value; self.threads()]),
            1 if !self.function.is_callee && self.scalars.len() < SCALARS => {
                let to = self.register(bits);
                self.text(format!("ld.param.u{bits} {to}, [scalars+{}]", 8 * self.scalars.len()));
                self.scalars.push(value as u64);
                self.define(to, move |_| value as u64);
                to
            }
            _ if self.one_in(3) => self.copy(Value::number(bits, value)),
            _ => Value::number(bits, value),
        }
    }

    /// A register with a number from `least` to `least + 3` in each thread.
    pub fn varying(&mut self, bits: u32, least: i64) -> Value {
        if self.one_in(3) {
            let (thread, block_size) = (self.register(32), self.block_size);
            self.text(format!("mov.u32 {thread}, %tid.x"));
            self.define(thread, move |thread| (thread.index % block_size) as u64);
            let low = self.and(thread, 3);
            let (low, least) = (self.convert(bits, low, false), self.uniform(bits, least));
            return self.add(low, least);
        }
        let values =
            (0..self.threads()).map(|_| least.wrapping_add(self.random.i64(0..4))).collect();
        self.datum(bits, values)
    }

    /// Each thread loads its own of the `values`. A callee has no data, and takes the first of them.
    pub fn datum(&mut self, bits: u32, values: Vec<i64>) -> Value {
        if self.function.is_callee {
            return self.copy(Value::number(bits, values[0]));
        }
        let to = self.register(bits);
        self.text(format!("ld.global.u{bits} {to}, [%data+{}]", 8 * self.data.len()));
        self.data.extend(values.iter().map(|&value| value as u64));
        self.define(to, move |thread| values[thread.index] as u64);
        to
    }

    /// A predicate that holds in some threads, in all, or in none.
    pub fn condition(&mut self) -> Value {
        let (value, limit) = (self.varying(32, 0), self.random.i64(0..=4));
        self.compare(value, Comparison::Less, Value::number(32, limit), false)
    }

    pub fn guard(&mut self) -> Guard {
        Some((self.condition(), self.random.bool()))
    }

    pub fn guard_one_in(&mut self, count: u32) -> Guard {
        if self.one_in(count) { self.guard() } else { None }
    }

    /// A first index. Most are small, and the others lie near a number at which some type wraps.
    pub fn start(&mut self, bits: u32) -> i64 {
        if !self.one_in(3) {
            return self.random.i64(0..12);
        }
        let edges = [0, 1 << (bits - 1), 1 << (bits.min(32) - 1), 1 << 32];
        self.pick::<i64>(&edges).wrapping_add(self.random.i64(-8..4))
    }
}

fn sign(is_signed: bool) -> char {
    if is_signed { 's' } else { 'u' }
}
