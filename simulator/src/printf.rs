//! The device's `vprintf`.
//!
//! A GPU knows less than C does: no `%zu`, `%hhd` or `%.*f`, and no more than 32 arguments. It prints
//! garbage for those. Here such a conversion takes no argument and is printed as it was written.

use fish_printf::{Arg, ToArg, printf_c_locale};

const MAX_ARGUMENTS: u32 = 32;

/// A greater width or precision counts as this one.
const MAX_WIDTH: usize = 4096;

type Read<'a> = &'a mut dyn FnMut(u64) -> Option<u8>;

/// The text that `vprintf(format, arguments)` prints, and what it returns: the number of arguments
/// that it took, or -1 for a null format. `None` as soon as `read` gives none.
pub fn format(format: u64, arguments: u64, read: Read) -> Option<(String, u32)> {
    if format == 0 {
        return Some((String::new(), u32::MAX));
    }
    let format = bytes(format, usize::MAX, read)?;
    let mut arguments = Arguments { start: arguments, passed: 0, count: 0, read };
    let (mut rest, mut text) = (&format[..], Vec::new());
    while let [first, after @ ..] = rest {
        rest = after;
        let conversion = if *first == b'%' { Conversion::parse(after) } else { None };
        match conversion {
            Some((conversion, after)) if arguments.count + conversion.takes() <= MAX_ARGUMENTS => {
                text.extend(conversion.print(&mut arguments)?);
                rest = after;
            }
            _ => text.push(*first),
        }
    }
    Some((String::from_utf8_lossy(&text).into_owned(), arguments.count))
}

/// The C string at `address`.
pub fn string(address: u64, read: Read) -> Option<String> {
    Some(String::from_utf8_lossy(&bytes(address, usize::MAX, read)?).into_owned())
}

fn bytes(address: u64, limit: usize, read: Read) -> Option<Vec<u8>> {
    let all = (0..limit).map(|at| read(address.wrapping_add(at as u64)));
    all.take_while(|&byte| byte != Some(0)).collect()
}

/// They lie in memory as the members of a struct do.
struct Arguments<'a> {
    start: u64,
    passed: u64,
    count: u32,
    read: Read<'a>,
}

impl Arguments<'_> {
    fn next(&mut self, size: u64) -> Option<u64> {
        let offset = self.passed.next_multiple_of(size);
        (self.passed, self.count) = (offset + size, self.count + 1);
        (0..size).try_fold(0, |value, at| {
            let byte = (self.read)(self.start.wrapping_add(offset + at))?;
            Some(value | u64::from(byte) << (8 * at))
        })
    }
}

/// What follows a `%`.
struct Conversion {
    flags: String,
    /// `None` for `*`.
    width: Option<usize>,
    precision: Option<usize>,
    /// The size of an integer.
    bits: u32,
    letter: char,
}

impl Conversion {
    /// The conversion at the start of `text`, and the rest.
    fn parse(text: &[u8]) -> Option<(Self, &[u8])> {
        let (flags, text) = split_while(text, |byte| b"-+ #0".contains(byte));
        let (width, text) = text.strip_prefix(b"*").map_or_else(|| number(text), |it| (None, it));
        let (precision, text) = text.strip_prefix(b".").map_or((None, text), number);
        let (bits, text) = match text {
            [b'l', b'l', rest @ ..] | [b'l', rest @ ..] => (64, rest),
            [b'h', rest @ ..] => (16, rest),
            _ => (32, text),
        };
        let (&letter, rest) = text.split_first()?;
        let flags = flags.iter().copied().map(char::from).collect();
        let conversion = Self { flags, width, precision, bits, letter: letter.into() };
        b"%cspdiouxXfFeEgGaA".contains(&letter).then_some((conversion, rest))
    }

    /// The number of its arguments.
    fn takes(&self) -> u32 {
        u32::from(self.width.is_none()) + u32::from(self.letter != '%')
    }

    fn print(mut self, arguments: &mut Arguments) -> Option<Vec<u8>> {
        if self.width.is_none() {
            let width = arguments.next(4)? as i32;
            self.flags.extend((width < 0).then_some('-'));
            self.width = Some(MAX_WIDTH.min(width.unsigned_abs() as usize));
        }
        let limit = self.precision.unwrap_or(usize::MAX);
        Some(match self.letter {
            '%' => b"%".to_vec(),
            'c' => self.padded(&[arguments.next(4)? as u8]),
            's' => match arguments.next(8)? {
                0 => self.padded(if limit < 6 { b"" } else { b"(null)" }),
                address => self.padded(&bytes(address, limit, arguments.read)?),
            },
            'p' => match arguments.next(8)? {
                0 => self.padded(b"(nil)"),
                address => {
                    Self { flags: self.flags + "#", letter: 'x', ..self }.number(address.to_arg())
                }
            },
            'd' | 'i' | 'o' | 'u' | 'x' | 'X' => {
                let unused = 64 - self.bits;
                let top = arguments.next(if self.bits == 64 { 8 } else { 4 })? << unused;
                match self.letter {
                    'd' | 'i' => self.number((top as i64 >> unused).to_arg()),
                    _ => self.number((top >> unused).to_arg()),
                }
            }
            _ => self.number(f64::from_bits(arguments.next(8)?).to_arg()),
        })
    }

    fn number(&self, value: Arg) -> Vec<u8> {
        let width = self.width.filter(|&width| width > 0).map(|width| width.to_string());
        let precision = self.precision.map(|precision| format!(".{precision}"));
        let (width, precision) = (width.unwrap_or_default(), precision.unwrap_or_default());
        let format = format!("%{}{width}{precision}{}", self.flags, self.letter);
        let mut text = String::new();
        printf_c_locale(&mut text, format.as_str(), &mut [value]).expect("the format is C's");
        text.into_bytes()
    }

    /// C counts a width in bytes, and not in characters.
    fn padded(&self, text: &[u8]) -> Vec<u8> {
        let spaces = vec![b' '; self.width.unwrap_or(0).saturating_sub(text.len())];
        if self.flags.contains('-') { [text, &spaces].concat() } else { [&spaces, text].concat() }
    }
}

/// The digits at the start of `text`, of which none mean zero, and the rest.
fn number(text: &[u8]) -> (Option<usize>, &[u8]) {
    let (digits, rest) = split_while(text, u8::is_ascii_digit);
    let append = |number, digit: &u8| MAX_WIDTH.min(number * 10 + usize::from(digit - b'0'));
    (Some(digits.iter().fold(0, append)), rest)
}

fn split_while(text: &[u8], holds: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| holds(byte)).count())
}

#[cfg(test)]
mod tests {
    use Value::*;

    use super::*;

    #[derive(Clone, Copy)]
    enum Value {
        Int(i32),
        Long(i64),
        Double(f64),
        Text(&'static str),
    }

    /// Prints from a memory that has the arguments at its start, and the strings after them.
    fn print(text: &str, values: &[Value]) -> Option<(String, u32)> {
        let (mut memory, mut at) = (vec![0; 256], 0_usize);
        let add = |memory: &mut Vec<u8>, text: &str| {
            let address = memory.len() as u64;
            memory.extend(text.bytes().chain([0]));
            address
        };
        for &value in values {
            let bytes = match value {
                Int(value) => value.to_le_bytes().to_vec(),
                Long(value) => value.to_le_bytes().to_vec(),
                Double(value) => value.to_le_bytes().to_vec(),
                Text(text) => add(&mut memory, text).to_le_bytes().to_vec(),
            };
            at = at.next_multiple_of(bytes.len()) + bytes.len();
            memory[at - bytes.len()..at].copy_from_slice(&bytes);
        }
        format(add(&mut memory, text), 0, &mut |address| memory.get(address as usize).copied())
    }

    /// What an H200 printed and returned, under Linux.
    #[test]
    fn it_prints_what_a_gpu_does() {
        let cases: &[(&str, &[Value], &str, u32)] = &[
            ("plain", &[], "plain", 0),
            ("100%% %d", &[Int(1)], "100% 1", 1),
            (
                "%d %i %u %x %X %o",
                &[Int(-5); 6],
                "-5 -5 4294967291 fffffffb FFFFFFFB 37777777773",
                6,
            ),
            (
                "%d %ld %lld %llu %lx",
                &[Int(1), Long(-1099511627776), Long(-3), Long(-1), Long(1099511627776)],
                "1 -1099511627776 -3 18446744073709551615 10000000000",
                5,
            ),
            ("%hd %hu %hx", &[Int(127540); 3], "-3532 62004 f234", 3),
            ("%lf|%d", &[Double(1.5), Int(7)], "1.500000|7", 2),
            ("%hf|%d", &[Double(1.5), Int(7)], "1.500000|7", 2),
            ("%F|%d", &[Double(1.5), Int(7)], "1.500000|7", 2),
            ("%*d|%d", &[Int(5), Int(1), Int(7)], "    1|7", 3),
            ("%*d|%d", &[Int(-5), Int(1), Int(7)], "1    |7", 3),
            ("%*s|", &[Int(8), Text("ab")], "      ab|", 2),
            ("%c%c%5c|%-3c|", &[Int(65), Int(322), Int(67), Int(68)], "AB    C|D  |", 4),
            ("%c%c", &[Int(195), Int(169)], "é", 2),
            (
                "%s|%8s|%-8s|%.2s|%08s",
                &[Text("hello"); 5],
                "hello|   hello|hello   |he|   hello",
                5,
            ),
            ("%s|%d", &[Long(0), Int(7)], "(null)|7", 2),
            ("%10s|%.3s|", &[Long(0); 2], "    (null)||", 2),
            ("%4s|é", &[Text("é")], "  é|é", 1),
            ("%s", &[Text("%d")], "%d", 1),
            (
                "%p|%p|%20p|%-8p|",
                &[Long(4660), Long(0), Long(2748), Long(0)],
                "0x1234|(nil)|               0xabc|(nil)   |",
                4,
            ),
            (
                "%+d|% d|%05d|%-5d|%.3d|%08.3d|%.0d|%-05d",
                &[12, 12, 12, 12, 12, 12, 0, 12].map(Int),
                "+12| 12|00012|12   |012|     012||12   ",
                8,
            ),
            (
                "%#x|%#X|%#o|%#x|%#o|%#.0o|%#.4o|%#08x",
                &[255, 255, 8, 0, 0, 0, 8, 255].map(Int),
                "0xff|0XFF|010|0|0|0|0010|0x0000ff",
                8,
            ),
            ("%+u|% x", &[Int(1); 2], "1|1", 2),
            (
                "%f|%e|%g|%E|%G|%a|%A",
                &[Double(1234.5678); 7],
                "1234.567800|1.234568e+03|1234.57|1.234568E+03|1234.57|0x1.34a456d5cfaadp+10|0X1.34A456D5CFAADP+10",
                7,
            ),
            (
                "%f|%e|%g|%E|%G|%a|%08f|%+f",
                &[Double(f64::INFINITY); 8],
                "inf|inf|inf|INF|INF|inf|     inf|+inf",
                8,
            ),
            (
                "%f|%G|%f",
                &[Double(f64::NAN), Double(f64::NAN), Double(-f64::NAN)],
                "nan|NAN|-nan",
                3,
            ),
            ("%f|%g|%a|%e", &[Double(-0.0); 4], "-0.000000|-0|-0x0p+0|-0.000000e+00", 4),
            (
                "%.0f|%.0f|%.0f|%.1f|%#.0f|%#g|%g|%g|%.0g|%.0e",
                &[0.5, 1.5, 2.5, 0.25, 1.0, 1.0, 100000.0, 1000000.0, 25.0, 25.0].map(Double),
                "0|2|2|0.2|1.|1.00000|100000|1e+06|2e+01|2e+01",
                10,
            ),
            (
                "%.60f",
                &[Double(0.1)],
                "0.100000000000000005551115123125782702118158340454101562500000",
                1,
            ),
            (
                "%+012.3e|% -12.3f|%020a",
                &[Double(-1.5), Double(1.5), Double(1.5)],
                "-001.500e+00| 1.500      |0x0000000000001.8p+0",
                3,
            ),
            ("%y|%d", &[Int(1), Int(7)], "%y|1", 1),
            ("a%", &[], "a%", 0),
            ("a%5", &[], "a%5", 0),
            ("%5%|%d", &[Int(7)], "%|7", 1),
            ("%5-d|%d", &[Int(1), Int(7)], "%5-d|1", 1),
            ("%.d|%.f", &[Int(0), Double(1.5)], "|2", 2),
            ("%d %f %d %s", &[Int(1), Double(2.0), Int(3), Text("x")], "1 2.000000 3 x", 4),
        ];
        for &(text, values, printed, result) in cases {
            assert_eq!(print(text, values), Some((printed.to_owned(), result)), "{text}");
        }
        assert_eq!(format(0, 0, &mut |_| None), Some((String::new(), u32::MAX)));
    }

    #[test]
    fn what_a_gpu_garbles_is_printed_as_written() {
        for text in ["%zu", "%hhd", "%.*f", "%n"] {
            assert_eq!(print(text, &[Long(1)]), Some((text.to_owned(), 0)));
        }
        assert_eq!(print(&"%d".repeat(33), &[]), Some(("0".repeat(32) + "%d", 32)));
    }

    #[test]
    fn widths_are_bounded() {
        assert_eq!(print("%99999999999999999999d", &[]).unwrap().0.len(), MAX_WIDTH);
        assert_eq!(print("%*s", &[Int(i32::MIN), Text("")]).unwrap().0.len(), MAX_WIDTH);
    }

    #[test]
    fn a_failed_read_ends_the_call() {
        assert_eq!(print("%s", &[Long(1 << 20)]), None);
        assert_eq!(string(0, &mut |address| (address < 4).then_some(b'a')), None);
    }
}
