use device_repr_ptx::memory::{Access, Extent, accesses};
use device_repr_ptx::module::Module;
use device_repr_ptx::program::{Instruction, Operand, Program, Symbol};

use crate::{kernel, parse};

pub const FORMS: &str = include_str!("accesses.ptx");

fn spell(program: &Program, operand: &Operand) -> String {
    let name = |symbol| match symbol {
        Symbol::Register(register) => program.registers[register].name,
        Symbol::Variable(variable) => program.variables[variable].1.name,
        other => panic!("{other:?}"),
    };
    match *operand {
        Operand::Symbol(symbol) => name(symbol).to_owned(),
        Operand::Integer(number) => number.to_string(),
        Operand::Address(None, address) => format!("[{address}]"),
        Operand::Address(Some(base), 0) => format!("[{}]", name(base)),
        Operand::Address(Some(base), offset) => format!("[{}{offset:+}]", name(base)),
        _ => format!("[{}]", name(operand.symbols()[0])),
    }
}

fn describe(program: &Program, instruction: &Instruction) -> Option<String> {
    let spell = |operand| spell(program, operand);
    let one = |Access { operand, space, mode, extent, align, is_multicast }| {
        let blocks = if is_multicast { " in several blocks" } else { "" };
        let start = format!("{mode:?} {space:?} {}{blocks}", spell(operand));
        let extent = match extent {
            Extent::Bytes(bytes) => bytes.to_string(),
            Extent::Counted(count) => spell(count),
            Extent::Masked(count) => format!("some of {}", spell(count)),
            Extent::Limited { most, limit } => format!("{most} or {}", spell(limit)),
            Extent::RowInLanes(lanes) => format!("a row in {lanes} lanes"),
            Extent::Matrix { lines, length, bits, stride } => {
                let stride = stride.map_or(String::new(), |it| format!(", {} apart", spell(it)));
                format!("{lines} lines of {length} times {bits} bits{stride}")
            }
            Extent::Described => return format!("{start} described"),
        };
        format!("{start} {extent} by {align}")
    };
    Some(accesses(instruction)?.into_iter().map(one).collect::<Vec<_>>().join("; "))
}

#[test]
fn each_form_has_the_accesses_that_stand_after_it() {
    let module = Module::parse(FORMS).unwrap();
    let program = Program::parse(&module, &module.functions[0], 1000).unwrap();
    assert_eq!(program.instructions.len(), FORMS.matches("; //").count());
    for instruction in &program.instructions {
        let line = FORMS[instruction.span.start..].lines().next().unwrap();
        let expected = line.split_once("//").unwrap().1.trim();
        assert_eq!(describe(&program, instruction).as_deref(), Some(expected), "{line}");
    }
}

#[test]
fn a_descriptor_is_an_access_and_what_is_not_in_the_table_may_touch_anything() {
    let wgmma = "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%r0, %r1}";
    let both = "Read Shared %r2 described; Read Shared %r3 described";
    let cases = [
        (format!("{wgmma}, %r2, %r3, 1, 1, 1, 0, 0;"), Some(both)),
        (format!("{wgmma}, {{%r4, %r5}}, %r3, 1, 1, 1, 0;"), Some("Read Shared %r3 described")),
        ("wgmma.wait_group.sync.aligned 0;".to_owned(), Some("")),
        ("invented.u32 %r0, %r1;".to_owned(), None),
        ("wgmma.invented %r0;".to_owned(), None),
        ("cp.async.invented [%r0], [%r1];".to_owned(), None),
        ("add.u32 %r0, [%r1], 1;".to_owned(), None),
        ("ld.global.u32 %r0, [%r1], [%r2];".to_owned(), None),
        ("ld.global.u32 %r0, %r1;".to_owned(), None),
        ("ld.global.b256 %r0, [%r1];".to_owned(), None),
    ];
    for (body, expected) in cases {
        let text = kernel(&body);
        let program = parse(&text);
        assert_eq!(describe(&program, &program.instructions[0]).as_deref(), expected, "{body}");
    }
}
