//! The parts of a random kernel, but for its loops.

use super::oracle::{Step, Value};
use super::pointers::Pointer;
use super::writer::{Comparison, Function, Writer};

impl Writer {
    pub fn statement(&mut self, pointer: Pointer) {
        match self.random.u8(..16) {
            0..=3 => self.straight(pointer),
            4 => self.constant_offsets(pointer),
            5 => self.wild_index(pointer),
            6 => self.switch(pointer),
            // A callee has a parameter space of its own.
            7 | 8 if pointer.space != ".param" => self.call(pointer),
            _ => self.counted_loop(pointer),
        }
    }

    pub fn return_early(&mut self) {
        let guard = self.guard();
        let result = if self.function.is_callee {
            "st.param.b64 [result], %sum"
        } else {
            "st.global.u64 [%out], %sum"
        };
        self.text(result);
        self.guarded(guard, |writer| {
            writer.text("ret");
            writer.step(Step::Return);
        });
        self.has_all_threads = false;
    }

    fn constant_offsets(&mut self, pointer: Pointer) {
        for _ in 0..self.random.u8(1..4) {
            let bytes = Value::number(64, pointer.width * self.random.i64(0..8));
            let (address, guard) = (self.add(pointer.address, bytes), self.guard_one_in(4));
            self.access(guard, pointer.at(address));
        }
    }

    /// Accesses near one index, between which the index and the address change.
    fn straight(&mut self, pointer: Pointer) {
        let (bits, is_signed) = (self.pick(&[16, 32, 32, 32, 32, 64]), self.random.bool());
        // The sum of the index and this is what counts, so that it can wrap and still be in bounds.
        let addend = if self.one_in(3) { self.start(bits) } else { 0 };
        let start = self.start(bits);
        let index = self.varying(bits, start.wrapping_sub(addend));
        let base = self.far_base(pointer);
        let nearby = |writer: &mut Self| {
            let distance = Value::number(bits, addend.wrapping_add(writer.random.i64(-1..4)));
            let sum = writer.add(index, distance);
            writer.element(base, sum, is_signed, pointer.width)
        };
        let address = nearby(self);
        let mut after = None;
        for _ in 0..self.random.u8(1..7) {
            let (guard, distance) = (self.guard_one_in(3), self.random.i64(-3..4));
            match self.random.u8(..16) {
                0 | 1 => self.guarded(guard, |writer| {
                    writer.add_to(index, index, Value::number(bits, distance));
                }),
                2 | 3 => {
                    // With an access before it in the block, the later ones could share its check.
                    self.access(None, pointer.at(address));
                    self.guarded(guard, |writer| {
                        writer.add_to(
                            address,
                            address,
                            Value::number(64, distance * pointer.width),
                        );
                    });
                }
                4 => {
                    let other = nearby(self);
                    self.guarded(guard, |writer| _ = writer.set(address, other));
                }
                5 if self.one_in(2) => self.return_early(),
                6 if after.is_none() => {
                    let (guard, label) = (self.guard(), self.label());
                    self.jump(guard, label);
                    after = Some(label);
                }
                7 if after.is_none() && self.has_all_threads => self.text("bar.sync 0"),
                // One predicate guards two accesses, and changes between them.
                12 | 13 => {
                    let (predicate, other) = (self.condition(), self.condition());
                    self.access(Some((predicate, true)), pointer.at(address));
                    self.assign(predicate, "xor.pred", [predicate, other], |[a, b]| a ^ b);
                    self.access(Some((predicate, true)), pointer.at(address));
                }
                8..=11 => {
                    let other = nearby(self);
                    self.access(guard, pointer.at(other));
                }
                _ => self.access(guard, pointer.at(address)),
            }
        }
        self.access(None, pointer.at(address));
        after.into_iter().for_each(|label| self.place(label));
    }

    /// Now and then, an address from which only a sum that wraps in 64 bits leads back.
    fn far_base(&mut self, pointer: Pointer) -> Value {
        if !self.one_in(8) {
            return pointer.address;
        }
        let distance = self.pick(&[i64::MIN, -1 << 62, 1 << 62, -1 << 47]);
        let (there, back) = (self.uniform(64, distance), self.uniform(64, distance.wrapping_neg()));
        let far = self.add(pointer.address, there);
        if self.one_in(4) { far } else { self.add(far, back) }
    }

    /// Some threads have an index that is anything, which the kernel mostly guards or clamps.
    fn wild_index(&mut self, pointer: Pointer) {
        let (bits, is_signed) = (self.pick(&[32, 32, 64]), self.random.bool());
        let wild = [-1 << 30, 1 << 30, 1 << 31, (1 << 31) - 1, 1 << 32, 1 << 62, i64::MIN, -1];
        let threads = 0..self.threads();
        let value = |_| if self.one_in(4) { self.pick(&wild) } else { self.random.i64(0..16) };
        let values = threads.map(value).collect();
        let (mut index, limit) = (self.datum(bits, values), self.random.i64(1..16));
        let (length, mut guard) = (self.uniform(bits, limit), None);
        match self.random.u8(..6) {
            0 => index = self.and(index, limit),
            1 => {
                index =
                    self.compute(bits, format!("min.u{bits}"), [index, length], |[a, b]| a.min(b))
            }
            2 => {
                index = self.compute(bits, format!("rem.u{bits}"), [index, length], |[a, b]| a % b)
            }
            // A signed comparison lets the negative ones through.
            3 | 4 => guard = Some((self.compare(index, Comparison::Less, length, is_signed), true)),
            _ => {}
        }
        let address = self.element(pointer.address, index, is_signed, pointer.width);
        self.access(guard, pointer.at(address));
    }

    fn switch(&mut self, pointer: Pointer) {
        let arms = Vec::from_iter((0..self.random.u8(1..5)).map(|_| self.label()));
        let (count, after) = (arms.len() as i64, self.label());
        let mut indices = Vec::from_iter((0..self.threads()).map(|_| self.random.i64(0..count)));
        if self.one_in(4) {
            let thread = self.random.usize(..indices.len());
            indices[thread] = self.pick(&[count, count, -1, 1 << 30]);
        }
        let (index, address) = (self.datum(32, indices), self.copy(pointer.address));
        let names = Vec::from_iter(arms.iter().map(|arm| format!("L{arm}")));
        self.line(format!("T{after}: .branchtargets {};", names.join(", ")));
        let guard = self.guard_one_in(5);
        self.guarded(guard, |writer| {
            writer.text(format!("brx.idx {index}, T{after}"));
            writer.step(Step::Switch(index, arms.clone()));
        });
        for arm in arms {
            self.place(arm);
            let bytes = Value::number(64, pointer.width * self.random.i64(-2..4));
            self.add_to(address, address, bytes);
            if self.random.bool() {
                self.access(None, pointer.at(address));
            }
            // The others fall through.
            if !self.one_in(4) {
                self.jump(None, after);
            }
        }
        self.place(after);
        self.access(None, pointer.at(address));
    }

    /// Calls a new function once or twice. That takes a pointer and an index, loose or in a struct. It
    /// returns a struct of its hash and of the pointer to that element.
    fn call(&mut self, pointer: Pointer) {
        let (is_struct, had_all_threads) = (self.random.bool(), self.has_all_threads);
        let (entry, after) = (self.label(), self.label());
        let (parameters, names, [pointer_at, index_at]) = match is_struct {
            true => (&[".param .align 8 .b8 both[16]"][..], "both", ["both+8", "both+4"]),
            false => (
                &[".param .b64 address", ".param .b32 index"][..],
                "address, index",
                ["address", "index"],
            ),
        };

        let caller = std::mem::replace(&mut self.function, Function::callee());
        self.has_all_threads = false;
        self.step(Step::Jump(after));
        self.place(entry);
        let (base, index) = (self.register(64), self.register(32));
        self.text(format!("ld.param.b64 {base}, [{pointer_at}]"));
        self.text(format!("ld.param.b32 {index}, [{index_at}]"));
        let element = self.element(base, index, true, pointer.width);
        self.text(format!("st.param.b64 [result+8], {element}"));
        let own = self.copy(element);
        self.statement(pointer.at(own));
        self.text("st.param.b64 [result], %sum");
        self.text("ret");
        self.step(Step::Return);
        let callee = std::mem::replace(&mut self.function, caller);
        self.callees.push(format!(
            ".func (.param .align 8 .b8 result[16]) f{entry}({}) {{\n{}\n{}}}",
            parameters.join(", "),
            callee.declarations(),
            callee.text
        ));
        self.place(after);

        for is_first in [true, false].into_iter().take(self.random.usize(1..=2)) {
            let can_differ = !is_first && !self.function.is_callee;
            let address = if can_differ { self.alternative(pointer) } else { pointer.address };
            let (argument, skipped) = (self.varying(32, -1), self.label());
            if let guard @ Some(_) = self.guard_one_in(4) {
                self.jump(guard, skipped);
            }
            let (hash, returned) = (self.register(64), self.register(64));
            // The names of a call's variables hide none of the caller's.
            let own = |text: &str| {
                text.replace("both", "b").replace("address", "a").replace("index", "i")
            };
            self.line(format!("{{ .param .align 8 .b8 r[16]; {};", own(&parameters.join("; "))));
            self.text(format!("st.param.b64 [{}], {address}", own(pointer_at)));
            self.text(format!("st.param.b32 [{}], {argument}", own(index_at)));
            self.text(format!("call (r), f{entry}, ({})", own(names)));
            self.line(format!("ld.param.b64 {hash}, [r]; ld.param.b64 {returned}, [r+8]; }}"));
            self.define(base, move |thread| thread.get(address));
            self.define(index, move |thread| thread.get(argument));
            self.step(Step::Call(entry));
            self.define(returned, move |thread| thread.get(element));
            self.use_all(&[hash]);
            if self.random.bool() {
                self.access(None, pointer.at(returned));
            }
            self.place(skipped);
        }
        self.has_all_threads = had_all_threads;
    }
}
