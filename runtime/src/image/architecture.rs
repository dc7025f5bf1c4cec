//! What a cubin or an entry of a fatbin is compiled for, and the devices that can run it.

use std::fmt;

/// The order is by age. Among the entries of one form that run on a device, the driver takes the
/// greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Architecture {
    /// 86 for `sm_86`.
    pub sm: u32,
    pub features: Features,
    pub form: Form,
}

/// The instructions that the code may use, which the suffix of the architecture's name gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Features {
    /// Those that every later architecture keeps.
    Portable,
    /// `sm_100f`: those that later architectures with the same major version keep.
    Family,
    /// `sm_90a`: those of this architecture alone.
    Specific,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Form {
    Cubin,
    Ptx,
    /// NVVM's intermediate form, for link-time optimisation.
    Lto,
    /// A kind of fatbin entry that we do not know, by its number.
    Other(u16),
}

impl Architecture {
    /// Whether a device of architecture `device` can run this code, or compile it.
    pub fn runs_on(self, device: u32) -> bool {
        let is_same_family = self.sm / 10 == device / 10;
        match (self.features, self.form) {
            (Features::Specific, _) => self.sm == device,
            (Features::Family, _) | (_, Form::Cubin) => self.sm <= device && is_same_family,
            (Features::Portable, _) => self.sm <= device,
        }
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.features {
            Features::Portable => "",
            Features::Family => "f",
            Features::Specific => "a",
        };
        write!(f, "sm_{}{suffix}", self.sm)?;
        match self.form {
            Form::Cubin => Ok(()),
            Form::Ptx => f.write_str(" (PTX)"),
            Form::Lto => f.write_str(" (LTO)"),
            Form::Other(kind) => write!(f, " (kind {kind})"),
        }
    }
}
