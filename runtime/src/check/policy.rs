//! Which findings refuse a launch.

use crate::error::{Error, Result};
use crate::image::names;
use crate::report::rule::Class;
use crate::report::{Evidence, Finding, Level, Report, Rule, Subject};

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

    /// This policy for a safe launch, whose checks would stop the kernel for a read outside a view, as
    /// for any other access out of bounds. A refusal saves the context.
    #[cfg(feature = "cudarc")]
    pub(crate) fn for_safe_launch(mut self) -> Self {
        let level = self.level(Rule::OutsideView).max(self.level(Rule::OutOfBounds));
        self.levels[Rule::OutsideView as usize] = level;
        self
    }

    pub(crate) fn level(&self, rule: Rule) -> Level {
        self.levels[rule as usize]
    }

    /// A report in which each finding has its level, and those that are allowed are left out.
    pub(crate) fn report(
        &self,
        subject: Subject,
        evidence: Evidence,
        mut findings: Vec<Finding>,
        notes: Vec<String>,
    ) -> Report {
        findings.retain_mut(|finding| {
            finding.level = self.level(finding.rule);
            finding.level != Level::Allow
        });
        Report::new(subject, evidence, findings, notes)
    }
}
