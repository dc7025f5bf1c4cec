//! One named problem, and what it does to a launch.

use std::fmt;

use super::rule::Rule;

/// What a finding does to a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Level {
    /// It is not reported.
    Allow,
    /// The launch happens, and a warning is given once for each kernel, finding and argument. It goes
    /// to the `log` crate, or to standard error if no logger is installed.
    ///
    /// A read and a write count as two findings. A list of arguments that is accepted without a
    /// warning is logged once at the `debug` level, with what was not checked.
    Warn,
    /// The launch does not happen.
    Refuse,
}

/// One way in which a launch or a kernel is wrong or doubtful.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub(crate) rule: Rule,
    /// [`Level::Refuse`] until a policy has set it.
    pub(crate) level: Level,
    argument: Option<usize>,
    path: Option<String>,
    message: String,
    /// The thread that makes the access, for a finding of the dry run.
    witness: Option<String>,
    /// Whether that access is a write.
    is_write: bool,
    pub(crate) help: Option<String>,
    /// Both layouts side by side. The findings that share it are next to each other.
    pub(crate) table: Option<String>,
}

/// What a finding is about, without the numbers that change from launch to launch.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Topic {
    rule: Rule,
    argument: Option<usize>,
    path: Option<String>,
    is_write: bool,
}

impl Finding {
    pub(crate) fn new(rule: Rule, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            rule,
            level: Level::Refuse,
            argument: None,
            path: None,
            message: message.into(),
            witness: None,
            is_write: false,
            help: Some(help.into()),
            table: None,
        }
    }

    pub(crate) fn with_witness(mut self, witness: String, is_write: bool) -> Self {
        (self.witness, self.is_write) = (Some(witness), is_write);
        self
    }

    pub(crate) fn topic(&self) -> Topic {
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
    pub(crate) fn place(argument: Option<usize>, path: Option<&str>) -> String {
        let number = argument.map(|index| format!("argument {}", index + 1));
        let path = path.map(|path| format!("`{path}`"));
        number.into_iter().chain(path).collect::<Vec<_>>().join(", ")
    }

    /// The stable kebab-case name, by which a [`Policy`](crate::Policy) knows it.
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

    /// For a finding of the dry run or of the bounds checks, the thread that makes the access.
    ///
    /// The dry run adds the arguments that the address or the thread's branches may depend on. With
    /// `-lineinfo` or `-G` it gives the kernel's own line, and then that of a helper in the same
    /// file.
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
