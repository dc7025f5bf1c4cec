//! What the simulator finds, and how it reads.

mod rule;

use std::fmt;

use device_repr::{Finding, Report};
pub(crate) use rule::Rule;

/// A mistake that the simulator has seen. `Display` and `Debug` both print its report.
///
/// The report has source lines if the kernel was built with `-lineinfo` or `-G`, and the arguments'
/// names if its types are attached.
///
/// # Races
///
/// Races follow PTX's memory model. Barriers, atomics with their scopes, fences and `volatile`
/// count as they do there, so a warp does not run in step, and data behind a flag needs a fence on
/// both sides. An asynchronous copy races with every other use of its bytes until a thread has
/// waited for it. These idioms work on every device, and are no fault:
///
/// - two stores of one value, and a read that is ordered after either;
/// - a plain read beside a compare-and-swap, as such a loop begins;
/// - a fence and its atomic in two threads, with a barrier or a shuffle between them;
/// - whole warps that wait at different barriers, as in ggml's attention.
///
/// The order in which threads happen to run hides no race among plain accesses and whole barriers.
/// It can hide one among three threads or more where atomics or named barriers order some of them,
/// since only two earlier accesses of each kind are kept. A `.relaxed` arrival at a barrier counts
/// as a release, and proxy fences are not required.
///
/// # Unwritten memory
///
/// Memory that was never written is followed bit by bit, through shared and local memory, copies
/// and later launches. Copying it, masking it or selecting it away is no fault. A shuffle from a
/// lane that takes no part, or is outside the mask, gives such a value. So does the part of a wide
/// load that lies past a buffer's end, whose use is also `out-of-bounds`. Pinned and unified memory
/// count as written.
///
/// A variable that was given no value, as in `float sum;`, follows the same rules in a build with
/// `-G`. An optimiser gives some such variables a value of its own, and uses others where correct
/// code does not. So in other builds a branch or a store counts only for an accumulator that
/// nothing ever starts, as in `sum += x`, and for a product of matrices. An address always counts.
/// A safe launch's copy of a kernel is never a build with `-G`.
///
/// # Bounds and freed memory
///
/// The simulator knows allocations and not views, so a view's bounds are left to the dry run and
/// the checks of a safe launch. Work that is not ordered before a free is a `use-after-free`,
/// whichever happens to run first. Long after the free, it is an `unknown-address`.
#[derive(Clone, PartialEq, Eq)]
pub struct Fault {
    pub(crate) rule: Rule,
    /// The last is the one at which the mistake showed.
    operations: Vec<Operation>,
    message: String,
    witnesses: Vec<String>,
    help: Option<String>,
    /// For the `trap` of a failed bounds check.
    stop: Option<Box<Report>>,
}

/// Something that touches memory: a launch, a copy, a free.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operation {
    /// A kernel's name, or a word such as "copy" or "free".
    pub name: String,
    /// Whether it is a launch.
    pub is_kernel: bool,
    #[doc(hidden)]
    pub label: Option<usize>,
}

/// Ends an operation whose [`Fault`] has been reported.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trap;

/// The faults that no one has taken yet.
#[derive(Default)]
pub(crate) struct Faults {
    pub found: Vec<Fault>,
    pub allowed: Vec<Rule>,
    /// Whether each pair of operations that race is reported, which takes quadratic time.
    pub wants_every_race: bool,
}

impl Faults {
    /// Fails unless `rule` is allowed. Only then is the fault worded.
    pub fn report(&mut self, rule: Rule, word: impl FnOnce(Fault) -> Fault) -> Result<(), Trap> {
        if self.allowed.contains(&rule) {
            return Ok(());
        }
        Err(self.stop(word(Fault::new(rule))))
    }

    /// Reports a fault after which the operation cannot go on.
    pub fn stop(&mut self, fault: Fault) -> Trap {
        if !self.found.contains(&fault) {
            self.found.push(fault);
        }
        Trap
    }
}

impl Fault {
    pub(crate) fn new(rule: Rule) -> Self {
        let (operations, witnesses) = (Vec::new(), Vec::new());
        Self { rule, operations, message: String::new(), witnesses, help: None, stop: None }
    }

    pub(crate) fn of(mut self, operation: &Operation) -> Self {
        self.operations.push(operation.clone());
        self
    }

    pub(crate) fn saying(self, message: impl Into<String>) -> Self {
        Self { message: message.into(), ..self }
    }

    /// Adds a line that says who, and where in the source.
    pub(crate) fn witness(mut self, witness: impl Into<String>) -> Self {
        self.witnesses.push(witness.into());
        self
    }

    pub(crate) fn advising(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Makes a `trap` say what the bounds checks of a launch have found.
    pub(crate) fn explain_by(&mut self, stop: Report) {
        if let Some(finding) = stop.findings().first() {
            self.message = finding.message().to_owned();
            self.witnesses = Vec::from_iter(finding.witness().map(str::to_owned));
            self.help = finding.help().map(str::to_owned);
        }
        self.stop = Some(Box::new(stop));
    }

    /// The name in the report's brackets, such as `shared-race`.
    pub fn name(&self) -> &'static str {
        let finding = self.stop().and_then(|stop| stop.findings().first());
        finding.map_or(self.rule.name(), Finding::name)
    }

    /// For a kernel that was stopped by its own bounds checks, the report that a GPU would give too.
    pub fn stop(&self) -> Option<&Report> {
        self.stop.as_deref()
    }

    /// The kernel that was running. Of two, it is the later one.
    pub fn kernel(&self) -> Option<&str> {
        let kernel = self.operations.iter().rfind(|operation| operation.is_kernel);
        kernel.map(|kernel| kernel.name.as_str())
    }

    /// What took part. A race between streams has two, and a use after free has the free last.
    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }

    /// What went wrong, with the argument and the element.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The thread or both threads, each with its source line.
    pub fn witnesses(&self) -> &[String] {
        &self.witnesses
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_kernel {
            write!(f, "kernel `{}`", self.name)?;
        } else {
            write!(f, "the {}", self.name)?;
        }
        self.label.map_or(Ok(()), |label| write!(f, " of step {label}"))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(stop) = &self.stop {
            return stop.fmt(f);
        }
        match self.kernel() {
            Some(kernel) => write!(f, "kernel `{kernel}` failed on the simulator")?,
            None => write!(f, "the program failed on the simulator")?,
        }
        write!(f, "\n\n  error: {} [{}]", self.message, self.name())?;
        for witness in &self.witnesses {
            write!(f, "\n    {witness}")?;
        }
        self.help.as_ref().map_or(Ok(()), |help| write!(f, "\n\n  help: {help}"))
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Fault {}
