//! What a cubin or an entry of a fatbin is compiled for, and the devices that can run it.

use std::fmt;

use device_repr_ptx::{Features, Target};

/// The order is by age. Among the entries of one form that run on a device, the driver takes the
/// greatest, and of several such the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Architecture {
    /// 86 for `sm_86`.
    pub sm: u32,
    pub features: Features,
    pub form: Form,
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
    /// Reads a `.target` such as `sm_90a`.
    pub fn of_ptx(target: &str) -> Option<Self> {
        let Target { sm, features } = target.parse().ok()?;
        Some(Self { sm, features, form: Form::Ptx })
    }

    /// Whether this code is what a build makes of PTX for `ptx`, given that the number is right.
    /// `sm_90` and `sm_90a` take different branches of an `#if`.
    pub fn has_features_of(self, ptx: Self) -> bool {
        match (self.features, ptx.features) {
            // A cubin on its own does not show a family.
            (Features::Portable, Features::Family) => self.form == Form::Cubin,
            // The PTX of an older architecture cannot be specific.
            (Features::Specific, Features::Portable | Features::Family) => ptx.sm < self.sm,
            (own, theirs) => own == theirs,
        }
    }

    /// Whether a device of architecture `device` can run this code, or compile it.
    pub fn runs_on(self, device: u32) -> bool {
        // Machine code never runs outside its family.
        let least = if self.form == Form::Cubin { Features::Family } else { Features::Portable };
        Target { sm: self.sm, features: self.features.max(least) }.runs_on(device)
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Target { sm: self.sm, features: self.features })?;
        match self.form {
            Form::Cubin => Ok(()),
            Form::Ptx => f.write_str(" (PTX)"),
            Form::Lto => f.write_str(" (LTO)"),
            Form::Other(kind) => write!(f, " (kind {kind})"),
        }
    }
}
