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
    path: Option<String>,
    message: String,
    /// The thread that makes the access, for a finding of the dry run.
    witness: Option<String>,
    /// Whether that access is a write.
    is_write: bool,
    help: Option<String>,
    /// Both layouts side by side. The findings that share it are next to each other.
    pub(super) table: Option<String>,
}

/// What a finding is about, without the numbers that change from launch to launch.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Topic {
    rule: Rule,
    argument: Option<usize>,
    path: Option<String>,
    is_write: bool,
}

impl Finding {
    pub(crate) fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            rule,
            level: Level::Refuse,
            argument: None,
            path: None,
            message: message.into(),
            witness: None,
            is_write: false,
            help: None,
            table: None,
        }
    }

    pub(crate) fn with_help(mut self, help: impl Into<Option<String>>) -> Self {
        self.help = help.into();
        self
    }

    pub(crate) fn with_witness(mut self, witness: String, is_write: bool) -> Self {
        (self.witness, self.is_write) = (Some(witness), is_write);
        self
    }

    pub(super) fn topic(&self) -> Topic {
        let &Self { rule, argument, is_write, .. } = self;
        Topic { rule, argument, path: self.path.clone(), is_write }
    }

    /// Puts the finding at `path` within an argument, whose parameter may have a `name`.
    pub(crate) fn at(mut self, argument: Option<usize>, name: Option<&str>, path: &str) -> Self {
        let path = format!("{}{path}", name.unwrap_or(""));
        if !path.is_empty() {
            self.path = Some(path.trim_start_matches('.').to_owned());
        }
        self.argument = argument;
        self
    }

    /// How a message says where: "argument 3, `params.velocity`".
    pub(super) fn place(argument: Option<usize>, path: Option<&str>) -> String {
        let number = argument.map(|index| format!("argument {}", index + 1));
        let path = path.map(|path| format!("`{path}`"));
        number.into_iter().chain(path).collect::<Vec<_>>().join(", ")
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

    /// The way to the parameter, variable or field that it is about, such as `scene.lights[].range`.
    /// `[]` follows a pointer. Without debug types a parameter has no name, so the path begins with
    /// the field's, or with `buffer`.
    pub fn path(&self) -> Option<&str> {
        self.path.as_deref()
    }

    /// What is wrong, without the argument, the path and the name that `Display` adds.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// For a finding of the dry run, the thread that makes the access and the values that it used.
    pub fn witness(&self) -> Option<&str> {
        self.witness.as_deref()
    }

    /// A fix, where one is known.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = Self::place(self.argument, self.path());
        if !place.is_empty() {
            write!(f, "{place}: ")?;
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
        mut notes: Vec<String>,
    ) -> Self {
        findings.retain_mut(|finding| {
            finding.level = policy.level(finding.rule);
            finding.level != Level::Allow
        });
        if matches!(subject, Subject::Launch(_) | Subject::Symbol(_))
            && let Some(limits) = limits_of(evidence)
        {
            notes.insert(0, limits.to_owned());
        }
        Self { subject, findings, evidence, notes }
    }

    pub(super) fn retain(&mut self, keep: impl FnMut(&Finding) -> bool) {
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
            Subject::Launch(name) | Subject::DryRun(name) | Subject::Lint(name) => Some(name),
            Subject::Symbol(_) | Subject::VariableLint(_) => None,
        }
    }

    /// The name of the `__device__` or `__constant__` variable that was checked, or `None` if it was
    /// a kernel.
    pub fn symbol(&self) -> Option<&str> {
        match &self.subject {
            Subject::Symbol(name) | Subject::VariableLint(name) => Some(name),
            Subject::Launch(_) | Subject::DryRun(_) | Subject::Lint(_) => None,
        }
    }

    /// What was not checked, and why. `Display` prints each after "not checked:".
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

/// What `evidence` cannot show, and how to get better.
fn limits_of(evidence: Evidence) -> Option<&'static str> {
    Some(match evidence {
        Evidence::None => {
            "any of the arguments; reading this binary's parameters needs a driver for CUDA 12.4 or \
             later, or its PTX given to `Module::load_with_ptx`"
        }
        Evidence::Sizes => {
            "alignments, kinds and fields; build with `device-repr nvcc`, or give the PTX to \
             `Module::load_with_ptx`"
        }
        Evidence::Plain => "fields and buffer elements; attach types with `device_repr::annotate`",
        Evidence::Mangled => "fields and enums; attach types with `device_repr::annotate`",
        Evidence::Typed => return None,
    })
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
