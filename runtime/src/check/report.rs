//! The outcome of a check, and how it reads.

use std::fmt;

use super::rule::Rule;
use super::{Level, Policy};
use crate::image::Evidence;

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
    Symbol(String),
    Lint(String),
    VariableLint(String),
}

/// One way in which a launch or a kernel is wrong or doubtful.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub(crate) rule: Rule,
    level: Level,
    argument: Option<usize>,
    /// "argument 3, `params.velocity`".
    place: String,
    message: String,
    /// The thread that makes the access, for a finding of the dry run.
    witness: Option<String>,
    help: Option<String>,
    /// Both layouts side by side. The findings that share it are next to each other.
    pub(super) table: Option<String>,
}

impl Finding {
    pub(crate) fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            rule,
            level: Level::Refuse,
            argument: None,
            place: String::new(),
            message: message.into(),
            witness: None,
            help: None,
            table: None,
        }
    }

    pub(crate) fn with_help(mut self, help: impl Into<Option<String>>) -> Self {
        self.help = help.into();
        self
    }

    pub(crate) fn with_witness(mut self, witness: String) -> Self {
        self.witness = Some(witness);
        self
    }

    /// Puts the finding at `path` within an argument, whose parameter may have a `name`.
    pub(crate) fn at(mut self, argument: Option<usize>, name: Option<&str>, path: &str) -> Self {
        let number = argument.map(|index| format!("argument {}", index + 1));
        let path = format!("{}{path}", name.unwrap_or(""));
        let path = (!path.is_empty()).then(|| format!("`{}`", path.trim_start_matches('.')));
        self.place = number.into_iter().chain(path).collect::<Vec<_>>().join(", ");
        self.argument = argument;
        self
    }

    /// The stable kebab-case name, by which a [`Policy`] knows it.
    pub fn name(&self) -> &'static str {
        self.rule.name()
    }

    /// [`Level::Warn`] or [`Level::Refuse`].
    pub fn level(&self) -> Level {
        self.level
    }

    /// The index of the argument that it is about, from 0. Messages count from 1.
    pub fn argument(&self) -> Option<usize> {
        self.argument
    }

    /// A fix, where one is known.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.place.is_empty() {
            write!(f, "{}: ", self.place)?;
        }
        write!(f, "{} [{}]", self.message, self.name())?;
        if let Some(witness) = &self.witness {
            write!(f, "\n    {witness}")?;
        }
        Ok(())
    }
}

impl Report {
    /// Gives each finding its level under `policy`, and drops those that it allows.
    pub(crate) fn new(
        subject: Subject,
        evidence: Evidence,
        policy: &Policy,
        mut findings: Vec<Finding>,
        notes: Vec<String>,
    ) -> Self {
        findings.retain_mut(|finding| {
            finding.level = policy.level(finding.rule);
            finding.level != Level::Allow
        });
        Self { subject, findings, evidence, notes }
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

    /// What this evidence cannot show, and how to get better.
    fn limits(&self) -> Option<&'static str> {
        if matches!(self.subject, Subject::Lint(_) | Subject::VariableLint(_) | Subject::DryRun(_))
        {
            return None;
        }
        Some(match self.evidence {
            Evidence::None => {
                "anything; that takes CUDA 12.4, or the PTX given to `Module::load_with_ptx`"
            }
            Evidence::Sizes => {
                "alignments, kinds and fields; build with `device-repr nvcc`, or give the PTX to \
                 `Module::load_with_ptx`"
            }
            Evidence::Plain => {
                "fields and buffer elements; attach types with `device_repr::annotate`"
            }
            Evidence::Mangled => "fields and enums; attach types with `device_repr::annotate`",
            Evidence::Typed => return None,
        })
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
            Subject::Symbol(name) => write!(f, "access to `{name}` {verdict}")?,
            Subject::Lint(name) => write!(f, "kernel `{name}`")?,
            Subject::VariableLint(name) => write!(f, "variable `{name}`")?,
        }
        let label = |finding: &Finding| match finding.level {
            Level::Refuse => "error",
            _ => "warning",
        };
        let together = |a: &Finding, b: &Finding| a.argument == b.argument && a.table == b.table;
        for group in self.findings.chunk_by(together) {
            writeln!(f)?;
            for finding in group {
                write!(f, "\n  {}: {finding}", label(finding))?;
            }
            if let Some(table) = &group[0].table {
                write!(f, "\n\n{table}")?;
            } else if group.iter().any(|finding| finding.witness.is_some()) {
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
        if !self.findings.is_empty() {
            writeln!(f)?;
        }
        match self.subject {
            Subject::DryRun(_) => write!(f, "\n  checked against: a dry run of the kernel's body")?,
            _ => write!(f, "\n  checked against: {}", self.evidence)?,
        }
        let notes = self.limits().into_iter().chain(self.notes.iter().map(String::as_str));
        notes.into_iter().try_for_each(|note| write!(f, "\n  not checked: {note}"))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
