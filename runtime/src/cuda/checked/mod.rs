//! The host's side of bounds checks: which checked copy a launch runs, and what it tells that copy.
//!
//! `bounds/` writes a copy's PTX. Here it is loaded (`copies`), kept like its original (`attributes`),
//! and watched for a failed check (`stops`).

mod attributes;
mod copies;
pub(crate) mod stops;

use std::fmt::Display;
use std::sync::{Arc, OnceLock};

pub(super) use copies::{Copies, Original};
use cudarc::driver::{CudaFunction, CudaStream};
use smallvec::SmallVec;

use self::copies::Ready;
use super::driver::capture::is_capturing;
use super::driver::context::make_current;
use super::launch::call::Call;
use super::ordering::safe::Owners;
use crate::argument::Prepared;
use crate::argument::prepared::{Extent, Parameters};
use crate::bounds::Pointer;
use crate::check::Checker;
use crate::check::loans::{Loan, Loans};
use crate::check::plan::ByTypes;
use crate::error::{Error, Result};
use crate::image::Signature;
use crate::report::{Finding, Rule};

/// A copy's last parameter. Up to this many buffers and variables, a launch allocates nothing.
pub(super) type Table = SmallVec<[u64; 128]>;

/// What one kernel keeps for launches with bounds checks.
pub(super) struct BoundsChecks {
    // Before `copies`, so that those hold the last reference to what they have loaded.
    by_types: ByTypes<Lending>,
    pub copies: Arc<Copies>,
}

/// What the checks make of one list of argument types.
struct Lending {
    loans: Loans,
    /// From the first launch that is not refused.
    ready: OnceLock<Ready>,
}

/// A launch that the checks do not refuse.
#[derive(Clone, Copy)]
pub(super) struct Admitted<'a> {
    copies: &'a Copies,
    lending: &'a Lending,
    /// Only a safe launch has these, and not in a recording, whose replays keep its buffers.
    pub owners: Option<Owners>,
    is_recorded: bool,
}

impl BoundsChecks {
    pub fn new(copies: Arc<Copies>) -> Self {
        Self { by_types: ByTypes::default(), copies }
    }

    /// Whether the launches are safe ones, and not `unsafe` ones that the environment wants checked.
    #[inline]
    pub fn is_safe(&self) -> bool {
        self.copies.is_safe
    }

    /// Refuses a safe launch that does what only an `unsafe` one may. The stream's context is current,
    /// and stays so.
    ///
    /// # Safety
    ///
    /// The arguments of `launch` are still borrowed.
    pub unsafe fn admit(
        &self,
        checker: &Checker,
        stream: &CudaStream,
        launch: &Prepared,
        is_recorded: bool,
    ) -> Result<Admitted<'_>> {
        let signature = checker.signature();
        let lending = self.by_types.get_or_insert(launch, || {
            let mut loans = Loans::of(signature, launch);
            loans.findings.extend(uncovered(self.copies.parameter_sizes(), launch));
            Lending { loans, ready: OnceLock::new() }
        });
        let mut owners = None;
        if self.is_safe() {
            // SAFETY: the loans are those for the types of `launch`, whose arguments the caller borrows.
            let mut findings = unsafe { lending.loans.refusals(signature, launch) };
            if !is_recorded {
                owners = Some(Owners::judge(checker, stream, launch, &mut findings)?);
            }
            // These findings are all fatal, so no policy lets the launch go on.
            checker.act_on(findings)?;
        }
        Ok(Admitted { copies: &self.copies, lending, owners, is_recorded })
    }

    /// Says that a launch by the user's own call, which knows nothing of the table, runs unchecked.
    #[cold]
    pub fn skip_raw_launch(&self, signature: &Signature) {
        self.copies.warn_once(why_unchecked(signature, "it is launched with `launch_raw`"));
    }
}

impl<'a> Admitted<'a> {
    /// Turns `parameters` into those of the checked copy, the last of which is `table`, and returns
    /// that copy. An `unsafe` launch that cannot be checked gets `None`, and keeps its parameters.
    ///
    /// `launch` is the one that was admitted. The stream's context is current, and stays so.
    pub fn prepare(
        &self,
        checker: &Checker,
        call: &Call,
        launch: &Prepared,
        parameters: &mut Parameters,
        table: &mut Table,
    ) -> Result<Option<&'a CudaFunction>> {
        let ready = match self.ready(checker.signature(), call.stream) {
            Ok(ready) => ready,
            Err(Error::Uncheckable { problem }) if !self.copies.is_safe => {
                self.copies.warn_once(problem);
                // A logger may have made another context current.
                make_current(call.stream.context())?;
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        self.copies.update_attributes(&ready.copy, call)?;

        fill(table, ready, launch);
        // A policy may have let extra arguments through.
        parameters.truncate(self.copies.parameter_sizes().len());
        parameters.push(table.as_mut_ptr().cast());
        Ok(Some(&ready.copy.function))
    }

    #[inline]
    fn ready(&self, signature: &Signature, stream: &CudaStream) -> Result<&'a Ready> {
        // The user may change the parameters of a graph that is not ours, and knows nothing of the table.
        if !self.copies.is_safe && !self.is_recorded && is_capturing(stream)? {
            return Err(uncheckable(signature, "its launch goes into a graph"));
        }
        let Lending { loans, ready } = self.lending;
        if let Some(ready) = ready.get() {
            return Ok(ready);
        }
        let made = self.copies.for_loans(self.lent(loans));
        make_current(stream.context())?;
        let made = made?;
        Ok(ready.get_or_init(|| made))
    }

    /// The loans that the copy is told of, in the order of their places.
    ///
    /// A place that a packed struct has put out of alignment, or that the kernel's parameter is too
    /// small for, is left out. It then lends nothing.
    #[cold]
    fn lent(&self, loans: &Loans) -> Vec<Loan> {
        let null = if self.copies.is_safe { &loans.raw[..] } else { &[] };
        let sizes = self.copies.parameter_sizes();
        let fits = |loan: &&Loan| pointer(loan).lies_within(sizes);
        let mut lent: Vec<_> = loans.known.iter().chain(null).filter(fits).cloned().collect();
        lent.sort_by_key(|loan| (loan.parameter, loan.offset));
        for loan in &mut lent {
            // cudarc's users pass `&` for what a kernel writes, too.
            loan.is_writable |= !self.copies.is_safe;
        }
        lent
    }
}

/// What a copy needs to know of a loan.
fn pointer(&Loan { parameter, offset, is_writable, .. }: &Loan) -> Pointer {
    Pointer { parameter, offset, is_writable }
}

/// Fills the empty `table` as [`CheckedCopy`](crate::bounds::CheckedCopy) says.
#[inline]
fn fill(table: &mut Table, Ready { copy, record }: &Ready, launch: &Prepared) {
    let (loans, limits) = (record.loans(), &copy.written.limits);
    table.resize(1 + loans.len() + copy.variables.len() + limits.len(), 0);
    table[0] = record.address();
    let (sizes, rest) = table[1..].split_at_mut(loans.len());
    // Both lists are in the order of their places. A `None` has a loan and no buffer.
    let (place_of, mut next) = (|loan: &Loan| (loan.parameter, loan.offset), 0);
    for Extent { parameter, offset, size } in launch.extents() {
        while loans.get(next).is_some_and(|loan| place_of(loan) < (parameter, offset)) {
            next += 1;
        }
        if loans.get(next).is_some_and(|loan| place_of(loan) == (parameter, offset)) {
            sizes[next] = size as u64;
            next += 1;
        }
    }
    let values = limits.iter().map(|limit| limit.value(sizes[limit.pointer]));
    for (word, value) in rest.iter_mut().zip(copy.variables.iter().copied().chain(values)) {
        *word = value;
    }
}

/// The finding if the driver would read past the arguments for parameters of these `sizes`. The check
/// of types finds that first, unless the types that came with the PTX are wrong.
fn uncovered(sizes: &[usize], launch: &Prepared) -> Option<Finding> {
    // An argument without bytes is given one.
    let given = launch.specs().map(|spec| spec.layout.size().max(1)).chain(std::iter::repeat(0));
    let (index, (size, _)) =
        sizes.iter().zip(given).enumerate().find(|&(_, (&size, given))| given < size.max(1))?;
    let message = format!("the PTX reads {size} bytes for it, and it has fewer");
    let help = "build the kernel and its types again, from one source";
    Some(Finding::new(Rule::ArgumentTooSmall, message, help).at(Some(index), None, ""))
}

/// `reason` ends the sentence.
fn uncheckable(signature: &Signature, reason: impl Display) -> Error {
    Error::Uncheckable { problem: why_unchecked(signature, reason) }
}

fn why_unchecked(signature: &Signature, reason: impl Display) -> String {
    format!("kernel `{}` cannot be bounds-checked, since {reason}", signature.name())
}
