//! What the comment holds and no public function shows.

use super::*;
use crate::image::ptx::{Class, Declared, Ptx};
use crate::image::typed::{Typed, Unreadable};
use crate::model::{DefaultValue, Id, Type};

/// As users stored it. It is never regenerated.
const STORED: &str = include_str!("../../../../tests/kernels/formats/details-1.ptx");
/// The same, with every later kind of detail.
const WITH_ANSWERS: &str = include_str!("../../../../tests/kernels/formats/details-2.ptx");

fn typed(text: &str) -> Result<Typed, Unreadable> {
    read(&Ptx::parse(text).unwrap()).map(Option::unwrap)
}

/// A line for each type that has details.
fn details(typed: &Typed) -> Vec<String> {
    let line = |ty: Type| {
        let mut line = ty.details.scope.iter().map(|name| format!("{name}::")).collect::<String>();
        line += &ty.name;
        line.extend(ty.details.align.map(|align| format!(", align {align}")));
        line.extend(ty.details.bits.map(|bits| {
            format!(", {} bits of {} from {}", bits.width, ty.get(bits.declared), bits.first)
        }));
        line
    };
    let types = (0..typed.types.nodes().len()).map(|id| typed.types.get(Id(id)));
    let mut lines: Vec<_> = types.filter(|ty| ty.details != Default::default()).map(line).collect();
    lines.sort();
    lines
}

#[test]
fn stored_details_open_whole_and_are_written_again() {
    let Ok(stored) = typed(STORED) else { panic!("the stored types are unreadable") };
    assert_eq!(
        details(&stored),
        [
            "Lanes, align 32",
            "Outer::Inner",
            "a::Params",
            "b::inner::Params, align 16",
            "bool:1, 1 bits of bool from 1",
            "c::Mode",
            "c::Pair<Params>, align 8",
            "c::Pair<double>, align 16",
            "int:14, 14 bits of int from 3",
            "unsigned int:3, 3 bits of unsigned int from 0",
        ]
    );
    let ptx = Ptx::parse(STORED).unwrap();
    let comment = ptx.comment.unwrap();
    assert_eq!(write(&ptx, &stored), comment[..length(comment)]);
}

#[test]
fn stored_answers_open_whole_and_are_written_again() {
    let Ok(stored) = typed(WITH_ANSWERS) else { panic!("the stored types are unreadable") };
    let of =
        |name| &stored.types.nodes().iter().find(|ty| ty.name == name).unwrap().details.answers;
    let one = DefaultValue::Bytes(1.0_f32.to_le_bytes().into());
    assert_eq!((of("Tuning").align, &of("Tuning").default), (Some(4), &Some(one)));
    assert_eq!(of("Outer").default, Some(DefaultValue::Bytes(Vec::new())));
    assert_eq!(of("Computed").default, Some(DefaultValue::NoConstant));
    assert_eq!(of("char").is_signed, Some(true));
    assert_eq!(stored.types.enumerators["(c::Mode)1"], "On");
    assert!(stored.variables["weights"].is_const);
    let ptx = Ptx::parse(WITH_ANSWERS).unwrap();
    let comment = ptx.comment.unwrap();
    assert_eq!(write(&ptx, &stored), comment[..length(comment)]);
}

#[test]
fn details_that_contradict_their_type_are_damage_and_new_kinds_are_not() {
    let with = |line: &str| typed(&STORED.replace(DETAILS, &format!("{DETAILS}\n// {line}")));
    assert!(with("z 1 2 3").is_ok());
    let places = ["a 1 3", "a 1 8", "a 999 1", "s 999 ns", "b 1 0 32 0", "b 8 7 3 7", "b 8 0 3 99"];
    let answers = ["x 1 8", "x 999 1", "d 1 0000000001", "d 1 0", "d 1 zz", "i 1 1", "n (Act)1"];
    for line in places.into_iter().chain(answers) {
        assert!(matches!(with(line), Err(Unreadable::Damaged(_))), "{line}");
    }
}

#[test]
fn the_arrays_of_linked_modules_each_describe_their_own_kernels() {
    let mut cubin =
        Ptx::parse(".version 8.0 .entry f(.param .b32 x){} .entry g(.param .b64 x){}").unwrap();
    cubin.entries.iter_mut().for_each(|entry| entry.parameters[0].align = None);
    let arrays = [
        "// device-repr:types 1\n// t float 4 float\n// k f f4/4 x 1\n// device-repr:end\n",
        "// device-repr:types 1\n// t int 4 signed\n// t Two 8 struct a 0 1 b 4 1\n\
         // k g a8/4 y 2\n// device-repr:end\n",
    ];
    let Ok(typed) = read_arrays(&mut cubin, &arrays.map(str::as_bytes)) else {
        panic!("the arrays are unreadable")
    };
    let two = typed.types.get(typed.kernels[1].as_ref().unwrap()[0].as_ref().unwrap().ty);
    assert_eq!((&*two.name, &*two.get(two.members()[1].ty).name), ("Two", "int"));
    let completed = Declared { size: 8, align: Some(4), class: Class::Aggregate };
    assert_eq!(cubin.entries[1].parameters, [completed]);
}
