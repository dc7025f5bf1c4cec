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
    /// The launch happens, and the finding is logged once for each kernel and argument list.
    Warn,
    /// The launch does not happen.
    Refuse,
}

/// The [`Level`] of every finding.
///
/// The default refuses what is wrong and what works only by luck, and warns of what is doubtful.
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

    fn refusing(mildest: Class) -> Self {
        let level = |at: usize| match Rule::ALL[at].class() <= mildest {
            true => Level::Refuse,
            false => Level::Warn,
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
