//! Pointers into a kernel's regions, and accesses through them.

use super::oracle::{Guard, Step, Value};
use super::regions::{Kind, Region, Role, zero_of};
use super::writer::Writer;

#[derive(Clone, Copy)]
pub struct Pointer {
    pub address: Value,
    /// Such as `.global`. It is empty for a generic address.
    pub space: &'static str,
    pub role: Role,
    /// The bytes in an element.
    pub width: i64,
}

impl Pointer {
    pub fn at(self, address: Value) -> Self {
        Self { address, ..self }
    }
}

impl Writer {
    /// A pointer whose origin may be hard to see.
    pub fn pointer(&mut self) -> Pointer {
        let pointer = self.plain_pointer();
        if self.one_in(3) { pointer.at(self.disguised(pointer)) } else { pointer }
    }

    pub fn plain_pointer(&mut self) -> Pointer {
        let role =
            self.pick(&[Role::Read, Role::Read, Role::Read, Role::Write, Role::Write, Role::Add]);
        let widths: &[i64] = if role == Role::Add { &[4, 8] } else { &[1, 2, 4, 4, 4, 8, 16, 16] };
        let (width, is_generic) = (self.pick(widths), self.one_in(3));
        let (kind, address) = self.region(role, |kind| kind.allows(role, is_generic), is_generic);
        let space = if is_generic { "" } else { kind.space() };
        Pointer { address, space, role, width }
    }

    /// The address of a region that can take the place of `pointer`'s.
    pub fn alternative(&mut self, Pointer { space, role, .. }: Pointer) -> Value {
        let is_generic = space.is_empty();
        let fits =
            |kind: Kind| kind.allows(role, is_generic) && (is_generic || kind.space() == space);
        self.region(role, fits, is_generic).1
    }

    /// Mostly a new region, since only a region's furthest access lies at its edge.
    fn region(
        &mut self,
        role: Role,
        fits: impl Fn(Kind) -> bool,
        is_generic: bool,
    ) -> (Kind, Value) {
        let mut kinds = Kind::OFTEN.to_vec();
        self.random.shuffle(&mut kinds);
        let count = |kind| self.regions.iter().filter(|region| region.kind == kind).count();
        let new = kinds.into_iter().find(|&kind| fits(kind) && count(kind) < kind.most());
        let old = self.regions.iter().position(|region| region.role == role && fits(region.kind));
        let index = match (old, new) {
            (Some(old), _) if new.is_none() || self.one_in(5) => old,
            _ => {
                self.regions.push(Region { kind: new.expect("there are enough buffers"), role });
                self.regions.len() - 1
            }
        };
        let address = self.register(64);
        let name = if is_generic { "generic" } else { "base" };
        self.text(format!("mov.u64 {address}, %{name}{index}"));
        self.define(address, move |_| zero_of(index));
        (self.regions[index].kind, address)
    }

    fn disguised(&mut self, pointer: Pointer) -> Value {
        let Pointer { address, width, .. } = pointer;
        match self.random.u8(..8) {
            0 => {
                let (other, predicate) = (self.alternative(pointer), self.condition());
                self.select(predicate, address, other)
            }
            1 => {
                let (other, guard) = (self.alternative(pointer), self.guard());
                self.guarded(guard, |writer| _ = writer.set(address, other));
                address
            }
            2 => {
                let (guard, after) = (self.guard(), self.label());
                self.jump(guard, after);
                let other = self.alternative(pointer);
                self.set(address, other);
                self.place(after);
                address
            }
            // A compiler reaches one array from another so, to save a register in a loop.
            3 => {
                let inputs = [self.alternative(pointer), address];
                let distance = self.compute(64, "sub.s64", inputs, |[a, b]| a.wrapping_sub(b));
                self.add(address, distance)
            }
            4 => {
                let bytes = self.varying(64, width - 2);
                let unaligned = self.add(address, bytes);
                self.and(unaligned, -width)
            }
            5 if self.block_size >= 32 && self.has_all_threads => self.shuffled(pointer),
            choice => {
                let loaded = self.register(64);
                let (space, at) =
                    if choice == 6 { ("shared", "%slot") } else { ("global", "%out") };
                self.text(format!("st.volatile.{space}.u64 [{at}], {address}"));
                self.text(format!("ld.volatile.{space}.u64 {loaded}, [{at}]"));
                // The address is no result, since it differs between two launches.
                self.text(format!("st.volatile.{space}.u64 [{at}], 0"));
                self.define(loaded, move |thread| thread.get(address));
                loaded
            }
        }
    }

    /// Each thread works out an address, and takes its neighbour's.
    fn shuffled(&mut self, Pointer { address, width, .. }: Pointer) -> Value {
        let offsets = Vec::from_iter((0..self.threads()).map(|_| width * self.random.i64(0..4)));
        let offset = self.datum(64, offsets.clone());
        let own = self.add(address, offset);
        let (low, high, theirs) = (self.register(32), self.register(32), self.register(64));
        self.text(format!("mov.b64 {{{low}, {high}}}, {own}"));
        for half in [low, high] {
            self.text(format!("shfl.sync.bfly.b32 {half}, {half}, 1, 31, -1"));
        }
        self.text(format!("mov.b64 {theirs}, {{{low}, {high}}}"));
        self.define(theirs, move |thread| thread.get(address) + offsets[thread.index ^ 1] as u64);
        theirs
    }

    /// Reads or writes one of the elements around the one that `pointer` points to.
    pub fn access(&mut self, guard: Guard, pointer: Pointer) {
        let Pointer { address, space, role, width } = pointer;
        let offset = width * self.pick(&[0, 0, 0, 1, 2, 3, 7, -1, -2]);
        let at = format!("[{address}+{offset}]");
        let lanes = self.pick(&[1, 1, 2, 4]).clamp((width / 8).max(1), width);
        let (vector, bits) =
            (if lanes > 1 { format!(".v{lanes}") } else { String::new() }, 8 * width / lanes);
        let list = |items: Vec<String>| match &items[..] {
            [only] => only.clone(),
            _ => format!("{{{}}}", items.join(", ")),
        };
        let mut bytes = Value::number(32, width);
        match role {
            Role::Read if space == ".global" && width >= 4 && self.one_in(4) => {
                bytes = self.copy_to_slot(guard, &at, width);
            }
            Role::Read => {
                let zero = Value::number(bits.max(16) as u32, 0);
                let lane =
                    |_| if guard.is_some() { self.copy(zero) } else { self.register(zero.bits()) };
                let values = Vec::from_iter((0..lanes).map(lane));
                let results = list(values.iter().map(Value::to_string).collect());
                let cache =
                    if space == ".global" { self.pick(&["", "", ".nc", ".cg"]) } else { "" };
                let load = format!("ld{space}{cache}{vector}.u{bits} {results}, {at}");
                self.guarded(guard, |writer| writer.text(load));
                self.use_all(&values);
            }
            // Every store has the same bytes, so that their order does not matter.
            Role::Write => {
                let value = self.copy(Value::number(bits.max(16) as u32, 0x5a5a_5a5a_5a5a_5a5a));
                let values = list(vec![value.to_string(); lanes as usize]);
                self.guarded(guard, |writer| {
                    writer.text(format!("st{space}{vector}.u{bits} {at}, {values}"))
                });
            }
            Role::Add => {
                let (bits, old) = (8 * width, self.register(8 * width as u32));
                let (opcode, result) = if self.random.bool() {
                    ("atom", format!("{old}, "))
                } else {
                    ("red", String::new())
                };
                self.guarded(guard, |writer| {
                    writer.text(format!("{opcode}{space}.add.u{bits} {result}{at}, 1"))
                });
            }
        }
        let (align, is_write) = (width as u64, role != Role::Read);
        self.guarded(guard, |writer| {
            writer.step(Step::Access { address, offset, bytes, align, is_write })
        });
    }

    /// An asynchronous copy. It returns how many bytes that reads.
    fn copy_to_slot(&mut self, guard: Guard, from: &str, width: i64) -> Value {
        let (none, all) = (Value::number(32, 0), Value::number(32, width));
        let (bytes, last_operand) = match self.random.u8(..4) {
            0 => (all, String::new()),
            1 => {
                let is_ignored = self.condition();
                (self.select(is_ignored, none, all), format!(", {is_ignored}"))
            }
            2 => {
                let is_read = self.condition();
                let bytes = self.select(is_read, all, none);
                (bytes, format!(", {bytes}"))
            }
            _ => {
                let least = self.random.i64(0..=width - 3);
                let bytes = if self.random.bool() {
                    self.varying(32, least)
                } else {
                    self.uniform(32, least)
                };
                (bytes, format!(", {bytes}"))
            }
        };
        self.text("st.shared.v2.u64 [%slot], {%sum, %sum}");
        let copy = format!("cp.async.ca.shared.global [%slot], {from}, {width}{last_operand}");
        self.guarded(guard, |writer| writer.text(copy));
        self.text("cp.async.wait_all");
        let [low, high] = [self.register(64), self.register(64)];
        self.text(format!("ld.shared.v2.u64 {{{low}, {high}}}, [%slot]"));
        self.use_all(&[low, high]);
        bytes
    }

    /// Adds `values` to the thread's hash. The store makes certain that each lane of a vector is used.
    pub fn use_all(&mut self, values: &[Value]) {
        let mut hash = "%sum".to_owned();
        for &value in values {
            let (wide, next) = (self.convert(64, value, false), self.register(64));
            self.text(format!("mad.lo.u64 {next}, {hash}, 31, {wide}"));
            hash = next.to_string();
        }
        if values.len() > 1 {
            self.text(format!("st.shared.u64 [%slot], {hash}"));
        }
        self.text(format!("mov.u64 %sum, {hash}"));
    }
}
