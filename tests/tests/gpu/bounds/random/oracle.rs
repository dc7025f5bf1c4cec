//! Follows each thread of a random kernel, and lists its accesses. It reads no PTX, and shares no code
//! with the library. No address or branch depends on what such a kernel loads from its regions.

use std::fmt;

/// A thread that takes more steps is taken never to end.
const MOST_STEPS: usize = 2000;

#[derive(Clone, Copy)]
pub enum Value {
    /// `id` is unique in the module, and `name` only in its function.
    Register {
        id: usize,
        name: usize,
        bits: u32,
    },
    Number {
        value: u64,
        bits: u32,
    },
}

/// A predicate, and the value that it must have.
pub type Guard = Option<(Value, bool)>;

pub enum Step {
    Set(Value, Box<dyn Fn(&Thread) -> u64>),
    Access {
        address: Value,
        offset: i64,
        bytes: Value,
        align: u64,
        is_write: bool,
    },
    /// These have labels.
    Jump(usize),
    Switch(Value, Vec<usize>),
    Call(usize),
    Return,
}

#[derive(Default)]
pub struct Program {
    pub steps: Vec<(Guard, Step)>,
    /// The position of each label among the steps.
    pub labels: Vec<usize>,
    pub registers: usize,
}

pub struct Thread {
    /// In the grid.
    pub index: usize,
    registers: Vec<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub address: u64,
    pub bytes: u64,
    pub align: u64,
    pub is_write: bool,
}

/// What one thread does if nothing stops it.
pub struct Trace {
    pub accesses: Vec<Access>,
    pub end: End,
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Returns,
    JumpsPastTable,
    Never,
}

impl Program {
    pub fn trace(&self, index: usize) -> Trace {
        let mut thread = Thread { index, registers: vec![0; self.registers] };
        let (mut next, mut callers, mut accesses) = (0, Vec::new(), Vec::new());
        for _ in 0..MOST_STEPS {
            let (guard, step) = &self.steps[next];
            next += 1;
            if guard.is_some_and(|(predicate, when)| thread.get(predicate) != u64::from(when)) {
                continue;
            }
            match *step {
                Step::Set(Value::Register { id, bits, .. }, ref result) => {
                    thread.registers[id] = truncate(result(&thread), bits);
                }
                Step::Set(Value::Number { .. }, _) => unreachable!("a result is a register"),
                Step::Access { address, offset, bytes, align, is_write } => {
                    let address = thread.get(address).wrapping_add_signed(offset);
                    let access = Access { address, bytes: thread.get(bytes), align, is_write };
                    accesses.extend(Some(access).filter(|access| access.bytes > 0));
                }
                Step::Jump(label) => next = self.labels[label],
                Step::Switch(index, ref labels) => match labels.get(thread.get(index) as usize) {
                    Some(&label) => next = self.labels[label],
                    None => return Trace { accesses, end: End::JumpsPastTable },
                },
                Step::Call(label) => callers.push(std::mem::replace(&mut next, self.labels[label])),
                Step::Return => match callers.pop() {
                    Some(after_call) => next = after_call,
                    None => return Trace { accesses, end: End::Returns },
                },
            }
        }
        Trace { accesses, end: End::Never }
    }
}

impl Thread {
    pub fn get(&self, value: Value) -> u64 {
        match value {
            Value::Register { id, .. } => self.registers[id],
            Value::Number { value, .. } => value,
        }
    }
}

impl Value {
    pub fn number(bits: u32, value: i64) -> Self {
        Self::Number { value: truncate(value as u64, bits), bits }
    }

    pub fn bits(self) -> u32 {
        let (Self::Register { bits, .. } | Self::Number { bits, .. }) = self;
        bits
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register { name, bits: 1, .. } => write!(f, "%p{name}"),
            Self::Register { name, bits: 16, .. } => write!(f, "%rs{name}"),
            Self::Register { name, bits: 32, .. } => write!(f, "%r{name}"),
            Self::Register { name, .. } => write!(f, "%rd{name}"),
            Self::Number { value, bits } => write!(f, "{}", extend(value, bits, true) as i64),
        }
    }
}

fn truncate(value: u64, bits: u32) -> u64 {
    extend(value, bits, false)
}

/// The low `bits` of `value`, widened to 64.
pub fn extend(value: u64, bits: u32, is_signed: bool) -> u64 {
    let (spare, high) = (64 - bits, value << (64 - bits));
    if is_signed { (high as i64 >> spare) as u64 } else { high >> spare }
}
