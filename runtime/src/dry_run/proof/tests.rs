//! A range may never hold too little. These tests compare ranges with what the machine does.

use device_repr_core::DevicePointer;
use device_repr_ptx::integer::{Comparison, IntegerType, Operation};
use fastrand::Rng;

use super::prove;
use super::range::{Range, evaluate};
use crate::dry_run::body::Bodies;
use crate::dry_run::input::Input;
use crate::dry_run::launch::{Buffer, Launch};
use crate::dry_run::machine::Machine;
use crate::dry_run::machine::value::{self, Value};
use crate::dry_run::tests::push;
use crate::dry_run::thread::Thread;

const BASE: u64 = 0x7f00_0000_0000;

fn any<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

/// A range near an edge of some type, and one of its values.
fn range_and_member(random: &mut Rng) -> (Range, u64) {
    let near = any(
        random,
        &[0, 0, 0, 0, 9, 31, 1 << 15, 1 << 31, -1 << 31, 1 << 32, i64::MAX - 999, i64::MIN + 999],
    );
    let zeros = random.u8(..3);
    let low = (near + random.i64(-20..20)) >> zeros << zeros;
    let width = any(random, &[0, 0, 1, 40]);
    let range = if width == 0 {
        Range::numbers(low, low)
    } else {
        Range { zeros, ..Range::numbers(low, low + (width << zeros)) }
    };
    (range, (low + (random.i64(0..=width) << zeros)) as u64)
}

#[test]
fn a_range_has_every_result_of_its_members() {
    use Comparison::*;
    use Operation::*;

    let (mut random, mut narrow) = (Rng::with_seed(1), 0);
    let integer = |random: &mut Rng| IntegerType {
        bits: any(random, &[16, 32, 32, 64]),
        is_signed: random.bool(),
    };
    for _ in 0..300_000 {
        let how = any(&mut random, &[Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual]);
        let (ty, from) = (integer(&mut random), integer(&mut random));
        let operations = [
            Add,
            Subtract,
            Multiply,
            MultiplyWide,
            MultiplyHigh,
            Divide,
            Remainder,
            Minimum,
            Maximum,
            And,
            Or,
            Xor,
            ShiftLeft,
            ShiftRight,
            Absolute,
            Compare(how),
            Convert(from),
        ];
        let operation = any(&mut random, &operations);
        let ((of_a, a), (of_b, b)) = (range_and_member(&mut random), range_and_member(&mut random));
        let range = evaluate(operation, ty, [&of_a, &of_b, &Range::numbers(0, 0)]);
        let result =
            value::evaluate(operation, ty, Value::number(a), Value::number(b), Value::number(0));
        if range == Range::ANY || !result.is_number() {
            continue;
        }
        let width = if operation == MultiplyWide { 64.min(2 * ty.bits) } else { ty.bits };
        let distance =
            IntegerType::unsigned(width).extend(result.bits.wrapping_sub(range.low as u64));
        let holds = !range.is_none()
            && distance <= range.high.abs_diff(range.low)
            && result.bits.trailing_zeros() >= range.zeros.min(width).into();
        assert!(
            holds,
            "{operation:?} in {ty:?} of {a} in {of_a:?} and {b} in {of_b:?} is {result:?}, not in {range:?}"
        );
        narrow += usize::from(range.low != range.high);
    }
    assert!(narrow > 20_000, "{narrow}");
}

/// Random statements over `%r0` to `%r3`, which they change, and `%r4` to `%r7`, which they do not.
struct Generator {
    random: Rng,
    labels: usize,
}

impl Generator {
    fn operand(&mut self) -> String {
        if self.random.u8(..3) == 0 {
            self.random.i32(-2..9).to_string()
        } else {
            format!("%r{}", self.random.u8(..8))
        }
    }

    fn test(&mut self, predicate: &str) -> String {
        let how = any(
            &mut self.random,
            &["lt.s32", "lt.u32", "le.s32", "gt.s32", "ge.u32", "eq.s32", "ne.s32"],
        );
        format!("setp.{how} {predicate}, %r{}, {};", self.random.u8(..8), self.operand())
    }

    fn block(&mut self, depth: usize) -> String {
        (0..self.random.usize(1..4)).map(|_| self.statement(depth)).collect()
    }

    fn statement(&mut self, depth: usize) -> String {
        self.labels += 1;
        let (label, to, from) = (self.labels, self.random.u8(..4), self.random.u8(..8));
        match self.random.u8(..if depth == 0 { 9 } else { 15 }) {
            0..4 => {
                let operations = [
                    "add.s32",
                    "add.s32",
                    "sub.s32",
                    "mul.lo.s32",
                    "div.u32",
                    "rem.u32",
                    "and.b32",
                    "or.b32",
                    "shr.u32",
                    "min.s32",
                ];
                format!(
                    "{} %r{to}, %r{from}, {};",
                    any(&mut self.random, &operations),
                    self.operand()
                )
            }
            4..7 => {
                let (size, bits) =
                    any(&mut self.random, &[(4, 32), (4, 32), (4, 32), (4, 32), (2, 16), (4, 64)]);
                format!("mad.wide.s32 %a, %r{from}, {size}, %y; st.global.u{bits} [%a+4000], 0;")
            }
            7 => "st.global.u32 [%walker], 0; add.s64 %walker, %walker, 8;".to_owned(),
            8 => any(
                &mut self.random,
                &["ld.global.u32 %r3, [%y];", "selp.u32 %r0, %r1, %r2, %p;", "@%p ret;"],
            )
            .to_owned(),
            9..12 => {
                let joined = any(
                    &mut self.random,
                    &["", "", "and.pred %p, %p, %q;", "or.pred %p, %p, %q;", "not.pred %p, %p;"],
                );
                let between =
                    if self.random.u8(..4) == 0 { self.statement(0) } else { String::new() };
                let (p, q) = (self.test("%p"), self.test("%q"));
                let (first, second) = (self.block(depth - 1), self.block(depth - 1));
                format!(
                    "{p} {q} {joined} {between} @%p bra a{label}; {first} bra b{label}; a{label}: {second} b{label}:"
                )
            }
            _ => {
                let (start, step, test) = any(
                    &mut self.random,
                    &[
                        ("%r4", 7, "lt.s32 %p, %c, %r6"),
                        ("%r5", 3, "le.s32 %p, %c, %r7"),
                        ("%r7", -1, "ne.s32 %p, %c, -1"),
                        ("%r6", -5, "lt.s32 %p, %r4, %c"),
                    ],
                );
                let body = self.block(depth - 1);
                format!(
                    "{{ .reg .b32 %c; mov.u32 %c, {start}; a{label}: mov.u32 %r{to}, %c; {body} \
                     add.s32 %c, %c, {step}; setp.{test}; @%p bra a{label}; }}"
                )
            }
        }
    }
}

fn launch_with(values: [u32; 2], bytes: u64) -> Launch {
    let mut launch = Launch::default();
    (launch.geometry.grid, launch.geometry.block) = ([3, 1, 1], [5, 1, 1]);
    push(&mut launch, &DevicePointer::<u8>::from_address(BASE));
    values.iter().for_each(|value| push(&mut launch, value));
    launch.buffers.push(Buffer {
        parameter: 0,
        offset: 0,
        address: BASE,
        bytes,
        element_size: 1,
        is_writable: true,
    });
    launch
}

#[test]
fn a_guard_leaves_a_constant_as_other_types_read_it() {
    let ptx = ".version 8.0 .entry k(.param .u64 y, .param .u32 m, .param .u32 n) {
        .reg .b32 %i; .reg .b64 %y, %wide; .reg .pred %p;
        ld.param.u64 %y, [y];
        mov.u32 %i, %tid.x; mul.wide.u32 %wide, %i, 0x3fffffff; cvt.u32.u64 %i, %wide;
        setp.gt.u32 %p, %i, -5; @%p ret;
        setp.lt.s64 %p, %wide, -5; @!%p st.global.u8 [%y+1], 0;
    }";
    let (program, launch) = (Bodies::of(ptx).body("k").program.unwrap(), launch_with([0, 0], 2));
    let inputs: Vec<_> =
        program.arguments.iter().map(|&(_, read)| Input::new(read, &launch)).collect();
    assert_eq!(prove(&program, &launch, &inputs, &mut 1000).unwrap()[0].bytes, 2);
}

#[test]
fn no_thread_goes_beyond_what_a_proof_needs() {
    let (mut proved, mut exact) = (0, 0);
    for seed in 0..4000 {
        let mut generator = Generator { random: Rng::with_seed(seed), labels: 0 };
        let ptx = format!(
            ".version 8.0 .entry k(.param .u64 y, .param .u32 m, .param .u32 n) {{
                .reg .b32 %r<8>; .reg .b64 %y, %a, %walker; .reg .pred %p, %q;
                ld.param.u64 %y, [y]; ld.param.u32 %r6, [m]; ld.param.u32 %r7, [n]; mov.u64 %walker, %y;
                mov.u32 %r4, %tid.x; mov.u32 %r0, %ctaid.x; mad.lo.s32 %r5, %r0, 5, %r4;
                mov.u32 %r0, %r4; mov.u32 %r1, %r5; mov.u32 %r2, %r7; mov.u32 %r3, 1; setp.eq.u32 %p, %r4, 1;
                setp.ge.u32 %q, %r5, 15; @%q ret; {} {}
            }}",
            generator.block(2),
            generator.block(2),
        );
        let program = Bodies::of(&*ptx).body("k").program.unwrap();
        let (values, spare) = ([generator.random.u32(..60), generator.random.u32(..20)], seed % 3);
        let launch = launch_with(values, 1 << 30);
        let input = |&(_, read)| Input::new(read, &launch);
        let widened = |input: Input| Input {
            spare: if input.read.place.parameter == 1 { spare } else { 0 },
            ..input
        };
        let inputs: Vec<_> = program.arguments.iter().map(input).map(widened).collect();
        let Some(needs) = prove(&program, &launch, &inputs, &mut 1000) else { continue };
        let need = needs.first().map_or(0, |need| need.bytes as i64);

        let launch = launch_with([values[0] + generator.random.u32(..=spare as u32), values[1]], 0);
        let mut machine = Machine::new(&program, &launch, 10_000_000);
        (0..15).for_each(|index| machine.run(Thread::new([index / 5, 0, 0], [index % 5, 0, 0])));
        if let Some(usage) = machine.usages.all.first() {
            let is_inside = usage.ends.lowest.offset >= 0 && usage.ends.highest.end() <= need;
            let is_right = is_inside && usage.misaligned.is_none() && usage.wrapped.is_none();
            assert!(
                is_right,
                "{values:?} need {need}, but {usage:?}\n{}",
                ptx.replace("; ", ";\n")
            );
            proved += 1;
            exact += usize::from(usage.ends.highest.end() == need);
        }
    }
    assert!(proved > 1000 && exact > proved / 2, "{proved} were proved, {exact} of them exactly");
}
