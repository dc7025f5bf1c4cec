//! What messages call an argument, or a field of one.

use device_repr_ptx::integer::IntegerType;

use crate::dry_run::input::Input;
use crate::dry_run::launch::Launch;
use crate::dry_run::machine::value::Place;
use crate::dry_run::program::ArgumentRead;
use crate::image::{Parameter, Signature};
use crate::model::{Kind, LayoutDetails, Scalar};

pub(in crate::dry_run) struct Names<'a> {
    pub launch: &'a Launch,
    pub signature: &'a Signature,
}

impl Names<'_> {
    pub fn parameter(&self, place: Place) -> Option<&str> {
        self.signature.parameters().get(usize::from(place.parameter)).and_then(Parameter::name)
    }

    /// `scene.lights`, or as much of that as is known.
    fn name(&self, place: Place) -> Option<String> {
        let (path, _) = self.launch.field_at(place);
        match self.parameter(place) {
            Some(name) => Some(format!("{name}{path}")),
            None => Some(path.strip_prefix('.')?.to_owned()),
        }
    }

    pub fn quoted(&self, place: Place) -> String {
        self.name(place).map_or_else(|| self.numbered(place), |name| format!("`{name}`"))
    }

    /// "argument 2 (`scene.lights`)".
    pub fn numbered_and_named(&self, place: Place) -> String {
        let number = usize::from(place.parameter) + 1;
        self.name(place)
            .map_or_else(|| self.numbered(place), |name| format!("argument {number} (`{name}`)"))
    }

    /// The number that the host has passed, if the input is an integer or its low bytes.
    pub fn number(&self, input: &Input) -> Option<i128> {
        let place = input.read.place;
        let layout = self.launch.field_at(place).1?;
        let is_signed = match layout.kind() {
            Kind::Scalar(Scalar::Signed) => true,
            Kind::Scalar(Scalar::Unsigned | Scalar::Bool) => false,
            _ => return None,
        };
        let size = Some(layout.size()).filter(|size| (input.read.ty.bytes()..=8).contains(size))?;
        let ty = IntegerType { bits: 8 * size as u8, is_signed };
        let value = self.launch.read(ArgumentRead { place, ty });
        let is_whole = size == input.read.ty.bytes() || usize::from(place.offset) % size == 0;
        (is_whole && value.is_number()).then(|| ty.number(value.bits))
    }

    /// "n = 256".
    pub fn value(&self, input: &Input) -> Option<String> {
        let (number, place) = (self.number(input)?, input.read.place);
        Some(format!("{} = {number}", self.name(place).unwrap_or_else(|| self.numbered(place))))
    }

    fn numbered(&self, place: Place) -> String {
        let size = self.launch.parameter_sizes().nth(place.parameter.into());
        let number = usize::from(place.parameter) + 1;
        let field = self.launch.field_at(place).1;
        match place.offset {
            0 if field.is_none_or(|field| Some(field.size()) == size) => {
                format!("argument {number}")
            }
            offset => format!("argument {number} at byte {offset}"),
        }
    }
}
