//! `dry_run_oracle` compares every form with a GPU. These show how the interface is used.

use device_repr_ptx::integer;

use crate::exercise::Values;
use crate::{kernel, parse};

#[test]
fn an_instruction_has_its_result_or_none() {
    let cases = [
        ("mad.wide.s32 %r0, -2, 3, 10;", Some(4)),
        ("bfi.b32 %r0, 0xf, 0x100, 4, 2;", Some(0x130)),
        ("add.cc.u32 %r1, 0xffffffff, 1; addc.u32 %r0, 5, 0;", Some(6)),
        ("sub.cc.u32 %r1, 0, 1; addc.u32 %r0, 5, 0;", None),
        ("div.u32 %r0, 1, 0;", None),
    ];
    for (body, expected) in cases {
        let text = kernel(body);
        let program = parse(&text);
        let mut values = Values::new(&program);
        assert!(program.instructions.iter().all(|one| integer::expand(one, &mut values)), "{body}");
        let result = program.instructions.last().unwrap().writes().next().unwrap();
        assert_eq!(values.registers[result], expected, "{body}");
    }
}

#[test]
fn another_form_is_not_taken_for_a_known_one() {
    for body in ["add.f32 %r0, 1, 2;", "add.u16x2 %r0, 1, 2;", "min.relu.s32 %r0, 1, 2;"] {
        let text = kernel(body);
        let program = parse(&text);
        let mut values = Values::new(&program);
        assert!(!integer::expand(&program.instructions[0], &mut values), "{body}");
        assert_eq!(values.registers[0], None);
    }
}
