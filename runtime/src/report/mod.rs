//! The outcome of a check, and how it reads.

mod evidence;
pub(crate) mod finding;
pub(crate) mod rule;

use std::fmt;

pub use evidence::Evidence;
pub use finding::{Finding, Level};
pub(crate) use rule::Rule;

/// Every finding of one check, and what it was checked against. `Debug` prints what `Display` does.
#[derive(Clone, PartialEq, Eq)]
#[must_use]
pub struct Report {
    subject: Subject,
    findings: Vec<Finding>,
    evidence: Evidence,
    /// What could not be checked, and why.
    notes: Vec<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Subject {
    Launch(String),
    /// A launch of which only the geometry and the memory accesses were checked.
    DryRun(String),
    /// A kernel that has failed a bounds check on the device.
    #[cfg_attr(not(feature = "cudarc"), allow(dead_code))]
    Stop(String),
    Symbol(String),
    Lint(String),
    VariableLint(String),
}

impl Report {
    pub(crate) fn new(
        subject: Subject,
        evidence: Evidence,
        findings: Vec<Finding>,
        mut notes: Vec<String>,
    ) -> Self {
        if matches!(subject, Subject::Launch(_) | Subject::Symbol(_))
            && let Some(limits) = evidence.limits()
        {
            notes.insert(0, limits.to_owned());
        }
        Self { subject, findings, evidence, notes }
    }

    pub(crate) fn add_note(&mut self, note: String) {
        self.notes.push(note);
    }

    pub(crate) fn retain(&mut self, keep: impl FnMut(&Finding) -> bool) {
        self.findings.retain(keep);
    }

    /// Whether any finding is at [`Level::Refuse`].
    pub fn is_refused(&self) -> bool {
        self.findings.iter().any(|finding| finding.level == Level::Refuse)
    }

    /// The findings that the policy does not allow, by argument.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// What the check had to go on.
    pub fn evidence(&self) -> Evidence {
        self.evidence
    }

    /// The name of the kernel that was checked, or `None` if it was a variable.
    pub fn kernel(&self) -> Option<&str> {
        match &self.subject {
            Subject::Launch(name)
            | Subject::DryRun(name)
            | Subject::Stop(name)
            | Subject::Lint(name) => Some(name),
            Subject::Symbol(_) | Subject::VariableLint(_) => None,
        }
    }

    /// The name of the `__device__` or `__constant__` variable that was checked, or `None` if it was
    /// a kernel.
    pub fn symbol(&self) -> Option<&str> {
        match &self.subject {
            Subject::Symbol(name) | Subject::VariableLint(name) => Some(name),
            Subject::Launch(_) | Subject::DryRun(_) | Subject::Stop(_) | Subject::Lint(_) => None,
        }
    }

    /// What was not checked, and why. `Display` prints each after "not checked:".
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match (self.is_refused(), self.findings.is_empty()) {
            (true, _) => "refused",
            (false, false) => "accepted with warnings",
            (false, true) => "accepted",
        };
        match &self.subject {
            Subject::Launch(name) | Subject::DryRun(name) => {
                write!(f, "launch of `{name}` {verdict}")?
            }
            Subject::Stop(name) => write!(f, "kernel `{name}` was stopped by its bounds checks")?,
            Subject::Symbol(name) => write!(f, "access to `{name}` {verdict}")?,
            Subject::Lint(name) => write!(f, "kernel `{name}`")?,
            Subject::VariableLint(name) => write!(f, "variable `{name}`")?,
        }
        let label = |finding: &Finding| match finding.level {
            Level::Refuse => "error",
            _ => "warning",
        };
        let together =
            |a: &Finding, b: &Finding| a.argument() == b.argument() && a.table == b.table;
        for group in self.findings.chunk_by(together) {
            writeln!(f)?;
            for finding in group {
                write!(f, "\n  {}: {finding}", label(finding))?;
            }
            if let Some(table) = &group[0].table {
                write!(f, "\n\n{table}")?;
            } else if group.iter().any(|finding| finding.witness().is_some()) {
                writeln!(f)?;
            }
            let mut shown = Vec::new();
            for help in group.iter().filter_map(Finding::help) {
                if !shown.contains(&help) {
                    write!(f, "\n  help: {help}")?;
                    shown.push(help);
                }
            }
        }
        if matches!(self.subject, Subject::Stop(_)) {
            return Ok(());
        }
        if !self.findings.is_empty() {
            writeln!(f)?;
        }
        match self.subject {
            Subject::DryRun(_) => write!(f, "\n  checked against: a dry run of the kernel's body")?,
            _ => write!(f, "\n  checked against: {}", self.evidence)?,
        }
        for note in &self.notes {
            write!(f, "\n  not checked: {note}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// "a, b or c".
pub fn list(items: &[String], conjunction: &str) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => {
            format!("{} {conjunction} {last}", others.join(", "))
        }
        _ => items.concat(),
    }
}
