//! What a call of `vprintf` reads, which its format decides.

use device_repr_ptx::module::data::initial_bytes;
use device_repr_ptx::program::{Instruction, Opcode, Operand, Symbol};

use super::variables::{Binding, is_text};
use super::{Flattener, Result, Scope};
use crate::bounds::Uncheckable;
use crate::bounds::code::{Listed, Reg, address_text, emit};

/// A call that stays one.
#[derive(Debug)]
pub(in crate::bounds) enum DriverCall {
    FailAssertion,
    Print(Print),
}

impl DriverCall {
    /// The positions of the arguments that point to strings.
    pub fn strings(&self) -> Vec<usize> {
        let Self::Print(print) = self else { return vec![0, 1, 3] };
        let printed = (1..).zip(&print.arguments).filter(|(_, it)| it.is_string);
        [0].into_iter().chain(printed.map(|(position, _)| position)).collect()
    }
}

/// In the flat function, the call's arguments are the format and then each of these.
#[derive(Debug)]
pub(in crate::bounds) struct Print {
    /// The variable that holds the format, by its name in the original.
    pub format: String,
    pub arguments: Vec<Printed>,
    /// No reading of the format takes more bytes of arguments than this.
    pub room: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::bounds) struct Printed {
    /// In the buffer of arguments.
    pub offset: usize,
    pub size: usize,
    pub is_string: bool,
}

impl<'a> Flattener<'_, 'a> {
    /// Loads the arguments from `buffer`, calls `vprintf`, and returns its result.
    pub(super) fn print(&mut self, format: Reg, buffer: Reg) -> Result<Reg> {
        let symbol = self.addresses.get(&format).copied().flatten();
        let declared = symbol.and_then(|symbol| self.module.variables.get(symbol));
        let text = declared.and_then(|declared| {
            self.bytes_read += declared.initialiser.map_or(0, str::len);
            initial_bytes(declared, &mut |_| None).ok().filter(|text| is_text(text, declared.size))
        });
        let (symbol, text) = symbol.zip(text).ok_or_else(|| {
            Uncheckable::new("it calls `printf` with a format that is no literal")
        })?;
        let text = text.split(|&byte| byte == 0).next().unwrap_or_default();
        let arguments = arguments_of(text).ok_or_else(|| {
            let text = String::from_utf8_lossy(text);
            Uncheckable::new(format!("CUDA's `printf` does not define its format {text:.80?}"))
        })?;
        let mut values = vec![format];
        for &Printed { offset, size, .. } in &arguments {
            let (bits, address) = (8 * size as u8, address_text(buffer, offset as i64));
            values.push(self.code.compute(bits, format_args!("ld.b{bits}"), &[&address]));
        }
        let result = self.code.register(32);
        emit!(self.code, "call ({result}), vprintf, ({})", Listed(&values, ", "));
        let room = 8 * (1 + text.iter().filter(|byte| b"%*".contains(byte)).count());
        self.calls.push(DriverCall::Print(Print { format: symbol.to_owned(), arguments, room }));
        Ok(self.code.compute(64, "cvt.u64.u32", &[&result]))
    }

    /// Follows the address of a module's variable through `instruction`, to find a format. The copy
    /// makes sure that it is the format that was found.
    pub(super) fn note_addresses(&mut self, instruction: &Instruction, scope: &Scope<'a>) {
        let symbol = match (instruction.opcode, &instruction.operands[..]) {
            (Opcode::Mov | Opcode::Cvta, [_, Operand::Symbol(from)]) => {
                match (*from, scope.binding(*from)) {
                    (_, Some(&Binding::Module(symbol, _))) => Some(symbol),
                    (Symbol::Register(from), _) => {
                        self.addresses.get(&scope.registers[from]).copied().flatten()
                    }
                    _ => None,
                }
            }
            _ => None,
        };
        for written in instruction.writes().map(|written| scope.registers[written]) {
            if written.bits() == 64 {
                self.note_address(written, symbol);
            }
        }
    }

    pub(super) fn note_address(&mut self, register: Reg, symbol: Option<&'a str>) {
        let known = self.addresses.entry(register).or_insert(symbol);
        *known = known.filter(|_| *known == symbol);
    }
}

/// `None` unless the driver is sure to find the strings where we do.
fn arguments_of(format: &[u8]) -> Option<Vec<Printed>> {
    let (mut arguments, mut end, mut is_defined) = (Vec::new(), 0_usize, true);
    let mut add = |size, is_string| {
        let offset = end.next_multiple_of(size);
        arguments.push(Printed { offset, size, is_string });
        end = offset + size;
    };
    let mut rest = format;
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        rest = &rest[start + 1..];
        let Some(last) = rest.iter().position(|byte| !b"#0- +123456789.*hlzjtL".contains(byte))
        else {
            break;
        };
        let modifiers = &rest[..last];
        let (numbers, length) =
            modifiers.split_at(modifiers.iter().position(u8::is_ascii_alphabetic).unwrap_or(last));
        numbers.iter().filter(|&&byte| byte == b'*').for_each(|_| add(4, false));
        is_defined &=
            is_width_and_precision(numbers) && matches!(length, b"" | b"h" | b"l" | b"ll");
        match (rest[last], length) {
            // After `%5`, the driver may take a `%` for the start of a `%s`.
            (b'%', _) if last == 0 => {}
            (b's', b"") => add(8, true),
            (b'p' | b'e' | b'E' | b'f' | b'g' | b'G' | b'a' | b'A', _) => add(8, false),
            (b'c' | b'd' | b'i' | b'o' | b'u' | b'x' | b'X', _) => {
                let is_int =
                    matches!(length, b"" | b"h" | b"hh") || (length == b"l" && cfg!(windows));
                add(if is_int { 4 } else { 8 }, false);
            }
            _ => return None,
        }
        rest = &rest[last + 1..];
    }
    // Without a string, the worst that another reading can do is to print other numbers.
    (is_defined || arguments.iter().all(|argument| !argument.is_string)).then_some(arguments)
}

/// Whether `text` is flags, a width and a precision, in that order and each at most once.
fn is_width_and_precision(text: &[u8]) -> bool {
    let flags = text.iter().take_while(|byte| b"#0- +".contains(byte)).count();
    let is_number = |part: &[u8]| part == b"*" || part.iter().all(u8::is_ascii_digit);
    text[flags..].splitn(2, |&byte| byte == b'.').all(is_number)
}

#[cfg(test)]
mod tests {
    use super::arguments_of;

    #[test]
    fn a_format_gives_the_place_of_each_argument_or_is_refused() {
        let places = |format: &str| {
            let arguments = arguments_of(format.as_bytes())?.into_iter();
            Some(arguments.map(|it| (it.offset, it.is_string)).collect::<Vec<_>>())
        };
        assert_eq!(places("100%% plain"), Some(vec![]));
        assert_eq!(places("%d %s"), Some(vec![(0, false), (8, true)]));
        assert_eq!(places("%c%-08.3f%llu"), Some(vec![(0, false), (8, false), (16, false)]));
        assert_eq!(places("%*.*s"), Some(vec![(0, false), (4, false), (8, true)]));
        assert_eq!(places("%zu %d"), Some(vec![(0, false), (8, false)]));
        for refused in ["%n", "%ls", "%zu %s", "%1$s", "%**s", "%5%s %p", "%S"] {
            assert_eq!(places(refused), None, "{refused}");
        }
    }
}
