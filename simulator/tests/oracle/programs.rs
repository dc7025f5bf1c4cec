//! Random whole programs, with nested branches, loops and calls around shared memory and barriers.
//!
//! None has a race. Threads share only through warp instructions, through atomics whose order does
//! not matter, and through words that are written before one barrier and read before the next.

use crate::case::Case;
use crate::random::Random;
use crate::sketch::sketch;

const PROGRAMS: u64 = 120;
/// This program waits for no other thread in its loops, yet the code that CUDA 13.0 makes of it
/// never ends.
const HANGS_ON_A_GPU: u64 = 32;
const FUNCTIONS: usize = 3;
/// The registers that hold a program's state.
const VALUES: [&str; 6] = ["%v0", "%v1", "%v2", "%v3", "%v4", "%v5"];

/// Which threads are sure to reach a statement together.
#[derive(Clone)]
enum Company {
    /// All that are left of the block, and in each warp those of the mask in this register.
    Block(String),
    /// The lanes of the mask in this register.
    Lanes(String),
    Unknown,
}

impl Company {
    fn mask(&self) -> Option<&str> {
        match self {
            Self::Block(mask) | Self::Lanes(mask) => Some(mask),
            Self::Unknown => None,
        }
    }
}

/// Writes one function's body.
struct Writer<'a> {
    random: &'a mut Random,
    text: String,
    names: usize,
    /// The functions with lower numbers can be called.
    callable: usize,
    threads: usize,
}

impl Writer<'_> {
    fn line(&mut self, line: &str) {
        self.text += line;
        self.text.push('\n');
    }

    fn label(&mut self) -> String {
        self.names += 1;
        format!("L{}", self.names)
    }

    fn register(&mut self, kind: &str) -> String {
        self.names += 1;
        let name = format!("%t{}", self.names);
        self.line(&format!(".reg .{kind} {name};"));
        name
    }

    fn value(&mut self) -> &'static str {
        self.random.pick(&VALUES)
    }

    /// A register with `bits` bits from somewhere in the state.
    fn field(&mut self, bits: usize) -> String {
        let (field, value, at) = (self.register("b32"), self.value(), self.random.below(24));
        self.line(&format!("bfe.u32 {field}, {value}, {at}, {bits};"));
        field
    }

    fn condition(&mut self) -> String {
        let (field, condition) = (self.field(3), self.register("pred"));
        let bound = self.random.pick(&[1, 4, 4, 7]);
        self.line(&format!("setp.lt.u32 {condition}, {field}, {bound};"));
        condition
    }

    /// Folds `source` into the state, so that no step can go wrong unseen.
    fn mix(&mut self, source: &str) {
        let (value, factor) = (self.value(), self.random.u32() | 1);
        self.line(&format!("mad.lo.u32 {value}, {value}, {factor}, {source};"));
        self.line(&format!("shf.l.wrap.b32 {value}, {value}, {value}, 13;"));
    }

    /// Those of `company` for whom `condition` holds.
    fn part(&mut self, company: &Company, condition: &str) -> Company {
        let Some(mask) = company.mask() else { return Company::Unknown };
        let part = self.register("b32");
        self.line(&format!("vote.sync.ballot.b32 {part}, {condition}, {mask};"));
        Company::Lanes(part)
    }

    fn statements(&mut self, company: &Company, depth: usize) {
        for _ in 0..1 + self.random.below(2 + depth) {
            match (self.random.below(14), company) {
                (0 | 1, _) if depth > 0 => self.branch(company, depth - 1),
                (2, _) if depth > 0 => self.divergent_loop(company, depth - 1),
                (3, _) if depth > 0 => self.loop_with_jumps(depth - 1),
                (4, _) if depth > 0 => self.switch(depth - 1),
                (5, Company::Block(_)) if depth > 0 => self.uniform_loop(company, depth - 1),
                (6 | 7, Company::Block(_)) => self.exchange(),
                (6..=8, Company::Block(mask) | Company::Lanes(mask)) => self.collective(mask),
                (9, _) if self.callable > 0 => self.call(),
                (10, _) => self.local_array(),
                (11, _) => self.atomic(),
                _ => self.arithmetic(),
            }
        }
    }

    fn arithmetic(&mut self) {
        let (result, a, b) = (self.register("b32"), self.value(), self.value());
        let operation =
            self.random.pick(&["add.u32", "xor.b32", "mul.hi.u32", "min.s32", "sub.u32"]);
        self.line(&format!("{operation} {result}, {a}, {b};"));
        if self.random.one_in(2) {
            let condition = self.condition();
            self.line(&format!("@{condition} not.b32 {result}, {a};"));
        }
        self.mix(&result);
    }

    fn branch(&mut self, company: &Company, depth: usize) {
        let (condition, otherwise, end) = (self.condition(), self.label(), self.label());
        let taken = self.part(company, &condition);
        let others = self.part(company, &format!("!{condition}"));
        self.line(&format!("@!{condition} bra {otherwise};"));
        self.statements(&taken, depth);
        self.line(&format!("bra {end};\n{otherwise}:"));
        if self.random.one_in(2) {
            self.statements(&others, depth);
        }
        self.line(&format!("{end}:"));
    }

    fn divergent_loop(&mut self, company: &Company, depth: usize) {
        let (count, goes_on, top, end) =
            (self.field(2), self.register("pred"), self.label(), self.label());
        let mut inside = Company::Unknown;
        if let Some(mask) = company.mask() {
            let left = self.register("b32");
            self.line(&format!("mov.b32 {left}, {mask};"));
            inside = Company::Lanes(left);
        }
        self.line(&format!("{top}: setp.ne.u32 {goes_on}, {count}, 0;"));
        if let Some(left) = inside.mask() {
            self.line(&format!("vote.sync.ballot.b32 {left}, {goes_on}, {left};"));
        }
        self.line(&format!("@!{goes_on} bra {end};"));
        self.statements(&inside, depth);
        self.line(&format!("sub.u32 {count}, {count}, 1; bra {top};\n{end}:"));
    }

    /// A loop that can be entered in its middle, and has a `continue` and a `break`.
    fn loop_with_jumps(&mut self, depth: usize) {
        let (count, done) = (self.field(2), self.register("pred"));
        let (top, middle, end) = (self.label(), self.label(), self.label());
        let enters = self.condition();
        self.line(&format!("@{enters} bra {middle};"));
        self.line(&format!("{top}: setp.eq.u32 {done}, {count}, 0; @{done} bra {end};"));
        self.line(&format!("sub.u32 {count}, {count}, 1;"));
        self.arithmetic();
        let continues = self.condition();
        self.line(&format!("@{continues} bra {top};\n{middle}:"));
        self.statements(&Company::Unknown, depth);
        let breaks = self.condition();
        self.line(&format!("@!{breaks} bra {top};\n{end}:"));
    }

    fn switch(&mut self, depth: usize) {
        let (index, list, end) = (self.field(2), self.label(), self.label());
        let arms = [(); 4].map(|()| self.label());
        self.line(&format!("{list}: .branchtargets {}; brx.idx {index}, {list};", arms.join(", ")));
        for arm in arms {
            self.line(&format!("{arm}:"));
            self.statements(&Company::Unknown, depth / 2);
            if !self.random.one_in(4) {
                self.line(&format!("bra {end};"));
            }
        }
        self.line(&format!("{end}:"));
    }

    fn uniform_loop(&mut self, company: &Company, depth: usize) {
        let (count, again, top) = (self.register("b32"), self.register("pred"), self.label());
        self.line(&format!("add.u32 {count}, %block, 2;\n{top}:"));
        self.statements(company, depth);
        self.line(&format!(
            "sub.u32 {count}, {count}, 1; setp.ne.u32 {again}, {count}, 0; @{again} bra.uni {top};"
        ));
    }

    /// Each thread offers a value, and takes that of any other.
    fn exchange(&mut self) {
        let (value, other, condition, threads) =
            (self.value(), self.field(8), self.condition(), self.threads);
        self.line(&format!("st.shared.u32 [%slot], {value}; barrier.sync 0;"));
        self.line(&format!(
            "rem.u32 {other}, {other}, {threads}; mad.lo.u32 {other}, {other}, 4, %tile;"
        ));
        self.line(&format!("ld.shared.u32 {other}, [{other}];"));
        self.mix(&other);
        self.line(&format!("barrier.red.popc.u32 {other}, 1, {condition};"));
        self.mix(&other);
    }

    fn collective(&mut self, mask: &str) {
        let (result, value) = (self.field(2), self.value());
        let line = match self.random.below(4) {
            0 => format!("redux.sync.add.u32 {result}, {value}, {mask};"),
            1 => format!("match.any.sync.b32 {result}, {result}, {mask};"),
            2 => format!("bar.warp.sync {mask};"),
            _ => format!(
                "bfind.u32 {result}, {mask}; shfl.sync.idx.b32 {result}, {value}, {result}, 31, {mask};"
            ),
        };
        self.line(&line);
        self.mix(&result);
    }

    fn call(&mut self) {
        let (result, a, b) = (self.register("b32"), self.value(), self.value());
        let [callee, other] = [(); 2].map(|()| self.random.below(self.callable));
        let mut call = format!("call (r), f{callee}, (a, b);");
        if self.random.one_in(3) {
            let (condition, pointer, prototype) =
                (self.condition(), self.register("b64"), self.label());
            self.line(&format!(
                "mov.u64 {pointer}, f{callee}; @{condition} mov.u64 {pointer}, f{other};"
            ));
            call = format!(
                "{prototype}: .callprototype (.param .b32 _) _ (.param .b32 _, .param .b32 _);\n\
                 call (r), {pointer}, (a, b), {prototype};"
            );
        }
        self.line(&format!("{{ .param .b32 a; .param .b32 b; .param .b32 r; st.param.b32 [a], {a}; st.param.b32 [b], {b};"));
        self.line(&format!("{call} ld.param.b32 {result}, [r]; }}"));
        self.mix(&result);
    }

    fn local_array(&mut self) {
        let (index, at, old, value) =
            (self.field(2), self.register("b64"), self.register("b32"), self.value());
        self.line(&format!("mov.u64 {at}, frame; mad.wide.u32 {at}, {index}, 4, {at};"));
        self.line(&format!("ld.local.u32 {old}, [{at}]; st.local.u32 [{at}], {value};"));
        self.mix(&old);
    }

    fn atomic(&mut self) {
        let (index, at, value) = (self.field(3), self.register("b64"), self.value());
        self.line(&format!("ld.shared.u64 {at}, [sums]; mad.wide.u32 {at}, {index}, 4, {at};"));
        self.line(&format!("red.global.add.u32 [{at}], {value};"));
    }

    /// Declares the state, and spreads `%v0` and `%v1` over it.
    fn begin(&mut self) {
        self.line("mad.lo.u32 %v2, %v0, 2654435761, %v1; mad.lo.u32 %v3, %v2, 2246822519, 1;");
        self.line("mul.hi.u32 %v4, %v2, %v3; sub.u32 %v5, %v4, %v3;");
        self.line(".local .align 16 .b8 frame[16]; st.local.v4.u32 [frame], {%v2, %v3, %v4, %v5};");
    }
}

fn function(random: &mut Random, number: usize) -> String {
    let mut writer = Writer { random, text: String::new(), names: 0, callable: number, threads: 0 };
    writer.line(&format!(".func (.param .b32 result) f{number}(.param .b32 x, .param .b32 y) {{"));
    writer.line(".reg .b32 %v<6>; ld.param.b32 %v0, [x]; ld.param.b32 %v1, [y];");
    writer.begin();
    writer.statements(&Company::Unknown, 1);
    let returns = writer.condition();
    writer.line(&format!("@!{returns} bra REST; st.param.b32 [result], %v3; ret;\nREST:"));
    writer.statements(&Company::Unknown, 1);
    for value in &VALUES[1..] {
        writer.line(&format!("xor.b32 %v0, %v0, {value};"));
    }
    writer.line("st.param.b32 [result], %v0; ret; }");
    writer.text
}

fn program(seed: u64) -> Case {
    let random = &mut Random::new(seed);
    let (blocks, threads) = (1 + random.below(2), random.pick(&[7, 32, 50, 64, 96]));
    let functions: String = (0..FUNCTIONS).map(|number| function(random, number)).collect();
    let mut writer = Writer { random, text: String::new(), names: 0, callable: FUNCTIONS, threads };
    writer.line(".reg .b32 %v<6>, %left; xor.b32 %v0, %a, %id; mov.b32 %v1, %b;");
    writer.begin();
    writer.line("@%first st.shared.u64 [sums], %out; st.shared.u32 [%slot], %c; barrier.sync 0;");
    writer.line("setp.eq.u32 %p0, 0, 0; vote.sync.ballot.b32 %left, %p0, -1;");
    for _ in 0..3 {
        writer.statements(&Company::Block("%left".to_owned()), 3);
        writer.line(&format!("keep {};", VALUES.join(", ")));
        if writer.random.one_in(3) {
            let stays = writer.condition();
            writer.line(&format!("vote.sync.ballot.b32 %left, {stays}, %left; @!{stays} exit;"));
        }
    }
    let text = format!(".shared .u64 sums;\n{functions}--\n{}", writer.text);
    sketch(&format!("seed {seed}"), &format!("grid {blocks}, block {threads}"), &text)
}

pub fn cases() -> Vec<Case> {
    (0..PROGRAMS).filter(|&seed| seed != HANGS_ON_A_GPU).map(program).collect()
}
