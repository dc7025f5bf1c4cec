//! How each finding of the dry run reads.

use device_repr_ptx::integer::IntegerType;

use super::launch::{Buffer, Launch};
use super::machine::value::Place;
use super::program::{Program, SharedVariable};
use super::trace::{Input, Trace};
use super::usage::Witness;
use crate::image::{Parameter, Signature, names};
use crate::model::{Bytes, Kind, LayoutDetails, Scalar};
use crate::report::{Finding, Rule};

/// The most arguments whose values a witness gives.
const MAX_VALUES: usize = 6;

pub(super) struct Wording<'a> {
    pub trace: &'a Trace,
    pub program: &'a Program,
    pub launch: &'a Launch,
    pub signature: &'a Signature,
}

impl Wording<'_> {
    /// The witness's offset counts from the start of `buffer`, here and wherever one is given.
    /// The launch needs the bytes up to `needed`.
    pub fn outside_buffer(
        &self,
        place: Place,
        buffer: &Buffer,
        witness: &Witness,
        needed: i64,
        is_in_allocation: bool,
    ) -> Finding {
        let (unit, size) = unit(buffer);
        let (verb, name) = (self.verb(witness), self.quoted_name(place));
        let what = if is_in_allocation { "view" } else { "buffer" };
        // A stencil may mean to read its neighbours. A write there destroys what others have borrowed.
        let is_doubtful = is_in_allocation && !self.is_write(witness);
        let rule = if is_doubtful { Rule::OutsideView } else { Rule::OutOfBounds };
        if witness.offset < 0 {
            let index = witness.offset.div_euclid(size);
            let message =
                format!("the kernel {verb} {unit} {index}, before the start of the {what}");
            let help = below_zero(&name);
            return self.at_argument(place, witness, Finding::new(rule, message, help));
        }
        let index = (witness.end() - 1) / size;
        let length = buffer.bytes / size as u64;
        let message = format!("the kernel {verb} {unit} {index}, and the {what} has {length}");
        let count = (needed - 1) / size + 1;
        let plural = if count == 1 { "" } else { "s" };
        let help = format!("this launch needs at least {count} {unit}{plural} in {name}");
        self.at_argument(place, witness, Finding::new(rule, message, help))
    }

    pub fn shared_borrow(&self, place: Place, buffer: &Buffer, witness: &Witness) -> Finding {
        let (unit, size) = unit(buffer);
        let index = witness.offset.div_euclid(size);
        let message =
            format!("the kernel writes {unit} {index}, and the buffer is borrowed with `&`");
        let help = "pass the buffer as `&mut`, so that other streams wait for the write; \
                    or check that an input and an output are not swapped";
        let finding = Finding::new(Rule::WriteThroughSharedBorrow, message, help);
        self.at_argument(place, witness, finding)
    }

    pub fn null(&self, place: Place, witness: &Witness) -> Finding {
        let message = format!("it is null, and the kernel {} through it", self.verb(witness));
        let help = format!("pass a buffer for {}", self.quoted_name(place));
        self.at_argument(place, witness, Finding::new(Rule::NullAccess, message, help))
    }

    pub fn unknown_address(&self, place: Place, witness: &Witness) -> Finding {
        let [address, _] = witness.first_and_last_address(self.launch.address_at(place));
        let verb = self.verb(witness);
        let message =
            format!("the kernel {verb} address {address:#x}, which the device cannot reach");
        let help = "pass the address of device memory, not of host memory, \
                    and keep its buffer alive until the kernel has finished";
        self.at_argument(place, witness, Finding::new(Rule::UnknownAddress, message, help))
    }

    /// The witness's offset counts from the start of the allocation, which has `size` bytes.
    pub fn outside_allocation(&self, place: Place, size: u64, witness: &Witness) -> Finding {
        let (verb, name) = (self.verb(witness), self.quoted_name(place));
        let (byte, help) = if witness.offset < 0 {
            (witness.offset, below_zero(&name))
        } else {
            let needed = Bytes(witness.end() as usize);
            let help = format!(
                "this launch needs at least {needed} in the allocation that {name} points to"
            );
            (witness.end() - 1, help)
        };
        let message = format!("the kernel {verb} byte {byte} of an allocation that has {size}");
        self.at_argument(place, witness, Finding::new(Rule::OutOfBounds, message, help))
    }

    pub fn misaligned(&self, place: Place, witness: &Witness) -> Finding {
        let base = self.launch.address_at(place);
        let align = self.program.accesses[witness.access].align;
        let name = self.quoted_name(place);
        let help = if base.is_multiple_of(align) {
            format!("make the offsets and strides into {name} multiples of {align} bytes")
        } else {
            format!("start {name} at a multiple of {align} bytes")
        };
        let message = self.misalignment(base, witness);
        self.at_argument(place, witness, Finding::new(Rule::MisalignedAccess, message, help))
    }

    pub fn misaligned_shared(&self, variable: &SharedVariable, witness: &Witness) -> Finding {
        let align = self.program.accesses[witness.access].align;
        let name = names::unqualified(&variable.name);
        let help = format!("make the offsets and strides into `{name}` multiples of {align} bytes");
        let message = self.misalignment(0, witness);
        self.at_shared(variable, witness, Finding::new(Rule::MisalignedAccess, message, help))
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

    pub fn shared_overrun(&self, variable: &SharedVariable, witness: &Witness) -> Finding {
        let (verb, needed) = (self.verb(witness), witness.end());
        let dynamic = Bytes(self.launch.geometry.dynamic_shared as usize);
        let (has, help) = match variable.size {
            Some(size) => (
                format!("past the block's shared memory; the variable has {}", Bytes(size)),
                format!("launch a smaller block, or give the variable at least {needed} bytes"),
            ),
            None => (
                format!("and the launch has {dynamic} of dynamic shared memory"),
                format!("set `shared_mem_bytes` to at least {needed}"),
            ),
        };
        let message = format!("the kernel {verb} byte {}, {has}", needed - 1);
        self.at_shared(variable, witness, Finding::new(Rule::SharedMemoryOverrun, message, help))
    }

    fn at_argument(&self, place: Place, witness: &Witness, finding: Finding) -> Finding {
        let (path, _) = self.launch.field_at(place);
        let finding = finding.at(Some(place.parameter.into()), self.parameter_name(place), &path);
        finding.with_witness(self.witness(witness), self.is_write(witness))
    }

    fn at_shared(&self, variable: &SharedVariable, witness: &Witness, finding: Finding) -> Finding {
        let finding = finding.at(None, Some(&names::unqualified(&variable.name)), "");
        finding.with_witness(self.witness(witness), self.is_write(witness))
    }

    fn is_write(&self, witness: &Witness) -> bool {
        self.program.accesses[witness.access].is_write
    }

    fn verb(&self, witness: &Witness) -> &'static str {
        if self.is_write(witness) { "writes" } else { "reads" }
    }

    /// "in thread (255, 0, 0) of block (0, 0, 0), at saxpy.cu:3, with n = 256".
    fn witness(&self, witness: &Witness) -> String {
        let mut text = format!("in {}", witness.thread);
        if let Some(file) = &self.program.file
            && let Some(line) = self.program.accesses[witness.access].line
        {
            text += &format!(", at {file}:{line}");
        }
        let values = self.trace.inputs.iter().filter_map(|input| self.value(input));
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

    /// "n = 256", if the input is one whole integer.
    fn value(&self, input: &Input) -> Option<String> {
        let place = input.read.place;
        let (_, layout) = self.launch.field_at(place);
        let layout = layout.filter(|layout| layout.size() == input.read.ty.bytes())?;
        let is_signed = match layout.kind() {
            Kind::Scalar(Scalar::Signed) => true,
            Kind::Scalar(Scalar::Unsigned | Scalar::Bool) => false,
            _ => return None,
        };
        if !input.value.is_number() {
            return None;
        }
        let number = IntegerType { is_signed, ..input.read.ty }.number(input.value.bits);
        Some(format!("{} = {number}", self.name(place).unwrap_or_else(|| numbered(place))))
    }

    fn parameter_name(&self, place: Place) -> Option<&str> {
        self.signature.parameters().get(usize::from(place.parameter)).and_then(Parameter::name)
    }

    /// `scene.lights`, or as much of that as is known.
    fn name(&self, place: Place) -> Option<String> {
        let (path, _) = self.launch.field_at(place);
        match self.parameter_name(place) {
            Some(name) => Some(format!("{name}{path}")),
            None => Some(path.strip_prefix('.')?.to_owned()),
        }
    }

    fn quoted_name(&self, place: Place) -> String {
        self.name(place).map_or_else(|| numbered(place), |name| format!("`{name}`"))
    }
}

fn below_zero(name: &str) -> String {
    format!("check the index into {name}: it goes below 0, or it overflows")
}

fn numbered(place: Place) -> String {
    let number = usize::from(place.parameter) + 1;
    match place.offset {
        0 => format!("argument {number}"),
        offset => format!("argument {number} at byte {offset}"),
    }
}

/// What a buffer is counted in, and the size of that.
fn unit(buffer: &Buffer) -> (&'static str, i64) {
    match i64::try_from(buffer.element_size) {
        Ok(size @ 2..) => ("element", size),
        _ => ("byte", 1),
    }
}
