//! The findings that are about no argument: a kernel's variables, and its assertions.

use device_repr_ptx::Space;
use device_repr_ptx::module::data::listed_bytes;
use device_repr_ptx::module::file_name;

use super::{Wording, below_zero};
use crate::dry_run::causes::Overrun;
use crate::dry_run::machine::events::Failed;
use crate::dry_run::machine::value::Value;
use crate::dry_run::usage::Witness;
use crate::dry_run::variable::Variable;
use crate::image::names;
use crate::model::Bytes;
use crate::report::{Finding, Rule};

impl Wording<'_> {
    pub fn outside_variable(&self, variable: &Variable, overrun: &Overrun) -> Finding {
        let (rule, what) = match variable.space {
            Space::Shared => (Rule::SharedMemoryOverrun, "the variable"),
            Space::Local => (Rule::LocalOverrun, "its local frame"),
            _ => (Rule::OutOfBounds, "the variable"),
        };
        let (witness, smaller) = (overrun.witness, self.smaller(rule, overrun));
        let (verb, has) = (self.verb(witness), Bytes(overrun.room.end as usize));
        let (needed, last) = (witness.end(), witness.end() - 1);
        let (message, help) = if witness.latest_start() < 0 {
            (
                format!("the kernel {verb} byte {}, before the start of {what}", witness.offset),
                below_zero(&quoted(variable), smaller),
            )
        } else {
            let (size, more) = match variable.size {
                None => (
                    format!(", and the launch has {has} of dynamic shared memory"),
                    format!("set `shared_mem_bytes` to at least {needed}"),
                ),
                // A frame holds all of a function's arrays, and does not show where each ends.
                Some(_) if variable.space == Space::Local => (
                    format!(" of {what}, which has {has}"),
                    "make the local array larger".to_owned(),
                ),
                Some(_) => (
                    format!(", and {what} has {has}"),
                    format!("give {what} at least {needed} bytes"),
                ),
            };
            let help = more + &smaller.map_or(String::new(), |it| format!(", or launch with {it}"));
            (format!("the kernel {verb} byte {last}{size}"), help)
        };
        self.at_variable(variable, witness, Finding::new(rule, message, help))
    }

    pub fn misaligned_variable(&self, variable: &Variable, witness: &Witness) -> Finding {
        let align = self.program.accesses[witness.access].align;
        let name = quoted(variable);
        let help = format!("make the offsets and strides into {name} multiples of {align} bytes");
        let message = self.misalignment(0, witness);
        self.at_variable(variable, witness, Finding::new(Rule::MisalignedAccess, message, help))
    }

    fn at_variable(&self, variable: &Variable, witness: &Witness, finding: Finding) -> Finding {
        let finding = finding.at(None, name(variable).as_deref(), "");
        finding.with_witness(self.access(witness), self.is_write(witness))
    }

    pub fn failed(&self, failed: &Failed) -> Finding {
        let (mut thread, line) = (format!("in {}", failed.thread), failed.line);
        let (message, help) = match failed.assertion {
            Some([condition, file, number]) => {
                // An `assert` knows its own line, also where the PTX has none.
                if let (None, Some(file)) = (self.program.source(line), self.text(file))
                    && number.is_number()
                {
                    thread += &format!(", at {}:{}", file_name(&file), number.bits);
                }
                let which = self
                    .text(condition)
                    .map_or("an assertion".to_owned(), |it| format!("the assertion `{it}`"));
                (format!("{which} fails"), "launch with arguments and a shape for which it holds")
            }
            None => (
                "the kernel reaches a `trap`".to_owned(),
                "see which arguments, shapes and architectures the kernel's source rejects there",
            ),
        };
        Finding::new(Rule::FailedAssert, message, help)
            .with_witness(self.circumstances(thread, line), false)
    }

    /// The string at `address`, as one line.
    fn text(&self, address: Value) -> Option<String> {
        let variable = &self.program.variables[usize::from(address.kind.variable()?)];
        let bytes = listed_bytes(variable.initialiser.as_ref()?).ok()?;
        let text =
            bytes.get(usize::try_from(address.bits).ok()?..)?.split(|&byte| byte == 0).next()?;
        Some(String::from_utf8_lossy(text).replace(char::is_control, " "))
    }
}

fn quoted(variable: &Variable) -> String {
    name(variable).map_or("the local array".to_owned(), |name| format!("`{name}`"))
}

/// A frame's name is the compiler's own.
fn name(variable: &Variable) -> Option<String> {
    (variable.space != Space::Local).then(|| names::unqualified(&variable.name))
}
