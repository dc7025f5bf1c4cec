//! The calls of `vprintf` and `__assertfail`, which read through pointers where we cannot check.
//!
//! So they are given only memory that the kernel cannot reach: a buffer of arguments beside the frame,
//! and the copy's own text of each string.

use std::collections::BTreeSet;

use device_repr_ptx::Space;
use device_repr_ptx::program::{Operand, Symbol};

use super::MAX_STATEMENTS;
use super::kernel::Kernel;
use super::memory::{Area, global_array};
use super::stops::Stops;
use crate::bounds::code::{Code, Label, Reg, address_text, emit};
use crate::bounds::flat::DriverCall;

pub(super) const ARGUMENTS: &str = "$arguments";

/// The call at `at`, and its arguments.
fn call_at<'k>(kernel: &Kernel<'k>, at: usize) -> (&'k DriverCall, &'k [Operand<'k>]) {
    let call = &kernel.flat.calls[kernel.calls.partition_point(|&call| call < at)];
    (call, kernel.program.instructions[at].operands.last().map_or(&[], Operand::items))
}

pub(super) fn call(kernel: &Kernel, at: usize, code: &mut Code, stops: &mut Stops) {
    let ((call, arguments), stop) = (call_at(kernel, at), stops.at_string(code, kernel.line(at)));
    let mut values: Vec<_> = arguments.iter().map(|argument| kernel.hold(code, argument)).collect();
    for position in call.strings() {
        if code.exceeds(MAX_STATEMENTS) {
            return;
        }
        values[position] = own_text(kernel, &arguments[position], code, stop);
    }
    let DriverCall::Print(print) = call else {
        let line = code.compute(32, "cvt.u32.u64", &[&values[2]]);
        let one = code.hold(64, 1);
        call_with(code, "__assertfail", &[values[0], values[1], line, values[3], one], None);
        return emit!(code, "trap");
    };
    // The layout of the arguments is right for one format only.
    let expected = code.hold(64, own_name(kernel.flat.variable(&print.format)));
    let is_other = code.compute(1, "setp.ne.b64", &[&values[0], &expected]);
    emit!(code, "@{is_other} bra {stop}");
    for offset in (0..print.room).step_by(8) {
        emit!(code, "st.local.b64 [{ARGUMENTS}+{offset}], 0");
    }
    for (printed, value) in print.arguments.iter().zip(&values[1..]) {
        emit!(code, "st.local.b{} [{ARGUMENTS}+{}], {value}", value.bits(), printed.offset);
    }
    let buffer = code.hold(64, ARGUMENTS);
    let buffer = code.compute(64, "cvta.local.u64", &[&buffer]);
    let result = kernel.program.instructions[at].writes().next().map(|it| kernel.registers[it]);
    call_with(code, "vprintf", &[values[0], buffer], result);
}

fn call_with(code: &mut Code, function: &str, arguments: &[Reg], result: Option<Reg>) {
    code.add_line("  {");
    let names: Vec<_> = (0..arguments.len()).map(|index| format!("$argument{index}")).collect();
    for (name, value) in names.iter().zip(arguments) {
        emit!(code, ".param .b{0} {name}; st.param.b{0} [{name}], {value}", value.bits());
    }
    let names = names.join(", ");
    match result {
        Some(to) => emit!(
            code,
            ".param .b32 $result; call ($result), {function}, ({names}); ld.param.b32 {to}, [$result]"
        ),
        None => emit!(code, "call {function}, ({names})"),
    }
    code.add_line("  }");
}

/// The address of the copy's own text of the string at `pointer`. It jumps to `stop` unless that lies
/// in a variable of the module, and is still as the variable began.
fn own_text(kernel: &Kernel, pointer: &Operand, code: &mut Code, stop: Label) -> Reg {
    let (found, theirs) = (code.label(), kernel.hold(code, pointer));
    let (own, left) = (code.hold(64, 0), code.hold(64, 0));
    for index in candidates(kernel, pointer) {
        let (area, size) = (Area::Variable(index), kernel.flat.variables[index].size);
        let offset = kernel.memory.offset_in(code, area, theirs, Space::Generic);
        let start = code.hold(64, own_name(index));
        emit!(code, "add.s64 {own}, {start}, {offset}");
        emit!(code, "sub.s64 {left}, {size}, {offset}");
        let is_inside = code.compute(1, "setp.lt.u64", &[&offset, &size]);
        emit!(code, "@{is_inside} bra {found}");
    }
    emit!(code, "bra {stop}");
    code.place(found);
    let (position, done) = (code.hold(64, 0), code.label());
    let again = code.here();
    emit!(code, ".pragma \"nounroll\"");
    let [a, b] = [own, theirs].map(|start| {
        let address = code.compute(64, "add.s64", &[&start, &position]);
        code.compute(16, "ld.global.u8", &[&address_text(address, 0)])
    });
    let differs = code.compute(1, "setp.ne.u16", &[&a, &b]);
    emit!(code, "@{differs} bra {stop}");
    let has_ended = code.compute(1, "setp.eq.u16", &[&a, &0]);
    emit!(code, "@{has_ended} bra {done}");
    emit!(code, "add.s64 {position}, {position}, 1");
    let has_more = code.compute(1, "setp.lt.u64", &[&position, &left]);
    emit!(code, "@{has_more} bra {again}");
    code.place(done);
    own
}

/// The variables that hold text, and that `pointer` may point into.
fn candidates(kernel: &Kernel, pointer: &Operand) -> Vec<usize> {
    let mut areas = match *pointer {
        Operand::Symbol(Symbol::Register(register)) => kernel.origins[register].areas(Space::Const),
        _ => Vec::new(),
    };
    if areas.is_empty() {
        areas = kernel.memory.variables_in_reach().collect();
    }
    let texts = areas.into_iter().filter_map(|area| match area {
        Area::Variable(index) => kernel.flat.variables[index].is_text().then_some(index),
        _ => None,
    });
    texts.collect()
}

fn own_name(index: usize) -> String {
    format!("$text{index}")
}

/// What the module has to declare for the kernel's calls.
pub(super) fn declarations(kernel: &Kernel) -> String {
    let (mut functions, mut strings) = (BTreeSet::new(), BTreeSet::new());
    for (call, arguments) in kernel.calls.iter().map(|&at| call_at(kernel, at)) {
        strings
            .extend(call.strings().into_iter().flat_map(|it| candidates(kernel, &arguments[it])));
        functions.insert(match call {
            DriverCall::Print(print) => {
                strings.insert(kernel.flat.variable(&print.format));
                ".extern .func (.param .b32 result) vprintf(.param .b64 format, .param .b64 values);\n"
            }
            DriverCall::FailAssertion => {
                ".extern .func __assertfail(.param .b64 condition, .param .b64 file, \
                 .param .b32 line, .param .b64 function, .param .b64 size);\n"
            }
        });
    }
    let texts = strings.into_iter().map(|index| {
        // One byte more ends it, whatever the original has.
        let variable = &kernel.flat.variables[index];
        global_array(
            &own_name(index),
            1,
            variable.size + 1,
            variable.initial.as_deref().unwrap_or_default(),
        )
    });
    functions.into_iter().map(str::to_owned).chain(texts).collect()
}

/// The size of the buffer of arguments, if the kernel prints.
pub(super) fn room(calls: &[DriverCall]) -> Option<usize> {
    calls
        .iter()
        .filter_map(
            |call| if let DriverCall::Print(print) = call { Some(print.room) } else { None },
        )
        .max()
}
