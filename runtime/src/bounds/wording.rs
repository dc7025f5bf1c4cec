//! How the report on a stopped kernel reads.

use super::{Cause, Region, Stop};
use crate::check::guard::may_be_address;
use crate::check::loans::Loan;
use crate::dry_run::wording::{below_zero, unit};
use crate::image::{Parameter, Signature, names};
use crate::model::Bytes;
use crate::report::{Finding, Report, Rule, Subject};

/// `loans` has one entry for each pointer that the copy was made for. Without a `stop`, the record
/// made no sense.
pub(crate) fn report(stop: Option<&Stop>, signature: &Signature, loans: &[Loan]) -> Report {
    let finding = match stop {
        Some(stop) => Wording { signature, loans }.finding(stop),
        None => Finding::new(
            Rule::OutOfBounds,
            "an access has failed its check, and the record of it cannot be read",
            "report this as a bug of device-repr",
        ),
    };
    let subject = Subject::Stop(signature.name().to_owned());
    Report::new(subject, signature.evidence(), vec![finding], Vec::new())
}

struct Wording<'a> {
    signature: &'a Signature,
    loans: &'a [Loan],
}

/// The bytes `first..=last` of a region that has `size`.
#[derive(Clone, Copy)]
struct Access {
    first: i128,
    last: i128,
    size: i128,
    verb: &'static str,
}

impl Access {
    fn is_within(self) -> bool {
        self.first >= 0 && self.last < self.size
    }

    /// "the kernel reads element 8, and the buffer has 8".
    fn outside(self, what: &str, element_size: usize) -> String {
        let (verb, (unit, each)) = (self.verb, unit(element_size));
        let each = i128::from(each);
        if self.first < 0 {
            let index = self.first.div_euclid(each);
            return format!("the kernel {verb} {unit} {index}, before the start of {what}");
        }
        let (index, len) = (self.last / each, self.size / each);
        format!("the kernel {verb} {unit} {index}, and {what} has {len}")
    }

    fn help(self, name: &str) -> String {
        if self.first < 0 {
            return below_zero(name, None);
        }
        format!("check the index into {name}, and the data that it comes from")
    }
}

impl Wording<'_> {
    fn finding(&self, stop: &Stop) -> Finding {
        let (finding, is_write) = match stop.cause {
            Cause::Outside { ref region, offset, bytes, size, is_write } => {
                let first = i128::from(offset);
                let last = first + i128::from(bytes.max(1)) - 1;
                let access = Access { first, last, size: size.into(), verb: verb(is_write) };
                (self.outside(region, access), is_write)
            }
            Cause::Stray { address, is_write, .. } => (stray(address, verb(is_write)), is_write),
            Cause::Misaligned { align } => {
                let message = format!(
                    "an asynchronous copy has an address or a size that is no multiple of {align}, or \
                     a size that is too large"
                );
                let help = format!("make its offsets and its size multiples of {align} bytes");
                (Finding::new(Rule::MisalignedAccess, message, help), false)
            }
            Cause::Jump { index, targets } => {
                let message = format!("a `switch` jumps to case {index}, and has {targets}");
                let help = "give the `switch` a `default` that can be reached, or check its value";
                (Finding::new(Rule::OutOfBounds, message, help), false)
            }
            Cause::String => {
                let message = "`printf` or `assert` is given a string that is no literal";
                let help = "print only literals with `%s`, and other text one `%c` at a time";
                (Finding::new(Rule::UnknownAddress, message, help), false)
            }
        };
        let triple = |[x, y, z]: [u32; 3]| format!("({x}, {y}, {z})");
        let line = stop.line.as_ref().map_or(String::new(), |line| format!(", at {line}"));
        let (thread, block) = (triple(stop.thread), triple(stop.block));
        finding.with_witness(format!("in thread {thread} of block {block}{line}"), is_write)
    }

    fn outside(&self, region: &Region, access: Access) -> Finding {
        match *region {
            Region::Lent { pointer, is_null } => {
                let loan = &self.loans[pointer];
                loan.place(self.outside_loan(loan, is_null, access), self.signature)
            }
            Region::Variable(ref symbol) => {
                let name = names::unqualified(symbol);
                let finding = if access.is_within() {
                    let message = format!("the kernel writes byte {} of a constant", access.first);
                    let help = "make it a `__device__` variable that is not `const`";
                    Finding::new(Rule::WriteThroughSharedBorrow, message, help)
                } else {
                    let help = access.help(&format!("`{name}`"));
                    Finding::new(Rule::OutOfBounds, access.outside("the variable", 1), help)
                };
                finding.at(None, Some(&name), "")
            }
            Region::Local if access.is_within() => {
                let message = "the kernel gives an atomic or a matrix instruction a local variable";
                let help = "keep that variable in shared or global memory";
                Finding::new(Rule::UnknownAddress, message, help)
            }
            Region::Local => {
                let Access { verb, last, size, .. } = access;
                let message = if access.first < 0 {
                    access.outside("its local frame", 1)
                } else {
                    let has = Bytes(size as usize);
                    format!("the kernel {verb} byte {last} of its local frame, which has {has}")
                };
                Finding::new(Rule::LocalOverrun, message, access.help("the local array"))
            }
            Region::Parameter(index) => {
                let finding = if access.is_within() {
                    let message = format!("the kernel writes byte {} of it", access.first);
                    let help = "copy the argument to a local variable, and write that";
                    Finding::new(Rule::WriteThroughSharedBorrow, message, help)
                } else {
                    let help = access.help(&self.quoted(index, ""));
                    Finding::new(Rule::OutOfBounds, access.outside("the argument", 1), help)
                };
                finding.at(Some(index), self.parameter_name(index), "")
            }
        }
    }

    fn outside_loan(&self, loan: &Loan, is_null: bool, access: Access) -> Finding {
        let name = self.quoted(loan.parameter, &loan.path);
        if is_null {
            let message = format!("it is null, and the kernel {} through it", access.verb);
            return Finding::new(Rule::NullAccess, message, format!("pass a buffer for {name}"));
        }
        if access.is_within() {
            let (unit, each) = unit(loan.element_size);
            let index = access.first / i128::from(each);
            let message =
                format!("the kernel writes {unit} {index}, and the buffer is borrowed with `&`");
            let help =
                "pass the buffer as `&mut`, or check that an input and an output are not swapped";
            return Finding::new(Rule::WriteThroughSharedBorrow, message, help);
        }
        let message = access.outside("the buffer", loan.element_size);
        Finding::new(Rule::OutOfBounds, message, access.help(&name))
    }

    fn parameter_name(&self, index: usize) -> Option<&str> {
        self.signature.parameters().get(index).and_then(Parameter::name)
    }

    /// "`scene.lights`", or as much of that as is known.
    fn quoted(&self, parameter: usize, path: &str) -> String {
        let name = format!("{}{path}", self.parameter_name(parameter).unwrap_or(""));
        match name.trim_start_matches('.') {
            "" => format!("argument {}", parameter + 1),
            name => format!("`{name}`"),
        }
    }
}

fn verb(is_write: bool) -> &'static str {
    if is_write { "writes" } else { "reads" }
}

fn stray(address: u64, verb: &str) -> Finding {
    if !may_be_address(address) {
        let message = format!("the kernel {verb} address {address:#x}, through a null pointer");
        return Finding::new(Rule::NullAccess, message, "find where that pointer comes from");
    }
    let message =
        format!("the kernel {verb} address {address:#x}, which is in no buffer that it was given");
    let help = "pass each buffer that the kernel uses as an argument, also one whose address it \
                loads from memory";
    Finding::new(Rule::UnknownAddress, message, help)
}
