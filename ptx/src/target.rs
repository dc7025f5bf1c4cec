//! The name of an architecture, such as `sm_90a`.

use std::fmt;
use std::str::FromStr;

/// An architecture. Older ones come first, and `sm_100` before `sm_100f` before `sm_100a`.
///
/// It is read from `sm_90`, `compute_90`, `90` or `9.0`, each with or without a suffix. `{}` writes
/// `sm_90`, and `{:#}` the virtual architecture, `compute_90`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// 86 for `sm_86`.
    pub sm: u32,
    /// What the suffix says.
    pub features: Features,
}

/// The instructions that the code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Features {
    /// Those that every later architecture keeps.
    Portable,
    /// `sm_100f`: those that later architectures with the same major version keep.
    Family,
    /// `sm_90a`: those of this architecture alone.
    Specific,
}

impl Target {
    /// Whether PTX for this target can be compiled for a device of architecture `sm`.
    pub fn runs_on(self, sm: u32) -> bool {
        match self.features {
            Features::Portable => self.sm <= sm,
            Features::Family => self.sm <= sm && self.sm / 10 == sm / 10,
            Features::Specific => self.sm == sm,
        }
    }
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let name = name.strip_prefix("sm_").or(name.strip_prefix("compute_")).unwrap_or(name);
        let (number, features) = match (name.strip_suffix('a'), name.strip_suffix('f')) {
            (Some(number), _) => (number, Features::Specific),
            (_, Some(number)) => (number, Features::Family),
            _ => (name, Features::Portable),
        };
        let sm = match number.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => [major, minor].concat().parse(),
            _ => number.parse(),
        };
        let sm = sm.ok().filter(|&sm| sm >= 10).ok_or("write an architecture such as sm_86")?;
        Ok(Self { sm, features })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if f.alternate() { "compute" } else { "sm" };
        let suffix = match self.features {
            Features::Portable => "",
            Features::Family => "f",
            Features::Specific => "a",
        };
        write!(f, "{prefix}_{}{suffix}", self.sm)
    }
}

#[cfg(test)]
mod tests {
    use super::Features::{Family, Portable, Specific};
    use super::Target;

    #[test]
    fn each_spelling_gives_its_architecture_and_no_other_text_gives_one() {
        for (sm, features, names) in [
            (90, Portable, ["sm_90", "compute_90", "90", "9.0"]),
            (90, Specific, ["sm_90a", "compute_90a", "90a", "9.0a"]),
            (100, Family, ["sm_100f", "compute_100f", "100f", "10.0f"]),
        ] {
            let target = Target { sm, features };
            assert_eq!(names.map(str::parse), [Ok(target); 4]);
            assert_eq!([format!("{target}"), format!("{target:#}")], names[..2]);
        }
        for text in ["", "sm_", "9", "9.", "8.10", "sm_90af", "sm_90x", "80,90", "hopper"] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }
}
