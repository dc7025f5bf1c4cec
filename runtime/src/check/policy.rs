//! Which findings refuse a launch.

use super::rule::{Class, Rule};
use crate::error::{Error, Result};
use crate::image::names;

/// What a finding does to a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Level {
    /// It is not reported.
    Allow,
    /// The launch happens, and a warning is given once for each kernel, finding and argument. It goes
    /// to the `log` crate, or to standard error if no logger is installed.
    Warn,
    /// The launch does not happen.
    Refuse,
}

/// The [`Level`] of every finding.
///
/// The default refuses what is wrong and what works only by luck, and warns of what is doubtful.
/// [`strict`](Self::strict) refuses more, and [`lenient`](Self::lenient) less.
///
/// ```
/// use device_repr::{Level, Policy};
///
/// let policy = Policy::lenient().with("signedness", Level::Allow)?;
/// # Ok::<(), device_repr::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    levels: [Level; Rule::ALL.len()],
}

impl Default for Policy {
    fn default() -> Self {
        Self::refusing(Class::Lucky)
    }
}

impl Policy {
    /// Refuses what is wrong, and only warns of what works by luck. For code that already runs.
    pub fn lenient() -> Self {
        Self::refusing(Class::Wrong)
    }

    /// Refuses every finding. For new code.
    ///
    /// Beyond the default, it refuses what is doubtful, a kernel without debug types
    /// (`no-debug-types`), and three idioms that can hide a mistake: an integer for a pointer
    /// (`integer-for-pointer`), a `u8` buffer for a pointer to something else (`bytes-for-pointer`),
    /// and a `&` buffer for a pointer that is not `const` (`shared-for-mutable`). The other policies
    /// allow those four, and [`with`](Self::with) sets each alone.
    pub fn strict() -> Self {
        Self::refusing(Class::Permitted)
    }

    /// Refuses the class `mildest` and all that are worse.
    fn refusing(mildest: Class) -> Self {
        let level = |index: usize| {
            let class = Rule::ALL[index].class();
            if class <= mildest {
                Level::Refuse
            } else if class == Class::Permitted {
                Level::Allow
            } else {
                Level::Warn
            }
        };
        Self { levels: std::array::from_fn(level) }
    }

    /// Sets the level of the finding called `name`.
    ///
    /// # Errors
    ///
    /// If there is no such finding, or if letting it through would make the driver read past an
    /// argument or would only hide the driver's own refusal.
    pub fn with(mut self, name: &str, level: Level) -> Result<Self> {
        let Some(&rule) = Rule::ALL.iter().find(|rule| rule.name() == name) else {
            return Err(names::unknown("finding", name, Rule::ALL.iter().map(|rule| rule.name())));
        };
        if rule.class() == Class::Fatal && level != Level::Refuse {
            return Err(Error::FixedLevel { name: rule.name() });
        }
        self.levels[rule as usize] = level;
        Ok(self)
    }

    pub(crate) fn level(&self, rule: Rule) -> Level {
        self.levels[rule as usize]
    }
}
