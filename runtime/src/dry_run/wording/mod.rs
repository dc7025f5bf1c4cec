//! How each finding of the dry run reads.

mod buffers;
mod names;
mod variables;

pub(super) use names::Names;

use super::causes::Overrun;
use super::lines::Line;
use super::program::Program;
use super::trace::Trace;
use super::usage::Witness;
use crate::check::Policy;
use crate::report::{Level, Rule, list};

/// The most arguments whose values a witness gives, and the most that a help names.
const MAX_VALUES: usize = 6;
const MAX_CAUSES: usize = 3;

pub(super) struct Wording<'a> {
    pub trace: &'a Trace,
    pub program: &'a Program,
    pub names: Names<'a>,
    pub policy: &'a Policy,
}

impl Wording<'_> {
    /// "a smaller `n` or `stride`": what in the launch would avoid `overrun`, if anything is found.
    fn smaller(&self, rule: Rule, overrun: &Overrun) -> Option<String> {
        // Finding out takes more runs, and a launch that is let through may come again at once.
        if self.policy.level(rule) != Level::Refuse {
            return None;
        }
        let causes = overrun.causes(self.trace, self.program, self.names.launch);
        let (mut names, mut has_negative) = (Vec::new(), false);
        for input in causes.arguments {
            let name = self.names.quoted(input.read.place);
            if let Some(number) = self.names.number(input)
                && names.len() < MAX_CAUSES
                && !names.contains(&name)
            {
                names.push(name);
                has_negative |= number < 0;
            }
        }
        names.extend(causes.grid.then(|| "grid".to_owned()));
        names.extend(causes.block.then(|| "block".to_owned()));
        let change = if has_negative { "another" } else { "a smaller" };
        (!names.is_empty()).then(|| format!("{change} {}", list(&names, "or")))
    }

    fn misalignment(&self, base: u64, witness: &Witness) -> String {
        let access = &self.program.accesses[witness.access];
        let (verb, align) = (self.verb(witness), access.align);
        let offset = witness.offset.wrapping_sub(access.unused);
        let excess = base.wrapping_add_signed(offset) % align;
        format!(
            "the kernel {verb} {align} bytes at once from byte {offset}, \
             whose address is {excess} past a multiple of {align}"
        )
    }

    fn is_write(&self, witness: &Witness) -> bool {
        self.program.accesses[witness.access].is_write
    }

    fn verb(&self, witness: &Witness) -> &'static str {
        if self.is_write(witness) { "writes" } else { "reads" }
    }

    /// "in thread (255, 0, 0) of block (0, 0, 0), at saxpy.cu:3, with n = 256".
    fn access(&self, witness: &Witness) -> String {
        self.circumstances(
            format!("in {}", witness.thread),
            self.program.accesses[witness.access].line,
        )
    }

    /// Adds the source line and the arguments to `text`.
    fn circumstances(&self, mut text: String, line: Line) -> String {
        if let Some(source) = self.program.source(line) {
            text += &format!(", at {source}");
        }
        let values = self.trace.inputs.iter().filter_map(|input| self.names.value(input));
        let mut values: Vec<_> = values.take(2 * MAX_VALUES + 1).collect();
        // A field may be read once with a sign and once without.
        values.dedup();
        if values.len() > MAX_VALUES {
            values.truncate(MAX_VALUES);
            values.push("...".to_owned());
        }
        if !values.is_empty() {
            text += &format!(", with {}", values.join(", "));
        }
        text
    }
}

/// What a buffer with elements of this size is counted in, and the size of that.
pub(crate) fn unit(element_size: usize) -> (&'static str, i64) {
    match i64::try_from(element_size) {
        Ok(size @ 2..) => ("element", size),
        _ => ("byte", 1),
    }
}

/// The help for an access before the start of `name`, which a `change` of the launch would avoid.
pub(crate) fn below_zero(name: &str, change: Option<String>) -> String {
    let cause = change.map_or(String::new(), |change| format!("; it does not with {change}"));
    format!("check the index into {name}: it goes below 0, or it overflows{cause}")
}
