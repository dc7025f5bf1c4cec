//! Loops that count, and those that only seem to.

use super::oracle::{Guard, Value};
use super::pointers::Pointer;
use super::writer::{Comparison, Writer};

/// A register, and what each iteration adds to it.
type Induction = (Value, Value);

/// What decides whether a loop goes on.
#[derive(Clone, Copy)]
struct Count {
    counter: Value,
    step: Value,
    /// The step's sign.
    direction: i64,
    bound: Value,
    how: Comparison,
    is_signed: bool,
}

/// How an iteration finds its element.
#[derive(Clone, Copy)]
enum Walk {
    Address(Value),
    /// `base[index * factor + addend]`, where the sum has the `addend`'s width.
    Index {
        base: Value,
        index: Value,
        factor: Value,
        addend: Value,
        is_signed: bool,
    },
}

impl Writer {
    pub fn counted_loop(&mut self, pointer: Pointer) {
        let is_plain = self.one_in(3);
        if !self.one_in(6) {
            return self.inner_loop(pointer, is_plain);
        }
        let (rounds, base) = (self.copy(Value::number(32, 0)), self.copy(pointer.address));
        let top = self.label();
        // A thread that returns in the first round would miss a barrier in the second.
        let had_all_threads = std::mem::replace(&mut self.has_all_threads, false);
        self.place(top);
        self.inner_loop(pointer.at(base), is_plain);
        let bytes = Value::number(64, pointer.width * self.random.i64(-4..8));
        self.add_to(base, base, bytes);
        self.add_to(rounds, rounds, Value::number(32, 1));
        let goes_on = self.compare(rounds, Comparison::Less, Value::number(32, 2), true);
        self.jump(Some((goes_on, true)), top);
        self.has_all_threads = had_all_threads;
    }

    /// A *plain* loop counts by a literal and is mostly one block, so that it can be checked ahead.
    pub fn inner_loop(&mut self, pointer: Pointer, is_plain: bool) {
        let has_barrier = self.has_all_threads && !is_plain && self.one_in(4);
        let counts_addresses = self.one_in(8);
        let count = self.count(counts_addresses.then_some(pointer), has_barrier, is_plain);
        let mut inductions = vec![(count.counter, count.step)];
        let mut walks = vec![(
            pointer,
            match counts_addresses {
                true => Walk::Address(count.counter),
                false => self.walk(pointer, Some(count.counter), &mut inductions),
            },
        )];
        if !self.function.is_callee && self.one_in(3) {
            let other = pointer.at(self.alternative(pointer));
            let counter = Some(count.counter).filter(|_| !counts_addresses);
            walks.push((other, self.walk(other, counter, &mut inductions)));
        }
        let (trips, invariant) = (self.copy(Value::number(32, 0)), self.guard());
        let last_trip = self.random.i64(0..6);
        let last_trip =
            if has_barrier { self.uniform(32, last_trip) } else { self.varying(32, last_trip) };
        inductions.push((trips, Value::number(32, 1)));

        let (top, end) = (self.label(), self.label());
        let tests_at_top = !is_plain && self.random.bool();
        if !tests_at_top && self.random.bool() {
            let guard = self.test(count, false);
            self.jump(guard, end);
        }
        self.place(top);
        if self.one_in(16) {
            self.text(".pragma \"nounroll\"");
        }
        if tests_at_top {
            let guard = self.test(count, false);
            self.jump(guard, end);
        }

        let mut parts =
            Vec::from_iter(inductions.iter().map(|&induction| Part::Advance(induction)));
        for &(pointer, walk) in &walks {
            parts.extend(vec![Part::Access(pointer, walk); self.random.usize(1..=2)]);
        }
        let oddities = [Part::Skip, Part::MoveBound, Part::Swap, Part::ChangeStep];
        if self.random.bool() {
            parts.push(self.pick(&oddities));
        }
        if !is_plain && self.one_in(3) {
            parts.push(Part::Exit);
        }
        parts.extend(has_barrier.then_some(Part::Barrier));
        self.random.shuffle(&mut parts);
        // Otherwise the test sees the counter as it is at the end of an iteration.
        let early_test = (!tests_at_top && self.one_in(6)).then(|| self.test(count, true));
        for part in parts {
            let mut on_trip = |how| Some((self.compare(trips, how, last_trip, true), true));
            match part {
                Part::Advance((register, step)) => self.advance(register, step),
                Part::Access(pointer, walk) => {
                    self.step_of_walk(pointer, walk, trips, last_trip, invariant)
                }
                Part::Barrier => self.text("bar.sync 0"),
                Part::Exit => {
                    let guard = on_trip(Comparison::AtLeast);
                    self.jump(guard, end);
                }
                Part::Skip => {
                    let guard = on_trip(Comparison::Equal);
                    let (register, step) = self.pick(&inductions);
                    self.guarded(guard, |writer| _ = writer.add_to(register, register, step));
                }
                Part::MoveBound => {
                    let guard = on_trip(Comparison::Less).filter(|_| !is_plain);
                    if let bound @ Value::Register { .. } = count.bound {
                        let distance = Value::number(bound.bits(), count.direction);
                        self.guarded(guard, |writer| _ = writer.add_to(bound, bound, distance));
                    }
                }
                Part::ChangeStep => {
                    for &(_, step) in &inductions {
                        if let Value::Register { .. } = step {
                            self.add_to(step, step, step);
                        }
                    }
                }
                Part::Swap => {
                    if let [(_, one), (_, other)] = walks[..]
                        && !counts_addresses
                    {
                        let (one, other) = (one.pointer(), other.pointer());
                        let spare = self.copy(one);
                        self.set(one, other);
                        self.set(other, spare);
                    }
                }
            }
        }
        if tests_at_top {
            self.jump(None, top);
        } else if early_test.is_none() && !is_plain && self.random.bool() {
            let guard = self.test(count, false);
            self.jump(guard, end);
            self.jump(None, top);
        } else {
            let guard = early_test.unwrap_or_else(|| self.test(count, true));
            self.jump(guard, top);
        }
        self.place(end);
        // What the loop leaves in its registers is the same in each version of it.
        self.use_all(&[trips]);
        if self.one_in(6) {
            self.step_of_walk(walks[0].0, walks[0].1, trips, last_trip, invariant);
        }
    }

    /// Counts integers, or else the elements from `pointer`.
    fn count(&mut self, pointer: Option<Pointer>, is_uniform: bool, is_plain: bool) -> Count {
        let bits =
            if pointer.is_some() { 64 } else { self.pick(&[16, 32, 32, 32, 32, 32, 64, 64]) };
        let (start, step) = match pointer {
            Some(_) => (self.random.i64(0..8), self.pick(&[1, 1, 2, 3, -1, -2])),
            None => (self.start(bits), self.stride(bits)),
        };
        let bound = start.wrapping_add(step.wrapping_mul(self.random.i64(0..8)));
        let how = match self.random.u8(..10) {
            0 => self.pick(&Comparison::ALL),
            1 | 2 => Comparison::Unequal,
            _ if step < 0 => self.pick(&[Comparison::Greater, Comparison::AtLeast]),
            _ => self.pick(&[Comparison::Less, Comparison::Less, Comparison::AtMost]),
        };
        let is_exact = how == Comparison::Unequal && !self.one_in(6);
        let bound = if is_exact { bound } else { bound.wrapping_add(self.random.i64(-1..=1)) };
        let first = match is_uniform || is_exact || self.random.bool() {
            true => self.uniform(bits, start),
            false => self.varying(bits, start),
        };
        let (mut counter, mut bound) = (self.copy(first), self.uniform(bits, bound));
        if let Some(Pointer { address, width, .. }) = pointer {
            self.compares_addresses = true;
            bound = self.copy(bound);
            [counter, bound] =
                [counter, bound].map(|index| self.element(address, index, true, width));
        }
        let direction = step.signum();
        let step = step * pointer.map_or(1, |pointer| pointer.width);
        let step = if is_plain { Value::number(bits, step) } else { self.uniform(bits, step) };
        // A signed address, or one in a space of 32 bits, could compare otherwise than the oracle's.
        let is_signed = pointer.is_some_and(|pointer| !matches!(pointer.space, "" | ".global"))
            || self.random.bool();
        Count { counter, step, direction, bound, how, is_signed }
    }

    /// A huge one comes back to where it began after a few iterations.
    fn stride(&mut self, bits: u32) -> i64 {
        if self.one_in(6) {
            let huge = self.pick::<i64>(&[1 << (bits - 1), 1 << (bits - 2), -1 << (bits - 2)]);
            return huge.wrapping_add(self.random.i64(0..=1));
        }
        self.pick(&[1, 1, 1, 2, 2, 3, 4, 7, -1, -1, -2, -3, 0])
    }

    fn walk(
        &mut self,
        pointer: Pointer,
        counter: Option<Value>,
        inductions: &mut Vec<Induction>,
    ) -> Walk {
        let base = self.copy(pointer.address);
        let index = match (counter, self.random.u8(..4)) {
            (Some(counter), 0 | 1) => counter,
            (_, 2) => {
                let (start, stride) = (self.start(32), self.stride(32));
                let induction = (self.varying(32, start), self.uniform(32, stride));
                inductions.push(induction);
                induction.0
            }
            _ => {
                let stride = self.stride(64);
                let bytes = if stride.unsigned_abs() > 8 {
                    stride & -pointer.width
                } else {
                    stride * pointer.width
                };
                let (first, step) = (self.varying(32, 0), self.uniform(64, bytes));
                let address = self.element(base, first, false, pointer.width);
                inductions.push((address, step));
                return Walk::Address(address);
            }
        };
        let bits = if self.one_in(5) { self.pick(&[32, 64]) } else { index.bits() };
        let addend = if self.one_in(4) { self.start(bits) } else { 0 };
        let mut addend = self.uniform(bits, addend);
        let factor = if self.random.bool() { 1 } else { self.stride(bits) };
        let mut factor = self.uniform(bits, factor);
        // The sum of two counters moves by a constant stride, and their product does not.
        let other = counter.unwrap_or(index);
        match self.random.u8(..6) {
            _ if other.bits() != bits => {}
            0 => addend = other,
            1 => factor = other,
            _ => {}
        }
        Walk::Index { base, index, factor, addend, is_signed: self.random.bool() }
    }

    fn step_of_walk(
        &mut self,
        pointer: Pointer,
        walk: Walk,
        trips: Value,
        last_trip: Value,
        invariant: Guard,
    ) {
        let address = match walk {
            Walk::Address(address) => address,
            Walk::Index { base, index, factor, addend, is_signed } => {
                let bits = addend.bits();
                let index = self.convert(bits, index, is_signed);
                let index = match (factor, addend) {
                    (Value::Number { value: 1, .. }, Value::Number { value: 0, .. }) => index,
                    (Value::Number { value, .. }, _) => {
                        let product =
                            if value == 1 { index } else { self.times(index, value as i64) };
                        self.add(product, addend)
                    }
                    _ => self.compute(
                        bits,
                        format!("mad.lo.s{bits}"),
                        [index, factor, addend],
                        |[a, b, c]| a.wrapping_mul(b).wrapping_add(c),
                    ),
                };
                self.element(base, index, is_signed, pointer.width)
            }
        };
        let guard = match self.random.u8(..14) {
            0 => invariant,
            1 | 2 => {
                let how = self.pick(&Comparison::ALL);
                Some((self.compare(trips, how, last_trip, false), true))
            }
            _ => None,
        };
        if guard.is_some() && self.random.bool() {
            let after = self.label();
            self.jump(guard, after);
            self.access(None, pointer.at(address));
            self.place(after);
        } else {
            self.access(guard, pointer.at(address));
        }
    }

    fn advance(&mut self, register: Value, step: Value) {
        if self.one_in(3) {
            let next = self.add(register, step);
            self.set(register, next);
        } else {
            self.add_to(register, register, step);
        }
    }

    /// A guard that holds if the loop goes on, or if it does not.
    fn test(
        &mut self,
        Count { counter, bound, how, is_signed, .. }: Count,
        goes_on: bool,
    ) -> Guard {
        let (how, when) = if self.one_in(3) { (how.negated(), !goes_on) } else { (how, goes_on) };
        Some((self.compare(counter, how, bound, is_signed), when))
    }
}

/// What an iteration does, in any order.
#[derive(Clone, Copy)]
enum Part {
    Advance(Induction),
    Access(Pointer, Walk),
    Barrier,
    /// Leaves the loop before its count is reached.
    Exit,
    /// Takes one more step in one iteration.
    Skip,
    MoveBound,
    ChangeStep,
    /// Exchanges the pointers of two walks.
    Swap,
}

impl Walk {
    fn pointer(self) -> Value {
        let (Self::Address(pointer) | Self::Index { base: pointer, .. }) = self;
        pointer
    }
}
