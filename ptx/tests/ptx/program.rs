use device_repr_ptx::program::{Block, Opcode, Operand, Owner, Program, Register, Symbol};
use device_repr_ptx::{Error, Space};

use crate::{kernel, parse, try_parse};

pub const EVERY_STATEMENT: &str = r#"
.loc 1 5 3
.loc 2 9 1, function_name name+4, inlined_at 1 5 3
top: .pragma "nounroll";
@!%p invented.shared::cluster.v2 {%r0, _}|%p, [tile+-4], !%p;
unnamed: bar.sync 0; .extern .func g();
{ .param .b32 a; .reg .b32 %r0; callees: .calltargets f, g; call (a), %r0, (a), callees; }
ways: .branchtargets top, end;
brx.idx %r0, ways;
add.cc.u32 %r1, %tid.x, 4 * 8;
end: @%p bra top;"#;

fn names<'a>(program: &Program<'a>, registers: impl Iterator<Item = Register>) -> Vec<&'a str> {
    registers.map(|register| program.registers[register].name).collect()
}

#[test]
fn nothing_of_a_body_is_dropped() {
    let text = kernel(EVERY_STATEMENT);
    let program = parse(&text);
    let opcodes: Vec<_> = program.instructions.iter().map(|one| one.opcode).collect();
    use Opcode::*;
    assert_eq!(opcodes, [Unknown, Bar, Call, Brx, Add, Bra]);
    assert_eq!(program.blocks, [0..4, 4..5, 5..6, 6..6]);
    assert_eq!(&text[program.directives[0].clone()], r#".pragma "nounroll";"#);
    let (callees, ways) =
        (["f", "g"].map(Symbol::Other), [0, 2].map(Block::new).map(Symbol::Block));
    assert_eq!(program.target_lists, [callees, ways]);

    let unknown = &program.instructions[0];
    assert!(
        text[unknown.span.clone()].starts_with("@!%p invented") && !unknown.guard.unwrap().when
    );
    assert_eq!(
        (&unknown.modifiers[..], unknown.operands.len()),
        (&["shared::cluster", "v2"][..], 3)
    );
    let Operand::Address(Some(Symbol::Variable(tile)), -4) = unknown.operands[1] else { panic!() };
    let (owner, tile) = program.variables[tile];
    assert_eq!((owner, tile.space, tile.size), (Owner::Module, Space::Shared, 64));
    let source = program.locations[unknown.location.unwrap()];
    assert_eq!((source.position.line, source.inlined_at.unwrap().line), (9, 5));

    // The call's `%r0` is that of its own braces.
    assert_ne!(program.instructions[2].operands[1], program.instructions[3].operands[0]);
}

#[test]
fn constants_and_special_registers_keep_their_values() {
    let other = |text| Operand::Other { text, symbols: Vec::new() };
    let cases = [
        ("-0x10", Operand::Integer(-16_i64 as u64)),
        ("010U", Operand::Integer(8)),
        ("WARP_SZ", Operand::Integer(32)),
        ("0fBF800000", Operand::Single(-1.0)),
        ("0d4000000000000000", Operand::Double(2.0)),
        ("-1.5e-3", Operand::Double(-1.5e-3)),
        ("%ctaid.y", Operand::Component(Symbol::Special("%ctaid"), "y")),
        ("function", Operand::Symbol(Symbol::Other("function"))),
        ("4 + 8", other("4 + 8")),
        ("1|2", other("1|2")),
        ("(4)", other("(4)")),
        ("{{{{{1}}}}}", other("{{{{{1}}}}}")),
    ];
    for (spelling, expected) in cases {
        let text = kernel(&format!("mov.b64 %r0, {spelling};"));
        assert_eq!(parse(&text).instructions[0].operands[1], expected);
    }
}

#[test]
fn an_instruction_knows_what_it_writes_and_reads() {
    let cases: [(&str, &[&str], &[&str]); 11] = [
        ("add.u32 %r1, %r01, 1;", &["%r1"], &["%r1"]),
        ("@%p add.u32 %r0, %r1, 1;", &["%r0"], &["%r1", "%p"]),
        ("st.u32 [%r0], %r1;", &[], &["%r0", "%r1"]),
        ("bar.sync %r0;", &[], &["%r0"]),
        ("bar.red.popc.u32 %r0, 0, %p;", &["%r0"], &["%p"]),
        ("call %r0, (%r1), shape;", &[], &["%r0", "%r1"]),
        ("call (%r0), f, (%r1);", &["%r0"], &["%r1"]),
        ("mov.u32 %r0.x, 1;", &["%r0"], &["%r0"]),
        ("wgmma.mma_async {%r0}, %r1, %r2;", &["%r0"], &["%r0", "%r1", "%r2"]),
        ("tcgen05.ld.red.sync {%r0}, %r1, [%r2];", &["%r0", "%r1"], &["%r2"]),
        ("tcgen05.dealloc.sync %r0, 32;", &[], &["%r0"]),
    ];
    for (body, writes, reads) in cases {
        let text = kernel(body);
        let program = parse(&text);
        assert_eq!(names(&program, program.instructions[0].writes()), writes, "{body}");
        assert_eq!(names(&program, program.instructions[0].reads()), reads, "{body}");
    }
}

#[test]
fn a_malformed_body_is_an_error_with_its_line() {
    let cases = [
        ("\nbra nowhere;", 4, "`nowhere` is not declared"),
        ("{ inner: } bra inner;", 3, "`inner` is not declared"),
        ("twice:\ntwice:", 4, "defined twice"),
        ("brx.idx %r0, %r1;", 3, "names no target"),
        ("add.u32 %r0, , 1;", 3, "expected an operand"),
        ("\n\nld.u32 %r0, [%r1;", 5, "a closing bracket"),
        (&"ret;".repeat(100), 3, "too long"),
        (".reg .b32 %x1<4>;", 3, "unclear"),
    ];
    for (body, at, cause) in cases {
        match try_parse(&kernel(body)) {
            Err(Error::Syntax { line, problem }) if line == at && problem.contains(cause) => {}
            other => panic!("{body:?} gave {other:?}"),
        }
    }
}
